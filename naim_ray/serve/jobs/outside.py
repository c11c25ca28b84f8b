"""Jobs that audit somebody else's model. What is called comes from the service's settings, and never from a request."""

from typing import TYPE_CHECKING

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.data.images.edits import PixelEdit
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.serve.config import System
from naim_ray.workflows.executor import Executor

if TYPE_CHECKING:
    from naim_ray.report.audit.outside_report import OutsideAudit


def check(system: System, config: AuditConfig) -> None:
    """Refuse what is sure to fail, without opening the model."""
    for edit in config.edits:
        PixelEdit.named(edit)
    if not system.spec and not config.has_column:
        raise InputError("This system cannot be called, so name the column of its scores as audit.scores.")
    if not system.spec and config.has_edits:
        raise InputError(
            "A column of scores cannot answer for edited photos. Name a system that can be called."
        )


def run(system: System, config: AuditConfig, table: Table, executor: Executor) -> "OutsideAudit":
    from naim_ray.analysis.audit.directions import Directions
    from naim_ray.scorers.registry import open_scorer
    from naim_ray.workflows.labelled_photos import EncoderChoice
    from naim_ray.workflows.outside_audit import audit_outside
    from naim_ray.workflows.outside_plan import OutsidePlan

    scorer = open_scorer(system.spec, system, config.output) if system.spec else None
    directions = Directions.load(system.directions) if system.directions else None
    plan = OutsidePlan(scorer, config, system, EncoderChoice(system.autoencoder), system.traits, directions)
    return audit_outside(plan, table, executor)
