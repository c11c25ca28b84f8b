"""The design for a pretrained encoder and short training: a U-Net without group norms, trained with Muon."""

# ruff: noqa: C408, RUF012
import math
from typing import TYPE_CHECKING

import numpy as np

from naim_ray.autoencoder.designs.design import CPU, GPU, Design, Presets

if TYPE_CHECKING:
    from torch import nn

    from naim_ray.autoencoder.architecture.denoiser import Denoiser

_LAST_TIMESTEP = 970
"""Beyond this timestep, a path curves too sharply to be retraced in a few steps."""

_UNUSED = {"code_size": 768, "encoder_widths": (1,)}  # the pretrained encoder decides these
# fmt: off
_PRESETS: Presets = {
    "cpu-decoder-64": CPU | _UNUSED | dict(size=64, widths=(96, 128, 192), embed_width=256, steps=8_000, batch=64,
                                           learning_rate=2e-3, checkpoint_every=1_000),
    "cpu-decoder-64-quick": CPU | _UNUSED | dict(size=64, widths=(64, 96, 128), embed_width=192, steps=6_000,
                                                 learning_rate=2e-3, checkpoint_every=1_000),
    "gpu-decoder-64": GPU | _UNUSED | dict(size=64, patch=2, widths=(96, 192, 256, 256), attention=(8,),
                                           steps=30_000, learning_rate=1e-3, micro_batch=128),
    "gpu-decoder-128": GPU | _UNUSED | dict(size=128, patch=4, widths=(192, 256, 384, 384), attention=(8,),
                                            steps=60_000, learning_rate=1e-3, micro_batch=64),
}
# fmt: on


class Lean(Design):
    name, presets = "lean", _PRESETS
    denoiser = "naim_ray.autoencoder.architecture.lean:LeanUNet"
    needs_pretrained_encoder = True
    sampling_steps = 12
    steers_filmstrips = True
    code_noise = 0.5  # without it, the decoder learns to recognise a training picture by its code
    bf16_devices = ("cuda", "cpu")  # on a CPU, bf16 is faster only for a network without group norms
    stored_flags = {"original": False, "lean": True}

    def timesteps(self, steps: int) -> np.ndarray:
        # They lie closer together at high noise. That is where a photo's broad colours are settled, about which a
        # pretrained code says little.
        room = max(_LAST_TIMESTEP - steps, 0)
        return np.arange(steps + 1) + np.rint(room * np.sin(np.linspace(0, math.pi / 2, steps + 1)))

    def muon_kernels(self, unet: "Denoiser") -> list["nn.Parameter"]:
        to_pixels = ("draw.weight", "out.weight")
        return [each for name, each in unet.named_parameters() if each.ndim == 4 and name not in to_pixels]
