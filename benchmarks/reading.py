"""Measures how fast a long CSV file is read, beside pyarrow, and how fast one wide row is predicted.

    python -m benchmarks.reading [csv] [row]

Each reading of a file runs in a new process. Its memory is the peak beyond what the imports took.
"""

import argparse
import resource
import sys
import tempfile
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow.csv

from benchmarks.report import print_table
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.schema import infer_schema

CITIES = ["Lund", "Malmö", "São Paulo", "New York", "Oslo"]
FILES = ("clean", "as a spreadsheet saves it")


def draw(rows: int, columns: int) -> pd.DataFrame:
    """Return a random table. Of every ten columns, seven hold numbers, and one each categories, booleans and dates."""
    rng = np.random.default_rng(0)
    kinds = [
        lambda: rng.lognormal(6, 1, rows).round(2),
        lambda: rng.choice(CITIES, rows),
        lambda: rng.normal(size=rows).round(6),
        lambda: rng.integers(0, 9, rows),
        lambda: rng.random(rows) < 0.3,
        lambda: rng.uniform(50, 60, rows).round(5),
        lambda: np.datetime64("2020-01-01") + rng.integers(0, 2000, rows),
        lambda: np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(1, 5, rows).round(2)),
        lambda: rng.integers(0, 5000, rows),
        lambda: rng.random(rows).round(4),
    ]
    return pd.DataFrame({f"x{index}": kinds[index % len(kinds)]() for index in range(columns)})


def write(folder: Path, rows: int) -> None:
    text = draw(rows, 10).to_csv(index_label="id", lineterminator="\n")
    (folder / f"{FILES[0]}.csv").write_text(text, "utf-8", newline="\n")
    (folder / f"{FILES[1]}.csv").write_text(f"Listings\n\n{text}Total,1\n", "cp1252", newline="\r\n")


def encode(path: Path) -> np.ndarray:
    table = read_table(path, DataConfig(target="x0"))
    return infer_schema(table).encode(table)


READERS = {"pyarrow": pyarrow.csv.read_csv, "read_table": read_table, "and infer_schema, encode": encode}


def measure(reader: str, path: Path) -> tuple[float, float]:
    """Return the CPU seconds of all threads, and the peak memory in MiB."""
    before, started = psutil.Process().memory_info().rss, time.process_time()
    READERS[reader](path)
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, (peak - before) / 2**20


def long_file(rows: int, repeats: int) -> None:
    cases = [("pyarrow", FILES[0]), *((reader, file) for file in FILES for reader in list(READERS)[1:])]
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        pool.submit(write, Path(folder), rows).result()  # a child would inherit this process's peak
        paths = {file: Path(folder, f"{file}.csv") for file in FILES}
        print(f"{rows:,} rows, {paths[FILES[0]].stat().st_size / 2**20:.0f} MiB")
        runs = [[pool.submit(measure, r, paths[file]).result() for r, file in cases] for _ in range(repeats)]
    medians = np.median(runs, axis=0)
    print_table(
        ["Reader", "File", "CPU s", "Time ratio", "Peak MiB", "Memory ratio"],
        [
            [*case, f"{seconds:.2f}", f"{ratios[0]:.1f}", f"{memory:.0f}", f"{ratios[1]:.1f}"]
            for case, (seconds, memory), ratios in zip(cases, medians, medians / medians[0], strict=True)
        ],
    )


def wide_row(repeats: int) -> None:
    from naim_ray import NAIMRegressor

    widths, seconds = (10, 1000), []
    for width in widths:
        frame = draw(300, width)
        y = np.log(frame["x0"]) + frame["x2"] + frame["x4"]
        with warnings.catch_warnings(action="ignore"):
            predict = partial(NAIMRegressor(pairs=0, bands=False).fit(frame, y).predict, frame.iloc[[0]])
            seconds.append(
                min(timeit.repeat(predict, timer=time.process_time, repeat=repeats, number=20)) / 20
            )
    print_table(
        ["Columns", "CPU ms to predict one row", "Ratio"],
        [
            [f"{w:,}", f"{1000 * s:.2f}", f"{s / seconds[0]:.1f}"]
            for w, s in zip(widths, seconds, strict=True)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", default=["csv", "row"])
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if "csv" in arguments.measures:
        long_file(arguments.rows, arguments.repeats)
    if "row" in arguments.measures:
        wide_row(arguments.repeats)


if __name__ == "__main__":
    main()
