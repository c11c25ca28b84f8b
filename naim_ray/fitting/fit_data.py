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
from naim_ray.fitting.shard import BLOCK, Index, Shard
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import paired_z

_HELD_OUT = 0.2
_FEWEST_TO_SPLIT = 100
_FEW_HELD_GROUPS = 20
_WORTH_SHARING = 16_384  # rows

VERSION = 2
"""How the rows are prepared. A checkpoint resumes under the version that wrote it: 1 keeps copies of a row apart,
splits on the stream of the seed itself, and gives a missing photo no level."""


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


def _in_turns(label: np.ndarray, train: int) -> np.ndarray:
    """New numbers for the groups, in whose order the first `train` rows and the rest take turns.

    Otherwise the last workers would hold only validation rows, and wait while the others train.
    """
    place = np.concatenate([np.linspace(0, 1, n, endpoint=False) for n in (train, len(label) - train)])
    turn = (place[np.unique(label, return_index=True)[1]] * (len(label) // BLOCK)).astype(int)
    return np.asarray(np.argsort(np.argsort(turn, kind="stable"))[label])


def _hold_out(rows: Rows, family: Family, rng: np.random.Generator) -> np.ndarray:
    """A fifth of the groups, or none of very few."""
    group = np.arange(len(rows)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
    count = group.max() + 1
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    if np.count_nonzero(weight) < _FEWEST_TO_SPLIT or count < 10:
        return np.zeros(len(rows), dtype=bool)
    held = (rng.permutation(count) < _HELD_OUT * count)[group]
    kind = family.strata(rows.y)  # training must see every kind of outcome
    held &= ~np.isin(group, group[~np.isin(kind, kind[~held & (weight > 0)])])
    return held if weight[~held].any() else np.zeros_like(held)


class FitData:
    """Training and validation rows lie in the same arrays; `train`, `valid` and `final` weigh them.

    Every worker has the columns, the outcomes and the weights of all the rows, and the codes of its `shard`.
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
        if valid is None:
            given = without_equal_weights(train) if version > 1 else train
            written = write_out_repeats(given)
            rows = merge_copies(columns, written) if version > 1 else written
            # Sorted rows cannot line up with any draw of the user's, so they are split alike in every version.
            is_sorted = written is not given and rows.group is None
            own_stream = version > 1 and not is_sorted
            rng = stream(config.seed, Purpose.HOLD_OUT) if own_stream else np.random.default_rng(config.seed)
            held = _hold_out(rows, self.family, rng)
        else:
            if version > 1:
                train, valid = merge_copies(columns, train), merge_copies(columns, valid)
            rows = _join(train, valid)
            held = np.arange(len(rows)) >= len(train)
        weight = (
            np.ones(len(rows)) if rows.weight is None else rows.weight / np.mean(rows.weight, dtype=float)
        )
        self.digest = _digest(weight * ~held, weight if refit else weight * ~held, *rows.arrays())
        label = np.arange(len(rows)) if rows.group is None else pd.factorize(rows.group)[0]
        if valid is not None and len(rows) >= _WORTH_SHARING:
            label = _in_turns(label, len(train))
        if (np.diff(label) < 0).any():
            order = np.argsort(label, kind="stable")
            rows, weight, held, label = rows.take(order), weight[order], held[order], label[order]
        self.rows, self.shard = rows, Shard(processes, label)
        self.train, self.valid = weight * ~held, weight * held
        self.held = np.flatnonzero(self.valid)
        self.final = weight if refit else self.train
        self.y = self.family.target(rows.y)
        self.offset = (
            np.zeros(len(rows)) if rows.offset is None else np.asarray(rows.offset, dtype=np.float64)
        )
        self.control = np.zeros((len(rows), 1)) if rows.control is None else rows.control[:, None]
        self.group = None if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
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
        """The shard's, of the dense blocks."""
        return {
            name: _own_codes(c, self.shard) for name, c in self.rows.codes.items() if isinstance(c, Dense)
        }

    def own_codes(self, rows: Index) -> Codes:
        """Of every block, at some of the shard's rows."""
        return {name: self.codes.get(name, matrix)[rows] for name, matrix in self.rows.codes.items()}

    def link_of(self, model: AdditiveModel, rows: np.ndarray | None = None) -> np.ndarray:
        """At any rows, or at all. Every worker must call this."""
        x = self.rows.x
        return self.shard.collect(lambda own: model.link(x[own], self.own_codes(own), self.offset[own]), rows)

    def is_sometimes_missing(self, block: str) -> bool:
        """Whether some rows lack the block, and that gets a level of its own."""
        return self.version > 1 and not present(self.rows.codes[block])[self.final > 0].all()

    def presence(self, source: int, block: str) -> Grid:
        """The input behind that level: a score along no direction, which is 0 with a code and missing without."""
        return Grid(source, np.where(present(self.rows.codes[block]), 0.0, np.nan), self.final, None, block)

    @cached_property
    def components(self) -> dict[str, Components]:
        """Of the dense blocks."""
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
    def flexible(self) -> list[str]:
        """The blocks that may have nonlinear parts and pairs."""
        return [name for name, block in self.blocks.items() if not block.is_linear]

    @cached_property
    def sharing(self) -> tuple[str, ...]:
        """The photo columns, if there are several. Their weights are a shared part plus one of their own."""
        photos = tuple(name for name, block in self.blocks.items() if block.is_photo)
        return photos if len(photos) > 1 else ()

    @cached_property
    def shared_components(self) -> Components:
        """Those of the photos' centred codes, added up. A missing code adds nothing."""

        def total(rows: Index) -> np.ndarray:
            centred = (self.codes[n][rows] - self.components[n].mean.astype(np.float32) for n in self.sharing)
            return np.asarray(sum(map(np.nan_to_num, centred)))

        return Components.of(total, np.ones(len(self.rows), bool), self.final, self.shard)

    @cached_property
    def usable(self) -> list[int]:
        """The columns that are not forbidden, constant, or a copy of an earlier one."""
        usable, seen = [], set()
        for grid, name in zip(self.grids, self.names, strict=True):
            if frozenset([name]) in self.forbidden:
                continue
            cells = (
                grid.is_discrete,
                hashlib.sha256(self.rows.x[self.final > 0, grid.source].tobytes()).digest(),
            )
            if frozenset([name]) in self.forced or (grid.varies and cells not in seen):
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
            if len(self.held) and not grid.is_discrete and len(grid.axis.points) > 2
            if values[self.held].min() >= values[train].max()
        ]

    def name(self, grid: Grid) -> str:
        return self.names[grid.source] if grid.block is None else grid.block

    @property
    def is_grouped(self) -> bool:
        """Whether any two rows share a group."""
        return self.group is not None and self.group.max() + 1 < len(self.group)

    @cached_property
    def has_few_groups(self) -> bool:
        """Whether the validation groups are too few to tell a term's worth from their own noise."""
        return self.is_grouped and self.count_groups(self.valid) < _FEW_HELD_GROUPS

    @cached_property
    def effective_groups(self) -> float:
        """Kish's effective number of the groups, or else the rows, of the last fit."""
        sizes = self.final if self.group is None else np.bincount(self.group, self.final)
        return float(sizes.sum() ** 2 / (sizes @ sizes))

    def count_groups(self, weight: np.ndarray) -> int:
        """The groups that `weight` [n] counts. Where there are none, each row is one."""
        return int(np.count_nonzero(weight if self.group is None else np.bincount(self.group, weight)))

    def held_loss(self, link: np.ndarray) -> np.ndarray:
        """The weighted losses of the validation rows, given their links."""
        return self.valid[self.held] * self.family.loss(self.y[self.held], link)

    def validation_loss_z(self, link: np.ndarray, reference: np.ndarray) -> float:
        """How far the validation loss of `link` lies above that of `reference`, in standard errors."""
        change = self.held_loss(link) - self.held_loss(reference)
        return paired_z(change, None if self.group is None else self.group[self.held])

    def validation_loss(self, link: np.ndarray) -> float:
        """The mean loss of `link` [n, k] on the validation rows; on the training rows if none is held."""
        weight = self.valid if len(self.held) else self.train
        return float(np.average(self.family.loss(self.y, link), weights=weight))
