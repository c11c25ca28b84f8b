"""Whether a model predicts held-out rows better than a constant does."""

from typing import TypedDict

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.rows import Rows
from naim_ray.stats.grouping import paired_z

_LEAST_SHARE, _CLEAR_SHARE = 1e-3, 0.01


class AgainstConstant(TypedDict):
    rows: int
    removed: float
    """The share of the constant's loss that the model removes."""
    is_better: bool
    """Whether the model gains one standard error over the groups, or else 1 %, which few rows cannot confirm."""


def against_constant(family: Family, known: Rows, new: Rows, eta: np.ndarray) -> AgainstConstant:
    """Compare the linear predictor `eta` [n, k] of the `new` rows with the best constant for the `known` rows."""
    given = family.target(known.y), known.weight_or_ones, known.offset_or_zeros
    plain = family.without_terms(*given)
    y, weight = family.target(new.y), new.weight_or_ones
    baseline = weight * plain.loss(y, plain.best_constant(*given) + new.offset_or_zeros[:, None])
    gain = baseline - weight * family.loss(y, eta)
    removed = float(gain.sum() / (baseline.sum() or 1))
    is_better = removed > (_LEAST_SHARE if paired_z(gain, new.group) > 1 else _CLEAR_SHARE)
    return {"rows": len(new), "removed": removed, "is_better": is_better}
