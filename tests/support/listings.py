"""Listings with every kind of block, and known effects. The photos are generated squares."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from naim_ray import NAIMRegressor
from naim_ray.data import synth

ROWS = 500
BLOCKS = {"image": ["front", "back", "album"], "text": "title", "codes": "sound"}
WORDS = ["house", "flat", "near", "park", "quiet", "street", "with", "view", "town", "sunny"]


def make_listings(tiny, folder):
    """`front` and the mean of `album` matter, `back` does not, and a missing `front` is worth 1 less."""
    rng, drawn = np.random.default_rng(0), synth.write("squares", "linear", 4 * ROWS, 16, 1, str(folder))
    files = np.array([str(folder / name) for name in drawn.table["image"]], dtype=object)
    worth, has_front = 2 * drawn.factors[:, 0] - 1, np.arange(ROWS) % 10 != 3
    albums = np.split(np.arange(2 * ROWS, 4 * ROWS), np.cumsum(rng.integers(0, 4, ROWS)))[:ROWS]
    word, sound = rng.choice(["renovated", "damp", "plain"], ROWS), rng.normal(size=(ROWS, 4))
    truth = {
        "x1": rng.random(ROWS),
        "front": np.where(has_front, worth[:ROWS], -1),
        "album": np.array([worth[each].mean() if len(each) else 0 for each in albums]),
        "title": 1.0 * (word == "renovated") - 1.0 * (word == "damp"),
        "sound": 0.5 * sound[:, 0],
    }
    frame = pd.DataFrame(
        {
            "x1": truth["x1"],
            "front": np.where(has_front, files[:ROWS], None),
            "back": files[ROWS : 2 * ROWS],
            "album": [list(files[each]) for each in albums],
            "title": [" ".join([each.title(), *rng.choice(WORDS, 3)]) for each in word],
            "sound": sound.tolist(),
        }
    )
    y = pd.Series(sum(truth.values()) + rng.normal(0, 0.1, ROWS), name="y")
    estimator = NAIMRegressor(**BLOCKS, autoencoder=str(tiny.autoencoder), pairs=0).fit(frame, y)
    estimator.save(model := folder / "model", examples=True)
    album_right = [len(each) > 0 and worth[each].mean() > 0 for each in albums]
    labelled = frame.assign(y=y, right=worth[:ROWS] > 0, album_right=album_right)
    labelled.to_csv(table := folder / "listings.csv", index=False)
    return SimpleNamespace(frame=frame, y=y, truth=truth, estimator=estimator, model=model, table=table)
