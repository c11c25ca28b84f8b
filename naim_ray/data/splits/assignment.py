"""Train, validation and test rows: by group, by time, or as the user's own column says."""

import numpy as np

from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.randomness import stream

TRAIN, VALIDATION, TEST = 0, 1, 2
SIDES = ("train", "validation", "test")
FIRST_SHUFFLE, SHUFFLE = 1, 2
"""The versions of the groups' shuffle. The first drew from `default_rng(seed)`, as users' simulated columns
do; the models and unfinished runs that were split by it keep it."""
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


def _cut(units: np.ndarray, shares: list[float]) -> np.ndarray:
    """Deal rows out to the sides in the order of their `units` (0, 1, …), never parting a unit."""
    sizes = np.bincount(units)
    middles = (np.cumsum(sizes) - sizes / 2) / len(units)
    edges, first = [], 0
    for side, share in enumerate(np.cumsum(shares)[:-1]):
        left_for_others = len(shares) - side - 1
        first = int(np.clip(np.searchsorted(middles, share), first + 1, len(sizes) - left_for_others))
        edges.append(first)
    return np.searchsorted(edges, units, side="right")


def _shuffled(groups: np.ndarray, seed: int, shuffle: int) -> np.ndarray:
    """Groups renumbered at random, except that one with over a tenth of the rows comes first, to train."""
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed) if shuffle == FIRST_SHUFFLE else stream(seed, "split")
    luck = rng.random(len(sizes)) - (sizes > len(groups) / 10)
    return np.asarray(np.argsort(np.argsort(luck))[labels])


def _as_given(table: Table, groups: np.ndarray, shuffle: int) -> np.ndarray:
    config = table.config
    cells = table.cells(str(config.split))
    names = cells.keys()
    sides = np.array([_SPELLINGS.get(name, -1) for name in names])
    cells.refuse(sides < 0, "but it must be train, validation or test.")
    for side in (TRAIN, TEST):
        if not (sides == side).any():
            raise InputError(f'{table.label}: no row of "{cells.name}" says {SIDES[side]}.')
    if not (sides == VALIDATION).any():
        share = config.validation_share / (1 - config.test_share)
        sides[sides == TRAIN] = _cut(
            _shuffled(groups[sides == TRAIN], config.seed, shuffle), [1 - share, share]
        )
    return sides


def moments_of(table: Table) -> np.ndarray:
    """Return each row's time as a number, from the column that `data.time` names."""
    cells = table.cells(str(table.config.time))
    moments = cells.numbers() if cells.kind() == "numeric" else cells.dates()
    cells.refuse(np.isnan(moments), "but a split by time needs every row's time.")
    return moments


def split_rows(table: Table, groups: np.ndarray, shuffle: int = SHUFFLE) -> np.ndarray:
    """Each row's side. If a split by time or column parts a group, the table's notices say so."""
    config = table.config
    if config.split:
        sides = _as_given(table, groups, shuffle)
    else:
        if config.time:
            units = np.unique(moments_of(table), return_inverse=True)[1]
        else:
            units = _shuffled(groups, config.seed, shuffle)
        if units.max() < 2:
            what = "distinct times" if config.time else "groups (rows that share a group value or a photo)"
            raise InputError(f"{table.label} has {units.max() + 1} {what}, and a split needs at least 3.")
        held_out = [config.validation_share, config.test_share]
        sides = _cut(units, [1 - sum(held_out), *held_out])
    if not (sides == TRAIN).any():
        raise InputError(f"{table.label} has too few training groups to set some aside for validation.")
    if shared := int(np.isin(groups[sides == TEST], groups[sides != TEST]).sum()):
        table.notices.append(
            f"Leakage: {shared:,} of {(sides == TEST).sum():,} test rows share a group or a photo with "
            "training rows, so the test figures may flatter the model on new groups."
        )
    return sides


def fold_rows(table: Table, groups: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Each row's fold. Every fold gets its share of the rows, and of the validation rows, in whole groups."""
    count, sizes = table.config.folds or 1, np.bincount(groups)
    if len(sizes) < 3 * count:
        raise InputError(f"{table.label} has {len(sizes)} groups, and {count} folds need {3 * count}.")
    validates = np.bincount(groups, sides == VALIDATION) > 0
    folds, filled = np.zeros(len(sizes), int), np.zeros(count)
    luck = stream(table.config.seed, "folds").random(len(sizes))
    for group in np.lexsort([luck, -sizes, ~validates]):
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return np.asarray(folds[groups])
