"""The rows of one fit, prepared once: their split, their grids, and the codes' principal components."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import Family, family_of
from naim_ray.additive.inputs import Codes, Dense, Input, Matrix, blocks_of, present
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import members
from naim_ray.additive.rows import Rows, slices
from naim_ray.data.streamed import StreamedCodes
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.components import Components
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.process_group import ProcessGroup
from naim_ray.fitting.repeats import merge_copies, without_equal_weights, write_out_repeats
from naim_ray.fitting.row_store import RowsInMemory, RowStore, row_store
from naim_ray.fitting.shard import CHUNK, Index, Shard
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import paired_z

_VALIDATION_SHARE = 0.2  # the share of the groups that is held out for validation
_FEWEST_TO_SPLIT = 100
_FEW_VALIDATION_GROUPS = 20
_FEWEST_TO_INTERLEAVE = 16_384  # rows, from which the order of the groups is balanced over the workers

VERSION = 2
"""The version of how rows are prepared. A checkpoint resumes under the version that wrote it.

Version 1 does not merge copies of a row, splits with the seed's own stream, and gives a missing photo no level.
"""


def _stacked(first: Matrix, second: Matrix) -> Matrix:
    if isinstance(first, StreamedCodes) and isinstance(second, StreamedCodes):
        return first.followed_by(second)
    return (sparse.vstack if sparse.issparse(first) else np.vstack)([first, second])


def _digest(*arrays: np.ndarray | None) -> str:
    digest = hashlib.sha256()
    for array in (each for each in arrays if each is not None):
        for rows in slices(len(array)):
            digest.update(array[rows].tobytes())
    return digest.hexdigest()


def _own_codes(codes: Dense, shard: Shard) -> RowStore:
    if isinstance(codes, np.ndarray):
        return RowsInMemory(shard.rows, codes[shard.rows])
    store = row_store(shard.rows, codes.shape[1])
    for rows, piece in codes.take(shard.rows).pieces():
        store[shard.rows.start + rows] = piece
    return store


def _join(first: Rows, second: Rows) -> Rows:
    def both(name: str, default: float | None = None) -> Any:
        parts = [getattr(rows, name) for rows in (first, second)]
        absent = [part is None for part in parts]
        if all(absent) or (any(absent) and default is None):
            return None
        filled = zip((first, second), parts, strict=True)
        return np.concatenate(
            [np.full(len(rows), default) if part is None else part for rows, part in filled]
        )

    codes = {name: _stacked(matrix, second.codes[name]) for name, matrix in first.codes.items()}
    optional = both("weight", 1.0), both("offset", 0.0), both("group"), both("control"), both("time")
    return Rows(both("x"), both("y"), codes, *optional)


def _interleaved(label: np.ndarray, train: int) -> np.ndarray:
    """Renumber the groups so that those of the first `train` rows are interleaved with the others.

    Otherwise the last workers would hold only validation rows, and wait while the others train.
    """
    place = np.concatenate([np.linspace(0, 1, n, endpoint=False) for n in (train, len(label) - train)])
    turn = (place[np.unique(label, return_index=True)[1]] * (len(label) // CHUNK)).astype(int)
    return np.asarray(np.argsort(np.argsort(turn, kind="stable"))[label])


def _hold_out(rows: Rows, family: Family, rng: np.random.Generator) -> np.ndarray:
    """Return a mask [n] of validation rows: a fifth of the groups, or none if there are very few."""
    group = rows.group_numbers()
    count = group.max() + 1
    weight = rows.weight_or_ones
    if np.count_nonzero(weight) < _FEWEST_TO_SPLIT or count < 10:
        return np.zeros(len(rows), dtype=bool)
    is_validation = (rng.permutation(count) < _VALIDATION_SHARE * count)[group]
    kind = family.strata(rows.y)  # training must see every kind of outcome
    is_validation &= ~np.isin(group, group[~np.isin(kind, kind[~is_validation & (weight > 0)])])
    return is_validation if weight[~is_validation].any() else np.zeros_like(is_validation)


class FitData:
    """The training and validation rows of a fit, in the same arrays.

    The weights [n] `train`, `valid` and `final` select the training rows, the validation rows and those of the last
    fit. Every worker has the columns, outcomes and weights of all rows, but only the codes of its `shard`.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        train: Rows,
        valid: Rows | None,
        config: AdditiveConfig,
        classes: int,
        processes: ProcessGroup,
        refit: bool,
        blocks: Sequence[Input] = (),
        version: int = VERSION,
    ) -> None:
        self.columns, self.config, self.processes, self.version = list(columns), config, processes, version
        self.family = family_of(config, classes)
        self.free_outputs = max(self.family.outputs - 1, 1)  # the effects on several classes sum to zero
        if valid is None:
            given = without_equal_weights(train) if version > 1 else train
            written = write_out_repeats(given)
            rows = merge_copies(columns, written) if version > 1 else written
            # Sorted rows cannot be correlated with the user's own random draws, so all versions split them alike.
            is_sorted = written is not given and rows.group is None
            own_stream = version > 1 and not is_sorted
            rng = stream(config.seed, Purpose.HOLD_OUT) if own_stream else np.random.default_rng(config.seed)
            is_validation = _hold_out(rows, self.family, rng)
        else:
            if version > 1:
                train, valid = merge_copies(columns, train), merge_copies(columns, valid)
            rows = _join(train, valid)
            is_validation = np.arange(len(rows)) >= len(train)
        weight = rows.weight_or_ones / np.mean(rows.weight_or_ones, dtype=float)
        of_training = weight * ~is_validation
        self.digest = _digest(of_training, weight if refit else of_training, *rows.arrays())
        label = np.arange(len(rows)) if rows.group is None else pd.factorize(rows.group)[0]
        if valid is not None and len(rows) >= _FEWEST_TO_INTERLEAVE:
            label = _interleaved(label, len(train))
        if (np.diff(label) < 0).any():
            order = np.argsort(label, kind="stable")
            rows = rows.take(order)
            weight = weight[order]
            is_validation = is_validation[order]
            label = label[order]
        self.rows, self.shard = rows, Shard(processes, label)
        self.train, self.valid = weight * ~is_validation, weight * is_validation
        self.validation_rows = np.flatnonzero(self.valid)
        self.final = weight if refit else self.train
        self.y = self.family.target(rows.y)
        self.offset = np.asarray(rows.offset_or_zeros, dtype=np.float64)
        self.control = np.zeros((len(rows), 1)) if rows.control is None else rows.control[:, None]
        self.group = None if rows.group is None else rows.group_numbers()
        self.names = [column.name for column in columns]
        self.blocks = {block.name: block for block in blocks_of(rows.codes, blocks)}
        self.inputs = known = [*self.names, *self.blocks]
        self.forced = {members(term, known, "force") for term in config.force}
        self.forced |= {frozenset([name]) for term in self.forced for name in term}
        self.forbidden = {members(term, known, "forbid") for term in config.forbid}

    @cached_property
    def grids(self) -> list[Grid]:
        return [
            Grid(
                i, np.asarray(values, dtype=np.float64), self.final, len(c.levels) if c.is_discrete else None
            )
            for i, (c, values) in enumerate(zip(self.columns, self.rows.x.T, strict=True))
        ]

    @cached_property
    def codes(self) -> dict[str, RowStore]:
        """The dense blocks' codes, for the shard's rows."""
        return {
            name: _own_codes(c, self.shard) for name, c in self.rows.codes.items() if isinstance(c, Dense)
        }

    def own_codes(self, rows: Index) -> Codes:
        """Return every block's codes at some of the shard's rows."""
        return {name: self.codes.get(name, matrix)[rows] for name, matrix in self.rows.codes.items()}

    def linear_predictor_of(self, model: AdditiveModel, rows: np.ndarray | None = None) -> np.ndarray:
        """Return a model's linear predictor [rows, k] at any rows, or at all. Every worker must call this."""
        x = self.rows.x
        return self.shard.collect(
            lambda own: model.linear_predictor(x[own], self.own_codes(own), self.offset[own]), rows
        )

    def is_sometimes_missing(self, block: str) -> bool:
        """Return whether some rows lack the block, so that its absence gets a level of its own."""
        return self.version > 1 and not present(self.rows.codes[block])[self.final > 0].all()

    def presence(self, source: int, block: str) -> Grid:
        """Return the grid of that level. Its input is 0 in a row that has a code, and missing in the others."""
        return Grid(source, np.where(present(self.rows.codes[block]), 0.0, np.nan), self.final, None, block)

    @cached_property
    def components(self) -> dict[str, Components]:
        """The principal components of each dense block."""
        return {
            name: Components.of(
                codes.__getitem__,
                present(self.rows.codes[name]),
                self.final,
                self.shard,
                self.blocks[name].kind == "codes",
            )
            for name, codes in self.codes.items()
        }

    @cached_property
    def flexible_blocks(self) -> list[str]:
        """The blocks that may have nonlinear parts and pairs."""
        return [name for name, block in self.blocks.items() if not block.is_linear]

    @cached_property
    def sharing_photos(self) -> tuple[str, ...]:
        """The photo columns, if there are several. Each one's weights are a shared part plus a part of its own."""
        photos = tuple(name for name, block in self.blocks.items() if block.is_photo)
        return photos if len(photos) > 1 else ()

    @cached_property
    def shared_components(self) -> Components:
        """The principal components of the sum of the photos' centred codes. A missing code adds nothing."""

        def total(rows: Index) -> np.ndarray:
            centred = (
                self.codes[n][rows] - self.components[n].mean.astype(np.float32) for n in self.sharing_photos
            )
            return np.asarray(sum(map(np.nan_to_num, centred)))

        return Components.of(total, np.ones(len(self.rows), bool), self.final, self.shard)

    @cached_property
    def usable_columns(self) -> list[int]:
        """The columns that are not forbidden, constant, a coordinate, or a copy of an earlier one."""
        usable, seen = [], set()
        for grid, name in zip(self.grids, self.names, strict=True):
            if frozenset([name]) in self.forbidden:
                continue
            is_coordinate = self.columns[grid.source].coordinate is not None
            cells = (
                grid.is_discrete,
                hashlib.sha256(self.rows.x[self.final > 0, grid.source].tobytes()).digest(),
            )
            if frozenset([name]) in self.forced or (grid.varies and cells not in seen and not is_coordinate):
                usable.append(grid.source)
                seen.add(cells)
        return usable

    @cached_property
    def time_sources(self) -> list[int]:
        """The columns in which every validation row comes after every training row, as in a split by time."""
        train = self.train > 0
        return [
            grid.source
            for grid, values in zip(self.grids, self.rows.x.T, strict=True)
            if len(self.validation_rows) and not grid.is_discrete and len(grid.axis.points) > 2
            if values[self.validation_rows].min() >= values[train].max()
        ]

    def name(self, grid: Grid) -> str:
        return self.names[grid.source] if grid.block is None else grid.block

    @property
    def is_grouped(self) -> bool:
        """Whether any two rows share a group."""
        return self.group is not None and self.group.max() + 1 < len(self.group)

    @cached_property
    def has_few_groups(self) -> bool:
        """Whether the validation groups are too few to tell a term's gain from noise."""
        return self.is_grouped and self.count_groups(self.valid) < _FEW_VALIDATION_GROUPS

    @cached_property
    def effective_groups(self) -> float:
        """Kish's effective number of the groups, or else the rows, of the last fit."""
        sizes = self.final if self.group is None else np.bincount(self.group, self.final)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.group is None else self.group[rows]

    def count_groups(self, weight: np.ndarray) -> int:
        """Return the number of groups that have some `weight` [n]. With no groups, each row counts as one."""
        return int(np.count_nonzero(weight if self.group is None else np.bincount(self.group, weight)))

    def validation_row_losses(self, eta: np.ndarray) -> np.ndarray:
        """Return the weighted loss of each validation row, given those rows' linear predictor [rows, k]."""
        return self.valid[self.validation_rows] * self.family.loss(self.y[self.validation_rows], eta)

    def validation_loss_z(self, eta: np.ndarray, reference: np.ndarray) -> float:
        """Return by how many standard errors the validation rows' loss under `eta` exceeds that under `reference`."""
        change = self.validation_row_losses(eta) - self.validation_row_losses(reference)
        return paired_z(change, self.groups_of(self.validation_rows))

    def validation_loss(self, eta: np.ndarray) -> float:
        """Return the mean loss of `eta` [n, k] on the validation rows, or on the training rows if there are none."""
        weight = self.valid if len(self.validation_rows) else self.train
        return float(np.average(self.family.loss(self.y, eta), weights=weight))
