"""A measure of how much detail pictures hold, which decides how large a code they need."""

import zlib

import numpy as np

SIDE, SAMPLE = 16, 32
"""Detail is measured on `SAMPLE` pictures at `SIDE` pixels a side. Shrinking them averages most noise away."""
LITTLE_DETAIL = 0.45
"""Up to this much detail, a code can be straightened without loss. Above it, straightening costs detail."""


def detail(pictures: np.ndarray) -> float:
    """Return the median compression ratio of `pictures`, which are uint8 [n, side, side, 3]."""
    return float(np.median([len(zlib.compress(each.tobytes())) / each.nbytes for each in pictures]))


def cpu_preset(pictures: np.ndarray) -> str:
    """Return the preset with a small, straightened code if the pictures have little detail, else a larger one."""
    return "demo" if detail(pictures) <= LITTLE_DETAIL else "cpu-32"
