"""Simulated scores whose true gap, ratio or response is known. Each function is one draw."""

import numpy as np

from naim_ray.analysis.audit.checked_gap import corrected, guess_labels
from naim_ray.analysis.audit.outside.attributes import RowAttribute
from naim_ray.analysis.audit.outside.gaps import Adjustment, ScoreGaps
from naim_ray.analysis.audit.outside.groups import GroupFigures
from naim_ray.analysis.audit.outside.outcomes import Judged
from naim_ray.analysis.audit.pixel_edits import measure_edit
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.system import Scores
from naim_ray.stats.intervals import BLOCKS, Level

LIMIT, LEAST_RATIO, LEVEL = 0.2, 0.8, Level(0.95, 1)


def _edit(before: np.ndarray, after: np.ndarray, again: np.ndarray | None = None) -> str | None:
    count, none = len(before), np.empty((len(before), 0))
    numbers, ones = np.arange(count), np.ones(count)
    rows = AuditRows(numbers, none, ones, 0 * ones, ones, none, numbers.astype(np.uint64), none.astype(int))
    return measure_edit("", rows, Scores(before), Scores(after), Layout(), LEVEL, LIMIT, again)["verdict"]


def skewed_edit(rng: np.random.Generator, rows: int) -> str | None:
    return _edit(np.zeros(rows), rng.exponential(LIMIT, rows))


def noisy_edit(rng: np.random.Generator, rows: int) -> str | None:
    """Half of the rows rise by the limit and half fall, under noise of that size in every call."""
    change, noise = LIMIT * rng.choice([-1, 1], rows), rng.normal(0, LIMIT, (4, rows))
    return _edit(noise[0], change + noise[1], change + noise[2] - noise[3])


def _gap(attribute: RowAttribute, scores: np.ndarray, column: np.ndarray, group: np.ndarray):
    gaps = ScoreGaps(scores, "", np.ones(len(scores)), group % BLOCKS, Adjustment([], [column]), LEVEL)
    return gaps(attribute, LIMIT)


def adjusted_gap(rng: np.random.Generator, rows: int) -> str | None:
    """Rows come in fours, and a column that goes with the attribute has a curved effect."""
    group = np.arange(rows) // 4
    label, shared = rng.integers(0, 2, rows)[group] * 1.0, rng.normal(0, 0.2, rows)[group]
    column = label + rng.normal(size=rows)
    scores = LIMIT * label + np.sin(column) + shared + rng.normal(0, 0.2, rows)
    return _gap(RowAttribute("a", label, ("no", "yes")), scores, column, group)["verdict"]


def impact_ratio(rng: np.random.Generator, rows: int) -> str | None:
    members = rng.integers(0, 3, rows)
    selected = (rng.random(rows) < np.array([0.9 * LEAST_RATIO, 0.9, 0.9])[members]) * 1.0
    figures = GroupFigures(
        Judged(selected, selected, None, None), np.arange(rows), np.ones(rows), 0.95, 1, LEAST_RATIO
    )
    return figures(["a"], (members, list("abc"))).get("impact", {}).get("verdict")


AT_THE_LIMIT = {each.__name__: each for each in (skewed_edit, noisy_edit, adjusted_gap, impact_ratio)}


def checked_gap(rng: np.random.Generator, rows: int = 1500, checks: int = 200):
    """Return the adjusted gap, which is truly 1, of an attribute that phrases read poorly and a person checks."""
    label, numbers = (rng.random(rows) < 0.3) * 1.0, np.arange(rows)
    column = label + rng.normal(size=rows)
    scores, checked = label + column + rng.normal(0, 0.5, rows), np.where(numbers < checks, label, np.nan)
    guess = guess_labels(np.c_[label + rng.normal(0, 0.4, rows), scores], checked, numbers % BLOCKS)
    values = corrected(guess, checked, (numbers < checks) * rows / checks)
    return _gap(RowAttribute("a", values, ("no", "yes"), "checks"), scores, column, numbers)["gap"]
