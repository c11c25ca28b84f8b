"""Measures a column of photos without any network."""

from functools import partial

import numpy as np

from naim_ray.data.config import DataConfig
from naim_ray.data.images.sources import Chunk, ImageColumn, pictures
from naim_ray.io import storage
from naim_ray.io.parts import Runner, read_part, run_parts, write_part
from naim_ray.progress import Progress

_SIZE = 96


def _store(config: DataConfig, chunk: Chunk, path: str) -> None:
    from naim_ray.encoders.measuring import Measurer

    measure, batches = Measurer(_SIZE), pictures(chunk, _SIZE, config, crop="whole")
    found, problems = zip(*((measure(batch), list(rows)) for batch, rows in batches), strict=True)
    values = np.vstack(found)
    values[[row - chunk.start for rows in problems for row in rows]] = np.nan
    write_part(path, {"values": values})


def measure_photos(images: ImageColumn, work: str, runner: Runner, progress: Progress) -> np.ndarray:
    """Return all `MEASUREMENTS` [photos, keys] in units of their typical spread, with NaN for an unusable photo."""
    folder, task = (
        storage.join(work, f"measured-{images.fingerprint()}"),
        partial(_store, images.table.config),
    )
    paths = run_parts(task, images.chunks, folder, ".parquet", runner, progress)
    return np.vstack([read_part(path)["values"] for path in paths])
