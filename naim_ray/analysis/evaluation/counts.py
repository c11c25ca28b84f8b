"""Diagnostics for counts and amounts: how well a model ranks rows, and how often it expects each count."""

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.ranking import Curve, thinned

_MOST_BINS = 8


def lift(rows: Rows, eta: np.ndarray) -> tuple[Curve, float] | None:
    """Return the outcome's cumulative share against that of the exposure, and the Gini index of that curve.

    Rows are ranked by their predicted rate, since a long exposure alone makes a large count. Without any positive
    outcome there is no curve.
    """
    weight = rows.weight_or_ones
    offset = rows.offset_or_zeros
    order = np.argsort(offset - eta[:, 0], kind="stable")
    x, y = (np.r_[0, np.cumsum((weight * each)[order])] for each in (np.exp(offset - offset.max()), rows.y))
    if not y[-1]:
        return None
    x, y = x / x[-1], y / y[-1]
    kept = thinned(x, y)
    return {"x": x[kept].tolist(), "y": y[kept].tolist()}, 2 * float(np.trapezoid(y, x)) - 1


def count_frequencies(
    family: Family, y: np.ndarray, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bin the counts `y` [n], and compare them with the family's counts of this `mean` [n].

    Return the highest count of each bin but the last, and each bin's observed and expected number of rows.
    """
    if y.max() > _MOST_BINS:
        tops = np.unique(np.floor(np.quantile(y, np.linspace(0, 1, _MOST_BINS))))[:-1]
    else:
        tops = np.arange(y.max())
    expected = np.diff(np.r_[0, [family.share_up_to(top, mean).sum() for top in tops], len(y)])
    return tops, np.bincount(np.searchsorted(tops, y), minlength=len(expected)), expected
