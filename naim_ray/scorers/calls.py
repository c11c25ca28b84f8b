"""All the calls of one audit: which photos still need an answer, and what they cost."""

import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypedDict

import numpy as np
import pandas as pd

from naim_ray.data.images.sources import CHUNK_ROWS, ImageColumn
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.parts import Runner
from naim_ray.progress import Progress, say, silent
from naim_ray.scorers.answers import SUFFIX, Answers, keys_of
from naim_ray.scorers.base import Scorer
from naim_ray.scorers.batches import CallPart, Part

_CHECKED_PHOTOS, _CHANGED = 8, 3
"""Stored answers are void if this many photos now differ from them by `_CHANGED` times the model's own noise."""
_FEWEST_PARTS = 16
ROUNDING = 1e-4
"""Two answers that differ by less than this share of their size are the same, as batches round differently."""


class CallCounts(TypedDict):
    budget: int | None
    photos: int
    """The photos that were sent in this run, not counting retries."""
    stored: int
    """The answers that were taken from an earlier run."""
    failed_calls: dict[str, int]
    """The number of calls that failed, retries included, by the kind of error."""


class Asker(Protocol):
    """A source of a model's answers."""

    def columns(self, names: Sequence[str]) -> Sequence[str]:
        """Return which of a table's columns the model is given."""

    def __call__(self, images: ImageColumn, cells: pd.DataFrame, repeat: int = 0) -> Answers:
        """Return an answer for each photo. With another `repeat`, the same photo is a new question."""

    @property
    def counts(self) -> CallCounts: ...


def are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two sets of scores differ only by rounding, where both are known."""
    known = ~np.isnan(first - second)
    return bool(np.all(np.abs(first - second)[known] <= ROUNDING * np.abs(first[known]).max(initial=0)))


class Calls:
    """The `Asker` of a model that can be called. Answers are stored under `work`, and no question is asked twice."""

    def __init__(self, scorer: Scorer, work: str, runner: Runner, progress: Progress = silent) -> None:
        self._scorer, self._work, self._runner, self._progress = scorer, work, runner, progress
        stamp = storage.fingerprint(scorer.checksum, scorer.config.version)
        self._folder, self._id = storage.join(work, f"answers-{stamp}"), uuid.uuid4().hex
        self._known, self._files = Answers.joined([]), set[str]()
        self._read_new()
        self._earlier = self._known.keys
        self._is_checked = scorer.config.version is not None or not len(self._earlier)
        self._asked, self._reused = np.zeros((2, 0), np.uint64)
        self._sent, self._failures, self._last_failure, self._is_down = 0, Counter[str](), "", False

    def columns(self, names: Sequence[str]) -> Sequence[str]:
        return self._scorer.columns(names)

    @property
    def counts(self) -> CallCounts:
        return {
            "budget": self._scorer.config.budget,
            "photos": self._sent,
            "stored": len(self._reused),
            "failed_calls": dict(self._failures),
        }

    def _read_new(self) -> None:
        new = {name for name in storage.children(self._folder) if name.endswith(SUFFIX)} - self._files
        found = Answers.read(storage.join(self._folder, name) for name in new)
        self._known, self._files = Answers.joined([self._known, found]), self._files | new

    def _send(
        self, images: ImageColumn, cells: pd.DataFrame, keys: np.ndarray, rows: np.ndarray, to: str
    ) -> None:
        """Call the model on the increasing positions `rows`, and store its answers in the folder `to`."""
        config = self._scorer.config
        batch, workers = int(config.batch or 1), config.workers or (1 if config.rate else len(rows))
        size = batch * int(np.clip(len(rows) // (_FEWEST_PARTS * batch), 1, max(CHUNK_ROWS // batch, 1)))
        shares = [rows[start : start + size] for start in range(0, len(rows), size)]
        interval = min(workers, len(shares)) / config.rate if config.rate else 0
        task, done = CallPart(self._scorer, images.table.config, to, self._id, interval), 0
        self._progress(done, len(shares), "")
        while done < len(shares) and not self._is_down:
            with storage.scratch(self._work) as summaries:
                pending = [
                    (
                        Part(images.take(own).chunks, cells.iloc[own], keys[own]),
                        storage.join(summaries, str(at)),
                    )
                    for at, own in enumerate(shares[done : done + workers])
                ]
                self._sent += sum(len(part.keys) for part, _ in pending)
                for _ in self._runner(task, pending):
                    self._progress(done := done + 1, len(shares), "")
                for summary in (storage.read_json(path) for _, path in pending):
                    self._failures.update(summary["failures"])
                    self._last_failure = summary["last"] or self._last_failure
                    self._is_down |= summary["is_down"]

    def _afresh(
        self, images: ImageColumn, cells: pd.DataFrame, keys: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        with storage.scratch(self._work) as folder:
            self._send(images, cells, keys, rows, folder)
            return (
                Answers.read(storage.join(folder, n) for n in storage.children(folder)).to(keys[rows]).scores
            )

    def _check_stored(self, images: ImageColumn, cells: pd.DataFrame, keys: np.ndarray) -> None:
        """Forget the stored answers if the model no longer gives them."""
        stored = self._known.to(keys).scores
        if not len(known := np.flatnonzero(~np.isnan(stored))):
            return
        self._is_checked = True
        last_stored = max(entry.mtime_ns or 0 for _, entry in storage.entries(self._folder)) / 1e9
        if not self._scorer.may_have_changed(last_stored):
            return
        rows = np.sort(known[np.unique(keys[known], return_index=True)[1][:_CHECKED_PHOTOS]])
        if np.isnan(now := self._afresh(images, cells, keys, rows)).all():
            raise self._no_answer()
        if are_alike(now, stored[rows]):
            return
        noise = np.nansum(np.square(self._afresh(images, cells, keys, rows) - now))
        if np.nansum(np.square(now - stored[rows])) > _CHANGED**2 * noise:
            say("The model has changed since its answers were stored, so every photo is scored again.")
            storage.remove(self._folder)
            self._known, self._files, self._earlier = Answers.joined([]), set(), self._earlier[:0]

    def _no_answer(self) -> InputError:
        reason = f"Its last error was {self._last_failure}" if self._last_failure else "It gave no number"
        return InputError(f"No photo got a score from {self._scorer.description}. {reason.rstrip('.')}.")

    def __call__(self, images: ImageColumn, cells: pd.DataFrame, repeat: int = 0) -> Answers:
        keys = keys_of(images, cells, repeat)
        if not self._is_checked:
            self._check_stored(images, cells, keys)
        self._reused = np.union1d(self._reused, np.intersect1d(keys, self._earlier))
        rows = np.unique(keys, return_index=True)[1]  # in the keys' order, which is random
        rows = rows[~self._known.has(keys[rows]) & ~np.isin(keys[rows], self._asked)]
        self._asked = np.r_[self._asked, keys[rows]]
        # A model that cannot work is found out on one batch, and not on the whole table.
        is_first = bool(np.isnan(self._known.scores).all())
        for some in filter(len, np.split(rows, [self._scorer.config.batch or 1] if is_first else [])):
            self._send(images, cells, keys, np.sort(some), self._folder)
            self._read_new()
            if np.isnan(self._known.scores).all():
                storage.remove(self._folder)
                raise self._no_answer()
        return self._known.to(keys)
