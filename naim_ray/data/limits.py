"""Estimates the memory that work needs, and refuses work that cannot fit on this machine."""

import psutil

from naim_ray.errors import InputError

_BYTES_A_CELL, _BYTES_A_ROW, _BYTES_A_CLASS, _BYTES_A_PHOTO = 60, 300, 120, 1000
"""These estimate the peak memory of `naim train`. `benchmarks.shards` measures a row with five cells."""


def training_bytes(rows: int, columns: int, classes: int = 0, photos: int = 0) -> int:
    """Return the estimated peak memory of training. Codes are streamed, so their width does not count."""
    return (
        rows * (_BYTES_A_ROW + columns * _BYTES_A_CELL + classes * _BYTES_A_CLASS) + photos * _BYTES_A_PHOTO
    )


def refuse_past_memory(needed: int, what: str) -> None:
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(
            f"{what} needs about {needed / 2**30:,.1f} GiB of memory, and this machine has {total / 2**30:,.1f}. "
            "Use fewer rows or columns, or a larger machine."
        )
