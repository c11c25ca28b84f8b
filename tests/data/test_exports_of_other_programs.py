"""Files as Spark, polars, Delta Lake, NumPy and careless programs write them."""

import datetime
import io
import json
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from naim_ray import InputError
from naim_ray.data.blocks import Block, VectorError, vectors
from naim_ray.data.config import DataConfig
from naim_ray.data.images.cells import as_file
from naim_ray.data.images.decoding import ImageError, decode
from naim_ray.data.images.sources import ImageColumn, read_picture
from naim_ray.data.photos import PhotoColumn, listed
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.schema import infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.data.yaml_text import parse_yaml


@pytest.fixture
def read(tmp_path):
    def written_and_read(content, name="table.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, DataConfig(**settings))

    return written_and_read


@pytest.mark.parametrize(
    "titles",
    [
        ['"Heroes, live', "Low", 'a 12" single'],
        ['"Heroes', "Low", 'single, 12"'],
        ["Low", '"Heroes', "Lodger"],
    ],
)
def test_stray_quotes_in_a_tsv_file_are_text(read, titles):
    table = read("title\tyear\n" + "".join(f"{title}\t1977\n" for title in titles), "table.tsv")
    assert table.frame["title"].tolist() == titles
    assert "quotes" in table.warnings[0]


@pytest.mark.parametrize("separator", ",\t")
def test_properly_quoted_cells_keep_their_line_breaks_and_backslashes(read, separator):
    frame = pd.DataFrame({"note": ["two\nlines", 'say "hi",\tthen', "C:\\a,b\\", '\\"'], "n": list("1234")})
    table = read(frame.to_csv(sep=separator, index=False))
    assert table.frame["note"].tolist() == frame["note"].tolist() and not table.warnings


def test_a_stray_quote_in_a_csv_file_is_refused_with_its_row(read):
    with pytest.raises(InputError, match="quote in row 3"):
        read('title,year\n"a\nb",1\n"Heroes,2\nLow,3\na 12" single,4\n')


def test_a_cell_may_go_on_after_its_closing_quote(read):
    table = read('title,note\n"Heroes" live,"two\nlines" \nLow,b\n')
    assert table.frame.to_numpy().tolist() == [["Heroes live", "two\nlines "], ["Low", "b"]]


def test_quotes_that_a_backslash_escapes_are_read(read):
    table = read('title,year\n"a 12\\", live",1\n"\\"Low\\"",2\n"a,\\\\",3\n')
    assert table.frame["title"].tolist() == ['a 12", live', '"Low"', "a,\\"]


@pytest.mark.parametrize("separator", ",;")
def test_a_header_may_be_of_any_length(read, separator):
    names = [f"{'question ' * 250}{number}" for number in range(70)]
    table = read(
        pd.DataFrame(np.arange(210).reshape(3, 70), columns=names).to_csv(sep=separator, index=False)
    )
    assert table.names == names and table.frame.iloc[2, 69] == "209"


def test_one_bad_byte_spoils_only_its_own_cell_and_draws_a_warning(read):
    table = read("town,n\nMalmö,1\nUmeå,2\nLu".encode() + b"\xffnd,3\n")
    assert table.frame["town"].tolist() == ["Malmö", "Umeå", "Lu\ufffdnd"]
    assert "line 4: the byte 0xFF is not UTF-8" in table.warnings[0]
    whole = read("town,n\nMalmö,1\n".encode("windows-1252"))
    assert whole.frame["town"].tolist() == ["Malmö"] and not whole.warnings


def test_half_an_emoji_in_json_is_replaced(read):
    notes = ["cut \ud83d", "whole 😀", "\\ud83d"]
    table = read(json.dumps([{"note": note} for note in notes]), "table.json")
    assert table.frame["note"].tolist() == ["cut \ufffd", *notes[1:]]


@pytest.mark.parametrize("depth", [500, 200_000])
def test_deeply_nested_json_is_refused_with_its_line(read, depth):
    with pytest.raises(InputError, match=r"line 2.*nested too deeply"):
        read('{"a": 1}\n' + '{"a":' * depth + "1" + "}" * depth, "table.jsonl")


def test_yaml_aliases_are_refused_once_they_multiply():
    assert parse_yaml("a: &both [x, y]\nb: *both", "run.yaml") == {"a": ["x", "y"], "b": ["x", "y"]}
    doubling = "k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60))
    for text in (doubling, "a: &loop [*loop]"):
        with pytest.raises(InputError, match="aliases"):
            parse_yaml(text, "run.yaml")


def write_delta(folder, *commits):
    (folder / "_delta_log").mkdir()
    for version, actions in enumerate(commits):
        (folder / "_delta_log" / f"{version:020d}.json").write_text("\n".join(map(json.dumps, actions)))


def test_a_delta_table_has_only_the_rows_that_its_log_keeps(tmp_path):
    for price, name in enumerate(["old", "kept", "new one", "never committed"]):
        pq.write_table(pa.table({"price": [price]}), tmp_path / f"{name}.parquet")
    first = [{"add": {"path": "old.parquet"}}, {"add": {"path": "kept.parquet"}}]
    write_delta(
        tmp_path, first, [{"add": {"path": "new%20one.parquet"}}, {"remove": {"path": "old.parquet"}}]
    )
    assert read_table(tmp_path).frame["price"].tolist() == [1, 2]
    (tmp_path / "_delta_log" / f"{0:020d}.json").unlink()
    with pytest.raises(InputError, match="Delta table whose log"):
        read_table(tmp_path)


def test_tables_whose_files_hold_deleted_rows_are_refused(tmp_path):
    pq.write_table(pa.table({"price": [1]}), tmp_path / "a.parquet")
    write_delta(tmp_path, [{"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}}])
    with pytest.raises(InputError, match="deletion vectors"):
        read_table(tmp_path)
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "v1.metadata.json").write_text("{}")
    with pytest.raises(InputError, match="Iceberg"):
        read_table(tmp_path)


@pytest.mark.parametrize("writer", ["polars", "pandas"])
def test_a_partitioned_folder_has_its_keys_as_columns(tmp_path, writer):
    columns = {"price": [1.5, 2.5, 3.5], "town": ["Lund", "New York", "Umeå"], "year": [2020, 2021, 2021]}
    if writer == "polars":
        pl.DataFrame(columns).write_parquet(tmp_path / "t", partition_by=["town", "year"])
    else:
        pd.DataFrame(columns).to_parquet(tmp_path / "t", partition_cols=["town", "year"])
    table = read_table(tmp_path / "t")
    assert table.frame["town"].tolist() == columns["town"]
    assert table.cells("year").numbers().tolist() == columns["year"]


def test_int96_timestamps_reach_from_the_year_1_to_9999(tmp_path):
    moments = [datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 31)]
    stored = pa.table({"until": pa.array(moments, pa.timestamp("us"))})
    pq.write_table(stored, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    days = read_table(tmp_path / "t.parquet").cells("until").dates()
    assert days.tolist() == [(each - datetime.datetime(1970, 1, 1)).days for each in moments]


def test_parquet_bytes_are_text_if_they_can_be_and_else_are_set_aside_with_a_warning(tmp_path):
    stored = pa.table({"town": ["Umeå".encode(), None, b"Lund"], "blob": [b"a", b"\x89PNG", b"b"]})
    pq.write_table(stored, tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert [column.levels for column in infer_schema(table).columns] == [("Lund", "Umeå")]
    assert '"blob" is set aside' in table.warnings[0]


@pytest.mark.parametrize(
    "cell",
    [
        "[ 0.5  0. \n -2. ]",
        "array([ 0.5,  0. , -2. ], dtype=float32)",
        "[np.float32(0.5), np.float32(0.0), np.float32(-2.0)]",
        "(0.5, 0, -2)",
        "c(0.5, 0, -2)",
        "{0.5,0,-2}",
        "5e-1;0;-2",
        "(3,[0,2],[0.5,-2.0])",
        {"type": 1, "size": None, "indices": None, "values": [0.5, 0, -2]},
        {"type": 0, "size": 3.0, "indices": np.array([0, 2]), "values": np.array([0.5, -2])},
    ],
)
def test_a_code_means_the_same_however_it_is_written(cell):
    assert vectors([cell]).tolist() == [[0.5, 0, -2]]


def test_a_code_is_missing_as_a_whole_or_not_at_all():
    assert np.isnan(vectors(["NA", "null", "[nan nan]", "[null, null]", [np.nan] * 2, [None] * 2], 2)).all()
    for cell, problem in (("[1, nan]", "finite"), ("0,5 1,5", "finite"), ("[1. ... 2.]", "Parquet")):
        with pytest.raises(VectorError, match=problem):
            vectors([cell], 2)


@pytest.mark.parametrize(
    "cell",
    [
        "[é.png, it's, 2.png]",
        "[é.png, null, it's, 2.png]",
        json.dumps(["é.png", None, "it's, 2.png"]),
        str(("é.png", "it's, 2.png")),
        str(np.array(["é.png", "it's, 2.png"])),
        "{é.png,it's, 2.png}",
    ],
)
def test_an_album_means_the_same_however_it_is_written(cell):
    assert listed(cell) == ["é.png", "it's, 2.png"]


def file_of(picture, kind="PNG"):
    picture.save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_a_model_of_one_photo_takes_a_list_of_one_but_not_of_two():
    red, block = file_of(Image.new("RGB", (8, 8), "red")), Block(name="image", column="photo", kind="image")
    column = PhotoColumn.of(Table.of(pd.DataFrame({"photo": [[red], red]})), block, alone=True)
    assert column.images.load(1).reshape(2, 3).tolist() == [[255, 0, 0]] * 2
    with pytest.raises(InputError, match=r"row 2.*list of 2 photos"):
        PhotoColumn.of(Table.of(pd.DataFrame({"photo": [red, [red, red]]})), block, alone=True)


@pytest.mark.parametrize("write", [file_of, as_file])
@pytest.mark.parametrize(("ink", "ground"), [("white", 0), ("navy", 255)])
def test_a_new_fit_sees_white_on_transparent_and_a_stored_model_keeps_its_white_ground(write, ink, ground):
    logo = Image.new("RGBA", (16, 16))
    logo.paste(ink, (4, 4, 12, 12))
    table = Table.of(pd.DataFrame({"logo": [write(logo)]}), stored := DataConfig(image="logo"))
    assert decode(write(logo), 16, stored)[0, 0, 0] == 255
    infer_schema(table)
    seen = ImageColumn(table, "logo").load(16)[0]
    assert seen[0, 0, 0] == ground != seen[8, 8, 0]


def test_a_needle_of_a_picture_is_refused_and_a_phone_photo_is_not():
    for size in ((1, 200_000), (200_000, 1)):
        with pytest.raises(ImageError, match="side of 200,000 pixels"):
            decode(file_of(Image.new("1", size)), 8)
    assert decode(file_of(Image.new("L", (8192, 6144), 128), "JPEG"), 8).mean() == 128


@pytest.mark.parametrize(("stored", "written"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_an_absolute_path_is_found_however_the_disk_stores_its_accents(tmp_path, stored, written):
    def spelled(form, name):
        return tmp_path / unicodedata.normalize(form, name)

    for folder in ("Björk", "tablés"):
        spelled(stored, folder).mkdir()
    Image.new("RGB", (4, 4), "blue").save(spelled(stored, "Björk/café.png"))
    photo = spelled(written, "Björk/café.png")
    spelled(stored, "tablés/t.csv").write_text(f"photo,n\n{photo},1\n")
    table = read_table(spelled(written, "tablés/t.csv"))
    assert ImageColumn(table, "photo").load(1).ravel().tolist() == [0, 0, 255]
    assert read_picture(photo, 1, DataConfig()).ravel().tolist() == [0, 0, 255]
