"""How many new outcomes the 80 % prediction intervals hold, and their width over that of the true noise."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.truths.planting import Cell, fitted, outcome
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit

NEW_ROWS = 2000
_NORMAL_80 = 2.5631


def _judged(estimator, frame: pd.DataFrame, y, deviation: float | None = None) -> dict[str, float]:
    """`deviation` is that of the error which even the true model would make."""
    with warnings.catch_warnings(action="ignore"):
        low, high = estimator.predict_interval(frame, 0.8)[["low", "high"]].to_numpy().T
    found = {"covered": float(np.mean((low <= y) & (y <= high)))}
    return found | ({"width": float(np.mean(high - low)) / (_NORMAL_80 * deviation)} if deviation else {})


def plain(
    seed: int, rows: int, kind: str = "gaussian", group_size: int = 1, idle: int = 2
) -> dict[str, float]:
    """In groups, a third of the noise's variance is shared."""
    rng, count = np.random.default_rng([seed, rows]), rows + NEW_ROWS
    frame = pd.DataFrame(rng.normal(size=(count, 2 + idle))).add_prefix("x")
    group = np.r_[np.arange(rows) // group_size, np.arange(rows, count)]
    shared = 0.5**0.5 * (group_size > 1)
    link = 0.7 * frame["x0"] + np.sin(2 * frame["x1"]) + shared * rng.normal(size=count)[group]
    y = outcome(rng, link.to_numpy(), kind)
    estimator = fitted(frame[:rows], y[:rows], kind, group[:rows] if group_size > 1 else None, bands=False)
    return _judged(estimator, frame[rows:], y[rows:], np.hypot(1, shared) if kind == "gaussian" else None)


def cities(seed: int, count: int, size: int, new: str) -> dict[str, float]:
    """The cities' effects have 1.6 times the noise's standard deviation. A tenth of the cities have one row."""
    rng = np.random.default_rng([seed, count])
    effects, rare = rng.normal(0, 1.6, count + NEW_ROWS), max(count // 10, 1)
    known = np.r_[np.arange(rare), np.repeat(np.arange(rare, count), size)]
    later = {
        "unseen": count + np.arange(NEW_ROWS),
        "empty": rng.choice(known, NEW_ROWS),
        "known": rng.choice(known, NEW_ROWS),
        "seen once": rng.integers(rare, size=NEW_ROWS),
    }[new]
    city = np.r_[known, later]
    frame = pd.DataFrame({"city": [f"city {each}" for each in city], "area": rng.normal(size=len(city))})
    y = (effects[city] + frame["area"] + rng.normal(size=len(city))).to_numpy()
    estimator = fitted(frame[: len(known)], y[: len(known)], bands=False)
    asked = frame[len(known) :].assign(city=None) if new == "empty" else frame[len(known) :]
    return _judged(estimator, asked, y[len(known) :], np.hypot(1, 1.6) if new in ("unseen", "empty") else 1)


def empty_number(seed: int, rows: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, rows])
    frame = pd.DataFrame(rng.normal(size=(rows + NEW_ROWS, 2)), columns=["a", "b"])
    y = (1.5 * frame["a"] + frame["b"] + rng.normal(size=len(frame))).to_numpy()
    return _judged(
        fitted(frame[:rows], y[:rows], bands=False), frame[rows:].assign(a=np.nan), y[rows:], 3.25**0.5
    )


def missing_photo(seed: int, rows: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, rows])
    x, codes = rng.normal(size=(rows + NEW_ROWS, 1)), rng.normal(size=(rows + NEW_ROWS, 8)).astype(np.float32)
    y = x[:, 0] + 1.5 * codes[:, 0] + rng.normal(size=len(x))
    model = fit(
        [Column(name="x", kind="numeric")],
        Rows(x, y, codes).take(slice(rows)),
        None,
        AdditiveConfig(bands=False),
    )
    x, y, codes = x[rows:], y[rows:], np.nan * codes[rows:]
    low, high = model.interval(x, model.linear_predictor(x, codes), 0.8, codes).T
    return {"covered": float(np.mean((low <= y) & (y <= high)))}


