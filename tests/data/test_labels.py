"""Distinct labels stay apart, and one label is recognised however it has been respelled."""

import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from naim_ray.data.config import DataConfig
from naim_ray.data.splits.groups import group_rows
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.schema import Schema, infer_schema
from naim_ray.data.tables.table import Table

LONG = [1234567890123456701, 1234567890123456702]


def table_of(cells, **settings):
    return Table.of(pd.DataFrame({"a": cells}), DataConfig(**settings))


def encoded(levels, cells):
    table = table_of(cells)
    schema = Schema(columns=(Column(name="a", kind="categorical", levels=levels),))
    return schema.encode(table)[:, 0].tolist(), table.warnings


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (("01", "02"), [1, 2]),
        (("01", "02"), [1.0, 2.0]),
        (("1", "2"), ["001", "+2"]),
        (("1.50", "2.25"), [1.5, 2.25]),
        (("0.1", "0.7"), np.float32([0.1, 0.7])),
        (("0", "1"), [False, True]),
        (("no", "yes", "maybe"), [False, True]),
        (("False", "True"), [0, 1]),
        (("2024-01-05", "2024-02-05"), pd.to_datetime(["2024-01-05", "2024-02-05"])),
        (("05/01/2024", "25/02/2024"), ["2024-01-05", "2024-02-25"]),
        (("1 days 00:00:00", "2 days 00:00:00"), ["1 day", "48:00:00"]),
        (("1234567890123456789", "2234567890123456789"), [1234567890123456789.0, 2234567890123456789.0]),
    ],
    ids=str,
)
def test_a_respelled_value_finds_its_level(levels, cells):
    assert encoded(levels, cells) == ([0, 1], [])


@pytest.mark.parametrize(
    ("levels", "cell"),
    [
        (("F", "M"), 0),
        (("01.1", "01.2"), "01.10"),
        ((str(LONG[0]),), LONG[1]),
        (("01/02/2024",), "2024-02-01"),
    ],
)
def test_a_value_that_only_resembles_a_level_is_unseen(levels, cell):
    assert encoded(levels, [cell])[0] == [UNSEEN]


def test_a_match_that_may_be_wrong_is_told():
    assert "cannot be told apart" in encoded(("1.1", "1.10", "1.2"), [1.1, 1.2])[1][0]
    assert encoded(("1.1", "1.2"), ["1.10"]) == (
        [0],
        ['In "a", "1.10" is read as the category "1.1", the same number.'],
    )


def test_a_code_that_only_the_test_rows_hold_is_unseen():
    table = table_of(["1.1", "1.2", "1.10"], categorical=["a"])
    narrowed = infer_schema(table).seen_in(table.take(slice(2)))
    assert narrowed.encode(table)[:, 0].tolist() == [0, 1, UNSEEN]


@pytest.mark.parametrize("word", ["None", "NA"])
def test_a_category_that_pandas_reads_as_null_means_the_same_either_way(word):
    text = f"a\nBrick\n{word}\n"
    whole, nulled = pd.read_csv(io.StringIO(text), keep_default_na=False), pd.read_csv(io.StringIO(text))
    table = Table.of(nulled)
    assert infer_schema(whole).encode(table)[:, 0].tolist() == [0, 1]
    assert f'read as "{word}"' in table.warnings[0]
    np.testing.assert_array_equal(infer_schema(nulled).encode(whole)[:, 0], [0, np.nan])
    assert np.isnan(infer_schema(whole).encode(table_of([""]))).all()


def test_nulls_stay_missing_and_are_told_where_training_had_empty_cells_too():
    table = table_of(["Brick", None])
    np.testing.assert_array_equal(
        infer_schema(table_of(["Brick", "None", ""])).encode(table)[:, 0], [0, np.nan]
    )
    assert "keep_default_na=False" in table.warnings[0]


@pytest.mark.parametrize(
    ("labels", "kind", "settings", "warned"),
    [
        (["Polish", "polish"], "category", {}, False),
        (["Polish", "polish"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string())), {}, False),
        (["250", "250.0", "250.00"], None, {"verbatim": ["a"]}, False),
        (["AA", "Aa", "aa"], None, {}, True),
        (["01.1", "01.10", "02.1"], None, {}, True),
        (["3.1", "3.10", "3.9"], object, {}, True),
        (["1", "01", "001"], None, {}, True),
        (["f", "n", "t"], None, {}, False),
        (LONG, None, {}, False),
        (list(map(str, LONG)), None, {}, False),
    ],
    ids=str,
)
@pytest.mark.parametrize("role", ["feature", "target"])
def test_distinct_labels_stay_apart(labels, kind, settings, warned, role):
    table = table_of(pd.Series(labels * 20, dtype=kind), target="a" if role == "target" else None, **settings)
    schema = infer_schema(table)
    column = schema.target or schema.columns[0]
    indices = schema.targets(table) if schema.target else schema.encode(table)[:, 0]
    assert [column.levels[int(index)] for index in indices] == list(map(str, labels)) * 20
    assert bool(table.warnings) == warned


@pytest.mark.parametrize(("strays", "warned"), [(1, False), (50, True)])
def test_words_that_differ_in_case_are_one_label_with_a_warning_if_many_rows_do(strays, warned):
    table = table_of(["Lund"] * 200 + ["LUND"] * strays + ["Malmö"] * 50)
    assert infer_schema(table).columns[0].levels == ("Lund", "Malmö")
    assert any("data.verbatim" in warning for warning in table.warnings) == warned


def test_measurements_that_two_programs_wrote_stay_numbers():
    table = table_of(["1", "1.5", "2", "2.5", "1.00", "1.50", "2.00", "2.50"] * 5)
    assert infer_schema(table).columns[0].kind == "numeric"
    assert "read as one number" in table.warnings[0]


@pytest.mark.parametrize(
    ("ids", "settings", "groups", "warning"),
    [
        (["x7Kq", "X7kQ"], {}, 1, "data.verbatim"),
        (["x7Kq", "X7kQ"], {"verbatim": ["a"]}, 2, ""),
        (LONG, {}, 2, ""),
        (np.array(LONG, dtype=float), {}, 1, "lost its last digits"),
    ],
)
def test_groups_stay_apart_or_their_merging_draws_a_warning(ids, settings, groups, warning):
    table = table_of(ids, group="a", **settings)
    infer_schema(table)
    assert len(set(group_rows(table))) == groups
    assert [warning in each for each in table.warnings] == [True] * bool(warning)


def test_a_model_that_merged_cases_goes_on_merging_them():
    assert encoded(("AA", "bb"), pd.Categorical(["AA", "Aa", "aa", "BB"]))[0] == [0, 0, 0, 1]


def test_an_ordinary_column_dumps_only_the_fields_that_stored_fits_are_named_after():
    [column] = infer_schema(table_of(["x", "y"])).columns
    assert column.model_dump() == {"name": "a", "kind": "categorical", "levels": ("x", "y")}
    [ordered] = infer_schema(table_of(pd.Categorical(["x", "y"], ["y", "z", "x"], ordered=True))).columns
    assert Column.parse(ordered.model_dump()) == Column(
        name="a", kind="categorical", levels=("y", "x"), ordered=True
    )


def test_a_pickle_that_lacks_the_newer_fields_still_reads_tables():
    column = Column(name="a", kind="categorical", levels=("x", "y"))
    for name in ("unit", "ordered", "verbatim"):
        del column.__dict__[name]
    schema = Schema(columns=(pickle.loads(pickle.dumps(column)),))
    assert schema.encode(table_of(["Y"])).tolist() == [[1]]
