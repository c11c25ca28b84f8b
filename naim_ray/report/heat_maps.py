"""The heat map of a pair. Its cells are one picture, as thousands of rectangles would bloat a report."""

from dataclasses import dataclass

import altair as alt
import numpy as np

from naim_ray.additive.records import AxisRecord, TermRecord
from naim_ray.data.images.decoding import to_png
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.report import charts, marks, page
from naim_ray.report.marks import Chart, ChartAxis
from naim_ray.report.numbers import bulk, input_values
from naim_ray.report.scales import Scale

_MOST_LEVELS, _FEW_KNOTS, _RASTER, _READOUTS = 16, 8, 120, 8
_CROWDED = 0.15
"""An axis is stretched if half of its knots lie within this share of its length."""


@dataclass(frozen=True)
class _MapAxis:
    """One axis of the heat map, with positions from 0 to 1."""

    name: str
    cells: np.ndarray
    """The index of the table's cell under each pixel, which is fractional between two cells."""
    ticks: dict[float, str]
    readouts: list[str]
    """The input's value in each of some equal intervals, for the tooltips."""
    is_stretched: bool = False


def _round_values(start: float, stop: float) -> np.ndarray:
    rough = (stop - start) / 5
    step = next(each for each in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if each >= rough)
    return np.asarray(np.arange(np.ceil(start / step), np.floor(stop / step) + 1) * step)


def _middles(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count


def _map_axis(axis: AxisRecord, sizes: np.ndarray) -> _MapAxis:
    """Lay out an axis. Of many categories, those with the largest effect `sizes` [cells] are kept."""
    name, kind, index = axis["name"], axis["kind"], np.arange(len(axis["x"]))
    if kind == "categorical" or len(index) <= _FEW_KNOTS:
        kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
        labels = [axis["x"][at] for at in kept] if kind == "categorical" else input_values(axis["x"], kind)
        return _MapAxis(name, kept, dict(zip(_middles(len(kept)).tolist(), labels, strict=True)), labels)
    knots = np.array(axis["x"])
    start, stop = bulk(axis)
    first, last = np.interp([start, stop], knots, index)
    inside = knots[(start <= knots) & (knots <= stop)]
    half = len(inside) // 2
    if is_stretched := half > 1 and (inside[half:] - inside[:-half]).min() < _CROWDED * (stop - start):
        places = (index - first) / (last - first)
        marked = inside[np.linspace(0, len(inside) - 1, 5).round().astype(int)]
    else:
        places, marked = (knots - start) / (stop - start), _round_values(start, stop)
    ticks = dict(zip(np.interp(marked, knots, places).tolist(), input_values(marked, kind), strict=True))
    read = input_values(np.interp(_middles(_READOUTS), places, knots), kind)
    return _MapAxis(name, np.interp(_middles(_RASTER), places, index), ticks, read, is_stretched)


def colours(values: np.ndarray, limit: float) -> np.ndarray:
    """Return the values' colours as uint8 RGB, on the scale of `marks.diverging`."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in marks.DIVERGING])
    return np.stack([np.interp(values, [-limit, 0, limit], each) for each in stops.T], -1).astype(np.uint8)


def _readouts(across: _MapAxis, up: _MapAxis, raster: np.ndarray, scale: Scale) -> alt.Chart:
    width, height = len(across.readouts), len(up.readouts)
    x, y = np.indices((width, height)).reshape(2, -1)
    values = raster[
        ((y + 0.5) / height * len(raster)).astype(int), ((x + 0.5) / width * raster.shape[1]).astype(int)
    ]
    texts = [
        f"{across.readouts[i]} and {up.readouts[j]}: {scale.change_words(value)}"
        for i, j, value in zip(x, y, values, strict=True)
    ]
    return marks.readouts(x / width, y / height, (x + 1) / width, (y + 1) / height, texts)


def colour_key(scale: Scale, limit: float) -> alt.Chart:
    ends = [-limit, 0, limit]
    key = alt.Legend(
        title=marks.wrap(scale.change_title, 40),
        values=ends,
        labelExpr="key_labels[datum.value < 0 ? 0 : datum.value > 0 ? 2 : 1]",
        gradientLength=180,
        gradientThickness=8,
    )
    labels = alt.param(name="key_labels", value=[scale.change_words(each) for each in ends])
    return (
        marks.rows(effect=[])
        .mark_square(opacity=1)
        .encode(color=marks.diverging("effect", limit, key))
        .add_params(labels)
    )


def heat_map(term: TermRecord, scale: Scale) -> tuple[Chart, str]:
    """Return a pair's chart and its caption."""
    (first, second), values = Pair.labelled_axes(term), scale.change(term["effect"])
    if first["kind"] == "categorical" and second["kind"] != "categorical":  # names read best in rows
        first, second, values = second, first, values.T
    across, up = _map_axis(first, np.abs(values).mean(axis=1)), _map_axis(second, np.abs(values).mean(axis=0))
    columns = np.array([np.interp(up.cells, np.arange(len(column)), column) for column in values])
    raster = np.array([np.interp(across.cells, np.arange(len(row)), row) for row in columns.T])
    limit = max(float(np.quantile(np.abs(raster), 0.99)), 1e-12)
    layers = [
        marks.pictures([page.png_uri(to_png(colours(raster[::-1], limit)))], 0, 0, 1, 1),
        colour_key(scale, limit),
        _readouts(across, up, raster, scale),
    ]
    crowded = len(across.ticks) * (1 + max(map(len, across.ticks.values()))) > 36
    upright = {"labelAngle": -90, "labelAlign": "right", "labelBaseline": "middle"} if crowded else {}
    ticks = {place: [marks.printable(text)] for place, text in across.ticks.items()}
    labels = [marks.wrap(text, 20) for text in up.ticks.values()]
    height = max(marks.HEIGHT, len(labels) * (max(map(len, labels)) * marks.LINE_HEIGHT + 2))
    x = ChartAxis(across.name, (0, 1), ticks, style={"grid": False} | upright)
    y = charts.named_rows(np.array(list(up.ticks)), labels, (0, 1), up.name)
    sentences = []
    for side, axis in ((across, first), (up, second)):
        if side.is_stretched:
            sentences.append(f"The axis of {side.name} is stretched where its values crowd.")
        if axis["kind"] == "categorical" and len(axis["x"]) > _MOST_LEVELS:
            sentences.append(
                f"Only the {_MOST_LEVELS} levels of {side.name} with the largest effects are shown."
            )
    return marks.plot(layers, x, y, height, 30), " ".join(sentences)
