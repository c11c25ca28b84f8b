"""Predict every row of a table, in parts, so that memory does not grow with the images."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import Codes, take
from naim_ray.additive.rows import slices
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.photos import photo_columns
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.writers import check_table_name, write_table
from naim_ray.errors import InputError
from naim_ray.workflows.executor import Executor

_ROWS_WITH_PHOTOS = 2048


def kept_columns(table: Table, keep: Sequence[str], written: Sequence[str], traits: bool) -> list[str]:
    names = list(dict.fromkeys(table.find(name) for name in keep))
    for name in names:
        if name in written or (traits and name.startswith("trait:")):
            raise InputError(f'Cannot keep the column "{name}": the results have one of that name.')
        if name in table.stored_images:
            raise InputError(f'Cannot keep the column "{name}": it holds image bytes.')
        if name in table.stored_codes:
            raise InputError(f'Cannot keep the column "{name}": its codes are too large to copy.')
    return names


def predict(
    model: Model,
    table: Table,
    file: str,
    executor: Executor,
    keep: Sequence[str] = (),
    traits: bool = False,
    interval: float | None = None,
) -> int:
    """Write the rows' breakdowns in input order, and return their number. `keep` names columns to copy along."""
    check_table_name(file)
    if traits:
        model.known_traits()
    x, offset = model.schema.encode(table), model.schema.offsets(table)
    sample = model.breakdown(x[:1], None, None if offset is None else offset[:1], interval=interval)
    names = kept_columns(table, keep, list(sample), traits)
    wanted, stored = np.ones(len(table), dtype=bool), None
    own = encode_blocks(table, model.schema.blocks)
    if model.photos:
        photos = photo_columns(table, model.photos, executor.roots)
        progress = executor.progress("Encoding images, parts")
        stored = PhotoCodes(photos, model.autoencoder_folder(), executor.work, executor.encode, progress)
        wanted = stored.rows_to_keep()
    parts = slices(len(table), _ROWS_WITH_PHOTOS) if stored else slices(len(table))

    def codes(rows: slice) -> Codes:
        return {**take(own, rows), **(stored.of_rows(rows) if stored else {})}

    def batches() -> Iterator[pd.DataFrame]:
        for rows in parts:
            breakdown = model.breakdown(
                x[rows], codes(rows), None if offset is None else offset[rows], traits, interval
            )
            kept = table.frame.iloc[rows][names].reset_index(drop=True)
            yield pd.concat([kept, breakdown], axis=1)[wanted[rows]]

    write_table(file, batches())
    table.warnings.extend(table_warnings(model.familiar, table, x, map(codes, parts)))
    executor.warn(table.warnings)
    return int(wanted.sum())
