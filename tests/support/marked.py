"""Blotchy pictures with a spot, a tint and stripes planted on some, and a small encoder that has patches."""

from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from naim_ray import NAIMRegressor

ROWS, SIDE, PATCH, WIDTH = 900, 40, 5, 48
EFFECTS = {"spot": 1.0, "tint": -0.6, "stripes": 0.0}


def save_encoder(file, rng):
    """The mean over patches of random features."""
    weights = {
        "kernel": rng.normal(0, 1 / 255 / PATCH, (WIDTH, 3, PATCH, PATCH)).astype(np.float32),
        "bias": rng.normal(0, 0.5, WIDTH).astype(np.float32),
    }
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "kernel", "bias"], ["sums"], strides=[PATCH, PATCH]),
        helper.make_node("Relu", ["sums"], ["patches"]),
        helper.make_node("GlobalAveragePool", ["patches"], ["mean"]),
        helper.make_node("Flatten", ["mean"], ["y"]),
    ]
    graph = helper.make_graph(
        nodes,
        "patches",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, ["n", SIDE, SIDE, 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", WIDTH])],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), file)


def _picture(row, rng):
    """Half as wide again as it is high, and too small for the built-in phrases."""
    blotches = Image.fromarray(rng.integers(60, 180, (4, 6, 3), np.uint8))
    pixels = np.array(blotches.resize((SIDE * 3 // 2, SIDE), Image.Resampling.BILINEAR), int)
    pixels[..., 2] += 70 * row.tint
    pixels[::2] -= 30 * row.stripes
    if row.spot:
        pixels[row.down - 5 : row.down + 5, row.across - 5 : row.across + 5] = 255, 0, 0
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def make_marked(folder):
    """`x` goes with the spot, so a worth that did not hold it still would be too high."""
    rng = np.random.default_rng(0)
    truth = pd.DataFrame({name: rng.random(ROWS) < 0.3 for name in EFFECTS})
    truth["down"], truth["across"] = rng.integers(5, 35, ROWS), rng.integers(15, 45, ROWS)
    frame = pd.DataFrame({"x": rng.normal(size=ROWS) + truth["spot"]})
    frame["photo"] = [str(folder / f"{row}.png") for row in range(ROWS)]
    for row, file in zip(truth.itertuples(), frame["photo"], strict=True):
        _picture(row, rng).save(file)
    signal = (truth[list(EFFECTS)] @ pd.Series(EFFECTS)).astype(float)
    y = (frame["x"] + signal + rng.normal(0, 0.4, ROWS)).rename("y")
    save_encoder(encoder := str(folder / "patches.onnx"), rng)
    frame.assign(y=y).to_csv(table := folder / "table.csv", index=False)
    estimator = NAIMRegressor("photo", autoencoder=encoder).fit(frame, y)
    estimator.save(model := folder / "model", examples=True)
    return SimpleNamespace(
        frame=frame,
        y=y,
        signal=signal,
        truth=truth,
        encoder=encoder,
        table=table,
        estimator=estimator,
        model=model,
    )
