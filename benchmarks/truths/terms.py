"""Which terms a model claims: false ones in noise, true ones at four standard errors, and what it says it missed."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.truths.planting import Cell, fitted, outcome
from naim_ray.fitting.terms import describe

STANDARD_ERRORS = 4


def _columns(rng: np.random.Generator, rows: int, count: int, mixed: bool = False) -> pd.DataFrame:
    """With `mixed`, they are in turn normal, skewed, a rare flag, and a category with rare levels."""
    kinds = [
        lambda: rng.normal(size=rows),
        lambda: rng.lognormal(size=rows),
        lambda: rng.random(rows) < 0.06,
        lambda: [f"level {each}" for each in rng.geometric(0.2, rows)],
    ]
    return pd.DataFrame({f"x{index}": kinds[index % 4 if mixed else 0]() for index in range(count)})


def _terms(estimator) -> set[str]:
    return set(estimator.term_importances_.index)


def noise(
    seed: int, rows: int, columns: int, kind: str = "gaussian", mixed: bool = False
) -> dict[str, float]:
    rng = np.random.default_rng([seed, rows, columns])
    frame = _columns(rng, rows, columns, mixed)
    return {
        "a false term": bool(_terms(fitted(frame, outcome(rng, np.zeros(rows), kind), kind, bands=False)))
    }


def grouped_noise(seed: int, groups: int, size: int) -> dict[str, float]:
    """Half of the ten columns, and half of the noise, are shared within groups of uneven size."""
    rng = np.random.default_rng([seed, groups])
    group = np.repeat(np.arange(groups), np.ceil(size * rng.lognormal(-0.2, 0.6, groups)).astype(int))
    frame = pd.DataFrame(np.c_[rng.normal(size=(groups, 5))[group], rng.normal(size=(len(group), 5))])
    y = rng.normal(size=groups)[group] + rng.normal(size=len(group))
    return {"a false term": bool(_terms(fitted(frame.add_prefix("x"), y, groups=group, bands=False)))}


def _with_t(rng: np.random.Generator, regressor: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return normal noise plus the multiple of the regressor whose t statistic, beside the others, is exactly 4."""
    controls = np.c_[np.ones(len(regressor)), others]
    own = regressor - controls @ np.linalg.lstsq(controls, regressor)[0]
    errors = rng.normal(size=len(own))
    errors -= own * (own @ errors) / (own @ own)
    left = errors - controls @ np.linalg.lstsq(controls, errors)[0]
    error = np.sqrt(left @ left / (len(own) - controls.shape[1] - 1) / (own @ own))
    return errors + STANDARD_ERRORS * error * regressor


def four_errors(seed: int, rows: int, columns: int, shape: str = "line") -> dict[str, float]:
    """A t-test finds one term at exactly four standard errors. The other columns are idle, or named here."""
    rng = np.random.default_rng([seed, rows, columns])
    frame, true, others = _columns(rng, rows, columns), {"x0"}, np.zeros((rows, 0))
    if shape == "flag":
        frame["x0"] = np.arange(rows) % 5 == 0
    if shape == "beside a correlated column":
        frame["x0"], true, others = frame["x0"] + frame["x1"], {"x0", "x1"}, frame[["x1"]].to_numpy()
    regressor, wanted = frame["x0"].to_numpy(float), "x0"
    if shape == "pair":
        regressor, wanted = regressor * frame["x1"].to_numpy(), "x0 & x1"
        true, others = {"x0", "x1", wanted}, frame[["x0", "x1"]].to_numpy()
    found = _terms(fitted(frame, _with_t(rng, regressor, others) + others.sum(axis=1), bands=False))
    return {"kept": wanted in found, "a false term": bool(found - true)}


def four_errors_on_average(seed: int, rows: int, columns: int, kind: str = "gaussian") -> dict[str, float]:
    """The true slope is four standard errors, so a t-test finds it at less in half of the draws."""
    rng = np.random.default_rng([seed, rows, columns])
    frame = _columns(rng, rows, columns)
    information = {"gaussian": 1, "binary": 0.24, "poisson": np.e, "gamma": 2}[kind]
    slope = STANDARD_ERRORS / np.sqrt(rows * information)
    found = _terms(fitted(frame, outcome(rng, slope * frame["x0"].to_numpy(), kind), kind, bands=False))
    return {"kept": "x0" in found, "a false term": bool(found - {"x0"})}


def missable(seed: int, rows: int, columns: int) -> dict[str, float]:
    """An effect is planted at the size that a fit to the same noise says it could have missed."""
    rng = np.random.default_rng([seed, rows, columns])
    frame, y = _columns(rng, rows, columns), rng.normal(size=rows)
    if (size := describe(fitted(frame, y, bands=False).model_.additive)["missable"].get("x0")) is None:
        return {}
    return {"kept": "x0" in _terms(fitted(frame, y + size * frame["x0"], bands=False))}


def many_true(seed: int, rows: int, columns: int) -> dict[str, float]:
    """Every column matters, and least squares would explain 90 % or more of new rows' variance."""
    rng = np.random.default_rng([seed, rows, columns])
    frame = _columns(rng, rows + 1000, columns)
    y = frame.sum(axis=1) / columns**0.5 + rng.normal(0, 0.2, len(frame))
    return {"variance explained": fitted(frame[:rows], y[:rows], bands=False).score(frame[rows:], y[rows:])}


CELLS: dict[str, Cell] = {
    **{
        f"noise, {rows} × {columns}": partial(noise, rows=rows, columns=columns)
        for rows, columns in [(30, 5), (30, 50), (90, 50), (100, 50), (300, 20), (2000, 10)]
    },
    **{
        f"noise, {kind}, {rows} × 12 of mixed kinds": partial(
            noise, rows=rows, columns=12, kind=kind, mixed=True
        )
        for kind, rows in [
            ("gaussian", 60),
            ("heavy tails", 200),
            ("binary", 60),
            ("rare event", 200),
            ("multiclass", 90),
            ("poisson", 60),
            ("gamma", 90),
            ("tweedie", 150),
            ("quantile", 90),
            ("quantile", 400),
        ]
    },
    **{
        f"noise, {groups} groups of about {size}": partial(grouped_noise, groups=groups, size=size)
        for groups, size in [(12, 6), (30, 10), (150, 4)]
    },
    **{
        f"t = 4, {shape}, {rows} × {columns}": partial(four_errors, rows=rows, columns=columns, shape=shape)
        for rows, columns, shape in [
            (30, 10, "line"),
            (90, 50, "line"),
            (1000, 10, "line"),
            (100, 10, "flag"),
            (200, 10, "beside a correlated column"),
            (300, 5, "pair"),
        ]
    },
    **{
        f"t = 4 on average, {kind}, {rows} × {columns}": partial(
            four_errors_on_average, rows=rows, columns=columns, kind=kind
        )
        for rows, columns, kind in [
            (200, 5, "gaussian"),
            (90, 50, "gaussian"),
            (400, 5, "binary"),
            (200, 5, "poisson"),
        ]
    },
    "an effect of the size that could be missed, 200 × 8": partial(missable, rows=200, columns=8),
    **{
        f"all columns true, {rows} × {columns}": partial(many_true, rows=rows, columns=columns)
        for rows, columns in [(30, 10), (90, 50)]
    },
}
