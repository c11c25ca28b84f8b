"""Settings for how a pretrained encoder sees pictures. An autoencoder's folder keeps those it was made with."""

from typing import Literal

from pydantic import Field, PositiveFloat

from naim_ray.data.images.crop import Crop
from naim_ray.settings import Settings

Precision = Literal["float32", "int8"]
Colours = tuple[float, ...]
DEFAULT_CROP: Crop = "whole"
DEFAULT_ENCODER = "dinov2-small"
"""The encoder of the estimators, and of commands that train no autoencoder."""


class EncoderConfig(Settings):
    resolution: int | None = Field(
        None, ge=8, le=1024, description="The side of the encoder's pictures. Default: the encoder's own."
    )
    crop: Crop | None = Field(
        None,
        description="`whole`, the default: all of the photo, squeezed to a square. `square`: its central square.",
    )
    measurements: bool | None = Field(
        None,
        description="Whether a code begins with the picture's brightness, colours and so on. Default: true.",
    )
    precision: Precision | None = Field(
        None,
        description="`float32`, or `int8`, which is faster on a CPU. Default: `int8` for `dinov2-small` only.",
    )
    mean: Colours | None = Field(
        None,
        min_length=3,
        max_length=3,
        description="Subtracted from red, green and blue on 0 to 1. Default: the encoder's own, or ImageNet's.",
    )
    std: tuple[PositiveFloat, ...] | None = Field(
        None,
        min_length=3,
        max_length=3,
        description="What the colours are then divided by. Default: as `mean`.",
    )
    output: str | None = Field(
        None, description="The output of your ONNX file to use. Default: the first that holds features."
    )

    def with_defaults(self, crop: Crop = DEFAULT_CROP, measurements: bool = True) -> "EncoderConfig":
        """Return the settings of a new encoder, in which the crop and the measurements are decided."""
        wanted = measurements if self.measurements is None else self.measurements
        return self.replace(crop=self.crop or crop, measurements=wanted)


DEFAULTS = EncoderConfig()
IMAGENET_MEAN: Colours = (0.485, 0.456, 0.406)
IMAGENET_STD: Colours = (0.229, 0.224, 0.225)
