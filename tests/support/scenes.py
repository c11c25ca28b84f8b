"""The demo's scenes, seen by the small encoder of the marked photos."""

from types import SimpleNamespace

import numpy as np

from naim_ray import NAIMRegressor
from naim_ray.data import synth
from tests.support.marked import SIDE, save_encoder

ROWS = 900


def make_scenes(folder):
    drawn = synth.write("scenes", "linear", ROWS, SIDE, 0, str(folder))
    frame = drawn.table.assign(image=[str(folder / each) for each in drawn.table["image"]])
    save_encoder(encoder := str(folder / "patches.onnx"), np.random.default_rng(0))
    frame, y = frame.drop(columns="y"), frame["y"]
    estimator = NAIMRegressor("image", autoencoder=encoder, bands=False).fit(frame, y)
    estimator.save(model := folder / "model", examples=True)
    return SimpleNamespace(
        frame=frame, y=y, factors=drawn.factors, estimator=estimator, model=model, folder=folder
    )
