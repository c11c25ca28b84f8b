"""Phrases as descriptions of a collection of photos.

SigLIP scores a sample of the photos against every phrase, and a ridge regression, the phrase's probe, predicts those
scores from the model's own code. Some photos always score highest for a phrase, even if none shows it. So a phrase must
be among the best descriptions of its top photos, and must fit them clearly better than it fits the collection's other
photos. The second rule keeps "a poster" from naming a trait of posters.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from naim_ray.analysis.traits.candidates import Description, correlation
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.stats.ridge import CodeRidge

Similarity = Callable[[DistinctPhotos, np.ndarray], np.ndarray]
"""A function that returns the similarities [photos, phrases] of the photos at some indices."""

_BEST = 30
"""Scores are taken relative to the mean of this many of a photo's best phrases, as some photos suit all phrases."""
_TOP_SHARE, _FEWEST_TOP, _MOST_TOP = 0.02, 8, 20
_WORST_RANK, _LEAST_LIFT, _LEAST_AGREEMENT = 30, 0.025, 0.5
"""A name's limits: its median rank among the built-in phrases on its top photos, the rise of its cosine similarity
from the lower half of the photos to those, and its probe's correlation with SigLIP on held-out photos."""
_WORST_ASKED_RANK, _LEAST_ASKED_LIFT, _LEAST_ASKED_AGREEMENT = 150, 0.01, 0.35
"""The same limits for estimating the worth of a user's phrase. They are looser, as no search has chosen it."""
_USERS_PREFERENCE, _RANK_COST, _LIFT_BONUS, _USUAL_LIFT = 1.15, 0.04, 0.15, 0.05
"""Many phrases go with a real outcome about equally. Preferring those that are plainly seen, with a good rank and a
large lift, gives more concrete names, and more often the same ones on other photos."""


def top_photos(score: np.ndarray) -> np.ndarray:
    """Return the indices of the highest scores."""
    count = int(np.clip(_TOP_SHARE * len(score), _FEWEST_TOP, _MOST_TOP))
    return np.argsort(-score, kind="stable")[:count]


class Words:
    """What SigLIP says of a sample of one column's photos. `similarity` is [photos, phrases]."""

    def __init__(self, similarity: np.ndarray, phrases: Sequence[str], built_in: Collection[str]) -> None:
        rivals = np.sort(similarity[:, [phrase in built_in for phrase in phrases]], axis=1)
        self._columns = {phrase: column for column, phrase in enumerate(phrases)}
        self.scores = similarity - rivals[:, -_BEST:].mean(axis=1, keepdims=True)
        below = [np.searchsorted(row, own, "right") for row, own in zip(rivals, similarity, strict=True)]
        self._ranks = 1 + rivals.shape[1] - np.array(below)
        self.descriptions: list[Description] = []

    def ranks(self, phrase: str, score: np.ndarray) -> np.ndarray:
        """Return the phrase's rank among the built-in ones, for each of the sample's photos that `score` highest."""
        return np.asarray(self._ranks[top_photos(score), self._columns[phrase]])

    def _lift(self, phrase: str, score: np.ndarray) -> float:
        own = self.scores[:, self._columns[phrase]]
        return float(own[top_photos(score)].mean() - own[score <= np.median(score)].mean())

    def fits(self, phrase: str, score: np.ndarray) -> bool:
        """Return whether the phrase describes the sample's photos that `score` highest, and sets them apart."""
        is_apt = np.median(self.ranks(phrase, score)) <= _WORST_RANK
        return bool(is_apt and self._lift(phrase, score) >= _LEAST_LIFT)

    def describe(self, phrase: str, probe: np.ndarray, held_out: np.ndarray, is_users: bool) -> None:
        """Add the phrase's description. `held_out` [photos] is what its `probe` predicts of photos it has not seen."""
        own = self.scores[:, self._columns[phrase]]
        rank, agreement = np.median(self.ranks(phrase, held_out)), correlation(own, held_out)
        problem, spread = None, float(own.std()) or 1
        if np.median(self.ranks(phrase, own)) > _WORST_ASKED_RANK:
            problem = f"Hardly any of the {len(own):,} photos that SigLIP read seem to show it."
        elif self._lift(phrase, own) < _LEAST_ASKED_LIFT:
            problem = "It fits all the photos about equally well, so there is nothing to compare."
        elif agreement < _LEAST_ASKED_AGREEMENT:
            problem = (
                f"The model's encoder hardly sees it: its codes agree with SigLIP by r = {agreement:.2f}. "
                "A larger encoder.resolution, or siglip-base as the encoder, may help."
            )
        lift = np.clip(self._lift(phrase, held_out) / _USUAL_LIFT, 0.1, 1.35)
        clarity = float(_LIFT_BONUS * np.log(lift) - _RANK_COST * np.log(rank))
        self.descriptions.append(
            Description(
                phrase,
                (own - own.mean()) / spread,
                probe / spread,
                problem,
                may_name=not problem and agreement >= _LEAST_AGREEMENT and self.fits(phrase, held_out),
                preference=(_USERS_PREFERENCE if is_users else 1) + clarity,
            )
        )


def read_words(
    photos: Mapping[str, DistinctPhotos],
    similarity: Similarity,
    phrases: Sequence[str],
    built_in: Collection[str],
    offered: Mapping[str, bool],
    sample: int,
) -> dict[str, Words]:
    """Score `sample` photos, shared among the columns, and describe each column by the `offered` phrases.

    `offered` says of each phrase whether the user gave it.
    """
    counts = {term: min(len(own), sample // len(photos)) for term, own in photos.items()}
    words = {
        term: Words(similarity(photos[term], np.arange(counts[term])), phrases, built_in) for term in photos
    }
    ridge = CodeRidge(np.vstack([photos[term].codes[:count] for term, count in counts.items()]))
    targets = np.vstack([own.scores for own in words.values()])
    penalties = ridge.best_penalties(targets)
    probes = ridge.weights(targets, penalties)
    held_out = np.split(ridge.left_out(targets, penalties), np.cumsum(list(counts.values()))[:-1])
    for own, predicted in zip(words.values(), held_out, strict=True):
        for column, phrase in enumerate(phrases):
            if phrase in offered:
                own.describe(phrase, probes[:, column], predicted[:, column], offered[phrase])
    return words
