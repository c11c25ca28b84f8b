"""A saved model's report, with the rows of a table if there is one."""

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, encoded
from naim_ray.randomness import stream
from naim_ray.report.audit.overview import overview_sections
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import model_page
from naim_ray.report.one_row import OneRow
from naim_ray.report.page import Page
from naim_ray.report.row_sections import ReportRows, row_positions
from naim_ray.workflows.executor import Executor

MOST_EXPLAINED_ROWS = 2000


def sample_of(model: Model, table: Table, named: tuple[int, ...]) -> Dataset:
    """The rows of these numbers and a sample of the others, which need no target."""
    x, offset = model.schema.encode(table), model.schema.offsets(table)
    sample = stream(0, "explained rows").permutation(len(table))[:MOST_EXPLAINED_ROWS]
    chosen = np.union1d(sample, row_positions(table, named))
    table, rows = table.take(chosen), Rows(x, np.full(len(x), np.nan), offset=offset).take(chosen)
    return Dataset.of(table, model.schema, rows)


def with_codes(model: Model, dataset: Dataset, executor: Executor) -> tuple[Dataset, list[str]]:
    """The rows with their photos' codes, and the warnings about them, which the user is told."""
    if dataset.photos:
        progress = executor.progress("Encoding images, parts")
        dataset = encoded(dataset, model.autoencoder_folder(), executor.work, executor.encode, progress)
    warnings = table_warnings(model.familiar, dataset.table, dataset.rows.x, [dataset.rows.codes])
    dataset.table.notices.extend(warnings)
    executor.tell(dataset.table.notices)
    return dataset, warnings


def explain(
    model: Model,
    dataset: Dataset | None,
    config: ReportConfig,
    executor: Executor,
    shifts: tuple[Directions, AuditConfig] | None = None,
) -> tuple[Page, dict[int, Page]]:
    """The report, and a page for each row that the config names.

    With rows, `shifts` adds each attribute's filmstrip and global shift.
    """
    if dataset is None:
        return model_page(model, config), {}
    dataset, warnings = with_codes(model, dataset, executor)
    shown = ReportRows(model, dataset, model.output_index(config.output))
    late = overview_sections(shown, *shifts, config.photos) if shifts else []
    positions = row_positions(dataset.table, config.rows)
    rows = (
        OneRow(shown, int(position), shown.output if config.output else None, config.photos)
        for position in positions
    )
    pages = {row.number: row.page() for row in rows}
    return model_page(model, config, shown, late=late, warnings=warnings), pages
