"""Applies the settings for rows whose image is missing, damaged or too large, or shows no face."""

import os
from collections.abc import Mapping

import numpy as np
import pandas as pd

from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import ImageError, NoFaceError, NoImageError
from naim_ray.data.images.sources import ImageColumn, Problems
from naim_ray.errors import InputError

_LISTED = 10
_KINDS: dict[str, type[ImageError]] = {"empty": NoImageError, "no face": NoFaceError}
_OUTCOMES = {"drop": "dropped", "keep": "kept, with the effect of a missing image"}


def _setting(error: ImageError) -> str:
    return "missing_faces" if isinstance(error, NoFaceError) else "missing_images"


def _path(cell: object) -> str:
    """Return the path that a cell names, or "" if it names none."""
    if isinstance(cell, dict) and not cell.get("bytes"):
        cell = cell.get("path")
    return "" if not isinstance(cell, str | os.PathLike) or str(cell).startswith("data:") else str(cell)[:300]


def _line(images: ImageColumn, row: int, error: ImageError) -> str:
    path = _path(images.table.frame[images.name].iloc[row]).strip()
    what = f"names {path}, which" if path else "is an image that"
    return f'{images.table.where(row)}: "{images.name}" {what} {error}.'


def _lines(images: ImageColumn, problems: Problems) -> str:
    lines = [_line(images, row, problems[row]) for row in sorted(problems)[:_LISTED]]
    more = [f"… and {len(problems) - _LISTED:,} more rows."] if len(problems) > _LISTED else []
    return "\n".join(lines + more)


def refuse_unusable(images: ImageColumn, problems: Problems) -> None:
    """Raise an `InputError` that lists the rows, if the settings say to fail on any of these problems."""
    fatal = {row: e for row, e in problems.items() if getattr(images.table.config, _setting(e)) == "fail"}
    if fatal:
        setting = f"data.{_setting(next(iter(fatal.values())))}"
        advice = f"Fix {'it' if len(fatal) == 1 else 'them'}, or set {setting}=drop, or {setting}=keep"
        between = " " if len(fatal) == 1 else "\n"
        raise InputError(f"{_lines(images, fatal)}{between}{advice} to keep such rows without an image.")


def rows_to_keep(images: ImageColumn, problems: Problems) -> np.ndarray:
    """Return a mask of the table's rows to keep, and add a warning that lists the rows with problems."""
    refuse_unusable(images, problems)
    keep = np.ones(len(images.table), dtype=bool)
    for setting, what in (("missing_images", "no usable image"), ("missing_faces", "no face")):
        if found := {row: error for row, error in problems.items() if _setting(error) == setting}:
            policy = getattr(images.table.config, setting)
            keep[list(found)] = policy == "keep"
            summary = f"Rows with {what}: {len(found):,} of {len(keep):,}, {_OUTCOMES[policy]}."
            images.table.warnings.append(f"{summary}\n{_lines(images, found)}")
    if not keep.any() or len(problems) == len(keep) > _LISTED:
        raise InputError(f"No row has a usable image.\n{_lines(images, problems)}")
    return keep


def to_drop(config: DataConfig, problems: Problems) -> int:
    """Return how many of these rows the settings say to drop."""
    return sum(getattr(config, _setting(error)) == "drop" for error in problems.values())


def as_frame(images: ImageColumn, problems: Problems) -> pd.DataFrame:
    """Return a frame that lists every problem, with the row's number in its file."""
    rows = sorted(problems)
    cells = images.table.frame[images.name].iloc[rows]
    shown = [_path(cell) for cell in cells]
    found = {
        "problem": [str(problems[row]) for row in rows],
        "setting": [_setting(problems[row]) for row in rows],
    }
    return pd.DataFrame({"row": cells.index, "image": shown, **found})


def to_columns(rows: range, problems: Problems) -> dict[str, list[str]]:
    """Return the problems as columns that can be stored beside the rows' results, and read by `from_columns`."""
    kinds = {error: kind for kind, error in _KINDS.items()}
    return {
        "problem": [str(problems.get(row, "")) for row in rows],
        "problem_kind": [kinds.get(type(problems[row]), "") if row in problems else "" for row in rows],
    }


def from_columns(start: int, stored: Mapping[str, np.ndarray]) -> Problems:
    rows = enumerate(zip(stored["problem"], stored["problem_kind"], strict=True), start)
    return {row: _KINDS.get(kind, ImageError)(text) for row, (text, kind) in rows if text}
