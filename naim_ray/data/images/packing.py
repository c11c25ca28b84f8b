"""Stores decoded training pictures in shards on disk, which workers map into memory and read by index."""

import io
from functools import partial

import numpy as np

from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.sources import Chunk, ImageColumn, pictures
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.parts import Runner, in_process, run_parts
from naim_ray.progress import Progress, silent

_KIND, _VERSION = "packed images", 1


def _store(size: int, crop: Crop, config: DataConfig, chunk: Chunk, path: str) -> None:
    header = io.BytesIO()
    shape = (chunk.stop - chunk.start, size, size, 3)
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    with storage.open_output(path) as file:
        file.write(header.getvalue())
        for batch, problems in pictures(chunk, size, config, crop=crop):
            if problems:
                raise InputError("An image changed or vanished during the run. Run the command again.")
            file.write(batch.tobytes())


def pack(
    images: ImageColumn,
    size: int,
    work: str,
    runner: Runner = in_process,
    progress: Progress = silent,
    crop: Crop = "square",
) -> str:
    """Write the images as shards, and return their folder. Every image must be usable."""
    folder = storage.join(work, f"pictures-{size}-{storage.fingerprint(images.fingerprint(), crop)}")
    if not manifest.is_sealed(folder):
        run_parts(
            partial(_store, size, crop, images.table.config), images.chunks, folder, ".npy", runner, progress
        )
        manifest.seal(
            folder, _KIND, _VERSION, {"rows": [chunk.stop - chunk.start for chunk in images.chunks]}
        )
    return folder


class PackedImages:
    """Reads packed pictures by index. Shards in an object store are first copied to this node's disk."""

    def __init__(self, folder: str) -> None:
        local = manifest.local_folder(folder)
        record = manifest.read_manifest(local, _KIND, _VERSION, verify=False)
        self._paths = [storage.join(local, name) for name in sorted(record["checksums"])]
        self._starts = np.cumsum([0, *record["rows"]])
        self._shards: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def _shard(self, index: int) -> np.ndarray:
        if (shard := self._shards.get(index)) is None:
            if len(self._shards) >= 512:  # each map holds a file descriptor
                self._shards.clear()
            shard = self._shards[index] = np.load(self._paths[index], mmap_mode="r")
        return shard

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return the pictures, uint8 [len(indices), size, size, 3]."""
        rows = np.asarray(indices)
        shards = np.searchsorted(self._starts, rows, side="right") - 1
        taken = [self._shard(int(s))[row - self._starts[s]] for s, row in zip(shards, rows, strict=True)]
        return np.stack(taken) if taken else np.array(self._shard(0)[:0])
