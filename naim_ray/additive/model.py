"""The fitted additive model. Prediction needs NumPy, and for a text SciPy's sparse matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from naim_ray.additive import state
from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.conformal import Calibration
from naim_ray.additive.families import Family, family_of
from naim_ray.additive.inputs import Codes, Input, Term, named, take
from naim_ray.additive.lookup import Axis, LookupTable, Place, look_up
from naim_ray.additive.rows import slices
from naim_ray.additive.stacked import FEW_ROWS, StackedTables
from naim_ray.additive.text_pairs import TextPair
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.location import LOCATION
from naim_ray.errors import InputError


@dataclass
class AdditiveModel:
    """An intercept plus terms. The methods take `codes` by block name, or as a bare array for the first block.

    A code of NaN is missing, and has a level of its own. The terms of a block that is not given are left out.
    """

    columns: Sequence[Column]
    config: AdditiveConfig
    intercept: np.ndarray
    """The intercept [k] of each output."""
    tables: list[LookupTable]
    """The main effects and the pairs. A table that reads only a block is a part of that block's term."""
    blocks: dict[str, BlockTerm] = field(default_factory=dict)
    mean_factor: float = 1.0
    """Duan's smearing factor, where a log target predicts the mean."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Statistics of the training rows, such as each term's "importance" and "density", and the "pruned" columns."""
    text_pairs: tuple[TextPair, ...] = ()
    calibration: Calibration | None = None
    """The calibration of the prediction intervals, if the model has any."""
    family_parameters: dict[str, float] = field(default_factory=dict)
    """The parameters that the family estimated, such as a dispersion."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        """Take only the fields from a pickle, since a released model also stored what it had cached."""
        fields = {name: pickled[name] for name in pickled.keys() & self.__dataclass_fields__}
        vars(self).update(vars(AdditiveModel(**fields)))

    @cached_property
    def family(self) -> Family:
        return family_of(self.config, self.outputs, self.family_parameters)

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    @property
    def link_name(self) -> str:
        return self.family.link.name

    def _input(self, axis: Axis) -> Input:
        if axis.block is None:
            return Input(self.columns[axis.source].name, "column")
        return Input(axis.block, self.blocks[axis.block].kind)

    @cached_property
    def terms(self) -> list[Term]:
        """The terms in order: the columns, then the blocks, then the pairs."""
        tables = [Term(table.name, tuple(map(self._input, table.axes))) for table in self.tables]
        blocks = [Term(name, (Input(name, block.kind),)) for name, block in self.blocks.items()]
        mains = [term for term in tables if len(term.inputs) == 1 and term.name not in self.blocks]
        texts = [
            Term(pair.name, (Input(pair.block, "text"), Input(self.columns[pair.source].name, "column")))
            for pair in self.text_pairs
        ]
        return [*mains, *blocks, *dict.fromkeys(term for term in tables if len(term.inputs) == 2), *texts]

    @property
    def term_names(self) -> list[str]:
        return [term.name for term in self.terms]

    @cached_property
    def column_tables(self) -> list[LookupTable]:
        """The columns' main effects."""
        return [table for table in self.tables if len(table.axes) == 1 and table.block is None]

    @property
    def column_pairs(self) -> list[LookupTable]:
        """The tables that read two columns."""
        return [table for table in self.tables if len(table.axes) == 2 and table.block is None]

    @cached_property
    def column_axes(self) -> dict[int, Axis]:
        """The axis of each column that has an effect, or is a part of the location, by the column's index."""
        tables = [*self.column_tables, *(each for each in self.column_pairs if each.name == LOCATION)]
        return {axis.source: axis for table in tables for axis in table.axes}

    def tables_of(self, name: str) -> list[LookupTable]:
        return [table for table in self.tables if table.name == name]

    @cached_property
    def _stacked(self) -> StackedTables:
        return StackedTables(self.column_tables)

    def _named(self, codes: Codes | np.ndarray | None) -> Codes:
        given = named(codes, next(iter(self.blocks), None))
        known = {name: given[name] for name in self.blocks if name in given}
        for name, matrix in known.items():
            if matrix.shape[1] != (width := self.blocks[name].width):
                raise InputError(f"The model reads codes of width {width}, but these have {matrix.shape[1]}.")
        return known

    def _parts(
        self, x: np.ndarray, codes: Codes, tables: list[LookupTable]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the name and effect [n, k] of each given block, each text pair, and each table with known inputs."""
        inputs: dict[str | None, Sequence[np.ndarray] | np.ndarray] = {
            None: np.asarray(x, dtype=np.float64).T
        }
        for name, matrix in codes.items():
            effect, inputs[name] = self.blocks[name](matrix)
            yield name, effect
        for pair in (pair for pair in self.text_pairs if pair.block in codes):
            yield pair.name, pair(inputs[None][pair.source], codes[pair.block])
        places: dict[tuple[str | None, int, bytes], Place] = {}  # the pairs of one column share its axis
        for table in (table for table in tables if table.block in inputs):
            keys = [(axis.block, axis.source, axis.points.tobytes()) for axis in table.axes]
            for key, axis in zip(keys, table.axes, strict=True):
                if key not in places:
                    places[key] = axis.locate(inputs[axis.block][axis.source])
            yield table.name, look_up(table.values, *(places[key] for key in keys))

    def _total(self, x: np.ndarray, codes: Codes, tables: list[LookupTable]) -> np.ndarray:
        total = np.zeros((len(x), self.outputs))
        for rows in slices(len(x)):
            for _, part in self._parts(x[rows], take(codes, rows), tables):
                total[rows] += part
        return total

    def effects(self, x: np.ndarray, codes: Codes | np.ndarray | None = None) -> np.ndarray:
        """Return the effects [n, terms, k] in the order of `terms`. They are centred on the training rows."""
        position, codes = {term.name: i for i, term in enumerate(self.terms)}, self._named(codes)
        effects, tables = np.zeros((len(x), len(position), self.outputs)), self.tables
        if len(x) <= FEW_ROWS and self.column_tables:
            effects[:, : len(self.column_tables)] = self._stacked(np.asarray(x, dtype=np.float64))
            tables = [table for table in tables if len(table.axes) > 1 or table.block is not None]
        for rows in slices(len(x)):
            for name, part in self._parts(x[rows], take(codes, rows), tables):
                effects[rows, position[name]] += part
        return effects

    def linear_predictor(
        self, x: np.ndarray, codes: Codes | np.ndarray | None = None, offset: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the linear predictor [n, k]: the intercept, plus the effects, plus `offset` [n] or [n, k]."""
        eta, codes = np.empty((len(x), self.outputs)), self._named(codes)
        for rows in slices(len(x)):
            eta[rows] = self.intercept + self.effects(x[rows], take(codes, rows)).sum(axis=1)
        return eta if offset is None else eta + np.atleast_2d(np.transpose(offset)).T

    def block_effect(self, codes: Codes | np.ndarray) -> np.ndarray:
        """Return the summed effect [n, k] of the given blocks, without their pairs."""
        codes = self._named(codes)
        nothing = np.broadcast_to(np.nan, (next(iter(codes.values())).shape[0], len(self.columns)))
        return self._total(
            nothing, codes, [t for t in self.tables if t.block is not None and len(t.axes) == 1]
        )

    def block_part(self, x: np.ndarray, codes: Codes | np.ndarray) -> np.ndarray:
        """Return the summed effect [n, k] of the given blocks and of their pairs."""
        return self._total(x, self._named(codes), [table for table in self.tables if table.block is not None])

    def response(self, eta: np.ndarray) -> np.ndarray:
        """Return the predictions [n, k] on the target's scale. A classifier's are probabilities."""
        return self.family.response(eta) * self.mean_factor

    def interval(
        self, x: np.ndarray, eta: np.ndarray, level: float, codes: Codes | np.ndarray | None = None
    ) -> np.ndarray:
        """Return intervals [n, 2] on the target's scale, which hold the share `level` of new groups' outcomes.

        If `codes` are given, an interval is wider where its row lacks a photo or a text that the training rows had.
        """
        if self.family.is_classifier:
            raise InputError(
                "A classifier has no prediction intervals. Its probabilities say how sure it is."
            )
        if self.calibration is None:
            raise InputError(
                "This model has no prediction intervals: it had too few rows to hold any out, was edited without "
                "held-out rows, or is from an older release. Train it again, on 100 rows or more."
            )
        return self.calibration.interval(self.family, x, eta, level, self._named(codes))

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return each row's loss [n] under the model's family. A log target is scored on the log scale."""
        return self.family.loss(self.family.target(y), eta)

    def scores(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray | None = None) -> dict[str, float]:
        """Return measures of fit by name. The first is the main one, which `family.metric` names."""
        weight = np.ones(len(y)) if weight is None else weight
        return self.family.scores(np.asarray(y, dtype=np.float64), eta, self.response(eta), weight)

    def to_state(self) -> tuple[dict[str, Any], state.Arrays]:
        return state.write(vars(self))

    @classmethod
    def from_state(cls, record: dict[str, Any], arrays: state.Arrays) -> "AdditiveModel":
        return cls(**state.read(record, arrays))
