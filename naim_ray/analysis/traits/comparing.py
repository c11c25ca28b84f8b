"""Comparing photos of one row: the differences between their effects, with intervals and the traits behind them.

A difference is uncertain for three reasons. The photo term's weights are estimates, so the term is treated as a ridge
regression whose prior gives the effect's observed variance. An effect changes with the framing of the photo, so each
photo is encoded again mirrored and slightly cropped. And a code shows a cause only in part, which no fit can tell from
noise, so an allowance is added for what it misses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np
from PIL import Image
from scipy.optimize import brentq

from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import REST
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

MOST_PHOTOS = 20
_Z = 1.96
_KEPT = 0.92
"""The share of each side that a small crop keeps."""
_UNSEEN = 0.75
"""The variance of what a code misses of a cause, as a share of the variance of what it reads inexactly."""


class Difference(TypedDict):
    """The first photo's effect minus another's, on the link scale, with its 95 % interval."""

    value: float
    low: float
    high: float


class Rival(TypedDict):
    name: str
    effect: float
    difference: Difference
    traits: dict[str, float]
    """Each trait's part of the difference, and the rest."""
    unfamiliar: bool


@dataclass(frozen=True)
class Comparison:
    name: str
    effect: float
    """The first photo's effect, which includes its pairs with columns if a row was given."""
    against: list[Rival]
    output: str | None


def _views(picture: np.ndarray) -> np.ndarray:
    """Return the picture, its mirror image, and a small crop from each of two opposite corners."""
    image, side = Image.fromarray(picture), len(picture)
    boxes = (0, 0, _KEPT * side, _KEPT * side), ((1 - _KEPT) * side, (1 - _KEPT) * side, side, side)
    crops = (np.asarray(image.resize(image.size, Image.Resampling.BICUBIC, box)) for box in boxes)
    return np.stack([picture, picture[:, ::-1], *crops])


class PhotoComparer:
    """Compares photos of the column that the model has in focus."""

    def __init__(self, model: Model, encoder: OnnxEncoder | None = None) -> None:
        self.model, self._encoder, self._term = model, encoder or model.encoder, model.photo_block.name
        if "statistics" not in model.additive.summary:
            raise InputError(
                "This model is from the first release, and lacks what an interval needs. Train it again."
            )
        assert model.reference is not None
        self._reference = model.reference

    def _erased(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(self.model.apply_eraser(codes)[self._term], float)

    @cached_property
    def _posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The codes' principal axes [d, d], and the posterior variance [d] of an output's weight along each."""
        codes, outputs = self._reference.codes, self.model.additive.outputs
        spectrum, axes = np.linalg.eigh(np.cov(self._erased(codes), rowvar=False))
        spectrum, effects = np.maximum(spectrum, 0), self.model.image_effect(codes)
        fitted = self.model.additive.summary["statistics"].get(self._term)
        if not fitted or not (variance := float(effects.var(axis=0).sum())):
            return axes, 0 * spectrum
        # The evidence is about the information times the effect's variance, less one for each degree of freedom.
        information = max(fitted["evidence"] + fitted["edf"], fitted["edf"], 1e-9) / variance

        def explained(log_prior: float) -> float:
            signal = np.exp(log_prior) * spectrum
            return float(signal @ (signal / (signal + 1 / information))) - variance / max(outputs - 1, 1)

        prior = np.exp(brentq(explained, *np.log(variance / spectrum.sum()) + np.array([-10, 40])))
        return axes, prior / (1 + prior * spectrum * information)

    def _unseen(self, codes: np.ndarray, output: int) -> np.ndarray:
        """Return the variance [n] of what the codes miss of the first photo's difference from each photo.

        The part of an effect that is a measurement, and that a trait accounts for, is exact. The allowance for the
        other part grows with the distance between two photos, as like photos also share what their codes miss.
        """
        known, measured = self._reference.codes, len(self.model.image_info.measurements)
        effects = self.model.image_effect(known)[:, output]
        design = np.c_[known[:, :measured], np.ones(len(known))]
        inexact = np.var(effects - design @ np.linalg.lstsq(design, effects)[0])
        explained = self.model.traits.findings["explained"].get(self._term, 1) if self.model.traits else 1
        distances = (
            np.square(codes - codes[0])[:, measured:].sum(axis=1) / known[:, measured:].var(axis=0).sum()
        )
        return np.asarray(_UNSEEN * max(inexact, (1 - explained) * effects.var()) * np.nan_to_num(distances))

    def __call__(
        self,
        names: Sequence[str],
        pictures: Sequence[np.ndarray],
        output: int = -1,
        x: np.ndarray | None = None,
    ) -> Comparison:
        """Compare the first of the encoder's `pictures` with each other one. `x` [1, columns] is their row."""
        if not 2 <= len(pictures) <= MOST_PHOTOS:
            raise InputError(f"A comparison takes 2 to {MOST_PHOTOS} photos, not {len(pictures)}.")
        model, seen = self.model, self._encoder.encode(np.concatenate(list(map(_views, pictures))))
        effects = (
            model.image_effect(seen) if x is None else model.image_part(x.repeat(len(seen), axis=0), seen)
        )
        effects, codes = effects[:, output].reshape(len(pictures), -1), seen[:: len(seen) // len(pictures)]
        framing = np.square(effects[:, 1:] - effects[:, :1]).mean(axis=1)
        axes, variances = self._posterior
        estimation = np.square((self._erased(codes[:1]) - self._erased(codes)) @ axes) @ variances
        half_widths = _Z * np.sqrt(estimation + framing[0] + framing + self._unseen(codes, output))
        parts, rivals = model.trait_parts(self._term, codes)[:, :-1, output], []
        for at, is_far in list(enumerate(self._reference.far(codes)))[1:]:
            value, by_trait = float(effects[0, 0] - effects[at, 0]), (parts[0] - parts[at]).tolist()
            rival: Rival = {
                "name": names[at],
                "effect": float(effects[at, 0]),
                "difference": {
                    "value": value,
                    "low": value - float(half_widths[at]),
                    "high": value + float(half_widths[at]),
                },
                "traits": dict(zip(model.trait_names(self._term), by_trait, strict=True))
                | {REST: value - sum(by_trait)},
                "unfamiliar": bool(is_far),
            }
            rivals.append(rival)
        return Comparison(
            names[0], float(effects[0, 0]), rivals, model.outputs[output] if model.outputs else None
        )
