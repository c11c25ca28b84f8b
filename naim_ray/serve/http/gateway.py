"""The gateway behind the HTTP routes. It holds the queues, the served release, and the calls to the replicas.

`naim serve` runs one gateway in its own process. Under `serve deploy` each ingress replica is one.
"""

import asyncio
import contextlib
import os
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from ray.serve.handle import DeploymentHandle

from naim_ray.bundle import store
from naim_ray.bundle.examples import beside
from naim_ray.errors import InputError
from naim_ray.io.lease import exclusive
from naim_ray.serve.config import TOKEN_VARIABLE, ServeConfig
from naim_ray.serve.deployments.predictions import Answer, Query
from naim_ray.serve.deployments.predictor import RequestBatch
from naim_ray.serve.directions import in_run_folder
from naim_ray.serve.http.batching import Batcher
from naim_ray.serve.messages import ContrastRequest, PathOptions, Rolled
from naim_ray.serve.monitoring.metrics import Report
from naim_ray.serve.problems import HttpError, to_json
from naim_ray.serve.releases import NO_MODEL, WITHOUT_MODEL, Release, Releases, Rollout
from naim_ray.serve.replicas import Replicas, call, within
from naim_ray.serve.roots import confined
from naim_ray.serve.trait_messages import CompareRequest, ExplainRequest

_HEARTBEAT_SECONDS, _FRESH_SECONDS, _LOAD_SECONDS = 1.0, 5.0, 300.0


