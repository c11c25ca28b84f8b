"""The linear or network part of a block's effect, and the scores through which lookup tables read the block."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.inputs import Dense, Matrix, present
from naim_ray.additive.rows import slices
from naim_ray.data.blocks import BlockKind


def _affine(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Apply a `layer` [out, in + 1], whose bias is last. One dot product per row rounds alike in any batch."""
    return np.vecdot(inputs[:, None, :], layer[:, :-1]) + layer[:, -1]


def network_at(
    layers: list[np.ndarray],
    hidden: np.ndarray,
    affine: Callable[[np.ndarray, np.ndarray], np.ndarray] = _affine,
) -> np.ndarray:
    """Return the output [n, k] of a ReLU network, whose inner layers have skip connections, for inputs [n, d]."""
    for depth, layer in enumerate(layers[:-1]):
        hidden = np.maximum(affine(hidden, layer), 0) + (hidden if depth else 0)
    return affine(hidden, layers[-1])


@dataclass
class BlockTerm:
    layers: list[np.ndarray]
    """Either one affine map [k, d + 1], or the layers of a network for `network_at`."""
    directions: np.ndarray
    """The affine maps [scores, d + 1] from a code to its scores."""
    kind: BlockKind = "image"

    @property
    def width(self) -> int:
        return int(self.layers[0].shape[1] - 1)

    def __call__(self, codes: Matrix) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the effect [n, k] of `layers`, and each score [n]. A row without a code has scores of NaN."""
        if not isinstance(codes, Dense):
            return codes @ self.layers[0][:, :-1].T + self.layers[0][:, -1], []
        effect = np.empty((len(codes), len(self.layers[-1])))
        scores = np.empty((len(codes), len(self.directions)))
        for rows in slices(len(codes), 256):
            hidden = np.ascontiguousarray(codes[rows], dtype=np.float64)
            scores[rows] = _affine(hidden, self.directions)
            effect[rows] = network_at(self.layers, hidden)
        effect[~present(codes)] = 0
        return effect, list(scores.T)
