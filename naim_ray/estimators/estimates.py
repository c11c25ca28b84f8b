"""`estimate`: effects with standard errors, in Python."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.estimates.config import EstimateConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.frames import from_native
from naim_ray.data.tables.table import Table
from naim_ray.encoders.config import DEFAULT_ENCODER, EncoderConfig
from naim_ray.errors import InputError
from naim_ray.estimators.base import Base, Names, in_process, listed
from naim_ray.io import storage

if TYPE_CHECKING:
    from naim_ray.report.estimate_tables import Estimates


def estimate(
    frame: Any,
    target: str,
    effects: Names,
    *,
    fixed: Names = None,
    linear: Names = None,
    group: str | None = None,
    image: Names = None,
    text: Names = None,
    family: str = "auto",
    log_target: bool = False,
    model: Base | None = None,
    autoencoder: storage.PathLike = DEFAULT_ENCODER,
    encoder: Mapping[str, Any] | None = None,
    additive: Mapping[str, Any] | None = None,
    data: Mapping[str, Any] | None = None,
    **settings: Any,
) -> "Estimates":
    """Estimate the `effects` of some columns on the `target`, adjusted for all other columns, texts and photos.

    `fixed` names columns with a fixed effect for each level, and `linear` those that enter as in a plain regression.
    Errors are clustered by `group`. With a fitted estimator as `model`, its traits can be named as effects too.
    `additive` and `data` hold settings of those sections, and `settings` any others of the `estimate` section.

    The result prints as a regression table, and has `effects`, `table`, `record`, `latex()` and `save(folder)`.
    """
    from naim_ray.workflows.estimate import estimate as estimate_effects
    from naim_ray.workflows.estimate_rows import EstimatePlan
    from naim_ray.workflows.labelled_photos import EncoderChoice

    if (rows := from_native(frame, frozenset())) is None:
        raise InputError("Pass a data frame, with the target and the effects among its columns.")
    names = {"effects": listed(effects), "fixed": listed(fixed), "linear": listed(linear)}
    roles = {"target": target, "group": group, "image": image, "text": listed(text)}
    fitted = model._model if model else None
    plan = EstimatePlan(
        EstimateConfig.parse(names | settings),
        AdditiveConfig.parse({"family": family, "log_target": log_target, **(additive or {})}),
        EncoderChoice.of(fitted)
        if fitted
        else EncoderChoice(str(autoencoder), EncoderConfig.parse(dict(encoder or {}))),
        fitted,
    )
    reading = plan.reading(
        DataConfig.parse({**(data or {}), **{role: each for role, each in roles.items() if each}})
    )
    with in_process() as executor:
        return estimate_effects(plan, Table.of(rows, reading, "The frame"), executor)
