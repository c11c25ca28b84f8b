"""Populations with planted effects, and audits of them in memory: shared by the audit's tests and benchmarks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.checked_gap import are_enough
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import learn_directions
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.phrases import Described
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.word_rows import WordRows
from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.schema import Schema
from naim_ray.encoders.folder import AutoencoderInfo
from naim_ray.fitting.fit import fit
from naim_ray.stats.intervals import Level

ENCODER = "planted"
NAMES = ("cause", "decoy", "other")
"""The decoy is correlated with the cause at 0.6; the other is independent of both."""


@dataclass(frozen=True)
class People:
    codes: np.ndarray
    labels: np.ndarray
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    def take(self, index: np.ndarray) -> "People":
        return People(*(values[index] for values in vars(self).values()))

    def rows(self) -> Rows:
        return Rows(self.x, self.y, self.codes, group=self.groups)

    def audit_rows(self) -> AuditRows:
        n = len(self.y)
        halves, groups = (self.x[:, :1] > 0).astype(np.int32), self.groups.astype(np.uint64) + np.uint64(1)
        return AuditRows(np.arange(n), self.x, np.ones(n), np.zeros(n), self.y, self.labels, groups, halves)


def draw_labels(rng: np.random.Generator, count: int) -> np.ndarray:
    cause = rng.random(count) < 0.5
    return np.column_stack([cause, cause ^ (rng.random(count) < 0.2), rng.random(count) < 0.3]).astype(float)


def with_outcomes(
    rng: np.random.Generator, codes: np.ndarray, labels: np.ndarray, groups: np.ndarray, effects: np.ndarray
) -> People:
    """Add y = 0.5·x + the planted effects + noise of 0.2 per group and 0.2 per row. x correlates with the cause."""
    x = rng.normal(size=len(groups)) + 0.5 * (labels[:, 0] - 0.5)
    noise = rng.normal(0, 0.2, groups.max() + 1)[groups] + rng.normal(0, 0.2, len(groups))
    return People(codes.astype(np.float32), labels, x[:, None], 0.5 * x + labels @ effects + noise, groups)


def simulate(
    rng: np.random.Generator, groups: int, size: int, effects: list[float], accuracy: float = 0.95
) -> People:
    """Draw groups of `size` rows that share their labels and most of a 12-wide code, which shows each at `accuracy`."""
    member, labels = np.repeat(np.arange(groups), size), draw_labels(rng, groups)
    latent = 0.9 * rng.normal(size=(groups, 12))[member] + np.sqrt(0.19) * rng.normal(size=(len(member), 12))
    latent[:, :3] += 2 * ndtri(accuracy) * labels[member]
    mixing = np.random.default_rng(0).normal(size=(12, 12)) + 3 * np.eye(12)
    return with_outcomes(rng, latent @ mixing, labels[member], member, np.array(effects))


def fit_model(people: People, eraser=None, family="gaussian", **settings) -> Model:
    """Fit to the given codes, and return a `Model` that has no encoder."""
    columns = (Column(name="x", kind="numeric"),)
    config = AdditiveConfig(family=family, bands=False, **settings)
    rows = Rows(people.x, people.y, eraser(people.codes) if eraser else people.codes, group=people.groups)
    classes = tuple(f"{each:g}" for each in np.unique(people.y)) if family in ("binary", "multiclass") else ()
    target = Column(name="y", kind="categorical" if classes else "numeric", levels=classes)
    schema = Schema(columns=columns, target=target, image="image")
    kept, radius = Reference.choose(people.codes, people.groups, 0)
    model = Model(
        schema,
        fit(columns, rows, None, config, classes=len(classes)),
        DataConfig(),
        None,
        {"image": Reference(people.codes[kept], radius)},
        eraser,
    )
    model.image_info = AutoencoderInfo(0, people.codes.shape[1], False, ENCODER, "given codes")
    return model


def directions_of(people: People, names=NAMES, seed: int = 0):
    attributes = [Attribute(name=name, kind="binary") for name in names]
    return learn_directions(people.codes, people.labels, people.groups, attributes, ENCODER, seed)


def layout(attributes: int) -> Layout:
    return Layout(tuple(range(attributes)), (("x", "low"), ("x", "high")), "y")


def audit(model: Model, directions, people: People, labelled: bool = True, **settings) -> dict:
    rows = people.audit_rows()
    if not labelled:
        rows = AuditRows(**vars(rows) | {"labels": rows.labels[:, :0]})
    plan = AuditPlan(model, directions, AuditConfig(**settings))
    return plan.in_memory(rows, people.codes, layout(rows.labels.shape[1]))["attributes"]


def _with_checks(people: People, described: Described) -> tuple[AuditRows, Layout]:
    """Return the rows with the attribute's checks. A row's digest is its number, counted from 1."""
    count = len(people.y)
    labels, weights = described.checks.by_row(
        np.arange(1, count + 1, dtype=np.uint64), np.full(count, np.nan)
    )
    rows = replace(people.audit_rows(), labels=np.empty((count, 0)))
    if not are_enough(labels):
        return rows, layout(0)
    return replace(rows, checks=np.c_[labels, weights][:, None]), replace(layout(0), checked=(0,))


def described_directions(people: People, described: Described) -> Directions:
    """Learn the direction of one attribute from words, which is named "cause"."""
    count = len(people.y)
    by_row = described.checks.by_row(np.arange(1, count + 1, dtype=np.uint64), np.full(count, np.nan))
    attributes, words = [Attribute(name="cause", kind="binary")], {0: WordRows(described, *by_row)}
    return learn_directions(
        people.codes, people.labels[:, :1], people.groups, attributes, ENCODER, words=words
    )


def described_audit(model: Model, described: Described, people: People, **settings) -> dict:
    rows, own = _with_checks(people, described)
    plan = AuditPlan(model, described_directions(people, described), AuditConfig(**settings))
    return plan.in_memory(rows, people.codes, own)["attributes"]["cause"]


def checked_gap(model: Model, described: Described, people: People) -> dict | None:
    """Return only the gap of `described_audit`. That is quick, as it needs just the phrases' score of each code."""
    score = described.scores(people.codes)[:, None].astype(np.float32)
    narrow, people = replace(described, probe=np.array([1.0, 0.0])), replace(people, codes=score)
    (rows, own), directions = _with_checks(people, narrow), described_directions(people, narrow)
    gap = Gap(FittedModel(model, 0), directions, own)
    return gap.estimates(gap.sums(rows, score), Level(0.95, 1)).get("cause")
