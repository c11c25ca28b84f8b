"""The charts that show how well a model predicts."""

from collections.abc import Mapping, Sequence

import altair as alt
import numpy as np

from naim_ray.analysis.evaluation.quality import Bin
from naim_ray.analysis.evaluation.ranking import Curve, Roc
from naim_ray.report import marks
from naim_ray.report.marks import BLUE, GREY, ORANGE, PALETTE, Chart, ChartAxis
from naim_ray.report.numbers import number, per_cent, span


def _key(names: Sequence[str]) -> list[alt.Chart]:
    return [marks.legend(list(zip(PALETTE, names, strict=False)), 0)] if len(names) > 1 else []


def calibration(
    series: Mapping[str, Sequence[Bin]], outcome: str, in_per_cent: bool, quantile: float | None = None
) -> Chart:
    """Draw binned outcomes against predictions. For a `quantile`, it draws the share of outcomes at or below them."""
    bins = [
        (name, colour, each)
        for colour, (name, own) in zip(PALETTE, series.items(), strict=False)
        for each in own
    ]
    x_unit, y_unit = (100 if each else 1 for each in (in_per_cent, in_per_cent or quantile))
    predicted = x_unit * np.array([each["predicted"] for *_, each in bins])
    observed, low, high = (
        y_unit * np.array([each["observed"][key] for *_, each in bins], float)
        for key in ("value", "low", "high")
    )
    x = ChartAxis(f"predicted {outcome}", span(predicted))
    # A bin with few events has a huge interval, which would crush the others.
    capped = np.minimum(
        np.nan_to_num(high, nan=-np.inf), 2 * observed.max() - observed.min() + np.ptp(predicted)
    )
    y = ChartAxis(f"observed {outcome}", span(x.span, observed, low, np.maximum(capped, observed), pad=0.02))
    ideal = x.span
    if quantile:
        y, ideal = ChartAxis("% of outcomes at or below it", span(0, 100)), (100 * quantile, 100 * quantile)
    texts = [
        f"{name + ': ' if name else ''}{each['rows']:,} rows, predicted {number(at)}, "
        f"observed {number(value)} ({number(a)} to {number(b)})"
        for (name, _, each), at, value, a, b in zip(bins, predicted, observed, low, high, strict=True)
    ]
    colours, paint = [colour for _, colour, _ in bins], alt.Color("colour:N", scale=None)
    ranges = marks.rows(x=predicted, y=low, y2=np.minimum(high, y.span[1]), colour=colours)
    layers = [
        marks.line(x.span, ideal, GREY, 1, dashed=True),
        ranges.mark_rule(strokeWidth=1.4, opacity=0.7).encode(
            y2=marks.Y2, stroke=alt.Stroke("colour:N", scale=None)
        ),
        marks.read_out(
            marks.rows(x=predicted, y=observed, colour=colours, readout=texts).mark_circle(
                size=60, opacity=1, aria=True
            )
        ).encode(color=paint),
    ]
    return marks.plot([*layers, *_key(list(series))], x, y)


def roc(series: Mapping[str, Roc]) -> Chart:
    curves = [(100 * np.array(each["x"]), 100 * np.array(each["y"])) for each in series.values()]
    curves = curves[: len(PALETTE)]
    layers = [marks.line([0, 100], [0, 100], GREY, 1, dashed=True), marks.lines(curves), *_key(list(series))]
    if len(series) == 1:
        (x, y), thresholds = curves[0], next(iter(series.values()))["thresholds"]
        texts = [
            f"From a probability of {per_cent(100 * at)}: {per_cent(found)} found, {per_cent(false)} false alarms"
            for at, found, false in zip(thresholds, y, x, strict=True)
        ]
        layers.append(
            marks.read_out(
                marks.rows(x=x, y=y, readout=texts).mark_circle(size=150, opacity=0.001, aria=True)
            )
        )
    return marks.plot(
        layers,
        ChartAxis("% false alarms (1 − specificity)", (0, 100)),
        ChartAxis("% found (sensitivity)", (0, 100)),
    )


def lift(curve: Curve, rows: str, outcome: str) -> Chart:
    x, y = 100 * np.array(curve["x"]), 100 * np.array(curve["y"])
    texts = [
        f"The first {per_cent(a)} of {rows} hold {per_cent(b)} of {outcome}"
        for a, b in zip(x, y, strict=True)
    ]
    layers = [
        marks.line([0, 100], [0, 100], GREY, 1, dashed=True),
        marks.line(x, y),
        marks.read_out(marks.rows(x=x, y=y, readout=texts).mark_circle(size=150, opacity=0.001, aria=True)),
    ]
    return marks.plot(
        layers,
        ChartAxis(f"% of {rows}, highest predictions first", (0, 100)),
        ChartAxis(f"% of all {outcome}", (0, 100)),
    )


def separation(edges: np.ndarray, shares: Mapping[str, np.ndarray], outcome: str) -> Chart:
    """Draw a histogram of the predicted probabilities, in per cent, for each of two classes."""
    layers = []
    for colour, share in zip((BLUE, ORANGE), shares.values(), strict=True):
        x, y = marks.steps(edges, share)
        layers += [marks.band(x, 0, y, colour), marks.line(x, y, colour, 1.2)]
    layers.append(marks.legend(list(zip((BLUE, ORANGE), shares, strict=True)), 1))
    top = 1.05 * max(each.max() for each in shares.values())
    return marks.plot(
        layers,
        ChartAxis(f"% probability of {outcome}", span(edges, pad=0)),
        ChartAxis("% of the class's rows", (0, top)),
    )


def residuals(predicted: np.ndarray, errors: np.ndarray, x_label: str, y_label: str) -> Chart:
    x = ChartAxis(x_label, span(predicted))
    layers = [marks.dots(predicted, errors, BLUE, 1.8, 0.45), marks.line(x.span, 0, GREY, 1, dashed=True)]
    return marks.plot(layers, x, ChartAxis(y_label, span(errors, 0)))
