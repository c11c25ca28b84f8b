"""The explorer's charts, which are made by the functions that draw the reports."""

import json
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from naim_ray.analysis.paths.routes import Path
from naim_ray.errors import nearest
from naim_ray.report import level_pairs, photo_words, rendering
from naim_ray.report.audit import audit_charts
from naim_ray.report.filmstrip import path_curve
from naim_ray.report.numbers import number
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import Levels, shown_classes, term_chart
from naim_ray.report.waterfalls import Steps, waterfall
from naim_ray.serve.chart_messages import (
    ChartAnswer,
    ChartRequest,
    ChartTable,
    Effects,
    OfOutput,
    PathRequest,
    TermRequest,
    TrendRequest,
    WaterfallRequest,
)
from naim_ray.serve.problems import HttpError, to_json

Described = dict[str, Any]
"""The body of `GET /v1/model`."""
_parsed = lru_cache(maxsize=1)(json.loads)


def _scale(request: OfOutput, model: Described) -> Scale:
    name, classes = request.output, model["classes"]
    if name is not None and name not in classes:
        advice = nearest(name, classes) if classes else "Leave it out."
        raise HttpError(422, f"output: the model has no such class. {advice}")
    fields = model["scale"] | {key: tuple(model["scale"][key]) for key in ("intercept", "classes")}
    scale = Scale(**fields, output=-1 if name is None else classes.index(name))
    return scale.views()[-1 if request.on_link else 0]


def _term(request: TermRequest, model: Described) -> ChartAnswer:
    terms = {term["name"]: term for term in model["effects"]["terms"]}
    if request.name not in terms:
        raise HttpError(404, f"The model has no such term. {nearest(request.name, terms)}")
    term, scale, tables = terms[request.name], _scale(request, model), []
    every_class = scale.outputs > 1 and request.output is None
    chart, caption = term_chart(term, scale, every_class, terms=(every := list(terms.values())))
    if term["kind"] == "categorical":
        header, rows = Levels.of(term).table(shown_classes(term, scale) if every_class else [scale], every)
        if level_pairs.pairs_with(term["name"], every):
            caption += f" {level_pairs.GUIDE}"
        tables.append(ChartTable(title=f"All {len(rows):,} levels", header=header, rows=rows))
    return ChartAnswer(spec=rendering.spec(chart), caption=caption, baseline=scale.baseline, tables=tables)


def _by_output(field: str, effects: Effects, classes: list[str]) -> np.ndarray:
    """Return the effects as an array [terms, outputs]."""
    rows = []
    for value in effects.values():
        if (set(value) != set(classes) or not classes) if isinstance(value, dict) else classes:
            wanted = "a number for each class" if classes else "one number"
            raise HttpError(422, f"{field}: each must be {wanted}, as in this model's predictions.")
        rows.append([value[name] for name in classes] if isinstance(value, dict) else [value])
    return np.reshape(rows, (-1, len(classes) or 1))


def _waterfall(request: WaterfallRequest, model: Described) -> ChartAnswer:
    effects, scale = _by_output("effects", request.effects, model["classes"]), _scale(request, model)
    if request.output is None:
        scale = scale.of_class(int(np.argmax(scale.intercept + effects.sum(axis=0))))

    def labelled(name: str) -> str:
        return f"{name} = {request.values[name]}" if name in request.values else name

    names = list(map(labelled, request.effects))
    offset = None if request.offset is None else (labelled(scale.exposure or "offset"), request.offset)
    every = Steps.of(names, effects, scale, offset, most=None)
    typical, *totals = map(scale.level_words, every.levels(scale))
    rows = list(map(list, zip(every.names, every.sizes(scale), totals, strict=True)))
    tables = [ChartTable(title="Every step", header=["Input", "Its step", "So far"], rows=rows)]
    by_trait = dict(zip(request.traits, _by_output("traits", request.traits, model["classes"]), strict=True))
    if parts := photo_words.labelled_parts(by_trait, model["trait_words"]):
        changes = scale.change(np.transpose(list(parts.values())))
        rows = [[name, scale.change_words(each)] for name, each in zip(parts, changes, strict=True)]
        tables.append(
            ChartTable(title="The photo, trait by trait", header=["Trait", scale.change_title], rows=rows)
        )
    per_unit = f" per unit of {scale.exposure}" if scale.exposure else ""
    return ChartAnswer(
        spec=rendering.spec(waterfall(Steps.of(names, effects, scale, offset), scale)),
        baseline="The chart starts from a typical row, whose every input has its average effect. "
        f"Its {scale.level_title.removeprefix('% ')} is {typical}{per_unit}.",
        tables=tables,
    )


def _path(request: PathRequest, model: Described) -> ChartAnswer:
    scale = _scale(request, model)
    if scale.outputs > 1:  # a probability would need the effects of all classes, and a path follows one
        scale = replace(scale, on_link=True)

    def shown(effect: list[float]) -> np.ndarray:
        return scale(np.broadcast_to(effect, (scale.outputs, len(effect))))

    effect, far = shown(request.effect), np.array(request.far_from_training)
    again = shown(request.reencoded_effect) if request.reencoded_effect else None
    path = Path(np.array(request.t), effect, far, None, "none", again, request.axis)
    columns = {"Position": map(number, request.t), scale.title: map(scale.words, effect)}
    if again is not None:
        columns["The picture's own"] = map(scale.words, again)
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return ChartAnswer(
        spec=rendering.spec(path_curve(path, scale.title)),
        baseline=scale.baseline,
        tables=[ChartTable(title="Every position", header=list(columns), rows=rows)],
    )


def _trend(request: TrendRequest) -> ChartAnswer:
    findings = [each.model_dump() for each in request.findings]
    chart = audit_charts.trend(request.name, findings, request.judged, request.link, request.changed)
    return ChartAnswer(spec=rendering.spec(chart))


def answer(request: ChartRequest, described: bytes) -> bytes:
    """Return the JSON of a chart. `described` is the body of `GET /v1/model`."""
    match request:
        case TermRequest():
            found = _term(request, _parsed(described))
        case WaterfallRequest():
            found = _waterfall(request, _parsed(described))
        case PathRequest():
            found = _path(request, _parsed(described))
        case TrendRequest():
            found = _trend(request)
    return to_json(found.model_dump())
