"""Reads CSV and TSV text into a grid of text cells, with the standard library's `csv` module."""

import csv
import re
from collections.abc import Iterator
from itertools import dropwhile, islice, zip_longest
from statistics import mode

import pandas as pd
import pyarrow as pa

from naim_ray.errors import InputError

_SEPARATORS = ",;\t|"
_SAMPLE_ROWS, _BATCH_ROWS = 200, 512
_QUOTE_ACROSS_TAB_OR_LINE = re.compile(r'(?<![^\t\n]) *"(?:[^"\t\n]|"")*[\t\n]')


def read_grid(text: str, label: str, separator: str | None, warnings: list[str]) -> tuple[pd.DataFrame, str]:
    """Return the cells of a file, with "" for an empty one, and the separator between them.

    A quoted cell may hold line breaks, so the grid's rows are those of a spreadsheet and not the file's lines.
    """
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        raise InputError(f"{label} holds JSON. Its name must end in .jsonl or .json.")
    if stated := re.match(r'"?sep=(.)"?(?=\n)', text):  # Excel's way to name the separator
        text, separator = text[stated.end() :], separator or stated[1]
    text += "\n"
    separator = separator or max(_SEPARATORS, key=lambda each: _regularity(_widths(text, each)))
    text, has_quoting = _settle_quotes(text, separator, label, warnings)
    widths = _widths(text, separator, has_quoting)
    usual, widest = mode(widths), max(widths) + 1

    def too_many_fields(row: int) -> InputError:
        return InputError(
            f"{label}, row {row}: there are more than the {usual} fields of the other rows. "
            f"Put quotes around a value that holds {separator!r}."
        )

    rows, batches = _rows(text, separator, has_quoting), list[pa.Table]()
    while batch := list(islice(rows, _BATCH_ROWS)):  # Python's strings take far more memory than Arrow's do
        if too_long := [number for number, row in enumerate(batch, 1) if len(row) > widest]:
            raise too_many_fields(len(batches) * _BATCH_ROWS + too_long[0])
        columns = enumerate(zip_longest(*batch))
        batches.append(pa.table({str(place): pa.array(cells, pa.large_string()) for place, cells in columns}))
    grid = pa.concat_tables(batches, promote_options="default").to_pandas().fillna("")
    # Below a complete row, a cell beyond the usual width means that a value holds an unquoted separator.
    shifted = grid.index[(grid.iloc[:, usual:] != "").any(axis=1)]
    if len(shifted) and usual > 1 and (grid.iloc[: shifted[0], :usual] != "").all(axis=1).any():
        raise too_many_fields(shifted[0] + 1)
    return grid, separator


def _rows(text: str, separator: str, has_quoting: bool) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)  # a cell may hold a whole picture
    lines = (line[0] for line in re.finditer(r".*\n", text))
    quoting = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
    rows = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)  # type: ignore[arg-type]
    return (row or [""] for row in rows)


def _widths(text: str, separator: str, has_quoting: bool = True) -> list[int]:
    """Return the number of fields in each of the first rows that are not empty."""
    return [len(row) for row in islice(_rows(text, separator, has_quoting), _SAMPLE_ROWS) if row != [""]] or [
        1
    ]


def _regularity(widths: list[int]) -> tuple[int, int]:
    """Return a sort key that prefers the separator which splits the most rows into equally many fields."""
    usual = mode(widths)
    return (widths.count(usual) if usual > 1 else 0), usual


def _first_misquoted_row(text: str, separator: str, lenient: bool = False) -> int | None:
    """Return the number of the first row whose quotes break RFC 4180, or None if there is none.

    With `lenient`, a field within one line may go on after its closing quote, as `"Heroes" live` does.
    """
    mark = re.escape(separator)
    forms = [r'(?:"[^"]*")+ *', rf'[^" {mark}\n][^{mark}\n]*']
    if lenient:
        forms.append(rf'(?:"[^"\n]*")+[^"{mark}\n][^{mark}\n]*')
    field = f" *(?:{'|'.join(forms)})?"
    row, number, position = re.compile(rf"(?>{field}{mark})*{field}\n"), 1, 0
    while found := row.match(text, position):
        number, position = number + 1, found.end()
    return number if position < len(text) else None


def _settle_quotes(text: str, separator: str, label: str, warnings: list[str]) -> tuple[str, bool]:
    """Return the text to parse, and whether its quotes enclose fields. Refuse a quote that is never closed."""
    if '"' not in text:
        return text, True
    if '\\"' in text and _first_misquoted_row(text, separator):  # Spark and MySQL write an inner quote as \"
        unescaped = re.sub(r'\\([\\"])', lambda found: '""' if found[1] == '"' else "\\", text)
        if not _first_misquoted_row(unescaped, separator):
            return unescaped, True
    bad_row = _first_misquoted_row(text, separator, lenient=True)
    # Many programs write TSV with no quoting, where two stray quotes can look like a pair.
    if separator == "\t" and (bad_row or _QUOTE_ACROSS_TAB_OR_LINE.search(text)):
        tabs = (line.count("\t") for line in text.split("\n") if line.strip())
        if len(set(dropwhile(lambda count: count == 0, tabs))) == 1:  # titles above the header have none
            warnings.append(
                f"{label} has a whole row on each line and stray quotes, so its quotes are read as text."
            )
            return text, False
    if bad_row:
        raise InputError(
            f"{label} is not valid CSV: a quote in row {bad_row} is never closed. "
            'Put quotes around that whole value, and write a quote inside it twice ("").'
        )
    return text, True
