"""Calls to the other deployments, which are retried if a replica dies."""

import asyncio
import contextlib
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from naim_ray.analysis.paths.routes import Noise, Route
from naim_ray.serve.messages import PathOptions
from naim_ray.serve.problems import HttpError, logger
from naim_ray.serve.releases import Release
from naim_ray.serve.trait_messages import CompareRequest, ExplainRequest

T = TypeVar("T")
_TRIES = 3


async def call(method: Any, *arguments: Any, repeatable: bool = True) -> Any:
    """Return a replica's answer. If it dies during a `repeatable` call, ask another."""
    for _ in range(_TRIES if repeatable else 1):
        response = method.remote(*arguments)
        try:
            result = await response
        except asyncio.CancelledError:
            response.cancel()
            raise
        except RayActorError:
            continue
        except (RayError, RayServeException) as error:
            logger.warning("A call to %s failed with %s.", method.deployment_name, type(error).__name__)
            break
        if isinstance(result, HttpError):
            raise result
        return result
    raise HttpError(503, f"No {method.deployment_name.lower()} replica could answer. Try again.")


async def within(seconds: float, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        raise HttpError(503, f"No replica answered within {seconds:g} seconds. Try again.") from None


@dataclass
class Replicas:
    predictor: DeploymentHandle
    decoder: DeploymentHandle
    job_slots: asyncio.Semaphore | None = None
    """The limit on the paths that jobs have at the decoders. It is None for requests from people."""
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    """This lock keeps waiting paths from filling the predictors' slots."""

    async def draw(
        self, release: Release, route: Route, noise: Noise = "inverted", seed: int = 0
    ) -> np.ndarray:
        async with self.job_slots or contextlib.nullcontext():
            return await call(self.decoder.draw, release, route, noise, seed, bool(self.job_slots))

    async def explain(self, release: Release, request: ExplainRequest) -> dict[str, Any]:
        async with self._one_at_a_time:
            return await call(self.predictor.explain, release, request)

    async def compare(self, release: Release, request: CompareRequest) -> dict[str, Any]:
        async with self._one_at_a_time:
            return await call(self.predictor.compare, release, request)

    async def path(self, release: Release, images: dict[str, Any], options: PathOptions) -> dict[str, Any]:
        async with self._one_at_a_time:
            route, decodable = await call(self.predictor.route, release, images, options)
        drawn = decodable and options.frames
        frames = await self.draw(release, route, options.noise, options.seed) if drawn else None
        async with self._one_at_a_time:
            return await call(self.predictor.trace, release, route, frames, options)
