"""Warnings about new rows that are unlike the training rows, and whose predictions are therefore unreliable."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import bdtrc

from naim_ray.additive.inputs import Codes, present
from naim_ray.additive.model import AdditiveModel
from naim_ray.bundle.about import TextShares
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.reference import COVERED, Reference
from naim_ray.data.blocks import Block
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.schema import Schema
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import tidy
from naim_ray.data.words import Vocabulary

_SIGNIFICANCE = 1e-4
"""A count of unusual rows draws a warning only if its binomial p-value is below this."""
_CLEARLY_FAR = 1.08
"""The distance, in radii, at which a single code draws a warning. The distances of wide codes vary little."""
_DEFAULT_SHARE = 0.05
"""The share of empty or unknown texts that is assumed for a model which did not record its own."""
_KNOWN_WORD, _KNOWN_PIECE, _NOTHING_KNOWN = 0.0, 1.0, 2.0


@dataclass(frozen=True)
class Novelty:
    """One way in which some rows are unlike the training rows."""

    column: str
    rows: np.ndarray
    """A mask of the rows that have the problem."""
    problem: str
    """The words that follow the column's name in the warning, such as "is empty"."""
    consequence: str
    advice: str

    @property
    def sentence(self) -> str:
        """The warning as it is given for a single row."""
        return f'"{self.column}" {self.problem}. {self.consequence}'


def _limits(density: dict) -> tuple[float, float]:
    """Return the range outside which a value draws a warning.

    It extends half as far again from the median as the training values do, and farther in a long tail or for a small
    sample.
    """
    edges, counts = np.array(density["edges"]), np.array(density["counts"])
    median = np.interp(0.5, np.r_[0, np.cumsum(counts)] / max(counts.sum(), 1), edges)
    extent = np.maximum([median - edges[0], edges[-1] - median], 0.02 * (edges[-1] - edges[0]))
    margin = extent * (0.5 + 20 / max(counts.sum(), 1)) * np.sqrt(np.clip(extent / extent[::-1], 1, 16))
    low = edges[0] - margin[0]
    # Sizes and counts crowd towards zero, and are never below it.
    is_size = edges[0] >= 0 and (extent[1] > 2 * extent[0] or edges[0] == 0)
    return float(max(low, 0) if is_size else low), float(edges[-1] + margin[1])


def _shown(value: float, column: Column) -> str:
    return str(np.datetime64(round(value), "D")) if column.kind == "date" else f"{value:,.6g}"


def _text_distances(vocabulary: Vocabulary, features: sparse.csr_array) -> np.ndarray:
    """Return for each text [n] 0 if it has a known word, 1 if only known pieces, 2 if neither, and NaN if empty."""
    found, entries = np.full(features.shape[0], _NOTHING_KNOWN), features.tocoo()
    found[entries.row] = _KNOWN_PIECE
    found[entries.row[entries.col <= len(vocabulary.words)]] = _KNOWN_WORD
    found[entries.row[entries.col == 0]] = np.nan
    return found


def text_shares(vocabulary: Vocabulary, features: sparse.csr_array) -> TextShares:
    distances = _text_distances(vocabulary, features)
    return {"empty": float(np.isnan(distances).mean()), "unknown": float(np.mean(distances > _KNOWN_WORD))}


def _too_many(count: np.ndarray, rows: int, share: np.ndarray | float) -> np.ndarray:
    """Return whether `count` is most of the `rows`, and significantly more than a small training `share`."""
    return np.asarray((count > 0.5 * rows) & (bdtrc(count - 1, rows, share) < _SIGNIFICANCE) & (share < 0.25))


def _empty_cells(column: str, rows: np.ndarray, share: float) -> Novelty:
    advice = 'Fill it in, and check that no word such as "None" was read as missing.'
    if not share:
        return Novelty(
            column, rows, "is empty, as it never was in training", "It counts as an average value.", advice
        )
    problem = f"is empty, as it was in only {share:.2%} of training rows"
    return Novelty(column, rows, problem, "It counts as those did.", advice)


