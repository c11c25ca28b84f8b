import gzip
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.schema import infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.writers import write_table
from naim_ray.errors import InputError

CLEAN = """city,price,share,listed,pool
Malmö,1250.5,0.25,2026-03-04,true
NA,900,0.5,2026-03-25,false
Malmö,22000.75,,2026-11-14,true
None,1.125,0.125,2025-01-02,false
"""
VALUES = np.array(
    [
        [0, 1250.5, 0.25, 20516, 1],
        [1, 900, 0.5, 20537, 0],
        [0, 22000.75, np.nan, 20771, 1],
        [2, 1.125, 0.125, 20090, 0],
    ]
)
HEADER, ROWS = CLEAN.split("\n", 1)
FRAME = pd.DataFrame([line.split(",") for line in ROWS.splitlines()], columns=HEADER.split(","))


def with_cells(sep=",", **columns):
    return FRAME.assign(**columns).to_csv(index=False, sep=sep)


SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces before quotes": FRAME.assign(note="a, b").to_csv(index=False).replace(",", ", "),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "stated separator beyond ASCII": "sep=§\n" + CLEAN.replace(",", "§"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "stated separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title rows": "Listings\nExported:,2026-01-01\n\n" + CLEAN,
    "group names": "Place,Money,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n,,,,\n   \nNA") + "\n\n",
    "units row": f"{HEADER}\n,USD,ratio,,\n{ROWS}",
    "one unit": f"{HEADER}\n,$,-,,\n{ROWS}",
    "a date format": f"{HEADER}\n,,,yyyy-mm-dd,\n{ROWS}",
    "totals row": CLEAN + "Total,24152.375,,,\n",
    "joined files": CLEAN.replace("\nNone", f"\n{HEADER}\nNone"),
    "spaces and case": " CITY , Price,share ,listed,POOL\n" + ROWS.replace("\nMalmö", "\n MALMO\u0308 "),
    "prices": with_cells(price=["$1,250.50", "$900.00", "$22,000.75", "$1.125"]),
    "european prices": with_cells(";", price=["1.250,5 €", "900 €", "22\u00a0000,75 €", "1,125 €"]),
    "percentages": with_cells(share=["25%", "50 %", "n/a", "12.5%"]),
    "t and f": with_cells(pool=["t", "f", "T", "f"]),
    "day first": with_cells(listed=["04/03/2026", "25/03/2026", "14/11/2026", "02/01/2025"]),
    "month first": with_cells(listed=["3/4/26", "3/25/26", "11/14/26", "1/2/25"]),
    "month names": with_cells(listed=["4 Mar 2026", "March 25, 2026", "14-Nov-2026", "02.01.2025"]),
    "reordered and extra": FRAME.iloc[:, ::-1].assign(note="two\nlines").to_csv(index=False),
}


def read(tmp_path, content, name="t.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, DataConfig(**settings))


def values(table):
    return infer_schema(table, list(FRAME)).encode(table)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_values_in_training_and_in_prediction(tmp_path, spelling):
    trained = infer_schema(read(tmp_path, CLEAN, "clean.csv"))
    assert trained.columns[0].levels == ("Malmö", "NA", "None")
    np.testing.assert_array_equal(values(read(tmp_path, SPELLINGS[spelling])), VALUES)
    np.testing.assert_array_equal(trained.encode(read(tmp_path, SPELLINGS[spelling])), VALUES)


def test_gzip_workbooks_and_parquet_parts_give_the_clean_values(tmp_path):
    typed = FRAME.assign(
        price=VALUES[:, 1], share=VALUES[:, 2], pool=VALUES[:, 4] == 1, listed=pd.to_datetime(FRAME["listed"])
    )
    with pd.ExcelWriter(tmp_path / "t.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Notes": ["read me"]}).to_excel(book, sheet_name="Notes", index=False)
        typed.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for number, part in enumerate((typed[:2], typed[2:3].assign(share=None), typed[3:])):
        part.to_parquet(tmp_path / "parts" / f"part-{number}.parquet")
    zipped = read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz")
    for table in (zipped, read_table(tmp_path / "t.XLSX"), read_table(tmp_path / "parts")):
        np.testing.assert_array_equal(values(table), VALUES)


