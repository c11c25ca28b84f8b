"""One picture gives the same pixels whatever its depth, its metadata, and the way in which it is given."""

import base64
import io
import os
import struct
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from naim_ray.data.config import DataConfig
from naim_ray.data.images import sources
from naim_ray.data.images.decoding import ImageError, decode, preprocess, to_png
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from tests.data.test_images import saved

COLOUR = np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8)
COLOUR[0, :2] = [[0] * 3, [255] * 3]
GREY = COLOUR[..., 0]
PNG, JPEG = to_png(COLOUR), saved(Image.fromarray(COLOUR), "JPEG")


def column_of(*cells, folder=None, roots=None, **settings):
    series = pd.Series([None] * len(cells), dtype=object)
    for row, cell in enumerate(cells):
        series.array[row] = cell
    table = Table.of(series.to_frame("photo"), DataConfig(**settings))
    table.path = folder and f"{folder}/t.csv"
    return ImageColumn(table, "photo", roots)


def chunk(kind, body, checksum=None):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", checksum or zlib.crc32(kind + body))


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        (GREY.astype(np.uint16), "PNG"),
        (GREY.astype(np.uint16) * 16, "PNG"),
        (GREY.astype(np.uint16) * 257, "TIFF"),
        (GREY.astype(np.int32), "TIFF"),
        (GREY.astype(np.int32) << 22, "TIFF"),
        (GREY.astype(np.int32) * 8 - 1024, "TIFF"),
        *((GREY * np.float32(white / 255), "TIFF") for white in (1e-3, 1, 5, 255, 4095, 65535)),
        (GREY / np.float32(127.5) - 1, "TIFF"),
    ],
)
def test_deep_and_float_pixels_keep_their_picture(pixels, kind):
    assert np.abs(decode(saved(Image.fromarray(pixels), kind), 16)[..., 0] - GREY.astype(int)).max() <= 1


@pytest.mark.parametrize("factor", [1, 16, 257])
def test_16_bit_colour_keeps_its_picture_whatever_bits_it_uses(factor):
    rows = b"".join(b"\0" + (row.astype(int) * factor).astype(">u2").tobytes() for row in COLOUR)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0))
    content = PNG[:8] + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    assert np.abs(decode(content, 16) - COLOUR.astype(int)).max() <= 1


@pytest.mark.parametrize(
    "odd",
    [
        chunk(b"tEXt", b"a\0b", checksum=1),
        chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(3_000_000))),
        chunk(b"pHYs", b"1"),
        chunk(b"iCCP", b"a\0\1zz"),
        chunk(b"eXIf", b"junk"),
    ],
    ids=lambda odd: odd[4:8].decode(),
)
def test_odd_metadata_does_not_spoil_a_png(odd):
    assert (decode(PNG[:33] + odd + PNG[33:], 16) == COLOUR).all()
    with pytest.raises(ImageError):
        decode((PNG[:33] + odd + PNG[33:])[:-200], 16)


@pytest.mark.parametrize(
    "odd", [b"", segment(0xE0, b"JFIF\0"), segment(0xE2, b"ICC_PROFILE\0"), segment(0xEE, b"Adobe")]
)
def test_a_jpeg_with_odd_metadata_is_still_turned_upright(odd):
    upside_down, resolution_as_text = (
        struct.pack("<HHII", 274, 3, 1, 3),
        struct.pack("<HHI4s", 283, 2, 4, b"300"),
    )
    exif = segment(
        0xE1, b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + upside_down + resolution_as_text + bytes(4)
    )
    assert (decode(JPEG[:2] + odd + exif + JPEG[2:], 16) == decode(JPEG, 16)[::-1, ::-1]).all()


def test_a_picture_is_the_same_in_every_form(tmp_path):
    (path := tmp_path / "a b.png").write_bytes(PNG)
    sideways, exif = Image.fromarray(COLOUR).rotate(90), Image.Exif()
    exif[274] = 6
    cells = [
        *(bytearray(PNG), memoryview(PNG), io.BytesIO(PNG), {"bytes": PNG, "path": "gone.png"}),
        *(path, path.as_uri(), {"bytes": None, "path": str(path)}),
        "data:image/png;base64," + base64.b64encode(PNG).decode(),
        *(Image.fromarray(COLOUR), Image.open(io.BytesIO(saved(sideways, "PNG", exif=exif)))),
        *(COLOUR, COLOUR / 255, COLOUR.astype(int), COLOUR.transpose(2, 0, 1), COLOUR.tolist()),
    ]
    assert [(each == COLOUR).all() for each in column_of(*cells).load(16)] == [True] * len(cells)


def test_a_cell_that_is_no_picture_is_named(tmp_path):
    images = column_of(np.zeros(5), "data:image/png;base64,?", object(), b"")
    problems = scan(images, str(tmp_path)).problems
    for row, cause in enumerate(["shaped", "base64", "no path", "is missing"]):
        assert cause in str(problems[row])


