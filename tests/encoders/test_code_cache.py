import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray.data.config import DataConfig
from naim_ray.data.images import sources
from naim_ray.data.images.decoding import decode, to_png
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Table
from naim_ray.encoders import code_cache, code_keys
from naim_ray.encoders.code_cache import LIMIT_VARIABLE, CodeCache, cache_file
from naim_ray.encoders.codes import StoredCodes, encode_images, read_codes
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

PHOTOS = [to_png(each) for each in np.random.default_rng(0).integers(0, 256, (50, 8, 40, 3), np.uint8)]
CODES = np.stack([decode(photo, 8).ravel() for photo in PHOTOS])


def column(photos, **settings):
    config = DataConfig(missing_images="keep", **settings)
    return ImageColumn(Table.of(pd.DataFrame({"photo": photos}), config), "photo")


@pytest.fixture
def folder(flat):
    return autoencoder_folder(flat, settings=EncoderConfig(crop="square", measurements=False))


@pytest.fixture
def encoded(monkeypatch):
    """The number of pictures in each call of an encoder."""
    counts, encode = [], OnnxEncoder.encode
    monkeypatch.setattr(OnnxEncoder, "encode", lambda self, x: counts.append(len(x)) or encode(self, x))
    return counts


def no_workers(task, pending):
    raise AssertionError("workers were asked for")


@pytest.mark.parametrize("limit", ["", "0"])
def test_rows_that_share_a_photo_cost_one_encoding(folder, encoded, monkeypatch, limit):
    monkeypatch.setenv(LIMIT_VARIABLE, limit)
    rows = np.random.default_rng(0).permutation(np.arange(500) % 50)
    np.testing.assert_array_equal(
        encode_images(column([PHOTOS[row] for row in rows]), folder)[0], CODES[rows]
    )
    assert sum(encoded) == 50 and os.path.exists(cache_file()) == (limit != "0")


