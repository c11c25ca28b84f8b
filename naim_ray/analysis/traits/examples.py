"""Real photos that show a trait."""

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

SHOWN, RUNGS, SIDE = 6, 6, 288
_LOW_SHARE = 0.25


@dataclass(frozen=True)
class Examples:
    """Places among the distinct photos."""

    present: np.ndarray
    """The highest scores, whether or not they suit the name."""
    absent: np.ndarray
    """For each of those, the most similar photo that scores low."""
    rising: np.ndarray
    """From low to high, and as alike as can be in the other traits."""

    @classmethod
    def of(cls, photos: DistinctPhotos, readout: Readout, trait: int) -> "Examples":
        scores = readout.linear(photos.codes)
        scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
        own, others = scores[:, trait], np.delete(scores, trait, axis=1)
        order = np.argsort(own, kind="stable")
        present, low = order[::-1][:SHOWN], order[: max(SHOWN, int(_LOW_SHARE * len(order)))]
        apart = photos.codes - np.outer(own, own @ photos.codes / len(own))
        apart /= np.sqrt(apart.var(axis=0).sum()) or 1
        absent = _each_its_own(cdist(apart[present], apart[low], "sqeuclidean"), low)
        levels = np.linspace(np.quantile(own, 0.03), np.quantile(own, 0.995), RUNGS)
        unlike = np.square(others).sum(axis=1) / 2 + np.square(apart - apart[present].mean(axis=0)).sum(
            axis=1
        )
        off = np.square((own - levels[:, None]) / (levels[1] - levels[0] or 1))
        rising = _each_its_own(unlike + 8 * off, np.arange(len(own)))
        return cls(present, absent, rising[np.argsort(own[rising], kind="stable")])

    def pictures(
        self, photos: DistinctPhotos, info: AutoencoderInfo, region: Callable[[np.ndarray], np.ndarray]
    ) -> TraitPictures:
        """`region` maps the encoder's picture."""
        config = photos.images.table.config

        def drawn(places: np.ndarray, marked: bool = False) -> list[bytes]:
            files = []
            for content in photos.contents(places):
                photo = WholePhoto.of(content, config, info.crop, SIDE)
                files.append(
                    to_jpeg(
                        with_region(photo, region(info.picture(content, config)[0]))
                        if marked
                        else photo.image
                    )
                )
            return files

        return {
            "present": drawn(self.present, True),
            "absent": drawn(self.absent),
            "rising": drawn(self.rising),
        }


def _each_its_own(costs: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each row of `costs`, one of the `places`, and none twice."""
    return np.asarray(places[linear_sum_assignment(costs)[1]])
