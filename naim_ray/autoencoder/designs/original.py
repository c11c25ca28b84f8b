"""The design of Preechakul et al.: noise prediction, linear betas, no sketch and a constant learning rate."""

# ruff: noqa: C408, RUF012
from typing import TYPE_CHECKING

import numpy as np

from naim_ray.autoencoder.designs.design import GPU, LEVELS, Design, Presets

if TYPE_CHECKING:
    from naim_ray.autoencoder.config import Recipe

_BASE = GPU | dict(patch=1, encoder_blocks=2, learning_rate=1e-4, ema_decay=0.9999, compile=False)
# fmt: off
_SMALL = _BASE | dict(widths=(64, 128, 256, 512), encoder_widths=(64, 128, 256, 512, 512),
                      steps=562_500, micro_batch=32)
_PRESETS: Presets = {
    "original-32": _SMALL | dict(size=32),  # the paper's smallest model on smaller pictures: a baseline for a CPU
    "original-64": _SMALL | dict(size=64),
    "original-128": _BASE | dict(size=128, widths=(128, 128, 256, 384, 512),
                                 encoder_widths=(128, 128, 256, 384, 512, 512), steps=1_015_625, micro_batch=16),
    "original-256": _BASE | dict(size=256, widths=(128, 128, 256, 256, 512, 512),
                                 encoder_widths=(128, 128, 256, 256, 512, 512, 512),
                                 steps=1_406_250, batch=64, micro_batch=4),
}
# fmt: on


class Original(Design):
    name, presets = "original", _PRESETS
    denoiser = "naim_ray.autoencoder.architecture.adm:UNet"
    format_version = 1
    has_sketch = False
    beta_schedule, prediction_type, timestep_spacing = "linear", "epsilon", "leading"
    second_order = (
        False  # near pure noise, the velocity from a predicted noise is too uncertain to extrapolate
    )
    sampling_steps = 50  # the paper reports an SSIM of 0.927 at 20 steps and 0.978 at 50
    adam_betas = (0.9, 0.999)
    channels_last = False
    bf16_devices = ()  # the published weights were trained in fp16
    stored_flags = {"original": True}
    network_options = {"original": True}

    def timesteps(self, steps: int) -> np.ndarray:
        return np.arange(steps + 1) * (LEVELS - 1) // steps

    def learning_rate(self, recipe: "Recipe", step: int) -> float:
        return recipe.learning_rate
