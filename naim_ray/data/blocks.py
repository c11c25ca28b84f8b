"""Describes the columns that reach a model as vectors: photos, texts, and codes that the user already has."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse

from naim_ray.data.code_cells import numbers_of
from naim_ray.data.tables.text import is_null
from naim_ray.data.words import Vocabulary
from naim_ray.errors import InputError
from naim_ray.settings import Settings

BlockKind = Literal["image", "images", "text", "codes"]
"""The kind `images` has a list of photos in each cell."""
LONE_IMAGE = "image"
"""The name of the photo's term in a model with one photo column."""

NO_VECTOR = "is no list of finite numbers, such as [0.1, 0.2]"
_SHORTENED = 'lacks the numbers that NumPy prints as "...". Save the table as Parquet, or its arrays as lists'


def wrong_width(found: int, expected: int) -> str:
    return f"has {found:,} numbers, where {expected:,} are expected"


class VectorError(InputError):
    """The cell at `position` holds no usable code. `problem` completes a sentence about the column."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(position, problem)
        self.position, self.problem = position, problem


def _vector(position: int, cell: object) -> np.ndarray:
    """Return the cell's code, which has no numbers if the cell is empty or holds nothing but NaN."""
    if is_null(cell):
        return np.zeros(0, np.float32)
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(numbers_of(cell), dtype=np.float32)
    except (ValueError, TypeError, OverflowError, RecursionError):
        vector = np.zeros((), np.float32)
    if vector.ndim == 1 and np.isnan(vector).all():
        return vector[:0]
    if vector.ndim != 1 or not np.isfinite(vector).all():
        raise VectorError(position, _SHORTENED if isinstance(cell, str) and "..." in cell else NO_VECTOR)
    return vector


def vectors(cells: Sequence[object], width: int | None = None) -> np.ndarray:
    """Return the codes, float32 [n, width], with NaN for an empty cell. By default the first code sets the width."""
    found = [_vector(position, cell) for position, cell in enumerate(cells)]
    width = width or next((len(each) for each in found if len(each)), 0)
    if not width:
        raise VectorError(0, "is empty, as it is in every row")
    codes = np.full((len(found), width), np.nan, np.float32)
    for position, vector in enumerate(found):
        if len(vector) not in (0, width):
            raise VectorError(position, wrong_width(len(vector), width))
        codes[position] = vector if len(vector) else np.nan
    return codes


class Block(Settings):
    name: str
    """The name of the block's term."""
    column: str
    kind: BlockKind
    vocabulary: Vocabulary | None = None
    """The vocabulary of a block of texts."""
    width: int | None = None
    """The width of a block of the user's own codes."""

    @property
    def is_photo(self) -> bool:
        return self.kind in ("image", "images")

    def encode(self, cells: Sequence[object]) -> np.ndarray | sparse.csr_array:
        """Return the matrix [cells, width] of a block of texts or codes."""
        return self.vocabulary.encode(cells) if self.vocabulary else vectors(cells, self.width)
