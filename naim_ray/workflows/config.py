"""Settings for a run: its inputs and folder, and its search."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from naim_ray.settings import Settings


class RunConfig(Settings):
    table: str | None = Field(None, description="The table: a path or URI.")
    out: str | None = Field(None, description="Where the command writes.")
    autoencoder: str | None = Field(
        None, description="An autoencoder's folder, or a pretrained encoder's name."
    )
    gallery: int = Field(
        1000,
        ge=0,
        le=2000,
        description="How many small training photos to keep in the model's examples. With 0, traits keep none.",
    )


class Range(Settings):
    """A setting's range in a search: any number from `low` to `high`."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above zero on a log scale.")
        return self


class TuneConfig(Settings):
    trials: int = Field(12, ge=1, description="How many settings to try.")
    space: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] = Field(
        {
            "dropout": Range(low=0, high=0.5),
            "feature_dropout": Range(low=0, high=0.5),
            "network_decay": Range(low=0.01, high=3, log=True),
            "network_spread": Range(low=0.5, high=2),
            "network_width": [128, 64, 256],
            "text_ridge": [1, 0.5, 2],
        },
        min_length=1,
        description="For each `additive` setting to search: `{low, high, log}` or a list of choices.",
    )
    early_stopping: bool = Field(True, description="Stop a trial that trails the others after a stage.")
    seed: int = Field(0, ge=0, description="The seed of the trials' settings.")