class Gateway:
    def __init__(
        self,
        config: ServeConfig,
        predictor: DeploymentHandle | None,
        decoder: DeploymentHandle | None,
        coordinator: DeploymentHandle,
        *,
        rollout: Rollout | None = None,
    ) -> None:
        self.config, self.token = config, os.environ.get(TOKEN_VARIABLE, "").strip() or None
        self._releases, self._rollout = Releases(str(config.state)), rollout
        self.release = self._releases.served(rollout) if config.model else NO_MODEL
        self.batcher = Batcher(config, self._send)
        self._of_model = Replicas(predictor, decoder) if predictor and decoder else None
        self._coordinator = coordinator
        self._name, self._report, self._paths = uuid.uuid4().hex, Report(), 0
        self._switching = asyncio.Lock()
        self._described: tuple[object, bytes] | None = None
        self._providers: dict[Release, str | None] = {}
        self._answered_at = -float("inf")

    @property
    def _replicas(self) -> Replicas:
        if self._of_model is None:
            raise HttpError(404, WITHOUT_MODEL)
        return self._of_model

    async def _call(self, method: Any, *arguments: Any, repeatable: bool = True) -> Any:
        seconds = self.config.limits.predict_seconds
        return await within(seconds, call(method, *arguments, repeatable=repeatable))

    async def _send(self, requests: list[Query]) -> list[Answer | HttpError]:
        release = self.release
        answers = await self._call(self._replicas.predictor.predict, RequestBatch(release, requests))
        self._answered_at, report = time.monotonic(), self._report
        if answers.batch_rows:
            report.batches[answers.batch_rows] += 1
        for answer in answers.each:
            if isinstance(answer, Answer):
                report.rows[release.model] += len(answer.x)
                codes = [{n: each[row] for n, each in answer.codes.items()} for row in range(len(answer.x))]
                report.samples.extend((release.model, row) for row in zip(answer.x, codes, strict=True))
        return answers.each

    async def predict(self, query: Query) -> Answer:
        limits, _ = self.config.limits, self._replicas  # without a model, nothing joins the queue
        if len(query) > limits.rows:
            raise HttpError(
                413, f"A request has at most {limits.rows:,} rows (serve.limits.rows). Submit a job."
            )
        return await within(limits.predict_seconds, self.batcher.predict(query))

    async def path(self, images: dict[str, str], options: PathOptions) -> dict[str, Any]:
        self.config.limits.check_steps(options.steps)
        return await self._queued(lambda: self._replicas.path(self.release, images, options))

    async def explain(self, request: ExplainRequest) -> dict[str, Any]:
        return await self._queued(lambda: self._replicas.explain(self.release, request))

    async def compare(self, request: CompareRequest) -> dict[str, Any]:
        return await self._queued(lambda: self._replicas.compare(self.release, request))

    async def contrast(self, request: ContrastRequest) -> dict[str, Any]:
        return await self._call(self._replicas.predictor.contrast, self.release, request)

    async def traits(self, pictures: bool) -> dict[str, Any]:
        return await self._call(self._replicas.predictor.traits, self.release, pictures)

    async def _queued(self, work: Callable[[], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """Run `work` within the limits for paths, which explanations share."""
        limits = self.config.limits
        if self._paths >= limits.queued_paths:
            raise HttpError(
                429, f"{self._paths} paths are waiting (serve.limits.queued_paths). Try again soon."
            )
        self._paths += 1
        try:
            return await within(limits.path_seconds, work())
        finally:
            self._paths -= 1

    async def describe(self) -> bytes:
        release = self.release
        key = (release, release.note)  # releases compare equal whatever their notes
        if self._described is None or self._described[0] != key:
            facts = await self._call(self._replicas.predictor.describe, release)
            self._described = (key, await asyncio.to_thread(to_json, facts))
        return self._described[1]

    async def health(self) -> dict[str, Any]:
        """Report that a predictor answers. A recent answer proves that, so under load no probe joins the queue."""
        if (release := self.release) == NO_MODEL:
            await within(_FRESH_SECONDS, call(self._coordinator.systems))
            return {"status": "ready", "model": None, "directions": None, "provider": None}
        if release not in self._providers or time.monotonic() - self._answered_at > _FRESH_SECONDS:
            provider = await within(_FRESH_SECONDS, call(self._replicas.predictor.provider, release))
            self._providers, self._answered_at = {release: provider}, time.monotonic()
        served = {"model": release.model, "directions": release.directions}
        return {"status": "ready", **served, "provider": self._providers[release]}

    async def ask(self, method: str, *arguments: Any, repeatable: bool = True) -> Any:
        """Call a method of the coordinator."""
        return await self._call(getattr(self._coordinator, method), *arguments, repeatable=repeatable)

    async def roll(self, model: str, directions: str | None, examples: str | None = None) -> Rolled:
        config, releases = self.config, self._releases

        def install() -> Release:
            # The served model's own folder is allowed too, since most new versions are trained into the same run
            # folder.
            own = filter(None, [config.model, config.directions, in_run_folder(str(config.model))])
            own_examples = (
                config.examples if isinstance(config.examples, str) else beside(store.find(str(config.model)))
            )
            roots = (*config.roots, *own, own_examples)
            folder, given = confined(model, roots), directions and confined(directions, roots)
            source = confined(examples, roots) if examples else bool(config.examples)
            return releases.install(folder, given, config.schedules, self.release, roots, source)

        return await self._switch(install, releases.activate)

    async def rollback(self) -> Rolled:
        def previous() -> Release:
            if len(history := self._releases.history()) < 2:
                raise HttpError(409, "No earlier model has been served from this state folder.")
            return history[-2]

        return await self._switch(previous, lambda _: self._releases.step_back())

    async def _switch(self, choose: Callable[[], Release], record: Callable[[Release], None]) -> Rolled:
        """Switch releases. Requests go to the new one only once every running predictor has loaded it."""
        predictor = self._replicas.predictor
        async with self._switching:
            with contextlib.ExitStack() as held:
                await asyncio.to_thread(held.enter_context, exclusive(self._releases.lock))
                if self._rollout:  # otherwise it would undo this switch when it completes
                    await asyncio.to_thread(self._releases.complete, self._rollout)
                release = await asyncio.to_thread(choose)
                loading = predictor.broadcast("provider", release)
                outcomes = await within(_LOAD_SECONDS, loading.results_async(return_exceptions=True))
                for outcome in outcomes:
                    if isinstance(outcome, HttpError):
                        raise InputError(f"A predictor cannot load model {release.model}. {outcome.message}")
                if all(isinstance(outcome, Exception) for outcome in outcomes):
                    raise HttpError(503, f"No predictor could load model {release.model}. Try again.")
                await asyncio.to_thread(record, release)
                before, self.release = self.release, release
        return Rolled(
            model=release.model,
            previous=before.model,
            directions=release.directions is not None,
            directions_note=release.note,
        )

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._report.requests[method, route, status] += 1
        if status < 400:
            self._report.latencies.append((route, seconds))

    async def report(self) -> None:
        report, self._report = self._report, Report()
        try:
            queues = {"rows": self.batcher.rows, "paths": self._paths}
            await self.ask("report", self._name, report, queues, repeatable=False)
        except HttpError:
            self._report.absorb(report)

    async def heartbeat(self) -> None:
        """Report to the coordinator every second, and follow any roll that another gateway made."""

        async def repeat(step: Callable[[], Any]) -> None:
            while True:
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                with contextlib.suppress(Exception):  # keep serving the same release while storage is down
                    await step()

        await asyncio.gather(*map(repeat, [self.report, self._follow] if self._of_model else [self.report]))

    async def _follow(self) -> None:
        async with self._switching:
            self.release = await asyncio.to_thread(self._releases.served, self._rollout)
