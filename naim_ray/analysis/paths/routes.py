"""Paths through the space of codes: the codes along them, their frames, and how well the frames show the codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np

from naim_ray.analysis.paths.steering import Steering
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.data.images.decoding import resize
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

if TYPE_CHECKING:
    from naim_ray.autoencoder.sampling.decoding import Decoder

MOST_STEPS = 200
LEAST_SHOWN = 0.5
"""If decoded frames show less than this share of their move, a figure shows real photos instead."""
_GRID_POINTS, _TOLERANCE = 41, 1.1
Noise = Literal["inverted", "fresh"]


@dataclass(frozen=True)
class Route:
    """The codes [k, d] at positions `t` [k], and the real pictures [1 or 2, size, size, 3] that they start from."""

    t: np.ndarray
    codes: np.ndarray
    pictures: np.ndarray
    picture_codes: np.ndarray
    axis: str
    probe: np.ndarray | None = None
    """[d]: the weights that read the position along the route from a code. The default is the route's direction."""
    stops_early: bool = False
    """Whether the route was shortened to stay among the training codes."""
    steering: Steering | None = None

    def readings(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(codes @ (self.codes[-1] - self.codes[0] if self.probe is None else self.probe))

    def share_shown(self, codes: np.ndarray) -> float | None:
        """Return the share of the move that the frames show, from their `codes` [k, d] once encoded again."""
        meant = (own := self.readings(self.codes)) - own.mean()
        return float(meant @ self.readings(codes) / (meant @ meant)) if np.ptp(own) > 0 else None


def check_steps(steps: int) -> None:
    if not 2 <= steps <= MOST_STEPS:
        raise InputError(f"A path has 2 to {MOST_STEPS} steps, not {steps}.")


def interpolation(pictures: np.ndarray, codes: np.ndarray, steps: int) -> Route:
    """Return the straight line between two pictures' codes [2, d] (Eq. 7)."""
    t = np.linspace(0, 1, steps)
    line = (1 - t[:, None]) * codes[0] + t[:, None] * codes[1]
    axis = "Share of the way from the first image to the second"
    return Route(t, line.astype(np.float32), pictures, codes, axis)


def manipulation(picture: np.ndarray, code: np.ndarray, step: np.ndarray, t: np.ndarray, axis: str) -> Route:
    """Return the route that moves one picture's code [d] by `t` times `step` [d] (Eq. 8)."""
    return Route(t, (code + t[:, None] * step).astype(np.float32), picture[None], code[None], axis)


def within_data(
    codes_at: Callable[[np.ndarray], np.ndarray],
    ends: np.ndarray,
    own: float,
    steps: int,
    reference: Reference | CodeSummary,
) -> np.ndarray:
    """Return positions [steps] that reach towards both `ends` for as long as the codes stay among real ones.

    One position is the photo's `own`. A photo that is unusual itself may become a little more so.
    """
    t = np.union1d(np.linspace(ends[0], ends[1], _GRID_POINTS), [own])
    distances = reference.distances(codes_at(t))
    far = t[distances > max(1, _TOLERANCE * distances[t == own][0])]
    near = t[(t > far[far < own].max(initial=-np.inf)) & (t < far[far > own].min(initial=np.inf))]
    before = round((steps - 1) * (own - near[0]) / (np.ptp(near) or 1))
    return np.r_[np.linspace(near[0], own, before + 1)[:-1], np.linspace(own, near[-1], steps - before)]


def draw_between(decoder: "Decoder", routes: Sequence[Route], steps: int | None = None) -> list[np.ndarray]:
    """Return the frames of several routes between two pictures each, decoded together."""
    from naim_ray.autoencoder.sampling.decoding import slerp

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(route, name) for route in routes])

    ends = np.split(decoder.invert(joined("pictures"), joined("picture_codes"), steps), len(routes))
    noise = np.concatenate([slerp(a, b, route.t) for (a, b), route in zip(ends, routes, strict=True)])
    return np.split(decoder.decode(joined("codes"), noise, steps), np.cumsum([len(r.t) for r in routes])[:-1])


