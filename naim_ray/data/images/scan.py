"""Reads every image once before long work, to find the unusable ones and to make a thumbnail of each."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from naim_ray.data.config import DataConfig
from naim_ray.data.images import unusable
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import Handling
from naim_ray.data.images.picture_warnings import warn_about_handling
from naim_ray.data.images.sources import Chunk, ImageColumn, Problems, pictures
from naim_ray.io import storage
from naim_ray.io.parts import Runner, in_process, read_part, run_parts, write_part
from naim_ray.progress import Progress, silent

THUMBNAIL = 10
_SIZE = 4 * THUMBNAIL


@dataclass(frozen=True)
class Scan:
    digests: np.ndarray
    """A hash of each picture's pixels, uint64 [rows], which is 0 for an unusable picture."""
    thumbnails: np.ndarray
    """The thumbnails, uint8 [rows, THUMBNAIL² × 3]."""
    problems: Problems

    @classmethod
    def joined(cls, scans: Collection["Scan"]) -> "Scan":
        """Return the pictures of several scans as one, without their problems."""
        if len(scans) == 1:
            return replace(next(iter(scans)), problems={})
        digests = np.concatenate([np.zeros(0, np.uint64), *(each.digests for each in scans)])
        none = np.zeros((0, 3 * THUMBNAIL**2), np.uint8)
        return cls(digests, np.concatenate([none, *(each.thumbnails for each in scans)]), {})

    def take(self, keep: np.ndarray) -> "Scan":
        if keep.all():
            return self
        moved_to = np.cumsum(keep) - 1
        problems = {int(moved_to[row]): error for row, error in self.problems.items() if keep[row]}
        return Scan(self.digests[keep], self.thumbnails[keep], problems)


def _store(config: DataConfig, chunk: Chunk, path: str) -> None:
    digests, thumbnails = [], []
    problems: Problems = {}
    handling: list[Handling] = []
    for batch, found in pictures(chunk, _SIZE, config, handling):
        digests += [hashlib.blake2b(picture.tobytes(), digest_size=8).digest() for picture in batch]
        blocks = sum(batch[:, down::4, across::4].astype(np.uint16) for down, across in np.ndindex(4, 4)) / 16
        thumbnails.append(np.rint(blocks).astype(np.uint8).reshape(len(batch), -1))
        problems |= found
    known = np.frombuffer(b"".join(digests), dtype="<u8").copy()
    known[[row - chunk.start for row in problems]] = 0
    columns = unusable.to_columns(range(chunk.start, chunk.stop), problems)
    pixels = {"digest": known, "thumbnail": np.concatenate(thumbnails)}
    write_part(path, {**pixels, **columns, "handling": np.array(handling, dtype=float)})


def scan(
    images: ImageColumn,
    work: str,
    runner: Runner = in_process,
    progress: Progress = silent,
    crop: Crop = "square",
) -> Scan:
    """Scan the images, and store the parts in `work`. The encoder's `crop` affects only the warnings."""
    folder = storage.join(work, f"scan-{images.fingerprint()}")
    paths = run_parts(
        partial(_store, images.table.config), images.chunks, folder, ".parquet", runner, progress
    )
    thumbnails, parts = np.empty((len(images.table), 3 * THUMBNAIL**2), np.uint8), []
    for chunk, path in zip(images.chunks, paths, strict=True):
        parts.append(read_part(path))
        thumbnails[chunk.start : chunk.stop] = parts[-1].pop("thumbnail")
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    warn_about_handling(images, whole["handling"], crop)
    return Scan(whole["digest"], thumbnails, unusable.from_columns(0, whole))
