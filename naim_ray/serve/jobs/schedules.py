"""Audits on a schedule.

A due audit's job has an id that follows from the schedule and the due time, so it can exist only once,
whoever creates it and however often. `schedules/<name>.json` holds the last due time that has its job.
"""

import fnmatch
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.serve.config import Schedule
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.messages import AuditJob, ScheduledRun, ScheduleStatus
from naim_ray.serve.jobs.records import make_id
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.problems import HttpError
from naim_ray.serve.releases import Release

KIND, VERSION = "schedule", 1


def due_times(schedule: Schedule, after: datetime) -> Iterator[datetime]:
    """Yield the due times in UTC. Local times compare by the wall clock, which repeats an hour each autumn."""
    local = after.astimezone(ZoneInfo(schedule.timezone))
    times = (each.astimezone(UTC) for each in CronSim(schedule.cron, local))
    return (each for each in times if each > after)


def _job_id(schedule: Schedule, due: datetime) -> str:
    return make_id(due, "schedule", schedule.name)


def newest_partition(pattern: str) -> str:
    """Return the last match in natural order (part-10 after part-9), or the pattern if nothing matches."""

    def matches(path: str) -> list[str]:
        if "*" not in path:
            return [path] if storage.exists(path) else []
        folder = path[: path.rindex("/", 0, path.index("*"))]
        wanted, _, rest = path[len(folder) + 1 :].partition("/")
        names = storage.children(folder) if storage.is_folder(folder) else []
        # Writers keep unfinished work and markers under names that start with "." or "_".
        found = [
            storage.join(folder, n) for n in names if fnmatch.fnmatchcase(n, wanted) and n[0] not in "._"
        ]
        return [each for one in found for each in (matches(storage.join(one, rest)) if rest else [one])]

    def natural(path: str) -> list[str | int]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path))]

    return max(matches(pattern), key=natural, default=pattern)


class Scheduler:
    def __init__(self, state: str, jobs: JobStore) -> None:
        self._folder, self._jobs = storage.join(state, "schedules"), jobs

    def _path(self, schedule: Schedule) -> str:
        return storage.join(self._folder, f"{schedule.name}.json")

    def marks(self, schedule: Schedule) -> tuple[datetime, datetime] | None:
        """Return when the schedule was first seen, and the last due time that has its job."""
        path = self._path(schedule)
        if not storage.exists(path):
            return None
        record = manifest.read_record(path, KIND, VERSION)
        try:
            return datetime.fromisoformat(record["since"]), datetime.fromisoformat(record["last_due"])
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path} is damaged. Delete it to start the schedule afresh.") from None

    def _mark(self, schedule: Schedule, since: datetime, last_due: datetime) -> None:
        content = {"since": since.isoformat(), "last_due": last_due.isoformat()}
        manifest.write_record(self._path(schedule), KIND, VERSION, content)

    def tick(self, schedule: Schedule, release: Release, moment: datetime) -> None:
        """Queue the audit that is due. One audit covers all due times missed while the service was down or busy."""
        marks = self.marks(schedule)
        if marks is None:
            return self._mark(schedule, moment, moment)
        due = max(takewhile(lambda each: each <= moment, due_times(schedule, marks[1])), default=None)
        if due is None or any(job.schedule == schedule.name for job in self._jobs.unfinished()):
            return None
        name = _job_id(schedule, due)
        if not self._jobs.has(name):
            table = newest_partition(schedule.table)
            request = AuditJob(kind="audit", table=table, data=schedule.data, audit=schedule.audit)
            request = request.replace(system=schedule.system) if schedule.system else request
            self._jobs.create(name, request, release, schedule.name)
        return self._mark(schedule, marks[0], due)

    def status(self, schedule: Schedule, audits: AuditStore, moment: datetime) -> ScheduleStatus:
        status = ScheduleStatus(
            **schedule.model_dump(include={"name", "cron", "timezone", "table", "system"})
        )
        try:
            since, last_due = self.marks(schedule) or (moment, moment)
            status.next_due = next(due_times(schedule, last_due), None)
            if last_due > since:
                status.last_run = self._run(_job_id(schedule, last_due), last_due, audits)
        except (InputError, HttpError) as error:
            status.error = HttpError.of(error).message
        return status

    def _run(self, name: str, due: datetime, audits: AuditStore) -> ScheduledRun:
        """Describe a run from its job, or else from its audit, which is kept longer."""
        run = ScheduledRun(id=name, due=due, state="deleted")
        if self._jobs.has(name):
            job = self._jobs.get(name)
            result = job.result or {}
            run.state, run.finished, run.error = job.state, job.finished, job.error
            run.verdict, run.notices = result.get("verdict"), result.get("notices", [])
        elif audits.has(name):
            audit = audits.get(name)
            run.state, run.finished = "done", audit.finished
            run.verdict, run.notices = audit.verdict, audit.notices
        return run
