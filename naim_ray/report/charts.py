"""The general charts. Each function returns one Vega-Lite spec, for pages, the explorer and notebooks alike."""

from collections.abc import Sequence

import altair as alt
import numpy as np
from numpy.typing import ArrayLike

from naim_ray.report import marks
from naim_ray.report.marks import BLUE, GREY, INK, LINE_HEIGHT, ORANGE, RED, Chart, ChartAxis
from naim_ray.report.numbers import number, span

_LABEL_WIDTH, _BAR, _GAP = 22, 14, 7


def _rows(names: Sequence[str]) -> tuple[np.ndarray, np.ndarray, ChartAxis]:
    """Return each name's middle and height in pixels, and their axis. Each row is as tall as its label."""
    labels = [marks.wrap(name, _LABEL_WIDTH) for name in names]
    heights = np.array([len(label) * LINE_HEIGHT + _GAP for label in labels])
    middles = heights / 2 - np.cumsum(heights)
    return middles, heights, named_rows(middles, labels, (-max(int(heights.sum()), _BAR), 0))


def bars(
    names: Sequence[str],
    values: ArrayLike,
    x_label: str,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    notes: Sequence[str] | None = None,
    limits: Sequence[float] = (),
    *,
    origin: ArrayLike = 0,
    readouts: Sequence[str] | None = None,
    marked: Sequence[int] = (),
) -> Chart:
    """Draw a bar from `origin` to each name's value, with its interval, and with its text in `notes` at the right.

    `limits` are drawn as dashed lines, and the rows in `marked` get a dot. `readouts` replace the tooltips.
    """
    tips, (middles, heights, y) = np.asarray(values, dtype=float), _rows(names)
    ends = [np.asarray(each, dtype=float) for each in (low, high) if each is not None]
    colour, bottom, first = np.where(tips < origin, BLUE, RED), y.span[0], np.ravel(origin)[0]
    boxes = marks.rows(x=origin, x2=tips, y=middles - _BAR / 2, y2=middles + _BAR / 2, colour=colour)
    layers = [
        boxes.mark_rect(opacity=0.75).encode(
            x2=marks.X2, y2=marks.Y2, color=alt.Color("colour:N", scale=None)
        ),
        marks.rules(first, bottom, first, 0),
    ]
    if ends:
        layers.append(marks.rules(ends[0], middles, ends[1], middles, INK))
    if limits:
        layers.append(marks.rules(limits, bottom, limits, 0, dashed=True))
    if marked:
        layers.append(marks.dots(tips[list(marked)], middles[list(marked)], INK, 5))
    x = ChartAxis(x_label, span(tips, origin, limits, *ends), style={"tickCount": 3})
    if notes:
        beside = marks.rows(x=x.span[1], y=middles, note=[marks.printable(note) for note in notes])
        layers.append(beside.mark_text(align="left", dx=6, fontSize=12).encode(text=alt.Text("note:N")))
    readouts = readouts or [
        f"{name}: {number(tip, 4)}" + (f" ({number(each[0])} to {number(each[1])})" if each else "")
        for name, tip, *each in zip(names, tips, *ends, strict=True)
    ]
    layers.append(
        marks.readouts(x.span[0], middles - heights / 2, x.span[1], middles + heights / 2, readouts)
    )
    return marks.plot(layers, x, y, -bottom, title_width=28)


def dot_rows(
    names: Sequence[str], values: np.ndarray, x_label: str, readouts: Sequence[str], key: alt.Chart
) -> Chart:
    """Draw a row for each name, with a dot for each series of `values` [series, names]."""
    (middles, heights, y), x = _rows(names), ChartAxis(x_label, span(values), style={"tickCount": 4})
    layers = [
        marks.dots(each, middles, colour, 4.5, 0.85)
        for each, colour in zip(values, marks.PALETTE, strict=False)
    ]
    layers.append(
        marks.readouts(x.span[0], middles - heights / 2, x.span[1], middles + heights / 2, readouts)
    )
    return marks.plot([*layers, key], x, y, -y.span[0], title_width=28)


def named_rows(
    middles: np.ndarray, labels: Sequence[marks.Lines], extent: tuple[float, float], title: str = ""
) -> ChartAxis:
    """Return a vertical axis of categories. Vega puts a label's first line at its tick, so tall ones are raised."""
    raised = f"(1 - length(y_labels[indexof(y_places, datum.value)])) * {LINE_HEIGHT / 2}"
    style = {"grid": False, "ticks": False, "labelPadding": 6, "labelOffset": {"expr": raised}}
    return ChartAxis(title, extent, dict(zip(middles.tolist(), labels, strict=True)), style=style)


def histogram(edges: ArrayLike, counts: ArrayLike, x_label: str) -> Chart:
    (x, y), borders = marks.steps(edges, counts), np.asarray(edges)
    top = max(float(y.max()), 1) * 1.05
    texts = [
        f"{number(start)} to {number(stop)}: {count:,.0f} rows"
        for start, stop, count in zip(borders[:-1], borders[1:], np.asarray(counts), strict=True)
    ]
    layers = [marks.band(x, 0, y, opacity=0.7), marks.readouts(borders[:-1], 0, borders[1:], top, texts)]
    return marks.plot(layers, ChartAxis(x_label, span(x)), ChartAxis("rows", (0, top)))


def trials(
    setting: str,
    x: np.ndarray,
    loss: np.ndarray,
    stopped: np.ndarray,
    best: np.ndarray,
    levels: Sequence[str],
) -> Chart:
    """Draw a search's losses against one setting. If there are `levels`, `x` holds their indices."""
    kinds = ((stopped, GREY, "stopped early"), (~stopped, BLUE, "finished"), (best, RED, "best"))
    layers = [marks.dots(x[mask], loss[mask], colour, 4.5) for mask, colour, _ in kinds]
    layers.append(marks.legend([(colour, text) for _, colour, text in kinds[::-1]]))
    ticks = {float(i): marks.wrap(level, max(4, 40 // len(levels))) for i, level in enumerate(levels)}
    across = (
        ChartAxis(setting, span(-0.5, len(levels) - 0.5), ticks)
        if levels
        else ChartAxis(setting, span(x, pad=0.1))
    )
    return marks.plot(layers, across, ChartAxis("validation loss", span(loss, pad=0.1)))


def recovery(
    x_label: str, fitted: tuple[np.ndarray, np.ndarray], planted: tuple[np.ndarray, np.ndarray]
) -> Chart:
    """Draw the rows' fitted effects, given as (x, effect), around the planted curve."""
    layers = [
        marks.dots(*fitted, BLUE, 2.5, 0.6),
        marks.line(*planted, ORANGE, dashed=True),
        marks.legend([(BLUE, "fitted, on test rows"), (ORANGE, "planted")]),
    ]
    return marks.plot(
        layers, ChartAxis(x_label, span(planted[0])), ChartAxis("effect", span(fitted[1], planted[1]))
    )
