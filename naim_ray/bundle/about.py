"""What a model records beside its weights. Prediction needs none of it, and an older model may lack any part."""

from typing import Any, Literal, NotRequired, TypedDict

Scores = dict[str, float | None]
"""Scores by the name of their metric. None stands for a score that is not finite."""


class Gain(TypedDict):
    """The share of a loss that is removed, with its 95 % interval. If it has none, `no_interval` says why."""

    value: float
    low: float | None
    high: float | None
    loss: str
    no_interval: str | None


class Counts(TypedDict):
    """The numbers of rows and groups in each part of the split: train, validation and test."""

    rows: dict[str, int]
    groups: dict[str, int]


class FitFacts(TypedDict):
    target: str
    family: str
    metric: str


class Metrics(FitFacts, Counts):
    """The content of a training run's `metrics.json`. The first release wrote no `folds` and no `gains`."""

    split: Literal["column", "time", "group", "area"]
    folds: NotRequired[int | None]
    test: Scores
    test_without_image: Scores | None
    image_gain: Gain | None
    gains: NotRequired[dict[str, Gain]]
    boosting: NotRequired["Rival | None"]
    kernel_machine: NotRequired["Rival | None"]
    quality: NotRequired[Any]
    """The test rows' `evaluation.quality.Quality`."""


class Rival(TypedDict):
    """Another model's scores on the same rows."""

    test: Scores
    gain: Gain
    """The share of this model's loss that the other removes."""


class EditRecord(TypedDict):
    parent: str
    """The id of the model that was edited."""
    created: str
    edit: dict[str, Any]
    """The fields of its `Edit`."""
    reason: str
    rows: int
    """The number of held-out rows on which the loss was measured. If it is 0, the fields below are None."""
    before: float | None
    after: float | None
    gain: Gain | None


class WordEffect(TypedDict):
    word: str
    effect: float
    """The word's mean part of the text's effect, over the rows that contain it."""
    rows: int


class TrainingData(TypedDict):
    table: str
    fingerprint: str
    shuffle: NotRequired[int]


class EstimatorInputs(TypedDict):
    count: int
    names: list[str] | None


class Digests(TypedDict):
    """Checksums of many rows together, which reveal nothing about any single row."""

    fitted: str
    table: str
    """The checksum of the fitted rows and the test rows together."""


class TextShares(TypedDict):
    """The shares of the training rows whose text is empty, or unknown."""

    empty: float
    unknown: float
    """An unknown text has words, but none that is in the vocabulary."""


class OddsCheck(TypedDict):
    """Whether one term multiplies the odds by the same factor at every cut between ordered classes."""

    term: str
    cuts: list[int]
    """For each tested cut, the index of the class above it."""
    ratios: list[float]
    """The term's effect at each of those cuts, over its effect in the model."""
    p: float
    differs: bool


class About(TypedDict, total=False):
    data: TrainingData
    metrics: Metrics
    digests: Digests
    notices: list[str]
    """Warnings from reading the table. They may quote cells and file names, so they are stored with the examples."""
    warnings: list[str]
    texts: dict[str, TextShares]
    words: dict[str, list[list[WordEffect]]]
    """The words with the largest effects, by text column and then by output."""
    proportional_odds: list[OddsCheck]
    inputs: EstimatorInputs
    currency: str
    """The currency sign in the target's cells, such as $."""
    edits: list[EditRecord]
    """The edits that were made by hand, the oldest first."""
    classes: list[Any]
    """A classifier's labels, with their types."""
