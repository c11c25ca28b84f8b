"""CSV as a grid of text cells. pyarrow parses it; this module finds the separator and numbers the rows."""

import contextlib
import re
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from naim_ray.data.tables.quoting import with_standard_quotes
from naim_ray.errors import InputError

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 130_000, 200
_FIRST_LINES = re.compile(r"(?:.*\n){0,20}")
_ONE_BYTE = "\x1f"
"""Stands in for a separator beyond ASCII, since pyarrow splits at one byte."""
_FEW_ODD_ROWS = 100
_BLOCK_BYTES, _LARGEST_BLOCK = 2**20, 2**31 - 2


def read_grid(text: str, label: str, separator: str | None, notices: list[str]) -> tuple[pd.DataFrame, str]:
    """The cells, "" where empty, and the separator. The lines of `text` end in "\\n".

    A quoted cell may hold line breaks, so the grid's rows are a spreadsheet's and not the file's lines.
    """
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise InputError(f"{label} holds JSON. Its name must end in .jsonl or .json.")
    if stated := re.match(r'"?sep=(.)"?(?=\n)', text):
        text = text[stated.end() :]
    separator = separator or (stated[1] if stated else _likeliest_separator(text, label))
    delimiter = separator if separator.isascii() else _ONE_BYTE
    text = with_standard_quotes(text.replace(separator, delimiter) + "\n\n", delimiter, label, notices)
    widths = _widths(text, delimiter, label)
    usual = Counter(widths).most_common(1)[0][0]
    content = text.encode(errors="replace")
    del text  # each copy is as large as the file
    body, odd = _parse(_without_padding(content, delimiter), delimiter, usual, label)
    del content
    if long := [row.number for row in odd if row.actual_columns > max(widths) + 1]:
        raise _too_many_fields(label, long[0], usual, separator)
    grid = (_with_odd_rows(body, odd, delimiter, label) if odd else body).to_pandas()
    if delimiter != separator:
        grid = grid.replace(delimiter, separator, regex=True)
    _refuse_long_rows(grid, usual, label, separator)
    return grid, separator


def _widths(text: str, delimiter: str, label: str) -> list[int]:
    """Return the number of fields in each of the first rows that are not empty, however long they are."""
    lines = _FIRST_LINES.match(text)
    end = text.find("\n", max(_SAMPLE_CHARACTERS, lines.end() if lines else 0))
    sample = f"{text[:end] if end > 0 else text}\n".encode(errors="replace")
    narrow, wider = _parse(_without_padding(sample, delimiter), delimiter, 1, label)
    widths = [1 if cell else 0 for cell in narrow[0][:_SAMPLE_ROWS].to_pylist()]
    for row in wider[:_SAMPLE_ROWS]:
        widths.insert(row.number - 1, row.actual_columns)
    return [width for width in widths[:_SAMPLE_ROWS] if width] or [1]


def _likeliest_separator(text: str, label: str) -> str:
    return max(_SEPARATORS, key=lambda each: _regularity(_widths(text, each, label)))


def _regularity(widths: list[int]) -> tuple[int, int]:
    width, count = Counter(widths).most_common(1)[0]
    return (count if width > 1 else 0), width


def _without_padding(content: bytes, delimiter: str) -> pa.Buffer:
    """Drop the spaces that start a field: pyarrow takes a quote after them, as in `1, "a, b"`, for text."""
    before = rf"[\n\x{ord(delimiter):02x}]"
    if not content.startswith(b" ") and not re.search(f" (?<={before} )".encode(), content):
        return pa.py_buffer(content)
    # A quoted field is matched whole, so that the spaces inside it stay.
    field = rf'(^|{before})(?: *((?:"[^"]*")+)| +)'
    return pc.replace_substring_regex(pa.array([content], pa.large_binary()), field, r"\1\2")[0].as_buffer()


def _parse(
    content: pa.Buffer, delimiter: str, width: int, label: str
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows that have `width` fields or are empty, and the others, unparsed."""
    names = [str(position) for position in range(width)]
    odd: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
    )
    # Small blocks save memory, but a row must fit in one, and a cell may hold a whole picture.
    for block in (_BLOCK_BYTES, min(len(content), _LARGEST_BLOCK)):
        odd.clear()
        # With threads, pyarrow does not number the rows that it sets aside.
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=block, column_names=names)
        with contextlib.suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, as_text), odd
    raise InputError(f"{label} is not valid CSV. Check its quotes and separators.")


def _with_odd_rows(body: pa.Table, odd: list[pyarrow.csv.InvalidRow], delimiter: str, label: str) -> pa.Table:
    """Put titles, short rows and long rows back in their places, all filled up to one width."""
    width = max(body.num_columns, *(row.actual_columns for row in odd))
    filled = "".join(f"{row.text}{delimiter * (width - row.actual_columns)}\n" for row in odd)
    others, _ = _parse(pa.py_buffer(filled.encode()), delimiter, width, label)
    for name in others.column_names[body.num_columns :]:
        body = body.append_column(name, pa.repeat(pa.scalar("", pa.large_string()), body.num_rows))
    places = np.array([row.number - 1 for row in odd]) - np.arange(len(odd))
    order = np.insert(np.arange(body.num_rows), places, body.num_rows + np.arange(len(odd)))
    rows = pa.concat_tables([body, others])
    if len(odd) > _FEW_ODD_ROWS:
        return rows.take(order)
    runs = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)  # slices copy nothing
    return pa.concat_tables(rows.slice(run[0], len(run)) for run in runs)


def _too_many_fields(label: str, row: int, usual: int, separator: str) -> InputError:
    return InputError(
        f"{label}, row {row}: there are more than the {usual} fields of the other rows. "
        f"Put quotes around a value that holds {separator!r}."
    )


def _refuse_long_rows(grid: pd.DataFrame, usual: int, label: str, separator: str) -> None:
    """A separator that was typed in a cell without quotes shifts the rest of its row."""
    spills = np.flatnonzero((grid.iloc[:, usual:] != "").any(axis=1))
    if len(spills) and usual > 1 and (grid.iloc[: spills[0], :usual] != "").all(axis=1).any():
        raise _too_many_fields(label, spills[0] + 1, usual, separator)
