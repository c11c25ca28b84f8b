"""The schema that is stored with a model: which columns it reads, and how they become numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import model_validator

from naim_ray.data.blocks import LONE_IMAGE, Block
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.block_columns import infer_blocks, text_block, with_vocabulary
from naim_ray.data.tables.cells import Cells, are_long_ids
from naim_ray.data.tables.columns import UNSEEN, Column, Outcome
from naim_ray.data.tables.encoding import encode_cells, encode_column, take_stored_numbers
from naim_ray.data.tables.guesses import holds_postal_codes, label_warnings, reading_warnings
from naim_ray.data.tables.levels import matcher
from naim_ray.data.tables.location import LOCATION, coordinates
from naim_ray.data.tables.nulls import null_conventions
from naim_ray.data.tables.ordering import in_order
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.tags import IN_LISTS, holds_lists_of_labels, named_separator, tag_separator
from naim_ray.errors import InputError
from naim_ray.settings import Settings

BOOLEAN_LEVELS = ("false", "true")
_ROLES = ("target", "group", "weight", "offset", "exposure", "time", "split")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|column 1|unnamed: 0)$)|[a-z]I[dD]$")
_FEWEST_ROWS_TO_JUDGE = 20
_FREE_TEXT, _ALL_DISTINCT = "it holds free text", "nearly every row has its own value"


def _with_blocks(fields: dict[str, Any]) -> dict[str, Any]:
    """Return a schema's fields with `blocks` filled in. The first format had none, and at most one image."""
    image = fields.get("image")
    return {"blocks": (Block(name=LONE_IMAGE, column=image, kind="image"),) if image else ()} | fields


class Schema(Settings):
    columns: tuple[Column, ...]
    target: Column | None = None
    """The outcome. For a classifier it is discrete, and its levels are the classes."""
    image: str | None = None
    """The first photo column."""
    blocks: tuple[Block, ...] = ()
    group: str | None = None
    weight: str | None = None
    offset: str | None = None
    exposure: str | None = None
    conventions: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The decimal mark and date order of the training table, for later tables too short to prove theirs.

    It also records what a null stands for in each column of categories; see `nulls.py`.
    """

    @model_validator(mode="before")
    @classmethod
    def _name_a_lone_image(cls, given: Any) -> Any:
        return _with_blocks(given) if isinstance(given, dict) else given

    def block(self, name: str) -> Block:
        return next(block for block in self.blocks if block.name == name)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.levels if self.target else ()

    def _table(self, rows: Table | pd.DataFrame) -> Table:
        table = rows if isinstance(rows, Table) else Table.of(rows)
        table.conventions = self.conventions | table.conventions
        return table

    def encode(self, rows: Table | pd.DataFrame) -> np.ndarray:
        """Return the features, float64 [rows, columns], as `Column` describes them."""
        table = self._table(rows)
        x = np.empty((len(table), len(self.columns)))
        taken = take_stored_numbers(table, self.columns, x)
        for index, column in enumerate(self.columns):
            if index not in taken:
                x[:, index] = encode_column(table, column)
        return x

    def targets(self, table: Table) -> np.ndarray:
        """Return the outcomes, or their class indices, with NaN where missing."""
        assert self.target is not None
        cells = self._table(table).cells(self.target.name)
        y = encode_column(table, self.target)
        if self.target.is_discrete:
            cells.refuse(
                y == UNSEEN, f"which is none of the model's classes ({', '.join(self.classes[:20])})."
            )
        return y

    def weights(self, table: Table) -> np.ndarray | None:
        if self.weight is None:
            return None
        cells = self._table(table).cells(self.weight)
        weights = cells.numbers()
        cells.refuse(~(weights >= 0), "but a weight must be zero or more.")
        return weights

    def offsets(self, rows: Table | pd.DataFrame) -> np.ndarray | None:
        """Return what the offset and exposure columns add to each row's linear predictor."""
        table, parts = self._table(rows), []
        if self.offset:
            parts.append(table.cells(self.offset).numbers())
            table.cells(self.offset).refuse(np.isnan(parts[0]), "but every row needs an offset.")
        if self.exposure:
            exposure = table.cells(self.exposure).numbers()
            table.cells(self.exposure).refuse(~(exposure > 0), "but an exposure must be above zero.")
            parts.append(np.log(exposure))
        return np.sum(parts, axis=0) if parts else None

    def seen_in(self, table: Table, groups: np.ndarray | None = None) -> "Schema":
        """Return the schema with only the categories of `table`, and the words that enough of its `groups` hold."""

        def narrowed(column: Column) -> Column:
            if column.kind != "categorical":
                return column
            seen = set(encode_cells(table.cells(column.name), column))
            kept = tuple(level for index, level in enumerate(column.levels) if index in seen)
            others = [level for index, level in enumerate(column.levels) if index not in seen]
            mistaken = any(index is not None for index in matcher(kept).find(others))  # 1.10 would match 1.1
            return column.replace(levels=kept, verbatim=column.verbatim or mistaken)

        blocks = tuple(with_vocabulary(block, table, groups) for block in self.blocks)
        return self.model_copy(update={"columns": tuple(map(narrowed, self.columns)), "blocks": blocks})


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def describe(cells: Cells, kind: str | None = None) -> Column:
    """Return the `Column` that describes these cells, as the given kind or as the kind that they seem to be."""
    kind = kind or cells.kind()
    details: dict[str, object] = {}
    if kind == "categorical":
        details = {
            "levels": cells.levels(),
            "ordered": cells.labels.is_ordered,
            "verbatim": cells.labels.is_verbatim,
        }
    elif kind == "boolean":
        details = {"levels": BOOLEAN_LEVELS}
    elif kind == "numeric":
        details = {"unit": cells.time_unit(), "per_cent": cells.holds_per_cents}
    return Column.parse({"name": cells.name, "kind": kind, **details})


