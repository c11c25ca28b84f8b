"""Codes that stay in their files give what codes in memory give."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from naim_ray.bundle import store
from naim_ray.data import limits, streamed
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.errors import InputError

CODES = np.random.default_rng(0).normal(size=(5000, 3)).astype("f")


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(streamed, "MOST_NUMBERS", 100)


def read(folder, cells, kind=None):
    for name, part in (("a", cells[:4500]), ("b", cells[4500:])):
        table = pa.table({"y": np.arange(len(part)), "Code": pa.array(part, kind)})
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=3000)
    return read_table(folder, DataConfig(codes=("code",)))


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 3)]
)
def test_any_rows_are_read_in_any_order_also_in_another_process(all_large, tmp_path, kind):
    cells, expected = CODES.tolist(), CODES.copy()
    if not pa.types.is_fixed_size_list(kind):
        cells[0], cells[4999], expected[[0, 4999]] = None, [], np.nan
    codes = read(tmp_path, cells, kind).stored_codes["Code"]
    shuffled = np.random.default_rng(1).integers(5000, size=700)
    for rows in (slice(2900, 4600), slice(10), shuffled, CODES[:, 0] > 1, slice(0)):
        np.testing.assert_array_equal(codes[rows], expected[rows])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(codes.take(shuffled)))[5:], expected[shuffled[5:]]
    )


@pytest.mark.parametrize(
    ("cell", "problem"),
    [([1.0, 2.0], "has 2 numbers, where 3"), ([1.0, None, 2.0], "is no list"), ([1e300, 0, 0], "is no list")],
)
def test_a_cell_that_is_no_code_is_named(all_large, tmp_path, cell, problem):
    with pytest.raises(InputError, match=f'row 4701: "Code" {problem}'):
        read(tmp_path, [*CODES[:4700].tolist(), cell, *CODES[4701:].tolist()])


def test_a_table_that_memory_cannot_hold_is_refused_at_once(naim, tiny, tmp_path, monkeypatch):
    memory = limits.psutil.virtual_memory()
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: memory._replace(total=30_000))
    with pytest.raises(InputError, match=r"Reading .* needs about"):
        read(tmp_path, CODES.tolist())
    status, printed = naim("train", "--table", tiny.table, "--target", "y", "--out", tmp_path / "run")
    assert status == 2 and "Training on 600 rows" in printed and not (tmp_path / "run").exists()


@pytest.mark.long
def test_commands_give_the_same_results_from_streamed_photos_lists_and_codes(
    naim, tiny, tmp_path, monkeypatch
):
    frame, rng = pd.read_csv(tiny.table), np.random.default_rng(0)
    frame["image"] = [str(tiny.table.parent / each) for each in frame["image"]]
    frame["more"] = [list(rng.choice(frame["image"][[row]], row % 3)) for row in frame.index]
    frame["own"] = list(own := rng.normal(size=(len(frame), 4)))
    frame["y"] = (frame["y"] + own[:, 0]).mask(frame.index == 3)
    frame.to_parquet(table := tmp_path / "table.parquet")
    flags = (
        "--table",
        table,
        "--target",
        "y",
        "--features",
        "x1,x2,x3",
        "--codes",
        "own",
        "--image",
        "image,more",
    )
    loaded, found = [], []
    whole = streamed.StreamedCodes.__array__
    monkeypatch.setattr(
        streamed.StreamedCodes, "__array__", lambda *a, **k: loaded.append(1) or whole(*a, **k)
    )
    for most in (10**6, 100):
        assert not loaded
        monkeypatch.setattr(streamed, "MOST_NUMBERS", most)
        out = tmp_path / str(most)
        for command in (
            ("train", *flags, "--autoencoder", tiny.autoencoder, "--out", out),
            ("predict", out / "model", "--table", table, "--out", out / "p.csv"),
            ("evaluate", out / "model", "--table", table, "--out", out / "scores"),
        ):
            status, printed = naim(*command)
            assert status == 0, printed
        metrics = json.loads((out / "metrics.json").read_text())
        found.append(
            [*pd.read_csv(out / "p.csv")["prediction"], *(g["value"] for g in metrics["gains"].values())]
        )
        assert store.load(out / "model").traits.findings["traits"]
    assert loaded
    np.testing.assert_allclose(*found, atol=1e-4)
