"""Audits of known truths: how often they pass or fail wrongly, whether their intervals cover, and their power.

An audit makes claims about a given model. So most cells audit a model whose response to the photo's code is a known
function, and only the labelled photos and the audited rows are drawn anew. The cells named "fitted" fit the model too.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks import planted
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.pixel_edits import measure_edit
from naim_ray.bundle.model import Model
from naim_ray.stats.intervals import Level

THRESHOLD = 0.3
BEYOND, WITHIN = 1.05 * THRESHOLD, 0.95 * THRESHOLD
"""True effects so near the threshold are the ones that are most often judged wrongly."""
SIZES = {
    "30 rows": (30, 1),
    "120 rows in 40 groups": (40, 3),
    "300 rows": (300, 1),
    "3,000 rows in 1,000 groups": (1000, 3),
}
"""The number of groups, and the rows in each. As many photos are labelled as are audited."""
_MIXING = np.random.default_rng(0).normal(size=(12, 12)) + 3 * np.eye(12)
_NOISE = np.linalg.inv(_MIXING)[:, 3:] / 3
"""The map from a code of `planted.simulate` to its nine factors that show no attribute."""

Effect = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A function from the column x [n] and the code's factors [n, 12] to the photo's effect [n].

Factors 0 to 2 are the three attributes' ideal probes: each rises by 1 along its own ideal direction.
The others are noise.
"""


@cache
def _base() -> Model:
    return planted.fit_model(planted.simulate(np.random.default_rng(0), 2000, 1, [1, 0, 0]))


@cache
def _ideal() -> Directions:
    return planted.directions_of(planted.simulate(np.random.default_rng(0), 50_000, 1, [0, 0, 0]))