def _reason_to_set_aside(cells: Cells, kind: str) -> str | None:
    if kind == "numeric" and not is_id_name(cells.name):
        values = cells.numbers()
        return "it is empty" if np.isnan(values).all() else "it holds ids" if are_long_ids(values) else None
    if kind in ("date", "boolean"):
        return None
    counts = cells.labels.counts()
    if not (filled := counts.total()):
        return "it is empty"
    distinct = len(counts) / filled
    if is_id_name(cells.name) and distinct > 0.5:
        return "it holds ids"
    if filled >= _FEWEST_ROWS_TO_JUDGE and kind == "categorical":
        if distinct > 0.3 and sum(n * label.count(" ") for label, n in counts.items()) >= 4 * filled:
            return _FREE_TEXT
        if distinct > 0.9:
            return _ALL_DISTINCT
    return None


def _advice(cells: Cells, reason: str, has_photos: bool) -> str:
    """Return how the user can bring back a column that was set aside for this `reason`."""
    is_text = reason == _FREE_TEXT or (
        reason == _ALL_DISTINCT and pd.Series(cells.keys()).str.count(" ").mean() >= 1
    )
    if not is_text:
        return "Name it in --features to use it"
    advice = "Name it with --text to read its words"
    if has_photos:
        advice += ". Until then, the photos' gain is not measured beyond it, and may only repeat it"
    return advice


def _target(table: Table, name: str, outcome: Outcome | None) -> Column:
    cells = table.cells(name)
    kind = cells.kind()
    chosen = outcome not in (None, "numbers") or cells.name in map(table.find, table.config.categorical)
    if kind == "date" and not chosen:
        raise InputError(
            f'{table.label}: the target "{cells.name}" holds dates. Choose numbers, or list it in '
            "data.categorical to predict them as classes."
        )
    if kind == "numeric":
        values = cells.numbers()
        zero_one = set(np.unique(values[~np.isnan(values)])) == {0, 1}
        if zero_one and outcome in (None, "two classes"):
            return Column(name=cells.name, kind="boolean", levels=("0", "1"))
    if outcome == "numbers":
        kind, chosen = "numeric", True
    elif chosen and kind != "boolean":
        kind = "categorical"
    table.warnings.extend(reading_warnings(cells, kind, chosen))
    target = describe(cells, kind)
    if outcome == "ordered classes":
        target = in_order(target, table.config.order)
    if target.unit:
        table.warnings.append(f'The target "{cells.name}" is predicted in {target.unit}.')
    return target


def _candidate_features(
    table: Table,
    named: Sequence[str] | None,
    roles: dict[str, str],
    taken: dict[str, str],
    excluded: set[str],
) -> list[str]:
    """Return the `named` columns or, by default, all that have no role and are not `taken` by a block."""
    if named is not None:
        names = list(dict.fromkeys(map(table.find, named)))
        for name, role in (taken | {roles.get("target", ""): "the target"}).items():
            if name in names:
                raise InputError(f'"{name}" is {role}, so it cannot be a feature too.')
        return [name for name in names if name not in excluded]
    unavailable = {*roles.values(), *taken, *excluded}
    table.warnings.extend(
        f'"{name}" is set aside: it holds bytes that are not text. If they are photos, name it with --image.'
        for name in table.stored_images
        if name not in unavailable
    )
    return [name for name in table.names if name not in unavailable and name not in table.stored_images]


