"""The replica that holds the model and its ONNX encoder. It imports no torch."""

import base64
import functools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from ray import serve

from naim_ray.analysis.paths.routes import Route, interpolation, trace
from naim_ray.analysis.traits.comparing import PhotoComparer
from naim_ray.analysis.traits.one_photo import PhotoExplainer
from naim_ray.data.images.decoding import ImageError, to_png
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError
from naim_ray.report.contrast_words import contrast
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.deployments.description import describe
from naim_ray.serve.deployments.predictions import Answer, Query, RowReader, file_of
from naim_ray.serve.deployments.traits import comparison, explanation, trait_list
from naim_ray.serve.messages import ContrastRequest, ManipulateRequest, PathOptions
from naim_ray.serve.problems import HttpError, logger, off_loop, on_thread
from naim_ray.serve.releases import Release, Releases, Rollout
from naim_ray.serve.trait_messages import CompareRequest, ExplainRequest

# Predictions have a thread of their own, so that they wait neither for paths nor for a model to load.
_PREDICTIONS, _PATHS = ThreadPoolExecutor(1), ThreadPoolExecutor(1)


@dataclass
class RequestBatch:
    """The requests that a gateway sends in one call, since a call costs more than a row without an image."""

    release: Release
    requests: list[Query]


@dataclass
class Answers:
    each: list[Answer | HttpError]
    batch_rows: int | None
    """The rows in the pass through the model. Only one of the batches that shared the pass reports them."""


def _rows_in(batches: list[RequestBatch]) -> int:
    """Return the size of a pass. A single batch counts as 1, so that it always fits."""
    return sum(len(rows) for batch in batches for rows in batch.requests) if len(batches) > 1 else 1


def _pictures(reader: RowReader, images: Iterable[tuple[str, Any]]) -> list[np.ndarray]:
    """Return the encoder's picture of each (name, content). An unusable one is refused by its name."""
    pictures = []
    for name, content in images:
        try:
            pictures.append(reader.picture(content))
        except ImageError as error:
            raise type(error)(f'"{name}" {error}.') from None
    return pictures


