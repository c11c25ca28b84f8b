"""What a remedy cost and what it left, found by comparing a model with its refit without some attributes."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.erasure import nonlinear_probe
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.analysis.evaluation.scoring import scores
from naim_ray.bundle.about import Gain, Scores
from naim_ray.bundle.model import Model
from naim_ray.io import manifest
from naim_ray.stats.intervals import BLOCKS, Interval, Level, jackknife_variance, judge

_KIND, _VERSION = "remedy", 1
_TOLERATED = 0.1
"""The share of an attribute's gap that a linear erasure may leave."""


class Remains(TypedDict):
    """What is left of one attribute. Each figure is given "before" and "after" the remedy.

    `prediction_gap` is empty unless the labels are on the model's own rows.
    """

    image_gap: dict[str, Interval]
    prediction_gap: dict[str, Interval]
    probe_r2: dict[str, float]


class RemedyRecord(TypedDict):
    """The content of `remedy.json`."""

    original: str
    model: str
    dimensions: dict[str, int]
    test: dict[str, Scores]
    loss_added: Gain
    fresh_rows: int
    attributes: dict[str, Remains]


@dataclass(frozen=True)
class Labelled:
    """The codes [m, d] and labels [m, q] of some photos. `x` is given if they are rows of the model's own table."""

    codes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    x: np.ndarray | None = None

    def take(self, mask: np.ndarray) -> "Labelled":
        x = None if self.x is None else self.x[mask]
        return Labelled(self.codes[mask], self.labels[mask], self.groups[mask], x)

    def complete(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.labels).any(axis=1) & ~np.isnan(self.codes[:, 0]))


def _gap(values: np.ndarray, label: np.ndarray, groups: np.ndarray, level: Level) -> Interval:
    """Return the slope of `values` on one label. For a binary label, that is the difference of the two means."""
    blocks = np.unique(groups, return_inverse=True)[1] % BLOCKS
    moments = (np.ones(len(label)), label, values, label**2, label * values)
    sums = np.column_stack([np.bincount(blocks, each) for each in moments])
    n, a, v, aa, av = np.vstack([sums.sum(axis=0), sums.sum(axis=0) - sums]).T
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = (av - a * v / n) / (aa - a * a / n)
    return level.interval(slopes[0], float(jackknife_variance(slopes[1:])), len(sums))


def assess(
    before: Model,
    after: Model,
    names: list[str],
    test: Rows,
    known: Labelled,
    fresh: Labelled,
    output: int,
    seed: int,
) -> RemedyRecord:
    """Compare the two models. The eraser was fitted to `known`, while `fresh` and `test` had no part in the remedy."""
    assert after.eraser is not None
    models, level = {"before": before, "after": after}, Level(0.95, len(names))
    etas = {when: model.linear_predictor(test.x, test.codes, test.offset) for when, model in models.items()}
    was, now = (model.additive.loss(test.y, etas[when]) for when, model in models.items())
    gained = loss_removed(was, now, test, before.additive.family.metric)
    attributes: dict[str, Remains] = {
        name: {"image_gap": {}, "prediction_gap": {}, "probe_r2": {}} for name in names
    }
    for when, model in models.items():
        train, held = (
            np.asarray(model.apply_eraser(part.codes)[str(model.photo)]) for part in (known, fresh)
        )
        # The seed differs from those of the networks that guided the eraser.
        found = nonlinear_probe((train, known.labels), (held, fresh.labels), seed + 1000)
        image = model.image_effect(fresh.codes) if fresh.x is None else model.image_part(fresh.x, fresh.codes)
        quantities: dict[Literal["image_gap", "prediction_gap"], np.ndarray] = {"image_gap": image}
        if fresh.x is not None and len(model.schema.blocks) == 1:
            quantities["prediction_gap"] = model.linear_predictor(fresh.x, fresh.codes)
        for index, name in enumerate(names):
            attributes[name]["probe_r2"][when] = float(found[index])
            label = fresh.labels[:, index]
            for what, values in quantities.items():
                attributes[name][what][when] = _gap(values[:, output], label, fresh.groups, level)
    return {
        "original": before.id,
        "model": after.id,
        "dimensions": {"removed": len(after.eraser.write), "of": len(after.eraser.mean)},
        "test": {when: scores(model.additive, test, etas[when]) for when, model in models.items()},
        "loss_added": {
            **gained,
            "value": -gained["value"],
            "low": None if gained["high"] is None else -gained["high"],
            "high": None if gained["low"] is None else -gained["low"],
        },
        "fresh_rows": len(fresh.codes),
        "attributes": attributes,
    }


def clearly_left(found: RemedyRecord) -> list[str]:
    """Return the attributes that clearly keep over a tenth of their gap in the image terms."""
    gaps = {name: each["image_gap"] for name, each in found["attributes"].items()}
    limits = {name: _TOLERATED * abs(gap["before"]["effect"] or 0) for name, gap in gaps.items()}
    return [name for name, gap in gaps.items() if judge(gap["after"], limits[name]) == "fail"]


def write_remedy(path: str, found: RemedyRecord) -> None:
    manifest.write_record(path, _KIND, _VERSION, found)
