"""GAMI-Net's benchmark: six true columns and two true pairs among 100 columns, with unit noise.

python -m benchmarks.gami
"""

import argparse
import time

import numpy as np

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit

TRUE_TERMS = {"x1", "x2", "x3", "x4", "x5", "x6", "x3 & x4", "x5 & x6"}


def truth(x: np.ndarray) -> np.ndarray:
    a, b = 20 * (2 * x[:, 4] - 1), 7.5 * (2 * x[:, 5] - 1) - 2.5
    mains = 8 * (x[:, 0] - 0.5) ** 2 + 0.1 * np.exp(4 - 8 * x[:, 1])
    ridge = 10 * np.exp(-(a**2) / 200 - (b + 0.03 * a**2 - 3) ** 2 / 2)
    return mains + 3 * np.sin(2 * np.pi * x[:, 2] * x[:, 3]) + ridge


def measure(seed: int) -> list[object]:
    rng = np.random.default_rng(seed)
    x, noise = rng.random((10_000, 100)), rng.normal(size=10_000)
    rows = Rows(x, truth(x) + noise)
    columns = [Column(name=f"x{i + 1}", kind="numeric") for i in range(100)]
    started = time.process_time()
    model = fit(columns, rows.take(slice(8000)), None, AdditiveConfig())
    seconds = time.process_time() - started
    rmse = model.scores(rows.y[8000:], model.linear_predictor(x[8000:]))["rmse"]
    floor, found = np.sqrt(np.mean(noise[8000:] ** 2)), set(model.term_names)
    wrong = [", ".join(sorted(terms)) or "none" for terms in (TRUE_TERMS - found, found - TRUE_TERMS)]
    return [seed, f"{rmse:.4f}", f"{rmse / floor:.4f}", *wrong, f"{seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    header = ["Seed", "Test RMSE", "RMSE / noise", "Missed terms", "False terms", "CPU s"]
    print_table(header, map(measure, parser.parse_args().seeds))


if __name__ == "__main__":
    main()