class Familiar:
    """Compares new rows with a model's training rows, in the columns and blocks that the model uses."""

    def __init__(
        self,
        schema: Schema,
        additive: AdditiveModel,
        references: Mapping[str, Reference | CodeSummary],
        texts: Mapping[str, TextShares],
    ) -> None:
        self._schema, self._references, self._texts = schema, references, texts
        columns, densities = schema.columns, additive.summary.get("density", {})
        self._blocks = [block for block in schema.blocks if block.name in additive.blocks]
        self._empty_blocks = {name: shares["empty"] for name, shares in texts.items()}
        for block in self._blocks:
            # A single photo that is missing gets a warning of its own when the photos are read.
            if block.kind in ("codes", "images") and (own := densities.get(block.name)):
                self._empty_blocks[block.name] = own["missing"] / (own["missing"] + sum(own["counts"]))
        used = {source: densities[additive.columns[source].name] for source in additive.column_axes}
        self._discrete = np.array([column.is_discrete for column in columns], dtype=bool)
        self._low, self._high = np.full(len(columns), -np.inf), np.full(len(columns), np.inf)
        self._empty = np.ones(len(columns))  # the share of empty cells; 1 where they make no difference
        self._densities = used
        self._axes = additive.column_axes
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
        for index in np.flatnonzero(
            (counts > 0) & (self._empty == 0) | _too_many(counts, len(x), self._empty)
        ):
            found.append(_empty_cells(columns[index].name, empty[:, index], self._empty[index]))
        for index in np.flatnonzero(outside.any(axis=0)):
            column, edges = columns[index], self._densities[int(index)]["edges"]
            problem = f"is far outside its training range, {_shown(edges[0], column)} to {_shown(edges[-1], column)}"
            first, last = (_shown(point, column) for point in self._axes[int(index)].points[[0, -1]])
            consequence = f"Any value below {first} or above {last} counts as that end."
            advice = "Check its unit, or train again."
            found.append(Novelty(column.name, outside[:, index], problem, consequence, advice))
        return found

    def distances(self, codes: Codes) -> dict[str, np.ndarray]:
        """Return for each block its rows' distances [n] from the training rows, which are NaN for empty cells."""
        found = {}
        for block in (block for block in self._blocks if block.name in codes):
            if block.vocabulary:
                found[block.name] = _text_distances(block.vocabulary, codes[block.name])
            elif (reference := self._references.get(block.name)) and reference.radius:
                found[block.name] = reference.distances(codes[block.name])
            else:
                found[block.name] = np.where(present(codes[block.name]), 0, np.nan)
        return found

    def in_blocks(self, distances: Mapping[str, np.ndarray]) -> list[Novelty]:
        found = []
        for name, own in distances.items():
            block = self._schema.block(name)
            found += self._empty_block(block, np.isnan(own))
            found += self._unknown_words(block, own) if block.vocabulary else self._far_codes(block, own)
        return [each for each in found if each.rows.any()]

    def _empty_block(self, block: Block, empty: np.ndarray) -> list[Novelty]:
        share = self._empty_blocks.get(block.name)
        if share is not None and (share == 0 or _too_many(empty.sum(), len(empty), share)):
            return [_empty_cells(block.column, empty, share)]
        if share is None and block.vocabulary and _too_many(empty.sum(), len(empty), _DEFAULT_SHARE):
            advice = "Fill it in, unless it was as often empty in training."
            return [Novelty(block.column, empty, "is empty", "It counts as a text with no words.", advice)]
        return []

    def _unknown_words(self, block: Block, distances: np.ndarray) -> list[Novelty]:
        """Find texts with no known word. Those with known pieces, such as new plurals, count only if many."""
        share = self._texts[block.name]["unknown"] if block.name in self._texts else _DEFAULT_SHARE
        unknown = distances > _KNOWN_WORD
        # New texts have more unknown words than those that the vocabulary was made from.
        usual = min(2 * share + 3 / block.vocabulary.texts, 1) if block.vocabulary else 1
        if bdtrc(unknown.sum() - 1, len(unknown), usual) >= _SIGNIFICANCE:
            unknown = (distances == _NOTHING_KNOWN) & (share == 0)
        problem = "has no word that the model knows"
        advice = "Check its language and encoding, or train again."
        return [Novelty(block.column, unknown, problem, "Its effect is a guess.", advice)]

    def _far_codes(self, block: Block, distances: np.ndarray) -> list[Novelty]:
        """Find unfamiliar codes. By its definition some real codes exceed the radius, so that alone is no fault."""
        if block.name not in self._references:
            return []
        # The radius was estimated from a quarter as many codes as were kept, so a small reference needs more margin.
        usual = 2 * (1 - COVERED) + 12 / self._references[block.name].count
        outside = distances > 1
        many = bdtrc(outside.sum() - 1, np.count_nonzero(~np.isnan(distances)), min(usual, 1)) < _SIGNIFICANCE
        far = distances > _CLEARLY_FAR + usual
        # In a large table a few lie that far out by chance too.
        rows = outside if many else far if far.mean() > usual else np.zeros_like(far)
        if block.is_photo:
            problem = "is an unfamiliar photo, unlike those in training"
            advice = "Look at those photos, or train with more like them."
        else:
            problem = "is an unfamiliar code, unlike those in training"
            advice = (
                "Check that the codes come from the same encoder, and are scaled as they were in training."
            )
        return [Novelty(block.column, rows, problem, "Its effect is a guess.", advice)]


def table_warnings(familiar: Familiar, table: Table, x: np.ndarray, codes: Iterable[Codes]) -> list[str]:
    """Return one warning for each column and problem. The rows' `codes` may come in consecutive parts."""
    warnings = []
    parts = list(map(familiar.distances, codes))
    distances = {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}
    for found in (*familiar.in_columns(x), *familiar.in_blocks(distances)):
        first = int(np.argmax(found.rows))
        cell = table.frame[table.find(found.column)].iloc[first]
        is_on_disk = found.column in table.stored_images or found.column in table.stored_codes
        has_text = not is_on_disk and isinstance(cell, str | float | int | np.number)
        shown = f' ("{tidy(cell)[:40]}")' if has_text and tidy(cell) not in ("", "nan") else ""
        warnings.append(
            f"In {found.rows.sum():,} of {len(x):,} rows, such as row {table.frame.index[first]}{shown}, "
            f"{found.sentence} {found.advice}"
        )
    return warnings
