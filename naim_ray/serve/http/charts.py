"""The explorer's charts, from the functions that draw the reports."""

import json
from functools import lru_cache
from typing import Any

import numpy as np

from naim_ray.errors import nearest
from naim_ray.report import audit_charts, charts, rendering
from naim_ray.report.filmstrip import path_curve
from naim_ray.report.marks import Chart
from naim_ray.report.paths import Path
from naim_ray.report.term_charts import term_chart
from naim_ray.serve.chart_messages import BreakdownRequest, ChartRequest, PathRequest, TrendRequest
from naim_ray.serve.problems import HttpError, to_json

_parsed = lru_cache(maxsize=1)(json.loads)


def _output(name: str | None, classes: list[str]) -> int:
    if name is not None and name not in classes:
        advice = nearest(name, classes) if classes else "Leave it out."
        raise HttpError(422, f"output: the model has no such class. {advice}")
    return -1 if name is None else classes.index(name)


def _chart(request: ChartRequest, model: dict[str, Any]) -> tuple[Chart, str]:
    if isinstance(request, TrendRequest):
        findings = [each.model_dump() for each in request.findings]
        return audit_charts.trend(request.name, findings, request.judged, request.link, request.changed), ""
    output, units = _output(request.output, model["classes"]), model["effect_units"]
    if isinstance(request, BreakdownRequest):
        effects = request.effects
        return charts.breakdown(list(effects), list(effects.values()), units[output], request.offset), ""
    if isinstance(request, PathRequest):
        t, effect, far = map(np.array, (request.t, request.effect, request.far_from_training))
        again = None if request.reencoded_effect is None else np.array(request.reencoded_effect)
        return path_curve(Path(t, effect, far, None, "none", again, request.axis), units[output]), ""
    terms = {term["name"]: term for term in model["effects"]["terms"]}
    if request.name not in terms:
        raise HttpError(404, f"The model has no such term. {nearest(request.name, terms)}")
    return term_chart(terms[request.name], output, units, most_levels=None)


def answer(request: ChartRequest, described: bytes) -> bytes:
    """`described` is the body of `GET /v1/model`."""
    chart, caption = _chart(request, _parsed(described))
    return to_json({"spec": rendering.spec(chart), "caption": caption})
