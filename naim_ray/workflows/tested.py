"""A training's held-out figures, as a notebook shows them."""

from dataclasses import dataclass

import pandas as pd

from naim_ray.analysis.evaluation.held_out import NOTHING
from naim_ray.analysis.evaluation.scoring import score_frame
from naim_ray.bundle.about import Metrics
from naim_ray.report import page
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import model_page
from naim_ray.report.model_sections import training_summary
from naim_ray.report.row_sections import ReportRows
from naim_ray.workflows.train import Trained


def held_out_rows(trained: Trained, output: str | None = None) -> ReportRows:
    assert trained.held_out is not None
    model, test = trained.model, trained.split_data.dataset.take(trained.held_out.is_test)
    return ReportRows(model, test, model.output_index(output), trained.held_out.etas[NOTHING])


@dataclass(frozen=True, repr=False)
class Tested(page.Displayed):
    """The held-out figures of new fits, from `cross_validate`. A notebook shows their report."""

    trained: Trained
    index: pd.Index
    """The caller's labels for the rows."""

    @property
    def metrics(self) -> Metrics:
        """The content of `metrics.json`."""
        return self.trained.model.about["metrics"]

    @property
    def gains(self) -> pd.DataFrame:
        """The share of the loss that each photo, text or code column removes, as `value`, `low` and `high`."""
        gains = pd.DataFrame.from_dict(self.metrics["gains"], "index")
        return gains.reindex(columns=["value", "low", "high"])

    @property
    def scores(self) -> pd.DataFrame:
        return score_frame(self.metrics["quality"])

    @property
    def rows(self) -> pd.DataFrame:
        """A data frame of each row's `side`, `group`, any `fold`, and held-out `prediction`."""
        trained, numbers = self.trained, pd.RangeIndex(1, len(self.index) + 1)
        assert trained.held_out is not None
        found = trained.held_out.by_row(trained.model, trained.split_data, numbers)
        return found.drop(columns="row").set_axis(self.index)

    def __repr__(self) -> str:
        return training_summary(self.trained.model)

    def page(self) -> page.Page:
        return model_page(self.trained.model, ReportConfig(), held_out_rows(self.trained), are_test_rows=True)
