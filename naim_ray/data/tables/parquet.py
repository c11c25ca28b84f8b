"""Reads a Parquet file, or a folder of parts, into a `Table`. Image bytes and large columns of codes stay on disk."""

import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # lets Arrow read periods and intervals as what they are
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from naim_ray.data.blocks import VectorError
from naim_ray.data.config import DataConfig
from naim_ray.data.limits import refuse_past_memory
from naim_ray.data.streamed import StreamedCodes, is_large
from naim_ray.data.tables.frames import from_arrow
from naim_ray.data.tables.parquet_parts import parts_of
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError
from naim_ray.io import storage

_KEY = re.compile(r"([^/=]+)=[^/]*/")
_BATCH_ROWS = 256


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):  # Hugging Face stores an image as {bytes, path}
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def _count_values(found: ds.Dataset, name: str) -> int:
    """Return the number of values in a column and all that is nested in it, from the files' footers."""
    about = (fragment.metadata for fragment in found.get_fragments())
    groups = (each.row_group(number) for each in about for number in range(each.num_row_groups))
    leaves = (group.column(number) for group in groups for number in range(group.num_columns))
    return sum(leaf.num_values for leaf in leaves if f"{leaf.path_in_schema}.".startswith(f"{name}."))


def _holds_many_numbers(found: ds.Dataset, name: str) -> bool:
    kind = found.schema.field(name).type
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return (
        is_list
        and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))
        and all(name in fragment.physical_schema.names for fragment in found.get_fragments())
        and is_large(_count_values(found, name))
    )


def _streamed(parts: list[str], name: str, label: str) -> StreamedCodes:
    try:
        return StreamedCodes.of(parts, name, nan_is_empty=True)
    except VectorError as error:
        raise InputError(f'{label}, row {error.position + 1}: "{name}" {error.problem}.') from None


def _holds_text(found: ds.Dataset, name: str) -> bool:
    """Return whether a column of bytes is UTF-8 throughout, as Hive and Impala store texts. No picture is."""
    if pa.types.is_struct(found.schema.field(name).type):
        return False
    is_filled = False
    for fragment in found.get_fragments():
        if name not in fragment.physical_schema.names:
            continue
        with fragment.open() as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=[name]):
                try:
                    is_filled |= batch[0].cast(pa.large_string()).null_count < len(batch)
                except pa.ArrowInvalid:
                    return False
    return is_filled


def _dataset(path: str, parts: list[str]) -> ds.Dataset:
    """Open the parts as one table, with a column for each `name=value` in their folders that they lack."""
    system, inner = storage.resolve(path)
    files = [storage.resolve(part)[1] for part in parts]
    # In nanoseconds, Spark's INT96 timestamps would overflow after the year 2262.
    options = {"filesystem": system, "format": ds.ParquetFileFormat(coerce_int96_timestamp_unit="us")}
    own = [fragment.physical_schema for fragment in ds.dataset(files, **options).get_fragments()]
    schema = pa.unify_schemas(own, promote_options="permissive")  # a column of nulls is stored with no type
    keys = dict.fromkeys(unquote(key) for file in files for key in _KEY.findall(file.removeprefix(inner)))
    folders = pa.schema([(key, pa.string()) for key in keys if key not in schema.names])
    return ds.dataset(
        files,
        schema=pa.unify_schemas([schema, folders]),
        partitioning=ds.HivePartitioning(folders),
        partition_base_dir=inner,
        **options,
    )


def read_parquet(path: str, label: str, config: DataConfig) -> Table:
    parts = [storage.join(path, name) for name in parts_of(path)] if storage.is_folder(path) else [path]
    try:
        found = _dataset(path, parts)
        binary = [each.name for each in found.schema if _holds_bytes(each.type)]
        texts = [name for name in binary if _holds_text(found, name)]
        images = [name for name in binary if name not in texts]
        named = filter(None, (match_name(name, found.schema.names) for name in config.codes))
        large = [name for name in named if _holds_many_numbers(found, name)]
        wanted = [
            n for n in found.schema.names if n not in images + large and not n.startswith("__index_level_")
        ]
        refuse_past_memory(8 * found.count_rows() * len(wanted), f"Reading {label}")
        codes = {name: _streamed(parts, name, label) for name in large}
        cells = found.to_table(columns=wanted)
        for name in texts:
            cells = cells.set_column(wanted.index(name), name, cells[name].cast(pa.large_string()))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} cannot be read as Parquet: {error}") from None
    frame = from_arrow(cells).set_axis(pd.RangeIndex(1, cells.num_rows + 1))
    for name in images + large:
        frame[name] = np.arange(len(frame))
    return Table(frame, config, path, label, stored_images=dict.fromkeys(images, parts), stored_codes=codes)
