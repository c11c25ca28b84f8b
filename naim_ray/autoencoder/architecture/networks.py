"""Building a recipe's networks, and choosing the precision in which they run."""

from typing import TYPE_CHECKING

import torch

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.designs.design import Design
from naim_ray.autoencoder.designs.registry import design_named
from naim_ray.cuda import cpu_has_bf16

if TYPE_CHECKING:
    from naim_ray.autoencoder.config import Shapes


def build_networks(shapes: "Shapes") -> tuple[Encoder | None, Denoiser]:
    """Return the networks with fresh weights. A pretrained encoder exists only as ONNX, and is None here."""
    design = design_named(shapes.design)
    unet = design.build_denoiser(shapes)  # the order fixes the weights that a seed gives
    if shapes.frozen_encoder or design.needs_pretrained_encoder:
        return None, unet
    return design.build_encoder(shapes), unet


def half_precision(design: Design, device: torch.device) -> torch.dtype | None:
    """Return the type for autocast, or None for float32."""
    if device.type == "cuda":
        bf16 = "cuda" in design.bf16_devices and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if bf16 else torch.float16
    return torch.bfloat16 if cpu_has_bf16() and "cpu" in design.bf16_devices else None
