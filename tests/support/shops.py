"""Shops with every kind of column, a pair, and a text whose words mean different things by kind."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from naim_ray import NAIMClassifier, NAIMRegressor
from naim_ray.additive.edits import Edit
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import labelled
from naim_ray.workflows.edit import edit_model
from naim_ray.workflows.executor import Executor

KINDS = ["bakery", "=1+1", "florist", "grocer"]
GRADES = ["poor", "fair", "good", "fine", "best"]


def draw(count, seed):
    rng = np.random.default_rng(seed)
    size, rent, days = rng.uniform(0, 100, count), rng.random(count), rng.uniform(0, 700, count)
    kind, grade, is_open, is_old = (rng.integers(levels, size=count) for levels in (4, 5, 2, 2))
    no_size = rng.random(count) < 0.1
    frame = pd.DataFrame(
        {
            "size": np.where(no_size, np.nan, size),
            "rent": rent,
            "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")).round("min"),
            "kind": np.array(KINDS)[kind],
            "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
            "open": is_open > 0,
            "sign": [f"{'old' if old else 'new'} {rng.choice(['corner', 'market'])} shop" for old in is_old],
        }
    )
    y = (
        np.where(no_size, 1, np.sin(size / 6) + 3 * (size / 100 - 0.5) * (rent - 0.5))
        + rent
        + np.sin(days / 50)
    )
    y += kind / 2 + grade % 2 + is_open + (is_old - 0.5) * (2 * (kind % 2) - 1) + rng.normal(0, 0.2, count)
    return frame, pd.Series(y, name="y")


def band(y):
    return pd.Series(np.array(["low", "mid", "top"])[np.digitize(y, [1.7, 3])], name="y")


def make_shops():
    (frame, y), (new, new_y) = draw(1200, 0), draw(1000, 1)
    regressor = NAIMRegressor(text="sign", pairs=2, force=["size & rent"]).fit(frame, y)
    classifier = NAIMClassifier(text="sign", pairs=2, force=["size & rent"]).fit(frame[:600], band(y[:600]))
    return SimpleNamespace(
        frame=frame, y=y, new=new.assign(y=new_y), model=regressor.model_, classifier=classifier.model_
    )


def dataset_of(model, frame):
    return labelled(Table.of(frame, model.reading()), model.schema)


def edit(model, term, action, rows=None, work="unused", **fields):
    change = Edit.parse({"term": term, "action": action, **fields})
    return edit_model(
        model, change, "a test", None if rows is None else dataset_of(model, rows), Executor(str(work))
    )
