"""Settings for calling an image model that naim-ray did not fit."""

from typing import Literal

from pydantic import Field, PositiveFloat

from naim_ray.data.images.crop import Crop
from naim_ray.encoders.config import IMAGENET_MEAN, IMAGENET_STD, Colours
from naim_ray.settings import Settings


class ScorerConfig(Settings):
    spec: str | None = Field(
        None, description="The model to call: `FILE.py:function`, `FILE.onnx`, `hf:OWNER/NAME` or a URL."
    )
    version: str | None = Field(
        None, description="The model's version, for the report. Stored answers of this version are trusted."
    )
    columns: tuple[str, ...] | None = Field(
        None, description="The columns that go with each photo. Default: all for a function, none for a URL."
    )
    budget: int | None = Field(
        None,
        ge=1,
        description="The most photos that an audit may score. Default: 20,000 at a URL, else 2 million.",
    )
    batch: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="The photos in one call. Default: 8 at a URL, 64 for an ONNX file, else 32.",
    )
    rate: PositiveFloat | None = Field(
        None,
        description="The most calls a second, by all workers together. Default: 10 at a URL, else no limit.",
    )
    workers: int | None = Field(
        None,
        ge=1,
        description="The most calls at once. Default: 1 under a rate limit, else one for each core.",
    )
    timeout: PositiveFloat = Field(120, description="The seconds after which a call counts as failed.")
    retries: int = Field(2, ge=0, le=10, description="How often a failed call is tried again.")
    most_failed: float = Field(
        0.05,
        ge=0,
        le=1,
        description="The share of rows without a score beyond which an audit is inconclusive.",
    )

    token_variable: str = Field(
        "NAIM_SCORER_TOKEN",
        description="The environment variable that holds the URL's token, if it needs one.",
    )
    token_header: str = Field(
        "Authorization",
        pattern=r"^[A-Za-z0-9-]+$",
        description="The token's header. In `Authorization`, the token follows `Bearer`.",
    )
    field: str = Field("image", description="The name under which each photo is sent to a URL.")
    format: Literal["png", "jpeg"] = Field("png", description="How photos are sent to a URL.")

    resolution: int | None = Field(
        None,
        ge=8,
        le=4096,
        description="The pictures' side for an ONNX file that takes any. Default: the photo's.",
    )
    crop: Crop = Field(
        "whole", description="`whole` squeezes a photo to an ONNX file's input, and `square` crops it."
    )
    mean: Colours = Field(
        IMAGENET_MEAN,
        min_length=3,
        max_length=3,
        description="For an ONNX file that takes floats: what is subtracted from red, green and blue on 0 to 1.",
    )
    std: tuple[PositiveFloat, ...] = Field(
        IMAGENET_STD, min_length=3, max_length=3, description="What the colours are then divided by."
    )
    output: str | None = Field(
        None, description="The ONNX file's output. Default: the first that holds floats."
    )
    softmax: bool | None = Field(
        None,
        description="Whether an ONNX file's several scores are logits. Default: unless they lie from 0 to 1.",
    )
