"""Reads a photo column of a table, in which a row may have one photo, none or several."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic_core import from_json

from naim_ray.data.blocks import Block
from naim_ray.data.images import unusable
from naim_ray.data.images.decoding import SUFFIXES, NoImageError
from naim_ray.data.images.sources import ImageColumn, Problems
from naim_ray.data.streamed import StreamedCodes, rows_of
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import is_null
from naim_ray.errors import InputError

_SUFFIX = "|".join(map(re.escape, SUFFIXES))
_BETWEEN_NAMES = re.compile(rf"({_SUFFIX})\s*[,;|\n]\s*", re.IGNORECASE)
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_NULLS = ("", "null", "none", "nan", "na")
_ENCLOSED = re.compile(
    rf"""\[(.*)\]|c?\((["'].*["'],?)\)|\{{((?:.*(?:{_SUFFIX})["']?)?)\}}""", re.IGNORECASE | re.DOTALL
)
"""This matches a list as JSON, Python, Spark, R or Postgres prints it."""


def _is_pixels(cell: object) -> bool:
    """Return whether nested lists end in numbers within three levels, as the pixels of one picture do."""
    for _ in range(3):
        if not isinstance(cell, list | tuple | np.ndarray) or not len(cell):
            break
        cell = cell[0]
    return isinstance(cell, int | float | np.number | np.bool_)


def _names_within(inside: str) -> list[object]:
    """Return the names that stand between a list's brackets."""
    with contextlib.suppress(ValueError):
        names = [name for name in from_json(f"[{inside}]") if name is not None]
        if all(isinstance(name, str) and name.isprintable() for name in names):  # photos\new.jpg is no JSON
            return [name for name in names if name.strip()]
    parts = [part for part in inside.split(",") if part.strip().lower() not in _NULLS]
    if parts and parts[0].lstrip().startswith(("'", '"', "np.str_(")):
        return [name.replace("\\\\", "\\").replace("\\/", "/") for _, name in _QUOTED.findall(inside)]
    return _split_names(",".join(parts).strip()) or [part.strip() for part in parts]


def _split_names(text: str) -> list[object] | None:
    """Return the file names in a text, if it is several with separators between them."""
    names = _BETWEEN_NAMES.sub("\\1\0", text).split("\0")
    is_list = len(names) > 1 and all(name.lower().endswith(SUFFIXES) for name in names if name)
    return [name for name in names if name] if is_list else None


def listed(cell: object) -> list[object] | None:
    """Return the photos in a list, or in a text that spells a list. Return None for any other cell."""
    if isinstance(cell, list | tuple | np.ndarray):
        return None if _is_pixels(cell) else [each for each in cell if not _is_blank(each)]
    if not isinstance(cell, str) or (text := cell.strip()).startswith("data:"):
        return None
    if enclosed := _ENCLOSED.fullmatch(text):
        return _names_within("".join(filter(None, enclosed.groups())))
    return _split_names(text)


def _is_blank(cell: object) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_null(cell)


def photos_in(cell: object) -> list[object]:
    found = listed(cell)
    return found if found is not None else [] if _is_blank(cell) else [cell]


def holds_lists(table: Table, column: str) -> bool:
    return column not in table.stored_images and any(listed(cell) is not None for cell in table.frame[column])


def _one_to_a_row(table: Table, column: str, cells: Iterable[object], numbers: pd.Index) -> Table:
    return replace(table, frame=pd.Series(list(cells), numbers, object).to_frame(column), stored_images={})


def _without_lists(table: Table, column: str) -> Table:
    """Return the table with each list unpacked, for a model of one photo a row. Refuse a list of several."""
    found = [photos_in(cell) for cell in table.frame[column]]
    if (position := next((at for at, photos in enumerate(found) if len(photos) > 1), None)) is not None:
        raise InputError(
            f'{table.where(position)}: "{column}" is a list of {len(found[position])} photos, but the model was '
            "fitted to one photo a row. Give one, or fit a model to lists."
        )
    cells = pd.Series([next(iter(photos), None) for photos in found], table.frame.index, object)
    return replace(table, frame=table.frame.assign(**{column: cells}))


def first_photos(table: Table, name: str, roots: tuple[str, ...] | None = None) -> ImageColumn:
    """Return one photo for each row, which is the first where a cell lists several."""
    if not holds_lists(table, column := table.find(name)):
        return ImageColumn(table, column, roots)
    firsts = (next(iter(photos_in(cell)), None) for cell in table.frame[column])
    return ImageColumn(_one_to_a_row(table, column, firsts, table.frame.index), column, roots)


