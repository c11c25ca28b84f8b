"""Training on codes that do not fit in memory, and on two nodes beside one.

    python -m benchmarks.shards memory [--rows 200000 2000000]
    python -m benchmarks.shards workers [--rows 200000]

The table has 768 numbers of code and five columns in each row, and groups of three rows. `memory` runs `naim train`
on it. `workers` times the fit alone on Ray Train, with one thread a worker, and one node for each. Two more timings
tell the machine's limits from the fit's. Two workers that each do the whole fit show how far the cores slow each
other down. Two that share one core show how much work the split adds. A machine's speed drifts, so the four timings
take turns, and each ratio is the median over three such rounds.
"""

import argparse
import contextlib
import importlib
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.report import print_table
from benchmarks.scale import NAIM
from naim_ray.additive.config import AdditiveConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TEST
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.config import RayConfig
from naim_ray.fitting.process_group import ALONE, TorchProcessGroup
from naim_ray.fitting.stored import Fit, read_fit
from naim_ray.workflows.fits import fit_for
from tests.support.ray import ray_head

WIDTH, FACTORS, ROW_GROUP, REPEATS = 768, 32, 20_000, 3
WAYS = ("one", "split", "whole", "one core")


def write_table(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    mixing = (
        rng.normal(size=(FACTORS, WIDTH)).astype(np.float32) / np.arange(1, FACTORS + 1, dtype="f")[:, None]
    )
    with contextlib.ExitStack() as stack:
        for start in range(0, count, ROW_GROUP):
            size = min(ROW_GROUP, count - start)
            factors, x = rng.standard_normal((size, FACTORS), np.float32), rng.random((5, size))
            codes = factors @ mixing + 0.3 * rng.standard_normal((size, WIDTH), np.float32)
            y = factors[:, :8].sum(axis=1) / 3 + np.sin(6 * x[0]) + 2 * x[1] * x[2] + rng.normal(size=size)
            cells = {f"x{i}": each for i, each in enumerate(x)} | {
                "y": y,
                "owner": rng.integers(count // 3, size=size),
            }
            part = pa.table(cells | {"code": pa.FixedSizeListArray.from_arrays(codes.ravel(), WIDTH)})
            if not start:
                writer = stack.enter_context(pq.ParquetWriter(path, part.schema, use_dictionary=False))
            writer.write_table(part)


def train(table: Path, out: Path) -> tuple[float, float]:
    """Wall seconds, and the most private GiB (unique set size) of any process."""
    flags = ("--table", table, "--target", "y", "--codes", "code", "--group", "owner", "--out", out)
    started, peak, process = (
        time.perf_counter(),
        0,
        psutil.Popen([*NAIM, "train", *flags], stdout=subprocess.DEVNULL),
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, *(each.memory_full_info().uss for each in (process, *process.children(True))))
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit("Training failed.")
    return time.perf_counter() - started, peak / 2**30


def memory(counts: list[int], folder: Path) -> None:
    times, rows = [], []
    for count in counts:
        write_table(table := folder / "table.parquet", count)
        seconds, peak = train(table, out := folder / f"run-{count}")
        times.append(seconds)
        rmse = json.loads((out / "metrics.json").read_text())["test"]["rmse"]
        rows.append(
            [f"{count:,}", f"{seconds:.0f}", f"{seconds / times[0]:.1f}", f"{peak:.2f}", f"{rmse:.4f}"]
        )
    print_table(["Rows", "Seconds", "Time ratio", "Peak private GiB", "Test RMSE (noise 1)"], rows)


def _pin(cores: set[int]) -> None:
    for thread in psutil.Process().threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


def _timed_fits(fit: Fit, folder: str, device: str, *reporters: object) -> None:
    for module in ("naim_ray.fitting.fit", "torch._dynamo"):  # imports are no part of the fit's time
        importlib.import_module(module)
    processes, cores, seconds = TorchProcessGroup(), os.sched_getaffinity(0), []
    for way in REPEATS * WAYS:
        _pin({min(cores)} if way == "one core" else cores)
        processes.sum(np.zeros(1))
        started = time.perf_counter()
        if way in ("split", "one core"):
            fit.run(f"{folder}/{way}-0", processes)
        elif way == "whole" or not processes.rank:
            fit.run(f"{folder}/{way}-{processes.rank}", ALONE)
        processes.sum(np.zeros(1))
        seconds.append(time.perf_counter() - started)
    if not processes.rank:
        np.save(f"{folder}/seconds.npy", np.reshape(seconds, (REPEATS, -1)))


def workers(counts: list[int], folder: Path) -> None:
    from naim_ray.distributed.workers import run_on_workers

    write_table(table := folder / "table.parquet", counts[0])
    reading = DataConfig(target="y", codes=("code",), group="owner")
    dataset, config = prepare(read_table(table, reading), AdditiveConfig())
    split = split_dataset(dataset, str(folder))
    fit, test, out = fit_for(split, config), split.rows(TEST), folder / "fits"
    with ray_head(cpus=0) as nodes:
        os.environ.update(nodes.driver_environment)
        for _ in range(2):
            nodes.add_node(cpus=1)
        with Cluster(RayConfig(), str(folder)) as cluster:
            run_on_workers(partial(_timed_fits, fit, str(out)), cluster.workers(2, on_gpus=False), cluster)
    one, *others = np.load(out / "seconds.npy").T
    names = ("Two workers", "Two workers, each with the whole fit", "Two workers on one core")
    rows = [["One worker", ", ".join(f"{each:.1f}" for each in one), "1"]]
    for name, times, fits in zip(names, others, (1, 2, 1), strict=True):
        rows.append(
            [name, ", ".join(f"{each:.1f}" for each in times), f"{np.median(fits * one / times):.2f}"]
        )
    print_table(["", "Seconds in each round", "Speed"], rows)
    links = [read_fit(str(out / f"{way}-0")).linear_predictor(test.x, test.codes) for way in WAYS]
    print(f"\nLargest gap in predictions: {np.ptp(links, axis=0).max():.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["memory", "workers"])
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 2_000_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"memory": memory, "workers": workers}[arguments.what](arguments.rows, Path(scratch))
