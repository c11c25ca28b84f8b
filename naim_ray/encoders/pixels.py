"""Converts between pictures, uint8 [n, size, size, 3], and signals, float [n, 3, size, size] on [-1, 1]."""

import torch
import torch.nn.functional as F
from torch import Tensor


def to_signal(pictures: Tensor, size: int | None = None) -> Tensor:
    """Return the signal, resized to `size` if that is given. It is channels-last in memory, for faster convolutions."""
    signal = pictures.permute(0, 3, 1, 2).float() / 127.5 - 1
    if size is None or size == signal.shape[-1]:
        return signal
    return F.interpolate(signal, size=(size, size), mode="bicubic", antialias=True).clamp(-1, 1)


def to_pictures(signal: Tensor) -> Tensor:
    return ((signal.permute(0, 2, 3, 1) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8).contiguous()
