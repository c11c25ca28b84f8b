"""The names of an exported graph's inputs, and their values for some rows."""

import numpy as np
from scipy import sparse

from naim_ray.additive.inputs import present
from naim_ray.bundle.model import Model
from naim_ray.data.tables.columns import Column
from naim_ray.datasets.dataset import Dataset

OUTPUTS = ("/prediction", "/link", "/effects")
OFFSET, ROW_COUNT = "/offset", "/count"
MISSING_LEVEL, _UNSEEN_LEVEL = "", "\t"  # no level is blank


def rows_of(column: str) -> str:
    """The input that says which row each of a column's pictures belongs to."""
    return f"{column}/rows"


def features_of(column: str) -> tuple[str, str]:
    """A text's inputs: the indices of each row's TF-IDF features, and their values."""
    return f"{column}/features", f"{column}/values"


def _levels(column: Column, values: np.ndarray) -> np.ndarray:
    return np.array([*column.levels, MISSING_LEVEL, _UNSEEN_LEVEL], dtype=object)[
        np.nan_to_num(values, nan=-2).astype(int)
    ]


def _padded(features: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    counts = np.diff(features.indptr)
    filled = np.arange(max(counts.max(initial=0), 1)) < counts[:, None]
    indices, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
    indices[filled], values[filled] = features.indices, features.data
    return indices, values


def feeds(model: Model, dataset: Dataset) -> dict[str, np.ndarray]:
    """`dataset` has its photos' codes, which tell which photos are usable."""
    schema, rows = model.schema, dataset.rows
    found = {
        column.name: _levels(column, values) if column.is_discrete else np.ascontiguousarray(values)
        for column, values in zip(schema.columns, rows.x.T, strict=True)
    }
    if schema.offset or schema.exposure:
        found[OFFSET] = np.asarray(rows.offset, dtype=np.float64)
    if not schema.columns and len(schema.blocks) == len(model.photos):
        found[ROW_COUNT] = np.array(len(rows), np.int64)
    for block in schema.blocks:
        codes = rows.codes[block.name]
        if block.is_photo:
            photos, info = dataset.photos[block.name], model.image_info
            usable = np.flatnonzero(present(dataset.photo_codes(block.name)))
            found[block.column] = np.zeros((0, info.size, info.size, 3), np.uint8)
            if len(usable):
                found[block.column] = photos.images.take(usable).load(info.size, info.crop)
            found[rows_of(block.column)] = photos.owners[usable].astype(np.int64)
        elif block.kind == "text":
            found |= dict(zip(features_of(block.column), _padded(codes), strict=True))
        else:
            found[block.column] = np.asarray(codes, dtype=np.float32)
    return found
