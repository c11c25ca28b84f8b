"""Reads the numbers of a code from a cell, as NumPy, pandas, R, Postgres or Spark wrote it."""

import re

import numpy as np
from pydantic_core import from_json

from naim_ray.data.tables.spellings import MISSING

_SCALAR_TYPE = re.compile(r"np\.\w+\(([^()]*)\)")
"""NumPy prints the numbers in a list as np.float32(0.5)."""
_ENCLOSED = re.compile(
    r"(?:array|tensor)\(\[([^][]*)\](?:,[^][]*)?\)|\[([^][]*)\]|c?\(([^][]*)\)|\{([^][]*)\}"
)
_SPARSE_TEXT = re.compile(r"\((\d+), *(\[[^][]*\]), *(\[[^][]*\])\)")
_SPARK_FIELDS = {"type", "size", "indices", "values"}
_LARGEST_SPARSE = 2**20


def is_spark_vector(cell: object) -> bool:
    return isinstance(cell, dict) and {"type", "values"} <= cell.keys() <= _SPARK_FIELDS


def _dense(size: int, indices: object, values: object) -> np.ndarray:
    places = np.asarray(indices, dtype=np.int64)
    if not 0 < size <= _LARGEST_SPARSE or ((places < 0) | (places >= size)).any():
        raise ValueError("The indices of a sparse vector must lie within its size.")
    dense = np.zeros(int(size))
    dense[places] = np.asarray(values, dtype=float)
    return dense


def _from_text(text: str) -> object:
    if not text or text.lower() in MISSING:
        return []
    if sparse := _SPARSE_TEXT.fullmatch(text):
        return _dense(int(sparse[1]), from_json(sparse[2]), from_json(sparse[3]))
    text = _SCALAR_TYPE.sub(r"\1", text)
    enclosed = _ENCLOSED.fullmatch(text)
    inside = "".join(filter(None, enclosed.groups())) if enclosed else text
    parts = inside.split(next((mark for mark in ";," if mark in inside), None))
    if len(parts) == 1 and not enclosed:
        raise ValueError("One number is no list.")
    try:
        return np.array(parts, dtype=float)
    except ValueError:
        return [np.nan if part.strip().lower() in MISSING else float(part.strip(' "')) for part in parts]


def numbers_of(cell: object) -> object:
    """Return what NumPy can turn into the cell's code. Raise `ValueError` or `TypeError` if it holds none."""
    if isinstance(cell, dict) and is_spark_vector(cell):
        if cell["type"] == 1:  # a dense vector
            return cell["values"]
        return _dense(cell.get("size", 0), cell.get("indices"), cell["values"])
    return _from_text(cell.strip()) if isinstance(cell, str) else cell
