"""A Parquet file, or a folder of parts, as a `Table`. Image bytes and large columns of codes stay on disk."""

import re

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # lets Arrow read periods and intervals as what they are
import pyarrow as pa
import pyarrow.dataset as ds

from naim_ray.data.blocks import VectorError
from naim_ray.data.config import DataConfig
from naim_ray.data.limits import refuse_past_memory
from naim_ray.data.streamed import StreamedCodes, is_large
from naim_ray.data.tables.frames import from_arrow
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError
from naim_ray.io import storage

PARQUET = (".parquet", ".pq")


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):  # Hugging Face stores an image as {bytes, path}
        return bool(kind.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind))


def _count_values(found: ds.Dataset, name: str) -> int:
    """Those of a column and all that is nested in it, by the files' footers."""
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
        return StreamedCodes.of(parts, name)
    except VectorError as error:
        raise InputError(f'{label}, row {error.position + 1}: "{name}" {error.problem}.') from None


def read_parquet(path: str, label: str, config: DataConfig) -> Table:
    system, inner = storage.resolve(path)
    parts = [path]
    if storage.is_folder(path):
        names = [name for name in storage.list_files(path) if name.lower().endswith(PARQUET)]
        parts = [storage.join(path, name) for name in names if not re.search(r"(^|/)[._]", name)]
        if not parts:
            raise InputError(f"The folder {path} holds no Parquet files. Name the table's file.")
    files = [storage.resolve(part)[1] for part in parts]
    options = {"filesystem": system, "format": "parquet", "partitioning": "hive", "partition_base_dir": inner}
    try:
        found = ds.dataset(files, **options)
        # A part in which a column is all null stores it with no type.
        schemas = [found.schema, *(fragment.physical_schema for fragment in found.get_fragments())]
        found = ds.dataset(files, schema=pa.unify_schemas(schemas, promote_options="permissive"), **options)
        images = [each.name for each in found.schema if _holds_bytes(each.type)]
        named = filter(None, (match_name(name, found.schema.names) for name in config.codes))
        large = [name for name in named if _holds_many_numbers(found, name)]
        wanted = [
            n for n in found.schema.names if n not in images + large and not n.startswith("__index_level_")
        ]
        refuse_past_memory(8 * found.count_rows() * len(wanted), f"Reading {label}")
        codes = {name: _streamed(parts, name, label) for name in large}
        cells = found.to_table(columns=wanted)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} cannot be read as Parquet: {error}") from None
    frame = from_arrow(cells).set_axis(pd.RangeIndex(1, cells.num_rows + 1))
    for name in images + large:
        frame[name] = np.arange(len(frame))
    return Table(frame, config, path, label, stored_images=dict.fromkeys(images, parts), stored_codes=codes)
