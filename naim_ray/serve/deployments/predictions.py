"""Predicting the rows of several requests in one pass through the model.

No request's answer depends on the others in its batch, and no request fails because of another.
"""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from naim_ray.additive.inputs import Matrix, take
from naim_ray.bundle.model import Model
from naim_ray.data.blocks import Block, VectorError
from naim_ray.data.images.cells import from_base64
from naim_ray.data.images.decoding import LARGE_CUT, Handling, ImageError, NoFaceError, cut_off_clause
from naim_ray.data.photos import mean_by_row
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError
from naim_ray.serve.problems import HttpError, to_json

Row = dict[str, Any]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Query:
    rows: list[Row]
    traits: bool = False
    interval: float | None = None

    def __len__(self) -> int:
        return len(self.rows)


@dataclass
class Answer:
    model: str
    body: bytes
    """The response, as JSON."""
    x: np.ndarray
    """The features [rows, columns]. They and `codes`, [rows, d] for each photo column, go to the drift monitor."""
    codes: dict[str, np.ndarray]


@dataclass
class _Request:
    rows: list[Row]
    traits: bool
    interval: float | None
    problem: HttpError | None = None
    cells: list[list[Any]] = field(default_factory=list)
    """For each row, the value of each input column."""
    pictures: dict[str, list[list[np.ndarray]]] = field(default_factory=dict)
    """For each photo column and row, the usable pictures."""
    codes: dict[str, Matrix] = field(default_factory=dict)
    """The codes of the blocks that are not photos."""
    warnings: dict[int, list[str]] = field(default_factory=dict)


def inputs_of(model: Model) -> list[Column]:
    """Return the columns that a row must have, apart from its blocks."""
    schema = model.schema
    columns = {name: Column(name=name, kind="numeric") for name in (schema.offset, schema.exposure) if name}
    return list(({column.name: column for column in schema.columns} | columns).values())


def check_extras(model: Model, traits: bool, interval: float | None) -> None:
    """Refuse the traits or the interval that the model cannot give, before any row is read."""
    if traits:
        model.known_traits()
    if interval is not None:
        no_rows = np.empty((0, len(model.schema.columns)))
        model.additive.interval(no_rows, np.empty((0, model.additive.outputs)), interval)


def _cell(row: Row, name: str, number: int) -> Any:
    found = match_name(name, row)
    if found is None:
        raise InputError(f'The request, row {number} has no column "{name}". Send null for a missing value.')
    return row[found]


def _as_stored(value: Any, column: Column) -> float | str | None:
    if isinstance(value, list):
        raise InputError(f'The request has a list for "{column.name}", which takes one value.')
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    is_number = column.kind == "numeric" and not isinstance(value, str) and abs(value) < 1e300
    # JSON can hold half a surrogate pair, which has no UTF-8 form.
    return float(value) if is_number else str(value).encode(errors="replace").decode()


def file_of(content: Any) -> bytes:
    """Return an image file's bytes, given those bytes, their base64, or a data URL."""
    found = from_base64(content) if isinstance(content, str) else content
    if not isinstance(found, bytes):
        raise ImageError("is not base64: send the file's bytes, for no URL or path is fetched")
    return found


def _encoded(block: Block, cells: list[Any]) -> Matrix:
    try:
        return block.encode(cells)
    except VectorError as error:
        raise InputError(
            f'The request, row {error.position + 1}: "{block.column}" {error.problem}.'
        ) from None


