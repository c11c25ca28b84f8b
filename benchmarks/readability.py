"""What `naim train` says that readability costs, beside LightGBM on the same split.

    python -m benchmarks.readability DATA

DATA is as for `benchmarks.tables`.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.evaluation.boosting import boosted_eta
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TEST, VALIDATION
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.workflows.config import RunConfig
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.train import Plan, train

OBJECTIVES = {"gaussian": "l2", "binary": "binary", "poisson": "poisson"}


def boosted_link(
    x: Any,
    y: np.ndarray,
    offset: np.ndarray | None,
    is_valid: np.ndarray,
    family: str,
    categories: Any,
    is_tuned: bool = True,
) -> Callable[[Any, np.ndarray | None], np.ndarray]:
    """LightGBM, stopped early. Tuning takes the best of three tree sizes, and fits it to the validation rows too."""
    # LightGBM fits no intercept of its own beside an offset.
    intercept = 0 if offset is None else np.log(y.sum() / np.exp(offset).sum())

    def of(mask: np.ndarray, **options: object) -> lightgbm.Dataset:
        start = None if offset is None else intercept + offset[mask]
        return lightgbm.Dataset(x[mask], y[mask], init_score=start, categorical_feature=categories, **options)

    trials = []
    for leaves in (4, 12, 31) if is_tuned else (31,):
        settings = {"objective": OBJECTIVES[family], "num_leaves": leaves, "learning_rate": 0.05}
        settings |= {"feature_fraction": 0.7, "verbose": -1, "num_threads": 1}
        stop, fitted = lightgbm.early_stopping(40, verbose=False), of(~is_valid)
        trees = lightgbm.train(settings, fitted, 3000, [of(is_valid, reference=fitted)], callbacks=[stop])
        trials.append((*trees.best_score["valid_0"].values(), trees.best_iteration, settings))
    if is_tuned:
        _, rounds, settings = min(trials, key=lambda trial: trial[0])
        trees = lightgbm.train(settings, of(np.ones(len(y), bool)), round(rounds / np.mean(~is_valid)))
    return lambda x, offset: trees.predict(x, raw_score=True) + (0 if offset is None else intercept + offset)


def peer(split: SplitDataset, family: str) -> np.ndarray:
    """Return LightGBM's links [test rows, 1]."""
    discrete = np.array([each.is_discrete for each in split.dataset.schema.columns])
    known, test = split.dataset.rows.take(split.sides != TEST), split.rows(TEST)
    x, x_test = (np.where(discrete & (each.x < 0), np.nan, each.x) for each in (known, test))
    is_valid = split.sides[split.sides != TEST] == VALIDATION
    link = boosted_link(x, known.y, known.offset, is_valid, family, np.flatnonzero(discrete).tolist())
    return link(x_test, test.offset)[:, None]


def measure(path: Path, task: dict[str, str]) -> list[str]:
    table = read_table(str(path), DataConfig(target=task["target"], exposure=task.get("exposure")))
    dataset, config = prepare(table, AdditiveConfig(family=task["family"]))
    started = time.process_time()
    with tempfile.TemporaryDirectory() as work:
        trained = train(Plan(dataset, RunConfig(), config), Executor(work))
    whole, split, additive = time.process_time() - started, trained.split_data, trained.model.additive
    boosted_eta(split, split.dataset.rows, additive.family)
    share = (time.process_time() - started - whole) / whole
    metrics, metric = trained.model.about["metrics"], additive.family.metric
    rival = additive.scores(split.rows(TEST).y, peer(split, task["family"]), None)
    losses = (f"{each[metric]:,.5g}" for each in (metrics["test"], metrics["boosting"]["test"], rival))
    gain = "{value:+.1%} ({low:+.1%} to {high:+.1%})".format(**metrics["boosting"]["gain"])
    return [path.name.partition(".")[0], *losses, gain, f"{share:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    tasks = json.loads((data / "tables.json").read_text())
    header = [
        "Table",
        "Ours",
        "Its boosting",
        "LightGBM",
        "Loss that boosting removes",
        "Its share of the CPU time",
    ]
    with threadpool_limits(1):
        print_table(header, (measure(data / f"{name}.csv.gz", task) for name, task in tasks.items()))


if __name__ == "__main__":
    main()
