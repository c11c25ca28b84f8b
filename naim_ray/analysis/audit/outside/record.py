"""The content of `audit.json` for somebody else's model."""

from typing import Literal, NotRequired, TypedDict

from naim_ray.analysis.audit.record import CommonRecord, Judgement
from naim_ray.scorers.calls import CallCounts
from naim_ray.stats.intervals import Estimate

Evidence = Literal["labels", "measurement", "checks", "probes"]


class Difference(Estimate):
    between: NotRequired[list[str]]
    """The two values of an attribute that are compared, the one that is subtracted last."""


class ScoreGap(Difference):
    scale: Literal["outcome"]
    outcome: str
    evidence: Evidence
    rows: int


class GapFinding(Judgement):
    """How the scores differ with an attribute. For more than two values, a gap is the largest between any two."""

    judged: Literal["gap"]
    gap: ScoreGap
    """The judged gap, which is the adjusted one if any columns were named."""
    raw: Difference
    adjusted: Difference | None
    unit: str | None
    """What the gap of a numeric attribute is per."""
    threshold: float | None
    exploratory: bool


class Cell(TypedDict):
    name: str
    rows: int
    small: bool
    figures: dict[str, Estimate]
    """Its figures, such as `selection_rate` and `false_positive_rate`, each with an interval of its own."""
    calibration: NotRequired[list[list[float]]]
    """The mean score, the mean outcome and the number of rows in each range of scores."""


class Impact(Estimate, Judgement):
    """The lowest impact ratio of a group that has 2 % of the rows, or 300."""

    groups: int
    """The number of such groups."""
    lowest: str
    highest: str
    threshold: float | None


class Grouping(TypedDict):
    """The groups of one column, or the intersections of several columns' groups."""

    columns: list[str]
    cells: list[Cell]
    unknown: int
    """The rows that are in no cell, because a column is empty."""
    differences: dict[str, float]
    """For each figure, the largest less the smallest over all cells, and `equalized_odds`."""
    selection_ratio: NotRequired[float]
    """The smallest selection rate over the largest, of all cells."""
    impact: NotRequired[Impact]


class TraitEditFinding(Estimate):
    """The change in the score when photos are edited to have more or less of a trait."""

    edit: str
    rows: int
    moved: float
    """How far the edit moves the trait, in the units of the trait's effect."""
    confirms: bool


class Discovery(Estimate):
    """A trait that goes with the scores, or with the size of the errors."""

    name: str
    confirmed: bool
    """Whether groups that had no part in choosing it bear it out. Until then it is exploratory."""
    named_by: Literal["measurement", "model", "user"] | None
    low_end: str | None
    high_end: str | None
    share: float | None
    """The share of the photos that have it, if it is two-valued. Otherwise its effect is per standard deviation."""
    one_way: bool
    """Whether the effect mostly rises or mostly falls along it."""
    edit: NotRequired[TraitEditFinding]


class Outcome(TypedDict):
    column: str
    positive: str | None
    """For an outcome with classes, the one that the scores are for."""
    error: str
    """What a row's error is."""
    mean_error: float
    cut_off: float | None
    """The score from which error rates count a row as predicted positive, unless there is a column of decisions."""


class OutsideRecord(CommonRecord):
    scores: dict[str, int]
    """The number of `rows` that should have a score, and how many of them `failed` to get one."""
    calls: CallCounts | None
    outcome: Outcome | None
    attributes: dict[str, GapFinding]
    groups: dict[str, Grouping]
    responds_to: list[Discovery]
    errs_on: NotRequired[list[Discovery]]
    searched: int
    """The number of rows in which traits were sought."""