def test_parquet_rows_without_bytes_are_read_from_their_path(tmp_path):
    (tmp_path / "a.png").write_bytes(to_png(255 - COLOUR))
    cells = [
        {"bytes": PNG, "path": "a.png"},
        {"bytes": None, "path": "a.png"},
        {"bytes": None, "path": "b.png"},
    ]
    pq.write_table(pa.table({"photo": [*cells, None]}), tmp_path / "t.parquet", row_group_size=3)
    images = ImageColumn(read_table(tmp_path / "t.parquet"), "photo")
    np.testing.assert_array_equal(images.load(16)[:2], [COLOUR, 255 - COLOUR])
    assert {row: str(each) for row, each in images.absent.items()} == {2: "is at b.png, which does not exist"}
    np.testing.assert_array_equal(images.take(np.array([1])).load(16), [255 - COLOUR])
    assert 1 in ImageColumn(images.table, "photo", (str(tmp_path / "elsewhere"),)).absent


@pytest.fixture
def folder(tmp_path):
    for name, pixels in (("images/cats/1.png", COLOUR), ("images/dogs/2.png", 255 - COLOUR)):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(to_png(pixels))
    return tmp_path


@pytest.mark.parametrize(
    "names", [("1.png", "2.PNG"), (1, 2.0), ("cats/1.png", "/home/ann/set/images/dogs/2.png")], ids=str
)
def test_names_find_their_files_below_the_tables_folder(folder, names):
    images = column_of(*names, "dogs/1.png", folder=folder)
    np.testing.assert_array_equal(images.load(16)[:2], [COLOUR, 255 - COLOUR])
    assert list(images.absent) == [2]
    assert "images/cats/, images/dogs/" in images.table.warnings[0]
    assert len(column_of(*names, folder=folder, roots=(str(folder / "other"),)).absent) == 2


def test_a_namesake_elsewhere_never_stands_in_for_a_file(folder):
    (folder / "2.png").write_bytes(PNG)
    assert list(column_of("1.png", "2.png", folder=folder).take(np.array([0])).absent) == [0]
    (folder / "masks").mkdir()
    (folder / "masks/1.png").write_bytes(to_png(0 * COLOUR))
    with pytest.raises(InputError, match=r"masks/1\.png and images/cats/1\.png.*data\.image_folder"):
        column_of("1.png", folder=folder)
    assert (column_of("1.png", folder=folder, image_folder="images/cats").load(16) == COLOUR).all()


@pytest.mark.parametrize(
    ("shapes", "warned"),
    [
        ([(9, 16)] * 4, False),
        ([(9, 20)] + [(9, 9)] * 30, False),
        ([(20, 9)] * 4, True),
        ([(9, 9)] * 30 + [(9, 36)], True),
    ],
)
def test_pictures_that_are_mostly_cut_off_draw_one_warning(tmp_path, shapes, warned):
    images = column_of(*(np.full(shape, 99, np.uint8) for shape in shapes))
    for _ in range(2):
        scan(images, str(tmp_path))
    assert ["cuts off" in warning for warning in images.table.warnings] == [True] * warned


def test_a_guessed_range_is_told(tmp_path):
    images = column_of(*(saved(Image.fromarray(GREY.astype(np.uint16) * n), "PNG") for n in (257, 16)))
    scan(images, str(tmp_path))
    assert [warning.split(" has deep pixels")[0] for warning in images.table.warnings] == [
        'The table, row 2: "photo"'
    ]


def test_a_panorama_tells_how_much_is_cut_off():
    assert preprocess(to_png(np.tile(COLOUR, (1, 4, 1))), 8)[1].cut == 0.75
    assert preprocess(PNG, 8)[1].cut == 0


@pytest.mark.parametrize("name", ["a.bmp", "t.parquet"])
def test_a_file_replaced_with_equal_size_and_time_is_scanned_again(tmp_path, name):
    def digest_of(pixels):
        content = saved(Image.fromarray(pixels), "BMP")
        if name == "a.bmp":
            (tmp_path / name).write_bytes(content)
        else:
            pq.write_table(pa.table({"photo": [content]}), tmp_path / name, compression="none")
        os.utime(tmp_path / name, ns=(1, 1))
        table = column_of(name, folder=tmp_path).table if name == "a.bmp" else read_table(tmp_path / name)
        return (tmp_path / name).stat().st_size, scan(
            ImageColumn(table, "photo"), str(tmp_path / "w")
        ).digests[0]

    first, second, again = digest_of(COLOUR), digest_of(255 - COLOUR), digest_of(COLOUR)
    assert first[0] == second[0] and first[1] != second[1] and again == first
    assert len(os.listdir(tmp_path / "w")) == 2


def test_each_file_is_hashed_once_for_a_column_and_its_subsets(folder, monkeypatch):
    hashed = []
    monkeypatch.setattr(sources, "_checksum", lambda file: hashed.append(file) or file.path)
    images = column_of("1.png", "2.png", "1.png", folder=folder)
    assert images.fingerprint() != images.take(np.array([0, 1])).fingerprint()
    assert len(hashed) == 2
