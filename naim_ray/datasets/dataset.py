"""A table that has been checked and encoded for fitting or scoring."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.config import AND, AdditiveConfig
from naim_ray.additive.families import FAMILIES, Ordinal, Quantile, default_family, family_of
from naim_ray.additive.inputs import Dense, Input
from naim_ray.additive.rows import Rows
from naim_ray.bundle.model import Model
from naim_ray.bundle.parts import photo_parts, with_base, word_parts
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.images.unusable import to_drop
from naim_ray.data.limits import refuse_past_memory, training_bytes
from naim_ray.data.photos import PhotoColumn, photo_columns
from naim_ray.data.streamed import rows_of
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.schema import Schema, infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.encoders.codes import encode_images
from naim_ray.errors import InputError
from naim_ray.fitting.checks import check
from naim_ray.fitting.grids import MAX_PAIR_LEVELS
from naim_ray.io.parts import Runner
from naim_ray.progress import Progress
from naim_ray.stats.links import LOG


@dataclass(frozen=True)
class Dataset:
    table: Table
    schema: Schema
    rows: Rows
    photos: Mapping[str, PhotoColumn] = field(default_factory=dict)
    """The photo columns, by the name of their term. `with_photo_codes` adds their codes to the rows."""

    @classmethod
    def of(cls, table: Table, schema: Schema, rows: Rows) -> "Dataset":
        """Return a dataset of `rows`, with the table's texts and given codes encoded, and its photos listed."""
        rows = replace(rows, codes=encode_blocks(table, schema.blocks))
        return cls(table, schema, rows, photo_columns(table, schema.blocks))

    @property
    def inputs(self) -> list[Input]:
        """The schema's blocks, as the inputs of a fit."""
        return [Input(block.name, block.kind) for block in self.schema.blocks]

    def take(self, keep: np.ndarray) -> "Dataset":
        """Return the rows in the mask `keep`."""
        if keep.all():
            return self
        photos = {name: column.take(keep) for name, column in self.photos.items()}
        return Dataset(self.table.take(keep), self.schema, self.rows.take(keep), photos)

    def with_rows(self, **parts: Any) -> "Dataset":
        return replace(self, rows=replace(self.rows, **parts))

    def with_photo_codes(self, of_column: Callable[[str], tuple[Dense, Dense]]) -> "Dataset":
        """Return a copy with the photos' codes. `of_column` gives a column's codes by row and by photo."""
        codes, photos = dict(self.rows.codes), dict(self.photos)
        for name, column in self.photos.items():
            codes[name], own = of_column(name)
            if self.schema.block(name).kind == "images":
                photos[name] = replace(column, codes=own)
        return replace(self, photos=photos).with_rows(codes=codes)

    def photo_codes(self, name: str) -> Dense:
        """Return the code [photos, d] of each photo in one column."""
        column = self.photos[name]
        return rows_of(self.rows.codes[name], column.owners) if column.codes is None else column.codes

    def seen_in(self, known: np.ndarray) -> "Dataset":
        """Return the same rows under the schema that the rows in the mask `known` support.

        A category that none of them has counts as unseen, and so does a word that too few of their groups hold.
        """
        groups = None if self.rows.group is None else self.rows.group[known]
        schema = self.schema.seen_in(self.table.take(known), groups)
        if schema == self.schema:
            return self
        codes = {
            **self.rows.codes,
            **encode_blocks(self.table, (b for b in schema.blocks if b.kind == "text")),
        }
        return replace(self, schema=schema).with_rows(x=schema.encode(self.table), codes=codes)

    def check(self, config: AdditiveConfig) -> None:
        rows, columns = self.rows.x.shape
        photos = sum(len(column.owners) for column in self.photos.values())
        needed = training_bytes(rows, columns, len(self.schema.classes), photos)
        refuse_past_memory(needed, f"Training on {rows:,} rows of {columns:,} columns")
        check(self.schema.columns, self.rows, config, classes=len(self.schema.classes), blocks=self.inputs)


def labelled(table: Table, schema: Schema) -> Dataset:
    """Return a dataset of the rows that have a target. The others are left out, with a warning."""
    assert schema.target is not None
    y = schema.targets(table)
    x = schema.encode(table)  # a bad cell is named even in a row that is left out
    known = ~np.isnan(y)
    if not known.any():
        raise InputError(f'{table.label}: the target "{schema.target.name}" is empty in every row.')
    if not known.all():
        table.warnings.append(
            f'Rows with no "{schema.target.name}": {(~known).sum():,} of {len(y):,}, left out.'
        )
        table, x, y = table.take(known), x[known], y[known]
    weight = schema.weights(table) if schema.weight and table.has(schema.weight) else None
    return Dataset.of(table, schema, Rows(x, y, weight=weight, offset=schema.offsets(table)))


def encoded(dataset: Dataset, autoencoder: str, work: str, runner: Runner, progress: Progress) -> Dataset:
    """Return the dataset with its photos' codes, and without the rows that are dropped for an unusable image."""
    codes = PhotoCodes(dataset.photos, autoencoder, work, runner, progress)
    return dataset.with_photo_codes(codes.of_column).take(codes.rows_to_keep())


