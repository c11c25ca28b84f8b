"""The layers of the ADM U-Net (Dhariwal and Nichol), conditioned as in Preechakul et al."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import torch.nn.functional as F
from torch import Tensor, nn

Condition = tuple[Tensor, Tensor]
"""The time embedding [n, embed_width] and the code [n, code_size], both after SiLU."""

Layer = TypeVar("Layer", bound=nn.Module)


def norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(math.gcd(32, width), width)


def conv(width_in: int, width_out: int) -> nn.Conv2d:
    return nn.Conv2d(width_in, width_out, 3, padding=1)


def zeroed(layer: Layer) -> Layer:
    """Set the layer's weights to zero, so that a residual branch which ends in it starts as the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Residual(nn.Module):
    """A residual block. Without `condition_widths` it has one convolution, as in the paper's encoder."""

    def __init__(
        self,
        width_in: int,
        width_out: int,
        condition_widths: tuple[int, int] | None,
        resample: Literal["up", "down"] | None = None,
    ) -> None:
        super().__init__()
        self.resample = resample
        self.norm_in = norm(width_in)
        self.conv_in = conv(width_in, width_out)
        if condition_widths:
            self.from_time = nn.Linear(condition_widths[0], 2 * width_out)
            self.from_code = nn.Linear(condition_widths[1], width_out)
            self.norm_out = norm(width_out)
            self.conv_out = zeroed(conv(width_out, width_out))
        self.skip = nn.Identity() if width_in == width_out else nn.Conv2d(width_in, width_out, 1)

    def forward(self, x: Tensor, condition: Condition | None) -> Tensor:
        h = F.silu(self.norm_in(x))
        if self.resample == "down":
            h, x = F.avg_pool2d(h, 2), F.avg_pool2d(x, 2)
        elif self.resample == "up":
            h, x = F.interpolate(h, scale_factor=2.0), F.interpolate(x, scale_factor=2.0)
        h = self.conv_in(h)
        if condition is not None:
            scale, shift = self.from_time(condition[0])[:, :, None, None].chunk(2, dim=1)
            gain = 1 + self.from_code(condition[1])[:, :, None, None]
            # (h·(1 + s_t) + b_t)·(1 + s_z), multiplied out so that the feature map is read once
            h = self.conv_out(F.silu((shift * gain).addcmul(self.norm_out(h), (1 + scale) * gain)))
        return self.skip(x) + h


class Attention(nn.Module):
    def __init__(self, width: int, one_head: bool = False) -> None:
        super().__init__()
        self.heads = (
            1 if one_head or width % 64 else width // 64
        )  # 64 channels fit the fused attention kernels
        self.norm = norm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor, condition: Condition | None) -> Tensor:
        tokens = self.norm(x).flatten(2).transpose(1, 2)  # [n, side², width]
        query, key, value = self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return x + self.project(mixed).transpose(1, 2).unflatten(2, x.shape[2:])


class Stage(nn.ModuleList):
    """Layers that run in turn. The U-Net has a skip connection for each stage on its way down."""

    def forward(self, x: Tensor, condition: Condition | Tensor | None) -> Tensor:
        for layer in self:
            x = layer(x, condition)
        return x


@dataclass(frozen=True)
class Stages:
    """A builder of the stages that the encoder and the U-Net have in common."""

    attention: Sequence[int]
    original: bool
    condition_widths: tuple[int, int] | None = None

    def plain(self, width_in: int, width_out: int, side: int) -> Stage:
        stage = Stage([Residual(width_in, width_out, self.condition_widths)])
        if side in self.attention:
            stage.append(Attention(width_out, self.original))
        return stage

    def down(self, widths: Sequence[int], blocks: int, side: int) -> nn.ModuleList:
        stages = nn.ModuleList()
        width = widths[0]
        for level, level_width in enumerate(widths):
            if level:
                stages.append(Stage([Residual(width, width, self.condition_widths, "down")]))
            for _ in range(blocks):
                stages.append(self.plain(width, level_width, side >> level))
                width = level_width
        return stages

    def middle(self, width: int) -> Stage:
        stage = Stage([Residual(width, width, self.condition_widths)])
        if self.original or self.attention:
            stage.extend([Attention(width, self.original), Residual(width, width, self.condition_widths)])
        return stage
