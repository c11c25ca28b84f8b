"""What a user may set, and the whole recipe that follows from it."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from naim_ray.data.images.crop import Crop
from naim_ray.errors import InputError
from naim_ray.settings import Settings

Nudges = Annotated[tuple[Literal["shift", "tint"], ...], Field(min_length=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class AutoencoderConfig(Settings):
    """A preset, and changes to it. What is left out is the preset's; `Recipe` explains each."""

    preset: str = "auto"
    code_size: PositiveInt | None = None
    steps: PositiveInt | None = None
    batch: PositiveInt | None = None
    micro_batch: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    straightening: NonNegativeFloat | None = None
    nudges: Nudges | None = None
    ema_decay: Decay | None = None
    compile: bool | None = None
    checkpoint_every: PositiveInt | None = None
    seed: NonNegativeInt | None = None


class Shapes(Settings):
    """The networks. Fine-tuning keeps all of this."""

    size: PositiveInt
    """The side of the pictures that the encoder takes."""
    frame_size: PositiveInt
    """The side of the decoder's pictures. It differs from `size` only beside a pretrained encoder."""
    code_size: PositiveInt
    original: bool
    """Preechakul et al.'s design: noise prediction, linear betas, no sketch, a constant learning rate."""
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
    lean: bool = Field(False, exclude_if=lambda lean: not lean)
    """The design for a pretrained encoder: `LeanUNet`, trained with Muon on noisy codes."""

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        cell = self.patch * 2 ** (max(len(self.widths), len(self.encoder_widths)) - 1)
        if self.frame_size % cell:
            raise ValueError(
                f"these networks need a side that is a multiple of {cell}, not {self.frame_size}."
            )
        return self


class Recipe(Shapes):
    """Everything that decides a training run, beside its pictures."""

    name: str
    steps: PositiveInt
    batch: PositiveInt
    """Pictures in a step, over all workers."""
    micro_batch: PositiveInt
    """The most pictures that a worker passes through the networks at once; gradients are accumulated."""
    learning_rate: PositiveFloat
    straightening: NonNegativeFloat
    """The weight of the loss that makes a nudged picture's code move in a straight line."""
    nudges: Nudges
    ema_decay: Decay
    compile: bool
    """Whether a GPU runs the networks through `torch.compile`."""
    checkpoint_every: PositiveInt
    seed: NonNegativeInt
    crop: Crop = Field("square", exclude_if=lambda crop: crop == "square")
    """Left out of a dump where it is the central square, as in the recipes that name stored checkpoints."""

    def check_encoder(self) -> None:
        if self.lean and not self.frozen_encoder:
            raise InputError(
                f'The preset "{self.name}" is a decoder for a pretrained encoder. '
                "Use `naim pretrain --autoencoder dinov2-small`, or another preset."
            )

    def essence(self) -> dict[str, object]:
        """The settings that change the result by more than rounding. The others may change on a resume."""
        return self.model_dump(mode="json", exclude={"name", "micro_batch", "compile", "checkpoint_every"})
