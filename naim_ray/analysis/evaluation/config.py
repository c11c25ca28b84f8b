"""Settings for measuring a model on held-out rows."""

from typing import Annotated

from pydantic import Field

from naim_ray.settings import Settings


class EvaluationConfig(Settings):
    by: tuple[str, ...] = Field((), description="Columns by whose subgroups to give every score.")
    cuts: dict[str, Annotated[tuple[float, ...], Field(min_length=1, max_length=49)]] = Field(
        {},
        description="Where to cut a numeric column of `by`, such as `{age: [45, 65]}`. Default: quartiles.",
    )
    threshold: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="The probability at or above which a binary model predicts the second class.",
    )
    boosting: bool = Field(True, description="In training, also test black boxes on the same split.")
