"""The kinds of system that can be audited."""

from typing import Any

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.system import AuditedSystem
from naim_ray.errors import InputError

SYSTEMS: list[type[AuditedSystem]] = [FittedModel]


def open_system(subject: Any, config: AuditConfig) -> AuditedSystem:
    """Return the system of the first kind that recognises `subject`."""
    for kind in SYSTEMS:
        if system := kind.open(subject, config):
            return system
    raise InputError(f"A {type(subject).__name__} cannot be audited. Give a fitted model.")
