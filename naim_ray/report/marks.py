"""The layers and axes that every chart is made of, as Vega-Lite through Altair.

Users' text enters a spec only as a title or as a parameter's value, which Vega never evaluates. Fields have
fixed names, and a category is a position with a label, so no name can be read as a path or an expression.
"""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
from numpy.typing import ArrayLike

from naim_ray.report import rendering

BLUE, RED, GREY, INK, ORANGE, GREEN = "#2166ac", "#b2182b", "#8a8f98", "#22262b", "#e08214", "#17703a"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#762a83", "#35a7b5", "#8c510a", "#de77ae", "#9aa81c", INK)
"""The colours of series that have no order."""
DIVERGING = (BLUE, "#fafafa", RED)
WIDTH, HEIGHT, LINE_HEIGHT = 400, 210, 13
"""Sizes in pixels. The width includes the labels and suits a phone. The height is that of the plotting area."""
DASH = [5, 4]
DAY_MS = 86_400_000
X2, Y2 = alt.X2("x2"), alt.Y2("y2")
"""These channels are built once, because Altair hashes its whole schema for each one that is given as a string."""
Chart = alt.LayerChart | alt.HConcatChart
Lines = list[str]

_ALONE_WIDTH, _ALONE_LINE = 560, 88  # pixels and characters
_NOT_IN_XML = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_TEXT = {
    "labelFontSize": 12,
    "titleFontSize": 12,
    "titleFontWeight": "normal",
    "labelLimit": 0,
    "titleLimit": 0,
}
_THEME: Any = {
    # Vega-Lite would paste titles into the expressions behind its ARIA labels. A chart has a description instead.
    "aria": False,
    "font": "Arial, Helvetica, DejaVu Sans, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT
    | {
        "domain": False,
        "maxExtent": 10_000,
        "gridColor": "#e4e7eb",
        "tickColor": "#e4e7eb",
        "labelLineHeight": LINE_HEIGHT,
    },
    "legend": _TEXT | {"orient": "top", "symbolOpacity": 1, "offset": 8},
    "title": {"fontSize": 12, "fontWeight": "normal"},
}


class _Layers(alt.LayerChart):
    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> dict[str, str]:
        """Show the chart as SVG, because Altair's own display in a notebook would load Vega from the network."""
        drawn = rendering.svg(self)
        return {"text/html": rendering.with_tooltips(drawn), "image/svg+xml": drawn, "text/plain": "<chart>"}


def printable(text: str) -> str:
    return _NOT_IN_XML.sub(" ", text)


def wrap(text: str, width: int) -> Lines:
    """Break a label into lines of at most `width` characters. Nothing is cut off."""
    lines = textwrap.wrap(
        printable(text).replace(" = ", " =\0"), width
    )  # keeps a value on the line of its "="
    return [line.replace("\0", " ") for line in lines] or [""]


@dataclass(frozen=True)
class ChartAxis:
    title: str
    span: tuple[float, float]
    ticks: Mapping[float, Lines] | None = None
    """Labels by position, in place of round numbers."""
    dates: bool = False
    """Whether the values count milliseconds since 1970."""
    style: Mapping[str, Any] | None = None
    """Further properties of a Vega-Lite axis."""
    least: float | None = None
    """No number below this is labelled, as that part of the axis holds something else."""

    def _format(self) -> str:
        low, high = self.span
        if self.dates:
            return "%Y-%m-%d" if high - low > 4 * DAY_MS else "%m-%d %H:%M"
        size = max(abs(low), abs(high))
        return "~e" if not 1e-4 < size < 1e12 else ",f" if size >= 1e4 else "f"  # a year has no comma

    def encoding(self, field: str, title_width: int) -> dict[str, Any]:
        axis: dict[str, Any] = {"title": wrap(self.title, title_width) if self.title else None}
        if self.ticks is None:
            axis |= {"format": self._format(), "tickCount": 5, "labelSeparation": 8}
            axis |= {"labelFlush": False, "labelOverlap": True}
            if self.least is not None:
                axis["labelExpr"] = f"datum.value < {float(self.least)!r} ? '' : datum.label"
        else:
            lookup = f"{field}_labels[indexof({field}_places, datum.value)]"
            axis |= {
                "values": list(self.ticks),
                "labelExpr": lookup,
                "labelOverlap": False,
                "labelFlush": False,
            }
        domain = [float(end) for end in self.span]
        # Vega-Lite would pass a list of times through `datetime`, which Vega's interpreter reads as years.
        scale = (
            {"type": "utc", "domain": {"expr": str(domain)}}
            if self.dates
            else {"domain": domain, "zero": False}
        )
        return {
            "field": field,
            "type": "temporal" if self.dates else "quantitative",
            "scale": scale | {"nice": False},
            "axis": axis | dict(self.style or {}),
        }

    def parameters(self, field: str) -> list[alt.Parameter]:
        if self.ticks is None:
            return []
        return [
            alt.param(name=f"{field}_places", value=list(self.ticks)),
            alt.param(name=f"{field}_labels", value=list(self.ticks.values())),
        ]


