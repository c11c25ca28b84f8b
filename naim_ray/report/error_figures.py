"""The pictures of a model's errors that suit its family, from the rows themselves."""

from collections.abc import Callable

import numpy as np
from markupsafe import Markup
from scipy.stats import poisson

from naim_ray.additive.families.base import Diagnostic
from naim_ray.analysis.evaluation.ranking import thinned
from naim_ray.report import charts, page, quality_charts
from naim_ray.report.numbers import number, span
from naim_ray.report.row_sections import ReportRows
from naim_ray.report.units import outcome_name

_MOST_DOTS, _BINS, _MOST_COUNT = 1000, 25, 8
_FEW_VALUES = 15  # of a target whose residuals would be only stripes


def _weights(shown: ReportRows) -> np.ndarray:
    return np.ones(len(shown.rows)) if shown.rows.weight is None else shown.rows.weight


def _separation(shown: ReportRows) -> list[Markup]:
    model, y, edges = shown.model, shown.rows.y, np.linspace(0, 100, _BINS + 1)
    probability = 100 * model.additive.response(shown.link())[:, 0]
    if len(np.unique(y)) < 2:
        return []
    shares = {
        f"{model.target} = {name}": 100 * np.histogram(probability[y == index], edges)[0] / (y == index).sum()
        for index, name in enumerate(model.schema.classes)
    }
    chart = quality_charts.separation(edges, shares, outcome_name(model.target, model.schema.classes, -1))
    return [page.figure(chart, "Each class's probabilities", "The less they overlap, the better.")]


def _lift(shown: ReportRows) -> list[Markup]:
    """The rows are ranked by their rate, since a long exposure alone makes a large count."""
    model, rows, weight = shown.model, shown.rows, _weights(shown)
    offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
    order = np.argsort(offset - shown.link()[:, 0], kind="stable")
    x, y = (np.r_[0, np.cumsum((weight * each)[order])] for each in (np.exp(offset - offset.max()), rows.y))
    if not y[-1]:
        return []
    x, y = x / x[-1], y / y[-1]
    kept, size = thinned(x, y), model.schema.exposure or ("rows" if rows.offset is None else "the exposure")
    chart = quality_charts.lift({"x": x[kept].tolist(), "y": y[kept].tolist()}, size, model.target)
    gini = number(round(2 * float(np.trapezoid(y, x)) - 1, 3))
    return [
        page.figure(
            chart, "Lift", f"The further above the dashed line, the better it ranks. Gini index: {gini}."
        )
    ]


def _counts(shown: ReportRows) -> list[Markup]:
    y, mean = shown.rows.y, shown.model.additive.response(shown.link())[:, 0]
    if (y % 1).any():
        return []
    tops = np.unique(
        np.floor(np.quantile(y, np.linspace(0, 1, _MOST_COUNT)))
        if y.max() > _MOST_COUNT
        else np.arange(y.max() + 1)
    )[:-1]
    expected = np.diff(np.r_[0, [poisson.cdf(top, mean).sum() for top in tops], len(y)])
    observed, firsts = np.bincount(np.searchsorted(tops, y), minlength=len(expected)), np.r_[0, tops + 1]
    names = [f"{a:,.0f}" if a == b else f"{a:,.0f} to {b:,.0f}" for a, b in zip(firsts, tops, strict=False)]
    lines = zip(
        [*names, f"{firsts[-1]:,.0f} or more"],
        map("{:,}".format, observed),
        map(number, expected),
        strict=True,
    )
    guide = "Too many rows at both ends mean that counts vary more than the Poisson family allows."
    return [
        page.figure(
            page.table([shown.model.target, "observed", "expected"], lines), "Rows with each count", guide
        )
    ]


def _residuals(shown: ReportRows) -> list[Markup]:
    model, y, link = shown.model, shown.rows.y, shown.link()
    predicted, is_log = model.additive.response(link)[:, 0], model.additive.link_name == "log"
    left = np.log(y) - link[:, 0] if is_log else y - predicted
    name = f"{'log ' * is_log}{model.target}"
    error, some = f"observed − predicted {name}", np.random.default_rng(0).permutation(len(y))[:_MOST_DOTS]
    counts, edges = np.histogram(left, _BINS, span(left, pad=0))
    spread = page.figure(charts.histogram(edges, counts, error), "The errors' spread", f"{len(y):,} rows.")
    if len(values := np.unique(y)) > _FEW_VALUES:
        chart = quality_charts.residuals(
            (link[:, 0] if is_log else predicted)[some], left[some], f"predicted {name}", error
        )
        return [page.figure(chart, "Errors", f"{len(some):,} rows."), spread]
    low, middle, high = np.transpose([np.quantile(predicted[y == each], [0.1, 0.5, 0.9]) for each in values])
    names, rows = [f"{model.target} = {number(each, 6)}" for each in values], range(len(values))
    notes = [f"{(y == each).sum():,} rows" for each in values]
    chart = charts.bars(
        names, middle, f"predicted {model.target}", low, high, notes, origin=middle, marked=rows
    )
    return [page.figure(chart, "Predictions for each outcome", "The median, and the middle 80 %."), spread]


_FIGURES: dict[Diagnostic, Callable[[ReportRows], list[Markup]]] = {
    "residuals": _residuals,
    "lift": _lift,
    "counts": _counts,
    "separation": _separation,
}


def error_figures(shown: ReportRows) -> list[Markup]:
    return [figure for name in shown.model.additive.family.diagnostics for figure in _FIGURES[name](shown)]
