"""Traits: what they keep on real data, whether they find what was planted, and whether they invent any.

    python -m benchmarks.traits real DATA WORK [--sets houses lesions]
    python -m benchmarks.traits cost|halves|null|planted DATA WORK
    python -m benchmarks.traits faces FACES WORK --attributes list_attr_celeba.txt

`real` leaves each model and its report in WORK, where the examples can be looked at.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import planted_photos
from benchmarks.celeba import identity, read_attributes
from benchmarks.real_data import ENCODER, SETS, prepared
from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.traits.candidates import correlations
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Traits
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, prepare
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import write_report
from naim_ray.workflows.config import RunConfig
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.train import Plan, Trained, train
from naim_ray.workflows.traits import TraitSearch

ATTRIBUTES = ["Male", "Smiling", "Eyeglasses", "Blond_Hair", "Wearing_Hat", "Bangs", "Young", "Heavy_Makeup"]
PHOTOS = 2000


def trained(dataset: Dataset, config: AdditiveConfig, args: argparse.Namespace, **traits: object) -> Trained:
    plan = Plan(
        dataset, RunConfig(autoencoder=ENCODER), config, traits=TraitsConfig(sample=args.sample, **traits)
    )
    return train(plan, Executor(str(args.work / "work")))


def of_frame(frame: pd.DataFrame, **data: object) -> tuple[Dataset, AdditiveConfig]:
    config = DataConfig.parse({"target": "y", "image": "image", "features": ["x"], **data})
    return prepare(Table.of(frame, config), AdditiveConfig(bands=False))


def traits_for(base: Trained, y: np.ndarray, args: argparse.Namespace) -> Traits:
    """Of the same rows and photos with another outcome."""
    dataset = base.split_data.dataset
    split = replace(base.split_data, dataset=replace(dataset, rows=replace(dataset.rows, y=y)))
    search = TraitSearch(
        base.model, split, TraitsConfig(sample=args.sample), Executor(str(args.work / "work"))
    ).run()
    return search.of(base.model, None, pictures=False)


def scores(traits: Traits, base: Trained) -> np.ndarray:
    return traits.terms["image"].readout(base.split_data.dataset.rows.codes["image"])


def confirmed(traits: Traits) -> np.ndarray:
    return np.array([each["confirmed"] for each in traits.findings["traits"]], bool)


def houses(data: Path, seed: int = 0) -> pd.DataFrame:
    """One photo of each of some houses."""
    frame = pd.read_csv(data / "houses/table.csv").drop_duplicates("house").sample(PHOTOS, random_state=seed)
    return frame.assign(image=[str(data / "houses" / each) for each in frame["image"]]).reset_index(drop=True)


def real(args: argparse.Namespace) -> Iterator[list]:
    yield [
        "Data",
        "Traits",
        "Confirmed",
        "and named",
        "Gain kept",
        "No photo",
        "Traits alone",
        "Whole photos",
    ]
    for name in args.sets:
        model = trained(*prepared(args.data, name), args).model
        store.save(model, args.work / name / "model", examples=True)
        write_report(str(args.work / name / "report.html"), model, ReportConfig())
        records, kept = model.traits.findings["traits"], model.traits.findings["kept"] or {}
        sure = [each for each in records if each["confirmed"]]
        losses = (
            f"{kept.get(key, np.nan):.4f}" for key in ("without_photos", "traits_alone", "whole_photos")
        )
        share = f"{kept.get('share') or np.nan:.0%}"
        yield [name, len(records), len(sure), sum(bool(each["named_by"]) for each in sure), share, *losses]


def cost(args: argparse.Namespace) -> Iterator[list]:
    """SigLIP's part counts only if its codes are not in the cache: run `naim cache --clear` first."""
    yield ["Training on houses", "CPU seconds"]
    for label, enabled in (("to encode", False), ("no traits", False), ("traits", True), ("again", True)):
        started = time.process_time()
        trained(*prepared(args.data, "houses", folds=None), args, enabled=enabled)
        yield [label, f"{time.process_time() - started:.0f}"]


