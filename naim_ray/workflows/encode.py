"""Write each row's photo as numbers: its code, its measurements and, with a model, its scores on the traits."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import Codes
from naim_ray.additive.rows import slices
from naim_ray.analysis.audit.system import only_photo_block
from naim_ray.bundle.model import Model
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.photos import PhotoColumn, photo_columns
from naim_ray.data.tables.block_columns import infer_blocks
from naim_ray.data.tables.schema import is_id_name
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.writers import write_table
from naim_ray.encoders.measured_photos import measure_photos
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.labelled_photos import EncoderChoice
from naim_ray.workflows.predict import kept_columns

_ROWS_AT_ONCE, _ROW = 2048, "row"


def measurements_by_row(photos: PhotoColumn, executor: Executor) -> dict[str, np.ndarray]:
    """Return each measurement [rows] in its own unit, such as a share of the picture. A list gives its mean."""
    values = np.zeros((0, len(MEASUREMENTS)))
    if len(photos.owners):
        values = measure_photos(
            photos.images, executor.work, executor.run, executor.progress("Measuring, parts")
        )
    by_row = photos.by_row(values)
    return {key: by_row[:, at] * each.spread for at, (key, each) in enumerate(MEASUREMENTS.items())}


def trait_scores(model: Model, codes: Codes) -> dict[str, np.ndarray]:
    """Return each trait's scores [rows] by its label, in the units that its effect is per."""
    found: dict[str, np.ndarray] = {}
    for term, own in model.traits.terms.items() if model.traits else ():
        scores = own.readout(np.asarray(model.apply_eraser({term: codes[term]})[term]))
        found |= dict(zip(model.trait_labels(term), scores.T, strict=False))
    return found


def _keys(table: Table, photos: Sequence[str]) -> list[str]:
    """Return the columns that identify a row: ids, the group, and the photos' paths."""
    paths = (name for name in photos if pd.api.types.infer_dtype(table.frame[name]) == "string")
    ids = (name for name in table.names if is_id_name(name) and not table.cells(name).is_nested)
    names = [*ids, *filter(None, [table.config.group]), *paths]
    return [name for name in names if name not in table.stored_images]


def encode(
    encoder: EncoderChoice,
    model: Model | None,
    table: Table,
    file: str,
    executor: Executor,
    keep: Sequence[str] = (),
) -> int:
    """Write the rows in input order, and return their number. `keep` names the keys to copy along."""
    blocks = model.photos if model else [each for each in infer_blocks(table) if each.is_photo]
    blocks = blocks or [only_photo_block(table)]
    photos = photo_columns(table, blocks, executor.roots)
    prefixes = {block.name: f"{block.column}:" if len(blocks) > 1 else "" for block in blocks}
    written = [
        _ROW,
        *(
            f"{start}{name}"
            for start in prefixes.values()
            for name in ("code", *(f"measured:{key}" for key in MEASUREMENTS))
        ),
    ]
    keys = keep or [
        name for name in _keys(table, [table.find(each.column) for each in blocks]) if name not in written
    ]
    names = kept_columns(table, keys, written, model is not None)
    progress = executor.progress("Encoding images, parts")
    stored = PhotoCodes(photos, encoder.folder(executor), executor.work, executor.encode, progress)
    wanted = stored.rows_to_keep()
    measured = {term: measurements_by_row(column, executor) for term, column in photos.items()}

    def batches() -> Iterator[pd.DataFrame]:
        for rows in slices(len(table), _ROWS_AT_ONCE):
            codes, columns = stored.of_rows(rows), dict[str, np.ndarray | list]()
            if model:
                columns |= {f"trait:{label}": each for label, each in trait_scores(model, codes).items()}
            for term, start in prefixes.items():
                columns |= {f"{start}measured:{key}": each[rows] for key, each in measured[term].items()}
                columns[f"{start}code"] = list(codes[term].astype(np.float32))
            kept = table.frame.iloc[rows][names].rename_axis(_ROW).reset_index()
            yield pd.concat([kept, pd.DataFrame(columns)], axis=1)[wanted[rows]]

    write_table(file, batches())
    executor.warn(table.warnings)
    return int(wanted.sum())
