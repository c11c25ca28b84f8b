"""Occlusion maps, with which the paper's Figure 13 compares paths: the effect of covering each part of a picture."""

import numpy as np

from naim_ray.bundle.model import Model

CELLS = 8


def occlusion(model: Model, picture: np.ndarray, output: int = -1) -> np.ndarray:
    """Return the image effect [CELLS, CELLS] that is lost when a cell is painted in the picture's median colour."""
    edges = np.linspace(0, len(picture), CELLS + 1).round().astype(int)
    covered = np.repeat(picture[None], CELLS**2 + 1, axis=0)
    for index, (row, column) in enumerate(np.ndindex(CELLS, CELLS), 1):
        cell = covered[index, edges[row] : edges[row + 1], edges[column] : edges[column + 1]]
        cell[:] = np.median(picture, axis=(0, 1))
    effect = model.image_effect(model.encoder.encode(covered))[:, output]
    return np.asarray(effect[0] - effect[1:]).reshape(CELLS, CELLS)
