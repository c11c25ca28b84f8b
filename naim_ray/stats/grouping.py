"""What rows that come in groups are worth: a test over groups, and the noise that a group's rows share."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtr

SURE = 2.5
"""Standard errors of validation loss that count as clear."""
_MOST_LEVERAGE = 0.8
_REWEIGHTINGS = 5


def _renumbered(group: np.ndarray) -> np.ndarray:
    """Without gaps, and with no sorting."""
    return np.asarray(np.cumsum(np.bincount(group) > 0)[group] - 1)


def paired_z(change: np.ndarray, group: np.ndarray | None) -> float:
    """How far the rows' summed `change` [n] lies above zero: Student's t over the groups, as a normal deviate."""
    if group is not None:
        change = np.bincount(np.unique(group, return_inverse=True)[1], change)
    if len(change) < 2:
        return 0.0
    t = change.sum() / (change.std(ddof=1) * len(change) ** 0.5 + 1e-300)
    return float(-np.sign(t) * ndtri(stdtr(len(change) - 1, -abs(t))))


def mates(values: np.ndarray, group: np.ndarray) -> float:
    """How many other rows of its group a row counts with, as far as `values` [r, n] agree on them."""
    grouped = sum(float(np.square(np.bincount(group, each)).sum()) for each in values)
    return max(grouped / (float(np.square(values).sum()) or 1) - 1, 0)


def correlation(score: np.ndarray, group: np.ndarray, parts: Sequence[np.ndarray], spent: float) -> float:
    """The covariance of the scores [n, k] of two rows of a group, over the variance in the first of `parts`.

    The first part's rows were fitted, at the cost of `spent` degrees of freedom between their groups. That hides
    the same share of what the groups differ by, which is put back, so the result can exceed 1. Groups are
    weighted by the inverse variance of their products: by size where the correlation is low, and alike where
    it is high.
    """
    found, variances = [], []
    for rows, used in zip(parts, (spent, 0), strict=False):
        own, label = score[rows] - score[rows].mean(axis=0), _renumbered(group[rows])
        sizes, squares = np.bincount(label), np.bincount(label, np.square(own).sum(axis=1))
        totals = sum(np.square(np.bincount(label, each)) for each in own.T)
        left = max(1 - (1 + used) / len(sizes), 1 - _MOST_LEVERAGE)
        products = totals * (1 - 1 / sizes) - left * (squares - totals / sizes)
        variances.append(squares.sum() / len(rows))
        if len(sizes) > 1:
            found.append([sizes, products, left * sizes * (sizes - 1)])
    if not found or not variances[0]:
        return 0.0
    sizes, products, pairs = np.hstack(found)
    estimate = 1.0
    for _ in range(_REWEIGHTINGS):
        weight = (1 + min(estimate, 1) * (sizes - 1)) ** -2.0
        estimate = max(float(weight @ products / (variances[0] * (weight @ pairs) or 1)), 0)
    return min(estimate, 1 / (1 - _MOST_LEVERAGE))
