"""The content of `audit.json`."""

from typing import Any, Literal, NotRequired, TypedDict, cast

from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.stats.intervals import Estimate, Interval, Verdict

KIND, VERSION = "audit", 1
FILE = "audit.json"
_ALWAYS = ("model", "verdict", "settings", "attributes")
Cause = Literal["mean", "typical", "subgroups", "left_the_data", "unseen", "failed", "not_shown"]


class Judgement(TypedDict):
    verdict: Verdict | None
    decided_by: Cause | None
    """What kept the finding from passing."""
    reason: str | None
    """A sentence on that cause. It is None if the cause is the mean's own interval."""


class EvidencedGap(Interval):
    evidence: Literal["labels", "checks", "probes"]
    checked: NotRequired[int]
    from_checks: NotRequired[float]
    """The share of the variance that more checks could remove."""


class OutcomeGap(EvidencedGap):
    scale: Literal["link", "outcome"]
    outcome: str
    rows: int
    in_outcome_units: NotRequired[Estimate]


class Placebo(TypedDict):
    mean: float
    low: float
    high: float
    shuffles: int


class Distributions(TypedDict):
    """Histograms of the predictions with every photo shifted down, unshifted, and shifted up."""

    names: list[str]
    means: list[float]
    edges: list[float]
    shares: list[list[float]]


class DoseResponse(TypedDict):
    axis: str
    dose: list[float]
    change: list[float]


class Subgroup(Interval):
    column: str
    value: str
    rows: int
    typical: Interval
    verdict: Verdict | None


class AffectedRow(TypedDict):
    row: int
    effect: float


class TraitMove(TypedDict):
    moved: float
    """How far the trait moves: from absent (0) to present (1) if it has two values, else in standard deviations."""
    effect: float
    """The part of the attribute's effect that this trait carries."""


class ShiftChecks(TypedDict, total=False):
    placebo: Placebo
    moved: dict[str, float]
    left_the_data: dict[str, float]
    from_directions: float
    """The share of the variance that comes from the labelled or checked photos."""
    traits: dict[str, TraitMove]
    held_traits: list[str]


class ShiftEffect(Interval, ShiftChecks, total=False):
    """An attribute that the code does not show has only the interval, which is empty."""

    in_users_units: str
    typical: Interval
    """The mean size of a row's change, whatever its sign."""
    distributions: Distributions
    dose_response: DoseResponse
    subgroups: list[Subgroup]
    most_affected: list[AffectedRow]


class AttributeFinding(ShiftEffect, Judgement):
    threshold: float | None
    judged: Literal["effect", "gap"]
    gap: OutcomeGap | None
    direction: dict[str, Any]
    """The fields of its `AttributeProbe`."""
    exploratory: bool
    """Whether the attribute rests on phrases that nobody checked. It then cannot pass."""
    more_checks: int | None
    """How many more checks would settle an inconclusive verdict on an attribute from words, if any number would."""


class EditFinding(Interval, Judgement):
    edit: str
    in_users_units: NotRequired[str]
    rows: int
    failed: int
    """The rows that had no score before or after the edit, and are left out."""
    noise: NotRequired[float]
    """The standard deviation of a photo's score from call to call, if the system has any."""
    shown: NotRequired[float]
    """For a generated change: the share of it that the pictures show, once encoded again."""
    typical_size: float | None
    """The mean size of a row's change, whatever its sign."""
    rows_seen: int
    """The rows whose code the edit changed. An edit outside the encoder's crop changes none."""
    typical: Interval
    """The mean size of the change in those rows."""
    left_the_data: NotRequired[dict[str, float]]
    """The shares of the edited and of the unedited photos that are unlike the training photos, if known."""
    subgroups: list[Subgroup]
    threshold: float | None


class Findings(TypedDict):
    rows: int
    attributes: dict[str, AttributeFinding]


class AuditedData(TypedDict):
    table: str | None
    fingerprint: str
    rows: int
    image: str
    rows_without_image: int
    settings: dict[str, Any]


class CommonRecord(TypedDict):
    model: str
    """The system's id: a checksum of it, after any version that the user gave."""
    system: str
    verdict: Verdict | None
    created: str
    naim_ray: str
    target: str
    link: str
    directions: str | None
    data: AuditedData
    settings: dict[str, Any]
    seed: int
    edits: dict[str, EditFinding]


class AuditRecord(CommonRecord):
    """The audit of a model of this package. Audits stored by the release cf6cfae have no `system`."""

    training_images_labelled: float | None
    """The share of the training photos among the labelled ones. It is None if the model lacked its examples."""
    attributes: dict[str, AttributeFinding]


def write_audit(out: storage.PathLike, record: CommonRecord) -> None:
    manifest.write_record(storage.join(out, FILE), KIND, VERSION, record)


def read_audit(out: storage.PathLike) -> AuditRecord:
    record = manifest.read_record(storage.join(out, FILE), KIND, VERSION)
    if lacking := [key for key in _ALWAYS if key not in record]:
        raise InputError(f'The audit in {out} is damaged: {FILE} lacks "{lacking[0]}".')
    return cast(AuditRecord, record)
