"""The part of a block's effect that is no table, and the scores through which tables read the block."""

from dataclasses import dataclass

import numpy as np

from naim_ray.additive.inputs import Matrix
from naim_ray.additive.rows import slices
from naim_ray.data.blocks import BlockKind


def _affine(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """`layer` is [out, in + 1], bias last. One dot product a row, so that no digit depends on the batch."""
    return np.vecdot(inputs[:, None, :], layer[:, :-1]) + layer[:, -1]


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
        if not isinstance(codes, np.ndarray):
            return codes @ self.layers[0][:, :-1].T + self.layers[0][:, -1], []
        effect = np.empty((len(codes), len(self.layers[-1])))
        scores = np.empty((len(codes), len(self.directions)))
        for rows in slices(len(codes), 256):
            hidden = np.ascontiguousarray(codes[rows], dtype=np.float64)
            scores[rows] = _affine(hidden, self.directions)
            for depth, layer in enumerate(self.layers[:-1]):
                hidden = np.maximum(_affine(hidden, layer), 0) + (hidden if depth else 0)
            effect[rows] = _affine(hidden, self.layers[-1])
        effect[np.isnan(codes[:, 0])] = 0
        return effect, list(scores.T)
