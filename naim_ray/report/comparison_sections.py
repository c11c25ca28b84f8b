"""The section of a report that compares another model with this one."""

import numpy as np
from markupsafe import Markup

from naim_ray.additive.records import TermRecord
from naim_ray.bundle.about import Rival, Scores
from naim_ray.bundle.model import Model
from naim_ray.fitting.terms import describe
from naim_ray.report import marks, page
from naim_ray.report.marks import BLUE, GREY, ORANGE, ChartAxis
from naim_ray.report.model_sections import score_table
from naim_ray.report.numbers import bulk, span
from naim_ray.report.quality_words import is_clear, lower_or_higher
from naim_ray.report.scales import Scale
from naim_ray.report.units import metric_name

_MOST_DOTS, _MOST_CURVES, _MOST_TERMS = 1000, 5, 25


def verdict(model: Model, name: str, record: Rival) -> str:
    gain = record["gain"]
    better = "Neither is clearly better."
    if is_clear(gain):
        better = "It is better." if gain["value"] > 0 else "This model is better."
    metric = metric_name(model.additive.family.metric)
    return f"With {name}, the {metric} is {lower_or_higher(gain)}. {better}"


def _agreement(model: Model, name: str, etas: tuple[np.ndarray, np.ndarray]) -> Markup:
    scale, some = Scale.of(model), np.random.default_rng(0).permutation(len(etas[0]))[:_MOST_DOTS]
    own, other = (scale.level((eta[some] - model.additive.intercept).T) for eta in etas)
    both = span(own, other)
    layers = [marks.line(both, both, GREY, 1, dashed=True), marks.dots(own, other, BLUE, 1.8, 0.45)]
    chart = marks.plot(layers, ChartAxis("this model", both), ChartAxis(name, both))
    return page.figure(chart, "Their predictions", f"The {scale.level_title}, in {len(some):,} rows.")


def _both_curves(terms: list[TermRecord], scales: list[Scale], name: str) -> Markup:
    start, stop = bulk(terms[0])
    x = np.unique(np.clip(np.concatenate([term["x"] for term in terms]), start, stop))
    curves = [
        np.interp(x, term["x"], scale(term["effect"])) for term, scale in zip(terms, scales, strict=True)
    ]
    layers = [
        marks.lines([(x, each) for each in curves]),
        marks.legend([(BLUE, "this model"), (ORANGE, name)], 1),
    ]
    chart = marks.plot(
        layers, ChartAxis(terms[0]["name"], (start, stop)), ChartAxis(scales[0].title, span(*curves))
    )
    return page.figure(chart, terms[0]["name"])


def comparison_section(
    model: Model,
    own: Scores,
    name: str,
    record: Rival,
    etas: tuple[np.ndarray, np.ndarray],
    other: Model | None,
) -> page.Section:
    figures, tables = [_agreement(model, name, etas)], []
    if other:
        first, second = (
            {term["name"]: term for term in describe(each.additive)["terms"]} for each in (model, other)
        )
        ranked = sorted(
            first | second, key=lambda n: -max(each[n]["importance"] for each in (first, second) if n in each)
        )
        lines = (
            [n, *(f"{each[n]['importance']:.1%}" if n in each else "–" for each in (first, second))]
            for n in ranked[:_MOST_TERMS]
        )
        tables.append(page.table(["Importance", "This model", name], lines))
        shared = [
            n for n in ranked if all(each.get(n, {}).get("kind") == "numeric" for each in (first, second))
        ]
        if model.additive.link_name == other.additive.link_name:
            scales = [Scale.of(model), Scale.of(other)]
            figures += [_both_curves([first[n], second[n]], scales, name) for n in shared[:_MOST_CURVES]]
    scores = score_table(model, {"This model": own, name: record["test"]})
    return page.Section(
        f"Beside {name}", [page.lead(verdict(model, name, record)), scores, page.grid(figures), *tables]
    )
