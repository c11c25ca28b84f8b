"""The requests and answers of the routes for predictions, paths and the served model."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from naim_ray.analysis.audit.config import Method
from naim_ray.analysis.paths.routes import Noise
from naim_ray.settings import Settings

Image = Annotated[str, Field(description="An image file's bytes in base64, or a data URL.")]
Location = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Row = dict[str, StrictFloat | StrictInt | StrictStr | StrictBool | list[StrictStr] | list[float] | None]
ByClass = float | dict[str, float]
Interval = Annotated[
    float | None,
    Field(description="A level between 0 and 1, such as 0.8: also give each row's `low` and `high`."),
]
DirectionsName = Annotated[str | None, Field(description="A fingerprint of the served directions.")]
DirectionsNote = Annotated[
    str | None, Field(description="How the directions were chosen if none were named, or why there are none.")
]


class PredictRequest(Settings):
    rows: list[Row] = Field(
        min_length=1,
        description="Each row maps the model's columns to values, an image column to base64 or a list of such, "
        "and a column of codes to a list of numbers.",
    )
    traits: bool = Field(False, description="Also split each photo's effect into its traits.")
    interval: Interval = None


class Prediction(BaseModel):
    prediction: float | str = Field(description="On the target's scale, or the likeliest of several classes.")
    low: float | None = Field(None, description="The prediction interval's lower end, if asked for.")
    high: float | None = None
    probabilities: dict[str, float] | None = Field(None, description="For a multiclass or ordinal model.")
    intercept: ByClass = Field(description="With the effects and offset, it adds up to the linear predictor.")
    offset: float | None = None
    effects: dict[str, ByClass] = Field(description="Each term's effect; for a multiclass model, by class.")
    traits: dict[str, ByClass] | None = Field(None, description="The photos' effects by trait, if asked for.")
    warnings: list[str] = Field([], description="Whether the row is unusual, or has no usable image.")


class Predictions(BaseModel):
    model: str = Field(description="The id of the model that answered.")
    predictions: list[Prediction]


class ContrastRequest(Settings):
    column: str = Field(max_length=1000, description="A column that has an effect of its own.")
    a: StrictBool | StrictInt | StrictFloat | StrictStr = Field(
        description="The number, date or level to start from."
    )
    b: StrictBool | StrictInt | StrictFloat | StrictStr = Field(description="The one to end at.")
    output: str | None = Field(None, description="A multiclass model's class. Default: the last.")


class ContrastAnswer(BaseModel):
    model: str
    value: float = Field(description="The change in a typical row's prediction, or in its probability.")
    low: float | None = Field(description="With `high`, its 95 % interval, if the effect has a band.")
    high: float | None
    start: float = Field(description="With `end`, that row's prediction at either value.")
    end: float
    effect: float = Field(description="The change on the link scale.")
    effect_low: float | None
    effect_high: float | None
    sentence: str


class PathOptions(Settings):
    steps: int = Field(7, ge=2, description="The number of positions along the path.")
    frames: bool = Field(True, description="Whether to draw pictures. Without them no decoder is needed.")
    noise: Noise = Field("inverted", description="`inverted` keeps details; `fresh` shows the code alone.")
    seed: int = Field(0, ge=0, lt=2**32, description="The seed of fresh noise.")
    output: str | None = Field(None, description="A multiclass model's class to follow. Default: the last.")
    column: str | None = Field(None, description="The image column to follow. Default: the first.")


class InterpolateRequest(PathOptions):
    a: Image
    b: Image


class ManipulateRequest(PathOptions):
    image: Image
    attribute: str = Field(description="One of the served directions.")
    method: Method = Field("calibrated", description="How one unit is defined.")
    strength: float | None = Field(
        1.0,
        gt=0,
        le=10,
        description="How many units the path reaches. `null`: from absent to present, through the image.",
    )
    reverse: bool = Field(False, description="Move against the attribute: `t` falls from 0 to −`strength`.")


class PathAnswer(BaseModel):
    model: str
    axis: str = Field(description="What `t` measures.")
    t: list[float]
    effect: list[float] = Field(description="The image's effect at each position, on the link scale.")
    reencoded_effect: list[float] | None = Field(description="The effect of each frame, encoded again.")
    far_from_training: list[bool] = Field(description="Where the path has left the training codes.")
    frame_kind: Literal["decoded", "nearest real photos", "none"]
    shown: float | None = Field(description="The share of the move that the frames show, once encoded again.")
    frames: list[str] | None = Field(description="PNG files in base64.")


class RollRequest(Settings):
    model: Location = Field(description="The model's folder, under the service's roots.")
    directions: Location | None = Field(
        None, description="Default: those in its run folder, else those served, if they fit the model."
    )
    examples: Location | None = Field(
        None,
        description="The model's examples, for its checks. They are shown only if `serve.examples` allows it. "
        "Default: with that setting, those beside the model.",
    )


class Rolled(BaseModel):
    model: str = Field(description="The id of the model that is now served.")
    previous: str
    directions: bool = Field(description="Whether it is served with attribute directions.")
    directions_note: DirectionsNote = None


class Health(BaseModel):
    status: Literal["ready"]
    model: str | None = Field(description="It is null in a service that runs only audits.")
    directions: DirectionsName
    provider: Literal["cpu", "cuda"] | None = Field(description="Where the encoder runs, if there is one.")


class ModelAnswer(BaseModel):
    model: str
    provider: Literal["cpu", "cuda"] | None
    target: str
    family: str
    link: str
    classes: list[str] = Field(description="The outputs of a multiclass model.")
    listed_classes: list[str] = Field(description="The classes of a prediction's `probabilities`, in order.")
    columns: list[dict[str, Any]] = Field(description="What a row must have: name, kind and levels.")
    ranges: dict[str, list[float] | list[str]] = Field(
        description="The least and greatest training value of each number or date that has an effect."
    )
    image: dict[str, Any] | None = Field(description="The image's column, size and encoder.")
    blocks: list[dict[str, str]] = Field(description="The photo, text and code columns that a row must have.")
    attributes: list[str] = Field(description="The directions that can be followed and audited.")
    directions: DirectionsName
    directions_note: DirectionsNote
    traits: list[str] = Field(description="The keys of a prediction's `traits`; none if it holds no traits.")
    trait_words: dict[str, dict[str, Any]] = Field(
        description="For each trait, the `slopes` of its part on its score, and words for `less` and `more` of it."
    )
    effects: dict[str, Any] = Field(description="Every term's table, band, data density and importance.")
    effect_units: list[str] = Field(description="What an effect measures, in words, for each output.")
    scale: dict[str, Any] = Field(
        description="What turns effects into the target's units: `link`, `intercept`, `target`, `classes`, "
        "`mean_factor`, `currency` and `exposure`."
    )
    highest_interval: float | None = Field(
        description="The highest level of a prediction interval; null if the model gives none."
    )
    limits: dict[str, float]


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorAnswer(BaseModel):
    error: ErrorDetail
