"""The requests and the answer of `POST /v1/charts`."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from naim_ray.analysis.paths.routes import MOST_STEPS
from naim_ray.serve.jobs.messages import Verdict
from naim_ray.settings import Settings

# The bound is far beyond any effect, and small enough that sums and ranges stay finite.
Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Name = Annotated[str, Field(max_length=1000)]
Steps = Annotated[list[Number], Field(min_length=2, max_length=MOST_STEPS)]

Effects = dict[Name, Number | dict[str, Number]]


class OfOutput(Settings):
    output: str | None = Field(
        None,
        description="A multiclass model's class. By default a term shows all classes, a waterfall the "
        "predicted one, and a path the last.",
    )
    on_link: bool = Field(False, description="Draw on the link scale, in place of the target's units.")


class TermRequest(OfOutput):
    kind: Literal["term"]
    name: str = Field(description="One of the served model's terms.")


class WaterfallRequest(OfOutput):
    kind: Literal["waterfall"] = Field(description="The other fields are those of one prediction.")
    effects: Effects
    offset: Number | None = None
    traits: Effects = Field({}, description="The prediction's traits, to be listed in a table.")
    values: dict[Name, Name] = Field({}, description="The row's cells by column, to label the steps with.")


class PathRequest(OfOutput):
    kind: Literal["path"] = Field(description="The other fields are those of a path's answer.")
    axis: Name
    t: Steps
    effect: Steps
    reencoded_effect: Steps | None = None
    far_from_training: list[bool]

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        lists = (self.t, self.effect, self.reencoded_effect or self.t)
        if any(len(each) != len(self.far_from_training) for each in lists):
            raise ValueError("a path's lists must have one length.")
        return self


class TrendPoint(Settings):
    finished: datetime
    effect: Number | None = None
    low: Number | None = None
    high: Number | None = None
    threshold: Number | None = None
    verdict: Verdict | None = None


class TrendRequest(Settings):
    kind: Literal["trend"]
    name: Name
    findings: list[TrendPoint] = Field(
        min_length=1, max_length=5000, description="The findings about one attribute, oldest first."
    )
    judged: Literal["effect", "gap", "scores"] = Field(
        "effect", description="Which figure the findings hold: an effect, or a gap in outcomes or in scores."
    )
    link: Literal["identity", "log", "logit", "softmax"] = Field(
        "identity", description="The findings' scale. On any but `identity`, the axis also gives per cent."
    )
    changed: Name = Field("", description="What the effects change, such as `price` or `the odds of fraud`.")


ChartRequest = Annotated[
    TermRequest | WaterfallRequest | PathRequest | TrendRequest, Field(discriminator="kind")
]


class ChartTable(BaseModel):
    title: str
    header: list[str]
    rows: list[list[str]]


class ChartAnswer(BaseModel):
    spec: dict[str, Any] = Field(description="A Vega-Lite spec that holds its data.")
    caption: str = ""
    baseline: str = Field("", description="What the values are measured against.")
    tables: list[ChartTable] = Field(
        [],
        description="The values in words: every level of a category, or every step of a waterfall or a path.",
    )