def encoded_in_memory(dataset: Dataset, autoencoder: str) -> Dataset:
    """Encode the photos in this process. Keep every row, so that predictions line up with the caller's rows."""

    def of_column(name: str) -> tuple[np.ndarray, np.ndarray]:
        column = dataset.photos[name]
        codes, problems = encode_images(column.images, autoencoder)
        if dropped := to_drop(dataset.table.config, column.faults(problems)):
            count = len(column.owners)
            dataset.table.warnings.append(
                f"Rows with no usable image: {dropped:,} of {count:,}, predicted without one."
            )
        return column.by_row(codes), codes

    return dataset.with_photo_codes(of_column)


def block_parts(model: Model, dataset: Dataset, name: str, output: int) -> pd.DataFrame:
    """Return the `row`, `part` and `effect` of each word or photo in a block. A row's parts add up to its effect."""
    if name in dataset.photos:
        parts = photo_parts(model, name, dataset.photos[name], output)
    else:
        cells = dataset.table.frame[dataset.table.find(model.schema.block(name).column)]
        parts = word_parts(model, name, list(cells), output)
    return with_base(
        parts, model.additive.block_effect(model.apply_eraser({name: dataset.rows.codes[name]}))[:, output]
    )


def unused_setting_warnings(config: AdditiveConfig) -> list[str]:
    """Return a warning for each setting that was changed, but has no effect given the other settings."""
    paper, defaults = config.preset == "paper", AdditiveConfig()
    needs = {
        **{
            setting: (setting in family_of(config).settings, f"the {name} family")
            for name, family in FAMILIES.items()
            for setting in family.settings
        },
        "log_prediction": (config.log_target, "log_target"),
        "paper": (paper, "the paper preset"),
        **dict.fromkeys(
            ("heredity", "clarity", "network_decay", "network_spread", "network_width"),
            (not paper, "the default preset"),
        ),
        "pairs": (not paper or not config.pairs, "the default preset"),
    }
    return [
        f"The setting {name} has no effect: it needs {what}."
        for name, (met, what) in needs.items()
        if not met and getattr(config, name) != getattr(defaults, name)
    ]


def resolve_family(config: AdditiveConfig, schema: Schema) -> AdditiveConfig:
    """Return the settings with the family "auto" resolved, and with column names spelled as in the table."""
    if config.family == "auto":
        config = config.replace(family=default_family(config, len(schema.classes)))
    if schema.exposure and family_of(config).link is not LOG:
        suited = ", ".join(name for name, each in FAMILIES.items() if each.link is LOG)
        raise InputError(f"An exposure needs a log link. Choose one of these with --family: {suited}.")
    names = [*(column.name for column in schema.columns), *(block.name for block in schema.blocks)]

    def spelled(term: str) -> str:
        return match_name(term, names) or AND.join(
            match_name(part, names) or part for part in term.split(AND)
        )

    # A pair pools the rarer levels of a large category, which would break their order.
    for column in schema.columns:
        if (
            column.ordered
            and len(column.levels) >= MAX_PAIR_LEVELS
            and column.name in map(spelled, config.monotone)
        ):
            raise InputError(
                f'Setting monotone: "{column.name}" has over {MAX_PAIR_LEVELS - 1} levels. Make it a number.'
            )
    return config.replace(
        force=[spelled(term) for term in config.force],
        forbid=[spelled(term) for term in config.forbid],
        monotone={spelled(name): direction for name, direction in config.monotone.items()},
    )


def refuse_targets(dataset: Dataset, config: AdditiveConfig) -> None:
    """Raise `InputError` naming the first row whose target is outside the family's range."""
    cells, y = dataset.table.cells(str(dataset.schema.target and dataset.schema.target.name)), dataset.rows.y
    out_of_range, rule = family_of(config, len(dataset.schema.classes)).out_of_range(y)
    cells.refuse(out_of_range, f"but {rule}.")


def with_family(table: Table, config: AdditiveConfig) -> tuple[Dataset, AdditiveConfig]:
    """Infer a table's schema, and return its dataset and the settings resolved for it."""
    if not table.config.target:
        raise InputError("Name the column to predict, with --target or the setting data.target.")
    if table.config.order and config.family == "auto":
        config = config.replace(family=Ordinal.name)
    is_open = config.family == "auto" and not config.log_target and config.quantile == Quantile.MEDIAN
    schema = infer_schema(table, outcome=None if is_open else family_of(config).outcome)
    dataset, config = labelled(table, schema), resolve_family(config, schema)
    table.warnings.extend(unused_setting_warnings(config))
    refuse_targets(dataset, config)
    return dataset, config


def prepare(table: Table, config: AdditiveConfig) -> tuple[Dataset, AdditiveConfig]:
    """Return what `with_family` does, once it is sure that a model can be fitted to it."""
    dataset, config = with_family(table, config)
    dataset.check(config)
    return dataset, config
