"""The requests and answers of the routes for traits and single photos."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, Field

from naim_ray.serve.messages import Image
from naim_ray.settings import Settings

Jpeg = Annotated[str, Field(description="A JPEG file in base64.")]


class ExplainRequest(Settings):
    image: Image = Field(validation_alias=AliasChoices("image", "photo"))
    column: str | None = Field(None, description="The photo's column. Default: the first image column.")
    output: str | None = Field(None, description="A multiclass model's class. Default: the last.")
    pictures: bool = Field(True, description="Whether to send the drawn map and similar photos.")


class SimilarPhoto(BaseModel):
    image: Jpeg
    effect: float
    worth: str = Field(description="The effect in the target's units.")


class Explanation(BaseModel):
    model: str
    column: str
    output: str | None
    effect: float = Field(description="The photo's effect, on the link scale.")
    rank: float = Field(description="The share of the training photos that have a lower effect.")
    traits: dict[str, float] = Field(description="The effect's parts by trait, including `rest`.")
    map: list[list[float]] = Field(
        description="Rows of cells over the whole photo, which add up to the effect; 0 where it is not seen. "
        "Empty if the effect cannot be located."
    )
    unfamiliar: bool = Field(description="Whether it is unlike the training photos.")
    sentence: str
    notes: list[str]
    worth: dict[str, str] = Field(description="`traits` in the target's units.")
    overlay: Jpeg | None = Field(description="The map, drawn over the photo.")
    higher: list[SimilarPhoto] = Field(description="Similar training photos that score higher.")
    lower: list[SimilarPhoto]


class Trait(BaseModel, extra="allow"):
    name: str
    named_by: Literal["model", "user"] | None
    column: str
    effect: float = Field(description="The link-scale effect of its presence, or of a standard deviation.")
    low: float
    high: float
    confirmed: bool
    examples: list[str]
    title: str
    sentence: str
    standing: str
    pictures: dict[str, list[Jpeg]] = Field(
        description="Example photos under `present`, `absent` and `rising`, if they were asked for."
    )


class TraitList(BaseModel, extra="allow"):
    model: str
    traits: list[Trait] = Field(description="The traits of `traits.json`, whose other fields are here too.")
    lead: str = Field(description="A sentence that says what the effects are adjusted for.")
    notes: list[str]