@pytest.mark.parametrize(
    ("content", "setting", "readings"),
    [
        ('a\n"1,250"\n"2,500"\n', "decimal", {".": 1250, ",": 1.25}),
        ("a;b\n1.250;x\n2.500;y\n", "decimal", {".": 1.25, ",": 1250}),
        ("a\n03/04/2026\n05/06/2026\n", "date_order", {"dmy": 20546, "mdy": 20516}),
    ],
)
def test_an_ambiguous_cell_is_named_with_the_setting_that_settles_it(tmp_path, content, setting, readings):
    with pytest.raises(InputError, match=rf't\.csv, row 2: "a" is .*data\.{setting}='):
        infer_schema(read(tmp_path, content))
    for value, expected in readings.items():
        table = read(tmp_path, content, **{setting: value})
        assert infer_schema(table).encode(table)[0, 0] == expected


def test_one_row_is_read_by_the_conventions_of_the_training_table(tmp_path):
    schema = infer_schema(read(tmp_path, 'a,d\n"1,250.50",25/03/2026\n900,01/02/2026\n'))
    assert schema.encode(pd.DataFrame({"a": ["2,500"], "d": ["03/04/2026"]})).tolist() == [[2500, 20546]]


def test_a_stored_number_keeps_its_value_among_texts_with_decimal_commas():
    cells = Table.of(pd.DataFrame({"a": [1.125, "2,5", None]})).cells("a")
    np.testing.assert_array_equal(cells.numbers(), [1.125, 2.5, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", 'two columns are named "a"'),
        ("1,2\n3,4\n", "numbers where the column names should be"),
        ("a,b\n1,x\n2,Lund, S\n3,y\n", "row 3: there are more than the 2 fields"),
        ("a,b\n" + "1,x\n" * 300 + "2,Lund, S, E\n", "302"),
        ('a,b\n1,"x\n2,y\n', "not valid CSV: a quote in row 2"),
        ('a,b\n1,x\n"2,y\n3,z', "not valid CSV: a quote in row 3"),
        ("a\n1.5\ninf\n", 'row 3: "a" is "inf", which is infinite'),
        ("a\n$5\n$7\n€6\n", r'row 4: .* while other rows are in "\$"'),
        ("a\n" + "".join(f"{i}\n" for i in range(30)) + "about 12\n", 'row 32: "a" is "about 12"'),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        infer_schema(read(tmp_path, content))


def test_rows_of_any_width_keep_their_place_their_number_and_their_spelling(tmp_path):
    table = read(tmp_path, 'Title\n\na,b,c\n01,"x,\r\n y",1.10\n2\n\n3, y,z,\n4,"q""",\n5," w",6\n7,8')
    assert table.frame.T.to_dict("list") == {
        4: ["01", "x,\n y", "1.10"],
        5: ["2", "", ""],
        7: ["3", "y", "z"],
        8: ["4", 'q"', ""],
        9: ["5", " w", "6"],
        10: ["7", "8", ""],
    }


@pytest.mark.parametrize("long_cell", [10, 3_000_000])
def test_a_long_file_keeps_its_row_numbers_whatever_the_length_of_a_cell(tmp_path, long_cell):
    rows = "".join(f'{row},"two\nlines",x\n' if row % 7 else f"{row},y\n" for row in range(2, 150_000))
    frame = read(tmp_path, f"a,b,c\n{rows}150000,{'z' * long_cell},x\n").frame
    assert frame["a"].astype(int).tolist() == list(frame.index) == list(range(2, 150_001))
    assert len(frame["b"].iloc[-1]) == long_cell


def test_long_ids_keep_every_digit_and_are_set_aside_with_free_text(tmp_path):
    ids = [str(1234567890123456700 + row) for row in range(40)]
    texts = [f"a lovely flat with {row} rooms" for row in range(40)]
    frame = pd.DataFrame({"listing": ids, "host_id": range(40), "about": texts, "size": np.arange(40) * 1.5})
    table = read(tmp_path, frame.to_csv(index=False))
    assert [column.name for column in infer_schema(table).columns] == ["size"]
    assert [warning.split('"')[1] for warning in table.warnings] == ["listing", "host_id", "about"]
    assert list(table.cells("listing").keys()) == ids


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_amounts_survive_any_grouping_and_decimal_mark(cents, marks):
    spelled = [f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents]
    assert Table.of(pd.DataFrame({"a": spelled})).cells("a").numbers().tolist() == [
        each / 100 for each in cents
    ]


def test_text_that_a_spreadsheet_would_run_is_written_as_text(tmp_path):
    write_table(
        tmp_path / "out.csv", [pd.DataFrame({"=name": ["=1+1", "-5", "@x", "-2+3"], "n": [-1.0] * 4})]
    )
    assert (tmp_path / "out.csv").read_text() == "'=name,n\n'=1+1,-1.0\n-5,-1.0\n'@x,-1.0\n'-2+3,-1.0\n"


def test_the_published_airbnb_file_is_read_as_it_is_meant(shared):
    table = read_table(shared / "data/airbnb/listings.csv.gz")
    kinds = {column.name: column.kind for column in infer_schema(table).columns}
    names = ("price", "host_is_superhost", "host_since", "bathrooms_text")
    assert [kinds[name] for name in names] == ["numeric", "boolean", "date", "categorical"]
    assert "id" not in kinds
    assert table.cells("host_acceptance_rate").numbers()[:2].tolist() == [1, 0.15]
    assert np.nanmax(table.cells("price").numbers()) > 10_000


@pytest.mark.parametrize("name", ["t.jsonl", "t.NDJSON", "t.jsonl.gz", "t.json"])
def test_json_gives_the_clean_values(tmp_path, name):
    typed = FRAME.assign(price=VALUES[:, 1], share=VALUES[:, 2], pool=VALUES[:, 4] == 1)
    typed.to_json(tmp_path / name, orient="records", lines=name != "t.json")
    np.testing.assert_array_equal(values(read_table(tmp_path / name)), VALUES)


def test_json_records_may_be_nested_and_lack_fields(tmp_path):
    lines = (
        '{"host": 1234567890123456701, "room": {"size": 1.125}, "tags": ["a"]}\n\n{"room": {"size": "2"}}\n'
    )
    table = read(tmp_path, lines, "t.jsonl", group="host")
    assert infer_schema(table).encode(table).tolist() == [[1.125], [2]]
    assert list(table.cells("host").keys()) == ["1234567890123456701", ""]
    assert (table.names[1], table.where(1)) == ("room.size", "t.jsonl, row 3")
    assert table.warnings == ['"tags" is set aside: it holds lists, records or pictures.']


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"a": 1}\n{"a": 2', "t.jsonl", "line 2, is not valid JSON"),
        ('{"a": 1}\n3\n', "t.jsonl", "row 2: each row must be a JSON object"),
        ('{"a": {"0": 1, "1": 2}}', "t.json", 'orient="records"'),
        ('{"a": 1, "b": 2}\n', "t.txt", "holds JSON"),
    ],
)
def test_json_that_is_no_table_is_refused_with_its_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


@pytest.mark.parametrize("first", ["Malmö,unknown,,,", ",,,Mar 2026,", ",USD 12,USD 3,,"])
def test_a_sparse_first_row_of_data_is_no_row_of_units(tmp_path, first):
    assert len(read(tmp_path, f"{HEADER}\n{first}\n{ROWS}")) == 5


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    pd.DataFrame({"größe": np.arange(40) % 7, "y": np.arange(40) / 3}).to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "naim_ray.cli", "check", "--table", tmp_path / "t.csv", "--target", "y"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert done.returncode == 0 and rb"gr\xf6\xdfe" in done.stdout
