"""The content of `estimates.json`."""

from typing import Literal, TypedDict

from naim_ray.bundle.about import OddsCheck

StageName = Literal["none", "columns", "photos"]


class Effect(TypedDict):
    """One coefficient, on the link scale."""

    value: float
    se: float
    low: float
    high: float
    p: float
    left: float
    """The share of the regressor's variance that the controls and the other effects leave."""
    robustness: float
    """The share of what is left of both the regressor and the outcome that a confounder must explain to make it 0."""
    robustness_of_interval: float
    """The share from which the interval would include 0."""


class Stage(TypedDict):
    """One column of the table."""

    name: StageName
    controls: list[str]
    """What this stage controls for, beyond the one before."""
    effects: dict[str, Effect]
    errors: Literal["classical", "robust", "clustered", "jackknife"]
    noise: float
    """The mean squared Pearson residual, which for a Gaussian outcome is the mean squared error."""
    log_likelihood: float | None
    parameters: dict[str, float]
    """The family's own parameters, such as the size of a negative binomial."""


class EstimatesRecord(TypedDict):
    target: str
    family: str
    link: str
    odds_of: str | None
    """For a classifier, the outcome whose log odds the effects change."""
    effects: dict[str, Effect]
    """Those of the last stage."""
    units: dict[str, str]
    """For each effect, what it is the effect of, such as "one unit more"."""
    stages: list[Stage]
    fixed: dict[str, int]
    """The number of levels of each fixed effect."""
    rows: int
    clusters: int | None
    clustered_by: str | None
    confidence: float
    folds: int | None
    """The folds of the cross-fitting, if any controls were learned."""
    proportional_odds: list[OddsCheck]
    warnings: list[str]
