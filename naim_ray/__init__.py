"""Neural Additive Image Models. The names below are imported on first use, so that commands start quickly."""

from typing import TYPE_CHECKING, Any

from naim_ray.errors import InputError

if TYPE_CHECKING:
    from naim_ray.estimators import NAIMClassifier, NAIMRegressor, audit_model, estimate, load

__all__ = ["InputError", "NAIMClassifier", "NAIMRegressor", "audit_model", "estimate", "load"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'naim_ray' has no attribute {name!r}")
    from naim_ray import estimators

    return getattr(estimators, name)
