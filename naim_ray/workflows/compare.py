"""Compare two models on the same rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naim_ray.analysis.evaluation.scoring import rival
from naim_ray.bundle.about import Rival
from naim_ray.bundle.membership import trained_on, unchecked
from naim_ray.bundle.model import Model
from naim_ray.datasets.dataset import Dataset
from naim_ray.errors import InputError
from naim_ray.progress import say
from naim_ray.report import page
from naim_ray.report.comparison_sections import comparison_section, verdict
from naim_ray.workflows.evaluate import Evaluation
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.explain import with_codes


@dataclass(frozen=True, repr=False)
class Comparison(page.Displayed):
    """Two models on the same rows, both scored by the first one's loss. A notebook shows the report."""

    evaluation: Evaluation
    name: str
    other: Model | None
    """The other model, or None if it comes from another library."""
    response: np.ndarray
    """The other's predictions [n, outputs]. Those of a log target are medians."""

    @property
    def record(self) -> Rival:
        """The other model's `test` scores, and its `gain`: the share of this model's loss that it removes."""
        model, rows = self.evaluation.model, self.evaluation.dataset.rows
        other = model.additive.family.of_rivals.linear_predictor_of(self.response)
        return rival(model.additive, rows, model.linear_predictor(rows.x, rows.codes, rows.offset), other)

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame({"this model": self.evaluation.metrics["test"], self.name: self.record["test"]})

    def __repr__(self) -> str:
        return verdict(self.evaluation.model, self.name, self.record)

    def section(self) -> page.Section:
        model, rows = self.evaluation.model, self.evaluation.dataset.rows
        other = model.additive.family.linear_predictor_of(self.response)
        etas = model.linear_predictor(rows.x, rows.codes, rows.offset), other
        scores = self.evaluation.metrics["test"]
        return comparison_section(model, scores, self.name, self.record, etas, self.other)

    def page(self) -> page.Page:
        model, warnings = self.evaluation.model, page.warnings_section(self.evaluation.metrics["warnings"])
        subtitle = f"Model {model.id} and {self.name}"
        return page.Page(f"Two models of {model.target}", subtitle, [*warnings, self.section()])


def check_comparable(model: Model, other: Model) -> None:
    if model.schema.classes != other.schema.classes:
        raise InputError("The two models predict different classes, or only one predicts classes at all.")


def compare(
    evaluation: Evaluation, name: str, response: np.ndarray, other: Model | None = None
) -> Comparison:
    """Compare the evaluated model with another, whose predictions for the same rows are `response` [n, outputs]."""
    additive = evaluation.model.additive
    shape = len(evaluation.dataset.rows), additive.family.of_rivals.outputs
    if response.shape != shape or not np.isfinite(response).all():
        raise InputError(f"Each row that this model can score needs one finite prediction from {name}.")
    # The loss of a log target is that of its median.
    medians = response / (other.additive.mean_factor if other and additive.config.log_target else 1)
    return Comparison(evaluation, name, other, medians)


def compare_saved(found: Evaluation, other: Model, dataset: Dataset, executor: Executor) -> Comparison:
    """Compare the evaluated model with a saved one. `dataset` is the same table, as the `other` model reads it."""
    dataset = dataset.take(dataset.table.frame.index.isin(found.dataset.table.frame.index))
    rows = with_codes(other, dataset, executor)[0].rows
    seen = trained_on(other, dataset.table, rows)
    for warning in [seen] if seen else unchecked(other):
        found.metrics["warnings" if seen else "notes"].append(said := f"Model {other.id}: {warning}")
        say(said)
    response = other.additive.response(other.linear_predictor(rows.x, rows.codes, rows.offset))
    return compare(found, f"model {other.id}", response, other)
