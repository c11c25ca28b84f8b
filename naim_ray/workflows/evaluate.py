"""A saved model's scores on rows with known outcomes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.evaluation.quality import Quality, measure
from naim_ray.analysis.evaluation.scoring import describe_fit, score_frame, scores
from naim_ray.analysis.evaluation.subgroups import subgroups_by_column
from naim_ray.bundle.about import FitFacts, Scores
from naim_ray.bundle.membership import trained_on, unchecked
from naim_ray.bundle.model import Model
from naim_ray.data.images.scan import Scan, scan
from naim_ray.data.splits.groups import group_rows
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, labelled, refuse_targets
from naim_ray.report import page, quality_words
from naim_ray.report.config import ReportConfig
from naim_ray.report.error_figures import error_figures
from naim_ray.report.one_row import single_rows
from naim_ray.report.quality_sections import diagnostics, scores_section, subgroup_sections
from naim_ray.report.row_sections import ReportRows
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.explain import with_codes

_OPTIMISM = "Scores are too good on rows that the model was trained on, or that share a group with such rows."


class EvaluationMetrics(FitFacts):
    """The content of an evaluation's `metrics.json`."""

    rows: dict[str, int]
    test: Scores
    quality: Quality
    warnings: list[str]
    notes: list[str]
    """The checks that could not be made."""


@dataclass(frozen=True, repr=False)
class Evaluation(page.Displayed):
    """How well a model predicts some rows. A notebook shows its report."""

    model: Model
    dataset: Dataset
    metrics: EvaluationMetrics
    report: ReportConfig

    @property
    def scores(self) -> pd.DataFrame:
        """A data frame of each score's `value`, `low` and `high`, for all the rows and for each subgroup."""
        return score_frame(self.metrics["quality"])

    def __repr__(self) -> str:
        rows = f"{len(self.dataset.rows):,} rows"
        return "\n".join(quality_words.summary(self.model, self.metrics["quality"], rows))

    def page(self, *more: page.Section) -> page.Page:
        model, quality, config = self.model, self.metrics["quality"], self.report
        earlier = {"The test rows at training": own["test"]} if (own := model.about.get("metrics")) else {}
        first = scores_section(model, quality, f"{len(self.dataset.rows):,} rows", earlier)
        shown = ReportRows(model, self.dataset, output := model.output_index(config.output))
        sections = [
            *page.warnings_section(self.metrics["warnings"]),
            page.Section(first.title, [*first.blocks, *map(page.note, [_OPTIMISM, *self.metrics["notes"]])]),
            *more,
            diagnostics(model, quality, error_figures(shown)),
            *subgroup_sections(model, quality),
        ]
        if config.rows:
            sections.append(single_rows(shown, config.rows, output if config.output else None, config.photos))
        subtitle = f"Model {model.id} · {self.dataset.table.label}"
        return page.Page(f"Predicting {model.target}", subtitle, sections)


def with_outcomes(model: Model, table: Table) -> Dataset:
    """Return the table's rows that have a target. Refuse a target that the model's family cannot have."""
    refuse_targets(dataset := labelled(table, model.schema), model.additive.config)
    return dataset


def with_groups(model: Model, dataset: Dataset, executor: Executor) -> Dataset:
    """Return the dataset with the groups that training would form. Given groups replace the model's group column."""
    table, keys, column = dataset.table, dataset.rows.group, dataset.table.config.group or model.schema.group
    if keys is None and column and (table.config.group or table.has(column)):
        keys = table.cells(column).keys()
    photos = [each for each in dataset.photos.values() if len(each.owners)]
    progress = executor.progress("Finding copies of images, parts")
    crop = model.image_info.crop if photos else "square"
    seen = Scan.joined([scan(each.images, executor.work, executor.run, progress, crop) for each in photos])
    owners = np.concatenate([np.zeros(0, int), *(each.owners for each in photos)])
    return dataset.with_rows(group=group_rows(table, seen, keys, owners))


def evaluate(
    model: Model, dataset: Dataset, executor: Executor, config: EvaluationConfig, report: ReportConfig
) -> Evaluation:
    subgroups_by_column(dataset.table, config)  # refuses a wrong name before any photo is read
    dataset, warnings = with_codes(model, dataset, executor)
    dataset = with_groups(model, dataset, executor)
    rows = dataset.rows
    if seen := trained_on(model, dataset.table, rows):
        warnings.insert(0, seen)
    notes = [] if seen else unchecked(model)
    dataset.table.warnings.extend([seen] if seen else notes)
    executor.warn(dataset.table.warnings)
    eta = model.linear_predictor(rows.x, rows.codes, rows.offset)
    parts = subgroups_by_column(dataset.table, config)
    metrics: EvaluationMetrics = {
        **describe_fit(model),
        "rows": {"test": len(rows)},
        "test": scores(model.additive, rows, eta),
        "quality": measure(model.additive, model.schema.classes, rows, eta, parts, config.threshold),
        "warnings": warnings,
        "notes": notes,
    }
    return Evaluation(model, dataset, metrics, report)
