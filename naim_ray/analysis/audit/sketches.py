"""Recognising a photo by its code, which differs in the last digits from one machine to another."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

_WIDTH = 8
_TOLERANCE = 1e-4
"""The tolerance, relative to the codes' root mean square (at least 1). It allows differences of 1e-5."""


def sketch(codes: np.ndarray) -> np.ndarray:
    """Return a short sketch of each code, as float32 [n, ≤ 8].

    It is orthonormal, so rounding errors keep their size.
    """
    slices = [codes[:, first::_WIDTH] for first in range(min(_WIDTH, codes.shape[1]))]
    return np.column_stack([each.sum(axis=1) / each.shape[1] ** 0.5 for each in slices]).astype(np.float32)


def is_among(codes: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    """Return which of the codes [n, d] belong to the sketched photos."""
    reach = _TOLERANCE * max(float(np.sqrt(np.mean(codes**2))), 1) * sketches.shape[1] ** 0.5
    return np.isfinite(KDTree(sketches).query(sketch(codes), distance_upper_bound=reach)[0])


def exact_hashes(codes: np.ndarray) -> np.ndarray:
    """Return the hashes (uint64 [n]) by which older directions files know their photos.

    They differ between machines.
    """
    leading = pd.DataFrame(codes[:, :32].astype(np.float16).view(np.uint16))
    return np.asarray(pd.util.hash_pandas_object(leading, index=False))
