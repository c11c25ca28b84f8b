"""Converts Arrow tables, other libraries' frames, records and arrays into pandas frames."""

from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from naim_ray.errors import InputError

# Nullable integers keep every digit of a 19-digit id that has gaps.
_LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def with_text_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with texts as its column names. Renaming is slow, so it is done only where needed."""
    names = frame.columns
    return frame if names.inferred_type == "string" and not names.hasnans else frame.rename(columns=str)


def from_arrow(table: pa.Table) -> pd.DataFrame:
    return table.replace_schema_metadata().to_pandas(types_mapper=_LONG_INTEGERS.get)


def from_native(given: Any, as_counts: frozenset[str] = frozenset()) -> pd.DataFrame | None:
    """Return any data frame that narwhals knows as a pandas frame, and None for anything else.

    Dates and durations in the columns `as_counts` become the integers that their library stores.
    """
    if isinstance(given, pd.DataFrame):
        return given
    given = pa.table(given) if isinstance(given, pa.RecordBatch) else given
    frame = nw.from_native(given, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None

    own: dict[str, pd.Series] = {}  # the columns that Arrow cannot carry
    for name, dtype in frame.schema.items():
        if isinstance(dtype, nw.Object):
            own[name] = pd.Series(frame[name].to_list(), dtype=object)
        elif isinstance(dtype, nw.Enum):
            own[name] = pd.Series(pd.Categorical(frame[name].to_list(), dtype.categories, ordered=True))
    cells = (frame.drop(*own) if own else frame).to_arrow()
    for position, field in enumerate(cells.schema):
        if field.name in as_counts and pa.types.is_temporal(field.type):
            counts = pa.int32() if field.type.bit_width == 32 else pa.int64()
            cells = cells.set_column(position, field.name, cells[position].cast(counts))
    converted = from_arrow(cells)
    return pd.DataFrame(dict(converted.items()) | own)[frame.columns] if own else converted


def from_records(given: Any) -> pd.DataFrame | None:
    """Return a dictionary of columns, a list of dictionaries or a structured array as a frame, or else None."""
    listed = isinstance(given, list) and given and all(isinstance(row, dict) for row in given)
    structured = isinstance(given, np.ndarray) and given.dtype.names
    try:
        return pd.DataFrame(given) if listed or structured or type(given) is dict else None
    except ValueError as error:
        raise InputError(f"X is no table: {error}. Give one row as a list of one dictionary.") from None


def from_mixed_array(given: Any) -> pd.DataFrame | None:
    """Return a 2-D array or list of rows as a frame if it holds texts, dates or pictures, and otherwise None."""
    cells = np.array(given, dtype=object) if isinstance(given, list | tuple) else given
    if not isinstance(cells, np.ndarray) or cells.ndim != 2 or cells.dtype.kind not in "OUT":
        return None
    # Records are left to scikit-learn, whose checks ask for its TypeError.
    if all(isinstance(cell, Number | dict) for cell in cells.flat):
        return None
    return pd.DataFrame(cells.astype(object)).infer_objects()
