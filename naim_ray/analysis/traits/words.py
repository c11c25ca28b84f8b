"""Candidates from phrases, and the check of a trait's name against its photos.

SigLIP scores a sample of the photos against every phrase, and a ridge regression, the phrase's probe, predicts those
scores from the model's own code. Some photos always score highest for a phrase, even if none shows it. So a phrase must
fit its top photos in two ways: it is among the best descriptions of each, and among those that most set that photo
apart from the others. A phrase's misfit is the product of its ranks in those two lists.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate, correlations, readout, unlike_earlier
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.stats.ridge import CodeRidge, standardised

Similarity = Callable[[DistinctPhotos, np.ndarray], np.ndarray]
"""A function that returns the similarities [photos, phrases] of the photos at some indices."""

_BEST = 30
"""Scores are taken relative to the mean of this many of a photo's best phrases, as some photos suit all phrases."""
_LEAST_CORRELATION = 0.5
"""The least correlation between a probe and SigLIP, on held-out photos."""
_MOST_MISFIT, _CANDIDATES_MISFIT = 45, 225
"""The largest median misfit over the top photos: for a name, and for a phrase that becomes a candidate."""
_MISFIT_COST = 0.1
"""In ranking the names of a trait, a misfit that is e times as large costs this much correlation."""
_USERS_ALLOWANCE, _USERS_BONUS = 4, 0.2
"""A user's phrase may have this many times the misfit, and gets this much correlation as a bonus in the ranking."""
_SYNONYMS, _LEAST_TO_NAME = 0.9, 0.6
"""The correlations at which two phrases count as synonyms, and at which a phrase may name a trait."""
_TOP_SHARE, _FEWEST_TOP, _MOST_TOP = 0.02, 8, 20


def _ranks(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """Return each phrase's rank [photos, phrases] among the `rivals`. It is 1 if no rival scores higher."""
    ordered = np.sort(-scores[:, rivals], axis=1)
    return 1 + np.array([np.searchsorted(row, -own) for row, own in zip(ordered, scores, strict=True)])


def top_photos(score: np.ndarray) -> np.ndarray:
    """Return the indices [top, …] of the highest scores along the first axis."""
    count = int(np.clip(_TOP_SHARE * len(score), _FEWEST_TOP, _MOST_TOP))
    return np.argsort(-score, axis=0, kind="stable")[:count]


class Words:
    """The phrases' probes. Every phrase is ranked against the `built_in` ones.

    `offered` holds the phrases that may name a trait, and says of each whether the user gave it.
    """

    def __init__(
        self,
        photos: Mapping[str, DistinctPhotos],
        similarity: Similarity,
        phrases: Sequence[str],
        built_in: Sequence[str],
        offered: Mapping[str, bool],
        sample: int,
    ) -> None:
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
        held_out = np.split(ridge.left_out(targets, penalties), np.cumsum(list(counts.values()))[:-1])
        self._held_out = dict(zip(counts, held_out, strict=True))

    def _scores(self, term: str, places: np.ndarray) -> np.ndarray:
        found = self._similarity(self._photos[term], places)
        return np.asarray(
            found - np.sort(found[:, self._rivals], axis=1)[:, -_BEST:].mean(axis=1, keepdims=True)
        )

    def _misfit(self, scores: np.ndarray, usual: np.ndarray) -> np.ndarray:
        unusual = (scores - usual.mean(axis=0)) / (usual.std(axis=0) + 1e-12)
        return np.asarray(_ranks(scores, self._rivals) * _ranks(unusual, self._rivals))

    def candidates(self, term: str) -> list[Candidate]:
        """Return a candidate for each phrase that the code predicts and that fits its top photos.

        Among synonyms, the user's phrase is kept, or else the one that fits best.
        """
        scores, held_out, codes = self._sample[term], self._held_out[term], self._photos[term].codes
        misfit = np.median(
            np.take_along_axis(self._misfit(scores, scores), top_photos(held_out), axis=0), axis=0
        )
        shown = correlations(held_out, scores).diagonal() >= _LEAST_CORRELATION
        qualifies = shown & (self._limits > 0) & (misfit <= _CANDIDATES_MISFIT)
        order = [at for at in np.lexsort((misfit, ~self._is_users)) if qualifies[at]]
        weights = standardised(self._probes[:, order], codes)
        kept = unlike_earlier(codes @ weights[:-1], _SYNONYMS)
        return [
            Candidate(term, weights[:, at], False, self._phrases[order[at]], bool(self._is_users[order[at]]))
            for at in kept
        ]

    def names(self, trait: Candidate) -> list[str]:
        """Return the phrases that correlate with the trait and fit its top photos, the best first."""
        codes = self._photos[trait.term].codes
        score = codes @ trait.weights[:-1]
        alike = correlations(codes @ self._probes[:-1], score[:, None])[:, 0]
        if not (alike * (self._limits > 0) >= _LEAST_TO_NAME).any():
            return []
        usual = self._sample[trait.term]
        lacking = readout([trait])(codes[: len(usual)])[:, 0] < 0.5
        # A common trait is not unusual among all photos, so it is compared with the photos that lack it.
        if trait.two_valued and lacking.sum() >= _FEWEST_TOP:
            usual = usual[lacking]
        misfit = np.median(self._misfit(self._scores(trait.term, top_photos(score)), usual), axis=0)
        fitting = np.flatnonzero((alike >= _LEAST_TO_NAME) & (misfit <= self._limits))
        merit = alike - _MISFIT_COST * np.log(misfit) + _USERS_BONUS * self._is_users
        ranked = sorted(fitting, key=lambda at: -merit[at])
        return [self._phrases[at] for at in ranked]
