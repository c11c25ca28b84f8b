"""What each kind of job does, and what is checked before one is accepted."""

from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.record import read_audit
from naim_ray.analysis.paths.routes import FrameDecoder, Noise, Route
from naim_ray.bundle.model import Model
from naim_ray.data.images.locate import is_within
from naim_ray.data.images.sources import ImageColumn, image_column_name
from naim_ray.data.photos import first_photos
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table, Warnings
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.ownership.destination import check_place
from naim_ray.io.ownership.stages import WORK
from naim_ray.io.parts import Runner, Task
from naim_ray.progress import Progress
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.deployments.predictions import check_extras
from naim_ray.serve.jobs import outside
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.messages import (
    JOB_REQUEST,
    AuditJob,
    Finding,
    InterpolateJob,
    Job,
    JobRequest,
    PredictJob,
)
from naim_ray.serve.jobs.paths import interpolate_table
from naim_ray.serve.releases import Release, Releases
from naim_ray.serve.replicas import Replicas
from naim_ray.serve.roots import confined
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.predict import predict


class _JobStages(Executor):
    """Runs one job's workflow on the service's workers and decoder."""

    def __init__(self, service: "JobExecutor", job: Job, out: str, progress: Progress) -> None:
        super().__init__(storage.join(out, WORK), service.config.roots)
        self._service, self._job, self._progress = service, job, progress

    def warn(self, warnings: Warnings) -> None:
        """Show nothing, because the job's result lists the warnings."""

    def progress(self, label: str) -> Progress:
        return self._progress

    def run(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        return self._service.runner(task, pending)

    def encode(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        return self._service.encode_runner(task, pending)

    def encoder(self, name_or_folder: str, settings: EncoderConfig) -> str:
        return autoencoder_folder(name_or_folder, self.work, settings)

    def decoder(self, model: Model, noise: Noise = "inverted", seed: int = 0) -> FrameDecoder | None:
        def draw(route: Route) -> np.ndarray:
            assert self._service.replicas is not None
            frames = self._service.replicas.draw(self._job.release, route, noise, seed)
            return self._service.start(frames).result()

        return draw if model.image_info.has_decoder else None


@dataclass
class JobExecutor:
    config: ServeConfig
    releases: Releases
    audits: AuditStore
    replicas: Replicas | None
    start: Callable[[Coroutine[Any, Any, Any]], Future[Any]]
    """A function that starts a call to the replicas on the event loop, from the job's thread."""
    runner: Runner
    encode_runner: Runner

    def check(self, request: JobRequest, release: Release) -> None:
        """Refuse what is sure to fail, without reading the table."""
        table = self._existing(request.table, "table")
        if request.out:
            out = confined(request.out, self.config.roots)
            is_file = storage.exists(out) and not storage.is_folder(out)
            if is_file or storage.children(out) or is_within(out, (self.releases.state,)):
                raise InputError(f"{request.out} is in use. Name a new or empty folder as out.")
            check_place(out, [table])
        if isinstance(request, AuditJob) and not request.is_of_served_model:
            outside.check(self.config.system(request.system), self._confined(request.audit))
            return
        model = self.releases.model(release)
        if isinstance(request, PredictJob):
            check_extras(model, request.traits, request.interval)
        elif isinstance(request, InterpolateJob):
            _ = model.image_info
            model.focus(request.column).output_index(request.output)
            self.config.limits.check_steps(request.steps)
            if request.to_image:
                self._existing(request.to_image, "image")
        elif isinstance(request, AuditJob):
            self.releases.check_audit(release, self._confined(request.audit))

    def _confined(self, audit: AuditConfig) -> AuditConfig:
        overlays = [self._existing(path, "overlay") for path in audit.overlays]
        return audit.replace(overlays=overlays, filmstrips=audit.filmstrips and self.config.report_photos)

    def _existing(self, path: str, what: str) -> str:
        full = confined(path, self.config.roots)
        if not storage.exists(full):
            raise InputError(f"There is no {what} at {path}.")
        return full

    def run(self, job: Job, out: str, progress: Progress) -> dict[str, Any]:
        """Write the job's files to `out`, resuming from `out/work`, and return its result."""
        request = JOB_REQUEST.validate_python(job.request)
        model = self.releases.model(job.release) if job.model else None
        reading = model.reading(request.data) if model else request.data
        reading = reading.replace(max_pixels=min(reading.max_pixels, self.config.limits.pixels))
        table = read_table(self._existing(request.table, "table"), reading)
        stages = _JobStages(self, job, out, progress)
        if isinstance(request, AuditJob):
            result = self._audit(job, request, model and model.focus(request.data.image), table, out, stages)
        elif isinstance(request, PredictJob):
            assert model is not None
            file = storage.join(out, f"predictions.{request.format}")
            result = {
                "rows": predict(model, table, file, stages, request.keep, request.traits, request.interval)
            }
        else:
            assert model is not None
            result = {
                "rows": self._interpolate(job, request, model.focus(request.column), table, out, progress)
            }
        return result | {"notices": table.warnings}

    def _interpolate(
        self, job: Job, request: InterpolateJob, model: Model, table: Table, out: str, progress: Progress
    ) -> int:
        column = image_column_name(table) if request.data.image else model.photo_block.column
        starts = first_photos(table, column, self.config.roots)
        end: ImageColumn | bytes
        if request.to_column:
            end = first_photos(table, request.to_column, starts.roots)
        else:
            end = storage.read_bytes(self._existing(str(request.to_image), "image"))

        def path(images: dict[str, bytes]) -> Future[dict[str, Any]]:
            assert self.replicas is not None
            return self.start(self.replicas.path(job.release, images, request))

        file = storage.join(out, f"paths.{request.format}")
        at_once = self.config.decoder.rows_at_once
        return interpolate_table(starts, end, path, at_once, file, storage.join(out, WORK), progress)

    def _audit(
        self, job: Job, request: AuditJob, model: Model | None, table: Table, out: str, stages: Executor
    ) -> dict[str, Any]:
        from naim_ray.analysis.audit.measuring import AuditPlan
        from naim_ray.workflows.audit import audit, write_audit_folder

        config = self._confined(request.audit)
        if model:
            plan = AuditPlan(model, self.releases.to_audit(job.release, config), config)
            write_audit_folder(audit(plan, table, stages), out)
        else:
            write_audit_folder(outside.run(self.config.system(request.system), config, table, stages), out)
        record = read_audit(out)
        if request.kind == "audit":
            self.audits.add(job, out, record, table.warnings)
        findings = {
            kind: {name: Finding.model_validate(each).model_dump() for name, each in found.items()}
            for kind, found in (("attributes", record["attributes"]), ("edits", record["edits"]))
        }
        return {"verdict": record["verdict"], **findings}
