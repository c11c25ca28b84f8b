"""Any number of workers fits the same model, and each reads only its own rows' codes."""

import gc
import multiprocessing
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data import streamed
from naim_ray.errors import InputError
from naim_ray.fitting.fit import fit
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.process_group import ALONE, TorchProcessGroup
from naim_ray.fitting.row_store import RowsOnDisk
from naim_ray.fitting.shard import CHUNK, Shard
from naim_ray.io.parts import write_part
from tests.support.planted import COLUMNS, categorical, draw, gaussian_rows, nonlinear_rows, numeric

COUNT = 4500


def worker(rank, size):
    return SimpleNamespace(rank=rank, size=size, sum=None)


def on_disk(codes, path):
    write_part(str(path), {"code": codes})
    return streamed.StreamedCodes.of([str(path)], "code", nan_is_empty=True)


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=12), st.integers(1, 5))
def test_shards_hold_every_row_once_in_whole_groups_and_in_the_same_chunks(sizes, size):
    group = np.repeat(np.arange(len(sizes)), sizes)
    shards = [Shard(worker(rank, size), group) for rank in range(size)]
    chunks = [chunk for shard in shards for chunk in shard.chunks]
    assert chunks == Shard(ALONE, group).chunks
    assert np.array_equal(np.concatenate([np.arange(len(group))[b] for b in chunks]), np.arange(len(group)))
    assert max(chunk.stop - chunk.start for chunk in chunks) <= 1.5 * CHUNK
    assert sum(len(set(group[shard.rows])) for shard in shards) == len(sizes)


def test_rows_on_disk_are_read_back_by_any_index():
    rng, store = np.random.default_rng(0), RowsOnDisk(slice(100, 1100), 7)
    values, order = rng.normal(size=(1100, 7)).astype("f"), 100 + rng.permutation(1000)
    store[order] = values[order]
    for rows in (slice(150, 900), order, order[:5], np.array([500, 500, 101]), order[:0]):
        np.testing.assert_array_equal(store[rows], values[rows])


def test_codes_that_the_disk_cannot_hold_are_refused():
    with pytest.raises(InputError, match="TMPDIR"):
        RowsOnDisk(slice(0, 10**12), 768)


def test_a_worker_reads_only_its_own_codes(tmp_path, monkeypatch):
    rows, read = nonlinear_rows(3 * CHUNK, 0)[0], []
    rows = replace(rows, codes=on_disk(rows.codes["image"], tmp_path / "codes"))
    pieces = streamed.StreamedCodes.pieces
    monkeypatch.setattr(
        streamed.StreamedCodes, "pieces", lambda self: read.extend(self.positions) or pieces(self)
    )
    assert FitData(numeric("x"), rows, None, AdditiveConfig(), 0, worker(1, 3), True).codes
    assert read == list(range(CHUNK, 2 * CHUNK))


