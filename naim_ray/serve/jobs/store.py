"""Stored jobs.

jobs/<id>/job.json   the record
jobs/<id>/cancel     an empty file that asks the runner, which may be in another process, to stop
jobs/<id>/out/       its results, and in work/ the finished parts and codes until it is done
"""

import contextlib
import threading
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.serve.jobs.messages import AuditJob, Job, JobRequest
from naim_ray.serve.jobs.records import RecordStore, make_id
from naim_ray.serve.problems import HttpError
from naim_ray.serve.releases import NO_MODEL, Release

KIND, VERSION = "job", 1


def now() -> datetime:
    return datetime.now(UTC)


class JobStore(RecordStore[Job]):
    what, record = "job", "job.json"

    def __init__(self, state: str) -> None:
        super().__init__(state)
        self.lock = threading.RLock()

    def _read(self, name: str) -> Job:
        path = self.folder(name, self.record)
        try:
            job = Job.model_validate(manifest.read_record(path, KIND, VERSION))
        except ValidationError:
            raise InputError(f"{path} is damaged: it is incomplete.") from None
        if job.state == "running" and self.is_cancelled(name):
            job.state = "cancelling"
        return job

    def _is_final(self, item: Job) -> bool:
        return item.finished is not None

    def is_cancelled(self, name: str) -> bool:
        return storage.exists(self.folder(name, "cancel"))

    def unfinished(self) -> list[Job]:
        """Return the unfinished jobs in running order: interrupted ones, then scheduled audits, then the oldest."""
        jobs = [job for job in self.all() if job.finished is None]
        return sorted(jobs, key=lambda job: (job.state == "queued", job.schedule is None, job.id))

    def update(self, job: Job, **changes: Any) -> Job:
        job = job.model_copy(update=changes)
        manifest.write_record(self.folder(job.id, self.record), KIND, VERSION, job.model_dump(mode="json"))
        return job

    def create(self, name: str, request: JobRequest, release: Release, schedule: str | None = None) -> Job:
        if isinstance(request, AuditJob) and not request.is_of_served_model:
            release = NO_MODEL
        job = Job(
            id=name,
            kind=request.kind,
            model=release.model,
            directions=release.directions,
            request=request.model_dump(mode="json", exclude_unset=True),
            schedule=schedule,
            created=now(),
        )
        return self.update(job)

    def submit(self, request: JobRequest, release: Release, key: str) -> Job:
        return self.create(make_id(now(), "key", key), request, release)

    def submitted(self, request: JobRequest, key: str) -> Job | None:
        """Return the job that was submitted under an idempotency key. Its id ends in the key's fingerprint."""
        for name in self.names():
            if name.endswith(storage.fingerprint("key", key)) and self.has(name):
                job = self.get(name)
                if job.request != request.model_dump(mode="json", exclude_unset=True):
                    raise HttpError(
                        409, f"This idempotency key belongs to job {name}, whose request differs."
                    )
                return job
        return None

    def cancel(self, name: str) -> Job:
        """Stop an unfinished job. One that has finished meanwhile is left as it is."""
        with self.lock:
            if (job := self.get(name)).finished is not None:
                return job
            storage.write_bytes(self.folder(name, "cancel"), b"")
            if job.state == "queued":
                return self.update(job, state="cancelled", finished=now())
            return self.get(name)

    def cancel_or_delete(self, name: str) -> Job | None:
        """Cancel and return an unfinished job. Delete a finished or unreadable one."""
        with self.lock, contextlib.suppress(HttpError):
            if self.get(name).finished is None:
                return self.cancel(name)
        self.delete(name)
        return None
