"""Periods, timestamps, durations and times of day are read as quantities, however they are stored."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from naim_ray.data.config import DataConfig
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.schema import Schema, infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError

JANUARY, JULY = 19723, 19905  # the first of each in 2024; both are Mondays
STARTS = pd.to_datetime(["2024-01-01", "2024-07-01"])


def read(cells):
    frame = pd.DataFrame({"a": cells})
    schema = infer_schema(frame)
    return schema.columns[0], schema.encode(frame)[:, 0]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01", "2024-07"],
        ["2024/1", "2024M07"],
        ["01/2024", "7-2024"],
        ["Jan 2024", "July 2024"],
        ["2024-Jan", "2024 July"],
        ["Jan-24", "Jul '24"],
        ["2024Q1", "2024-Q3"],
        ["Q1 2024", "3Q2024"],
        ["2024H1", "H2 2024"],
        ["2024-W01", "2024W27"],
        ["2024-01-01/2024-01-07", "2024-07-01/2024-07-07"],
        ["2024-01-01 01:00:00+01", "2024-07-01 02:00:00.000+02"],
        ["2024-01-01 01:00 CET", "2024-06-30 8:00 PM EDT"],
        ["2024-01-01T01:00+01:00[Europe/Paris]", "20240701T000000Z"],
        ["Mon, 01 Jan 2024 00:00:00 GMT", "Mon Jul 01 00:00:00 +0000 2024"],
        ["Mon Jan 01 2024 01:00:00 GMT+0100 (Central European Time)", "2024-07-01 00:00:00,000"],
        [dt.date(2024, 1, 1), dt.datetime(2024, 7, 1)],
        *(STARTS.to_period(each) for each in "DWMQ"),
        *(STARTS.as_unit(each) for each in ("s", "ns")),
        STARTS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.array(STARTS.date, pd.ArrowDtype(pa.date32())),
    ],
    ids=str,
)
def test_a_period_or_timestamp_is_the_date_on_which_it_starts(cells):
    column, values = read(cells)
    assert (column.kind, values.tolist()) == ("date", [JANUARY, JULY])


@pytest.mark.parametrize(
    ("cells", "unit", "expected"),
    [
        *((pd.to_timedelta([36, 72, None], "h").as_unit(u), "days", [1.5, 3, np.nan]) for u in ("s", "ns")),
        (
            pd.array([dt.timedelta(seconds=90), None], pd.ArrowDtype(pa.duration("ms"))),
            "minutes",
            [1.5, np.nan],
        ),
        (pd.Series([dt.timedelta(hours=36), dt.timedelta(hours=-36)], dtype=object), "days", [1.5, -1.5]),
        (["1 days 12:00:00", "-2 days +12:00:00", "NaT"], "days", [1.5, -1.5, np.nan]),
        (["P1DT12H", "P2W"], "days", [1.5, 14]),
        (["3 days", "1 day", "1,250.5 days"], "days", [3, 1, 1250.5]),
        (["36 hours", "2 weeks", "3 days"], "days", [1.5, 14, 3]),
        (["1h 30m", "2 hrs 15 mins", "45min"], "hours", [1.5, 2.25, 0.75]),
        ([dt.time(9, 30), dt.time(18)], "hours", [9.5, 18]),
        (["09:30", "6:00 PM", "12:15 am", "3pm"], "hours", [9.5, 18, 0.25, 15]),
        (["59:30", "1:02:15"], "minutes", [59.5, 62.25]),
    ],
    ids=str,
)
def test_a_duration_or_time_of_day_is_a_number_with_a_unit(cells, unit, expected):
    column, values = read(cells)
    assert (column.kind, column.unit) == ("numeric", unit)
    np.testing.assert_allclose(values, expected)


@pytest.mark.parametrize(
    "cells", [["2D", "3D"], ["80s", "90s"], ["16:9", "16:10"], ["2019-20", "2020-21"], ["Q1", "Q2"]]
)
def test_labels_that_only_resemble_times_stay_categories(cells):
    assert read(cells)[0].kind == "categorical"


@pytest.mark.parametrize("cell", [pd.Timedelta(hours=36), "1 days 12:00:00", "36 h", "36:00:00", 1.5, "1.5"])
def test_a_model_reads_any_duration_in_its_own_unit(cell):
    schema = infer_schema(pd.DataFrame({"a": pd.to_timedelta([1, 5], "D")}))
    assert schema.encode(pd.DataFrame({"a": [cell]})).tolist() == [[1.5]]


def test_a_duration_is_refused_where_training_had_numbers_of_no_known_unit():
    with pytest.raises(InputError, match="not a number"):
        infer_schema(pd.DataFrame({"a": [60, 90]})).encode(pd.DataFrame({"a": [pd.Timedelta(hours=1)]}))


def test_a_word_among_months_is_named():
    table = Table.of(pd.DataFrame({"a": [f"2024-{month:02}" for month in range(1, 13)] * 3 + ["soon"]}))
    assert infer_schema(table).columns[0].kind == "categorical"
    assert table.warnings == ['"a" is read as categories, because it holds "soon".']


def test_months_that_a_model_stores_as_categories_stay_categories():
    schema = Schema(columns=(Column(name="a", kind="categorical", levels=("2024-01", "2024-07")),))
    assert schema.encode(pd.DataFrame({"a": ["2024-07", "2024-08"]})).tolist() == [[1], [-1]]


def test_parquet_keeps_periods_durations_and_times(tmp_path):
    spans, opens = pd.to_timedelta([1, 2], "D"), [dt.time(9, 30), dt.time(18)]
    pd.DataFrame({"a": STARTS.to_period("M"), "b": spans, "c": opens}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert infer_schema(table).encode(table).tolist() == [[JANUARY, 1, 9.5], [JULY, 2, 18]]
    as_numbers = Schema(columns=(Column(name="a", kind="numeric"),))
    assert as_numbers.encode(table).tolist() == [[648], [654]]  # months since 1970


@pytest.mark.parametrize(("features", "warned"), [(None, True), (["a", "b"], False)])
def test_the_column_that_splits_by_time_is_a_feature_or_is_said_not_to_be(features, warned):
    table = Table.of(pd.DataFrame({"a": STARTS, "b": [1, 2]}), DataConfig(time="a", features=features))
    assert [column.name for column in infer_schema(table).columns] == (["b"] if warned else ["a", "b"])
    assert any('"a" splits the rows and is not a feature' in each for each in table.warnings) == warned
