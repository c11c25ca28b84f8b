"""Small data with known effects."""

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit


def numeric(names):
    return [Column(name=name, kind="numeric") for name in names]


def categorical(name, count):
    return Column(name=name, kind="categorical", levels=tuple(f"level {i}" for i in range(count)))


COLUMNS = [*numeric(["a", "b", "idle"]), categorical("kind", 3)]


def draw(count, seed=0):
    """x, codes, the true linear predictor (with the pair a & b, and an image effect), and the generator."""
    rng = np.random.default_rng(seed)
    x = np.c_[rng.random((count, 3)), rng.integers(3, size=count)]
    codes = rng.normal(size=(count, 8)).astype(np.float32)
    a, b, _, kind = x.T
    eta = np.sin(2 * np.pi * a) + b + 6 * (a - 0.5) * (b - 0.5) + 0.4 * kind + 0.5 * codes[:, 0] - 0.9
    return x, codes, eta, rng


def gaussian_rows(count, seed=0):
    x, codes, eta, rng = draw(count, seed)
    return Rows(x, eta + rng.normal(0, 0.3, count), codes, group=np.arange(count) // 2)


def fitted(columns, rows, classes=0, **settings):
    return fit(columns, rows, None, AdditiveConfig(**settings), classes=classes)


def effect(model, name, x, codes=None):
    return model.effects(x, codes)[:, model.term_names.index(name), 0]


def nonlinear_rows(count, seed):
    """The photo's effect needs eight directions of the code, and goes with the column."""
    rng = np.random.default_rng(seed)
    codes = rng.normal(size=(count, 12)).astype(np.float32)
    of_photo = (codes[:, :8:2] * codes[:, 1:8:2]).sum(axis=1) / 2 + codes[:, 8]
    x = 0.2 * of_photo + rng.normal(size=count)
    return Rows(x[:, None], of_photo + x + rng.normal(0, 0.3, count), codes), of_photo
