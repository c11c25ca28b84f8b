"""A U-Net without group norms, which on a CPU cost as much as the convolutions.

Each residual branch starts at zero instead. Only the code's embedding and the last feature map are normalised, which
bounds the response to a code or a picture unlike any in training.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from diffusers.configuration_utils import register_to_config
from diffusers.models.embeddings import get_timestep_embedding
from torch import Tensor, nn

from naim_ray.autoencoder.architecture.blocks import Attention, Stage, conv, zeroed
from naim_ray.autoencoder.architecture.denoiser import Denoiser, Guide

_TIME_FEATURES = 64


class _Block(nn.Module):
    """A residual block, whose inner features are scaled and shifted by the condition, if it has one."""

    def __init__(self, width: int, embed_width: int | None = None) -> None:
        super().__init__()
        self.conv_in, self.conv_out = conv(width, width), zeroed(conv(width, width))
        nn.init.kaiming_normal_(self.conv_in.weight)
        if embed_width:
            self.modulate = zeroed(nn.Linear(embed_width, 2 * width))

    def forward(self, x: Tensor, condition: Tensor | None = None) -> Tensor:
        h = self.conv_in(x)
        if condition is not None:
            scale, shift = self.modulate(condition)[:, :, None, None].chunk(2, dim=1)
            h = shift.addcmul(h, 1 + scale)
        return x + self.conv_out(F.silu(h))


def _enlargers(widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.ConvTranspose2d(deeper, width, 2, 2) for width, deeper in pairwise(widths))


def _rms_norm(features: Tensor) -> Tensor:
    """Scale the features to a root mean square of 1 over the channels."""
    return features * features.square().mean(dim=1, keepdim=True).add(1e-6).rsqrt()


class LeanUNet(Denoiser):
    """A denoiser that draws its sketch at full size, and gives each level the sketch's features of that size."""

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
    ) -> None:
        super().__init__()
        self.set_up(size, code_size)
        self.patch, sides = patch, [size // patch >> level for level in range(len(widths))]
        self.least_side = sides[-1]
        self.embed = nn.Sequential(
            nn.Linear(code_size, 2 * embed_width), nn.SiLU(), nn.Linear(2 * embed_width, embed_width)
        )
        self.lay_out = nn.Linear(embed_width, sides[-1] ** 2 * widths[-1])
        self.sketch_blocks = nn.ModuleList(_Block(width) for width in widths[1:])
        self.sketch_enlargers = _enlargers(widths)
        self.draw = zeroed(conv(widths[0], 3 * patch**2))

        def stages() -> nn.ModuleList:
            levels = nn.ModuleList()
            for width, side in zip(widths, sides, strict=True):
                stage = Stage(_Block(width, embed_width) for _ in range(blocks))
                if side in attention:
                    stage.append(Attention(width))
                levels.append(stage)
            return levels

        self.time = nn.Sequential(
            nn.Linear(_TIME_FEATURES, embed_width), nn.SiLU(), nn.Linear(embed_width, embed_width)
        )
        self.stem = conv(3 * patch**2, widths[0])
        self.down, self.up, self.enlargers = stages(), stages(), _enlargers(widths)
        self.reducers = nn.ModuleList(nn.Conv2d(width, deeper, 2, 2) for width, deeper in pairwise(widths))
        self.out = zeroed(conv(widths[0], 4 * patch**2))

    def guide(self, codes: Tensor) -> Guide:
        embedding = _rms_norm(self.embed((codes - self.code_mean) / self.code_scale))
        h = self.lay_out(embedding).unflatten(1, (self.least_side, self.least_side, -1)).permute(0, 3, 1, 2)
        layouts = []
        for level in reversed(range(len(self.sketch_blocks))):
            layouts.append(self.sketch_blocks[level](h))
            h = self.sketch_enlargers[level](layouts[-1])
        sketch = F.pixel_shuffle(self.draw(F.silu(h)), self.patch).float()
        return Guide(embedding, (h, *layouts[::-1]), sketch)

    def forward(self, noisy: Tensor, timesteps: Tensor, guide: Guide) -> Tensor:
        """Predict the velocity of `noisy` [n, 3, size, size] at `timesteps` [n]."""
        condition = F.silu(self.time(get_timestep_embedding(timesteps, _TIME_FEATURES)) + guide.codes)
        h, skips = self.stem(F.pixel_unshuffle(noisy, self.patch)), []
        for level, stage in enumerate(self.down):
            h = stage((self.reducers[level - 1](h) if level else h) + guide.layouts[level], condition)
            skips.append(h)
        h = self.up[-1](h, condition)
        for level in reversed(range(len(self.enlargers))):
            h = self.up[level](self.enlargers[level](h) + skips[level], condition)
        out = F.pixel_shuffle(self.out(_rms_norm(h)), self.patch).float()
        return out[:, :3].addcmul(out[:, 3:], noisy)  # the fourth channel lets each noisy pixel through
