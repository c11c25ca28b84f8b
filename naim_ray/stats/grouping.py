"""Statistics for rows that come in groups: a paired test over groups, and the correlation within a group."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtr

CLEAR_Z = 2.5
"""The number of standard errors from which a change in validation loss counts as clear."""
NOISE_MODEL_DEGREES = 20.0
"""The degrees of freedom that a model-based variance counts for when it is pooled with a sandwich estimate."""
_MOST_LEVERAGE = 0.8
_REWEIGHTINGS = 5


def _renumbered(group: np.ndarray) -> np.ndarray:
    """Number the groups from 0 without gaps. This is faster than `np.unique`, which sorts."""
    return np.asarray(np.cumsum(np.bincount(group) > 0)[group] - 1)


def paired_z(change: np.ndarray, group: np.ndarray | None) -> float:
    """Return Student's t for the sum of `change` [n] against zero, taken over the groups, as a normal deviate."""
    if group is not None:
        change = np.bincount(np.unique(group, return_inverse=True)[1], change)
    if len(change) < 2:
        return 0.0
    t = change.sum() / (change.std(ddof=1) * len(change) ** 0.5 + 1e-300)
    return float(-np.sign(t) * ndtri(stdtr(len(change) - 1, -abs(t))))


def excess_group_size(values: np.ndarray, group: np.ndarray) -> float:
    """Return the effective group size minus 1, which is m − 1 in Kish's design effect 1 + ρ(m − 1).

    It is the sum of the products of `values` [r, n] over pairs of rows in one group, divided by their sum of squares.
    """
    grouped = sum(float(np.square(np.bincount(group, each)).sum()) for each in values)
    return max(grouped / (float(np.square(values).sum()) or 1) - 1, 0)


def within_group_correlation(
    score: np.ndarray, group: np.ndarray, parts: Sequence[np.ndarray], edf: float
) -> float:
    """Return the covariance of two rows' scores [n, k] within a group, over the variance in the first of `parts`.

    `parts` holds the indices of the fitted rows, and optionally those of held-out rows. The fit used `edf` degrees of
    freedom between groups, which hides a share of the groups' differences. Correcting for that can take the result
    above 1. Groups are weighted by the inverse variance of their products: by size if the correlation is low, and
    equally if it is high.
    """
    by_part, variances = [], []
    for rows, part_edf in zip(parts, (edf, 0), strict=False):
        centred, label = score[rows] - score[rows].mean(axis=0), _renumbered(group[rows])
        sizes, squares = np.bincount(label), np.bincount(label, np.square(centred).sum(axis=1))
        totals = sum(np.square(np.bincount(label, each)) for each in centred.T)
        residual_share = max(1 - (1 + part_edf) / len(sizes), 1 - _MOST_LEVERAGE)
        products = totals * (1 - 1 / sizes) - residual_share * (squares - totals / sizes)
        variances.append(squares.sum() / len(rows))
        if len(sizes) > 1:
            by_part.append([sizes, products, residual_share * sizes * (sizes - 1)])
    if not by_part or not variances[0]:
        return 0.0
    sizes, products, pairs = np.hstack(by_part)
    estimate = 1.0
    for _ in range(_REWEIGHTINGS):
        weight = (1 + min(estimate, 1) * (sizes - 1)) ** -2.0
        estimate = max(float(weight @ products / (variances[0] * (weight @ pairs) or 1)), 0)
    return min(estimate, 1 / (1 - _MOST_LEVERAGE))
