"""How well a model does on rows with known outcomes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.analysis.evaluation.quality import Performance, Quality
from naim_ray.bundle.about import FitFacts, Rival, Scores
from naim_ray.bundle.model import Model
from naim_ray.io import manifest

_KIND, _VERSION = "metrics", 1


def _finite(found: Mapping[str, float]) -> Scores:
    return {name: float(value) if np.isfinite(value) else None for name, value in found.items()}


def scores(additive: AdditiveModel, rows: Rows, eta: np.ndarray) -> Scores:
    return _finite(additive.scores(rows.y, eta, rows.weight))


def rival(additive: AdditiveModel, rows: Rows, own: np.ndarray, other: np.ndarray) -> Rival:
    """Compare this model's `own` linear predictor with an `other` model's, which is that of `family.of_rivals`."""
    family, y = additive.family.of_rivals, np.asarray(rows.y, dtype=np.float64)
    gain = loss_removed(additive.loss(y, own), family.loss(family.target(y), other), rows, family.metric)
    response = family.response(other) * additive.mean_factor
    return {"test": _finite(family.scores(y, other, response, rows.weight_or_ones)), "gain": gain}


def score_frame(quality: Quality) -> pd.DataFrame:
    lines = []
    parts: list[tuple[str, str, Performance]] = [("(all)", "(all)", quality)]
    parts += [(each["column"], each["value"], each) for each in quality["subgroups"]]
    for column, value, part in parts:
        figures = dict(part["scores"]) | ({"coverage": part["coverage"]} if "coverage" in part else {})
        for own in (classes := part.get("classes", [])):
            suffix = f":{own['name']}" if len(classes) > 1 else ""
            figures |= {
                name + suffix: own[name] for name in ("sensitivity", "specificity", "precision", "auc")
            }
        keys = {"column": column, "subgroup": value}
        lines += [
            keys | {"score": name, "rows": part["rows"], **each, "constant": part["constant"].get(name)}
            for name, each in figures.items()
        ]
    return pd.DataFrame(lines).set_index(["column", "subgroup", "score"])


def describe_fit(model: Model) -> FitFacts:
    additive = model.additive
    return {"target": model.target, "family": additive.config.family, "metric": additive.family.metric}


def write_metrics(path: str, model: Model, metrics: Mapping[str, object]) -> None:
    manifest.write_record(path, _KIND, _VERSION, {"model": model.id, **metrics})
