"""The coverage of intervals and the rate of false findings on two tables that shaped neither method.

python -m benchmarks.kept_aside DATA
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.report import print_table
from naim_ray import NAIMRegressor

LISTING = ["neighbourhood_cleansed", "latitude", "longitude", "property_type", "room_type", "accommodates"]
LISTING += ["bathrooms", "bedrooms", "beds", "minimum_nights", "number_of_reviews", "review_scores_rating"]
TABLES = {
    "airbnb": ("airbnb/listings.csv.gz", LISTING, "host_id"),
    "tops": ("tops/table.csv.gz", ["brand", "color", "product_type_name"], "image"),
}


def measure(data: Path, name: str, splits: int, shuffles: int) -> list[str]:
    file, columns, group = TABLES[name]
    frame = pd.read_csv(data / file)
    price = pd.to_numeric(frame["price"].astype(str).str.replace(r"[$,]", "", regex=True), errors="coerce")
    frame, y = frame[price > 0], price[price > 0].to_numpy()
    X, groups = frame[columns], pd.factorize(frame[group])[0]
    model, coverages, findings = NAIMRegressor(log_target=True, bands=False), [], 0
    for seed in range(splits):
        test = (np.random.default_rng(seed).random(groups.max() + 1) < 0.2)[groups]
        low, high = model.fit(X[~test], y[~test], groups=groups[~test]).predict_interval(X[test]).to_numpy().T
        is_inside = pd.Series((low <= y[test]) & (y[test] <= high))
        coverages.append(100 * is_inside.groupby(groups[test]).mean().mean())
    for seed in range(shuffles):
        model.fit(X, np.random.default_rng(seed).permutation(y), groups=groups)
        findings += bool(model.model_.additive.term_names)
    coverage = f"{np.mean(coverages):.1f} ({min(coverages):.1f} to {max(coverages):.1f})"
    return [name, f"{len(y):,}", coverage, f"{findings} of {shuffles}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--shuffles", type=int, default=30)
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        rows = (measure(args.data, name, args.splits, args.shuffles) for name in TABLES)
        print_table(["Table", "Rows", "Coverage of 80 % intervals", "Shuffled prices that give a term"], rows)


if __name__ == "__main__":
    main()
