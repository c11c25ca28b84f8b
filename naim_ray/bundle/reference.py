"""A sample of the training codes and photos. It belongs to a model's examples, and is never stored in the model."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from naim_ray.additive.inputs import Dense, present
from naim_ray.additive.rows import slices
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.sources import ImageColumn
from naim_ray.io.arrays import pack_files, unpack_files
from naim_ray.randomness import stream

MOST_CODES = 2000
PHOTO_SIZE = 128
COVERED = 0.99
_BLOCK = 2048
_ONE_IN = 20  # one photo in this many is a candidate in `matched_photos`
_SAME_CODE, _SAME_MEASUREMENTS = 1e-2, 1e-3
"""Two codes are of one photo within this share of the radius, or of their measurements' spread."""


def one_for_each_group(codes: Dense, groups: np.ndarray, seed: int) -> np.ndarray:
    """Return one row that has a code from each group, in random order."""
    usable = stream(seed, "reference").permutation(np.flatnonzero(present(codes)))
    return np.asarray(usable[np.sort(np.unique(groups[usable], return_index=True)[1])])


class _Neighbours:
    def __init__(self, among: np.ndarray, entries: slice) -> None:
        among, self._entries = among[:, entries], entries
        self._centre = among.mean(axis=0)
        self._among = among - self._centre
        self._squares = np.square(self._among).sum(axis=1)

    def __call__(self, codes: Dense) -> np.ndarray:
        """Return each code's distance [n] to its nearest neighbour."""
        distances = np.empty(len(codes), np.float32)
        for rows in slices(len(codes), _BLOCK):
            centred = (codes[rows][:, self._entries] - self._centre).astype(np.float32)
            nearest = (self._squares - 2 * centred @ self._among.T).argmin(axis=1)
            distances[rows] = np.linalg.norm(centred - self._among[nearest], axis=1)
        return distances


@dataclass(frozen=True)
class Reference:
    codes: np.ndarray
    """The sampled codes, float32 [m, d]."""
    radius: float
    """99 % of the real codes from other groups lie this near one of `codes`."""
    photos: list[bytes] = field(default_factory=list)
    """Small JPEGs for the first codes. They serve as similar photos, and as frames where there is no decoder."""
    measured: int = 0
    """The number of measurements with which a code begins. Distances leave them out.

    A measurement such as symmetry is not linear in a subject's position, so any straight path would seem to leave the
    data.
    """

    @staticmethod
    def choose(codes: Dense, groups: np.ndarray, seed: int, measured: int = 0) -> tuple[np.ndarray, float]:
        """Return the rows to keep, at most one for each group, and their radius."""
        rows = one_for_each_group(codes, groups, seed)
        kept = min(MOST_CODES, max(1, len(rows) * 4 // 5))
        others = rows[kept : kept + MOST_CODES]
        distances = (
            _Neighbours(codes[rows[:kept]], slice(measured, None))(codes[others]) if len(others) else [0.0]
        )
        return rows[:kept], float(np.quantile(distances, COVERED))

    @property
    def count(self) -> int:
        return len(self.codes)

    @cached_property
    def _nearest(self) -> _Neighbours:
        return _Neighbours(self.codes, slice(self.measured, None))

    def distances(self, codes: Dense) -> np.ndarray:
        """Return each code's distance [n] from the nearest sampled code, in radii."""
        return np.asarray(self._nearest(codes) / self.radius)

    def count_among(self, codes: Dense) -> int:
        """Return how many of the codes belong to photos in the sample.

        The measurements decide, if there are any. An int8 network's code differs between devices, and they do not.
        """
        if not self.measured:
            return int((self._nearest(codes) <= _SAME_CODE * self.radius).sum())
        spread = np.sqrt(self.codes[:, : self.measured].var(axis=0).sum())
        return int(
            (_Neighbours(self.codes, slice(self.measured))(codes) <= _SAME_MEASUREMENTS * spread).sum()
        )

    def far(self, codes: np.ndarray) -> np.ndarray:
        """Return a mask of the codes [n, d] that lie farther from the training codes than real ones do."""
        return np.asarray(self._nearest(codes) > self.radius)

    def matched_photos(self, codes: np.ndarray, reading: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return a photo for each code, as uint8 [n, side, side, 3].

        It is the nearest among the photos whose `reading` is most like the code's own. The nearest of all photos would
        hardly change as the code moves along one attribute.
        """
        sampled = self.codes[: len(self.photos)]
        gaps = np.abs(reading(codes)[:, None] - reading(sampled))
        alike = np.argsort(gaps, kind="stable")[:, : math.ceil(len(sampled) / _ONE_IN)]
        index = (
            rows[np.square(sampled[rows] - code).sum(axis=1).argmin()]
            for code, rows in zip(codes, alike, strict=True)
        )
        photos = (Image.open(io.BytesIO(self.photos[each])) for each in index)
        return np.stack([np.asarray(each.resize((max(each.size),) * 2)) for each in photos])

    def to_arrays(self) -> dict[str, np.ndarray]:
        photos, ends = pack_files(self.photos)
        numbers = {"radius": np.array([self.radius]), "measured": np.array([self.measured])}
        return {"codes": self.codes, "photos": photos, "photo_ends": ends, **numbers}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Reference":
        photos = unpack_files(arrays["photos"], arrays["photo_ends"])
        return cls(arrays["codes"], float(arrays["radius"][0]), photos, int(arrays.get("measured", [0])[0]))


def build_reference(
    images: ImageColumn,
    codes: Dense,
    groups: np.ndarray,
    photos: int,
    crop: Crop = "square",
    measured: int = 0,
) -> Reference:
    """Sample the training rows' `images` and `codes`. The code of an unusable photo is NaN."""
    rows, radius = Reference.choose(codes, groups, images.table.config.seed, measured)
    shown = np.sort(rows[:photos])
    jpegs = images.take(shown).jpegs(PHOTO_SIZE, crop)
    return Reference(codes[np.concatenate([shown, rows[photos:]])], radius, jpegs, measured)
