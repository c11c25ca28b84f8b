"""What a design of decoder decides. The defaults are those that most designs share.

A design's module does not import torch, so that settings can be checked without it. Nor does it import
pydantic, so that the GPU benchmarks run with torch and diffusers alone.
"""

import math
import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from diffusers.schedulers.scheduling_ddim import DDIMScheduler
    from torch import nn

    from naim_ray.autoencoder.architecture.adm import Encoder
    from naim_ray.autoencoder.architecture.denoiser import Denoiser
    from naim_ray.autoencoder.config import Recipe, Shapes

LEVELS = 1000
"""The number of timesteps in the noise schedule."""

Presets = Mapping[str, dict[str, Any]]

# These are starting values for presets. `Recipe` explains each.
_COMMON: dict[str, Any] = {
    "frozen_encoder": False,
    "encoder_blocks": 1,
    "nudges": ("shift", "tint"),
    "seed": 0,
}
CPU = _COMMON | {
    "size": 32,
    "patch": 4,
    "blocks": 1,
    "attention": (),
    "embed_width": 64,
    "batch": 32,
    "micro_batch": 64,
    "straightening": 0.0,
    "ema_decay": 0.99,
    "compile": False,  # on a GPU, compiling would take longer than these short schedules do
}
GPU = _COMMON | {
    "code_size": 512,
    "blocks": 2,
    "attention": (16,),
    "embed_width": 512,
    "batch": 128,
    "learning_rate": 3e-4,
    "straightening": 0.0,
    "ema_decay": 0.9995,
    "compile": True,
    "checkpoint_every": 5_000,
}


class Design:
    """A decoder's networks, and how they are trained, sampled and stored."""

    name: str
    denoiser: str
    """The subclass of `Denoiser`, as "module:Class". It is imported only when it is needed."""
    presets: Presets
    """The values of a `Recipe` by the name that a user gives to `--preset`."""
    format_version = 3
    """The first version of the folder's format that can hold this design. Earlier releases refuse it."""
    needs_pretrained_encoder = False
    has_sketch = True
    """Whether the denoiser first draws a sketch from the code alone, which has a loss of its own."""

    beta_schedule, prediction_type, timestep_spacing = "squaredcos_cap_v2", "v_prediction", "trailing"
    """These three are arguments of diffusers' scheduler. The prediction type may also be "epsilon"."""
    sampling_steps = 20
    second_order = True
    """Whether sampling uses the second-order rule, and not plain DDIM."""
    steers_filmstrips = False
    """Whether a filmstrip from one photo is drawn with guidance and steering."""

    code_noise = 0.0
    """The noise that training adds to the codes, in standard deviations of each of their numbers."""
    adam_betas = (0.9, 0.99)
    channels_last = True
    """Whether training keeps the weights in torch's channels-last memory format."""
    bf16_devices: tuple[str, ...] = ("cuda",)
    """The types of device that compute in bf16 if they can. Otherwise a GPU uses fp16, and a CPU float32."""

    stored_flags: Mapping[str, bool] | None = None
    """The flags that stand for the design's name in a stored recipe. A new design has none."""
    network_options: Mapping[str, Any] = {}
    """Further arguments of the denoiser's class. The encoder takes the entry "original" too."""

    def denoiser_class(self) -> Any:
        return pkgutil.resolve_name(self.denoiser)

    def build_denoiser(self, shapes: "Shapes") -> "Denoiser":
        """Return a denoiser with fresh weights."""
        names = ("code_size", "patch", "widths", "blocks", "attention", "embed_width")
        sizes = {name: getattr(shapes, name) for name in names}
        return self.denoiser_class()(size=shapes.frame_size, **sizes, **self.network_options)

    def build_encoder(self, shapes: "Shapes") -> "Encoder":
        """Return the encoder that is trained with the denoiser, with fresh weights."""
        from naim_ray.autoencoder.architecture.adm import Encoder

        sizes = {name: getattr(shapes, name) for name in ("size", "code_size", "patch", "attention")}
        original = self.network_options.get("original", False)
        return Encoder(widths=shapes.encoder_widths, blocks=shapes.encoder_blocks, original=original, **sizes)

    def build_scheduler(self) -> "DDIMScheduler":
        from diffusers.schedulers.scheduling_ddim import DDIMScheduler

        return DDIMScheduler(
            num_train_timesteps=LEVELS,
            beta_schedule=self.beta_schedule,
            prediction_type=self.prediction_type,
            timestep_spacing=self.timestep_spacing,
            clip_sample=False,  # clipping cannot be inverted
        )

    def timesteps(self, steps: int) -> np.ndarray:
        """Return the rising timesteps [steps + 1] of a sampling path."""
        # They lie closer together at low noise, where the path curves most.
        return np.arange(steps + 1) + np.rint((LEVELS - 1 - steps) * np.linspace(0, 1, steps + 1) ** 1.5)

    def learning_rate(self, recipe: "Recipe", step: int) -> float:
        """Return Adam's rate at `step`. It warms up, and falls linearly over the last 70 % of the steps."""
        warm_up = min(1.0, (step + 1) / min(1000, math.ceil(0.03 * recipe.steps)))
        return recipe.learning_rate * warm_up * min(1.0, (recipe.steps - step) / (0.7 * recipe.steps))

    def muon_kernels(self, unet: "Denoiser") -> list["nn.Parameter"]:
        """Return the convolution kernels that Muon optimises. Adam takes all other weights."""
        return []
