"""An affine map that takes named attributes out of the image code before the additive model sees it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.data.blocks import Block


@dataclass(frozen=True)
class Eraser:
    mean: np.ndarray
    """The mean code [d]."""
    read: np.ndarray
    """The weights [d, r] that measure how much of each erased component a code holds."""
    write: np.ndarray
    """The direction [r, d] of each erased component."""

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(codes - (codes - self.mean) @ self.read @ self.write, dtype=np.float32)


def erased(codes: Codes, blocks: Iterable[Block], eraser: Eraser | None) -> Codes:
    """Return the codes, with the eraser applied to those of photos."""
    if eraser is None:
        return codes
    photos = {block.name for block in blocks if block.is_photo}
    return {name: eraser(np.asarray(each)) if name in photos else each for name, each in codes.items()}
