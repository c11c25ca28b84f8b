"""Where new rows are unlike the training rows, so that a prediction is a guess. Every route says so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from naim_ray.additive.inputs import Codes
from naim_ray.additive.model import AdditiveModel
from naim_ray.bundle.reference import COVERED, Reference
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.schema import Schema
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import tidy

_BY_CHANCE = 1e-4
"""A count that sound rows would reach more often than this draws no warning."""
_FAR_BEYOND = 1.08
"""In radii of the training codes: far enough to tell of one photo alone. Wide codes' distances vary little."""


@dataclass(frozen=True)
class Novelty:
    column: str
    rows: np.ndarray
    """A mask."""
    problem: str
    """Completes `"column" …`."""
    consequence: str
    advice: str

    @property
    def sentence(self) -> str:
        """For one row."""
        return f'"{self.column}" {self.problem}. {self.consequence}'


def _limits(density: dict) -> tuple[float, float]:
    """Half as far again from the median as the training values reach; farther in a long tail or a small sample."""
    edges, counts = np.array(density["edges"]), np.array(density["counts"])
    median = np.interp(0.5, np.r_[0, np.cumsum(counts)] / max(counts.sum(), 1), edges)
    reach = np.maximum([median - edges[0], edges[-1] - median], 0.02 * (edges[-1] - edges[0]))
    margin = reach * (0.5 + 20 / max(counts.sum(), 1)) * np.sqrt(np.clip(reach / reach[::-1], 1, 16))
    low = edges[0] - margin[0]
    # Sizes and counts crowd towards zero, and are never below it.
    is_size = edges[0] >= 0 and (reach[1] > 2 * reach[0] or edges[0] == 0)
    return float(max(low, 0) if is_size else low), float(edges[-1] + margin[1])


def _shown(value: float, column: Column) -> str:
    return str(np.datetime64(round(value), "D")) if column.kind == "date" else f"{value:,.6g}"


class Familiar:
    """What a model's training rows were like, in the columns that it uses."""

    def __init__(self, schema: Schema, additive: AdditiveModel, references: Mapping[str, Reference]) -> None:
        self._schema, self._references = schema, references
        columns, densities = schema.columns, additive.summary.get("density", {})
        used = {table.axes[0].source: densities[table.name] for table in additive.column_tables}
        self._discrete = np.array([column.is_discrete for column in columns], dtype=bool)
        self._low, self._high = np.full(len(columns), -np.inf), np.full(len(columns), np.inf)
        self._empty = np.ones(len(columns))  # the share of empty cells; 1 where they make no difference
        self._densities = used
        for index, density in used.items():
            self._empty[index] = density["missing"] / (density["missing"] + sum(density["counts"]))
            if "edges" in density:
                self._low[index], self._high[index] = _limits(density)

    def in_columns(self, x: np.ndarray) -> list[Novelty]:
        columns, found = self._schema.columns, []
        unseen, empty = (x == UNSEEN) & self._discrete, np.isnan(x)
        outside = (x < self._low) | (x > self._high)
        for index in np.flatnonzero(unseen.any(axis=0)):
            problem, advice = "is a category that training never saw", "Check its spelling, or train again."
            found.append(
                Novelty(
                    columns[index].name, unseen[:, index], problem, "It counts as an average one.", advice
                )
            )
        counts = empty.sum(axis=0)
        unusual = (counts > 0.5 * len(x)) & (bdtrc(counts - 1, len(x), self._empty) < _BY_CHANCE)
        for index in np.flatnonzero((counts > 0) & (self._empty == 0) | unusual & (self._empty < 0.25)):
            share = self._empty[index]
            problem = (
                f"is empty, as it was in only {share:.2%} of training rows"
                if share
                else "is empty, as it never was in training"
            )
            advice = 'Fill it in, and check that no word such as "None" was read as missing.'
            consequence = "It counts as those did." if share else "It counts as an average value."
            found.append(Novelty(columns[index].name, empty[:, index], problem, consequence, advice))
        for index in np.flatnonzero(outside.any(axis=0)):
            column, edges = columns[index], self._densities[int(index)]["edges"]
            problem = f"is far outside its training range, {_shown(edges[0], column)} to {_shown(edges[-1], column)}"
            consequence, advice = "It counts as the nearest end.", "Check its unit, or train again."
            found.append(Novelty(column.name, outside[:, index], problem, consequence, advice))
        return found

    def distances(self, codes: Codes) -> dict[str, np.ndarray]:
        """[n] for each photo column, in radii of its training codes; NaN without a photo."""
        return {
            name: reference.distances(codes[name])
            for name, reference in self._references.items()
            if reference.radius and name in codes
        }

    def in_photos(self, distances: Mapping[str, np.ndarray]) -> list[Novelty]:
        return [found for name, each in distances.items() for found in self._in_photos(name, each)]

    def _in_photos(self, name: str, distances: np.ndarray) -> list[Novelty]:
        """Some real photos lie beyond the radius by its definition, so those count only if there are too many."""
        # The radius was read from a quarter as many photos as were kept, so a small reference is less sure.
        usual = 2 * (1 - COVERED) + 12 / len(self._references[name].codes)
        beyond = distances > 1
        many = bdtrc(beyond.sum() - 1, np.count_nonzero(~np.isnan(distances)), min(usual, 1)) < _BY_CHANCE
        far = distances > _FAR_BEYOND + usual
        # In a large table a few lie that far out by chance too.
        rows = beyond if many else far if far.mean() > usual else np.zeros_like(far)
        advice = "Look at those photos, or train with more like them."
        problem, consequence = "is an unfamiliar photo, unlike those in training", "Its effect is a guess."
        return (
            [Novelty(self._schema.block(name).column, rows, problem, consequence, advice)]
            if rows.any()
            else []
        )


def table_warnings(familiar: Familiar, table: Table, x: np.ndarray, codes: Iterable[Codes]) -> list[str]:
    """One warning for each column and problem. The rows' `codes` may come in parts."""
    warnings = []
    parts = list(map(familiar.distances, codes))
    distances = {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
    for found in (*familiar.in_columns(x), *familiar.in_photos(distances)):
        first = int(np.argmax(found.rows))
        cell = table.frame[table.find(found.column)].iloc[first]
        has_text = found.column not in table.stored_images and isinstance(cell, str | float | int | np.number)
        shown = f' ("{tidy(cell)[:40]}")' if has_text and tidy(cell) not in ("", "nan") else ""
        warnings.append(
            f"In {found.rows.sum():,} of {len(x):,} rows, such as row {table.frame.index[first]}{shown}, "
            f"{found.sentence} {found.advice}"
        )
    return warnings
