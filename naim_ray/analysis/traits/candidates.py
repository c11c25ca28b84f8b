"""Candidate traits. Each is an affine score of a photo's code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.bundle.traits import Readout

ALIKE = 0.7
"""Two scores whose correlation is at least this count as the same trait."""


@dataclass(frozen=True, eq=False)
class Candidate:
    term: str
    weights: np.ndarray
    """The weights [d + 1], the bias last. The score is standardised, or runs from 0 (absent) to 1 (present)."""
    two_valued: bool = False
    phrase: str | None = None
    is_users: bool = False
    """Whether the user gave the phrase."""

    def reversed(self) -> "Candidate":
        return replace(self, weights=np.r_[-self.weights[:-1], self.two_valued - self.weights[-1]])


def readout(candidates: Sequence[Candidate]) -> Readout:
    weights = np.column_stack([each.weights for each in candidates])
    return Readout(weights, np.array([each.two_valued for each in candidates]))


def scores_of(candidates: Sequence[Candidate], codes: Codes) -> np.ndarray:
    """Return the centred scores, float32 [n, candidates]. A missing photo scores 0."""
    scores = np.empty((next(iter(codes.values())).shape[0], len(candidates)), np.float32)
    for term in {each.term for each in candidates}:
        places = [place for place, each in enumerate(candidates) if each.term == term]
        found = readout([candidates[place] for place in places])(np.asarray(codes[term]))
        scores[:, places] = np.nan_to_num(found - np.nanmean(found, axis=0))
    return scores


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the correlations [p, q] between the columns of `a` [n, p] and those of `b` [n, q]."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return np.asarray(a.T @ b / (np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0)) + 1e-30))


def unlike_earlier(scores: np.ndarray, alike: float) -> list[int]:
    """Return the indices of the columns that correlate by less than `alike` with every earlier kept column."""
    close, kept = np.abs(correlations(scores, scores)) >= alike, np.zeros(scores.shape[1], bool)
    for column in range(scores.shape[1]):
        kept[column] = not close[column, kept].any()
    return np.flatnonzero(kept).tolist()
