"""The figures of a model's errors that suit its family. They need the test rows themselves."""

from collections.abc import Callable

import numpy as np
from markupsafe import Markup

from naim_ray.additive.families.base import Diagnostic
from naim_ray.analysis.evaluation.counts import count_frequencies, lift
from naim_ray.report import charts, page, quality_charts
from naim_ray.report.numbers import number, span
from naim_ray.report.row_sections import ReportRows
from naim_ray.report.units import outcome_name

_MOST_DOTS, _BINS = 1000, 25
_FEW_VALUES = 15  # a target with no more values than this has residuals that form mere stripes


def _separation(shown: ReportRows) -> list[Markup]:
    model, y, edges = shown.model, shown.rows.y, np.linspace(0, 100, _BINS + 1)
    probability = 100 * model.additive.response(shown.linear_predictor())[:, 0]
    if len(np.unique(y)) < 2:
        return []
    shares = {
        f"{model.target} = {name}": 100 * np.histogram(probability[y == index], edges)[0] / (y == index).sum()
        for index, name in enumerate(model.schema.classes)
    }
    chart = quality_charts.separation(edges, shares, outcome_name(model.target, model.schema.classes, -1))
    return [page.figure(chart, "Each class's probabilities", "The less the two classes overlap, the better.")]


def _lift(shown: ReportRows) -> list[Markup]:
    model, rows = shown.model, shown.rows
    if not (found := lift(rows, shown.linear_predictor())):
        return []
    curve, gini = found
    size = model.schema.exposure or ("rows" if rows.offset is None else "the exposure")
    guide = (
        "The further the curve lies above the dashed line, the better the model ranks the rows. "
        f"Gini index: {number(round(gini, 3))}."
    )
    return [page.figure(quality_charts.lift(curve, size, model.target), "Lift", guide)]


def _counts(shown: ReportRows) -> list[Markup]:
    y, mean = shown.rows.y, shown.model.additive.response(shown.linear_predictor())[:, 0]
    if (y % 1).any():
        return []
    tops, observed, expected = count_frequencies(shown.model.additive.family, y, mean)
    firsts = np.r_[0, tops + 1]
    names = [f"{a:,.0f}" if a == b else f"{a:,.0f} to {b:,.0f}" for a, b in zip(firsts, tops, strict=False)]
    lines = zip(
        [*names, f"{firsts[-1]:,.0f} or more"],
        map("{:,}".format, observed),
        map(number, expected),
        strict=True,
    )
    guide = (
        "Too many rows at both ends mean that counts vary more than the family allows. The negative binomial family "
        "allows more than the Poisson does."
    )
    table = page.table([shown.model.target, "observed", "expected"], lines)
    return [page.figure(table, "Rows with each count", guide)]


def _residuals(shown: ReportRows) -> list[Markup]:
    model, y, eta = shown.model, shown.rows.y, shown.linear_predictor()
    predicted, is_log = model.additive.response(eta)[:, 0], model.additive.link_name == "log"
    errors = np.log(y) - eta[:, 0] if is_log else y - predicted
    name = f"log {model.target}" if is_log else model.target
    error, some = f"observed − predicted {name}", np.random.default_rng(0).permutation(len(y))[:_MOST_DOTS]
    counts, edges = np.histogram(errors, _BINS, span(errors, pad=0))
    spread = page.figure(charts.histogram(edges, counts, error), "The errors' spread", f"{len(y):,} rows.")
    if len(values := np.unique(y)) > _FEW_VALUES:
        chart = quality_charts.residuals(
            (eta[:, 0] if is_log else predicted)[some], errors[some], f"predicted {name}", error
        )
        return [page.figure(chart, "Errors", f"{len(some):,} rows."), spread]
    low, middle, high = np.transpose([np.quantile(predicted[y == each], [0.1, 0.5, 0.9]) for each in values])
    names, rows = [f"{model.target} = {number(each, 6)}" for each in values], range(len(values))
    notes = [f"{(y == each).sum():,} rows" for each in values]
    chart = charts.bars(
        names, middle, f"predicted {model.target}", low, high, notes, origin=middle, marked=rows
    )
    return [
        page.figure(
            chart, "Predictions for each outcome", "Dots are medians, and lines span the middle 80 %."
        ),
        spread,
    ]


_FIGURES: dict[Diagnostic, Callable[[ReportRows], list[Markup]]] = {
    "residuals": _residuals,
    "lift": _lift,
    "counts": _counts,
    "separation": _separation,
}


def error_figures(shown: ReportRows) -> list[Markup]:
    return [figure for name in shown.model.additive.family.diagnostics for figure in _FIGURES[name](shown)]
