"""The semantic encoder and the conditional ADM U-Net, as diffusers models. `Shapes` explains their arguments.

With `original`, both have exactly the layers of Preechakul et al. That argument is a part of their stored configs.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from diffusers.configuration_utils import ConfigMixin, register_to_config
from diffusers.models.embeddings import get_timestep_embedding
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor, nn

from naim_ray.autoencoder.architecture.blocks import Residual, Stages, conv, norm, zeroed
from naim_ray.autoencoder.architecture.denoiser import Denoiser, Guide

SKETCH_PATCH = 4
SKETCH_SIDE = 32
"""A sketch is drawn at no more than this many pixels a side, and enlarged."""


class Encoder(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """A network that maps signals [n, 3, size, size] to codes [n, code_size]."""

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
        # The paper averages over positions. Keeping them lets the code depend linearly on the pixels.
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
    """A network that maps codes to a feature map and a picture. It never sees the noisy input, so it must use them."""

    def __init__(self, size: int, code_size: int, width: int) -> None:
        super().__init__()
        self.shape = (side := min(size, SKETCH_SIDE) // SKETCH_PATCH, side, width)
        features = 4 * width
        self.hidden = nn.Linear(code_size, features)
        self.lay_out = nn.Linear(features, side**2 * width)
        self.blend = Residual(width, width, None)
        self.draw = zeroed(nn.Conv2d(width, 3 * SKETCH_PATCH**2, 1))

    def forward(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        # The pixels of an edge that moves with the code are a sum of sines of it, which SiLU is slow to learn.
        with torch.autocast(codes.device.type, enabled=False):
            ramps, waves = self.hidden(codes).chunk(2, dim=1)
            features = torch.cat([F.silu(ramps), waves.sin()], dim=1)
        layout = self.blend(self.lay_out(features).unflatten(1, self.shape).permute(0, 3, 1, 2), None)
        return layout, F.pixel_shuffle(self.draw(layout), SKETCH_PATCH).float()


def _enlarge(maps: Tensor, side: int) -> Tensor:
    return maps if maps.shape[-1] == side else F.interpolate(maps, size=(side, side), mode="bilinear")


class UNet(Denoiser):
    """The ADM U-Net, conditioned on the code in every residual block."""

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
        self.set_up(size, code_size, spread=1.0 if original else 0.5)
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
            for skip_width in [*[widths[level]] * blocks, widths[max(level - 1, 0)]]:
                stage = stages.plain(width + skip_width, widths[level], size // patch >> level)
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
        """Predict the velocity of `noisy` [n, 3, size, size] at `timesteps` [n], or its noise without a sketcher."""
        waves = get_timestep_embedding(timesteps, self.width, flip_sin_to_cos=True, downscale_freq_shift=0)
        condition = (self.time(waves), guide.codes)
        h = self.stem(F.pixel_unshuffle(noisy, self.patch))
        skips = [h + guide.layouts[0].to(h.dtype)]
        for stage in self.down:
            skips.append(stage(skips[-1], condition))
        h = self.middle(skips[-1], condition)
        for stage in self.up:
            h = stage(torch.cat([h, skips.pop()], dim=1), condition)
        out = F.pixel_shuffle(self.out(h), self.patch).float()
        # The fourth channel passes each noisy pixel on directly, since patch features cannot hold all the noise.
        return out if self.sketcher is None else out[:, :3].addcmul(out[:, 3:], noisy)
