"""The shape of `effects.json`. A list of effects has one entry for each output."""

from typing import NotRequired, TypedDict


class MissingLevel(TypedDict):
    effect: list[float]
    low: list[float] | None
    high: list[float] | None
    count: int


class Density(TypedDict):
    edges: list[float]
    counts: list[int]


class AxisRecord(TypedDict):
    name: str
    kind: str
    x: list
    """The knots, or the names of the levels."""
    bulk: NotRequired[list[float] | None]
    """The range that holds all but the thinnest tails of the training rows."""
    missing: NotRequired[list[list[float]] | None]
    """In a pair, the effect along the other axis where this input is missing."""


class TermRecord(TypedDict, total=False):
    """Every term has a name, a kind and an importance. A pair has `axes`, and a column `x`; a block has neither."""

    name: str
    kind: str
    importance: float
    edf: float | None
    evidence: float | None
    """Twice the log Bayes factor against the model without the term. Like `edf`, it is None if the fit gave none."""
    x: list
    bulk: list[float] | None
    axes: list[AxisRecord]
    effect: list
    """Nested lists of the shape [outputs, cells], or for a pair [outputs, cells, cells]."""
    low: list[list[float]] | None
    high: list[list[float]] | None
    missing: MissingLevel | None
    density: Density
    counts: list[int]
    near: list[str]
    """For a location, a line of 0 and 1 for each latitude: 1 where training rows lie near."""


class Effects(TypedDict):
    intercept: list[float]
    pruned: list[str]
    missable: dict[str, float]
    """For each pruned column, the standard deviation on the link scale of an effect that could have been missed."""
    overlap: dict[str, float]
    no_bands: str | None
    terms: list[TermRecord]
