"""Paths through image space: the codes along them, their frames, and the check that each carries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np

from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.data.images.decoding import resize
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

if TYPE_CHECKING:
    from naim_ray.autoencoder.sampling.decoding import Decoder

MOST_STEPS = 200
Noise = Literal["inverted", "fresh"]


@dataclass(frozen=True)
class Route:
    """The codes [k, d] at positions `t` [k], and the real pictures [1 or 2, size, size, 3] it starts from."""

    t: np.ndarray
    codes: np.ndarray
    pictures: np.ndarray
    picture_codes: np.ndarray
    axis: str


def checked(steps: int) -> int:
    if not 2 <= steps <= MOST_STEPS:
        raise InputError(f"A path has 2 to {MOST_STEPS} steps, not {steps}.")
    return steps


def interpolation(pictures: np.ndarray, codes: np.ndarray, steps: int) -> Route:
    """Eq. 7: the straight line between two pictures' codes [2, d]."""
    t = np.linspace(0, 1, steps)
    line = (1 - t[:, None]) * codes[0] + t[:, None] * codes[1]
    return Route(
        t, line.astype(np.float32), pictures, codes, "Share of the way from the first image to the second"
    )


def manipulation(picture: np.ndarray, code: np.ndarray, step: np.ndarray, t: np.ndarray, axis: str) -> Route:
    """Eq. 8: one picture's code [d], moved by `t` times `step` [d]."""
    return Route(t, (code + t[:, None] * step).astype(np.float32), picture[None], code[None], axis)


def draw(
    decoder: "Decoder", route: Route, noise: Noise = "inverted", seed: int = 0, steps: int | None = None
) -> np.ndarray:
    """The route's frames, uint8 [k, size, size, 3].

    Inverted noise keeps the real pictures' details. With fresh noise, the same for every frame,
    whatever changes between frames comes from the code alone.
    """
    from naim_ray.autoencoder.sampling.decoding import slerp

    if noise == "fresh":
        return decoder.decode(route.codes, decoder.fresh_noise(seed), steps)
    ends = decoder.invert(route.pictures, route.picture_codes, steps)
    return decoder.decode(route.codes, slerp(ends[0], ends[1], route.t) if len(ends) == 2 else ends, steps)


class PathRecord(TypedDict):
    t: list[float]
    effect: list[float]
    reencoded_effect: list[float] | None
    far_from_training: list[bool]
    frame_kind: str


@dataclass(frozen=True)
class Path:
    t: np.ndarray
    effect: np.ndarray
    """[k]: the image term at each code, on the link scale."""
    far: np.ndarray
    """[k]: whether the code lies far from the training codes."""
    frames: np.ndarray | None
    frame_kind: Literal["decoded", "nearest real photos", "none"]
    reencoded_effect: np.ndarray | None
    """[k]: the image term of each frame, encoded again. It is near `effect` if the frames show the codes."""
    axis: str

    def to_json(self) -> PathRecord:
        again = self.reencoded_effect
        return {
            "t": self.t.tolist(),
            "effect": self.effect.tolist(),
            "reencoded_effect": None if again is None else again.tolist(),
            "far_from_training": self.far.tolist(),
            "frame_kind": self.frame_kind,
        }


def _real_frames(reference: Reference, route: Route) -> np.ndarray:
    """The nearest training photos, and the route's own pictures where it passes through them."""
    frames = reference.nearest_photos(route.codes)
    for picture, code in zip(resize(route.pictures, frames.shape[1]), route.picture_codes, strict=True):
        frames[np.isclose(route.codes, code).all(axis=1)] = picture
    return frames


def trace(
    model: Model,
    route: Route,
    frames: np.ndarray | None,
    output: int = -1,
    encoder: OnnxEncoder | None = None,
    photos: bool = True,
) -> Path:
    """The effect along a route. Without decoded `frames`, the model's nearest real `photos` stand in."""
    assert model.reference is not None
    kind: Literal["decoded", "nearest real photos", "none"] = "none" if frames is None else "decoded"
    if frames is None and photos and model.reference.photos:
        frames, kind = _real_frames(model.reference, route), "nearest real photos"
    again = None
    if frames is not None:
        seen_again = (encoder or model.encoder).encode(resize(frames, model.image_info.size))
        again = model.image_effect(seen_again)[:, output]
    effect = model.image_effect(route.codes)[:, output]
    return Path(route.t, effect, model.reference.far(route.codes), frames, kind, again, route.axis)


FrameDecoder = Callable[[Route], np.ndarray]
"""Draws a route's frames: `draw` with a decoder at hand, or a call to one elsewhere."""


def frame_decoder(model: Model, noise: Noise = "inverted", seed: int = 0) -> FrameDecoder | None:
    """A painter on this process's own decoder; None if the model has none."""
    if not model.image_info.has_decoder:
        return None
    from naim_ray.autoencoder.sampling.decoding import Decoder

    return partial(draw, Decoder(model.autoencoder_folder()), noise=noise, seed=seed)
