"""What a model records beside its weights. Prediction needs none of it, and an older model may lack any part."""

from typing import Any, Literal, NotRequired, TypedDict

Scores = dict[str, float | None]
"""By metric. None stands for a score that is not finite."""


class Gain(TypedDict):
    value: float
    low: float | None
    high: float | None
    loss: str
    no_interval: str | None


class Counts(TypedDict):
    """By side: train, validation and test."""

    rows: dict[str, int]
    groups: dict[str, int]


class FitFacts(TypedDict):
    target: str
    family: str
    metric: str


class Metrics(FitFacts, Counts):
    """A training run's `metrics.json`. The first release wrote no `folds` and no `gains`."""

    split: Literal["column", "time", "group"]
    folds: NotRequired[int | None]
    test: Scores
    test_without_image: Scores | None
    image_gain: Gain | None
    gains: NotRequired[dict[str, Gain]]
    boosting: NotRequired["Rival | None"]
    quality: NotRequired[Any]
    """The test rows' `evaluation.quality.Quality`."""


class Rival(TypedDict):
    """Another model on the same rows."""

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
    """Held out, on which the loss was measured. Without any, the other fields are None."""
    before: float | None
    after: float | None
    gain: Gain | None


class WordEffect(TypedDict):
    word: str
    effect: float
    """Its mean part in the rows that hold it."""
    rows: int


class TrainingData(TypedDict):
    table: str
    fingerprint: str
    shuffle: NotRequired[int]


class EstimatorInputs(TypedDict):
    count: int
    names: list[str] | None


class Digests(TypedDict):
    """Each is one short checksum of many rows together, so it tells nothing of any one of them."""

    fitted: str
    table: str
    """Of the fitted rows and the test rows."""


class TextShares(TypedDict):
    """Shares of the training rows."""

    empty: float
    unknown: float
    """Their text has words, but none that is in the vocabulary."""


class About(TypedDict, total=False):
    data: TrainingData
    metrics: Metrics
    digests: Digests
    notices: list[str]
    """They may quote cells and file names, so they are stored with the examples."""
    warnings: list[str]
    texts: dict[str, TextShares]
    words: dict[str, list[list[WordEffect]]]
    """By text and output."""
    inputs: EstimatorInputs
    currency: str
    """The sign in the target's cells, such as $."""
    edits: list[EditRecord]
    """Oldest first."""
    classes: list[Any]
    """A classifier's labels, with their types."""
