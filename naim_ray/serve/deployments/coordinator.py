"""The single replica that owns jobs, schedules and the metrics registry. Predictions do not need it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from typing import Any

import ray
from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.serve.schema import ApplicationStatus, ReplicaState

from naim_ray.io.lease import exclusive
from naim_ray.io.parts import Task
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.executor import JobExecutor
from naim_ray.serve.jobs.messages import (
    Audit,
    Audits,
    Job,
    JobRequest,
    Jobs,
    Schedules,
    Systems,
    SystemStatus,
    Tables,
)
from naim_ray.serve.jobs.runner import JobRunner
from naim_ray.serve.jobs.schedules import Scheduler
from naim_ray.serve.jobs.store import JobStore, now
from naim_ray.serve.jobs.tables import TableFinder
from naim_ray.serve.monitoring.metrics import Metrics, Report
from naim_ray.serve.problems import HttpError, on_thread
from naim_ray.serve.releases import Release, Releases, Rollout
from naim_ray.serve.replicas import Replicas, within


class Coordinator:
    async def __init__(  # type: ignore[misc]
        self,
        config: ServeConfig,
        predictor: DeploymentHandle | None,
        decoder: DeploymentHandle | None,
        rollout: Rollout | None = None,
    ) -> None:
        state, loop = str(config.state), asyncio.get_running_loop()
        self._config, self._application = config, serve.get_replica_context().app_name
        self._jobs, self._audits = JobStore(state), AuditStore(state)
        self._scheduler = scheduler = Scheduler(state, self._jobs)
        self._finder = TableFinder(config.roots, state)

        def start(call: Coroutine[Any, Any, Any]) -> Future[Any]:
            return asyncio.run_coroutine_threadsafe(within(config.limits.path_seconds, call), loop)

        slots = asyncio.Semaphore(config.decoder.rows_at_once)
        replicas = Replicas(predictor, decoder, slots) if predictor and decoder else None
        self._releases = Releases(state, config.shows_examples)
        self._executor = JobExecutor(
            config, self._releases, self._audits, replicas, start, self._run_parts, self._encode_parts
        )
        self._metrics = Metrics(config, self._jobs, self._audits, scheduler, self._running_replicas)
        self._runner = JobRunner(self._jobs, scheduler, self._executor)
        self._runner.start()
        if rollout:
            threading.Thread(target=self._complete_once_healthy, args=[rollout], daemon=True).start()

    def _complete_once_healthy(self, rollout: Rollout) -> None:
        while True:
            with contextlib.suppress(Exception):  # storage, the lease or Serve's controller may be down
                if serve.status().applications[self._application].status == ApplicationStatus.RUNNING:
                    with exclusive(self._releases.lock):
                        self._releases.complete(rollout)
                    return
            time.sleep(1)

    def _run_parts(self, task: Task, pending: list[tuple[Any, str]], share: float = 0) -> Iterator[None]:
        from naim_ray.distributed.mapping import on_ray_data

        return on_ray_data(task, pending, self._config.predictor.max_replicas if share else 0, share)

    def _encode_parts(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        """Run the parts on a predictor's share of a GPU if one is free, and otherwise on CPUs."""
        share = self._config.predictor.gpus or 0
        is_free = ray.available_resources().get("GPU", 0) >= share
        return self._run_parts(task, pending, share if is_free else 0)

    def _running_replicas(self) -> dict[str, int]:
        deployments = serve.status().applications[self._application].deployments
        return {
            name.lower(): each.replica_states.get(ReplicaState.RUNNING, 0)
            for name, each in deployments.items()
        }

    async def report(self, gateway: str, report: Report, queues: dict[str, int]) -> None:
        self._metrics.add(gateway, report, queues)

    @on_thread()
    def metrics(self) -> bytes:
        return self._metrics.text()

    @on_thread()
    def submit(self, request: JobRequest, release: Release, key: str) -> tuple[Job, bool]:
        """Queue a job unless `key` has one already. Return the job, and whether it is new."""
        with self._jobs.lock:
            if job := self._jobs.submitted(request, key):
                return job, False
            if len(self._jobs.unfinished()) >= self._config.limits.queued_jobs:
                raise HttpError(
                    429, "Too many jobs are unfinished (serve.limits.queued_jobs). Try again later."
                )
            self._executor.check(request, release)
            job = self._jobs.submit(request, release, key)
        self._runner.wake.set()
        return job, True

    @on_thread()
    def job(self, name: str) -> Job:
        return self._jobs.get(name)

    @on_thread()
    def jobs(self, limit: int, cursor: str | None, state: str | None) -> Jobs:
        page = self._jobs.page(limit, cursor, lambda job: state in (None, job.state))
        return Jobs(jobs=page.items, next=page.next, unreadable=page.unreadable)

    @on_thread()
    def cancel_job(self, name: str) -> Job:
        return self._jobs.cancel(name)

    @on_thread()
    def delete_job(self, name: str) -> Job | None:
        return self._jobs.cancel_or_delete(name)

    @on_thread()
    def tables(self, release: Release) -> Tables:
        schema = self._releases.model(release).schema if release.model else None
        needed = (
            [*(each.name for each in schema.columns), *(each.column for each in schema.blocks)]
            if schema
            else []
        )
        return self._finder.tables(needed)

    async def systems(self) -> Systems:
        found = self._config.systems.items()
        return Systems(
            systems=[
                SystemStatus(name=name, version=s.version, is_callable=bool(s.spec)) for name, s in found
            ]
        )

    @on_thread()
    def schedules(self) -> Schedules:
        found = [self._scheduler.status(each, self._audits, now()) for each in self._config.schedules]
        return Schedules(schedules=found)

    @on_thread()
    def audit(self, name: str) -> Audit:
        return self._audits.whole(name)

    @on_thread()
    def audits(self, limit: int, cursor: str | None, schedule: str | None) -> Audits:
        page = self._audits.page(limit, cursor, lambda audit: schedule in (None, audit.schedule))
        return Audits(audits=page.items, next=page.next, unreadable=page.unreadable)

    @on_thread()
    def delete_audit(self, name: str) -> None:
        self._audits.delete(name)
