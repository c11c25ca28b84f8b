"""Make the whole prediction monotone in a column, pairs included.

The prediction is written as a monotone main effect plus pairs whose every slice is monotone, and that sum
is brought near the unconstrained fit by projecting one part at a time. Interpolation keeps it monotone.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from naim_ray.additive.lookup import MISSING
from naim_ray.fitting.grids import Grid

_SWEEPS = 8


def _isotonic(table: np.ndarray, axis: int, mass: np.ndarray, increasing: bool) -> np.ndarray:
    """Return the isotonic regression of each slice along `axis`. Any order along another axis is preserved."""
    cells = np.flatnonzero(mass[:MISSING])

    def project(values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[cells] = isotonic_regression(values[cells], weights=mass[cells], increasing=increasing).x
        return values

    return np.apply_along_axis(project, axis, table) if len(cells) else table


def constrain(
    mains: dict[int, np.ndarray],
    pairs: dict[tuple[int, ...], np.ndarray],
    grids: list[Grid],
    increasing: dict[int, bool],
) -> None:
    """Make the tables of the columns in `increasing`, and those of their pairs, monotone in place."""
    constrained_pairs = [key for key in pairs if increasing.keys() & set(key)]
    if not constrained_pairs and not increasing.keys() & mains.keys():
        return

    def margin(key: tuple[int, ...], axis: int) -> np.ndarray:
        """Return the pair's centred average slice [coarse cells, k] along one of its axes."""
        average = np.tensordot(grids[key[1 - axis]].coarse_mass, pairs[key], (0, 1 - axis))
        return average - grids[key[axis]].coarse_mass @ average

    pair_axes = {s: [(key, key.index(s)) for key in constrained_pairs if s in key] for s in increasing}
    for source in [source for source in increasing if pair_axes[source]]:
        mains.setdefault(source, np.zeros((grids[source].size, pairs[constrained_pairs[0]].shape[-1])))

    def in_pairs(source: int) -> np.ndarray:
        return sum(
            (grids[source].refine @ margin(*pair_axis) for pair_axis in pair_axes[source]), 0 * mains[source]
        )

    wanted = {source: mains[source] + in_pairs(source) for source in increasing if source in mains}
    pure = {}
    for key in constrained_pairs:
        own = [np.expand_dims(margin(key, axis), 1 - axis) for axis in (0, 1) if key[axis] in increasing]
        pure[key] = pairs[key] = pairs[key] - sum(own)
    for source, table in wanted.items():
        mains[source] = np.zeros_like(table)
    for sweep in range(_SWEEPS if constrained_pairs else 1):
        for key in constrained_pairs:
            axes = [axis for axis in (0, 1) if key[axis] in increasing]
            table = pure[key]
            for axis in axes:
                source, grid = key[axis], grids[key[axis]]
                unused = wanted[source] - mains[source] - in_pairs(source)
                on_knots = np.linalg.lstsq(grid.refine, unused)[0] / (1 if sweep else len(pair_axes[source]))
                table = table + np.expand_dims(margin(key, axis) + on_knots, 1 - axis)
            for axis in axes:
                table = _isotonic(table, axis, grids[key[axis]].coarse_mass, increasing[key[axis]])
            pairs[key] = table
        for source, table in wanted.items():
            mains[source] = _isotonic(table - in_pairs(source), 0, grids[source].mass, increasing[source])