def halves(args: argparse.Namespace) -> Iterator[list]:
    yield ["Seed", "Half", "Confirmed trait", "Nearest in the other half", "r"]
    dataset, config = prepared(args.data, "houses", folds=None)
    house = pd.factorize(dataset.table.frame["house"])[0]
    for seed in range(args.draws or 2):
        side = np.random.default_rng(seed).permutation(house.max() + 1)[house] % 2
        both = [trained(dataset.take(side == half), config, args) for half in (0, 1)]
        found = [each.model.traits for each in both]
        alike = np.abs(correlations(*(np.vstack([scores(own, each) for each in both]) for own in found)))
        for half, near in enumerate((alike, alike.T)):
            own, other = found[half].names("image"), found[1 - half].names("image")
            for at in np.flatnonzero(confirmed(found[half])):
                yield [seed, half, own[at], other[near[at].argmax()], f"{near[at].max():.2f}"]


def null(args: argparse.Namespace) -> Iterator[list]:
    """The outcome follows the floor area, which the photos show, and nothing else."""
    yield ["Draws", "With any trait", "With a confirmed trait"]
    frame = houses(args.data).assign(x=lambda own: np.log(own["sqft"]), y=lambda own: own["x"])
    base, rng = trained(*of_frame(frame), args, enabled=False), np.random.default_rng(0)
    outcomes = (frame["x"].to_numpy() + rng.normal(0, 0.3, PHOTOS) for _ in range(args.draws or 100))
    found = [confirmed(traits_for(base, y, args)) for y in outcomes]
    yield [len(found), sum(len(each) > 0 for each in found), sum(each.any() for each in found)]


def planted(args: argparse.Namespace) -> Iterator[list]:
    yield ["Planted", "Its trait", "r", "Next trait's r", "Planted effect", "Found", "Confirmed"]
    frame = planted_photos.plant(list(map(Path, houses(args.data)["image"])), args.work / "planted")
    base = trained(*of_frame(frame[["image", "x", "y"]]), args)
    store.save(base.model, args.work / "planted-model", examples=True)
    frame.to_csv(args.work / "planted.csv", index=False)
    model: Model = base.model
    truth, records = frame[list(planted_photos.EFFECTS)], model.traits.findings["traits"]
    for name, alike in zip(
        truth, correlations(truth.to_numpy(float), scores(model.traits, base)), strict=True
    ):
        own, (first, second) = records[np.abs(alike).argmax()], np.sort(np.abs([*alike, 0]))[::-1][:2]
        worth = f"{own['effect']:+.2f} ({own['low']:+.2f} to {own['high']:+.2f})"
        yield [
            name,
            own["name"],
            f"{first:.2f}",
            f"{second:.2f}",
            planted_photos.EFFECTS[name],
            worth,
            own["confirmed"],
        ]


def faces(args: argparse.Namespace) -> Iterator[list]:
    yield ["Attribute", "Share", "Top trait", "Its AUC", "Traits"]
    files, rng = sorted(args.data.glob("*.jpg")), np.random.default_rng(0)
    labels, x = read_attributes(args.attributes, files), rng.random(len(files))
    frame = pd.DataFrame(
        {"image": list(map(str, files)), "x": x, "y": x, "person": list(map(identity, files))}
    )
    base = trained(*of_frame(frame, group="person"), args, enabled=False)
    for name in ATTRIBUTES:
        traits = traits_for(base, x + labels[name].to_numpy() + rng.normal(0, 0.5, len(x)), args)
        names = traits.names("image")
        auc = roc_auc_score(labels[name], scores(traits, base)[:, 0]) if names else np.nan
        yield [
            name,
            f"{labels[name].mean():.0%}",
            names[0] if names else "",
            f"{max(auc, 1 - auc):.3f}",
            len(names),
        ]


def main() -> None:
    measures = {each.__name__: each for each in (real, cost, halves, null, planted, faces)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["houses", "lesions", "ads", "rooms"])
    parser.add_argument("--attributes")
    parser.add_argument(
        "--sample", type=int, default=TraitsConfig().sample, help="the photos that SigLIP reads"
    )
    parser.add_argument("--draws", type=int)
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = measures[args.measure](args)
        print_table(next(rows), rows)


if __name__ == "__main__":
    main()
