"""A cell's value depends neither on the rows beside it nor on the type that stores it."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.schema import Schema, infer_schema
from naim_ray.errors import InputError

MOMENTS = pd.to_datetime(["2026-03-04", "1969-12-31 18:00", None], format="mixed")
NUMBER, DATE = {"kind": "numeric"}, {"kind": "date"}
BOOLEAN = {"kind": "boolean", "levels": ("false", "true")}
TOWN = {"kind": "categorical", "levels": ("1", "1.1", "Lund")}
NAN = np.nan


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        *(
            (NUMBER, pd.array([1.125, -2.5, NAN], dtype=dtype), [1.125, -2.5, NAN])
            for dtype in ("float64", "float32", "Float64", "double[pyarrow]", object)
        ),
        (NUMBER, pd.array([1, None], dtype="Int64"), [1, NAN]),
        (NUMBER, ["1.125", "2.5", "01", "", "n/a", "$3", None], [1.125, 2.5, 1, NAN, NAN, 3, NAN]),
        (NUMBER, pd.array([1.125, "2.5", 3, True, pd.NA], dtype=object), [1.125, 2.5, 3, 1, NAN]),
        (NUMBER | {"unit": "hours"}, ["1.5", "90 min", "1:30"], [1.5] * 3),
        (BOOLEAN, np.array([0.0, 1.0, NAN]), [0, 1, NAN]),
        (BOOLEAN, pd.array([True, False, None], dtype="boolean"), [1, 0, NAN]),
        (BOOLEAN, ["t", "No", " yes", "1", "0.0", ""], [1, 0, 1, 1, 0, NAN]),
        (DATE, MOMENTS, [20516, -0.25, NAN]),
        (DATE, MOMENTS.as_unit("s").tz_localize("UTC").tz_convert("Asia/Tokyo"), [20516, -0.25, NAN]),
        (DATE, pd.array([date(2026, 3, 4), datetime(2026, 3, 4, 12)], dtype=object), [20516, 20516.5]),
        (DATE, ["2026-03-04", "2026-03-04T06:00:00.0", "25/03/2026", ""], [20516, 20516.25, 20537, NAN]),
        *(
            (TOWN, pd.array(["LUND", " Lund", "Oslo", "01", "", None], dtype=dtype), [2, 2, -1, 0, NAN, NAN])
            for dtype in ("string", object, "category")
        ),
        (TOWN, np.array([1.1, 1.0, 7.0, NAN]), [1, 0, -1, NAN]),
    ],
)
def test_a_row_alone_has_the_value_that_it_has_in_its_table(column, cells, expected):
    schema, frame = Schema(columns=(Column(name="a", **column),)), pd.DataFrame({"a": cells})
    np.testing.assert_array_equal(schema.encode(frame)[:, 0], expected)
    np.testing.assert_array_equal([schema.encode(frame[i : i + 1])[0, 0] for i in frame.index], expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["2026-03-04", "", "1969-12-31"],
        ["2026-03-04 10:30", "2026-03-04T10:30:01.25", "2199-03-04 23:59:59.999999", "2026-03-04"],
        ["2026-03-04", "2026-02-30"],
        ["12", "12.0", "a  b", " a", "a b", "A B", "é", "-3.00", "a\tb", ""],
        ["1.250", "2.500", "3", "4", "2.5"],
    ],
)
def test_a_column_of_arrow_texts_equals_one_of_python_objects(texts):
    def outcome(dtype):
        frame = pd.DataFrame({"a": texts * 30}, dtype=dtype)
        try:
            schema = infer_schema(frame)
            return schema.columns, schema.encode(frame)
        except InputError as error:
            return str(error)

    np.testing.assert_equal(outcome("string"), outcome(object))
