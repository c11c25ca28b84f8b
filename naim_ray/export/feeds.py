"""The names of an exported graph's inputs, and their values for some rows."""

import numpy as np
from scipy import sparse

from naim_ray.additive.inputs import present
from naim_ray.bundle.model import Model
from naim_ray.data.tables.columns import Column
from naim_ray.datasets.dataset import Dataset

OUTPUTS = ("/prediction", "/link", "/effects")
OFFSET, ROW_COUNT = "/offset", "/count"
MISSING_LEVEL, _UNSEEN_LEVEL = "", "\t"  # safe as markers, because no real level is blank


def rows_of(column: str) -> str:
    """Return the name of the input that says which row each of a column's photos belongs to."""
    return f"{column}/rows"


def features_of(column: str) -> tuple[str, str]:
    """Return the names of a text's two inputs: the indices of each row's TF-IDF features, and their values."""
    return f"{column}/features", f"{column}/values"


def _levels(column: Column, values: np.ndarray) -> np.ndarray:
    names = np.array([*column.levels, MISSING_LEVEL, _UNSEEN_LEVEL], dtype=object)
    return names[np.nan_to_num(values, nan=-2).astype(int)]


def _padded(features: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and the values of each row's features, as two arrays [n, m] that are padded with 0."""
    counts = np.diff(features.indptr)
    filled = np.arange(max(counts.max(initial=0), 1)) < counts[:, None]
    indices, values = np.zeros(filled.shape, np.int64), np.zeros(filled.shape)
    indices[filled], values[filled] = features.indices, features.data
    return indices, values


def feeds(model: Model, dataset: Dataset) -> dict[str, np.ndarray]:
    """Return the graph's inputs for `dataset`. It must hold its photos' codes, which show the usable photos."""
    schema, rows = model.schema, dataset.rows
    inputs = {
        column.name: _levels(column, values) if column.is_discrete else np.ascontiguousarray(values)
        for column, values in zip(schema.columns, rows.x.T, strict=True)
    }
    if schema.offset or schema.exposure:
        inputs[OFFSET] = np.asarray(rows.offset, dtype=np.float64)
    if not schema.columns and len(schema.blocks) == len(model.photos):
        inputs[ROW_COUNT] = np.array(len(rows), np.int64)
    for block in schema.blocks:
        codes = rows.codes[block.name]
        if block.is_photo:
            photos, info = dataset.photos[block.name], model.image_info
            usable = np.flatnonzero(present(dataset.photo_codes(block.name)))
            inputs[block.column] = np.zeros((0, info.size, info.size, 3), np.uint8)
            if len(usable):
                inputs[block.column] = photos.images.take(usable).load(info.size, info.crop)
            inputs[rows_of(block.column)] = photos.owners[usable].astype(np.int64)
        elif block.kind == "text":
            inputs |= dict(zip(features_of(block.column), _padded(codes), strict=True))
        else:
            inputs[block.column] = np.asarray(codes, dtype=np.float32)
    return inputs
