"""Explaining one photo: its effect and rank, its traits' parts, its map, and similar training photos."""

import functools
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from PIL import Image

from naim_ray.analysis.traits.maps import Mapper
from naim_ray.analysis.traits.overlays import with_heat
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import REST
from naim_ray.data.config import DataConfig
from naim_ray.data.images.whole import WholePhoto
from naim_ray.encoders.runtime import OnnxEncoder

SIDE, MAP_SIDE = 640, 48
_SIMILAR = 4
_CLEARLY_APART = 0.5
"""A similar photo is shown only if its effect differs by this many standard deviations of the effect."""
_LEAST_LOCATED = 0.75
"""A map is drawn only if its cells' standard deviation is this share of the photo's effect."""
MAP_GUIDE = "Red parts raise the effect more than the rest of this photo does, and blue parts lower it."
NO_MAP = "There is no map for this photo, because its effect comes from the photo as a whole and not from any part."
UNFAMILIAR = "This photo is unlike the training photos, so its effect is a guess."


class PhotoRecord(TypedDict):
    """The content of `photo.json`. Effects are on the link scale."""

    column: str
    output: str | None
    effect: float
    rank: float
    """The share of the training photos that have a lower effect."""
    traits: dict[str, float]
    """Each trait's part of the effect, and the rest. Together they add up to the effect."""
    map: list[list[float]]
    """Rows of cells over the whole photo, which add up to the effect. It is empty if the effect cannot be located."""
    unfamiliar: bool


@dataclass(frozen=True)
class PhotoExplanation:
    record: PhotoRecord
    photo: WholePhoto
    cells: np.ndarray | None
    """How far each cell of the encoder's square lies above the photo's usual cell, or None if none stands out."""
    higher: list[tuple[bytes, float]]
    """Similar training photos with a higher effect, as JPEG files with their effects."""
    lower: list[tuple[bytes, float]]

    @property
    def map_guide(self) -> str:
        return NO_MAP if self.cells is None else MAP_GUIDE

    def overlay(self, show_photo: bool = True) -> Image.Image:
        return with_heat(self.photo, np.zeros((1, 1)) if self.cells is None else self.cells, show_photo)


def _adding_up(photo: WholePhoto, cells: np.ndarray, effect: float) -> list[list[float]]:
    """Return the map over the whole photo, shifted so that it adds up to the effect.

    The part of the effect that the cells do not account for belongs to no place, so it is spread evenly. If it
    outweighs the located parts, the map is empty.
    """
    laid = photo.resample(cells, MAP_SIDE).astype(float)
    visible = laid[np.isfinite(laid)]
    if not len(visible) or abs(rest := effect - visible.mean()) > np.sqrt(np.square(visible).mean()):
        return []
    return list((np.nan_to_num(laid + rest) / len(visible)).tolist())


class PhotoExplainer:
    """Explains photos of the column that the model has in focus."""

    def __init__(self, model: Model, encoder: OnnxEncoder | None = None) -> None:
        self.model, self._encoder = model, encoder or model.encoder
        assert model.reference is not None
        self._reference = model.reference
        self._effects = model.image_effect(self._reference.codes)
        mapper = Mapper(self._encoder, self._reference.codes)
        self._map = functools.cache(
            lambda output: mapper.of(lambda codes: model.image_effect(codes)[:, [output]])
        )

    def _similar(self, code: np.ndarray, effect: float, output: int, sign: int) -> list[tuple[bytes, float]]:
        photos, effects = self._reference.photos, self._effects[:, output]
        apart = np.flatnonzero(sign * (effects[: len(photos)] - effect) > _CLEARLY_APART * effects.std())
        nearest = apart[np.argsort(np.square(self._reference.codes[apart] - code).sum(axis=1))[:_SIMILAR]]
        return [(photos[at], float(effects[at])) for at in nearest]

    def _rank(self, effect: float, output: int) -> float:
        """Return the share of the training photos that have a lower effect."""
        if isinstance(self._reference, CodeSummary):
            return self._reference.rank(effect, output)
        return float(np.mean(self._effects[:, output] < effect))

    def __call__(self, content: bytes, config: DataConfig, output: int = -1) -> PhotoExplanation:
        """Explain the photo whose image file holds the bytes `content`."""
        model, term = self.model, str(self.model.photo)
        picture = model.image_info.picture(content, config)[0]
        code = self._encoder.encode(picture[None])
        effect = float(model.image_effect(code)[0, output])
        parts = model.trait_parts(term, code)[0, :, output]
        photo = WholePhoto.of(content, config, model.image_info.crop, SIDE)
        laid = _adding_up(photo, cells := self._map(output)(picture), effect)
        record: PhotoRecord = {
            "column": model.photo_block.column,
            "output": model.outputs[output] if model.outputs else None,
            "effect": effect,
            "rank": self._rank(effect, output),
            "traits": dict(zip([*model.trait_names(term), REST], parts.tolist(), strict=True)),
            "map": laid,
            "unfamiliar": bool(self._reference.far(code)[0]),
        }
        higher, lower = (self._similar(code, effect, output, sign) for sign in (1, -1))
        stands_out = laid and cells.std() > _LEAST_LOCATED * abs(effect)
        return PhotoExplanation(
            record, photo, cells - np.median(cells) if stands_out else None, higher, lower
        )
