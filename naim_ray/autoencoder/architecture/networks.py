"""The semantic encoder and the conditional U-Net, as diffusers models. `Shapes` explains their settings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.embeddings import get_timestep_embedding
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from naim_ray.autoencoder.architecture.blocks import Residual, Stages, conv, norm, zeroed
from naim_ray.autoencoder.architecture.denoiser import Denoiser, Guide
from naim_ray.autoencoder.architecture.lean import LeanUNet

if TYPE_CHECKING:
    from naim_ray.autoencoder.config import Shapes

SKETCH_PATCH = 4
SKETCH_SIDE = 32
"""A sketch is drawn at no more than this many pixels a side, and enlarged."""


class Encoder(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """A signal [n, 3, size, size] to codes [n, code_size]."""

    @register_to_config
    def __init__(
        self,
        size: int,
        code_size: int,
        patch: int,
        widths: Sequence[int],
        blocks: int,
        attention: Sequence[int],
        original: bool,
    ) -> None:
        super().__init__()
        stages = Stages(attention if original else (), original)
        self.stem = conv(3, widths[0]) if original else nn.Conv2d(3, widths[0], patch, stride=patch)
        self.down = stages.down(widths, blocks, size // patch)
        self.middle = stages.middle(widths[-1])
        last_side = size // patch >> len(widths) - 1
        # The original averages over places. Keeping them leaves a linear route from pixels to the code.
        pool = [norm(widths[-1]), nn.SiLU(), nn.AdaptiveAvgPool2d(1)] if original else []
        self.pool = nn.Sequential(*pool, nn.Flatten())
        self.head = nn.Linear(widths[-1] * (1 if original else last_side**2), code_size)

    def forward(self, signal: Tensor) -> Tensor:
        h = self.stem(signal)
        for stage in (*self.down, self.middle):
            h = stage(h, None)
        # Straightening takes second differences of codes, which half precision would drown in rounding.
        with torch.autocast(h.device.type, enabled=False):
            return self.head(self.pool(h.float()))


class Sketcher(nn.Module):
    """Codes to a feature map and a picture, with no sight of the noisy input and so no way around them."""

    def __init__(self, size: int, code_size: int, width: int) -> None:
        super().__init__()
        self.shape = (side := min(size, SKETCH_SIDE) // SKETCH_PATCH, side, width)
        features = 4 * width
        self.hidden = nn.Linear(code_size, features)
        self.lay_out = nn.Linear(features, side**2 * width)
        self.blend = Residual(width, width, None)
        self.draw = zeroed(nn.Conv2d(width, 3 * SKETCH_PATCH**2, 1))

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        # An edge that moves along a straight code is a sum of waves in it, which SiLU alone is slow to learn.
        with torch.autocast(codes.device.type, enabled=False):
            ramps, waves = self.hidden(codes).chunk(2, dim=1)
            features = torch.cat([F.silu(ramps), waves.sin()], dim=1)
        layout = self.blend(self.lay_out(features).unflatten(1, self.shape).permute(0, 3, 1, 2), None)
        return layout, F.pixel_shuffle(self.draw(layout), SKETCH_PATCH).float()


def _enlarge(maps: Tensor, side: int) -> Tensor:
    return maps if maps.shape[-1] == side else F.interpolate(maps, size=(side, side), mode="bilinear")


class UNet(Denoiser):
    """The ADM U-Net, for an encoder that is trained with it."""

    @register_to_config
    def __init__(
        self,
        size: int,
        code_size: int,
        patch: int,
        widths: Sequence[int],
        blocks: int,
        attention: Sequence[int],
        embed_width: int,
        original: bool,
    ) -> None:
        super().__init__()
        self.set_up(size, code_size, original)
        self.patch, self.width = patch, widths[0]
        self.sketcher = None if original else Sketcher(size, code_size, widths[0])
        self.time = nn.Sequential(
            nn.Linear(widths[0], embed_width), nn.SiLU(), nn.Linear(embed_width, embed_width), nn.SiLU()
        )
        stages = Stages(attention, original, (embed_width, code_size))
        self.stem = conv(3 * patch**2, widths[0])
        self.down = stages.down(widths, blocks, size // patch)
        self.middle = stages.middle(widths[-1])
        self.up = nn.ModuleList()
        width = widths[-1]
        for level in reversed(range(len(widths))):
            for lateral in [*[widths[level]] * blocks, widths[max(level - 1, 0)]]:
                stage = stages.plain(width + lateral, widths[level], size // patch >> level)
                self.up.append(stage)
                width = widths[level]
            if level:
                stage.append(Residual(width, width, stages.condition_widths, "up"))
        outputs = 3 if original else 4
        self.out = nn.Sequential(norm(width), nn.SiLU(), zeroed(conv(width, outputs * patch**2)))

    def guide(self, codes: Tensor) -> Guide:
        codes = (codes - self.code_mean) / self.code_scale
        if self.sketcher is None:
            nothing = codes.new_zeros(len(codes), 1, 1, 1)
            return Guide(F.silu(codes), (nothing,), nothing)
        layout, sketch = self.sketcher(codes)
        return Guide(F.silu(codes), (_enlarge(layout, self.size // self.patch),), _enlarge(sketch, self.size))

    def forward(self, noisy: Tensor, timesteps: Tensor, guide: Guide) -> Tensor:
        """The velocity, or for the original the noise, in `noisy` [n, 3, size, size] at `timesteps` [n]."""
        waves = get_timestep_embedding(timesteps, self.width, flip_sin_to_cos=True, downscale_freq_shift=0)
        condition = (self.time(waves), guide.codes)
        h = self.stem(F.pixel_unshuffle(noisy, self.patch))
        laterals = [h + guide.layouts[0].to(h.dtype)]
        for stage in self.down:
            laterals.append(stage(laterals[-1], condition))
        h = self.middle(laterals[-1], condition)
        for stage in self.up:
            h = stage(torch.cat([h, laterals.pop()], dim=1), condition)
        out = F.pixel_shuffle(self.out(h), self.patch).float()
        # The fourth channel lets each noisy pixel through directly. Patches are too narrow a way for noise.
        return out if self.original else out[:, :3].addcmul(out[:, 3:], noisy)


def build_networks(shapes: "Shapes") -> tuple[Encoder | None, Denoiser]:
    """With fresh weights. A frozen encoder exists only as ONNX, and is none here."""
    common = {name: getattr(shapes, name) for name in ("code_size", "patch", "attention")}
    own = {name: getattr(shapes, name) for name in ("widths", "blocks", "embed_width")}
    if shapes.lean:
        return None, LeanUNet(size=shapes.frame_size, **own, **common)
    common["original"] = shapes.original
    unet = UNet(size=shapes.frame_size, **own, **common)
    if shapes.frozen_encoder:
        return None, unet
    return Encoder(
        size=shapes.size, widths=shapes.encoder_widths, blocks=shapes.encoder_blocks, **common
    ), unet


def half_precision(unet: Denoiser, device: torch.device) -> torch.dtype | None:
    """The type for autocast: fp16 for the original, as it was trained, and on older GPUs.

    On a CPU, bf16 pays only with instructions for it, and without group norms.
    """
    if device.type != "cuda":
        is_native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        return torch.bfloat16 if is_native and isinstance(unet, LeanUNet) else None
    bf16 = not unet.original and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if bf16 else torch.float16
