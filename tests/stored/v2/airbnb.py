"""The paper's case study: from Inside Airbnb's listings and a folder of host pictures to Table 3 and Figure 10.

    python examples/airbnb.py listings.csv.gz pictures/ --out runs/airbnb --labels faces.csv

Each picture is named after its host's id, as `12345.jpg`. The EBM needs `pip install interpret-core`.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingRegressor
from matplotlib.figure import Figure

from naim_ray.cli import main as naim
from naim_ray.config import load_config
from naim_ray.data.images.decoding import SUFFIXES
from naim_ray.data.splits.assignment import TEST
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.writers import write_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset

CONFIG = str(Path(__file__).with_suffix(".yaml"))


def run(*flags: object) -> None:
    if status := naim([str(flag) for flag in flags]):
        raise SystemExit(status)


def add_pictures(listings: str, pictures: Path, path: Path) -> None:
    table = read_table(listings)
    by_host = {
        file.stem: str(file.resolve()) for file in pictures.iterdir() if file.suffix.lower() in SUFFIXES
    }
    hosts = table.cells("host_id").keys()
    write_table(path, [table.frame.assign(picture=[by_host.get(host, "") for host in hosts])])


def table_3(table: Path, out: Path, assignments: list[str], ebm_bags: int) -> pd.DataFrame:
    """All three models' errors in log price, on the test hosts of the run in `out`."""
    config = load_config(CONFIG, assignments)
    split_data = split_dataset(prepare(read_table(table, config.data), config.additive)[0], str(out / "work"))
    rows, test, columns = split_data.dataset.rows, split_data.sides == TEST, split_data.dataset.schema.columns
    kinds = ["nominal" if column.is_discrete else "continuous" for column in columns]
    ebm = ExplainableBoostingRegressor(feature_types=kinds, outer_bags=ebm_bags, n_jobs=1)
    y = np.log(rows.y)
    ebm_error = np.sqrt(np.mean((ebm.fit(rows.x[~test], y[~test]).predict(rows.x[test]) - y[test]) ** 2))
    metrics = json.loads((out / "metrics.json").read_text())
    errors = np.array([metrics["test_without_image"]["log_rmse"], ebm_error, metrics["test"]["log_rmse"]])
    return pd.DataFrame(
        {"model": ["NAM", "EBM", "NAIM"], "r2": 1 - errors**2 / y[test].var(), "log_rmse": errors}
    )


def figure_10(effects: dict, attributes: dict, path: Path) -> None:
    """The effects of latitude and longitude, and each attribute's global shift."""
    figure = Figure(figsize=(4 * (2 + len(attributes)), 3.4), layout="constrained")
    panels, terms = figure.subplots(1, 2 + len(attributes)), {term["name"]: term for term in effects["terms"]}
    for axes, name in zip(panels, ("latitude", "longitude"), strict=False):
        axes.set(xlabel=name, ylabel="effect on log price")
        if term := terms.get(name):
            axes.plot(term["x"], term["effect"][0])
            axes.fill_between(term["x"], term["low"][0], term["high"][0], alpha=0.25)
    for axes, (name, finding) in zip(panels[2:], attributes.items(), strict=True):
        shift = finding["distributions"]
        for label, shares, mean, colour in zip(
            shift["names"], shift["shares"], shift["means"], ("C0", "grey", "C3"), strict=True
        ):
            axes.stairs(shares, shift["edges"], fill=True, alpha=0.35, color=colour, label=label)
            axes.axvline(mean, color=colour, linestyle="--")
        axes.set(title=name, xlabel="predicted price", ylabel="share of listings")
        axes.legend(frameon=False)
    figure.savefig(path, dpi=120)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("listings")
    parser.add_argument("pictures", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--labels", help="labelled faces, such as CelebA, for the global shifts")
    parser.add_argument("--attributes", default="Attractive,Male")
    parser.add_argument("--method", default="calibrated", choices=["calibrated", "paper"])
    parser.add_argument("--ebm-bags", type=int, default=ExplainableBoostingRegressor().outer_bags)
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    args = parser.parse_args(argv)
    out, table = args.out, args.out / "listings.parquet"

    add_pictures(args.listings, args.pictures, table)
    run("train", "--config", CONFIG, *(f"--set={each}" for each in args.set), "--table", table, "--out", out)
    run("explain", out, "--out", out / "effects")
    attributes = {}
    if args.labels:
        directions = out / "directions.json"
        run("directions", out, "--table", args.labels, "--attributes", args.attributes, "--out", directions)
        private = ("--set", "audit.filmstrips=false")
        run(
            "audit",
            out,
            "--table",
            table,
            "--directions",
            directions,
            "--method",
            args.method,
            *private,
            "--out",
            out / "audit",
        )
        found = json.loads((out / "audit/audit.json").read_text())["attributes"]
        attributes = {name: finding for name, finding in found.items() if "distributions" in finding}
    figure_10(json.loads((out / "effects/effects.json").read_text()), attributes, out / "figure10.png")
    comparison = table_3(table, out, args.set, args.ebm_bags)
    comparison.to_csv(out / "table3.csv", index=False)
    print(comparison.round(4).to_string(index=False))


if __name__ == "__main__":
    main()
