"""What a remedy cost, and what it left: a model beside its refit without some attributes."""

from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.erasure import nonlinear_probe
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.analysis.evaluation.intervals import BLOCKS, Interval, Level, jackknife_variance, judge
from naim_ray.analysis.evaluation.scoring import scores
from naim_ray.bundle.about import Gain, Scores
from naim_ray.bundle.model import Model
from naim_ray.io import manifest
from naim_ray.report import page
from naim_ray.report.numbers import number
from naim_ray.report.units import metric_name

_KIND, _VERSION = "remedy", 1
_TOLERATED = 0.1


class Remains(TypedDict):
    """Each "before" and "after" the remedy. The gap in predictions needs labels on the model's own rows."""

    image_gap: dict[str, Interval]
    prediction_gap: dict[str, Interval]
    probe_r2: dict[str, float]


class RemedyRecord(TypedDict):
    """`remedy.json`."""

    original: str
    model: str
    dimensions: dict[str, int]
    test: dict[str, Scores]
    loss_added: Gain
    fresh_rows: int
    attributes: dict[str, Remains]


@dataclass(frozen=True)
class Labelled:
    """Images with every label. `x` is there if they are rows of the model's own table."""

    codes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    x: np.ndarray | None = None

    def take(self, mask: np.ndarray) -> "Labelled":
        return Labelled(
            self.codes[mask], self.labels[mask], self.groups[mask], None if self.x is None else self.x[mask]
        )

    def complete(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.labels).any(axis=1) & ~np.isnan(self.codes[:, 0]))


def _gap(values: np.ndarray, label: np.ndarray, groups: np.ndarray, level: Level) -> Interval:
    """The slope of `values` on one label alone: for a binary one, the difference of the two means."""
    blocks = np.unique(groups, return_inverse=True)[1] % BLOCKS
    sums = np.column_stack(
        [np.bincount(blocks, each) for each in (label**0, label, values, label**2, label * values)]
    )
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
    """`known` fitted the eraser; `fresh` and `test` had no part in it or in the refit."""
    assert after.eraser is not None
    models, level = {"before": before, "after": after}, Level(0.95, len(names))
    links = {when: model.link(test.x, test.codes, test.offset) for when, model in models.items()}
    was, now = (model.additive.loss(test.y, links[when]) for when, model in models.items())
    gained = loss_removed(was, now, test, before.additive.family.metric)
    attributes: dict[str, Remains] = {
        name: {"image_gap": {}, "prediction_gap": {}, "probe_r2": {}} for name in names
    }
    for when, model in models.items():
        seen = [
            (np.asarray(model.seen(part.codes)[str(model.photo)]), part.labels) for part in (known, fresh)
        ]
        found = nonlinear_probe(
            seen[0], seen[1], seed + 1000
        )  # not one of the networks that guided the eraser
        quantities: dict[Literal["image_gap", "prediction_gap"], np.ndarray] = {
            "image_gap": model.image_effect(fresh.codes)
            if fresh.x is None
            else model.image_part(fresh.x, fresh.codes)
        }
        if fresh.x is not None and len(model.schema.blocks) == 1:
            quantities["prediction_gap"] = model.link(fresh.x, fresh.codes)
        for index, name in enumerate(names):
            attributes[name]["probe_r2"][when] = float(found[index])
            for what, values in quantities.items():
                attributes[name][what][when] = _gap(
                    values[:, output], fresh.labels[:, index], fresh.groups, level
                )
    return {
        "original": before.id,
        "model": after.id,
        "dimensions": {"removed": len(after.eraser.write), "of": len(after.eraser.mean)},
        "test": {when: scores(model.additive, test, links[when]) for when, model in models.items()},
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
    """The attributes of whose gap in the image terms over a tenth surely remains."""
    gaps = {name: each["image_gap"] for name, each in found["attributes"].items()}
    return [
        name
        for name, gap in gaps.items()
        if judge(gap["after"], _TOLERATED * abs(gap["before"]["effect"] or 0)) == "fail"
    ]


def write_remedy(path: str, found: RemedyRecord) -> None:
    manifest.write_record(path, _KIND, _VERSION, found)


def summary(found: RemedyRecord) -> str:
    cost, size = found["loss_added"], found["dimensions"]
    interval = (
        f". {cost['no_interval']}"
        if cost["low"] is None
        else f" (95 % interval: {cost['low']:+.1%} to {cost['high']:+.1%})."
    )
    return (
        f"Removing {', '.join(found['attributes'])} took {size['removed']} of the code's {size['of']} dimensions, and "
        f"changed the test {metric_name(cost['loss'])} by {cost['value']:+.1%}{interval}"
    )


def remedy_section(found: RemedyRecord) -> page.Section:
    def gap(interval: Interval) -> str:
        return f"{number(interval['effect'], sign=True)} ({number(interval['low'])} to {number(interval['high'])})"

    rows = []
    for name, each in found["attributes"].items():
        gaps = {
            "gap in the image terms": each["image_gap"],
            "gap in the whole prediction": each["prediction_gap"],
        }
        rows += [[f"{name}: {what}", *map(gap, both.values())] for what, both in gaps.items() if both]
        rows.append([f"{name}: R² of a nonlinear probe", *(f"{r2:.2f}" for r2 in each["probe_r2"].values())])
    guide = (
        f"What remains, on {found['fresh_rows']:,} labelled rows that had no part in the remedy. A gap is the plain "
        "difference between rows with and without the attribute (for a number, per unit), on the link scale. The "
        "remedy changes only the image code: columns that go with the attribute still carry a gap, and a probe "
        "may still find it in the code where the model does not use it."
    )
    return page.Section(
        "The remedy", [page.lead(summary(found)), page.text(guide), page.table(["", "Before", "After"], rows)]
    )