class Predictor:
    def __init__(self, config: ServeConfig, rollout: Rollout | None = None) -> None:
        self._config, self._releases = config, Releases(str(config.state), config.shows_examples)
        cores = config.predictor.cpus or 1
        self._map = ThreadPoolExecutor(cores).map if cores > 1 else map
        self._reader = functools.lru_cache(maxsize=3)(self._open)
        self._explainer = functools.lru_cache(maxsize=8)(self._open_explainer)
        self._comparer = functools.lru_cache(maxsize=8)(self._open_comparer)
        self._reader(self._releases.served(rollout).model)
        self.predict.set_max_batch_size(config.predictor.batch_rows)  # type: ignore[attr-defined]

    def _open(self, model_id: str) -> RowReader:
        model, settings, encoder = self._releases.model(Release(model_id)), self._config.predictor, None
        if model.autoencoder:
            provider = "cpu" if settings.provider == "auto" and not settings.gpus else settings.provider
            encoder = OnnxEncoder(model.autoencoder, provider=provider, threads=settings.cpus)
            encoder.encode(np.zeros((1, encoder.info.size, encoder.info.size, 3), np.uint8))
            logger.info("The encoder of model %s runs on %s.", model.id, encoder.provider)
        return RowReader(model, encoder, self._config.limits.pixels, self._map)

    def _open_explainer(self, model_id: str, column: str) -> PhotoExplainer:
        reader = self._reader(model_id)
        return PhotoExplainer(reader.model.focus(column), reader.encoder)

    def _open_comparer(self, model_id: str, column: str) -> PhotoComparer:
        reader = self._reader(model_id)
        return PhotoComparer(reader.model.focus(column), reader.encoder)

    @serve.batch(batch_wait_timeout_s=0, batch_size_fn=_rows_in)
    async def predict(self, batches: list[RequestBatch]) -> list[Answers]:
        """Answer in one pass the batches that arrived during the last pass, from any gateway."""
        answers: dict[int, Answers] = {}
        for release in {batch.release for batch in batches}:
            own = {index: batch for index, batch in enumerate(batches) if batch.release == release}
            requests = [rows for batch in own.values() for rows in batch.requests]
            found = await off_loop(_PREDICTIONS, self._answer, release, requests)
            results = iter([found] * len(requests) if isinstance(found, HttpError) else found)
            for index, batch in own.items():
                size = sum(map(len, requests)) if index == min(own) else None
                answers[index] = Answers([next(results) for _ in batch.requests], size)
        return [answers[index] for index in range(len(batches))]

    def _answer(self, release: Release, requests: list[Query]) -> list[Answer | HttpError]:
        try:
            reader = self._reader(release.model)
        except InputError as error:  # this is not the caller's fault
            raise HttpError(503, str(error)) from None
        return reader.answer(requests)

    @on_thread()
    def provider(self, release: Release) -> str | None:
        """Load a release if need be, and return where its encoder runs."""
        # A roll may bring the examples of a model that is loaded already.
        if self._releases.model(release).has_examples and not self._reader(release.model).model.has_examples:
            self._reader.cache_clear()
            self._explainer.cache_clear()
            self._comparer.cache_clear()
        encoder = self._reader(release.model).encoder
        return encoder.provider if encoder else None

    @on_thread()
    def describe(self, release: Release) -> dict[str, Any]:
        reader = self._reader(release.model)
        return describe(reader) | {
            "attributes": list(self._releases.directions(release).names) if release.directions else [],
            "directions": release.directions,
            "directions_note": self._releases.note(release),
            "limits": self._config.limits.model_dump(),
        }

    @on_thread()
    def contrast(self, release: Release, request: ContrastRequest) -> dict[str, Any]:
        model = self._reader(release.model).model
        return {"model": model.id, **contrast(model, request.column, request.a, request.b, request.output)}

    @on_thread()
    def traits(self, release: Release, pictures: bool) -> dict[str, Any]:
        return trait_list(self._reader(release.model).model, pictures)

    @on_thread(_PATHS)
    def explain(self, release: Release, request: ExplainRequest) -> dict[str, Any]:
        reader = self._reader(release.model)
        model = reader.model.focus(request.column)
        explainer = self._explainer(release.model, model.photo_block.column)
        output = model.output_index(request.output)
        try:
            found = explainer(file_of(request.image), reader.reading, output)
        except ImageError as error:
            raise type(error)(f'"image" {error}.') from None
        return explanation(model, found, request.pictures)

    @on_thread(_PATHS)
    def compare(self, release: Release, request: CompareRequest) -> dict[str, Any]:
        reader = self._reader(release.model)
        model = reader.model.focus(request.column)
        compare = self._comparer(release.model, model.photo_block.column)
        names = request.names or [f"photo {number}" for number, _ in enumerate(request.images, 1)]
        if len(names) != len(request.images):
            raise InputError(f"The request has {len(names)} names for {len(request.images)} images.")
        x = None if request.row is None else reader.columns_of(request.row)
        pictures = _pictures(reader, zip(names, request.images, strict=True))
        return comparison(model, compare(names, pictures, model.output_index(request.output), x))

    @on_thread(_PATHS)
    def route(self, release: Release, images: dict[str, Any], options: PathOptions) -> tuple[Route, bool]:
        """Return the codes between two images or along an attribute, and whether they can be decoded."""
        reader = self._reader(release.model)
        info = reader.model.image_info
        reader.model.focus(options.column).output_index(options.output)
        pictures = _pictures(reader, images.items())
        assert reader.encoder
        codes = reader.encoder.encode(np.stack(pictures))
        if not isinstance(options, ManipulateRequest):
            return interpolation(np.stack(pictures), codes, options.steps), info.has_decoder
        strength, reference = options.strength, reader.model.focus(options.column).reference
        assert reference is not None
        route = self._releases.directions(release).strip(
            options.attribute,
            pictures[0],
            codes[0],
            options.steps,
            reference,
            options.method,
            -(strength or 1) if options.reverse else strength,
        )
        return route, info.has_decoder

    @on_thread(_PATHS)
    def trace(self, release: Release, route: Route, frames: np.ndarray | None, options: PathOptions) -> dict:
        reader = self._reader(release.model)
        model = reader.model.focus(options.column)
        path = trace(model, route, frames, model.output_index(options.output), reader.encoder, options.frames)
        shown = None if path.frames is None else [base64.b64encode(to_png(x)).decode() for x in path.frames]
        return {"model": model.id, "axis": path.axis, **path.to_json(), "frames": shown}
