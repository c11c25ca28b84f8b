"""The loss that makes a picture's code move in a straight line when the picture is shifted or tinted."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MAX_SHIFT = 0.375
"""The largest shift, in coordinates from -1 to 1. It is 3/16 of the picture's width."""
MAX_TINT = 0.4
"""The most that is added to a colour channel whose values run from -1 to 1."""
STRAIGHT_ENOUGH = 0.01


def curvature_loss(curvature: Tensor) -> Tensor:
    """Return a logarithmic loss, whose gradient is large for a nearly straight code and small for a curved one."""
    return (curvature / STRAIGHT_ENOUGH).log1p()


def draw_augmentations(count: int, kinds: Sequence[str], generator: torch.Generator) -> Tensor:
    """Return augmentations [count, 5], each a shift (x, y) or a tint (r, g, b).

    None is both, since the one that is easier to straighten would hide the other.
    """
    device = generator.device
    direction = torch.randn(count, 5, generator=generator, device=device)
    length = (1 + 3 * torch.rand(count, 1, generator=generator, device=device)) / 4
    shift, tint = F.normalize(direction[:, :2]) * MAX_SHIFT, F.normalize(direction[:, 2:]) * MAX_TINT
    for place, kind in enumerate(kinds):
        (tint if kind == "shift" else shift)[place :: len(kinds)] = 0
    return torch.cat([shift, tint], dim=1) * length


def augment(signal: Tensor, augmentations: Tensor) -> Tensor:
    side = signal.shape[-1]
    places = (2 * torch.arange(side, device=signal.device) + 1) / side - 1
    grid = (
        torch.stack(torch.meshgrid(places, places, indexing="xy"), dim=-1) - augmentations[:, None, None, :2]
    )
    # Pixels that enter the picture get the border's median colour. Repeating the edge would stretch objects on it.
    border = torch.cat([signal[:, :, 0], signal[:, :, -1], signal[..., 0], signal[..., -1]], dim=2)
    fill = border.sort(dim=2).values[:, :, 2 * side, None, None]
    moved = F.grid_sample(signal - fill, grid, align_corners=False) + fill
    return (moved + augmentations[:, 2:, None, None]).contiguous(memory_format=torch.channels_last)


def encode_with_curvature(encoder: nn.Module, signal: Tensor, augmentations: Tensor) -> tuple[Tensor, Tensor]:
    """Return the codes b [n, d] and their curvature ‖a − 2b + c‖ / ‖a − c‖ [n].

    a and c are the codes of the pictures after the negated augmentations and after the augmentations themselves.
    """
    before, after = augment(signal, -augmentations), augment(signal, augmentations)
    a, b, c = encoder(torch.cat([before, signal, after])).chunk(3)
    # A shift does not change a picture of one colour, so its ratio would hold only rounding errors.
    changed = (after - before).abs().amax(dim=(1, 2, 3)) > 0.02
    return b, changed * (a - 2 * b + c).norm(dim=1) / (a - c).norm(dim=1).clamp(min=1e-4)
