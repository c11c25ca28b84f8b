"""Settings for `naim estimate`."""

from pydantic import Field

from naim_ray.settings import Settings


class EstimateConfig(Settings):
    effects: tuple[str, ...] = Field(
        (), description="The columns, traits or measurements whose effects are wanted."
    )
    fixed: tuple[str, ...] = Field((), description="Columns with a fixed effect for each of their levels.")
    linear: tuple[str, ...] = Field(
        (), description="Columns that are controlled for as in a plain regression."
    )
    confidence: float = Field(0.95, gt=0.5, lt=1, description="The level of each interval.")
    robust: bool = Field(True, description="With `false`, rows in no group get classical standard errors.")
