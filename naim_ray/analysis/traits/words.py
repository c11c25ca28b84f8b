"""Candidates from words, and the check of a name against photos.

SigLIP scores a sample of the photos against every phrase, and a ridge regression carries each phrase over to the
model's own code. Some photos always score highest for a phrase, even if none shows it. So a phrase must fit them
in two ways: it is among the best descriptions of each, and among those that most set it apart from the others.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate, correlations, readout, unlike_earlier
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.ridge import CodeRidge, standardised

Similarity = Callable[[DistinctPhotos, np.ndarray], np.ndarray]
"""[photos, phrases], for the photos at some places."""

_BEST = 30
"""A score is relative to the mean of the photo's best phrases, for some photos suit all phrases better."""
_LEAST_CORRELATION = 0.5
"""Between a probe and SigLIP, on photos that the probe has not seen."""
_MOST_MISFIT, _CANDIDATES_MISFIT = 45, 225
"""The product of a phrase's two ranks, for the median photo: of a name, and of a phrase that may go into a trait."""
_MISFIT_COST = 0.1
"""Among the phrases that may name a trait: the correlation that a misfit e times as large must make up for."""
_USERS_ALLOWANCE, _USERS_LEAD = 4, 0.2
"""The user vouches for a phrase, so it may misfit this many times more, and correlate this much less."""
_SYNONYMS, _ABOUT = 0.9, 0.6
"""A probe's correlation with a trait: at which its phrase means the same, and at which it may name the trait."""
_TOP_SHARE, _FEWEST_TOP, _MOST_TOP = 0.02, 8, 20


def _ranks(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """[photos, phrases]: 1 for a phrase that none of the `rivals` beats."""
    ordered = np.sort(-scores[:, rivals], axis=1)
    return 1 + np.array([np.searchsorted(row, -own) for row, own in zip(ordered, scores, strict=True)])


def top_photos(score: np.ndarray) -> np.ndarray:
    """[top, …]: the places of the highest scores."""
    count = int(np.clip(_TOP_SHARE * len(score), _FEWEST_TOP, _MOST_TOP))
    return np.argsort(-score, axis=0, kind="stable")[:count]


class Words:
    """Of the `phrases`, the `built_in` ones are every phrase's rivals, and the `offered` ones may name a trait."""

    def __init__(
        self,
        photos: Mapping[str, DistinctPhotos],
        similarity: Similarity,
        phrases: Sequence[str],
        built_in: Sequence[str],
        offered: Mapping[str, bool],
        sample: int,
    ) -> None:
        """`offered` says of each whether it is the user's."""
        self._photos, self._similarity, self._phrases = photos, similarity, list(phrases)
        self._rivals = np.isin(phrases, built_in)
        self._is_users = np.array([offered.get(phrase, False) for phrase in phrases])
        self._limits = (
            np.isin(phrases, list(offered)) * _MOST_MISFIT * np.where(self._is_users, _USERS_ALLOWANCE, 1)
        )
        counts = {term: min(len(own), sample // len(photos)) for term, own in photos.items()}
        self._sample = {term: self._scores(term, np.arange(count)) for term, count in counts.items()}
        ridge = CodeRidge(np.vstack([photos[term].codes[:count] for term, count in counts.items()]))
        targets = np.vstack(list(self._sample.values()))
        penalties = ridge.best_penalties(targets)
        self._probes = ridge.weights(targets, penalties)
        unseen = np.split(ridge.left_out(targets, penalties), np.cumsum(list(counts.values()))[:-1])
        self._unseen = dict(zip(counts, unseen, strict=True))

    def _scores(self, term: str, places: np.ndarray) -> np.ndarray:
        found = self._similarity(self._photos[term], places)
        return np.asarray(
            found - np.sort(found[:, self._rivals], axis=1)[:, -_BEST:].mean(axis=1, keepdims=True)
        )

    def _misfit(self, scores: np.ndarray, usual: np.ndarray) -> np.ndarray:
        unusual = (scores - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-12)
        return np.asarray(_ranks(scores, self._rivals) * _ranks(unusual, self._rivals))

    def candidates(self, term: str) -> list[Candidate]:
        """The phrases that the code shows and that fit their top photos. Of synonyms, the user's or the best fit."""
        scores, unseen, codes = self._sample[term], self._unseen[term], self._photos[term].codes
        misfit = np.median(
            np.take_along_axis(self._misfit(scores, scores), top_photos(unseen), axis=0), axis=0
        )
        shown = correlations(unseen, scores).diagonal() >= _LEAST_CORRELATION
        true = shown & (self._limits > 0) & (misfit <= _CANDIDATES_MISFIT)
        order = [at for at in np.lexsort((misfit, ~self._is_users)) if true[at]]
        weights = standardised(self._probes[:, order], codes)
        kept = unlike_earlier(codes @ weights[:-1], _SYNONYMS)
        return [
            Candidate(term, weights[:, at], False, self._phrases[order[at]], bool(self._is_users[order[at]]))
            for at in kept
        ]

    def names(self, trait: Candidate) -> list[str]:
        """The phrases that go with the trait and fit its top photos, the best first."""
        codes = self._photos[trait.term].codes
        score = codes @ trait.weights[:-1]
        alike = correlations(codes @ self._probes[:-1], score[:, None])[:, 0]
        if not (alike * (self._limits > 0) >= _ABOUT).any():
            return []
        usual = self._sample[trait.term]
        lacking = readout([trait])(codes[: len(usual)])[:, 0] < 0.5
        if (
            trait.two_valued and lacking.sum() >= _FEWEST_TOP
        ):  # a common trait is not unusual among all photos
            usual = usual[lacking]
        misfit = np.median(self._misfit(self._scores(trait.term, top_photos(score)), usual), axis=0)
        fitting = np.flatnonzero((alike >= _ABOUT) & (misfit <= self._limits))
        merit = alike - _MISFIT_COST * np.log(misfit) + _USERS_LEAD * self._is_users
        ranked = sorted(fitting, key=lambda at: -merit[at])
        return [self._phrases[at] for at in ranked]
