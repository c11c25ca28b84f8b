"""Columns as they come in real tables."""

import numpy as np
import pytest

from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.fitting.terms import describe
from tests.support.planted import categorical, effect, fitted, numeric

SHAPES = {
    "heavy tail": (lambda rng, n: rng.lognormal(0, 3, n), lambda x: np.log(x) / 3),
    "step": (lambda rng, n: rng.random(n), lambda x: 1.0 * (x > 0.37)),
    "spike": (lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.7), lambda x: x + 2 * (x == 0)),
    "missing": (
        lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
        lambda x: np.nan_to_num(x, nan=-2),
    ),
    "date": (lambda rng, n: 19_000.0 + rng.integers(1100, size=n), lambda x: np.sin(2 * np.pi * x / 365)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes_are_recovered(shape):
    rng, (draw, truth) = np.random.default_rng(0), SHAPES[shape]
    x, fresh = draw(rng, 4000), draw(rng, 4000)
    column = Column(name="a", kind="date" if shape == "date" else "numeric")
    model = fitted([column], Rows(x[:, None], truth(x) + rng.normal(0, 0.3, 4000)))
    assert np.mean((model.linear_predictor(fresh[:, None])[:, 0] - truth(fresh)) ** 2) < 0.005


def test_an_effect_is_flat_beyond_the_data_and_zero_where_nothing_is_known():
    rng = np.random.default_rng(0)
    x = np.c_[rng.random(500), rng.integers(2, size=500)]
    model = fitted([*numeric("a"), categorical("kind", 3)], Rows(x, x.sum(axis=1) + rng.normal(0, 0.1, 500)))
    asked = np.array([[1, UNSEEN], [1e300, 2], [np.inf, np.nan], [np.nan, 99]])
    assert effect(model, "a", asked) == pytest.approx([0.5, 0.5, 0.5, 0], abs=0.05)
    assert not effect(model, "kind", asked).any()


def test_thousands_of_levels_are_shrunk_nearly_as_well_as_their_true_variance_allows():
    rng = np.random.default_rng(0)
    truth, level = rng.normal(0, 0.5, 3000), rng.integers(3000, size=12_000)
    y = truth[level] + rng.normal(size=len(level))
    model = fitted([categorical("zip", 3000)], Rows(level[:, None].astype(float), y))
    best = np.bincount(level, y, 3000) / (np.bincount(level, minlength=3000) + 4)
    assert np.var(effect(model, "zip", np.arange(3000.0)[:, None]) - truth) < 1.05 * np.var(best - truth)


def test_constant_and_duplicate_columns_are_pruned():
    rng = np.random.default_rng(0)
    a = rng.random(500)
    model = fitted(
        numeric(["a", "copy", "one"]), Rows(np.c_[a, a, np.ones(500)], a + rng.normal(0, 0.1, 500))
    )
    assert (model.term_names, describe(model)["pruned"]) == (["a"], ["copy", "one"])


def test_one_outlier_does_not_make_a_rare_level():
    rng = np.random.default_rng(0)
    level, y = np.r_[1.0, np.zeros(999)][:, None], np.r_[15, rng.normal(size=999)]
    model = fitted([categorical("pool", 2)], Rows(level, y), prune=False)
    assert model.linear_predictor(level[:1])[0, 0] < 7.5