@pytest.mark.parametrize("cores", ["1", "3"])
def test_every_row_with_the_same_broken_file_is_a_problem(folder, monkeypatch, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    codes, problems = encode_images(column([b"broken", *PHOTOS, b"broken"]), folder)
    assert sorted(problems) == [0, len(PHOTOS) + 1]
    np.testing.assert_array_equal(codes[1:-1], encode_images(column(PHOTOS), folder)[0])


def test_a_second_run_needs_no_encoding_and_no_workers_and_tells_the_same(folder, encoded, tmp_path):
    first, second = (column([b"no picture", None, *PHOTOS]) for _ in range(2))
    codes, problems = encode_images(first, folder)
    stored = StoredCodes(second, folder, str(tmp_path / "work"), no_workers)
    np.testing.assert_array_equal(read_codes(stored.paths), codes)
    assert np.isnan(codes[:2]).all() and str(stored.problems) == str(problems) and sum(encoded) == 50
    assert list(second.table.warnings) == list(first.table.warnings) != []


def test_changing_one_photo_encodes_that_one(folder, encoded, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_ROWS", 4)
    StoredCodes(column(PHOTOS[:49]), folder, str(tmp_path))
    stored = StoredCodes(column([PHOTOS[49], *PHOTOS[1:49]]), folder, str(tmp_path))
    np.testing.assert_array_equal(read_codes(stored.paths), CODES[[49, *range(1, 49)]])
    assert sum(encoded) == 50


def test_all_that_changes_a_code_changes_its_key(flat, folder, encoded, monkeypatch):
    encode_images(column(PHOTOS[:1]), folder)
    encode_images(column(PHOTOS[:1], seed=5), folder)
    assert sum(encoded) == 1
    assert encode_images(column(PHOTOS[:1], max_pixels=10), folder)[1]
    encode_images(
        column(PHOTOS[:1]),
        autoencoder_folder(flat, settings=EncoderConfig(crop="whole", measurements=False)),
    )
    monkeypatch.setattr(code_keys, "version", lambda name: "another")
    monkeypatch.setattr(code_keys, "_preprocessing", code_keys._preprocessing.__wrapped__)
    encode_images(column(PHOTOS[:1]), folder)
    assert sum(encoded) == 3


def test_the_key_covers_every_module_that_preprocessing_imports():
    source = Path(sources.__file__).with_name("decoding.py").read_text()
    imported = {part.split()[0] for part in source.split("from naim_ray.data.images.")[1:]}
    assert imported - {"crop", "faces"} == set(code_keys._MODULES) - {"decoding"}


def test_the_file_stays_within_its_limit_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "0.3")
    for number in range(300):
        with CodeCache() as cache:
            cache.put({b"%d" % number: bytes(3000)})
            assert cache.get(b"0")
        assert os.path.getsize(cache_file()) <= 300_000
    with CodeCache() as cache:
        assert cache.get(b"299") and not cache.get(b"1") and code_cache.count() > 40


@pytest.mark.parametrize("limit", ["-1", "2GB", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(folder, monkeypatch, limit):
    monkeypatch.setenv(LIMIT_VARIABLE, limit)
    with pytest.raises(InputError, match=LIMIT_VARIABLE):
        encode_images(column(PHOTOS), folder)


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_cache_gives_the_right_codes_and_mends(folder, encoded, seed):
    encode_images(column(PHOTOS), folder)
    rng, content = np.random.default_rng(seed), np.fromfile(cache_file(), np.uint8)
    if seed % 3:
        places = rng.integers(len(content), size=2 ** (seed + 4))
        content[places] = rng.integers(256, size=len(places))
    content[: len(content) if seed % 3 else rng.integers(len(content))].tofile(cache_file())
    for _ in range(3):
        encoded.clear()
        np.testing.assert_array_equal(encode_images(column(PHOTOS), folder)[0], CODES)
    assert not encoded


@pytest.mark.parametrize("pragma", ["query_only = ON", "max_page_count = 1"])
def test_a_read_only_or_full_cache_still_gives_what_it_has(folder, encoded, monkeypatch, pragma):
    encode_images(column(PHOTOS[:10]), folder)
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda *given: connect(*given).execute(f"PRAGMA {pragma}").connection
    )
    np.testing.assert_array_equal(encode_images(column(PHOTOS[::-1]), folder)[0], CODES[::-1])
    assert sum(encoded) == 50 and code_cache.count() < 50


def test_a_cache_that_cannot_be_made_stops_nothing(folder, flat, monkeypatch, capsys):
    monkeypatch.setenv("NAIM_CACHE", f"{flat}/below-a-file")
    np.testing.assert_array_equal(encode_images(column(PHOTOS), folder)[0], CODES)
    assert "cannot be used" in capsys.readouterr().err


WRITER = """
import itertools, sys
from naim_ray.encoders.code_cache import CodeCache
for number in itertools.count():
    with CodeCache() as cache:
        cache.put({(key := f"{sys.argv[1]} {number} {each}".encode()): key * 300 for each in range(8)})
    if number == 20:
        print(flush=True)
"""


def test_writers_side_by_side_lose_nothing_even_when_killed():
    command = [sys.executable, "-c", WRITER]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "abc"]
    for writer in writers:
        with writer:
            writer.stdout.readline()
            writer.send_signal(signal.SIGKILL)
    keys = [f"{name} {number} 7".encode() for name in "abc" for number in range(21)]
    with CodeCache() as cache:
        assert [cache.get(key) for key in keys] == [key * 300 for key in keys]


def test_the_command_counts_and_clears(folder, naim):
    assert naim("cache")[1].startswith("0 codes") and not os.path.exists(cache_file())
    encode_images(column(PHOTOS), folder)
    assert naim("cache")[1].startswith("50 codes")
    assert naim("cache", "--clear")[1].startswith("Deleted 50 codes") and code_cache.count() == 0
