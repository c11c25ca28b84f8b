"""The requests and answers of the routes for traits and single photos."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from naim_ray.analysis.traits.comparing import MOST_PHOTOS
from naim_ray.serve.messages import Image, Row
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


class CompareRequest(Settings):
    images: list[Image] = Field(
        min_length=2, max_length=MOST_PHOTOS, description="The first is compared with each of the others."
    )
    names: list[Annotated[str, Field(max_length=200)]] = Field(
        [], description="What to call the photos. Default: `photo 1` and so on."
    )
    row: Row | None = Field(
        None, description="The values of the row's columns, which matter if the photo has a pair with one."
    )
    column: str | None = Field(None, description="The photos' column. Default: the first image column.")
    output: str | None = Field(None, description="A multiclass model's class. Default: the last.")


class Difference(BaseModel):
    value: float = Field(description="The first photo's effect minus this one's, on the link scale.")
    low: float
    high: float


class Rival(BaseModel):
    name: str
    effect: float
    difference: Difference = Field(
        description="With a 95 % interval, which includes a mirror and small crops."
    )
    traits: dict[str, float] = Field(description="The difference's parts by trait, including `rest`.")
    unfamiliar: bool
    sentence: str
    worth: dict[str, str] = Field(description="`traits` in words and in the target's units.")


class Compared(BaseModel):
    model: str
    column: str
    output: str | None
    name: str
    effect: float = Field(description="The first photo's effect, on the link scale.")
    against: list[Rival]
    notes: list[str]


class Trait(BaseModel, extra="allow"):
    name: str
    named_by: Literal["measurement", "model", "user"] | None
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
    remainders: list[dict[str, Any]] = Field(
        description="What no trait covers, with `sentence` and `pictures`."
    )
    asked: list[dict[str, Any]] = Field(description="The user's phrases, with `sentence` and `pictures`.")
    lead: str = Field(description="A sentence that says what the effects are adjusted for.")
    notes: list[str]
