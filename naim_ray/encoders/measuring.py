"""Computes the measurements within an encoder's ONNX graph, so that every user of its codes gets them.

The graph uses only operators that mean the same in every opset that ONNX Runtime runs, since it is added to users' own
files too. Every threshold is a short ramp, so rounding on another device moves a measurement only by rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image

from naim_ray.encoders.graph import Graph
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.encoders.runtime import open_session
from naim_ray.randomness import stream

_WEIGHT = 0.1
"""A measurement's typical deviation in the code, as a share of the spread of the network's whole code."""
_TRIAL_PICTURES = 16
_LUMA = (0.299, 0.587, 0.114)
_OPPONENTS = ((1, -0.5, -0.5), (0, 0.75**0.5, -(0.75**0.5)))
"""The axes of the plane of colours, in which a colour's angle is its hue."""
_HUES = {"red": (-15, 15), "orange": (15, 42), "amber": (42, 55), "lime": (55, 70), "green": (70, 170)}
_HUES |= {"blue": (170, 255), "purple": (255, 312), "pink": (312, 345)}
_HUE_RAMP = 8  # degrees
_TINY = 1e-6


@dataclass(frozen=True)
class _Value:
    """A tensor [n, channels, height, width] of a graph, with arithmetic. Any of its last three sides may be 1."""

    graph: Graph
    name: str

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "_Value":
        inputs = (each.name if isinstance(each, _Value) else np.asarray(each, float) for each in others)
        return _Value(self.graph, self.graph(operator, self.name, *inputs, **attributes))

    def __add__(self, other: Any) -> "_Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "_Value":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "_Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "_Value":
        return self.apply("Div", other)

    def take(self, indices: Sequence[int], axis: int = 1) -> "_Value":
        return _Value(self.graph, self.graph("Gather", self.name, list(indices), axis=axis))

    def mixed(self, *weights: Sequence[float]) -> "_Value":
        """Return one weighted sum of the channels for each of the `weights`."""
        return self.apply("Conv", np.array(weights)[:, :, None, None])

    def filtered(self, kernel: Any) -> "_Value":
        return self.apply("Conv", np.array(kernel)[None, None])

    def ramp(self, zero: float, one: float) -> "_Value":
        """Return 0 up to the value `zero`, 1 from the value `one` on, and a straight line between them."""
        return self.apply("HardSigmoid", alpha=1 / (one - zero), beta=-zero / (one - zero))

    def complement(self) -> "_Value":
        return self.ramp(1, 0)

    def squared(self) -> "_Value":
        return self * self

    def root(self) -> "_Value":
        return (self + _TINY**2).apply("Sqrt")

    def mean(self, weights: "_Value | None" = None) -> "_Value":
        """Return the mean over the pixels."""
        if weights is None:
            return self.apply("GlobalAveragePool")
        return (self * weights).mean() / (weights.mean() + _TINY)

    def variance(self) -> "_Value":
        return (self - self.mean()).squared().mean()


