"""`audit_model`: the audit of somebody else's image model, in Python."""

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.frames import from_native
from naim_ray.data.tables.table import Table
from naim_ray.encoders.config import DEFAULT_ENCODER, EncoderConfig
from naim_ray.errors import InputError
from naim_ray.estimators.audits import Words, loaded_directions
from naim_ray.estimators.base import Names, in_process, listed
from naim_ray.io import storage
from naim_ray.scorers.config import ScorerConfig
from naim_ray.workflows.executor import Executor

if TYPE_CHECKING:
    from naim_ray.analysis.audit.directions import Directions
    from naim_ray.report.audit.outside_report import OutsideAudit


def audit_model(
    scorer: Any,
    frame: Any,
    *,
    image: str | None = None,
    target: str | None = None,
    group: str | None = None,
    attributes: Names = None,
    adjust: Names = None,
    edits: Names = None,
    overlays: Names = None,
    edited: Names = None,
    subgroups: Names = None,
    threshold: float | None = None,
    output: Any = None,
    directions: "Directions | storage.PathLike | None" = None,
    words: Words | None = None,
    checks: storage.PathLike | None = None,
    autoencoder: storage.PathLike = DEFAULT_ENCODER,
    encoder: Mapping[str, Any] | None = None,
    traits: bool | Mapping[str, Any] = True,
    calls: Mapping[str, Any] | None = None,
    data: Mapping[str, Any] | None = None,
    work: storage.PathLike | None = None,
    **settings: Any,
) -> "OutsideAudit":
    """Audit an image model that naim-ray did not fit, on the rows of `frame`.

    `scorer` is a function from a list of PIL images and a frame of their rows to a score for each, or "FILE.py:name",
    "FILE.onnx", "hf:OWNER/NAME" or a URL. It may also be the name of a column that holds the model's scores. `image`,
    `target` and `group` name columns, and so do `attributes`, `adjust`, `subgroups` and `edited`. `threshold` is in the
    scores' units, and `output` names a class. `calls` holds settings of the `scorer` section, such as the budget, and
    `settings` any others of the `audit` section, such as `cut_off`. With a folder as `work`, the model's answers are
    kept there, and a later audit does not ask for them again.

    The result has `verdict`, the data frames `findings`, `groups`, `responds_to` and `errs_on`, `record` and
    `save(path)`.
    """
    from naim_ray.scorers.registry import open_scorer
    from naim_ray.workflows.labelled_photos import EncoderChoice
    from naim_ray.workflows.outside_audit import audit_outside
    from naim_ray.workflows.outside_plan import OutsidePlan

    if (rows := from_native(frame, frozenset())) is None:
        raise InputError("Pass a data frame, with a column of photos.")
    roles = {
        name: value for name, value in {"image": image, "target": target, "group": group}.items() if value
    }
    table = Table.of(rows, DataConfig.parse({**(data or {}), **roles}), "The frame")
    if isinstance(scorer, str) and table.has(scorer):
        scorer, settings = None, settings | {"scores": scorer}
    files = [overlays] if isinstance(overlays, os.PathLike) else listed(overlays)
    named = {
        "attributes": listed(attributes) or None,
        "adjust": listed(adjust),
        "subgroups": listed(subgroups),
    }
    of_edits = {"edits": listed(edits), "overlays": tuple(map(str, files)), "edited": listed(edited)}
    config = AuditConfig.parse({**named, **of_edits, "threshold": threshold, "output": output, **settings})
    calling = ScorerConfig.parse(dict(calls or {}))
    plan = OutsidePlan(
        None if scorer is None else open_scorer(scorer, calling, config.output),
        config,
        calling,
        EncoderChoice(str(autoencoder), EncoderConfig.parse(dict(encoder or {}))),
        TraitsConfig.parse(dict(traits) if isinstance(traits, Mapping) else {"enabled": traits}),
        None if directions is None else loaded_directions(directions),
        words,
        checks,
    )
    with contextlib.nullcontext(Executor(storage.absolute(work))) if work else in_process() as executor:
        return audit_outside(plan, table, executor)
