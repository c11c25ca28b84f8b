"""How often 80 % prediction intervals hold the outcomes of unseen groups, on real data and on planted noise.

python -m benchmarks.intervals DATA [--sets houses ads planted] [--splits 10] [--pairs 48]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.real_data import in_folds, prepared
from benchmarks.report import print_table
from naim_ray import NAIMRegressor
from naim_ray.data.splits.assignment import TEST, split_rows
from naim_ray.progress import say
from naim_ray.workflows.fits import fit_for

LEVEL = 0.8
PLANTED_GROUPS, NEW_GROUPS = 2000, 10_000


def coverage(y: np.ndarray, ends: np.ndarray, group: np.ndarray, order: np.ndarray) -> list[float]:
    """The share covered with each group counted once: of all rows, and of each third in `order`."""
    inside, weight = (ends[:, 0] <= y) & (y <= ends[:, 1]), 1 / np.bincount(group)[group]
    thirds = np.array_split(np.argsort(order), 3)
    return [float(np.average(inside[rows], weights=weight[rows])) for rows in (slice(None), *thirds)]


def real(data: Path, name: str, splits: int, pairs: int) -> Iterator[list[float]]:
    """In the splits of `naim train` with each seed. Their thirds are those of the ratio of an interval's ends."""
    dataset, config = prepared(data, name)
    dataset = (whole := in_folds(dataset)).dataset
    for seed in range(splits):
        table = replace(dataset.table, config=dataset.table.config.replace(folds=None, seed=seed))
        sides = split_rows(table, np.asarray(dataset.rows.group))
        split = replace(whole, dataset=dataset.seen_in(sides != TEST), sides=sides, folds=None)
        model, test = fit_for(split, config.replace(pairs=pairs))(), split.rows(TEST)
        ends = model.interval(test.x, model.linear_predictor(test.x, test.codes), LEVEL)
        yield coverage(test.y, ends, np.asarray(test.group), ends[:, 1] / ends[:, 0])
        say(f"{name}: {seed + 1} of {splits} splits.")


def _planted_rows(groups: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Groups of 1 to 3 rows, which share half of their noise's variance. The noise grows tenfold along `c`."""
    group = np.repeat(np.arange(groups), rng.integers(1, 4, groups))
    x = pd.DataFrame(rng.random((len(group), 4)), columns=list("abcd"))
    noise = (rng.normal(size=groups)[group] + rng.normal(size=len(group))) / np.sqrt(2)
    return x, (np.sin(2 * np.pi * x["a"]) + x["b"] + (0.1 + 0.9 * x["c"]) * noise).to_numpy(), group


def planted(seed: int, pairs: int) -> list[float]:
    """Its thirds are those of the true noise."""
    rng = np.random.default_rng(seed)
    x, y, group = _planted_rows(PLANTED_GROUPS, rng)
    model = NAIMRegressor(pairs=pairs, bands=False).fit(x, y, groups=group).model_.additive
    x, y, group = _planted_rows(NEW_GROUPS, rng)
    ends = model.interval(x.to_numpy(), model.linear_predictor(x.to_numpy()), LEVEL)
    return coverage(y, ends, group, x["c"].to_numpy())


def lines(args: argparse.Namespace) -> Iterator[list[str]]:
    for name in args.sets:
        if name == "planted":
            shares = 100 * np.array([planted(seed, args.pairs) for seed in range(args.splits)])
        else:
            shares = 100 * np.array(list(real(args.data, name, args.splits, args.pairs)))
        yield [name, *(f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for each in shares.T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    names = ["houses", "ads", "planted"]
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--pairs", type=int, default=48)
    with threadpool_limits(1):
        print_table(["Data", "All, %", "Lowest third", "Middle", "Highest third"], lines(parser.parse_args()))


if __name__ == "__main__":
    main()
