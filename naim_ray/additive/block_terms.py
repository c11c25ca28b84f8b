"""The part of a block's effect that is no table, and the scores through which tables read the block."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.inputs import Dense, Matrix, present
from naim_ray.additive.rows import slices
from naim_ray.data.blocks import BlockKind


def _affine(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """`layer` is [out, in + 1], bias last. One dot product a row, so that no digit depends on the batch."""
    return np.vecdot(inputs[:, None, :], layer[:, :-1]) + layer[:, -1]


def network_at(
    layers: list[np.ndarray],
    hidden: np.ndarray,
    affine: Callable[[np.ndarray, np.ndarray], np.ndarray] = _affine,
) -> np.ndarray:
    for depth, layer in enumerate(layers[:-1]):
        hidden = np.maximum(affine(hidden, layer), 0) + (hidden if depth else 0)
    return affine(hidden, layers[-1])


@dataclass
class BlockTerm:
    layers: list[np.ndarray]
    """One affine map to [k]; or the layers of a network, with skips around the inner ones."""
    directions: np.ndarray
    """[scores, d + 1]."""
    kind: BlockKind = "image"

    @property
    def width(self) -> int:
        return int(self.layers[0].shape[1] - 1)

    def __call__(self, codes: Matrix) -> tuple[np.ndarray, list[np.ndarray]]:
        """That part [n, k], and each score [n], which is NaN in a row that lacks the block."""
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
