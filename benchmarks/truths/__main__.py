"""A seeded grid of known truths: how often each kind of claim is false, and how often a true one is made.

    python -m benchmarks.truths [terms] [intervals] [photos] [audits] [--seeds 200] [--only TEXT]

Each cell plants a truth, fits as a user would, and scores the claims. A figure is the mean over the seeds, with
its standard error. `benchmarks.bands` and `benchmarks.coverage` do the same for the effects' bands.
"""

import argparse
import importlib
import re
import time
import warnings
from collections.abc import Iterable, Iterator

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.report import print_table
from benchmarks.truths.planting import Cell

PARTS = ("terms", "intervals", "photos", "audits")


def _lines(cells: dict[str, Cell], seeds: Iterable[int]) -> Iterator[list[object]]:
    for name, cell in cells.items():
        started = time.process_time()
        draws = pd.DataFrame([cell(seed) for seed in seeds], dtype=float)
        figures = (
            f"{claim}: {100 * own.mean():.1f} ± {100 * own.sem():.1f} %" for claim, own in draws.items()
        )
        yield [name, len(draws), "; ".join(figures), f"{time.process_time() - started:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression that a cell's name must hold")
    args = parser.parse_args()
    for part in args.parts or PARTS:
        cells = importlib.import_module(f"benchmarks.truths.{part}").CELLS
        chosen = {name: cell for name, cell in cells.items() if re.search(args.only, name)}
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            seeds = range(args.first_seed, args.first_seed + args.seeds)
            print_table(["Truth", "Draws", "Result", "CPU s"], _lines(chosen, seeds))
        print()


if __name__ == "__main__":
    main()
