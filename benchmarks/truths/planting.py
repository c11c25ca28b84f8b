"""What the cells of the grid share: outcomes of each family, and photos that carry a planted code."""

import functools
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper
from PIL import Image
from scipy.special import expit

from naim_ray import NAIMClassifier, NAIMRegressor

Cell = Callable[[int], dict[str, float]]
"""Takes a seed, and returns the rates or indicators of that one draw."""

SIDE = 4
WIDTH = SIDE * SIDE
_SCRATCH = tempfile.TemporaryDirectory()


def outcome(rng: np.random.Generator, link: np.ndarray, kind: str) -> np.ndarray:
    count = len(link)
    draws = {
        "gaussian": lambda: link + rng.normal(size=count),
        "heavy tails": lambda: link + rng.standard_t(2.5, count),
        "quantile": lambda: link + rng.exponential(size=count),
        "poisson": lambda: rng.poisson(np.exp(link + 1)) * 1.0,
        "gamma": lambda: rng.gamma(2, np.exp(link) / 2),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(link)), 1.0),
        "binary": lambda: rng.random(count) < expit(link),
        "rare event": lambda: (rng.random(count) < expit(link - 2.5)) | (np.arange(count) < 2),
        "multiclass": lambda: (rng.gumbel(size=(count, 3)) + np.outer(link, [1, 0, 0]) + [0, 1, -0.5]).argmax(
            1
        ),
    }
    return draws[kind]()


def fitted(frame: pd.DataFrame, y: np.ndarray, kind: str = "gaussian", groups=None, **options):
    """Fit the estimator that suits a kind of outcome, as a user would."""
    if kind in ("binary", "rare event", "multiclass"):
        estimator = NAIMClassifier(**options)
    else:
        estimator = NAIMRegressor(family="gaussian" if kind == "heavy tails" else kind, **options)
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(frame, y, groups=groups)


@functools.cache
def pixel_encoder() -> str:
    """Return an ONNX file whose code is the grey level of each of a picture's blocks."""
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["floats"], ["grey"], axes=[3]),
        helper.make_node("Transpose", ["grey"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("AveragePool", ["planes"], ["blocks"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Flatten", ["blocks"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "blocks",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, ["n", 4 * SIDE, 4 * SIDE, 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", WIDTH])],
    )
    file = Path(_SCRATCH.name) / "blocks.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), file)
    return str(file)


def photos(codes: np.ndarray) -> list[Image.Image]:
    """Return pictures in which `pixel_encoder` reads these codes [n, WIDTH], which should lie within ±4."""
    blocks = np.clip(128 + 30 * codes, 0, 255).astype(np.uint8).reshape(-1, SIDE, SIDE)
    return [Image.fromarray(np.kron(each, np.ones((4, 4), np.uint8))) for each in blocks]