@pytest.mark.parametrize("group_size", [None, 3])
def test_every_worker_gets_its_share_of_the_training_rows(group_size):
    rows = gaussian_rows(100_000)
    rows = replace(rows, group=group_size and np.arange(len(rows)) // group_size)
    train, valid = rows.take(slice(75_000)), rows.take(slice(75_000, None))
    for rank in range(4):
        data = FitData(COLUMNS, train, valid, AdditiveConfig(), 0, worker(rank, 4), True)
        assert data.train[data.shard.rows].mean() == pytest.approx(0.75, abs=0.03)
    assert sorted(data.y[data.validation_rows]) == sorted(valid.y)


def _cases(folder):
    plain, nonlinear = gaussian_rows(COUNT), nonlinear_rows(COUNT, 0)[0]
    x, _, eta, rng = draw(COUNT)
    words = sparse.random_array((COUNT, 50), density=0.1, rng=rng, format="csr")
    front, back = rng.normal(size=(2, COUNT, 6)).astype("f")
    eta = (
        eta
        + words @ rng.normal(size=50) * (x[:, 3] - 0.5)
        + front[:, 0]
        + back[:, 0]
        + rng.normal(size=COUNT)
    )
    back[::7] = np.nan
    codes = {"front": on_disk(front, folder / "front"), "back": back, "title": words}
    classes = Rows(x, np.digitize(eta, [-1, 1]).astype(float), codes, group=rng.integers(900, size=COUNT))
    detail = Rows(x[:, :2], 3 * np.sin(14 * x[:, 0] * x[:, 1]) + rng.normal(0, 0.3, COUNT))
    level = rng.integers(8, size=COUNT)
    by_level = level / 4 + np.vecdot(front, rng.normal(size=(8, 6))[level]) + rng.normal(size=COUNT)
    return [
        ([categorical("shop", 8)], Rows(level[:, None] * 1.0, by_level, on_disk(front, folder / "own")), {}),
        (COLUMNS, plain, {"monotone": {"b": "increasing"}}),
        (COLUMNS, plain, {"preset": "paper", "paper": {"epochs": 2, "width": 16, "image_width": 16}}),
        (COLUMNS, plain.take(slice(300)), {"family": "quantile"}),  # one worker has no rows
        (COLUMNS, classes, {"family": "multiclass"}),
        (numeric("ab"), detail, {}),
        (numeric("x"), nonlinear, {}),
    ]


def _results(processes, folder, checkpoints=None):
    folder.mkdir(exist_ok=True)
    found = []
    for columns, rows, settings in _cases(folder):
        config = AdditiveConfig.parse(settings)
        classes = 3 * (config.family == "multiclass")
        model = fit(
            columns, rows, None, config, classes=classes, processes=processes, checkpoints=checkpoints
        )
        parts = [
            model.linear_predictor(rows.x, rows.codes),
            *(t.margin for t in model.tables if t.margin is not None),
            *(list(model.summary[name].values()) for name in ("importance", "overlap")),
        ]
        found.append(np.concatenate([np.ravel(each) for each in parts]))
    assert len(model.blocks["image"].layers) > 1
    return found


def _work(rank, folder):
    from torch import distributed, set_num_threads

    set_num_threads(1)
    streamed.MOST_NUMBERS = 1000
    distributed.init_process_group("gloo", f"file://{folder}/meeting", world_size=2, rank=rank)
    # The second pass reads the first one's checkpoints, which only rank 0 can see.
    passes = [_results(TorchProcessGroup(), folder / f"{rank}", f"{folder}/{rank}/saved") for _ in range(2)]
    np.savez(folder / f"{rank}.npz", *zip(*passes, strict=True))
    distributed.destroy_process_group()


@pytest.mark.slow
def test_two_workers_with_their_codes_on_disk_agree_with_one(tmp_path):
    context = multiprocessing.get_context("spawn")
    workers = [context.Process(target=_work, args=(rank, tmp_path), daemon=True) for rank in range(2)]
    for each in workers:
        each.start()
    alone = _results(ALONE, tmp_path / "alone")
    for each in workers:
        each.join(300)
    for rank in range(2):
        for found, expected in zip(np.load(tmp_path / f"{rank}.npz").values(), alone, strict=True):
            # The last case has a network, whose training amplifies one float32 sum that happens to round otherwise.
            np.testing.assert_allclose(found, [expected] * 2, atol=0.03 if expected is alone[-1] else 1e-5)


@pytest.mark.parametrize("settings", [{"dropout": 0.1}, {"preset": "paper", "paper": {"epochs": 1}}])
def test_a_fit_frees_its_rows_and_their_files_before_the_next_one(settings, monkeypatch, tmp_path):
    stores, build = weakref.WeakSet(), RowsOnDisk.__init__
    monkeypatch.setattr(streamed, "MOST_NUMBERS", 1000)
    monkeypatch.setattr(RowsOnDisk, "__init__", lambda self, *given: stores.add(self) or build(self, *given))
    rows, held = gaussian_rows(1400), []
    rows = replace(
        rows, codes=on_disk(np.random.default_rng(0).normal(size=(1400, 4)).astype("f"), tmp_path / "codes")
    )
    gc.disable()  # with torch loaded, a full collection may not come for minutes
    try:
        fit(COLUMNS, rows, None, AdditiveConfig.parse(settings), on_stage=lambda *_: held.append(len(stores)))
        assert not stores
    finally:
        gc.enable()
    assert held[-1]
