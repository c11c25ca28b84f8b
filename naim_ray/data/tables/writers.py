"""Writes results as CSV or Parquet, a batch at a time."""

import gzip
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api import types

from naim_ray.errors import InputError
from naim_ray.io import storage

_FORMULA = r"^(?=[=@\t\r]|[-+](?![$€£]?[\d.,]*%?$))"


def check_table_name(path: storage.PathLike) -> None:
    if not storage.name(path).lower().endswith((".csv", ".csv.gz", ".parquet")) or storage.is_folder(path):
        raise InputError(
            f"Cannot write a table to {path}: name a file that ends in .csv, .csv.gz or .parquet."
        )


def _without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with an apostrophe before any text that a spreadsheet would run as a formula."""

    def quote(texts: pd.Series) -> pd.Series:
        return texts.astype("string[python]").str.replace(_FORMULA, "'", regex=True)

    quoted = frame.apply(lambda cells: cells if types.is_numeric_dtype(cells) else quote(cells))
    return quoted.set_axis(list(quote(frame.columns.to_series())), axis=1)


def write_table(path: storage.PathLike, batches: Iterable[pd.DataFrame]) -> None:
    """Write the batches to one file, which appears only once it is complete."""
    name = storage.name(path).lower()
    with storage.open_output(path) as file:
        if name.endswith(".parquet"):
            writer = None
            for batch in batches:
                rows = pa.Table.from_pandas(batch, preserve_index=False)
                writer = writer or pq.ParquetWriter(file, rows.schema)
                writer.write_table(rows.cast(writer.schema))
            if writer:
                writer.close()
        else:
            for number, batch in enumerate(batches):
                text = (
                    _without_formulas(batch)
                    .to_csv(index=False, header=number == 0, lineterminator="\n")
                    .encode()
                )
                file.write(gzip.compress(text) if name.endswith(".gz") else text)
