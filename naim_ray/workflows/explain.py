"""A saved model's report, with the rows of a table if there is one."""

from dataclasses import replace

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.examples import example_paths
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.table_rows import group_hashes, read_rows
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.data.images.scan import scan
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, encoded
from naim_ray.randomness import stream
from naim_ray.report.audit.sections import attribute_section
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import model_page
from naim_ray.report.one_row import OneRow
from naim_ray.report.page import Page, Section, warnings_section
from naim_ray.report.row_sections import ReportRows, row_positions
from naim_ray.workflows.executor import Executor

MOST_EXPLAINED_ROWS = 2000


def sample_of(model: Model, table: Table, named: tuple[int, ...]) -> Dataset:
    """Return the rows with the `named` numbers, and a sample of the others. They need no target."""
    x, offset = model.schema.encode(table), model.schema.offsets(table)
    sample = stream(0, "explained rows").permutation(len(table))[:MOST_EXPLAINED_ROWS]
    chosen = np.union1d(sample, row_positions(table, named))
    table, rows = table.take(chosen), Rows(x, np.full(len(x), np.nan), offset=offset).take(chosen)
    return Dataset.of(table, model.schema, rows)


def with_codes(model: Model, dataset: Dataset, executor: Executor) -> tuple[Dataset, list[str]]:
    """Return the rows with their photos' codes, and the warnings about them, which are also shown to the user."""
    if dataset.photos:
        progress = executor.progress("Encoding images, parts")
        dataset = encoded(dataset, model.autoencoder_folder(), executor.work, executor.encode, progress)
    warnings = table_warnings(model.familiar, dataset.table, dataset.rows.x, [dataset.rows.codes])
    dataset.table.warnings.extend(warnings)
    executor.warn(dataset.table.warnings)
    return dataset, warnings


def shift_sections(
    shown: ReportRows, directions: Directions, config: AuditConfig, photos: bool, executor: Executor
) -> list[Section]:
    """Audit the attributes on the rows of a model's report, and return a section for each."""
    model, column = shown.model, shown.photos
    if model.outputs:
        config = config.replace(output=model.outputs[shown.output])
    plan, codes = AuditPlan(model, directions, config), np.asarray(shown.rows.codes[str(model.photo)])
    rows, layout = read_rows(plan.system, directions, shown.table, config)
    offset = rows.offset[:, None] + model.other_blocks(rows.x, shown.rows.codes)
    groups = group_hashes(shown.table, layout.group, scan(column.images, executor.work), column.owners)
    usable, paths = ~np.isnan(codes[:, 0]), {}
    sample = replace(rows, offset=offset, group=groups).take(usable), codes[usable]
    findings = plan.in_memory(*sample, layout)["attributes"]
    if photos and config.filmstrips:
        paths = example_paths(plan, column.images, sample, executor.decoder(model))
    sections = (attribute_section(plan, name, findings[name], paths.get(name)) for name in plan.shifts)
    return [*warnings_section(directions.warnings(model)), *sections]


def explain(
    model: Model,
    dataset: Dataset | None,
    config: ReportConfig,
    executor: Executor,
    shifts: tuple[Directions, AuditConfig] | None = None,
) -> tuple[Page, dict[int, Page]]:
    """Return the model's report, and a page for each row that `config` names.

    With rows, `shifts` adds each attribute's filmstrip and global shift.
    """
    if dataset is None:
        return model_page(model, config), {}
    dataset, warnings = with_codes(model, dataset, executor)
    shown = ReportRows(model, dataset, model.output_index(config.output))
    late = shift_sections(shown, *shifts, config.photos, executor) if shifts else []
    output = shown.output if config.output else None
    rows = (OneRow(shown, int(at), output, config.photos) for at in row_positions(dataset.table, config.rows))
    pages = {row.number: row.page() for row in rows}
    return model_page(model, config, shown, late=late, warnings=warnings), pages
