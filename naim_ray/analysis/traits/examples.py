"""Choosing the real photos that illustrate a score: pairs that are alike except in it, and a series along it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from naim_ray.analysis.traits.overlays import with_region
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.bundle.traits import TraitPictures
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.encoders.folder import AutoencoderInfo

_PAIRS, _RISING_COUNT, _SIDE = 6, 6, 288
_CLEARLY, _MOST_HIGH = 0.7, 300
"""A photo clearly shows a trait if it lies this share of the way from the mean score to the highest ones."""
_HELD = 0.5
"""A standard deviation of another trait counts as this share of the codes' whole spread."""


@dataclass(frozen=True)
class Examples:
    """A score's example photos, as indices into `DistinctPhotos`."""

    present: np.ndarray
    """Photos that score high, whether or not they suit the score's name."""
    absent: np.ndarray
    """For each photo in `present`, a like photo that scores low."""
    rising: np.ndarray
    """Photos from a low score to a high one, which are as alike as possible otherwise."""

    @classmethod
    def of(cls, photos: DistinctPhotos, score: np.ndarray, others: np.ndarray) -> "Examples":
        """Choose the pairs that differ most in the `score` [photos] for how little their codes differ.

        The scores of the `others` [photos, t] count in that difference too, since those traits should be held fixed.
        """
        own = (score - score.mean()) / (score.std() or 1)
        order = np.argsort(own, kind="stable")
        top, bottom = (own[order[end]].mean() for end in (slice(-2 * _PAIRS, None), slice(2 * _PAIRS)))
        high_ones = order[::-1][: np.clip(np.sum(own > _CLEARLY * top), _PAIRS, _MOST_HIGH)]
        low_ones = order[: max(np.sum(own < min(_CLEARLY * bottom / 2, np.median(own))), _PAIRS)]
        held = _HELD * photos.codes.var(axis=0).sum() ** 0.5 * others / others.std(axis=0).clip(1e-9)
        codes = np.c_[photos.codes, held]
        costs = cdist(codes[high_ones], codes[low_ones], "sqeuclidean")
        costs /= own[high_ones, None] - own[low_ones] + 1e-6
        pairs = []
        for _ in range(_PAIRS):
            pairs.append(best := np.unravel_index(costs.argmin(), costs.shape))
            costs[best[0]], costs[:, best[1]] = np.inf, np.inf
        present, absent = high_ones[np.array(pairs)[:, 0]], low_ones[np.array(pairs)[:, 1]]
        residual = codes - np.outer(own, own @ codes / len(own))
        residual /= np.sqrt(residual.var(axis=0).sum()) or 1
        levels = np.linspace(np.quantile(own, 0.03), np.quantile(own, 0.995), _RISING_COUNT)
        unlike = np.square(residual - residual[present].mean(axis=0)).sum(axis=1)
        off = np.square((own - levels[:, None]) / (levels[1] - levels[0] or 1))
        rising = linear_sum_assignment(unlike + 8 * off)[1]
        return cls(present, absent, rising[np.argsort(own[rising], kind="stable")])

    def pictures(
        self, photos: DistinctPhotos, info: AutoencoderInfo, region: Callable[[np.ndarray], np.ndarray] | None
    ) -> TraitPictures:
        """Return the photos as JPEG files. `region` turns the encoder's picture into a map to outline, if given."""
        config = photos.images.table.config

        def drawn(places: np.ndarray, marked: bool = False) -> list[bytes]:
            files = []
            for content in photos.contents(places):
                image = (photo := WholePhoto.of(content, config, info.crop, _SIDE)).image
                if marked and region:
                    image = with_region(photo, region(info.picture(content, config)[0]))
                files.append(to_jpeg(image))
            return files

        return {
            "present": drawn(self.present, True),
            "absent": drawn(self.absent),
            "rising": drawn(self.rising),
        }