class RowReader:
    """A model that answers requests. `map_items` is like `map`, and may use the replica's threads."""

    def __init__(
        self, model: Model, encoder: OnnxEncoder | None, pixels: int, map_items: Callable = map
    ) -> None:
        self.model, self.encoder, self._map = model, encoder, map_items
        self.inputs = inputs_of(model)
        reading = model.reading()
        self.reading = reading.replace(max_pixels=min(pixels, reading.max_pixels))

    def picture(self, content: Any) -> np.ndarray:
        return self._preprocessed(content)[0]

    def _preprocessed(self, content: Any) -> tuple[np.ndarray, Handling]:
        return self.model.image_info.picture(file_of(content), self.reading)

    def columns_of(self, row: Row) -> np.ndarray:
        """Return one row's encoded columns [1, columns]. A column that the row lacks counts as missing."""
        for name in row:
            find_name(
                name,
                [*(c.name for c in self.inputs), *(b.column for b in self.model.schema.blocks)],
                "The model",
                "column",
            )
        cells = [_as_stored(row.get(match_name(c.name, row) or ""), c) for c in self.inputs]
        return self.model.schema.encode(self._table([cells]))

    def answer(self, batch: list[Query]) -> list[Answer | HttpError]:
        requests = [_Request(query.rows, query.traits, query.interval) for query in batch]
        list(self._map(self._read, requests))
        readable = [request for request in requests if request.problem is None]
        batched = [request for request in readable if self._can_be_batched(request)]
        groups = [batched, *([request] for request in readable if not self._can_be_batched(request))]
        answers = {id(request): answer for group in groups for request, answer in self._together(group)}
        return [request.problem or answers[id(request)] for request in requests]

    def _read(self, request: _Request) -> None:
        try:
            check_extras(self.model, request.traits, request.interval)
            for number, row in enumerate(request.rows, 1):
                request.cells.append([_as_stored(_cell(row, c.name, number), c) for c in self.inputs])
            for block in self.model.schema.blocks:
                cells = [_cell(row, block.column, number) for number, row in enumerate(request.rows, 1)]
                if block.is_photo:
                    found = (self._row_pictures(request, block, cell, n) for n, cell in enumerate(cells, 1))
                    request.pictures[block.name] = list(found)
                else:
                    request.codes[block.name] = _encoded(block, cells)
        except Exception as error:
            request.problem = HttpError.of(error)

    def _row_pictures(self, request: _Request, block: Block, cell: Any, number: int) -> list[np.ndarray]:
        name, pictures = block.column, []
        contents = [] if cell is None else [cell]
        if isinstance(cell, list) and block.kind == "images":
            contents = cell
        warnings = []
        if not contents and block.kind == "image" and len(self.model.photos) == 1:
            warnings.append(f'"{name}" is missing, so it counts as a missing image.')
        for content in contents:
            try:
                picture, handling = self._preprocessed(content)
            except ImageError as error:
                no_face = isinstance(error, NoFaceError)
                if (self.reading.missing_faces if no_face else self.reading.missing_images) != "keep":
                    raise InputError(f'The request, row {number}: "{name}" {error}.') from None
                warnings.append(f'"{name}" {error}, so it counts as a missing image.')
                continue
            pictures.append(picture)
            if handling.cut > LARGE_CUT:
                warnings.append(f'"{name}" {cut_off_clause(handling.cut)}.')
        if warnings:
            request.warnings.setdefault(number - 1, []).extend(warnings)
        return pictures

    def _can_be_batched(self, request: _Request) -> bool:
        """Return whether its cells are read the same way beside any others. A text such as "1,250" is not."""
        return all(
            column.is_discrete
            or not isinstance(cell, str)
            or (column.kind == "date" and _ISO_DATE.fullmatch(cell))
            for cells in request.cells
            for column, cell in zip(self.inputs, cells, strict=True)
        )

    def _together(self, requests: list[_Request]) -> Iterable[tuple[_Request, Answer | HttpError]]:
        """Predict the requests in one pass. If that fails, predict each alone to find the one at fault."""
        try:
            return zip(requests, self._predict(requests), strict=True) if requests else []
        except Exception as error:
            if len(requests) == 1:
                return [(requests[0], HttpError.of(error))]
        return [pair for request in requests for pair in self._together([request])]

    def _table(self, cells: list[list[Any]]) -> Table:
        def series(column: Column, values: tuple[Any, ...]) -> np.ndarray:
            numbers = column.kind == "numeric" and not any(isinstance(value, str) for value in values)
            return np.array(values, dtype=float if numbers else object)

        columns = {
            c.name: series(c, values) for c, values in zip(self.inputs, zip(*cells, strict=True), strict=True)
        }
        frame = pd.DataFrame(columns, index=pd.RangeIndex(1, len(cells) + 1))
        return Table(frame, self.reading, label="The request")

    def _codes(self, requests: list[_Request]) -> dict[str, Matrix]:
        codes: dict[str, Matrix] = {}
        for name, first in requests[0].codes.items():
            stack = sparse.vstack if sparse.issparse(first) else np.vstack
            codes[name] = stack([request.codes[name] for request in requests])
        for name in requests[0].pictures:
            assert self.encoder is not None
            rows = [row for request in requests for row in request.pictures[name]]
            size = self.encoder.info.size
            pictures = np.array([each for row in rows for each in row], np.uint8).reshape(-1, size, size, 3)
            owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
            codes[name] = mean_by_row(self.encoder.encode(pictures), owners, len(rows))
        return codes

    def _predict(self, requests: list[_Request]) -> list[Answer]:
        model, table = self.model, self._table([cells for request in requests for cells in request.cells])
        x, offset = model.schema.encode(table), model.schema.offsets(table)
        codes = self._codes(requests)
        breakdown = model.breakdown(x, codes, offset, any(request.traits for request in requests))
        names = list(breakdown.columns)
        records = [dict(zip(names, values, strict=True)) for values in breakdown.to_numpy().tolist()]
        familiar, distances = model.familiar, model.familiar.distances(codes)
        eta = (
            model.linear_predictor(x, codes, offset)
            if any(request.interval for request in requests)
            else None
        )
        answers, start = [], 0
        for request in requests:
            rows = slice(start, start := start + len(request.rows))
            predictions = [self._shape(record, request.traits) for record in records[rows]]
            if eta is not None and request.interval:
                ends = model.additive.interval(x[rows], eta[rows], request.interval, take(codes, rows))
                for prediction, (low, high) in zip(predictions, ends.tolist(), strict=True):
                    prediction.update(low=low, high=high)
            for row, warnings in request.warnings.items():
                predictions[row]["warnings"] = list(warnings)
            for found in (
                *familiar.in_columns(x[rows]),
                *familiar.in_blocks({name: each[rows] for name, each in distances.items()}),
            ):
                for row in np.flatnonzero(found.rows).tolist():
                    predictions[row].setdefault("warnings", []).append(found.sentence)
            try:
                body = to_json({"model": model.id, "predictions": predictions})
            except ValueError:
                raise InputError(
                    "The request's offset or exposure is so large that a prediction overflows."
                ) from None
            photos = {name: np.asarray(codes[name][rows]) for name in request.pictures}
            answers.append(Answer(model.id, body, x[rows], photos))
        return answers

    def _shape(self, record: dict[str, Any], traits: bool) -> dict[str, Any]:
        """Return a flat record as a prediction's JSON. A multiclass model has one number for each class."""
        listed = self.model.listed_classes

        def value(name: str, classes: tuple[str, ...] = self.model.outputs) -> Any:
            return {each: record[f"{name}:{each}"] for each in classes} if classes else record[name]

        return {
            "prediction": record["prediction"],
            **({"probabilities": value("probability", listed)} if listed else {}),
            "intercept": value("intercept"),
            **({"offset": record["offset"]} if "offset" in record else {}),
            "effects": {term: value(f"effect:{term}") for term in self._terms},
            **({"traits": {label: value(f"trait:{label}") for label in self.trait_labels}} if traits else {}),
        }

    @cached_property
    def trait_labels(self) -> list[str]:
        photos = self.model.photos if self.model.traits else []
        return [label for block in photos for label in self.model.trait_labels(block.name)]

    @cached_property
    def _terms(self) -> list[str]:
        return self.model.additive.term_names
