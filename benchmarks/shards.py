"""Training on codes that do not fit in memory, and on two nodes beside one.

    python -m benchmarks.shards memory [--rows 200000 2000000]
    python -m benchmarks.shards workers [--rows 200000]

The table has 768 numbers of code and five columns in each row, and groups of three rows. `memory` runs `naim train`
on it. `workers` times the fit alone on Ray Train, with one thread a worker, and one node for each. Two workers that
each do the whole fit show how far the machine's cores slow each other down, which bounds the gain. Each time is the
least of three fits in a row, since Ray's processes are still starting during the first.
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


def _timed_fit(fit: Fit, folder: str, is_split: bool, device: str, *reporters: object) -> None:
    for module in ("naim_ray.fitting.fit", "torch._dynamo"):  # imports are no part of the fit's time
        importlib.import_module(module)
    processes, seconds = TorchProcessGroup(), []
    for _ in range(REPEATS):
        processes.sum(np.zeros(1))
        started = time.perf_counter()
        fit.run(f"{folder}/{0 if is_split else processes.rank}", processes if is_split else ALONE)
        seconds.append(time.perf_counter() - started)
    if not processes.rank:
        Path(folder, "seconds").write_text(str(min(seconds)))


def workers(counts: list[int], folder: Path) -> None:
    from naim_ray.distributed.workers import run_on_workers

    write_table(table := folder / "table.parquet", counts[0])
    reading = DataConfig(target="y", codes=("code",), group="owner")
    dataset, config = prepare(read_table(table, reading), AdditiveConfig())
    split = split_dataset(dataset, str(folder))
    fit, test, seconds, links = fit_for(split, config), split.rows(TEST), [], []
    with ray_head(cpus=0) as nodes:
        os.environ.update(nodes.driver_environment)
        for _ in range(2):
            nodes.add_node(cpus=1)
        with Cluster(RayConfig(), str(folder)) as cluster:
            for count, is_split in ((1, True), (2, True), (2, False)):
                out = folder / f"fit-{count}-{is_split}"
                run_on_workers(
                    partial(_timed_fit, fit, str(out), is_split),
                    cluster.workers(count, on_gpus=False),
                    cluster,
                )
                seconds.append(float((out / "seconds").read_text()))
                links.append(read_fit(str(out / "0")).link(test.x, test.codes))
    row = [
        *(f"{each:.1f}" for each in seconds),
        f"{seconds[0] / seconds[1]:.2f}",
        f"{2 * seconds[0] / seconds[2]:.2f}",
        f"{np.ptp(links, axis=0).max():.1e}",
    ]
    print_table(
        ["One worker, s", "Two", "Two whole fits", "Speed", "Its bound", "Largest gap in predictions"], [row]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["memory", "workers"])
    parser.add_argument("--rows", type=int, nargs="+", default=[200_000, 2_000_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"memory": memory, "workers": workers}[arguments.what](arguments.rows, Path(scratch))
