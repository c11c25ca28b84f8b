"""The interpolation job: a path for every row of a table, drawn by the decoder replicas."""

import base64
import io
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.data.images import unusable
from naim_ray.data.images.decoding import ImageError, NoFaceError, to_png
from naim_ray.data.images.sources import Content, ImageColumn
from naim_ray.data.tables.writers import write_table
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.parts import read_part, write_part
from naim_ray.progress import Progress
from naim_ray.serve.problems import HttpError

PART_ROWS = 16
Ask = Callable[[dict[str, bytes]], Future[dict[str, Any]]]
_NUMBERS = ("t", "effect", "reencoded_effect")


def _contents(images: ImageColumn | bytes) -> Iterator[Content]:
    if isinstance(images, bytes):
        return itertools.repeat(images)
    return itertools.chain.from_iterable(chunk.contents() for chunk in images.chunks)


def _answers(asked: Iterator[Future[Any]], at_once: int) -> Iterator[Future[Any]]:
    """Yield the futures in order, keeping `at_once` of them in progress."""
    under_way: deque[Future[Any]] = deque()
    try:
        for future in asked:
            under_way.append(future)
            if len(under_way) >= at_once:
                yield under_way.popleft()
        while under_way:
            yield under_way.popleft()
    finally:
        for future in under_way:
            future.cancel()


def _filmstrip(frames: list[str]) -> bytes:
    return to_png(np.hstack([np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in frames]))


def interpolate_table(
    starts: ImageColumn,
    ends: ImageColumn | bytes,
    ask: Ask,
    at_once: int,
    file: str,
    work: str,
    progress: Progress,
) -> int:
    """Write a line for each step of each row's path, and `frames/<row>.png`. Return the number of paths.

    Unless the settings say to fail, a row with an unusable image gets one line that names its problem.
    """
    table = starts.table
    columns = [each for each in (starts, ends) if isinstance(each, ImageColumn)]
    for images in columns:
        unusable.refuse_unusable(images, images.absent)
    stamp = storage.fingerprint(
        [images.fingerprint() for images in columns], ends if isinstance(ends, bytes) else ""
    )
    folder = storage.join(work, f"paths-{stamp}")
    names = [f"part-{index:06d}.parquet" for index in range(-(-len(table) // PART_ROWS))]
    stored = set(storage.children(folder))
    pending = [row for row in range(len(table)) if names[row // PART_ROWS] not in stored]
    end_name = ends.name if isinstance(ends, ImageColumn) and ends.name != starts.name else "to_image"

    def ask_for(pair: dict[str, Content]) -> Future[dict[str, Any]]:
        for name, content in pair.items():
            if isinstance(content, ImageError):
                refused: Future[dict[str, Any]] = Future()
                refused.set_exception(HttpError(422, f'"{name}" {content}.'))
                return refused
        return ask({name: content for name, content in pair.items() if isinstance(content, bytes)})

    pairs = enumerate(zip(_contents(starts), _contents(ends), strict=False))
    asked = (
        ask_for({starts.name: a, end_name: b})
        for row, (a, b) in pairs
        if names[row // PART_ROWS] not in stored
    )
    lines: list[pd.DataFrame] = []
    progress(done := len(table) - len(pending), len(table), "")
    for row, answer in zip(pending, _answers(asked, at_once), strict=True):
        lines.append(_lines(starts, row, answer, storage.parent(file)))
        if (row + 1) % PART_ROWS == 0 or row + 1 == len(table):
            part = pd.concat(lines)
            write_part(storage.join(folder, names[row // PART_ROWS]), {n: part[n].to_numpy() for n in part})
            lines = []
        progress(done := done + 1, len(table), "")
    made = 0

    def parts() -> Iterator[pd.DataFrame]:
        nonlocal made
        for name in names:
            part = pd.DataFrame(read_part(storage.join(folder, name)))
            made += part.loc[part["problem"] == "", "row"].nunique()
            yield part

    write_table(file, parts())
    return made


def _lines(starts: ImageColumn, row: int, answer: Future[dict[str, Any]], out: str) -> pd.DataFrame:
    table, problem, path = starts.table, "", {}
    number = int(table.frame.index[row])
    try:
        path = answer.result()
    except HttpError as refused:
        if refused.status != 422:
            raise
        problem = refused.message
        setting = "missing_faces" if refused.cause is NoFaceError else "missing_images"
        if getattr(table.config, setting) == "fail":
            raise InputError(f"{table.where(row)}: {problem} Fix it, or set data.{setting}=drop.") from None
    if path.get("frames"):
        storage.write_bytes(storage.join(out, "frames", f"{number}.png"), _filmstrip(path["frames"]))
    steps = len(path.get("t", [0]))
    numbers = {name: np.array(path.get(name) or [np.nan] * steps, dtype=float) for name in _NUMBERS}
    far = path.get("far_from_training", False)
    return pd.DataFrame({"row": number, **numbers, "far_from_training": far, "problem": problem})
