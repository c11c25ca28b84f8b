"""How many categories' bands fail to overlap between two fits to a real table that differ in their split.

python -m benchmarks.band_overlap adult.csv.gz --target income [--seeds 5 6]
"""

import argparse
import itertools

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TRAIN, VALIDATION
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset
from naim_ray.fitting.fit import fit
from naim_ray.fitting.terms import describe

Bands = dict[tuple[str, str], tuple[float, float]]


def category_bands(table: str, target: str, seed: int) -> Bands:
    """By column and level, from the fit that `naim train` makes with this `data.seed`."""
    dataset, config = prepare(read_table(table, DataConfig(target=target, seed=seed)), AdditiveConfig())
    split_data = split_dataset(dataset, "unused")
    schema = split_data.dataset.schema
    model = fit(
        schema.columns,
        split_data.rows(TRAIN),
        split_data.rows(VALIDATION),
        config,
        classes=len(schema.classes),
    )
    return {
        (term["name"], level): (low, high)
        for term in describe(model)["terms"]
        if term["kind"] == "categorical"
        for level, low, high in zip(term["x"], term["low"][0], term["high"][0], strict=True)
    }


def apart(first: Bands, second: Bands) -> tuple[int, int]:
    """How many of the shared categories' bands do not overlap, and how many are shared."""
    shared = [(first[key], second[key]) for key in first.keys() & second.keys()]
    return sum(a[1] < b[0] or b[1] < a[0] for a, b in shared), len(shared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("--target", required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[5, 6])
    args = parser.parse_args()
    fits = {seed: category_bands(args.table, args.target, seed) for seed in args.seeds}
    pairs = itertools.combinations(fits, 2)
    print_table(["Seeds", "Apart", "Categories"], [[f"{a}, {b}", *apart(fits[a], fits[b])] for a, b in pairs])


if __name__ == "__main__":
    main()
