"""The global shifts of some rows at hand, as sections of a model's own report."""

import tempfile
from dataclasses import replace

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.row_parts import group_hashes, read_rows
from naim_ray.analysis.paths.routes import frame_decoder
from naim_ray.data.images.scan import scan
from naim_ray.report.audit.attribute_sections import attribute_section
from naim_ray.report.audit.filmstrips import example_filmstrips
from naim_ray.report.page import Section, warnings_section
from naim_ray.report.row_sections import ReportRows


def overview_sections(
    shown: ReportRows, directions: Directions, config: AuditConfig, photos: bool
) -> list[Section]:
    model, column = shown.model, shown.photos
    codes = np.asarray(shown.rows.codes[str(model.photo)])
    audit = AuditPlan(
        model, directions, config.replace(output=model.outputs[shown.output]) if model.outputs else config
    )
    rows, layout = read_rows(model, directions, shown.table, config)
    rows = replace(rows, offset=rows.offset[:, None] + model.other_blocks(rows.x, shown.rows.codes))
    with tempfile.TemporaryDirectory() as work:
        seen = scan(column.images, work)
    rows = replace(rows, group=group_hashes(model, shown.table, seen, column.owners))
    usable = ~np.isnan(codes[:, 0])
    sample = rows.take(usable), codes[usable]
    findings = audit.in_memory(*sample, layout)["attributes"]
    strips = (
        example_filmstrips(audit, column.images, sample, frame_decoder(model))
        if photos and config.filmstrips
        else {}
    )
    sections = (attribute_section(audit, name, findings[name], strips.get(name)) for name in audit.shifts)
    return [*warnings_section(directions.warnings(model)), *sections]
