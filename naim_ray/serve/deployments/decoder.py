"""The replica that holds the diffusion decoder."""

import asyncio
import contextlib
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
from ray import serve

from naim_ray.analysis.paths.routes import Noise, Route, draw, draw_between
from naim_ray.io import storage
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.problems import HttpError, logger, off_loop
from naim_ray.serve.releases import Release, Releases

if TYPE_CHECKING:
    from naim_ray.autoencoder.sampling.decoding import Decoder


class DecoderReplica:
    def __init__(self, config: ServeConfig) -> None:
        import torch

        torch.set_num_threads(config.decoder.cpus or 1)
        self._settings, self._releases = config.decoder, Releases(str(config.state))
        self._network = functools.lru_cache(maxsize=2)(self._open)
        self._thread = ThreadPoolExecutor(1)
        self._one_for_jobs = asyncio.Lock()
        self._draw_rows.set_max_batch_size(config.decoder.rows_per_pass)  # type: ignore[attr-defined]

    def _open(self, model_id: str) -> "Decoder":
        from naim_ray.autoencoder.sampling.decoding import Decoder

        settings = self._settings
        device = "cpu" if settings.device == "auto" and not settings.gpus else settings.device
        network = Decoder(storage.join(self._releases.model_folder(model_id), "autoencoder"), device=device)
        logger.info("The decoder of model %s runs on %s.", model_id, network.device)
        return network

    async def draw(
        self, release: Release, route: Route, noise: Noise, seed: int, for_job: bool
    ) -> np.ndarray | HttpError:
        """Return a route's frames. Jobs queue one at a time, so a person waits for at most one pass of a job."""
        if for_job and noise == "inverted" and len(route.pictures) == 2:
            return await self._draw_rows((release.model, route))
        async with self._one_for_jobs if for_job else contextlib.nullcontext():
            return await off_loop(
                self._thread, lambda: draw(self._network(release.model), route, noise, seed)
            )

    @serve.batch(batch_wait_timeout_s=0.05)
    async def _draw_rows(self, rows: list[tuple[str, Route]]) -> list[np.ndarray | HttpError]:
        """Draw the rows of jobs in batches, since one row's frames would leave a GPU mostly idle."""

        def frames(model: str, routes: list[Route]) -> list[np.ndarray]:
            return draw_between(self._network(model), routes)

        answers: list[np.ndarray | HttpError] = []
        for model, own in itertools.groupby(rows, key=lambda row: row[0]):
            routes = [route for _, route in own]
            async with self._one_for_jobs:
                drawn = await off_loop(self._thread, frames, model, routes)
            answers += [drawn] * len(routes) if isinstance(drawn, HttpError) else drawn
        return answers
