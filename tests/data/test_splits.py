import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from naim_ray.data import synth
from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import to_png
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.splits.assignment import TEST, TRAIN, VALIDATION, split_rows
from naim_ray.data.splits.groups import group_rows
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError


def groups_of(tmp_path, photos, **columns):
    table = Table.of(pd.DataFrame({"photo": photos, **columns}), DataConfig(group=next(iter(columns), None)))
    return group_rows(table, scan(ImageColumn(table, "photo"), str(tmp_path)))


def copy_of(image, scale, quality):
    smaller = image.resize(
        (round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS
    )
    smaller.save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


@given(st.lists(st.integers(0, 30), min_size=3).filter(lambda g: len(set(g)) >= 3), st.integers(0, 99))
def test_no_group_is_parted_and_no_side_is_empty(hosts, seed):
    table = Table.of(pd.DataFrame({"host": hosts}), DataConfig(group="host", seed=seed))
    split = split_rows(table, group_rows(table))
    assert set(split) == {TRAIN, VALIDATION, TEST}
    assert pd.Series(split).groupby(hosts).nunique().max() == 1


def test_a_shared_photo_joins_two_groups_and_blank_groups_join_nothing(tmp_path):
    a, b, c, d = (
        to_png(each) for each in np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), dtype=np.uint8)
    )
    assert groups_of(tmp_path, [a, b, b, c, d], host=["x", "X ", "y", None, None]).tolist() == [0, 0, 0, 1, 2]


def test_copies_of_real_photos_share_a_group_and_other_photos_do_not(tmp_path, shared):
    houses = pd.read_csv(shared / "data/houses/table.csv").drop_duplicates("house")["image"][:150]
    originals = [(shared / "data/houses" / name).read_bytes() for name in houses]
    copies = [copy_of(Image.open(io.BytesIO(each)), 0.7, 50) for each in originals]
    groups = groups_of(tmp_path, originals + copies)
    assert (groups[:150] == groups[150:]).mean() >= 0.97
    assert len(set(groups[:150])) == 150


def test_a_continuum_of_look_alikes_is_not_one_group(tmp_path):
    factors = np.random.default_rng(0).random((1500, 2)) * 0.3
    groups = groups_of(tmp_path, [to_png(each) for each in synth.draw("squares", factors, 16)])
    assert np.bincount(groups).max() <= 60


def test_a_split_by_time_tests_on_the_newest_rows_and_warns_of_shared_groups():
    days = pd.date_range("2026-01-01", periods=100)[::-1].strftime("%d %b %Y")
    table = Table.of(
        pd.DataFrame({"day": days, "host": np.arange(100) % 7}), DataConfig(time="day", group="host")
    )
    assert split_rows(table, group_rows(table)).tolist() == [TEST] * 20 + [VALIDATION] * 15 + [TRAIN] * 65
    assert table.warnings[0].startswith("Leakage: 20 of 20 test rows")


def test_a_split_column_is_obeyed_and_its_typos_are_refused():
    table = Table.of(pd.DataFrame({"side": ["Test"] * 5 + ["train"] * 20}), DataConfig(split="side"))
    split = split_rows(table, group_rows(table))
    assert set(split[:5]) == {TEST} and set(split[5:]) == {TRAIN, VALIDATION}
    with pytest.raises(InputError, match='row 2: "side" is "tset"'):
        split_rows(
            Table.of(pd.DataFrame({"side": ["train", "tset"]}), DataConfig(split="side")), np.arange(2)
        )
