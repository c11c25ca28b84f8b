import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from naim_ray.data import synth
from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import decode, to_png
from naim_ray.data.images.packing import PackedImages, pack
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.images.unusable import rows_to_keep
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError

NOISE = np.random.default_rng(0).integers(0, 256, (700, 8, 8, 3), dtype=np.uint8)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def distance(first, second, size=32):
    return np.abs(decode(first.read_bytes(), size).astype(int) - decode(second.read_bytes(), size)).mean()


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("RGBA", (9, 5), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (9, 5), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("I;16", (9, 5), 257 * 100), "PNG", (100, 100, 100)),
        (
            Image.new("RGB", (3, 400), (200, 10, 30)).convert("P", palette=Image.Palette.ADAPTIVE),
            "GIF",
            (200, 10, 30),
        ),
        (Image.new("CMYK", (9, 5), (255, 0, 0, 0)), "TIFF", (0, 255, 255)),
    ],
)
def test_colour_modes_look_as_in_a_viewer(image, kind, colour):
    assert (decode(saved(image, kind), 4) == colour).all()


def test_real_files_look_as_in_a_viewer(shared):
    formats = shared / "data/formats"
    for turned in range(2, 9):
        assert distance(formats / "exif/Portrait_1.jpg", formats / f"exif/Portrait_{turned}.jpg") < 3
    assert distance(formats / "cmyk/pil_sample_cmyk.jpg", formats / "cmyk/pil_sample_rgb.jpg") < 25
    assert (
        distance(
            formats / "webp/blue-purple-pink.lossless.webp", formats / "webp/blue-purple-pink.lossy.webp"
        )
        < 4
    )
    assert distance(formats / "png/basi6a08.png", formats / "png/basn6a08.png") == 0
    for clear in (
        "png/tbbn3p08.png",
        "png/tbrn2c08.png",
        "png/tbwn0g16.png",
        "webp/yellow_rose.lossy-with-alpha.webp",
    ):
        assert decode((formats / clear).read_bytes(), 32)[0, 0].min() >= 250
    for path in formats.glob("*/*.*"):
        picture = decode(path.read_bytes(), 32)
        assert picture.std() > 15 and (picture == 255).mean() < 0.75, path.name


def test_paths_from_windows_find_their_files(tmp_path):
    (tmp_path / "Photos").mkdir()
    (tmp_path / "Photos" / "é.PNG").write_bytes(to_png(NOISE[0]))
    cells = [
        "Photos\\é.PNG",
        ".\\photos\\e\u0301.png",
        "C:\\Users\\a\\Photos\\é.PNG",
        f" {tmp_path}/Photos/é.PNG ",
    ]
    pd.DataFrame({"photo": cells}).to_csv(tmp_path / "t.csv", index=False)
    assert (ImageColumn(read_table(tmp_path / "t.csv"), "photo").load(8) == NOISE[0]).all()


def test_bytes_in_parquet_stream_in_row_order_and_pack_for_training(tmp_path):
    frame = pd.DataFrame({"photo": [to_png(each) for each in NOISE], "n": range(len(NOISE))})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=600)
    table, odd = read_table(tmp_path / "t.parquet"), np.arange(len(NOISE)) % 2 == 1
    assert table.frame["photo"].dtype == int  # the bytes stay on disk
    packed = PackedImages(pack(ImageColumn(table, "photo").take(odd), 8, str(tmp_path)))
    assert len(packed) == 350
    np.testing.assert_array_equal(packed.take(np.array([349, 0, 301])), NOISE[odd][[349, 0, 301]])


@pytest.mark.parametrize(("policy", "kept"), [("fail", None), ("drop", 1), ("keep", 6)])
def test_unusable_images_are_listed_by_row_and_the_setting_decides(tmp_path, policy, kept):
    large = saved(Image.fromarray(NOISE.reshape(-1, 64, 3)), "JPEG")
    cells = [to_png(NOISE[0]), None, "gone.jpg", to_png(NOISE[1])[:120], large, "https://example.com/a.jpg"]
    table = Table.of(pd.DataFrame({"photo": cells}), DataConfig(missing_images=policy, max_pixels=1000))
    images = ImageColumn(table, "photo")
    problems = scan(images, str(tmp_path)).problems
    if kept is None:
        with pytest.raises(InputError, match="missing_images=drop") as refusal:
            rows_to_keep(images, problems)
        lines = str(refusal.value).splitlines()
    else:
        assert rows_to_keep(images, problems).sum() == kept
        lines = table.warnings[0].splitlines()[1:]
    causes = (
        "is missing",
        "does not exist",
        "truncated",
        "more than 1,000 pixels",
        "not in the table's store",
    )
    for row, (line, cause) in enumerate(zip(lines, causes, strict=False), 2):
        assert f"row {row}:" in line and cause in line


def test_no_file_outside_the_roots_is_read(tmp_path):
    (tmp_path / "inside").mkdir()
    (tmp_path / "secret.png").write_bytes(to_png(NOISE[0]))
    (tmp_path / "inside" / "link.png").symlink_to(tmp_path / "secret.png")
    (tmp_path / "inside" / "t.csv").write_text(
        f"photo\n../secret.png\nlink.png\nLINK.PNG\n{tmp_path}/secret.png\n"
    )
    images = ImageColumn(read_table(tmp_path / "inside" / "t.csv"), "photo", (str(tmp_path / "inside"),))
    assert sorted(images.absent) == [0, 1, 2, 3]


def test_squares_lie_where_their_factors_say():
    factors = np.random.default_rng(0).random((200, 2))
    np.testing.assert_allclose(synth.square_centres(synth.draw("squares", factors, 32)), factors, atol=0.01)
