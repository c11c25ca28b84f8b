"""Reads a table from JSON Lines, or from a JSON array of records."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
from pydantic_core import from_json

from naim_ray.data.code_cells import is_spark_vector
from naim_ray.data.tables.text import key, tidy
from naim_ray.errors import InputError

_DTYPES = {"integer": "Int64", "floating": "Float64", "mixed-integer-float": "Float64", "string": "string"}
_SURROGATES = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
"""The pattern's group matches half of an emoji, which is left where JavaScript or Java cuts a text short."""
_PLACE = re.compile(r" at line (\d+) column \d+$")


def _records(text: str, label: str) -> Iterator[tuple[int, Any]]:
    """Yield each record with its line number, or with its place in the array."""
    line, text = 0, _SURROGATES.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(from_json(text), 1)
            return
        for line, content in enumerate(text.split("\n")):
            if content.strip():
                yield line + 1, from_json(content)
    except ValueError as error:
        problem, within, *_ = *_PLACE.split(str(error)), "1"
        problem = problem.replace("recursion limit exceeded", "it is nested too deeply")
        raise InputError(
            f"{label}, line {line + int(within)}, is not valid JSON: {problem}. "
            "A table has one object on each line, or is one array of objects."
        ) from None


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and not {"bytes", "path"} <= value.keys() and not is_spark_vector(value):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _typed(values: pd.Series) -> pd.Series:
    """Return the column in a nullable type. Unlike `convert_dtypes`, this keeps every digit of a long id."""
    if dtype := _DTYPES.get(pd.api.types.infer_dtype(values)):
        with contextlib.suppress(OverflowError, TypeError):  # beyond 64 bits
            return pd.Series(values.where(values.notna(), None).tolist(), values.index, dtype)
    return values


def read_json_table(text: str, label: str) -> pd.DataFrame:
    """Return a frame with a column for each field. The field `b` of an object `a` is named `a.b`."""
    rows = {}
    for number, record in _records(text, label):
        if not isinstance(record, dict):
            raise InputError(
                f'{label}, row {number}: each row must be a JSON object, such as {{"price": 12}}.'
            )
        rows[number] = dict(_flat(record))
    cells = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
    columns: dict[str, pd.Series] = {}
    first_spelling: dict[str, str] = {}
    for name, values in cells.items():
        known = first_spelling.setdefault(key(name), tidy(name))
        if known in columns and not (columns[known].notna() & values.notna()).any():
            columns[known] = columns[known].where(values.isna(), values)  # one field, spelled in two ways
        else:
            columns[tidy(name)] = values
    if len(cells) == 1 and any(name.endswith(".0") for name in columns):
        raise InputError(f'{label} is JSON by column. Write it by row: orient="records" in pandas.')
    return pd.DataFrame({name: _typed(values) for name, values in columns.items()})
