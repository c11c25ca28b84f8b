"""The families of outcomes, by the name that the setting `family` gives them.

Pickles of released estimators name the classes through this module.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from naim_ray.additive.families.base import Family
from naim_ray.additive.families.classes import Binary, Multiclass
from naim_ray.additive.families.location import Gaussian, Quantile
from naim_ray.additive.families.negative_binomial import NegativeBinomial
from naim_ray.additive.families.ordinal import Ordinal
from naim_ray.additive.families.tweedie import Gamma, Poisson, Tweedie

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig

FAMILIES: dict[str, type[Family]] = {
    each.name: each
    for each in (Gaussian, Binary, Multiclass, Ordinal, Poisson, NegativeBinomial, Gamma, Tweedie, Quantile)
}


def family_type(name: str) -> type[Family]:
    """Return the family of this name. Until a table has shown what its target is, "auto" means Gaussian."""
    return Gaussian if name == "auto" else FAMILIES[name]


def family_of(
    config: "AdditiveConfig", classes: int = 0, parameters: Mapping[str, float] | None = None
) -> Family:
    return family_type(config.family)(config, classes, parameters or {})


def default_family(config: "AdditiveConfig", classes: int) -> str:
    """Return the name that "auto" stands for, given the number of classes of the target, which is 0 for numbers."""
    if classes:
        return Binary.name if classes <= 2 else Multiclass.name
    return Gaussian.name if config.quantile == Quantile.MEDIAN else Quantile.name
