"""Small real models of generated squares, made in seconds and without Ray."""

import contextlib
from types import SimpleNamespace

import pandas as pd

from naim_ray import NAIMRegressor
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.cli import main
from naim_ray.data import synth

ROWS = 600


def make_tiny(folder):
    names = ("images", "autoencoder", "model", "other_model", "plain_model")
    tiny = SimpleNamespace(folder=folder, table=folder / "table.csv", directions=folder / "directions.json")
    vars(tiny).update({name: folder / name for name in names})
    drawn = synth.write("squares", "linear", ROWS, 16, 0, str(folder))
    frame = drawn.table.assign(right=drawn.factors[:, 0] > 0.5, low=drawn.factors[:, 1] > 0.5)
    frame.assign(owner=[f"owner {row // 3}" for row in range(ROWS)]).to_csv(tiny.table, index=False)
    recipe = resolve(AutoencoderConfig(preset="tiny"), gpus=0).replace(measurements=True)
    pretrain(ImageArray(synth.draw("squares", drawn.factors, 16)), recipe, tiny.autoencoder)

    frame = pd.read_csv(tiny.table)
    columns = frame[["image", "x1", "x2", "x3"]]
    with contextlib.chdir(folder):
        for out, y in ((tiny.model, frame["y"]), (tiny.other_model, frame["y"] * 2 + 1)):
            NAIMRegressor("image", autoencoder=str(tiny.autoencoder)).fit(columns, y).save(out, examples=True)
    NAIMRegressor().fit(columns.drop(columns="image"), frame["y"]).save(tiny.plain_model)
    learn = [
        "directions",
        tiny.model,
        "--table",
        tiny.table,
        "--attributes",
        "right,low",
        "--out",
        tiny.directions,
    ]
    assert main([str(flag) for flag in learn]) == 0
    return tiny