def fares(seed: int, rows: int, fixed: float) -> dict[str, float]:
    """The metered rides are judged. The others have one fare."""
    rng, count = np.random.default_rng([seed, rows]), rows + NEW_ROWS
    kind = rng.choice(["fixed", "day", "night"], count, p=[fixed, (1 - fixed) / 2, (1 - fixed) / 2])
    frame = pd.DataFrame({"km": rng.uniform(1, 30, count), "kind": kind})
    y = np.where(kind == "fixed", 52, 3 + 2.5 * frame["km"] + rng.normal(0, 2, count))
    metered = (np.arange(count) >= rows) & (kind != "fixed")
    return _judged(fitted(frame[:rows], y[:rows], bands=False), frame[metered], y[metered], 2)


def over_time(
    seed: int, rows: int, trend: float, step: float, step_at: float, is_a_feature: bool
) -> dict[str, float]:
    """Time runs from 0 to 1 in training, of which the newest fifth validates, and to 1.25 in the test."""
    rng = np.random.default_rng([seed, rows])
    time = np.r_[np.linspace(0, 1, rows), rng.uniform(1, 1.25, NEW_ROWS)]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.rint(1500 * time), "D")
    frame = pd.DataFrame({"sold": dates, "area": rng.normal(size=len(time))})
    y = (frame["area"] + trend * time + step * (time > step_at) + rng.normal(0, 0.5, len(time))).to_numpy()
    data = {"time": "sold", "validation_share": 0.2, "features": list(frame) if is_a_feature else ["area"]}
    estimator = fitted(frame[:rows], y[:rows], bands=False, data=data)
    if not is_a_feature:
        return _judged(estimator, frame[rows:], y[rows:], 0.5)
    with warnings.catch_warnings(action="ignore"):
        missed = np.mean(y[rows:] - trend * (time[rows:] - 1) - estimator.predict(frame[rows:]))
    return _judged(estimator, frame[rows:], y[rows:], 0.5) | {"the latest level learned": abs(missed) < 0.3}


def remedied(seed: int, rows: int) -> dict[str, float]:
    """As in a remedy, the fit is given an attribute's effect that its predictions lack. The code overfits easily."""
    rng, count = np.random.default_rng([seed, rows]), rows + NEW_ROWS
    x, codes = rng.normal(size=(count, 1)), rng.normal(size=(count, 150)).astype(np.float32)
    control = 0.6 * (rng.random(count) < 0.4)
    y = x[:, 0] + codes.sum(axis=1) / 10 + control + rng.normal(0, 0.7, count)
    known = replace(Rows(x, y, codes), offset=control, control=control).take(slice(rows))
    model = fit([Column(name="x", kind="numeric")], known, None, AdditiveConfig(bands=False))
    low, high = model.interval(x[rows:], model.linear_predictor(x[rows:], codes[rows:]), 0.8).T
    return {"covered": float(np.mean((low <= y[rows:]) & (y[rows:] <= high)))}


CELLS: dict[str, Cell] = {
    **{f"{rows} rows": partial(plain, rows=rows) for rows in (100, 300, 2000)},
    "100 rows, 30 idle columns": partial(plain, rows=100, idle=30),
    "20 groups of 15": partial(plain, rows=300, group_size=15),
    **{
        f"{kind}, 300 rows": partial(plain, rows=300, kind=kind)
        for kind in ("heavy tails", "gamma", "quantile")
    },
    **{
        f"a city that is {new}, among {count} of {size} rows": partial(
            cities, count=count, size=size, new=new
        )
        for count, size, new in [
            (30, 30, "unseen"),
            (8, 60, "unseen"),
            (150, 4, "unseen"),
            (30, 30, "empty"),
            (150, 4, "known"),
            (100, 10, "seen once"),
        ]
    },
    "a photo that is newly missing": partial(missing_photo, rows=500),
    "a number that is newly empty": partial(empty_number, rows=500),
    **{
        f"beside a fixed fare in {fixed:.0%} of the rides": partial(fares, rows=1000, fixed=fixed)
        for fixed in (0.33, 0.7)
    },
    **{
        f"by time, {name}, with the date {'as' if is_a_feature else 'not'} a feature": partial(
            over_time, rows=rows, trend=trend, step=step, step_at=step_at, is_a_feature=is_a_feature
        )
        for is_a_feature in (True, False)
        for name, rows, trend, step, step_at in [
            ("a step where validation begins", 1500, 0, 2, 0.8),
            ("a trend and that step", 1500, 2, 2, 0.8),
            ("a step within validation", 600, 0, 2, 0.9),
            ("a steady trend", 600, 3, 0, 0),
        ]
    },
    "a remedy, 400 rows": partial(remedied, rows=400),
}
