"""Finding an edit of the pixels that changes one trait, so that a model's response to that trait can be tested.

A trait that goes with the scores may only come along with their real cause. So several edits are tried on a few photos,
and the one that moves their codes most nearly as the trait does is chosen. The audited model has no part in the choice.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from naim_ray.analysis.traits.maps import Mapper
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.data.images.edits import KINDS, Change, EditedImages, PixelEdit
from naim_ray.data.images.whole import WholePhoto
from naim_ray.encoders.runtime import OnnxEncoder

_TRIED, _DONORS, _AVERAGED = 12, 8, 150
_TONE_SIDE, _PATCH_SIDE = 128, 512
_STRONG = 0.5
"""An edit covers the places where the trait shows at least this share as strongly as where it shows most."""
_LEAST_MOVE, _LEAST_COSINE = 0.4, 0.4
"""An edit must move the trait by this much, and the codes in a direction with this cosine to the trait's own."""


@dataclass(frozen=True)
class ToneShift:
    """Gives each place in a photo the mean and the spread of colour that it has in other photos."""

    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def between(cls, low: np.ndarray, high: np.ndarray) -> "ToneShift":
        """Learn the shift from the pictures `low` to the pictures `high`, where those two differ most."""
        means = [each.mean(axis=0, dtype=np.float32) for each in (low, high)]
        spreads = [each.std(axis=0, dtype=np.float32) + 1 for each in (low, high)]
        strength = np.linalg.norm((means[1] - means[0]) / (spreads[0] + spreads[1]), axis=2, keepdims=True)
        strength = ndimage.uniform_filter(strength, (3, 3, 1))
        share = np.clip(3 * (strength / (_STRONG * strength.max() + 1e-9) - 2 / 3), 0, 1)
        gain = 1 + share * (spreads[1] / spreads[0] - 1)
        return cls(gain, means[0] + share * (means[1] - means[0]) - gain * means[0])

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.gain.tobytes() + self.offset.tobytes()).hexdigest()

    def __call__(self, image: Image.Image) -> Image.Image:
        def stretched(plane: np.ndarray) -> np.ndarray:
            return np.asarray(
                Image.fromarray(plane.astype(np.float32)).resize(image.size, Image.Resampling.BILINEAR)
            )

        planes = (
            np.asarray(plane) * stretched(self.gain[..., at]) + stretched(self.offset[..., at])
            for at, plane in enumerate(image.split())
        )
        return Image.merge(
            "RGB", [Image.fromarray(np.rint(each.clip(0, 255)).astype(np.uint8)) for each in planes]
        )


@dataclass(frozen=True)
class Transplant:
    """Lays one of some cut-outs over a photo. Two transplants with as many cut-outs choose alike for one photo."""

    patches: list[PixelEdit]

    @property
    def fingerprint(self) -> str:
        return " ".join(each.fingerprint for each in self.patches)

    def __call__(self, image: Image.Image) -> Image.Image:
        return self.patches[zlib.crc32(image.tobytes()) % len(self.patches)](image)


@dataclass(frozen=True)
class TraitEdit:
    description: str
    after: Change
    before: Change | None = None
    """The control, if the edit has side effects that the photos before it must share."""
    adds: bool = True
    """Whether it is for photos that lack the trait, and not for those that have it."""


@dataclass(frozen=True)
class EditSearch:
    photos: DistinctPhotos
    encoder: OnnxEncoder
    score: Callable[[np.ndarray], np.ndarray]
    """A function from codes [n, d] to the trait's score [n], in the units of its effect."""
    has_it: np.ndarray
    """A mask of the photos that are high in the trait."""

    def _transplant(self, donors: np.ndarray, others: np.ndarray) -> TraitEdit:
        info, config = self.encoder.info, self.photos.images.table.config
        locate = Mapper(self.encoder, self.photos.codes).of(lambda codes: self.score(codes)[:, None])
        patches: tuple[list[PixelEdit], ...] = [], []
        for contents in zip(self.photos.contents(donors), self.photos.contents(others), strict=False):
            donor, other = (WholePhoto.of(each, config, info.crop, _PATCH_SIDE) for each in contents)
            cells = ndimage.gaussian_filter(locate(info.picture(contents[0], config)[0]), 1, mode="nearest")
            inside = cells - np.median(cells) >= _STRONG * (cells.max() - np.median(cells))
            soft = ndimage.gaussian_filter(
                ndimage.binary_dilation(inside, iterations=2) * 1.0, 0.7, mode="nearest"
            )
            alpha = Image.fromarray((255 * np.nan_to_num(donor.resample(soft)).clip(0, 1)).astype(np.uint8))
            for own, photo in zip(patches, (donor, other), strict=True):
                (patch := photo.image.resize(alpha.size)).putalpha(alpha)
                own.append(PixelEdit("", "overlay", overlay=patch))
        said = "Pasting in the part of another photo that shows it, beside the same part of a photo that does not"
        return TraitEdit(said, Transplant(patches[0]), Transplant(patches[1]))

    def _edits(self, high: np.ndarray, low: np.ndarray) -> Iterator[TraitEdit]:
        low_ones, high_ones = (
            self.photos.take(e[:_AVERAGED])[0].load(_TONE_SIDE, "whole") for e in (low, high)
        )
        said = "Giving the photos the average colours of those that show it, where those differ most"
        yield TraitEdit(said, ToneShift.between(low_ones, high_ones))
        yield self._transplant(high[:_DONORS], low[-_DONORS:])
        for edit in map(PixelEdit.named, KINDS):
            yield from (TraitEdit(edit.description, edit, adds=adds) for adds in (True, False))

    def _codes(self, which: np.ndarray, change: Change | None) -> np.ndarray:
        images, order = self.photos.take(which)
        if change is None:
            return np.asarray(self.photos.codes[which])
        info = self.encoder.info
        return np.asarray(
            self.encoder.encode(EditedImages(images, change, info.size).load(info.size, info.crop))[order]
        )

    def best(self) -> tuple[TraitEdit, float] | None:
        """Return the best edit and how far it moves the trait, or None if no edit is true to the trait."""
        codes, scores = self.photos.codes, self.score(self.photos.codes)
        having, low = np.flatnonzero(self.has_it), np.flatnonzero(~self.has_it)
        if min(len(having), len(low)) < _TRIED:
            return None
        high = having[np.argsort(-scores[having], kind="stable")]
        own = (scores - scores.mean()) @ codes
        found, highest = None, _LEAST_COSINE
        for edit in self._edits(high, low):
            tried, sign = (low[:_TRIED], 1) if edit.adds else (having[:_TRIED], -1)
            before, after = self._codes(tried, edit.before), self._codes(tried, edit.after)
            moved, step = (
                float(np.mean(self.score(after) - self.score(before))),
                (after - before).mean(axis=0),
            )
            cosine = sign * step @ own / (np.linalg.norm(step) * np.linalg.norm(own) + 1e-30)
            if sign * moved >= _LEAST_MOVE and cosine > highest:
                found, highest = (edit, moved), cosine
        return found
