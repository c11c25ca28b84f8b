"""Scan every photo once, handle the unusable ones, group the rows, and split them for training and testing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from naim_ray.additive.rows import Rows
from naim_ray.bundle.about import Counts
from naim_ray.data.images import unusable
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.scan import Scan, scan
from naim_ray.data.splits.areas import areas_of
from naim_ray.data.splits.assignment import SHUFFLE, SPLIT_NAMES, TEST, TRAIN, fold_rows, split_rows
from naim_ray.data.splits.groups import group_rows
from naim_ray.datasets.dataset import Dataset
from naim_ray.io.parts import Runner, in_process
from naim_ray.progress import Progress, silent


@dataclass(frozen=True)
class SplitDataset:
    dataset: Dataset
    """The dataset, whose rows carry their groups."""
    sides: np.ndarray
    """Each row's split [n]: training, validation or test."""
    digests: dict[str, np.ndarray]
    """The digest of each photo, by photo column. An unusable photo has the digest 0."""
    unusable_images: pd.DataFrame | None
    folds: np.ndarray | None = None
    """Under cross-validation, the fold [n] in which each row is tested. `sides` then marks no test rows."""
    control: np.ndarray | None = None
    """An offset [n] that the fits take as given, but that their predictions do not include."""
    areas: np.ndarray | None = None
    """Each row's area [n], if whole areas are held out for the test."""

    def rows(self, side: int) -> Rows:
        return self.dataset.rows.take(self.sides == side)

    def tests(self) -> Iterator["SplitDataset"]:
        """Yield the splits that have test rows: one for each fold, or else this one if it has any."""
        if self.folds is None:
            yield from [self] if (self.sides == TEST).any() else []
            return
        for fold in range(self.folds.max() + 1):
            sides = np.where(self.folds == fold, TEST, self.sides)
            yield replace(self, dataset=self.dataset.seen_in(sides != TEST), sides=sides, folds=None)

    def counts(self) -> Counts:
        groups = np.asarray(self.dataset.rows.group)
        masks = {name: self.sides == side for side, name in enumerate(SPLIT_NAMES)}
        if self.folds is not None:
            masks[SPLIT_NAMES[TEST]] = np.ones(len(groups), dtype=bool)
        return {
            "rows": {name: int(mask.sum()) for name, mask in masks.items()},
            "groups": {name: len(np.unique(groups[mask])) for name, mask in masks.items()},
        }


@dataclass(frozen=True)
class GivenSplit:
    """A split that a caller in Python has chosen. Its test rows are left out."""

    sides: np.ndarray
    group_keys: np.ndarray | None


def split_dataset(
    dataset: Dataset,
    work: str,
    runner: Runner = in_process,
    progress: Progress = silent,
    shuffle: int = SHUFFLE,
    given: GivenSplit | None = None,
    crop: Crop = "square",
) -> SplitDataset:
    keep = np.ones(len(dataset.rows), dtype=bool) if given is None else given.sides != TEST
    scans: dict[str, Scan] = {}
    problems = []
    for name, column in dataset.photos.items():
        scans[name] = (
            scan(column.images, work, runner, progress, crop) if len(column.owners) else Scan.joined([])
        )
        if faults := column.faults(scans[name].problems):
            problems.append(unusable.as_frame(column.images, faults))
        keep &= column.rows_to_keep(scans[name].problems)
    scans = {name: scans[name].take(keep[column.owners]) for name, column in dataset.photos.items()}
    dataset, keys = dataset.take(keep), given.group_keys if given else None
    owners = np.concatenate([np.zeros(0, int), *(column.owners for column in dataset.photos.values())])
    groups = group_rows(
        dataset.table, Scan.joined(scans.values()), None if keys is None else keys[keep], owners
    )
    digests = {name: each.digests for name, each in scans.items()}
    listed = pd.concat(problems, ignore_index=True) if problems else None
    if given:
        is_grouped = scans or keys is not None or dataset.schema.group
        dataset = dataset.with_rows(group=groups if is_grouped else None)
        if any(block.vocabulary for block in dataset.schema.blocks):  # a vocabulary counts groups
            dataset = dataset.seen_in(np.ones(len(groups), dtype=bool))
        return SplitDataset(dataset, given.sides[keep], digests, listed)
    areas = areas_of(dataset.table, groups)
    sides, folds = split_rows(dataset.table, groups, shuffle, areas), None
    if dataset.table.config.folds:
        folds = fold_rows(dataset.table, groups if areas is None else areas, sides)
        sides = np.where(sides == TEST, TRAIN, sides)
    dataset = dataset.with_rows(group=groups).seen_in(sides != TEST)
    return SplitDataset(dataset, sides, digests, listed, folds, areas=areas)