def infer_schema(
    rows: Table | pd.DataFrame, features: Sequence[str] | None = None, outcome: Outcome | None = None
) -> Schema:
    """Return the schema of a table under its settings, and add a warning for each column that is set aside.

    `outcome` says what the target must be. By default its cells decide.
    """
    table = rows if isinstance(rows, Table) else Table.of(rows, DataConfig())
    config = table.config
    roles = {role: table.find(name) for role in _ROLES if (name := getattr(config, role))}
    blocks = infer_blocks(table)
    if config.background is None and any(block.is_photo for block in blocks):
        # The model stores this setting. A model in which it is None lays pictures over white.
        table.config = config.replace(background="auto")
    taken = {block.column: "the image" if block.is_photo else f"named as {block.kind}" for block in blocks}
    if roles.get("target") in taken:
        raise InputError(f'"{roles["target"]}" is the target, so the model cannot read it too.')
    named = features if features is not None else config.features
    excluded = {table.find(name) for name in config.exclude}
    categorical = {table.find(name) for name in (*config.categorical, *config.verbatim)}
    numeric = {table.find(name) for name in config.numeric}
    columns, tags = coordinates(table), list(dict.fromkeys(map(table.find, config.tags)))
    for name in {*tags, *(column.name for column in columns)} & {*taken, roles.get("target")}:
        raise InputError(
            f'"{name}" is {taken.get(name, "the target")}, so it cannot be a location or labels too.'
        )
    blocks += tuple(text_block(table, name, named_separator(table.cells(name))) for name in tags)
    excluded |= {*tags, *(column.name for column in columns)}
    for cells in map(table.cells, _candidate_features(table, named, roles, taken, excluded)):
        if cells.is_nested and holds_lists_of_labels(cells):
            blocks += (text_block(table, cells.name, IN_LISTS),)
            continue
        if named is None and cells.is_nested:
            table.warnings.append(f'"{cells.name}" is set aside: it holds lists, records or pictures.')
            continue
        is_chosen = cells.name in categorical | numeric
        kind = "categorical" if cells.name in categorical else "numeric" if is_chosen else cells.kind()
        if kind == "categorical" and not is_chosen and (separator := tag_separator(cells)):
            blocks += (text_block(table, cells.name, separator),)
            table.warnings.append(
                f'"{cells.name}" is read as tags that "{separator}" separates, each with an effect of its own. '
                "To make each whole cell a category, list the column in data.categorical."
            )
            continue
        if kind == "numeric" and not is_chosen and holds_postal_codes(cells):
            kind = "categorical"
            table.warnings.append(
                f'"{cells.name}" looks like postal codes or other codes, so it is read as categories. '
                "If its values are amounts, list it in data.numeric."
            )
        if named is None and not is_chosen:
            if reason := _reason_to_set_aside(cells, kind):
                advice = _advice(cells, reason, any(block.is_photo for block in blocks))
                table.warnings.append(f'"{cells.name}" is set aside: {reason}. {advice}.')
                continue
            kind = "categorical" if kind == "numeric" and is_id_name(cells.name) else kind
        table.warnings.extend(reading_warnings(cells, kind, is_chosen))
        columns.append(describe(cells, kind))
        encode_cells(cells, columns[-1])  # refuses a bad cell, and records the conventions that were used
    if "group" in roles:
        table.warnings.extend(label_warnings(table.cells(roles["group"])))
    if "time" in roles and named is None and roles["time"] not in excluded:
        table.warnings.append(
            f'"{roles["time"]}" splits the rows and is not a feature, so the model has no trend in time. '
            "Name it in --features, with the other columns, to use it."
        )
    if {block.name for block in blocks} & {column.name for column in columns}:
        raise InputError('A feature is named "image", which is the name of the image\'s term. Rename it.')
    if config.location and LOCATION in [each.name for each in blocks] + [each.name for each in columns]:
        raise InputError(
            f'A feature is named "{LOCATION}", as the location\'s term is. Rename it, or list it in data.exclude.'
        )
    return Schema(
        columns=tuple(columns),
        image=next((block.column for block in blocks if block.is_photo), None),
        blocks=blocks,
        target=_target(table, roles["target"], outcome) if "target" in roles else None,
        conventions=table.conventions_used() | null_conventions(table, columns),
        **{role: name for role, name in roles.items() if role not in ("target", "time", "split")},
    )
