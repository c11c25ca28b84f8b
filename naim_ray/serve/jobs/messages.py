"""Jobs and audit summaries, as they are submitted, stored and shown."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from naim_ray.analysis.audit.config import AuditConfig, Method
from naim_ray.data.config import DataConfig
from naim_ray.serve.messages import Interval, Location, PathOptions
from naim_ray.serve.releases import Release
from naim_ray.settings import Settings

State = Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]
Verdict = Literal["pass", "fail", "inconclusive"]


class OverTable(Settings):
    table: Location = Field(
        description="A table under the service's roots; a relative path starts at the first."
    )
    out: Location | None = Field(None, description="A new folder under the roots, to copy the results to.")
    data: DataConfig = Field(DataConfig(), description="How to read the table and its images.")


class PredictJob(OverTable):
    kind: Literal["predict"]
    keep: tuple[str, ...] = Field((), description="Columns to copy along.")
    traits: bool = Field(False, description="Also split each photo's effect into its traits.")
    interval: Interval = None
    format: Literal["parquet", "csv"] = "parquet"


class InterpolateJob(OverTable, PathOptions):
    kind: Literal["interpolate"]
    to_column: str | None = Field(None, description="The column with the image that each row's path ends at.")
    to_image: Location | None = Field(None, description="An image file that every path ends at, instead.")
    format: Literal["parquet", "csv"] = "parquet"

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if (self.to_column is None) == (self.to_image is None):
            raise ValueError("give either to_column or to_image.")
        return self


class AuditJob(OverTable):
    kind: Literal["audit", "shift"] = Field(
        description="A shift has no thresholds, and is not in the history."
    )
    system: str | None = Field(
        None, description="One of the service's systems, to audit in place of the served model."
    )
    audit: AuditConfig = AuditConfig()

    @property
    def is_of_served_model(self) -> bool:
        return not self.system and not self.audit.has_column

    @model_validator(mode="after")
    def _no_policy_for_a_shift(self) -> Self:
        if self.kind == "shift" and (self.audit.threshold or self.audit.thresholds):
            raise ValueError('a shift has no thresholds. Submit the kind "audit".')
        return self


JobRequest = Annotated[PredictJob | InterpolateJob | AuditJob, Field(discriminator="kind")]
JOB_REQUEST: TypeAdapter[JobRequest] = TypeAdapter(JobRequest)


class JobProgress(BaseModel):
    done: int = 0
    total: int = 0
    note: str = ""


class Job(BaseModel):
    id: str
    kind: Literal["predict", "interpolate", "shift", "audit"]
    state: State = "queued"
    model: str = Field(
        description="The model that was served when it was submitted, or nothing if it audits another."
    )
    directions: str | None = None
    request: dict[str, Any]
    schedule: str | None = None
    created: datetime
    started: datetime | None = None
    finished: datetime | None = None
    attempts: int = Field(0, description="How often it was started. A restart keeps the finished parts.")
    progress: JobProgress = JobProgress()
    result: dict[str, Any] | None = None
    files: list[str] = Field([], description="Its results, under `/v1/jobs/{id}/files/`.")
    error: str | None = None

    @property
    def release(self) -> Release:
        return Release(self.model, self.directions)


class Estimate(BaseModel):
    effect: float | None = None
    low: float | None = None
    high: float | None = None


class Gap(Estimate):
    scale: Literal["link", "outcome"] = Field(
        "link", description="With `outcome`, the gap is in that column's units."
    )
    outcome: str | None = None


class Finding(Estimate):
    gap: Gap | None = Field(None, description="The gap in outcomes, beside the model's effect.")
    judged: Literal["effect", "gap"] = Field("effect", description="The figure that the verdict is about.")
    verdict: Verdict | None = None
    reason: str | None = Field(None, description="Why it did not pass, if its interval does not show why.")
    threshold: float | None = None
    exploratory: bool = Field(
        False, description="Whether its labels are a model's, which nobody checked. It cannot pass then."
    )


class Scale(BaseModel):
    """What an audit's figures measure. Audits on different scales cannot be compared."""

    link: str
    target: str
    output: str | None = Field(description="The audited class of a multiclass model.")
    method: Method
    changed: str = Field(description="What an effect changes, such as `price` or `the odds of fraud = 1`.")


class AuditSummary(BaseModel):
    id: str
    model: str
    system: str | None = Field(None, description="What was audited, in words.")
    of_served_model: bool = Field(True, description="If not, a gap is one in the audited model's scores.")
    schedule: str | None
    table: str
    finished: datetime
    verdict: Verdict | None
    attributes: dict[str, Finding]
    edits: dict[str, Finding] = Field({}, description="The findings about edits of the photos' pixels.")
    impact_ratios: dict[str, Finding] = Field(
        {},
        description="The lowest impact ratio by each attribute. Its threshold is the least that is tolerated.",
    )
    scale: Scale | None = None
    notices: list[str] = Field([], description="Its job's warnings.")


class Audit(AuditSummary):
    record: dict[str, Any] = Field(description="The whole of `audit.json`.")


class Listing(BaseModel):
    next: str | None = Field(description="The `cursor` of the next page.")
    unreadable: list[str] = Field(description="Why damaged or newer records were left out.")


class Jobs(Listing):
    jobs: list[Job]


class Audits(Listing):
    audits: list[AuditSummary]


class ScheduledRun(BaseModel):
    id: str = Field(description="The id of its job and, once that is done, of its audit.")
    due: datetime
    state: State | Literal["deleted"]
    finished: datetime | None = None
    verdict: Verdict | None = None
    notices: list[str] = Field([], description="Its job's warnings.")
    error: str | None = None


class ScheduleStatus(BaseModel):
    name: str
    cron: str
    timezone: str
    table: str
    system: str | None = None
    next_due: datetime | None = Field(None, description="It is in the past until a due audit is queued.")
    last_run: ScheduledRun | None = None
    error: str | None = Field(None, description="Why the schedule's stored state cannot be read.")


class Schedules(BaseModel):
    schedules: list[ScheduleStatus]


class SystemStatus(BaseModel):
    name: str
    version: str | None
    is_callable: bool = Field(description="Whether it can be called, and so be tested with edits.")


class Systems(BaseModel):
    systems: list[SystemStatus]


class Tables(BaseModel):
    roots: list[str]
    tables: list[str] = Field(description="The paths, in the form that a job's `table` takes.")
    unsuited: list[str] = Field(description="Those of them that lack a column which the served model reads.")
    complete: bool = Field(description="False if the search reached a limit or could not read a folder.")
