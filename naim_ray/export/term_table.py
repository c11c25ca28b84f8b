"""Every term's numbers as one long table, on the link scale."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.edits import MISSING_LEVEL
from naim_ray.additive.lookup import MISSING, VOID, Axis, LookupTable
from naim_ray.bundle.model import Model

_COLUMNS = ["term", "class", "input", "value", "second_input", "second_value", "effect", "low", "high"]
_UNSEEN_LEVEL = "(unseen)"


def _date_text(days: float) -> str:
    return str(pd.Timestamp(np.datetime64(round(days * 86_400e6), "us"))).removesuffix(" 00:00:00")


def _cells(model: Model, axis: Axis) -> tuple[str, list[str], np.ndarray]:
    """Return the name of an axis's input, its values as text, and their cells. Levels may share a cell."""
    column = None if axis.block else model.schema.columns[axis.source]
    if column and column.is_discrete:
        values, cells = [*column.levels, _UNSEEN_LEVEL], np.r_[axis.points, axis.size + VOID]
    else:
        is_date = column and column.kind == "date"
        values = [_date_text(x) if is_date else np.format_float_positional(x, trim="-") for x in axis.points]
        cells = np.arange(len(values))
    name = column.name if column else f"score {axis.source + 1} of {axis.block}"
    return name, [*values, MISSING_LEVEL], np.r_[cells, axis.size + MISSING]


def _of_table(model: Model, table: LookupTable) -> tuple[dict[str, Any], np.ndarray, np.ndarray | None]:
    axes = [_cells(model, axis) for axis in table.axes]
    grid = np.indices([len(cells) for *_, cells in axes]).reshape(len(axes), -1)
    at = tuple(cells[index] for (*_, cells), index in zip(axes, grid, strict=True))
    keys: dict[str, Any] = {"term": table.name}
    for prefix, (name, values, _), index in zip(("", "second_"), axes, grid, strict=False):
        keys |= {f"{prefix}input": name, f"{prefix}value": np.array(values, dtype=object)[index]}
    return keys, table.values[at], None if table.margin is None else table.margin[at]


def _feature_names(model: Model, name: str) -> np.ndarray:
    vocabulary, width = model.schema.block(name).vocabulary, model.additive.blocks[name].width
    if vocabulary is None:
        return np.array([f"code {at}" for at in range(width)], dtype=object)
    return np.array(
        ["(no words)", *vocabulary.words, *(f"[{piece}]" for piece in vocabulary.pieces)], dtype=object
    )


def _parts(model: Model) -> Iterator[tuple[dict[str, Any], np.ndarray, np.ndarray | None]]:
    """Yield the labels, the effects [lines, k] and any half-widths of bands, for each part of the model."""
    additive = model.additive
    yield {"term": "(intercept)"}, additive.intercept[None], None
    if additive.mean_factor != 1:  # this factor turns the median of a log target into its mean
        yield {"term": "(mean correction)"}, np.log([[additive.mean_factor]]), None
    if len(cuts := additive.family.cuts):
        yield {"term": "(cut)", "input": model.target, "value": model.schema.classes[1:]}, cuts[:, None], None
    yield from (_of_table(model, table) for table in additive.tables)
    for name, block in additive.blocks.items():
        labels = [*_feature_names(model, name), "(constant)"]
        if len(block.layers) == 1:  # a network has no table
            yield {"term": name, "input": f"weights on {name}", "value": labels}, block.layers[0].T, None
    for pair in additive.text_pairs:
        column = model.schema.columns[pair.source]
        level, feature = np.divmod(pair.keys, additive.blocks[pair.block].width)
        keys = {
            "term": pair.name,
            "input": f"weights on {pair.block}",
            "value": [*_feature_names(model, pair.block)[feature], *["(constant)"] * len(column.levels)],
            "second_input": column.name,
            "second_value": [*np.array(column.levels, dtype=object)[level], *column.levels],
        }
        yield keys, np.r_[pair.weights, -pair.means[:-1]], None


def term_table(model: Model) -> pd.DataFrame:
    """Return a line for each knot, level, cell of a pair, or weight. Effects are linear between knots."""
    frames, classes = [], [*model.outputs] or [pd.NA]
    for keys, effects, margins in _parts(model):
        for output, name in enumerate(classes):
            effect, margin = effects[:, output], np.nan if margins is None else margins[:, output]
            frames.append(
                pd.DataFrame(
                    {**keys, "class": name, "effect": effect, "low": effect - margin, "high": effect + margin}
                )
            )
    whole = pd.concat(frames, ignore_index=True).reindex(columns=_COLUMNS)
    return whole.astype(dict.fromkeys(_COLUMNS[:6], "string"))
