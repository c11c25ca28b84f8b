"""The interface of a decoder's network, as training and sampling use it."""

from typing import NamedTuple

import torch
from diffusers.configuration_utils import ConfigMixin
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor


class Guide(NamedTuple):
    """Everything that the U-Net computes from the codes. It is the same at every noise level, so it is made once."""

    codes: Tensor
    layouts: tuple[Tensor, ...]
    """Feature maps [n, width, side, side], which are added to the U-Net's levels from the first on."""
    sketch: Tensor
    """The picture [n, 3, size, size] as predicted from the code alone. Diffusion adds the rest."""


class Denoiser(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """A network that denoises a picture's detail, which is (signal − sketch) / spread.

    A signal is a picture scaled to [-1, 1]. A design without a sketch has a spread of 1, so its detail is the signal.
    """

    spread: Tensor
    """A moving average of the root mean square of signal − sketch during training."""
    code_mean: Tensor
    code_scale: Tensor
    """`code_mean` and `code_scale` standardise a pretrained encoder's codes."""

    def set_up(self, size: int, code_size: int, spread: float = 0.5) -> None:
        self.size = size
        self.register_buffer("spread", torch.tensor(spread))
        self.register_buffer("code_mean", torch.zeros(code_size))
        self.register_buffer("code_scale", torch.ones(code_size))

    def guide(self, codes: Tensor) -> Guide:
        raise NotImplementedError

    def detail(self, signal: Tensor, guide: Guide) -> Tensor:
        return (signal - guide.sketch.detach()) / self.spread
