"""The autoencoder's settings, and the full recipe that follows from them."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from naim_ray.autoencoder.designs.registry import STORED_FLAGS, design_named, design_of
from naim_ray.data.images.crop import Crop
from naim_ray.errors import InputError
from naim_ray.settings import Settings

Augmentations = Annotated[tuple[Literal["shift", "tint"], ...], Field(min_length=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class AutoencoderConfig(Settings):
    """A preset, and changes to it. A setting that is left out has the preset's value. `Recipe` explains each."""

    preset: str = "auto"
    code_size: PositiveInt | None = None
    steps: PositiveInt | None = None
    batch: PositiveInt | None = None
    micro_batch: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    straightening: NonNegativeFloat | None = None
    nudges: Augmentations | None = None
    ema_decay: Decay | None = None
    compile: bool | None = None
    checkpoint_every: PositiveInt | None = None
    seed: NonNegativeInt | None = None


class Shapes(Settings):
    """The design and sizes of the networks. Fine-tuning keeps all of them."""

    size: PositiveInt
    """The side of the pictures that the encoder takes."""
    frame_size: PositiveInt
    """The side of the decoder's pictures. It differs from `size` only with a pretrained encoder."""
    code_size: PositiveInt
    design: str
    """The name of a design in `designs/registry.py`."""
    frozen_encoder: bool
    patch: PositiveInt
    """Both networks start by folding squares of this side into channels."""
    widths: Widths
    """The U-Net's channels at each level. Each level halves the side."""
    blocks: PositiveInt
    attention: tuple[PositiveInt, ...]
    """The sides of the feature maps that get self-attention."""
    embed_width: PositiveInt
    encoder_widths: Widths
    encoder_blocks: PositiveInt

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _read_stored_flags(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, dict):
            kept = {key: value for key, value in given.items() if key not in STORED_FLAGS}
            given = kept | {"design": design_of(given).name}
        return validate(given)

    @pydantic.model_serializer(mode="wrap")
    def _write_stored_flags(self, dump: Any) -> Any:
        """Store a design as its flags if it has any, since run ids and checkpoints are fingerprints of them."""
        values = dump(self)
        if flags := design_named(self.design).stored_flags:
            values.pop("design", None)
            values.update(flags)
        return values

    @pydantic.model_validator(mode="after")
    def _levels_fit(self) -> Self:
        cell = self.patch * 2 ** (max(len(self.widths), len(self.encoder_widths)) - 1)
        if self.frame_size % cell:
            raise ValueError(
                f"these networks need a side that is a multiple of {cell}, not {self.frame_size}."
            )
        return self


class Recipe(Shapes):
    """Everything that decides a training run, apart from its pictures."""

    name: str
    steps: PositiveInt
    batch: PositiveInt
    """The number of pictures in a step, over all workers."""
    micro_batch: PositiveInt
    """The most pictures that a worker passes through the networks at once; gradients are accumulated."""
    learning_rate: PositiveFloat
    straightening: NonNegativeFloat
    """The weight of the loss that makes a picture's code move in a straight line under an augmentation."""
    nudges: Augmentations
    """The augmentations that the straightening loss uses."""
    ema_decay: Decay
    compile: bool
    """Whether a GPU runs the networks through `torch.compile`."""
    checkpoint_every: PositiveInt
    seed: NonNegativeInt
    crop: Crop = Field("square", exclude_if=lambda crop: crop == "square")
    """The central square is left out of a dump, because the fingerprints of stored checkpoints leave it out."""
    measurements: bool = Field(False, exclude_if=lambda wanted: not wanted)
    """Whether the exported encoder puts measurements before its code. The decoder of a trained one ignores them."""

    def check_encoder(self) -> None:
        if design_named(self.design).needs_pretrained_encoder and not self.frozen_encoder:
            raise InputError(
                f'The preset "{self.name}" is a decoder for a pretrained encoder. '
                "Use `naim pretrain --autoencoder dinov2-small`, or another preset."
            )

    def fingerprint_fields(self) -> dict[str, object]:
        """Return the settings that change the result by more than rounding. The others may change on a resume."""
        return self.model_dump(mode="json", exclude={"name", "micro_batch", "compile", "checkpoint_every"})
