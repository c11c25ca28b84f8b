"""Reads CSV, JSON Lines, Excel and Parquet files into a `Table`."""

import codecs
import gzip
import io
import re
import zlib

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from naim_ray.data.config import DataConfig
from naim_ray.data.paths import as_stored
from naim_ray.data.tables.delimited import read_grid
from naim_ray.data.tables.grid import find_table
from naim_ray.data.tables.json_lines import read_json_table
from naim_ray.data.tables.parquet import read_parquet
from naim_ray.data.tables.parquet_parts import PARQUET
from naim_ray.data.tables.table import Table, Warnings
from naim_ray.data.tables.text import find_name, match_name, to_text
from naim_ray.errors import InputError
from naim_ray.io import storage

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".jsonl", ".ndjson", ".json")


def read_table(path: storage.PathLike, config: DataConfig | None = None) -> Table:
    """Read CSV, TSV or JSON Lines (gzipped or not), a workbook, a Parquet file or a folder of Parquet parts."""
    config = config or DataConfig()
    full, label, warnings = as_stored(path), storage.name(path), Warnings()
    if not storage.exists(full):
        raise InputError(f"There is no table at {path}.")
    if storage.is_folder(full) or label.lower().endswith(PARQUET):
        table = read_parquet(full, label, config)
    elif label.lower().removesuffix(".gz").endswith(_JSON):
        frame = read_json_table(_text(full, label, config, warnings), label)
        table = Table(frame, config, full, label, warnings=warnings)
    else:
        if label.lower().endswith(_WORKBOOKS):
            grid, separator = _workbook_grid(storage.read_bytes(full), label, config), None
        else:
            grid, separator = read_grid(
                _text(full, label, config, warnings), label, config.separator, warnings
            )
        frame = find_table(grid.set_axis(grid.index + 1), label, config.header_row, warnings)
        table = Table(frame, config, full, label, separator=separator, warnings=warnings)
    if not len(table):
        raise InputError(f"{label} has column names but no rows.")
    return table


def _text(path: str, label: str, config: DataConfig, warnings: list[str]) -> str:
    """Return a file's text, with every line ending in "\\n"."""
    content = storage.read_bytes(path)
    try:
        codecs.lookup(config.encoding or "utf-8")
        content = gzip.decompress(content) if label.lower().endswith(".gz") else content
        text = to_text(content, config.encoding, label, warnings)
    except LookupError:
        raise InputError(f'Setting data.encoding: "{config.encoding}" is no known encoding.') from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{label} is not a whole gzip file: {error}.") from None
    if not text or text.isspace():
        raise InputError(f"{label} is empty.")
    if text.count("\0", 0, 4096) > 8 and re.search(r"[\x01-\x08]", text[:4096]):
        raise InputError(f"{label} is not text. A workbook's name must end in .xlsx, Parquet's in .parquet.")
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def _cell_text(cell: object) -> str:
    # A fourth decimal marks 1.125 as a stored fraction, which no reader can take for 1,125.
    if isinstance(cell, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(cell)):
        return f"{cell}0"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _workbook_grid(content: bytes, label: str, config: DataConfig) -> pd.DataFrame:
    """Return the cells of the named sheet, else of the first with the target, else of the first with a table."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = (
            [find_name(config.sheet, book.sheet_names, label, "sheet")] if config.sheet else book.sheet_names
        )
        sheets = [book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names]
    except CalamineError as error:
        raise InputError(f"{label} cannot be read as a workbook: {error}.") from None

    def preference(rows: list[list]) -> tuple[bool, bool]:
        top = [[str(cell) for cell in row if cell != ""] for row in rows[:60]]
        holds_target = any(match_name(config.target, set(row)) for row in top) if config.target else False
        return holds_target, sum(len(row) > 1 for row in top) > 1

    rows = max(sheets, key=preference)
    return pd.DataFrame([[_cell_text(cell) for cell in row] for row in rows] or [[""]], dtype=str)
