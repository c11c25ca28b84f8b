"""Splits rows into training, validation and test rows: by group, by time, or as the user's own column says."""

import numpy as np

from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.randomness import stream

TRAIN, VALIDATION, TEST = 0, 1, 2
SPLIT_NAMES = ("train", "validation", "test")
FIRST_SHUFFLE, SHUFFLE = 1, 2
"""The versions of the groups' shuffle.

Version 1 draws from `default_rng(seed)`, and so can repeat a column that the user simulated. Stored models and
unfinished runs that were split by it keep it.
"""
SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


def _divide(units: np.ndarray, shares: list[float]) -> np.ndarray:
    """Return each row's part, filling the parts to their `shares` with whole `units`, in the order 0, 1, …."""
    sizes = np.bincount(units)
    middles = (np.cumsum(sizes) - sizes / 2) / len(units)
    edges, first = [], 0
    for part, share in enumerate(np.cumsum(shares)[:-1]):
        left_for_others = len(shares) - part - 1
        first = int(np.clip(np.searchsorted(middles, share), first + 1, len(sizes) - left_for_others))
        edges.append(first)
    return np.searchsorted(edges, units, side="right")


def _shuffled(groups: np.ndarray, seed: int, shuffle: int) -> np.ndarray:
    """Return the groups renumbered at random. A group with over a tenth of the rows comes first, so it trains."""
    _, labels, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rng = np.random.default_rng(seed) if shuffle == FIRST_SHUFFLE else stream(seed, "split")
    random_keys = rng.random(len(sizes))
    random_keys[sizes > len(groups) / 10] -= 1
    return np.asarray(np.argsort(np.argsort(random_keys))[labels])


def named_split(table: Table, required: tuple[int, ...]) -> np.ndarray:
    """Return each row's part as the column `data.split` names it. Each `required` part must have a row."""
    cells = table.cells(str(table.config.split))
    split = np.array([SPLIT_SPELLINGS.get(name, -1) for name in cells.keys().tolist()])
    cells.refuse(split < 0, "but it must be train, validation or test.")
    for part in required:
        if not (split == part).any():
            raise InputError(f'{table.label}: no row of "{cells.name}" says {SPLIT_NAMES[part]}.')
    return split


def _with_validation(table: Table, split: np.ndarray, groups: np.ndarray, shuffle: int) -> np.ndarray:
    """Return the `split`. If it has no validation rows, take them from the training rows."""
    config = table.config
    if not (split == VALIDATION).any():
        share = config.validation_share / (1 - config.test_share)
        units = _shuffled(groups[split == TRAIN], config.seed, shuffle)
        split[split == TRAIN] = _divide(units, [1 - share, share])
    return split


def moments_of(table: Table) -> np.ndarray:
    """Return each row's time as a number, from the column that `data.time` names."""
    cells = table.cells(str(table.config.time))
    moments = cells.numbers() if cells.kind() == "numeric" else cells.dates()
    cells.refuse(np.isnan(moments), "but a split by time needs every row's time.")
    return moments


def split_rows(
    table: Table, groups: np.ndarray, shuffle: int = SHUFFLE, areas: np.ndarray | None = None
) -> np.ndarray:
    """Return `TRAIN`, `VALIDATION` or `TEST` for each row, and warn if test rows share a group with others.

    With `areas` [n], the test rows are whole areas.
    """
    config = table.config
    if config.split:
        split = _with_validation(table, named_split(table, (TRAIN, TEST)), groups, shuffle)
    elif areas is not None:
        is_test = _divide(_shuffled(areas, config.seed, shuffle), [1 - config.test_share, config.test_share])
        split = _with_validation(table, np.where(is_test, TEST, TRAIN), groups, shuffle)
    else:
        if config.time:
            units = np.unique(moments_of(table), return_inverse=True)[1]
        else:
            units = _shuffled(groups, config.seed, shuffle)
        if units.max() < 2:
            what = "distinct times" if config.time else "groups (rows that share a group value or a photo)"
            raise InputError(f"{table.label} has {units.max() + 1} {what}, and a split needs at least 3.")
        held_out = [config.validation_share, config.test_share]
        split = _divide(units, [1 - sum(held_out), *held_out])
    if not (split == TRAIN).any():
        raise InputError(f"{table.label} has too few training groups to set some aside for validation.")
    if shared := int(np.isin(groups[split == TEST], groups[split != TEST]).sum()):
        table.warnings.append(
            f"Leakage: {shared:,} of {(split == TEST).sum():,} test rows share a group or a photo with "
            "training rows, so the test figures may flatter the model on new groups."
        )
    return split


def fold_rows(table: Table, groups: np.ndarray, split: np.ndarray) -> np.ndarray:
    """Return each row's fold. Every fold gets its share of the rows and of the validation rows, in whole groups."""
    count, sizes = table.config.folds or 1, np.bincount(groups)
    if len(sizes) < 3 * count:
        raise InputError(f"{table.label} has {len(sizes)} groups, and {count} folds need {3 * count}.")
    validates = np.bincount(groups, split == VALIDATION) > 0
    folds, filled = np.zeros(len(sizes), int), np.zeros(count)
    random_keys = stream(table.config.seed, "folds").random(len(sizes))
    for group in np.lexsort([random_keys, -sizes, ~validates]):
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return np.asarray(folds[groups])
