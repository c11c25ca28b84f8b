"""Traits: whether they find and name what was planted, what they keep on real outcomes, and whether they invent any.

    python -m benchmarks.traits drivers|three|null|differences DATA MORE WORK [--sets houses faces]
    python -m benchmarks.traits real|halves|loss DATA MORE WORK [--sets houses tops]

`benchmarks/fields.py` describes DATA and MORE. The set `planted` is the houses with three edits drawn on them.
`real` leaves each model and its report in WORK.
"""

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import fields, planted_photos
from benchmarks.real_data import ENCODER, FOLDS, FORMER, held_out_links, in_folds, naim, prepared, score
from benchmarks.report import print_chosen
from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.traits.candidates import correlations
from naim_ray.analysis.traits.comparing import PhotoComparer
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.bundle import store
from naim_ray.bundle.traits import Traits
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, prepare
from naim_ray.encoders.config import EncoderConfig
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import write_report
from naim_ray.workflows.config import RunConfig
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.fits import fit_for
from naim_ray.workflows.train import Plan, Trained, train
from naim_ray.workflows.traits import TraitSearch

DEVELOPED_ON = ["houses", "lesions", "ads", "tops", "knees", "faces"]
WITH_OUTCOMES = ["houses", "lesions", "ads", "tops"]
INDEPENDENT = 0.15
"""Three drivers count as independent if no two correlate by more than this."""


def trained(dataset: Dataset, config: AdditiveConfig, args: argparse.Namespace, **traits: object) -> Trained:
    plan = Plan(dataset, RunConfig(autoencoder=ENCODER), config, traits=TraitsConfig(**traits))
    return train(plan, Executor(str(args.work / "work")))


def of_frame(
    frame: pd.DataFrame, additive: dict | None = None, **data: object
) -> tuple[Dataset, AdditiveConfig]:
    config = DataConfig.parse({"target": "y", "image": "image", "features": ["x"], "folds": FOLDS, **data})
    return prepare(Table.of(frame, config), AdditiveConfig.parse({"bands": False, **(additive or {})}))


def with_outcome(name: str, args: argparse.Namespace) -> tuple[Dataset, AdditiveConfig]:
    if name == "tops":
        frame = fields.tops_table(args.data).assign(image=lambda own: f"{args.more}/tops/" + own["image"])
        features = ["brand", "color", "product_type_name"]
        return of_frame(frame, {"log_target": True}, target="price", features=features)
    return prepared(args.data, name)


def confirmed(traits: Traits) -> list[int]:
    return [at for at, each in enumerate(traits.findings["traits"]) if each["confirmed"]]


def _with_edits(args: argparse.Namespace) -> pd.DataFrame:
    """The houses with an emblem, a tint and a blur, each drawn on some of them."""
    sources = list(map(Path, fields.houses(args.data, args.more)["image"]))
    frame = planted_photos.plant(sources, args.work / "planted", args.seed + 1)  # apart from `x`
    frame.to_csv(args.work / "planted.csv", index=False)
    return frame[["image", *planted_photos.EFFECTS]]


class Field:
    """A field's photos and a column `x` of noise, on which outcomes are planted."""

    def __init__(self, frame: pd.DataFrame, args: argparse.Namespace) -> None:
        self.rng, self.args, self.files = np.random.default_rng(args.seed), args, frame["image"]
        drivers = frame.drop(columns="image").astype(float)
        self.drivers, self.x = (drivers - drivers.mean()) / drivers.std(), self.rng.random(len(frame))
        base = of_frame(
            frame[["image"]].assign(x=self.x, y=self.x + self.rng.normal(size=len(frame))), folds=2
        )
        self.base = trained(*base, args, enabled=False)
        self.codes = self.base.split_data.dataset.rows.codes["image"]

    @classmethod
    def each(cls, args: argparse.Namespace) -> Iterator[tuple[str, "Field"]]:
        for name in args.sets or DEVELOPED_ON:
            yield (
                name,
                cls(
                    _with_edits(args) if name == "planted" else fields.FIELDS[name](args.data, args.more),
                    args,
                ),
            )

    def split(self, signal: np.ndarray, noise: float | None = None):
        """The rows, with an outcome that is `x`, the signal, and by default as much noise as signal."""
        y = self.x + signal + self.rng.normal(0, noise or np.std(signal), len(signal))
        dataset = self.base.split_data.dataset
        return replace(self.base.split_data, dataset=dataset.with_rows(y=y), folds=None)

    def traits(self, signal: np.ndarray, noise: float | None = None) -> Traits:
        executor, model = Executor(str(self.args.work / "work")), self.base.model
        search = TraitSearch(model, self.split(signal, noise), TraitsConfig(), executor).run()
        return search.of(model, None, pictures=False)

    def described(self, traits: Traits, drivers: list[str]) -> list[tuple[str, np.ndarray]]:
        """Each confirmed trait's name, and its correlation with each driver."""
        if not (places := confirmed(traits)):
            return []
        alike = correlations(traits.terms["image"].readout(self.codes), self.drivers[drivers].to_numpy())
        return [(traits.names("image")[at], np.abs(alike[at])) for at in places]


def drivers(args: argparse.Namespace) -> Iterator[list]:
    yield ["Field", "Driver", "First confirmed trait", "r", "Other confirmed traits"]
    for name, field in Field.each(args):
        for driver, signal in field.drivers.items():
            first, *others = field.described(field.traits(signal.to_numpy()), [driver]) or [("none", [0])]
            yield [name, driver, first[0], f"{first[1][0]:.2f}", "; ".join(each for each, _ in others)]