@dataclass(frozen=True)
class PhotoColumn:
    images: ImageColumn
    """The photos, in a table that has one row for each."""
    owners: np.ndarray
    """The position of each photo's row, [photos], in increasing order."""
    rows: int
    may_be_empty: bool = False
    """Whether an empty cell is ordinary, whatever `data.missing_images` says."""
    codes: np.ndarray | StreamedCodes | None = None
    """The photos' codes [photos, d]. They are kept for lists of photos, whose rows hold only the mean code."""

    @classmethod
    def of(
        cls, table: Table, block: Block, alone: bool, roots: tuple[str, ...] | None = None
    ) -> "PhotoColumn":
        column, may_be_empty = table.find(block.column), not alone or block.kind == "images"
        if block.kind == "image" and holds_lists(table, column):
            table = _without_lists(table, column)
        if not may_be_empty or column in table.stored_images:
            return cls(ImageColumn(table, column, roots), np.arange(len(table)), len(table), may_be_empty)
        cells = table.frame[column]
        found = [photos_in(c) if block.kind == "images" else [] if _is_blank(c) else [c] for c in cells]
        owners = np.repeat(np.arange(len(table)), list(map(len, found)))
        each = _one_to_a_row(table, column, (photo for row in found for photo in row), cells.index[owners])
        return cls(ImageColumn(each, column, roots), owners, len(table), True)

    def take(self, keep: np.ndarray) -> "PhotoColumn":
        """Return the photos of the rows in the mask `keep`."""
        kept = keep[self.owners]
        owners = (np.cumsum(keep) - 1)[self.owners[kept]]
        codes = None if self.codes is None else rows_of(self.codes, kept)
        return PhotoColumn(self.images.take(kept), owners, int(keep.sum()), self.may_be_empty, codes)

    def faults(self, problems: Problems) -> Problems:
        """Return the problems, without the empty cells if those are allowed."""
        return {
            at: error
            for at, error in problems.items()
            if not (self.may_be_empty and isinstance(error, NoImageError))
        }

    def rows_to_keep(self, problems: Problems) -> np.ndarray:
        """Return a mask of the rows that the settings for unusable photos keep."""
        keep = np.ones(self.rows, dtype=bool)
        if faults := self.faults(problems):
            keep[self.owners[~unusable.rows_to_keep(self.images, faults)]] = False
        return keep

    def span(self, rows: slice) -> slice:
        """Return the positions of the photos of some consecutive rows."""
        return slice(*np.searchsorted(self.owners, [rows.start, rows.stop]).tolist())

    def by_row(self, codes: np.ndarray, rows: slice | None = None) -> np.ndarray:
        """Return the rows' codes [rows, d], given the codes of their photos."""
        rows = rows or slice(0, self.rows)
        return mean_by_row(codes, self.owners[self.span(rows)] - rows.start, rows.stop - rows.start)


def mean_by_row(codes: np.ndarray, owners: np.ndarray, rows: int) -> np.ndarray:
    """Return the mean [rows, d] of each row's usable codes, or NaN if it has none. `owners` must be sorted."""
    if np.array_equal(owners, np.arange(rows)):
        return codes
    usable, pooled = ~np.isnan(codes[:, 0]), np.full((rows, codes.shape[1]), np.nan, np.float32)
    having, starts, counts = np.unique(owners[usable], return_index=True, return_counts=True)
    if len(having):
        pooled[having] = np.add.reduceat(codes[usable], starts) / counts[:, None]
    return pooled


def photo_columns(
    table: Table, blocks: Iterable[Block], roots: tuple[str, ...] | None = None
) -> dict[str, PhotoColumn]:
    """Return the photo column of each term. Refuse missing files here, if the settings say to fail."""
    photos = [block for block in blocks if block.is_photo]
    found = {block.name: PhotoColumn.of(table, block, len(photos) == 1, roots) for block in photos}
    for column in found.values():
        unusable.refuse_unusable(column.images, column.faults(column.images.absent))
    return found


def all_photos(columns: Mapping[str, PhotoColumn]) -> tuple[ImageColumn, list[str]]:
    """Return the photos of several columns as one column, and the names of the columns that it covers.

    If any column's photos lie inside Parquet, only the first column is covered.
    """
    first = next(iter(columns.values())).images
    is_in_parquet = any(each.images.name in each.images.table.stored_images for each in columns.values())
    if len(columns) == 1 or is_in_parquet:
        return first, list(columns)[:1]
    cells = pd.concat([each.images.table.frame[each.images.name] for each in columns.values()])
    return ImageColumn(_one_to_a_row(first.table, first.name, cells, cells.index), first.name), list(columns)
