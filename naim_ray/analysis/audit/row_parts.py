"""The audited rows, stored in parts beside their codes so that any worker can take any part."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from naim_ray.encoders.codes import read_codes
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.arrays import read_arrays, write_arrays
from naim_ray.stats.intervals import BLOCKS

Part = tuple[str, list[str]]
"""The path of a file of rows, and the paths of the files that hold their codes."""
_FILES_IN_A_PART = 32


@dataclass(frozen=True)
class AuditRows:
    number: np.ndarray
    """[n]: the row's number in its file."""
    x: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    """[n], or [n, outputs] once it includes the effects of the model's other photos and texts."""
    outcome: np.ndarray
    """[n]: NaN where unknown."""
    labels: np.ndarray
    """[n, labelled attributes]."""
    group: np.ndarray
    """uint64 [n]: a hash of the group."""
    subgroups: np.ndarray
    """[n, columns]: the index of the row's subgroup in each column."""
    checks: np.ndarray | None = None
    """[n, checked attributes, 2]: the label, NaN where unchecked, and its weight."""

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: each for name, each in vars(self).items() if each is not None}

    @property
    def blocks(self) -> np.ndarray:
        """[n]: the jackknife block of each row's group."""
        return np.asarray(self.group % np.uint64(BLOCKS), int)

    def take(self, index: np.ndarray | slice) -> "AuditRows":
        return AuditRows(**{name: each[index] for name, each in self.arrays.items()})

    def write(self, path: str) -> None:
        write_arrays(path, self.arrays)

    @staticmethod
    def join(parts: list["AuditRows"]) -> "AuditRows":
        names = parts[0].arrays
        return AuditRows(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in names})


@dataclass(frozen=True)
class Layout:
    """What the columns of `AuditRows` stand for."""

    labelled: tuple[int, ...] = ()
    """The attributes that the table labels, by their index among the directions."""
    subgroups: tuple[tuple[str, str], ...] = ()
    """The column and the value of each subgroup."""
    outcome: str | None = None
    checked: tuple[int, ...] = ()
    """The attributes from words that have enough checked rows."""
    group: str | None = None
    """The table's column of groups."""


def read_part(part: Part) -> Iterator[tuple[AuditRows, np.ndarray]]:
    """Yield a part's rows and codes, one file of codes at a time. Rows with no usable photo are left out."""
    rows, start = AuditRows(**read_arrays(part[0])), 0
    for path in part[1]:
        codes = read_codes([path])
        usable = np.flatnonzero(~np.isnan(codes[:, 0]))
        if len(usable):
            yield rows.take(start + usable), codes[usable]
        start += len(codes)


Sample = tuple[AuditRows, np.ndarray]
"""Some rows, with their codes [n, d]."""


def count_parts(files: int) -> int:
    return -(-files // _FILES_IN_A_PART)


def write_parts(rows: AuditRows, files: dict[str, slice], folder: str) -> list[Part]:
    """Store the rows in parts. `files` maps each file of codes to its rows."""
    parts, every = [], list(files)
    for first in range(0, len(every), _FILES_IN_A_PART):
        paths = every[first : first + _FILES_IN_A_PART]
        path = storage.join(folder, f"rows-{first:06d}.safetensors")
        rows.take(slice(files[paths[0]].start, files[paths[-1]].stop)).write(path)
        parts.append((path, paths))
    return parts


def parts_fingerprint(rows: AuditRows, files: dict[str, slice]) -> str:
    """Return a hash of the rows and their codes."""
    digest = hashlib.sha256()
    for values in rows.arrays.values():
        digest.update(np.ascontiguousarray(values).ravel().view(np.uint8).data)
    for path in files:
        digest.update(read_codes([path]).tobytes())
    return digest.hexdigest()[:16]


def refuse_no_rows(weights: np.ndarray) -> None:
    """Refuse an audit if the `weights` of the rows with usable photos are all zero."""
    if not weights.any():
        raise InputError("No row has a usable image and a weight above zero, so there is nothing to audit.")
