"""What training and sampling need of a decoder's network."""

from typing import NamedTuple

import torch
from diffusers.configuration_utils import ConfigMixin
from diffusers.models.modeling_utils import ModelMixin
from torch import Tensor


class Guide(NamedTuple):
    """All that the U-Net takes from the codes. It is the same at every noise level, so it is made once."""

    codes: Tensor
    layouts: tuple[Tensor, ...]
    """[n, width, side, side], added to the U-Net's levels from the first on."""
    sketch: Tensor
    """[n, 3, size, size], the picture as far as the code alone tells it. Diffusion adds the rest."""


class Denoiser(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """The denoiser of a picture's detail: (signal − sketch) / spread.

    The original has no sketch and a spread of 1, so its detail is the signal itself.
    """

    spread: Tensor
    """The root mean square of signal − sketch, followed during training."""
    code_mean: Tensor
    code_scale: Tensor
    """With `code_mean`, what brings a pretrained encoder's codes to unit scale."""

    def set_up(self, size: int, code_size: int, original: bool) -> None:
        self.size, self.original = size, original
        self.register_buffer("spread", torch.tensor(1.0 if original else 0.5))
        self.register_buffer("code_mean", torch.zeros(code_size))
        self.register_buffer("code_scale", torch.ones(code_size))

    def guide(self, codes: Tensor) -> Guide:
        raise NotImplementedError

    def detail(self, signal: Tensor, guide: Guide) -> Tensor:
        return (signal - guide.sketch.detach()) / self.spread
