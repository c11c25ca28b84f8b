"""Candidate traits. Each is an affine score of a photo's code, which may pass through a curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.bundle.traits import KNOTS, Readout

ALIKE = 0.7
"""Two scores whose correlation is at least this count as the same trait."""
_OUTER_SHARE = 0.005


@dataclass(frozen=True, eq=False)
class Description:
    """A phrase or a measurement, with its own scores of a sample of one column's photos."""

    text: str
    own: np.ndarray
    """The standardised scores [m] of the first photos, by SigLIP or by measuring."""
    probe: np.ndarray
    """The affine map [d + 1] that predicts those scores from a code."""
    problem: str | None = None
    """The reason why these photos allow no estimate of its worth, if they do not."""
    may_name: bool = True
    ends: tuple[str, str] | None = None
    """A measurement's words for its low and its high end. A phrase has none."""
    preference: float = 1.0
    """A factor on its correlation with the outcome, when names compete."""


@dataclass(frozen=True, eq=False)
class Candidate:
    term: str
    weights: np.ndarray
    """The weights [d + 1], the bias last. The score is standardised, or runs from 0 (absent) to 1 (present)."""
    two_valued: bool = False
    description: Description | None = None
    """What the score's high end shows, if that is known."""
    curve: np.ndarray | None = None
    """The knots and the values [2, KNOTS] of a curve that the score passes through."""

    def reversed(self) -> "Candidate":
        return replace(self, weights=np.r_[-self.weights[:-1], self.two_valued - self.weights[-1]])

    def linear(self, codes: np.ndarray) -> np.ndarray:
        """Return the score [n] before any curve or clipping."""
        return np.asarray(codes @ self.weights[:-1].astype(codes.dtype) + self.weights[-1])

    def knots(self, codes: np.ndarray) -> np.ndarray:
        """Return evenly spaced knots over the scores of all but the outermost of the codes."""
        low, high = np.quantile(self.linear(codes), [_OUTER_SHARE, 1 - _OUTER_SHARE])
        return np.asarray(np.linspace(low, high, KNOTS))

    def with_curve(self, values: np.ndarray, codes: np.ndarray) -> "Candidate":
        """Return this candidate with a curve that has these `values` at its knots, standardised over the codes."""
        knots = self.knots(codes)
        scores = np.interp(self.linear(codes), knots, values)
        return replace(self, curve=np.array([knots, (values - scores.mean()) / (scores.std() or 1)]))


def readout(candidates: Sequence[Candidate]) -> Readout:
    weights = np.column_stack([each.weights for each in candidates])
    curves = [np.full((2, KNOTS), np.nan) if each.curve is None else each.curve for each in candidates]
    return Readout(weights, np.array([each.two_valued for each in candidates]), np.array(curves))


def scores_of(candidates: Sequence[Candidate], codes: Codes) -> np.ndarray:
    """Return the centred scores, float32 [n, candidates]. A missing photo scores 0."""
    scores = np.empty((next(iter(codes.values())).shape[0], len(candidates)), np.float32)
    for term in {each.term for each in candidates}:
        places = [place for place, each in enumerate(candidates) if each.term == term]
        read = readout([candidates[place] for place in places])
        found = replace(read, weights=read.weights.astype(np.float32))(np.asarray(codes[term]))
        scores[:, places] = np.nan_to_num(found - np.nanmean(found, axis=0))
    return scores


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the correlations [p, q] between the columns of `a` [n, p] and those of `b` [n, q]."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    return np.asarray(a.T @ b / (np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0)) + 1e-30))


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(correlations(a[:, None], b[:, None])[0, 0])


def unlike_earlier(scores: np.ndarray, alike: float) -> list[int]:
    """Return the indices of the columns that correlate by less than `alike` with every earlier kept column."""
    close, kept = np.abs(correlations(scores, scores)) >= alike, np.zeros(scores.shape[1], bool)
    for column in range(scores.shape[1]):
        kept[column] = not close[column, kept].any()
    return np.flatnonzero(kept).tolist()
