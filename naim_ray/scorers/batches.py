"""The task that calls a model on one part of the photos, with its rate limit, timeouts and retries."""

import contextvars
import hashlib
import itertools
import threading
import time
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.data.config import DataConfig
from naim_ray.data.images.sources import Chunk, Content
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.scorers.answers import SUFFIX, Answers, opened, pixel_checksum
from naim_ray.scorers.base import Score, Scorer
from naim_ray.scorers.secrets import described
from naim_ray.threads import ahead

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_OUTAGE_BATCHES = 3
"""After this many batches in a row for which the model was unavailable, it counts as down."""
_loaded: dict[str, Score] = {}
"""The model that this process has loaded, under the id of its audit."""


class Part(NamedTuple):
    chunks: list[Chunk]
    cells: pd.DataFrame
    keys: np.ndarray


class _Photo(NamedTuple):
    image: Image.Image
    """The photo as the model is given it."""
    checksum: int
    """The checksum of its pixels at their own size."""


def _in_time(score: Score, images: list[Image.Image], cells: pd.DataFrame, seconds: float) -> Any:
    """Call the model on a thread. A call that hangs cannot be stopped, so it is left behind."""
    result: Future[Any] = Future()

    def call() -> None:
        try:
            result.set_result(score(images, cells))
        except BaseException as error:
            result.set_exception(RuntimeError("it exited") if isinstance(error, SystemExit) else error)

    threading.Thread(target=contextvars.copy_context().run, args=[call], daemon=True).start()
    return result.result(seconds)


def _as_scores(answer: Any, count: int) -> np.ndarray:
    try:
        scores = np.array(answer.tolist() if hasattr(answer, "tolist") else list(answer), float)
    except (TypeError, ValueError):
        raise ValueError("the answer is no list of numbers") from None
    if scores.shape not in ((count,), (count, 1)):
        raise ValueError(f"the answer for {count} photos has the shape {list(scores.shape)}, not [{count}]")
    return np.where(np.isfinite(scores), scores, np.nan).ravel()


@dataclass
class _Caller:
    score: Score
    scorer: Scorer
    interval: float
    """The least time between the starts of two calls."""
    failures: Counter[str] = field(default_factory=Counter)
    last_failure: str = ""
    was_unavailable: bool = False
    _last_start: float = field(default_factory=time.monotonic)

    def _once(self, images: list[Image.Image], cells: pd.DataFrame) -> np.ndarray:
        time.sleep(max(self._last_start + self.interval - time.monotonic(), 0))
        self._last_start = time.monotonic()
        # The model may change what it is given, and a retry needs it as it was.
        given = [each.copy() for each in images], cells.reset_index(drop=True)
        return _as_scores(_in_time(self.score, *given, self.scorer.config.timeout), len(images))

    def __call__(self, images: list[Image.Image], cells: pd.DataFrame) -> np.ndarray | None:
        """Return the scores, or None if the tries failed. Only a model that was unavailable gets a batch again."""
        for tries_left in range(retries := self.scorer.config.retries, -1, -1):
            try:
                return self._once(images, cells)
            except InputError:
                raise
            except Exception as error:
                self.last_failure = described(error)
                self.failures[type(error).__name__] += 1
                self.was_unavailable = isinstance(error, ConnectionError | TimeoutError)
                if self.was_unavailable and tries_left:
                    pause = max(getattr(error, "seconds", 0), _FIRST_PAUSE * 2 ** (retries - tries_left))
                    time.sleep(min(pause, _LONGEST_PAUSE))
                elif len(images) > 1:
                    break
        return None


@dataclass(frozen=True)
class CallPart:
    """Stores each batch's answers in `folder` as they come, and writes a summary of the failures to the task's path."""

    scorer: Scorer
    reading: DataConfig
    folder: str
    audit_id: str
    interval: float

    def _model(self) -> Score:
        if self.audit_id not in _loaded:
            _loaded.clear()
            _loaded[self.audit_id] = self.scorer.load()
        return _loaded[self.audit_id]

    def _path(self, keys: np.ndarray) -> str:
        return storage.join(self.folder, hashlib.sha256(keys.tobytes()).hexdigest()[:24] + SUFFIX)

    def _photo(self, content: Content) -> _Photo | None:
        image = opened(content, self.reading)
        return _Photo(self.scorer.prepared(image), pixel_checksum(image)) if image else None

    def _answer(self, call: _Caller, photos: list[_Photo], cells: pd.DataFrame, keys: np.ndarray) -> bool:
        """Get and store the answers to a batch, unless a worker that died has done so. Return whether there are any."""
        if storage.exists(path := self._path(keys)):
            return True
        if (scores := call([each.image for each in photos], cells)) is not None:
            Answers(keys, scores, np.array([each.checksum for each in photos], np.uint32)).write(path)
            return True
        has_any = False
        for at in range(len(photos) if len(photos) > 1 else 0):  # one bad photo must not fail the others
            has_any |= self._answer(call, photos[at : at + 1], cells.iloc[at : at + 1], keys[at : at + 1])
            if at and not has_any and call.was_unavailable:
                break
        return has_any

    def __call__(self, part: Part, path: str) -> None:
        call, missed = _Caller(self._model(), self.scorer, self.interval), 0
        contents = itertools.chain.from_iterable(chunk.contents() for chunk in part.chunks)
        decoded = ahead(self._photo, contents, self.scorer.config.batch or 1)
        photos = ((at, photo) for at, photo in enumerate(decoded) if photo)
        while missed < _OUTAGE_BATCHES and (
            batch := dict(itertools.islice(photos, self.scorer.config.batch))
        ):
            rows = list(batch)
            has_any = self._answer(call, list(batch.values()), part.cells.iloc[rows], part.keys[rows])
            missed = missed + 1 if not has_any and call.was_unavailable else 0
        summary = {"failures": call.failures, "last": call.last_failure, "is_down": missed == _OUTAGE_BATCHES}
        storage.write_json(path, summary)
