"""A model's report: which sections it has, and in what order."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from altair.utils.schemapi import debug_mode

from naim_ray.additive.inputs import present
from naim_ray.bundle.model import Model
from naim_ray.fitting.terms import describe
from naim_ray.io import manifest
from naim_ray.report import block_sections, model_sections, row_sections, trait_sections
from naim_ray.report.config import ReportConfig
from naim_ray.report.error_figures import error_figures
from naim_ray.report.findings import findings
from naim_ray.report.one_row import single_rows
from naim_ray.report.page import Page, Section, text, warnings_section
from naim_ray.report.quality_sections import diagnostics, subgroup_sections
from naim_ray.report.row_sections import ReportRows
from naim_ray.report.term_sections import term_sections

_KIND, _VERSION = "effects", 1
_SHOWS_PHOTOS = (
    "This report shows example photos from your data, so treat it as you treat that data. To hand on a model and "
    "a report that hold none, run `naim share`."
)


def write_effects(path: str, model: Model) -> None:
    about = {"model": model.id, "link": model.additive.link_name, "classes": model.outputs}
    manifest.write_record(path, _KIND, _VERSION, {**about, **describe(model.additive)})


def write_traits(path: str, model: Model) -> None:
    about = {"model": model.id, "link": model.additive.link_name}
    manifest.write_record(path, "traits", _VERSION, {**about, **model.known_traits().findings})


@debug_mode(False)  # skips Altair's slow schema checks, which the tests make instead
def model_page(
    model: Model,
    config: ReportConfig,
    shown: ReportRows | None = None,
    *,
    are_test_rows: bool = False,
    early: Sequence[Section] = (),
    late: Sequence[Section] = (),
    truth: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
    warnings: Sequence[str] = (),
) -> Page:
    """Return a model's report. It prints the values and texts of only those rows that `config.rows` names.

    The `early` sections follow the headline, and the `late` ones precede the section on the data. `warnings` are about
    the `shown` rows, and stand at the top with those from training.
    """
    effects, metrics = describe(model.additive), model.about.get("metrics")
    warnings = [*model.about.get("warnings", []), *warnings]
    sections = warnings_section(warnings)
    sections += [
        *model_sections.edits(model),
        *(model_sections.headline(model, metrics) if metrics else []),
        *block_sections.gains(model),
        *early,
    ]
    sections += [model_sections.importance(model, effects), *trait_sections.sections(model, config.photos)]
    for block in model.photos if shown and config.photos else ():
        if shown and present((focused := shown.focus(block.column)).codes).any():
            sections.append(row_sections.image_effects(focused))
    only = model.output_index(config.output) if config.output else None
    sections += [*block_sections.words(model, only), *term_sections(model, effects, only, truth)]
    sections += model_sections.ordered_classes(model)
    if shown and config.rows:
        sections.append(single_rows(shown, config.rows, only, config.photos))
        sections += block_sections.parts(shown, config.rows, config.photos)
    if metrics and (quality := metrics.get("quality")):
        errors = error_figures(shown) if shown and are_test_rows else []
        sections += [diagnostics(model, quality, errors), *subgroup_sections(model, quality)]
    sections += [*late, model_sections.about_the_data(model)]
    title, subtitle = f"What drives {model.target}", f"Neural Additive Image Model {model.id}"
    return Page(title, subtitle, sections, findings(model, len(warnings)), _SHOWS_PHOTOS)


def write_placeholder(path: str, model: Model) -> None:
    """Write a page without charts, which stands in for the report until that is drawn."""
    words = (
        "The model is saved, but its report has not been drawn. If the command has ended, run it again, or draw a "
        "report into another folder with `naim explain`."
    )
    sections = [Section("No report yet", [text(words)])]
    Page(f"What drives {model.target}", f"Neural Additive Image Model {model.id}", sections).save(path)


def write_report(
    path: str, model: Model, config: ReportConfig, shown: ReportRows | None = None, **parts: Any
) -> None:
    model_page(model, config, shown, **parts).save(path)