def rows(**columns: Any) -> alt.Chart:
    """Return a layer's data, from arrays of one length or single values. What is not finite is left undrawn."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(each) for each in columns.values()))
    cells = (np.where(np.isfinite(a), a, np.array(None)) if a.dtype.kind == "f" else a for a in arrays)
    values = [dict(zip(columns, row, strict=True)) for row in zip(*(a.tolist() for a in cells), strict=True)]
    return alt.Chart(alt.Data(values=values))


def line(x: ArrayLike, y: ArrayLike, colour: str = BLUE, width: float = 2, dashed: bool = False) -> alt.Chart:
    dash = DASH if dashed else alt.Undefined
    return rows(x=x, y=y).mark_line(color=colour, strokeWidth=width, strokeDash=dash, order=False)


def lines(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> alt.Chart:
    """Draw several curves (x, y), in the colours of `PALETTE`."""
    x, y = (np.concatenate(each) for each in zip(*curves, strict=True))
    colour = np.repeat(PALETTE[: len(curves)], [len(each) for each, _ in curves])
    layer = rows(x=x, y=y, colour=colour).mark_line(strokeWidth=2, order=False)
    return layer.encode(stroke=alt.Stroke("colour:N", scale=None))


def read_out(layer: alt.Chart) -> alt.Chart:
    """Show the field `readout` on hovering. In SVG it is the mark's ARIA label, which needs `aria=True`."""
    return layer.encode(description=alt.Description("readout:N"), tooltip=alt.Tooltip("readout:N"))


def readouts(x: ArrayLike, y: ArrayLike, x2: ArrayLike, y2: ArrayLike, texts: Sequence[str]) -> alt.Chart:
    """Draw invisible boxes, each of which shows its text on hovering."""
    layer = rows(x=x, y=y, x2=x2, y2=y2, readout=[printable(text) for text in texts])
    return read_out(layer.mark_rect(fill="transparent", aria=True).encode(x2=X2, y2=Y2))


def rules(
    x: ArrayLike, y: ArrayLike, x2: ArrayLike, y2: ArrayLike, colour: str = GREY, dashed: bool = False
) -> alt.Chart:
    """Draw separate straight lines, each from (x, y) to (x2, y2)."""
    dash = DASH if dashed else alt.Undefined
    layer = rows(x=x, y=y, x2=x2, y2=y2).mark_rule(color=colour, strokeWidth=1.4, strokeDash=dash)
    return layer.encode(x2=X2, y2=Y2)


def band(
    x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str = BLUE, opacity: float = 0.22
) -> alt.Chart:
    layer = rows(x=x, y=low, y2=high).mark_area(color=colour, opacity=opacity, orient="vertical", order=False)
    return layer.encode(y2=Y2)


def steps(edges: ArrayLike, heights: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the outline (x, y) of a histogram."""
    return np.repeat(edges, 2)[1:-1], np.repeat(heights, 2)


def dots(
    x: ArrayLike, y: ArrayLike, colour: str = BLUE, radius: float = 3.5, opacity: float = 1
) -> alt.Chart:
    return rows(x=x, y=y).mark_circle(color=colour, size=4 * radius**2, opacity=opacity)


def pictures(uris: Sequence[str], x: ArrayLike, y: ArrayLike, x2: ArrayLike, y2: ArrayLike) -> alt.Chart:
    """Draw pictures from data URIs, each stretched over its box."""
    layer = rows(url=uris, x=x, y=y, x2=x2, y2=y2).mark_image(aspect=False, smooth=False)
    return layer.encode(url=alt.Url("url:N"), x2=X2, y2=Y2)


def diverging(field: str, limit: float, key: alt.Legend | None) -> alt.Color:
    """Return a colour scale that is blue at −`limit`, white at zero and red at `limit`."""
    scale = alt.Scale(domain=[-limit, 0, limit], range=DIVERGING, interpolate="rgb")
    return alt.Color(f"{field}:Q", scale=scale, legend=key)


def legend(entries: Sequence[tuple[str, str]], columns: int = 3) -> alt.Chart:
    """Draw only a legend of (colour, text) pairs. If `columns` is 0, the entries fill a phone's width."""
    colours, texts = zip(*entries, strict=True)
    columns = columns or max(1, 44 // (4 + min(max(map(len, texts)), 40)))
    key = alt.Color(
        "entry:N",
        scale=alt.Scale(domain=list(range(len(colours))), range=colours),
        legend=alt.Legend(title=None, labelExpr="entries[datum.value]", columns=columns),
    )
    labels = alt.param(name="entries", value=[wrap(text, 40) for text in texts])
    return rows(entry=[]).mark_square().encode(color=key).add_params(labels)


def layered(
    layers: Sequence[alt.Chart], x: ChartAxis, y: ChartAxis, height: float, title_width: int
) -> alt.LayerChart:
    """Stack layers that have the fields `x` and `y` on shared axes."""
    across, up = x.encoding("x", title_width), y.encoding("y", max(30, int(height / 7)))
    chart = _Layers(layer=layers, height=height, encoding=alt.SharedEncoding(x=across, y=up))
    return chart.add_params(*x.parameters("x"), *y.parameters("y"))


def themed(chart: Any, description: str) -> Any:
    return chart.properties(description=printable(description), padding=8, config=_THEME)


def plot(
    layers: Sequence[alt.Chart], x: ChartAxis, y: ChartAxis, height: float = HEIGHT, title_width: int = 42
) -> alt.LayerChart:
    """Return a whole chart. Its labels count towards its width, so that all charts show their text at one size."""
    chart = layered(layers, x, y, height, title_width)
    fitted = chart.properties(width=WIDTH, autosize=alt.AutoSizeParams(type="fit-x", contains="padding"))
    return themed(fitted, f"{y.title} by {x.title}" if y.title else x.title)


def captioned(chart: Chart, title: str, caption: str) -> Chart:
    """Add a title and a caption to a chart that is shown outside a page."""
    heading = alt.Title(
        wrap(title, _ALONE_LINE - 16),
        subtitle=wrap(caption, _ALONE_LINE),
        anchor="start",
        fontSize=14,
        fontWeight="bold",
    )
    return chart.properties(width=_ALONE_WIDTH, title=heading)