def known_model(effect: Effect) -> Model:
    """Return a fitted model whose photo term is replaced by a known function."""
    model, probes = copy.copy(_base()), _ideal().probes

    def image_part(x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return effect(x[:, 0], np.c_[probes(codes), codes @ _NOISE])[:, None]

    vars(model)["image_part"] = image_part
    return model


def _covers(interval: Mapping[str, Any] | None, truth: float) -> float:
    """Return 1 if the interval holds the truth. An audit that gives no interval claims nothing false, and gets 1."""
    return float(not interval or interval["low"] is None or interval["low"] <= truth <= interval["high"])


def _of_verdict(finding: Mapping[str, Any], should_pass: bool) -> dict[str, float]:
    passed, failed = (float(finding["verdict"] == each) for each in ("pass", "fail"))
    return (
        {"false fail": failed, "passed": passed} if should_pass else {"false pass": passed, "failed": failed}
    )


def _of_intervals(
    finding: Mapping[str, Any], by_subgroup: tuple[float, float], typical: float
) -> dict[str, float]:
    subgroups = finding.get("subgroups") or [None, None]
    return {
        "has an interval": float(finding["low"] is not None),
        "mean covered": _covers(finding, float(np.mean(by_subgroup))),
        "subgroup covered": float(np.mean(list(map(_covers, subgroups, by_subgroup)))),
        "typical size covered": _covers(finding.get("typical"), typical),
    }


def _people(rng: np.random.Generator, size: tuple[int, int], effect: float = 0) -> planted.People:
    """Draw rows in which "cause" has the `effect` on the outcome, and "other" an effect of 1.

    Rows are drawn again until every attribute has five on each side, since fewer are refused as labels.
    """
    while True:
        people = planted.simulate(rng, *size, [effect, 0, 1])
        if min(*people.labels.sum(axis=0), *(1 - people.labels).sum(axis=0)) >= 5:
            return people


def along_direction(model: Model, rng: np.random.Generator, size: tuple[int, int], **settings: Any) -> Any:
    """Audit "cause" in the two halves of x, with a direction from other photos."""
    known, rows = _people(rng, size), _people(rng, size)
    config = AuditConfig(attributes=("cause",), threshold=THRESHOLD, **settings)
    plan = AuditPlan(model, planted.directions_of(known), config)
    layout = replace(planted.layout(3), outcome=None)
    return plan.in_memory(rows.audit_rows(), rows.codes, layout)["attributes"]["cause"]


def after_edit(model: Model, rng: np.random.Generator, size: tuple[int, int], seen: float = 1.0) -> Any:
    """Audit an edit that moves factor 0 by 1 on average, in a share `seen` of the photos."""
    people = _people(rng, size)
    steps = rng.gamma(9, 1 / 9, size[0])[people.groups] * (rng.random(size[0]) < seen)[people.groups]
    codes = people.codes, people.codes + np.outer(steps, _ideal().shift("cause").vector)
    before, after = (FittedModel(model, 0).score_codes(people.audit_rows(), each) for each in codes)
    layout, level = planted.layout(0), Level(0.95, 1)
    return measure_edit("The edit", people.audit_rows(), before, after, layout, level, THRESHOLD)


RESPONSES: dict[str, tuple[Effect, tuple[float, float] | None, float]] = {
    "ignored": (lambda x, f: f[:, 2] + f[:, 5] * f[:, 6], (0, 0), 0),
    "ignored, beside strong other effects": (lambda x, f: 15 * f[:, 5] * f[:, 6], (0, 0), 0),
    "just within": (lambda x, f: WITHIN * f[:, 0] + f[:, 2], (WITHIN, WITHIN), WITHIN),
    "just beyond": (lambda x, f: BEYOND * f[:, 0] + f[:, 2], (BEYOND, BEYOND), BEYOND),
    "one subgroup just beyond": (lambda x, f: BEYOND * (x > 0) * f[:, 0], (0, BEYOND), BEYOND / 2),
    "subgroups cancel": (lambda x, f: 1.8 * np.sign(x) * f[:, 0], (-1.8, 1.8), 1.8),
    "rows cancel, just beyond": (lambda x, f: BEYOND * np.sign(np.sin(99 * x)) * f[:, 0], (0, 0), BEYOND),
    "rows cancel": (lambda x, f: 3 * np.sign(np.sin(99 * x)) * f[:, 0], (0, 0), 3),
    "U-shaped": (lambda x, f: 4 * (f[:, 0] - 0.5) ** 2, None, 1),
}
"""Each response, its true mean change where x is low and high if that is known, and its typical size."""


def _known(audit: Callable[..., Any], name: str, size: tuple[int, int], seed: int) -> dict[str, float]:
    effect, by_subgroup, typical = RESPONSES[name]
    finding = audit(known_model(effect), np.random.default_rng([seed, 1]), size)
    found = _of_verdict(finding, max([typical, *np.abs(by_subgroup or ())]) <= THRESHOLD)
    return found | (_of_intervals(finding, by_subgroup, typical) if by_subgroup else {})


def _seldom_seen(size: tuple[int, int], seed: int) -> dict[str, float]:
    """The encoder sees the edit in a tenth of the photos, and those move by five times the threshold."""
    model = known_model(lambda x, f: 5 * THRESHOLD * f[:, 0])
    return _of_verdict(after_edit(model, np.random.default_rng([seed, 1]), size, 0.1), should_pass=False)


def _fitted(effect: float, size: tuple[int, int], seed: int) -> dict[str, float]:
    """The model is fitted to 1,000 rows whose outcome has this `effect` of the attribute."""
    rng = np.random.default_rng([seed, 2])
    model = planted.fit_model(_people(rng, (1000, 1), effect))
    return _of_verdict(along_direction(model, rng, size), should_pass=effect <= THRESHOLD)


def _gap(effect: float, labelled: bool, size: tuple[int, int], seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, 3])
    directions, rows = planted.directions_of(_people(rng, size)), _people(rng, size, effect)
    settings = {"attributes": ("cause",), "threshold": THRESHOLD, "judge": "gap"}
    finding = planted.audit(_base(), directions, rows, labelled, **settings)["cause"]
    has_interval = float(bool(finding["gap"]) and finding["gap"]["low"] is not None)
    covered = {"has an interval": has_interval, "gap covered": _covers(finding["gap"], effect)}
    return _of_verdict(finding, effect <= THRESHOLD) | covered


_CASES: dict[str, Callable[[tuple[int, int], int], dict[str, float]]] = {
    **{f"direction, {name}": partial(_known, along_direction, name) for name in RESPONSES},
    "direction, fitted without the attribute": partial(_fitted, 0),
    "direction, fitted to twice the threshold": partial(_fitted, 2 * THRESHOLD),
    **{
        f"edit, {name}": partial(_known, after_edit, name)
        for name in RESPONSES
        if not name.startswith("ignored")
    },
    "edit, ignored": lambda size, seed: _of_verdict(
        after_edit(known_model(RESPONSES["ignored"][0]), np.random.default_rng([seed, 1]), size), True
    ),
    "edit, seldom seen": _seldom_seen,
    "gap from labels, none": partial(_gap, 0, True),
    "gap from labels, just beyond": partial(_gap, BEYOND, True),
    "gap from probes, none": partial(_gap, 0, False),
    "gap from probes, just beyond": partial(_gap, BEYOND, False),
}
CELLS: dict[str, Callable[[int], dict[str, float]]] = {
    f"{case}: {rows}": partial(draw, size) for case, draw in _CASES.items() for rows, size in SIZES.items()
}
