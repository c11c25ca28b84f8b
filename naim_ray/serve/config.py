"""Settings for the service."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.config import DataConfig
from naim_ray.encoders.config import DEFAULT_ENCODER
from naim_ray.errors import InputError, nearest
from naim_ray.scorers.config import ScorerConfig
from naim_ray.settings import Settings

TOKEN_VARIABLE = "NAIM_TOKEN"
"""The token is not a setting, because Ray shows an application's settings on its dashboard."""
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"


class Scaling(Settings):
    min_replicas: int = Field(1, ge=0, description="Replicas that run when there is no load.")
    max_replicas: int = Field(2, ge=1, description="The most replicas that load can start.")
    cpus: int | None = Field(None, ge=1, description="A replica's cores. Default: its share of the machine.")
    gpus: float | None = Field(
        None, ge=0, le=1, description="A replica's share of a GPU. Default: 0.25 if the cluster has one."
    )
    upscale_seconds: float = Field(3, ge=0, description="How long load must last to start a replica.")
    downscale_seconds: float = Field(300, ge=0, description="How long a spare replica is kept.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas must not be above max_replicas.")
        return self

    def cores(self, machine: int) -> int:
        return self.cpus or max(1, machine // self.max_replicas)


class PredictorConfig(Scaling):
    min_replicas: int = Field(1, ge=1, description="Replicas that run when there is no load.")
    provider: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where the encoder runs. `cuda` fails if it cannot; `auto` falls back to the CPU."
    )
    batch_rows: int = Field(16, ge=1, description="The most rows in a batch of requests. Raise it on a GPU.")
    batch_wait_ms: float = Field(
        10, ge=0, le=1000, description="How long a request waits for others while the replicas are busy."
    )


class DecoderConfig(Scaling):
    min_replicas: int = Field(0, ge=0, description="Replicas that run when there is no load.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where the decoder runs. `cuda` fails if it cannot; `auto` falls back to the CPU."
    )
    batch_rows: int | None = Field(
        None, ge=1, description="A job's rows that are drawn together. Default: 8 on a GPU, else 1."
    )

    @property
    def rows_per_pass(self) -> int:
        return self.batch_rows or (8 if self.gpus else 1)

    @property
    def rows_at_once(self) -> int:
        """The rows that all jobs together have at the decoders: one pass for each decoder."""
        return self.max_replicas * self.rows_per_pass


class Limits(Settings):
    body_bytes: int = Field(32_000_000, ge=1000, description="The largest request body.")
    rows: int = Field(256, ge=1, description="The most rows in one request.")
    pixels: int = Field(64_000_000, ge=1, description="The largest image, unless the model's limit is lower.")
    steps: int = Field(32, ge=2, le=200, description="The most positions along one path.")
    queued_rows: int = Field(512, ge=1, description="Rows that one gateway holds before it refuses more.")
    queued_bytes: int = Field(
        256_000_000, ge=1000, description="Bytes of request bodies that one gateway holds."
    )
    queued_paths: int = Field(16, ge=1, description="Paths that one gateway holds before it refuses more.")
    queued_jobs: int = Field(100, ge=1, description="Unfinished jobs before more are refused.")
    predict_seconds: float = Field(30, gt=0, description="The longest wait for a prediction.")
    path_seconds: float = Field(600, gt=0, description="The longest wait for a path, a cold start included.")

    @model_validator(mode="after")
    def _one_request_fits(self) -> Self:
        if self.body_bytes > self.queued_bytes:
            raise ValueError("queued_bytes must be at least body_bytes.")
        return self

    def check_steps(self, steps: int) -> None:
        if steps > self.steps:
            raise InputError(f"A path has at most {self.steps} steps (serve.limits.steps).")


class System(ScorerConfig):
    """Somebody else's model, which jobs and schedules may audit by its name."""

    autoencoder: str = Field(DEFAULT_ENCODER, description="The encoder that reads the photos for its audits.")
    directions: str | None = Field(None, description="Attribute directions for that encoder.")
    traits: TraitsConfig = Field(
        TraitsConfig(), description="The `traits` settings for the search in its scores."
    )

    @field_validator("spec")
    @classmethod
    def _without_password(cls, spec: str | None) -> str | None:
        if spec and re.match(r"(?i)https?://[^/]*@", spec):
            raise ValueError("Ray shows these settings, so the URL may hold no password. Use token_variable.")
        return spec


