"""Choosing the real photos that illustrate a trait."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from naim_ray.analysis.traits.overlays import with_region
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.bundle.traits import Readout, TraitPictures
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.encoders.folder import AutoencoderInfo

_SHOWN, _RISING_COUNT, _SIDE = 6, 6, 288
_LOW_SHARE = 0.25


@dataclass(frozen=True)
class Examples:
    """A trait's example photos, as indices into `DistinctPhotos`."""

    present: np.ndarray
    """The photos with the highest scores, whether or not they suit the trait's name."""
    absent: np.ndarray
    """For each photo in `present`, the most similar photo that scores low."""
    rising: np.ndarray
    """Photos from a low score to a high one, which are as alike as possible in the other traits."""

    @classmethod
    def of(cls, photos: DistinctPhotos, readout: Readout, trait: int) -> "Examples":
        scores = readout.linear(photos.codes)
        scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
        own, others = scores[:, trait], np.delete(scores, trait, axis=1)
        order = np.argsort(own, kind="stable")
        present, low = order[::-1][:_SHOWN], order[: max(_SHOWN, int(_LOW_SHARE * len(order)))]
        residual = photos.codes - np.outer(own, own @ photos.codes / len(own))
        residual /= np.sqrt(residual.var(axis=0).sum()) or 1
        absent = _assign(cdist(residual[present], residual[low], "sqeuclidean"), low)
        levels = np.linspace(np.quantile(own, 0.03), np.quantile(own, 0.995), _RISING_COUNT)
        distance = np.square(residual - residual[present].mean(axis=0)).sum(axis=1)
        unlike = np.square(others).sum(axis=1) / 2 + distance
        off = np.square((own - levels[:, None]) / (levels[1] - levels[0] or 1))
        rising = _assign(unlike + 8 * off, np.arange(len(own)))
        return cls(present, absent, rising[np.argsort(own[rising], kind="stable")])

    def pictures(
        self, photos: DistinctPhotos, info: AutoencoderInfo, region: Callable[[np.ndarray], np.ndarray]
    ) -> TraitPictures:
        """Return the photos as JPEG files. `region` turns the encoder's picture into a map of the trait's score."""
        config = photos.images.table.config

        def drawn(places: np.ndarray, marked: bool = False) -> list[bytes]:
            files = []
            for content in photos.contents(places):
                photo = WholePhoto.of(content, config, info.crop, _SIDE)
                image = (
                    with_region(photo, region(info.picture(content, config)[0])) if marked else photo.image
                )
                files.append(to_jpeg(image))
            return files

        return {
            "present": drawn(self.present, True),
            "absent": drawn(self.absent),
            "rising": drawn(self.rising),
        }


def _assign(costs: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return one of the `places` for each row of `costs`, at the least total cost and with none used twice."""
    return np.asarray(places[linear_sum_assignment(costs)[1]])
