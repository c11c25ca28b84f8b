"""The inputs of a model. Each is a column, or a block with one vector for each row. A term is a tuple of inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from naim_ray.additive.config import IMAGE
from naim_ray.data.blocks import BlockKind
from naim_ray.data.streamed import StreamedCodes, rows_of

Dense: TypeAlias = np.ndarray | StreamedCodes
Matrix: TypeAlias = Dense | sparse.csr_array
"""One block's codes [n, d]. A dense row of NaN is missing. A text's features are sparse, and never missing."""
Codes: TypeAlias = Mapping[str, Matrix]
"""The codes of each block, by the block's name."""


@dataclass(frozen=True)
class Input:
    name: str
    kind: BlockKind | Literal["column"]

    @property
    def is_photo(self) -> bool:
        return self.kind in ("image", "images")

    @property
    def is_linear(self) -> bool:
        """Whether the input's term must be linear, so that it splits into a part for each word or photo."""
        return self.kind in ("text", "images")


@dataclass(frozen=True)
class Term:
    name: str
    inputs: tuple[Input, ...]


def named(codes: Codes | Dense | None, lone: str | None = IMAGE) -> Codes:
    """Return codes by the name of their block. A bare array is given the name `lone`."""
    if isinstance(codes, Dense):
        return {lone or IMAGE: codes}
    return codes or {}


def blocks_of(codes: Codes, given: Sequence[Input] = ()) -> Sequence[Input]:
    """Return the `given` blocks, or by default a photo for each dense matrix and a text for each sparse one."""
    return given or [
        Input(name, "text" if sparse.issparse(each) else "image") for name, each in codes.items()
    ]


def take(codes: Codes, rows: np.ndarray | slice) -> dict[str, Matrix]:
    return {name: rows_of(matrix, rows) for name, matrix in codes.items()}


def loaded(codes: Codes) -> dict[str, Matrix]:
    """Return the codes with every streamed matrix read into memory."""
    return {name: each if sparse.issparse(each) else np.asarray(each) for name, each in codes.items()}


def present(matrix: Matrix) -> np.ndarray:
    """Return a mask [n] of the rows that have this block."""
    if isinstance(matrix, StreamedCodes):
        return ~np.isnan(matrix.fingerprints)
    return np.ones(matrix.shape[0], bool) if sparse.issparse(matrix) else ~np.isnan(matrix[:, 0])


def blank(matrix: Matrix) -> np.ndarray:
    """Return a mask [n] of the rows that lack this block or have no known word. Feature 0 marks an empty text."""
    if isinstance(matrix, Dense):
        return ~present(matrix)
    return np.asarray(np.diff(matrix[:, 1:].indptr) == 0)


def buffers(matrix: Matrix) -> list[np.ndarray]:
    """Return the arrays that identify a matrix, for hashing."""
    if isinstance(matrix, StreamedCodes):
        return [matrix.fingerprints]
    return [matrix] if isinstance(matrix, np.ndarray) else [matrix.data, matrix.indices, matrix.indptr]
