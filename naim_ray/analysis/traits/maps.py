"""Maps that show which parts of a picture a score of its code comes from.

If the code ends in the mean of the encoder's patches, the network's part of the score is regressed on that mean, over
the model's reference codes. That regression is a sum over the patches, so each patch has an exact part of it. Averaging
the picture with a mirrored and a shifted copy makes the grid finer. For the code's measurements, and for any other
encoder, overlapping windows of the picture are painted over, one at a time.
"""

import functools
from collections.abc import Callable

import numpy as np
from PIL import Image

from naim_ray.encoders.patches import PatchEncoder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.stats.ridge import CodeRidge

SIDE = 36
"""The number of cells along a side of a map."""
_PENALTY, _SLOPE_CODES = 0.1, 32
_STEPS = 8
"""A side of the picture is divided into this many steps, and a painted window is two steps wide."""

Score = Callable[[np.ndarray], np.ndarray]
"""A function from codes [n, d] to scores [n, 1]."""


@functools.lru_cache(maxsize=2)
def _patch_encoder(encoder: OnnxEncoder) -> PatchEncoder | None:
    return PatchEncoder.of(encoder.folder, encoder.threads)


def _finer(grid: np.ndarray, shift: float = 0) -> np.ndarray:
    """Resample a grid to [SIDE, SIDE], reading it `shift` cells further down and to the right."""
    padded = Image.fromarray(np.pad(grid, 1, "edge").astype(np.float32))
    box = (1 + shift, 1 + shift, len(grid) + 1 + shift, len(grid) + 1 + shift)
    return np.asarray(padded.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box))


def _by_covering(score: Callable[[np.ndarray], np.ndarray], picture: np.ndarray) -> np.ndarray:
    """Return a map of what a `score` [n] of pictures loses when each window is painted over."""
    edges, windows = np.linspace(0, len(picture), _STEPS + 1).round().astype(int), _STEPS - 1
    covered, paint = np.repeat(picture[None], windows**2 + 1, axis=0), np.median(picture, axis=(0, 1))
    for index, (row, column) in enumerate(np.ndindex(windows, windows), 1):
        covered[index, edges[row] : edges[row + 2], edges[column] : edges[column + 2]] = paint
    found = score(covered)
    lost = np.pad((found[0] - found[1:]).reshape(windows, windows), 1, "edge")
    cells = (lost[1:, 1:] + lost[1:, :-1] + lost[:-1, 1:] + lost[:-1, :-1]) / 4
    return _finer(cells * _STEPS**2 / 4)


class Mapper:
    def __init__(self, encoder: OnnxEncoder, reference_codes: np.ndarray) -> None:
        self._encoder, self._codes, self._patches = encoder, reference_codes, _patch_encoder(encoder)
        self._measured = len(encoder.info.measurements)

    @functools.cached_property
    def _ridge(self) -> CodeRidge:
        assert self._patches is not None
        return CodeRidge(self._codes[:, -self._patches.width :])

    def _slopes(self, score: Score) -> np.ndarray:
        """Return the score's mean slope [measurements] in each measurement, over some of the reference codes."""
        codes, slopes = self._codes[:_SLOPE_CODES], np.zeros(self._measured)
        for entry, spread in enumerate(self._codes[:, : self._measured].std(axis=0) + 1e-6):
            step = spread * np.eye(1, codes.shape[1], entry, np.float32)
            slopes[entry] = np.mean(score(codes + step) - score(codes - step)) / (2 * spread)
        return slopes

    @functools.cached_property
    def _measure(self) -> Callable[[np.ndarray], np.ndarray]:
        from naim_ray.encoders.measuring import Measurer

        info = self._encoder.info
        return Measurer(info.size, info.measurements, info.measurement_scale)

    def of(self, score: Score) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from the encoder's picture to a map [SIDE, SIDE] of the score.

        The map's mean is close to the picture's score minus the average score.
        """
        if self._patches is None:
            return functools.partial(
                _by_covering, lambda pictures: score(self._encoder.encode(pictures))[:, 0]
            )
        slopes = self._slopes(score)
        rest = score(self._codes) - self._codes[:, : self._measured] @ slopes[:, None]
        weights = self._ridge.weights(rest, _PENALTY)[:, 0]
        weights[-1] -= self._codes[:, : self._measured].mean(axis=0) @ slopes
        return functools.partial(self._by_parts, np.r_[slopes, weights])

    def _by_parts(self, weights: np.ndarray, picture: np.ndarray) -> np.ndarray:
        def of_patches(view: np.ndarray) -> np.ndarray:
            assert self._patches is not None
            return np.asarray(self._patches(view) @ weights[self._measured : -1] + weights[-1])

        def of_measurements(pictures: np.ndarray) -> np.ndarray:
            return np.asarray(self._measure(pictures) @ weights[: self._measured])

        plain = of_patches(picture)
        half = len(picture) // len(plain) // 2
        moved = np.pad(picture, ((half, 0), (half, 0), (0, 0)), "reflect")[: len(picture), : len(picture)]
        views = _finer(plain), _finer(of_patches(picture[:, ::-1])[:, ::-1]), _finer(of_patches(moved), 0.5)
        cells = np.mean(views, axis=0)
        if self._measured:
            located = _by_covering(of_measurements, picture)
            cells += located - located.mean() + of_measurements(picture[None])
        return np.asarray(cells)
