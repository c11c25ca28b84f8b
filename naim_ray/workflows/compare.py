"""Two models on the same rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naim_ray.analysis.evaluation.scoring import rival
from naim_ray.bundle.about import Rival
from naim_ray.bundle.model import Model
from naim_ray.errors import InputError
from naim_ray.report import page
from naim_ray.report.comparison_sections import comparison_section, verdict
from naim_ray.workflows.evaluate import Evaluation


@dataclass(frozen=True, repr=False)
class Comparison(page.Displayed):
    """The other model is scored by this one's loss. A notebook shows the report."""

    evaluation: Evaluation
    name: str
    other: Model | None
    """None for a model of another library."""
    link: np.ndarray
    """The other's predictions, on this model's link scale."""

    @property
    def record(self) -> Rival:
        """The other's `test` scores, and its `gain`: the share of this model's loss that it removes."""
        model, rows = self.evaluation.model, self.evaluation.dataset.rows
        return rival(model.additive, rows, model.link(rows.x, rows.codes, rows.offset), self.link)

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame({"this model": self.evaluation.metrics["test"], self.name: self.record["test"]})

    def __repr__(self) -> str:
        return verdict(self.evaluation.model, self.name, self.record)

    def section(self) -> page.Section:
        model, rows = self.evaluation.model, self.evaluation.dataset.rows
        links = model.link(rows.x, rows.codes, rows.offset), self.link
        return comparison_section(
            model, self.evaluation.metrics["test"], self.name, self.record, links, self.other
        )

    def page(self) -> page.Page:
        model, warnings = self.evaluation.model, page.warnings_section(self.evaluation.metrics["warnings"])
        return page.Page(
            f"Two models of {model.target}", f"Model {model.id} and {self.name}", [*warnings, self.section()]
        )


def check_comparable(model: Model, other: Model) -> None:
    if model.schema.classes != other.schema.classes:
        raise InputError("The two models predict different classes, or only one predicts classes at all.")


def compare(
    evaluation: Evaluation, name: str, response: np.ndarray, other: Model | None = None
) -> Comparison:
    """`response` [n, k] is the other model's prediction for each of the evaluated rows."""
    additive = evaluation.model.additive
    if response.shape != (len(evaluation.dataset.rows), additive.outputs) or not np.isfinite(response).all():
        raise InputError(
            f"There is not one finite prediction from {name} for each row that this model can score."
        )
    # The loss of a log target is that of its median.
    medians = response / (other.additive.mean_factor if other and additive.config.log_target else 1)
    return Comparison(evaluation, name, other, additive.family.link_of(medians))