class _Picture:
    """The measurements of a batch of pictures, each [n, 1, 1, 1]."""

    def __init__(self, graph: Graph, size: int) -> None:
        floats = _Value(graph, graph("Cast", "pictures", to=TensorProto.FLOAT))
        self._size, self._rgb = size, floats.apply("Transpose", perm=[0, 3, 1, 2]) / 255
        self._light, self._plane = self._rgb.mixed(_LUMA), self._rgb.mixed(*_OPPONENTS)
        self._rightward = np.linspace(-1, 1, 2 * size + 1)[1::2]
        self._upward = -self._rightward[:, None]

    @cached_property
    def _value_and_chroma(self) -> tuple[_Value, _Value]:
        red, *others = (self._rgb.take([channel]) for channel in range(3))
        value = red.apply("Max", *others)
        return value, value - red.apply("Min", *others)

    def tones(self) -> dict[str, _Value]:
        light, colour = self._light, self._rgb.mean()
        centred = light - light.mean()
        mirrored = centred.take(range(self._size - 1, -1, -1), axis=3)
        return {
            "brightness": light.mean(),
            "contrast": light.variance().root(),
            "saturation": self._value_and_chroma[1].mean(),
            "warmth": colour.mixed((0.5, 0.5, -1)),
            "magenta_cast": colour.mixed((0.75, -1, 0.25)),
            "variety": self._plane.variance().mixed((1, 1)).root(),
            "symmetry": (centred * mirrored).mean() / (light.variance() + 1e-4),
            "light_right": (light * (3 * self._rightward)).mean(),
            "light_top": (light * (3 * self._upward)).mean(),
        }

    def detail(self) -> dict[str, _Value]:
        sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 8
        across, down = (self._light.filtered(each).squared() for each in (sobel, sobel.T))
        laplacian = self._light.filtered([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
        energy = (across + down).mean() + 1e-5
        return {
            "sharpness": (laplacian.squared().mean() / energy).root() / 2,
            "clutter": (across + down).root().ramp(0.01, 0.05).mean(),
            "upright_lines": (across - down).mean() / energy,
        }

    def colour_shares(self) -> dict[str, _Value]:
        """Return the shares of eleven basic colours, by each pixel's hue, saturation and value."""
        value, chroma = self._value_and_chroma
        saturation, black = chroma / (value + _TINY), value.ramp(0.25, 0.15)
        coloured = saturation.ramp(0.1, 0.2) * black.complement()
        direction = self._plane / (self._plane.squared().mixed((1, 1)).root() + _TINY)
        hue = {}
        for name, (start, end) in _HUES.items():
            middle, half, soft = np.radians([(start + end) / 2, (end - start) / 2, _HUE_RAMP / 2])
            nearness = direction.mixed((np.cos(middle), np.sin(middle)))
            hue[name] = nearness.ramp(float(np.cos(half + soft)), float(np.cos(half - soft))) * coloured
        light = value.ramp(0.55, 0.7)
        vivid, pale = light * saturation.ramp(0.4, 0.6), light * saturation.ramp(0.55, 0.4)
        yellow = light * saturation.ramp(0.25, 0.4)
        neutral, white = (black + coloured).complement(), value.ramp(0.78, 0.88)
        shares = {
            "red": hue["red"] * pale.complement(),
            "orange": hue["orange"] * vivid,
            "yellow": (hue["amber"] + hue["lime"]) * yellow,
            "green": hue["green"] + hue["lime"] * yellow.complement(),
            "blue": hue["blue"],
            "purple": hue["purple"],
            "pink": hue["pink"] + hue["red"] * pale,
            "brown": hue["orange"] * vivid.complement() + hue["amber"] * yellow.complement(),
            "black": black,
            "grey": neutral * white.complement(),
            "white": neutral * white,
        }
        return {name: each.mean() for name, each in shares.items()}

    def subject(self) -> dict[str, _Value]:
        """The background is the commonest colour along the edges, and the subject is what clearly differs from it."""
        rgb, is_outer = self._rgb, np.abs(self._rightward) > 1 - max(1 / 8, 2 / self._size)
        edges = is_outer | is_outer[:, None]

        def distance(colour: _Value) -> _Value:
            return (rgb - colour).squared().mixed((1 / 3,) * 3).root()

        background = (rgb * (edges / edges.mean())).mean()
        for _ in range(3):  # a mean shift, which leaves out any of the subject that touches an edge
            background = rgb.mean((distance(background).squared() + 0.003).apply("Reciprocal") * edges)
        apart = distance(background)
        subject = (apart / (apart.mean(apart.squared()) + 0.02)).ramp(0.35, 0.65)
        area = subject.mean() + _TINY
        return {
            "background": background.mixed(_LUMA),
            "plain_background": (apart.ramp(0.15, 0.05) * (edges / edges.mean())).mean(),
            "subject_size": subject.mean(),
            "subject_brightness": self._light.mean(subject),
            "subject_right": (subject * (self._rightward / 2)).mean() / area,
            "subject_top": (subject * (self._upward / 2)).mean() / area,
        }


def _measuring(size: int, keys: Sequence[str], scale: float) -> tuple[Graph, str]:
    """Return a graph from "pictures" to the measurements [n, keys], each in units of its spread over `scale`."""
    picture = _Picture(graph := Graph("measurements/", np.float32), size)
    found = picture.tones() | picture.detail() | picture.colour_shares() | picture.subject()
    joined = graph("Flatten", graph("Concat", *(found[key].name for key in keys), axis=1))
    return graph, graph("Mul", joined, [scale / MEASUREMENTS[key].spread for key in keys])


class Measurer:
    """Measures pictures without any network, as an encoder with these `keys` and this `scale` does."""

    def __init__(self, size: int, keys: Sequence[str] = tuple(MEASUREMENTS), scale: float = 1) -> None:
        graph, result = _measuring(size, keys, scale)
        graph.input("pictures", np.uint8, ["n", size, size, 3], "")
        graph.proto.output.append(helper.make_tensor_value_info(result, TensorProto.FLOAT, None))
        self._session = open_session(graph.model().SerializeToString(), threads=1)

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """Return the measurements, float32 [n, keys], of pictures, uint8 [n, size, size, 3]."""
        return np.vstack([self._session.run(None, {"pictures": each[None]})[0] for each in pictures])


def _spread_of_codes(file: str, size: int) -> float:
    """Return the root mean squared distance from their mean of the codes of some pictures of coloured blotches."""
    rng, session, codes = stream(0, "trial pictures"), open_session(file, threads=1), []
    for number in range(_TRIAL_PICTURES):
        side = 2 + number**2 // 4
        blotches = (rng.uniform(50, 200, 3) + rng.normal(0, 50, (side, side, 3))).clip(0, 255)
        picture = Image.fromarray(blotches.astype(np.uint8)).resize(
            (size, size), Image.Resampling.NEAREST if number % 2 else Image.Resampling.BICUBIC
        )
        codes.append(session.run(None, {"pictures": np.asarray(picture)[None]})[0][0])
    return float(np.sqrt(np.var(codes, axis=0, dtype=float).sum())) or 1.0


def add_measurements(file: str, size: int) -> float:
    """Make the encoder in `file` put the measurements before its code, and return their scale.

    A fit shrinks every entry of a code alike, so the scale decides how much the measurements count beside the network.
    It is a power of two, so that rounding on another machine gives the same encoder.
    """
    scale = float(2 ** np.rint(np.log2(_WEIGHT * _spread_of_codes(file, size))))
    graph, measured = _measuring(size, tuple(MEASUREMENTS), scale)
    model = onnx.load(file, load_external_data=False)  # weights in a file of their own stay there
    output = model.graph.output[0].name
    for names in (each for node in model.graph.node for each in (node.input, node.output)):
        names[:] = ["measurements/network" if name == output else name for name in names]
    join = helper.make_node("Concat", [measured, "measurements/network"], [output], axis=1)
    model.graph.node.extend([*graph.proto.node, join])
    model.graph.initializer.extend(graph.proto.initializer)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, None]))
    for described in [each for each in model.graph.value_info if each.name == output]:
        model.graph.value_info.remove(described)
    with open(file, "wb") as saved:
        saved.write(model.SerializeToString())
    return scale