def draw(
    decoder: "Decoder", route: Route, noise: Noise = "inverted", seed: int = 0, steps: int | None = None
) -> np.ndarray:
    """Return the route's frames, as uint8 [k, size, size, 3].

    Inverted noise keeps the real pictures' details. Fresh noise is the same for every frame, so whatever changes
    between frames comes from the code alone.
    """
    if noise == "fresh":
        return decoder.decode(route.codes, decoder.fresh_noise(seed), steps)
    if len(route.pictures) == 2:
        return draw_between(decoder, [route], steps)[0]
    own_noise = decoder.invert(route.pictures, route.picture_codes, steps)
    if not decoder.design.steers_filmstrips:
        return decoder.decode(route.codes, own_noise, steps)
    [origin] = route.picture_codes

    def frames(moves: np.ndarray) -> np.ndarray:
        return decoder.decode(origin + moves, own_noise, steps, origin=origin)

    if not route.steering:
        return frames(route.codes - origin)
    [photo] = resize(route.pictures, decoder.size)
    return route.steering.frames(photo, route.codes - origin, frames, decoder.encode)


class PathRecord(TypedDict):
    t: list[float]
    effect: list[float]
    reencoded_effect: list[float] | None
    far_from_training: list[bool]
    frame_kind: str
    shown: float | None


@dataclass(frozen=True)
class Path:
    """The model's effect along a route, with any frames."""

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
    shown: float | None = None
    """The share of the move that the frames show, once encoded again."""

    def to_json(self) -> PathRecord:
        again = self.reencoded_effect
        return {
            "t": self.t.tolist(),
            "effect": self.effect.tolist(),
            "reencoded_effect": None if again is None else again.tolist(),
            "far_from_training": self.far.tolist(),
            "frame_kind": self.frame_kind,
            "shown": self.shown,
        }


def _real_frames(reference: Reference, route: Route) -> np.ndarray:
    """Return the training photos that match the codes, and the route's own pictures where it passes through them."""
    frames = reference.matched_photos(route.codes, route.readings)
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
    """Return the effect along a route.

    Without decoded `frames` it uses the nearest training photos, if `photos` allows.
    """
    assert model.reference is not None
    kind: Literal["decoded", "nearest real photos", "none"] = "none" if frames is None else "decoded"
    if frames is None and photos and isinstance(model.reference, Reference) and model.reference.photos:
        frames, kind = _real_frames(model.reference, route), "nearest real photos"
    again = shown = None
    if frames is not None:
        seen_again = (encoder or model.encoder).encode(resize(frames, model.image_info.size))
        again, shown = model.image_effect(seen_again)[:, output], route.share_shown(seen_again)
    effect = model.image_effect(route.codes)[:, output]
    return Path(route.t, effect, model.reference.far(route.codes), frames, kind, again, route.axis, shown)


def to_show(model: Model, route: Route, path: Path, output: int = -1) -> tuple[Path, str]:
    """Return the path for a figure, with its caption. Real photos replace decoded frames that show too little."""

    def share(of: Path) -> str:
        return "no move" if of.shown is None else f"{100 * max(of.shown, 0):.0f} % of the move"

    if path.frames is None:
        return path, "No frames"
    if path.frame_kind != "decoded":
        caption = "Your own and matched training photos, as this model has no decoder."
        return path, f"{caption} They show {share(path)}."
    if path.shown is not None and path.shown < LEAST_SHOWN:
        real = trace(model, route, None, output)
        if real.shown is not None and real.shown > path.shown:
            caption = f"Matched training photos, which show {share(real)}."
            return real, f"{caption} Decoded frames showed only {share(path)}."
    return path, f"Frames decoded from the codes. They show {share(path)}."


FrameDecoder = Callable[[Route], np.ndarray]
"""A function that draws a route's frames, in this process or by a call to a decoder elsewhere."""


def frame_decoder(model: Model, noise: Noise = "inverted", seed: int = 0) -> FrameDecoder | None:
    """Load the model's decoder in this process. Return None if the model has none."""
    if not model.image_info.has_decoder:
        return None
    from naim_ray.autoencoder.sampling.decoding import Decoder

    return partial(draw, Decoder(model.autoencoder_folder()), noise=noise, seed=seed)
