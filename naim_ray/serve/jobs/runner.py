"""Running stored jobs side by side, queueing scheduled audits, and deleting what is past its retention.

Only the coordinator that holds the state folder's lease does this. Any other stands by.
"""

import contextlib
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.lease import BusyError, check_held, exclusive
from naim_ray.io.ownership.destination import Destination
from naim_ray.io.ownership.stages import WORK
from naim_ray.serve.jobs.executor import JobExecutor
from naim_ray.serve.jobs.messages import Job, JobProgress
from naim_ray.serve.jobs.schedules import Scheduler
from naim_ray.serve.jobs.store import JobStore, now
from naim_ray.serve.problems import HttpError, logger
from naim_ray.serve.releases import NO_MODEL
from naim_ray.serve.roots import confined

MOST_STARTS = 10
"""A job fails after this many starts, so that one which crashes its process cannot block the queue for ever."""
_STARTS_BESIDE_OTHERS = 3
"""After this many starts a job runs only in the first lane, so that it is not blamed for another's crashes."""
_TRIES, _PAUSE_SECONDS, _SWEEP_SECONDS = 3, 2.0, 600.0


class _Cancelled(Exception):
    pass


class JobRunner:
    def __init__(self, jobs: JobStore, scheduler: Scheduler, executor: JobExecutor) -> None:
        self._jobs, self._scheduler, self._executor, self._config = jobs, scheduler, executor, executor.config
        self.wake, self._leading = threading.Event(), threading.Event()
        self._lease, self._lost_lease = storage.join(str(self._config.state), "locks", "runner"), False
        self._running: set[str] = set()

    def start(self) -> None:
        self._repeat(self._lead, _PAUSE_SECONDS)
        for lane in range(self._config.jobs_at_once + 1):
            self._repeat(partial(self._work, lane), 0)
        self._repeat(lambda: self.queue_due(self._once_leading()), 1.0)
        self._repeat(lambda: self.sweep(self._once_leading()), _SWEEP_SECONDS)

    def _once_leading(self) -> datetime:
        self._leading.wait()
        self._check_leading()
        return now()

    def _check_leading(self) -> None:
        if self._lost_lease:
            raise BusyError(self._lease)
        check_held(self._lease)

    def _repeat(self, step: Callable[[], object], pause: float) -> None:
        def loop() -> None:
            while True:
                try:
                    step()
                except BusyError:
                    time.sleep(_PAUSE_SECONDS)
                except Exception as error:
                    logger.error("Jobs and schedules are held up: %s", HttpError.of(error).message)
                    time.sleep(10)
                time.sleep(pause)

        threading.Thread(target=loop, daemon=True).start()

    def _lead(self) -> None:
        with exclusive(self._lease):
            self._lost_lease = False
            self._leading.set()
            try:
                while True:
                    time.sleep(1)
                    with contextlib.suppress(OSError):  # while storage is down, nobody else can take over
                        check_held(self._lease)
            finally:
                self._leading.clear()
                self._lost_lease = True

    def _work(self, lane: int) -> None:
        self._once_leading()
        if not self.run_next(lane) and self.wake.wait(_PAUSE_SECONDS):
            self.wake.clear()

    def queue_due(self, moment: datetime) -> None:
        for schedule in self._config.schedules:
            with self._jobs.lock:
                release = self._executor.releases.history()[-1] if self._config.model else NO_MODEL
                self._scheduler.tick(schedule, release, moment)

    def sweep(self, moment: datetime) -> None:
        def expired(finished: datetime | None, days: float | None) -> bool:
            return bool(finished and days and (moment - finished) / timedelta(days=1) > days)

        jobs, scheduled = self._jobs.all(), {schedule.name for schedule in self._config.schedules}
        last_runs = {job.schedule: job for job in reversed(jobs) if job.schedule in scheduled}
        for job in jobs:
            if not expired(job.finished, self._config.job_retention_days):
                continue
            # keep the record, since the schedule's status shows its error
            if job.state == "failed" and job in last_runs.values():
                storage.remove(self._jobs.folder(job.id, "out"))
            else:
                self._jobs.delete(job.id)
        audits, releases = self._executor.audits, self._executor.releases
        newest = audits.newest().values()  # these are kept, since the alerts read them
        for audit in audits.all():
            if expired(audit.finished, self._config.audit_retention_days) and audit not in newest:
                audits.delete(audit.id)
        with self._jobs.lock:
            in_use = [job.release for job in self._jobs.unfinished()]
        if releases.unused(in_use):
            with exclusive(releases.lock):  # one of them may be a model that is being rolled in
                inputs = [path for path in (self._config.model, self._config.directions) if path]
                releases.remove_unused(in_use, inputs)

    def _suits(self, job: Job, lane: int) -> bool:
        """Return whether `lane` may run the job. The lane after those of `jobs_at_once` is for scheduled audits."""
        if job.id in self._running or (lane and job.attempts >= _STARTS_BESIDE_OTHERS):
            return False
        return lane < self._config.jobs_at_once or job.schedule is not None

    def run_next(self, lane: int = 0) -> bool:
        with self._jobs.lock:
            job = next((each for each in self._jobs.unfinished() if self._suits(each, lane)), None)
            if job is None:
                return False
            job = self._jobs.update(
                job, state="running", started=job.started or now(), attempts=job.attempts + 1
            )
            self._running.add(job.id)
        try:
            outcome = self._outcome(job)
            with self._jobs.lock:
                self._check_leading()
                self._jobs.update(self._jobs.get(job.id), finished=now(), **outcome)
        finally:
            self._running.discard(job.id)
        if outcome["state"] != "failed":
            storage.remove(self._jobs.folder(job.id, "out", WORK))
        return True

    def _outcome(self, job: Job) -> dict[str, Any]:
        if job.attempts > MOST_STARTS:
            why = f"Its process died {MOST_STARTS} times, perhaps for lack of memory."
            return {"state": "failed", "error": why}
        for left in range(_TRIES - 1, -1, -1):
            try:
                return self._run(job)
            except _Cancelled:
                return {"state": "cancelled"}
            except Exception as error:
                self._check_leading()
                problem = HttpError.of(error)
                if problem.status < 500 or not left:
                    break
                time.sleep(_PAUSE_SECONDS)
        return {"state": "failed", "error": problem.message}

    def _run(self, job: Job) -> dict[str, Any]:
        stored_at = -float("inf")

        def progress(done: int, total: int, note: str) -> None:
            nonlocal stored_at
            if time.monotonic() - stored_at > 0.5 or done == total:
                self._check_leading()
                if self._jobs.is_cancelled(job.id):
                    raise _Cancelled
                self._jobs.update(job, progress=JobProgress(done=done, total=total, note=note))
                stored_at = time.monotonic()

        if self._jobs.is_cancelled(job.id):
            raise _Cancelled
        out = self._jobs.folder(job.id, "out")
        result = self._executor.run(job, out, progress)
        files = [name for name in storage.children(out) if name != WORK and not name.startswith(".")]
        self._check_leading()
        if target := job.request.get("out"):
            self._deliver(out, files, confined(target, self._config.roots))
        return {"state": "done", "result": result, "files": files}

    def _deliver(self, out: str, files: list[str], target: str) -> None:
        """Copy the results to `target`. Refuse to overwrite other files that have appeared there since submission."""
        names = [name for name in storage.list_files(out) if name.partition("/")[0] in files]

        def is_delivered(name: str) -> bool:
            return storage.checksum(storage.join(target, name)) == storage.checksum(storage.join(out, name))

        try:
            Destination(target, names, recognises=is_delivered).check()
        except InputError as error:
            raise InputError(
                f"The job's out folder has been written to since it was submitted. {error}"
            ) from None
        for name in names:
            storage.copy(storage.join(out, name), storage.join(target, name))
