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
    """The share of the constant's loss."""
    is_better: bool
    """By one standard error, summed by group; or by 1 %, which few rows could not confirm."""


def _weights_and_offsets(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.ones(len(rows)) if rows.weight is None else rows.weight,
        np.zeros(len(rows)) if rows.offset is None else rows.offset,
    )


def against_constant(family: Family, known: Rows, new: Rows, link: np.ndarray) -> AgainstConstant:
    """Compare the `new` rows' `link` [n, k] with the best constant for the `known` rows, beside any offset."""
    y, (weight, offset) = family.target(known.y), _weights_and_offsets(known)
    constant = family.best_constant(y, weight, offset)
    y, (weight, offset) = family.target(new.y), _weights_and_offsets(new)
    baseline = weight * family.loss(y, constant + offset[:, None])
    gain = baseline - weight * family.loss(y, link)
    removed = float(gain.sum() / (baseline.sum() or 1))
    is_better = removed > (_LEAST_SHARE if paired_z(gain, new.group) > 1 else _CLEAR_SHARE)
    return {"rows": len(new), "removed": removed, "is_better": is_better}
