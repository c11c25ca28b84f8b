"""Splitting a text's effect among its words, and the effect of a list of photos among the photos."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import present
from naim_ray.additive.text_pairs import TextPair
from naim_ray.bundle.about import WordEffect
from naim_ray.bundle.model import Model
from naim_ray.data.photos import PhotoColumn

BASE = "(base)"
"""The part of a term's effect that no word or photo accounts for."""
_FEWEST_ROWS, _LISTED, _LISTED_TAGS, _MOST_ROWS, _MOST_LEVELS = 5, 15, 500, 20_000, 50


def word_parts(model: Model, name: str, cells: Sequence[object], output: int = -1) -> pd.DataFrame:
    """Return a frame with the columns `row`, `part` (a word) and `effect`."""
    vocabulary = model.schema.block(name).vocabulary
    assert vocabulary is not None
    weights = model.additive.blocks[name].layers[0][output, :-1]
    return vocabulary.word_parts(cells, weights).rename(columns={"word": "part"})


def photo_parts(model: Model, name: str, column: PhotoColumn, output: int = -1) -> pd.DataFrame:
    """Return a frame with the columns `row`, `part` (a photo's number in its list, from 1) and `effect`."""
    assert column.codes is not None
    usable = present(column.codes)
    own = model.additive.blocks[name](model.apply_eraser({name: column.codes[usable]})[name])[0][:, output]
    number = 1 + np.arange(len(column.owners)) - np.searchsorted(column.owners, column.owners)
    rows = column.owners[usable]
    parts = [f"photo {each}" for each in number[usable]]
    return pd.DataFrame({"row": rows, "part": parts, "effect": own / np.bincount(rows, minlength=1)[rows]})


def with_base(parts: pd.DataFrame, effects: np.ndarray) -> pd.DataFrame:
    """Add a `BASE` part to each row, so that the row's parts add up to the term's `effects` [n]."""
    rest = effects - np.bincount(parts["row"], parts["effect"], len(effects))
    base = pd.DataFrame({"row": np.arange(len(effects)), "part": BASE, "effect": rest})
    return pd.concat([base, parts]).sort_values("row", kind="stable", ignore_index=True)


def leading_words(model: Model, name: str, cells: Sequence[object], output: int) -> list[WordEffect]:
    """Return the words that raise a text's effect most, and those that lower it most. Of tags, nearly all are kept."""
    vocabulary = model.schema.block(name).vocabulary
    assert vocabulary is not None
    parts = word_parts(model, name, cells[:: 1 + len(cells) // _MOST_ROWS], output)
    # A word outside the vocabulary has an effect through its pieces, but may be one person's name or number.
    return _leading(
        parts[parts["part"].isin(vocabulary.words)], _LISTED_TAGS if vocabulary.separator else _LISTED
    )


def leading_words_by_level(
    model: Model, pair: TextPair, cells: Sequence[object], values: np.ndarray, output: int
) -> list[WordEffect]:
    """Return the leading words of a text's pair with a category that has these `values`, level by level."""
    vocabulary, width = model.schema.block(pair.block).vocabulary, model.additive.blocks[pair.block].width
    assert vocabulary is not None
    parts, levels = [], model.schema.columns[pair.source].levels
    for level in pd.Series(values[values >= 0]).astype(int).value_counts().index[:_MOST_LEVELS]:
        own = [cells[row] for row in np.flatnonzero(values == level)[:_MOST_ROWS]]
        found = vocabulary.word_parts(own, pair.of_level(level, width)[:, output])
        found = found[found["word"].isin(vocabulary.words)]
        parts.append(found.assign(part=[f"{word}, in {levels[level]}" for word in found["word"]]))
    return _leading(pd.concat(parts))


def _leading(parts: pd.DataFrame, count: int = _LISTED) -> list[WordEffect]:
    by_word = parts.groupby("part")["effect"]
    found = (
        by_word.agg(["mean", "size"]).query(f"size >= {_FEWEST_ROWS}").sort_values("mean", ascending=False)
    )
    ends = pd.concat([found[found["mean"] > 0].head(count), found[found["mean"] < 0].tail(count)])
    return [{"word": word, "effect": effect, "rows": rows} for word, effect, rows in ends.itertuples()]