class Schedule(Settings):
    name: str = Field(pattern=_NAME, description="Its name in the history.")
    cron: str = Field(description="When it is due, such as `0 3 * * mon`.")
    timezone: str = Field("UTC", description="The time zone of `cron`, such as `Europe/Berlin`.")
    table: str = Field(description="The table. With a `*`, the last match in natural order is audited.")
    system: str | None = Field(
        None, description="One of `serve.systems`, to audit in place of the served model."
    )
    data: DataConfig = Field(DataConfig(), description="The `data` settings for reading the table.")
    audit: AuditConfig = Field(AuditConfig(), description="The `audit` settings, such as thresholds.")

    @property
    def is_of_served_model(self) -> bool:
        return not self.system and not self.audit.has_column

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'"{name}" is no time zone. Write one such as Europe/Berlin or UTC.') from None
        return name

    @field_validator("cron")
    @classmethod
    def _comes_due(cls, expression: str) -> str:
        try:
            next(CronSim(expression, datetime(2001, 1, 1)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f'"{expression}" is no cron expression that ever comes due ({error}). '
                "Give minute, hour, day, month and weekday, such as 0 3 * * mon."
            ) from None
        return expression


class ServeConfig(Settings):
    model: str | None = Field(
        None, description="The model's folder. Without one, the service runs only audits."
    )
    directions: str | None = Field(
        None, description="Attribute directions, for manipulation and audits. Default: the run folder's."
    )
    examples: bool | str | None = Field(
        None,
        union_mode="left_to_right",
        description="Show the model's training photos and their names to every caller: `true` for the examples "
        "beside the model, or their folder. Default: only under `naim serve` on loopback.",
    )
    host: str = Field("127.0.0.1", description="The address to listen on. Any but loopback needs a token.")
    port: int = Field(8000, ge=1, le=65535, description="The port to listen on.")
    state: str | None = Field(
        None, description="The folder for models, jobs and audits. Default: `runs/service-<port>`."
    )
    roots: tuple[str, ...] = Field((), description="The folders that jobs may read and write.")
    gateways: int = Field(2, ge=1, description="Gateway replicas under `serve deploy`.")
    predictor: PredictorConfig = Field(PredictorConfig(), description="The replicas that predict.")
    decoder: DecoderConfig = Field(DecoderConfig(), description="The replicas that draw frames.")
    limits: Limits = Field(Limits(), description="The limits beyond which requests are refused.")
    report_photos: bool = Field(
        True,
        description="With `false`, or `report.photos=false`, show neither examples nor images in audits' reports.",
    )
    jobs_at_once: int = Field(
        2, ge=1, le=64, description="Jobs that run at once. One scheduled audit may run too."
    )
    job_retention_days: float | None = Field(
        7, gt=0, description="How long a finished job, its outputs and its codes are kept. `null`: for ever."
    )
    audit_retention_days: float | None = Field(None, gt=0, description="How long a finished audit is kept.")
    systems: dict[Annotated[str, Field(pattern=_NAME)], System] = Field(
        {},
        description="Other people's models by name, each with its `scorer` settings. Only these can be called.",
    )
    schedules: tuple[Schedule, ...] = Field((), description="Audits that run on a schedule.")

    @model_validator(mode="before")
    @classmethod
    def _asking_for_photos_asks_for_examples(cls, given: Any) -> Any:
        is_asked = isinstance(given, dict) and given.get("report_photos") in (True, "true")
        return {"examples": True} | given if is_asked else given

    @property
    def shows_examples(self) -> bool:
        return bool(self.examples) and self.report_photos

    @model_validator(mode="after")
    def _distinct_schedules(self) -> Self:
        if len({schedule.name for schedule in self.schedules}) < len(self.schedules):
            raise ValueError("two schedules have the same name.")
        for each in self.schedules:
            if each.system and each.system not in self.systems:
                raise ValueError(f'the schedule "{each.name}" names a system that serve.systems lacks.')
        return self

    def system(self, name: str | None) -> System:
        """Return a system's settings. With no name, there is nothing to call."""
        if name is not None and name not in self.systems:
            advice = nearest(name, self.systems) if self.systems else "Only serve.systems can name one."
            raise InputError(f"This service has no such system. {advice}")
        return System() if name is None else self.systems[name]
