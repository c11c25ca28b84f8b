"""Publish a new model in its run folder before any chart is drawn, so that a failure in a chart loses no fit."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from naim_ray.analysis.evaluation.scoring import write_metrics
from naim_ray.bundle import examples, store
from naim_ray.bundle.model import Model
from naim_ray.cli.outputs import EXAMPLES, METRICS, MODEL, REPORT, TRAITS
from naim_ray.data.tables.writers import write_table
from naim_ray.io import storage
from naim_ray.io.ownership.destination import Destination
from naim_ray.report.model_report import write_placeholder, write_traits


def publish_model(
    out: Destination, model: Model, tables: Mapping[str, pd.DataFrame | None] = {}
) -> Destination:
    """Replace the folder's model, examples and records together. Return the place for its report and the rest."""
    if not model.has_examples:
        out = replace(out, clears=[*out.clears, f"{EXAMPLES}/"])
    with out.staged() as staged:
        store.write(model, storage.join(staged, MODEL))
        if model.has_examples:
            examples.write(model, storage.join(staged, EXAMPLES))
        if metrics := model.about.get("metrics"):
            warnings = model.about.get("warnings", [])
            write_metrics(storage.join(staged, METRICS), model, {**metrics, "warnings": warnings})
        if model.traits:
            write_traits(storage.join(staged, TRAITS), model)
        for name, frame in tables.items():
            if frame is not None:
                write_table(storage.join(staged, name), [frame])
        written = storage.children(staged)
        write_placeholder(storage.join(staged, REPORT), model)
    return replace(out, writes=[name for name in out.writes if name not in written], clears=())