def three(args: argparse.Namespace) -> Iterator[list]:
    """The first set of three drivers of each field that are independent."""
    yield ["Field", "Confirmed traits", "First driver: its trait (r)", "Second", "Third"]
    for name, field in Field.each(args):
        for names in map(list, itertools.combinations(field.drivers, 3)):
            if np.abs(np.triu(field.drivers[names].corr(), 1)).max() <= INDEPENDENT:
                found = field.described(field.traits(field.drivers[names].sum(axis=1).to_numpy()), names)
                nearest = [
                    max(found, key=lambda e: e[1][at], default=("none", np.zeros(3))) for at in range(3)
                ]
                cells = (f"{names[at]}: {own} ({r[at]:.2f})" for at, (own, r) in enumerate(nearest))
                yield [name, len(found), *cells]
                break


def null(args: argparse.Namespace) -> Iterator[list]:
    yield ["Field", "Draws", "With a confirmed trait"]
    for name, field in Field.each(args):
        found = [confirmed(field.traits(0 * field.x, 0.3)) for _ in range(args.draws or 20)]
        yield [name, len(found), sum(map(bool, found))]


def differences(args: argparse.Namespace) -> Iterator[list]:
    """A model compares pairs of photos that were left out of its fit."""
    yield ["Field", "Driver", "Pairs", "Covered", "Intervals that exclude 0"]
    for name, field in Field.each(args):
        model, count = field.base.model, args.draws or 50
        test = np.arange(len(field.x)) >= len(field.x) - 2 * count
        files = (Path(each).read_bytes() for each in field.files[test])
        pictures = [model.image_info.picture(each, model.reading())[0] for each in files]
        encoder = _Remembering(model.encoder)
        for driver, signal in field.drivers.items():
            split = field.split(signal.to_numpy())
            split = replace(split, dataset=split.dataset.take(~test), sides=split.sides[~test])
            compare = PhotoComparer(replace(model, additive=fit_for(split, model.additive.config)()), encoder)
            found = pd.DataFrame(
                compare("ab", pictures[at : at + 2]).against[0]["difference"] for at in range(0, 2 * count, 2)
            )
            truth = -np.diff(signal[test].to_numpy().reshape(-1, 2))[:, 0]
            covered = (found["low"] <= truth) & (truth <= found["high"])
            yield [
                name,
                driver,
                count,
                f"{covered.mean():.0%}",
                f"{(found['low'] * found['high'] > 0).mean():.0%}",
            ]


class _Remembering:
    """An encoder that encodes each batch of pictures once."""

    def __init__(self, encoder) -> None:
        self._encoder, self._known = encoder, {}

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        if (key := hash(pictures.tobytes())) not in self._known:
            self._known[key] = self._encoder.encode(pictures)
        return self._known[key]


def real(args: argparse.Namespace) -> Iterator[list]:
    yield ["Data", "No photo", "Traits alone", "Whole photos", "Gain kept", "Traits (? if not confirmed)"]
    for name in args.sets or WITH_OUTCOMES:
        model = trained(*with_outcome(name, args), args).model
        store.save(model, args.work / name / "model", examples=True)
        write_report(str(args.work / name / "report.html"), model, ReportConfig())
        records, kept = model.traits.findings["traits"], model.traits.findings["kept"] or {}
        losses = (
            f"{kept.get(key, np.nan):.4f}" for key in ("without_photos", "traits_alone", "whole_photos")
        )
        names = "; ".join(each["name"] + ("" if each["confirmed"] else " ?") for each in records)
        yield [name, *losses, f"{kept.get('share') or np.nan:.0%}", names]


def halves(args: argparse.Namespace) -> Iterator[list]:
    yield ["Data", "Half", "Confirmed trait", "Nearest in the other half", "r"]
    for name in args.sets or WITH_OUTCOMES:
        whole = trained(*with_outcome(name, args), args, enabled=False)
        split, model, found = whole.split_data, whole.model, []
        groups = np.asarray(split.dataset.rows.group)
        side = np.random.default_rng(args.seed).permutation(groups.max() + 1)[groups] % 2
        for half in (0, 1):
            dataset, config = with_outcome(name, args)
            found.append(trained(dataset.take(side == half), config, args).model.traits)
        for half, (own, other) in enumerate((found, found[::-1])):
            for term, codes in ((b.name, split.dataset.rows.codes[b.name]) for b in model.photos):
                records = [each for each in own.findings["traits"] if each["term"] == term]
                for at in (at for at, each in enumerate(records) if each["confirmed"]):
                    nearest = ["none", ""]
                    if term in other.terms:
                        both = (np.nan_to_num(each.terms[term].readout(codes)) for each in (own, other))
                        alike = np.abs(correlations(*both))[at]
                        nearest = [other.names(term)[alike.argmax()], f"{alike.max():.2f}"]
                    yield [name, half, records[at]["name"], *nearest]


def loss(args: argparse.Namespace) -> Iterator[list]:
    yield ["Data", "Former encoder", "Default encoder", "Ratio"]
    for name in args.sets or [*WITH_OUTCOMES, "rooms"]:
        losses = []
        for encoder in (FORMER, EncoderConfig()):
            dataset, config = with_outcome(name, args)
            split = in_folds(dataset, encoder)
            losses.append(score(split, config, held_out_links(split, naim(config))))
        yield [name, *(f"{each:.4f}" for each in losses), f"{losses[1] / losses[0]:.3f}"]


if __name__ == "__main__":
    print_chosen(__doc__, [drivers, three, null, differences, real, halves, loss])
