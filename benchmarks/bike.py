"""Which terms the model would need to match boosting on the table of bike rentals.

    python -m benchmarks.bike DATA

DATA is as for `benchmarks.tables`. A crossed column has a level for each combination of two columns' values, so its
pairs are terms of three columns.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.report import print_table
from benchmarks.tables import measure

CROSSED = [[], [("hr", "workingday")], [("hr", "workingday"), ("yr", "mnth")]]


def rows(data: Path, file: Path) -> Iterator[list[str]]:
    def loss(model: str, family: str) -> float:
        task = {"target": "cnt", "family": "gaussian", "fitted_as": family}
        return measure(model, file, task, split=0)["loss"]

    frame = pd.read_csv(data / "bike.csv.gz")
    frame.to_csv(file, index=False)
    yield ["LightGBM", *(f"{loss('tuned-lightgbm', family):.1f}" for family in ("gaussian", "poisson"))]
    for crossed in CROSSED:
        more = {
            f"{a} by {b}": f"{a} " + frame[a].astype(str) + f", {b} " + frame[b].astype(str)
            for a, b in crossed
        }
        frame.assign(**more).to_csv(file, index=False)
        yield [
            ", ".join(["ours", *more]),
            *(f"{loss('naim', family):.1f}" for family in ("gaussian", "poisson")),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as work:
        found = rows(parser.parse_args().data, Path(work) / "bike.csv")
        print_table(["Test RMSE", "Effects that add", "Effects that multiply"], found)
