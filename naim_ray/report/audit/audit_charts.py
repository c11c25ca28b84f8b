"""The charts of an audit, and of the history of audits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC
from typing import Any

import altair as alt
import numpy as np

from naim_ray.report import marks
from naim_ray.report.marks import BLUE, GREEN, GREY, INK, ORANGE, RED, Chart, ChartAxis
from naim_ray.report.numbers import span
from naim_ray.report.units import short_change, told_apart

_VERDICTS = {
    "pass": (GREEN, "circle"),
    "fail": (RED, "triangle-up"),
    "inconclusive": (ORANGE, "diamond"),
    "no policy": (BLUE, "square"),
}
_TIMES = 3
"""The number of time labels that fit side by side on a phone."""
# This Vega expression labels an axis as `units.short_change` does: in per cent, or from a doubling on as a factor.
_WITH_PER_CENT = (
    "datum.value == 0 ? '0' : [datum.label, datum.value < LN2"
    " ? format(100 * (exp(datum.value) - 1), '+.2~r') + ' %' : '× ' + format(exp(min(datum.value, 30)), ',.2~r')]"
)


def distributions(found: Mapping[str, Any], x_label: str) -> Chart:
    """Draw the predictions with every photo shifted down, unshifted, and shifted up. Dashed lines are the means."""
    shares, colours = 100 * np.array(found["shares"]), (BLUE, GREY, RED)
    top = max(float(shares.max()), 1) * 1.1
    layers = [marks.legend(list(zip(colours, found["names"], strict=True)), columns=1)]
    for share, mean, colour in zip(shares, found["means"], colours, strict=True):
        x, y = marks.steps(found["edges"], share)
        layers += [marks.band(x, 0, y, colour), marks.line(x, y, colour, 1.2)]
        layers.append(marks.rules(mean, 0, mean, top, colour, dashed=True))
    across = ChartAxis(x_label, span(found["edges"], found["means"], pad=0))
    return marks.plot(layers, across, ChartAxis("% of rows", (0, top)), height=170)


def dose_response(response: Mapping[str, Any], unit: str, noise: float) -> Chart:
    """Draw the mean change by dose. The axis reaches at least ± `noise`, so that a flat curve looks flat."""
    dose, change = response["dose"], response["change"]
    x, y = ChartAxis(response["axis"], span(dose)), ChartAxis(unit, span(change, noise, -noise))
    return marks.plot([marks.line(dose, change), marks.dots(dose, change)], x, y)


def _verdict_marks(effect: np.ndarray, verdicts: list[str]) -> alt.Chart:
    """Draw each effect with the colour and the shape of its verdict."""
    names = [name for name in _VERDICTS if name in verdicts]
    colours, shapes = zip(*(_VERDICTS[name] for name in names), strict=True)
    key = alt.Legend(title=None, columns=3)
    layer = marks.rows(x=np.arange(len(effect)), y=effect, verdict=verdicts)
    return layer.mark_point(filled=True, size=110, opacity=1).encode(
        color=alt.Color("verdict:N", scale=alt.Scale(domain=names, range=colours), legend=key),
        shape=alt.Shape("verdict:N", scale=alt.Scale(domain=names, range=shapes), legend=key),
    )


def _finishing_times(findings: Sequence[Mapping[str, Any]]) -> ChartAxis:
    """Return an axis with one step for each audit. On a time scale, two close audits would hide each other."""
    count = len(findings)
    labelled = range(count - 1, -1, -math.ceil(count / _TIMES))
    ticks = {
        float(at): f"{findings[at]['finished'].astimezone(UTC):%Y-%m-%d %H:%M}".split() for at in labelled
    }
    return ChartAxis("audits in order of finishing (UTC)", (-0.5, count - 0.5), ticks, style={"grid": False})


def _readout(finding: Mapping[str, Any], link: str) -> str:
    effect, low, high, limit = (finding[key] for key in ("effect", "low", "high", "threshold"))
    text = "no figure" if effect is None else short_change(link, effect)
    if effect is not None and low is not None and high is not None:
        text += f" ({' to '.join(told_apart(link, [low, high]))})"
    if limit is not None:
        text += f"; threshold {' to '.join(told_apart(link, [-limit, limit]))}"
    return f"{finding['finished'].astimezone(UTC):%Y-%m-%d %H:%M} UTC: {text}; {finding['verdict'] or 'no policy'}"


def trend(
    name: str,
    findings: Sequence[Mapping[str, Any]],
    judged: str = "effect",
    link: str = "identity",
    changed: str = "",
) -> Chart:
    """Draw one attribute's `judged` figures, oldest first. Each stands in a box that spans ± its own threshold."""
    effect, low, high, limit = (
        np.array([each[key] for each in findings], float) for key in ("effect", "low", "high", "threshold")
    )
    at, verdicts = np.arange(len(findings)), [each["verdict"] or "no policy" for each in findings]
    left, right, blank = at - 0.46, at + 0.46, np.isnan(effect)
    figure = {"gap": "gap in outcomes", "scores": "gap in scores"}.get(judged, "effect")
    title = f"{figure}: change in {changed}" if changed else figure
    y = ChartAxis(title, span(0, limit, -limit, effect, low, high, pad=0.08))
    if link != "identity":
        y = replace(y, style={"labelExpr": _WITH_PER_CENT})
    boxes = marks.rows(x=left, x2=right, y=-limit, y2=limit).mark_rect(color=GREY, opacity=0.18)
    words = [f"no figure: {verdict}" for verdict in np.array(verdicts)[blank]]
    layers = [
        boxes.encode(x2=marks.X2, y2=marks.Y2),
        *(marks.rules(left, edge, right, edge, INK, dashed=True) for edge in (-limit, limit)),
        marks.rules(at, low, at, high, INK),
        _verdict_marks(effect, verdicts),
        marks.rows(x=at[blank], y=sum(y.span) / 2, words=words)
        .mark_text(angle=270)
        .encode(text=alt.Text("words:N")),
        marks.readouts(at - 0.5, y.span[0], at + 0.5, y.span[1], [_readout(each, link) for each in findings]),
    ]
    chart = marks.plot(layers, _finishing_times(findings), y)
    return chart.properties(description=marks.printable(f"The {figure} of {name} over time"))
