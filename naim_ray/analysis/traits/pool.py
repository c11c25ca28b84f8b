"""The candidates among which traits are selected, with their scores in every row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import Candidate, scores_of
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos

_UNNAMED, _KINDS_BONUS = 0.8, 1.1
"""A two-valued candidate counts as much as a measurement even without a name, so that no measurement that it merely
moves stands in for it. With a name, its strength gets this bonus."""


@dataclass(frozen=True)
class Pool:
    candidates: list[Candidate]
    scores: np.ndarray
    """The centred scores [n, q]."""
    residuals: np.ndarray
    """The scores [n, q] with the columns and texts partialled out."""
    unseen: sparse.csr_array
    """What the descriptions' own scores hold beyond their probes [n, q], in the rows whose photos were read."""
    agreements: np.ndarray
    """The correlations [q] between the scores and their descriptions' own scores."""
    preferences: np.ndarray

    @classmethod
    def of(
        cls,
        candidates: Sequence[Candidate],
        controls: PartiallingOut,
        codes: Codes,
        photos: Mapping[str, DistinctPhotos],
        names: Mapping[str, Names],
    ) -> "Pool":
        scores, (agreements, preferences) = scores_of(candidates, codes), np.ones((2, len(candidates)))
        unseen = np.zeros_like(scores)
        for at, each in enumerate(candidates):
            if each.two_valued or (description := each.description) is None:
                preferences[at] = max(_KINDS_BONUS * names[each.term].strength(each), _UNNAMED)
                continue
            own, count = photos[each.term], len(description.own)
            predicted = own.codes[:count] @ description.probe[:-1].astype(np.float32)
            agreements[at], preferences[at] = predicted.std() or 1, description.preference
            if each.curve is None:
                unseen[own.rows[:count], at] = (description.own - predicted + predicted.mean()) / agreements[
                    at
                ]
        residuals = controls.residualise(scores)
        return cls(list(candidates), scores, residuals, sparse.csr_array(unseen), agreements, preferences)

    @cached_property
    def spreads(self) -> np.ndarray:
        return np.asarray(self.scores.std(axis=0))

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(
            self.candidates + other.candidates,
            np.c_[self.scores, other.scores],
            np.c_[self.residuals, other.residuals],
            sparse.hstack([self.unseen, other.unseen], format="csr"),
            np.r_[self.agreements, other.agreements],
            np.r_[self.preferences, other.preferences],
        )
