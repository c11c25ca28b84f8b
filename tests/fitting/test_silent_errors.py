"""Inputs that could give a confident wrong fit: copied rows, missing photos, names with "&", a user's seed."""

import numpy as np
import pandas as pd
import pytest

from naim_ray import NAIMRegressor
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.code_scores import _Pursuit
from naim_ray.fitting.process_group import ALONE
from naim_ray.fitting.repeats import copy_labels
from naim_ray.fitting.shard import Shard
from naim_ray.fitting.terms import describe
from tests.support.planted import categorical, effect, fitted, numeric


@pytest.mark.parametrize("way", ["weight 2", "weight 2.5", "weights 1 to 3", "copies"])
def test_a_rows_copies_are_no_more_evidence_than_the_row(way):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(5250, 9))
    y = x[:, 0] + rng.normal(size=len(x))
    rows = np.repeat(np.arange(250), 2 if way == "copies" else 1)
    weights = {"weight 2": np.full(250, 2), "weight 2.5": np.full(250, 2.5), "weights 1 to 3": rows % 3 + 1}
    model = NAIMRegressor().fit(x[rows], y[rows], sample_weight=weights.get(way))
    assert model.score(x[250:], y[250:]) > 0.46
    assert len(model.term_importances_) <= 2


def test_rows_that_are_equal_by_chance_stay_separate():
    rng = np.random.default_rng(0)
    rows = Rows(1.0 * rng.integers(4, size=(500, 2)), 1.0 * rng.integers(2, size=500))
    assert len(set(copy_labels([categorical(name, 4) for name in "ab"], rows))) == 500


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}])
def test_a_missing_photo_has_its_own_level(settings):
    rng = np.random.default_rng(0)
    x = rng.random((3000, 1))
    codes = rng.normal(size=(3000, 6)).astype(np.float32)
    missing = rng.random(3000) < 0.2
    y = x[:, 0] + 0.5 * codes[:, 0] * ~missing - missing + rng.normal(0, 0.2, 3000)
    codes[missing] = np.nan
    model = fitted(numeric("a"), Rows(x, y, codes), **settings)
    residual, image = y - model.linear_predictor(x, codes)[:, 0], effect(model, "image", x, codes)
    assert [residual[missing].mean(), residual[~missing].mean(), image.mean()] == pytest.approx(
        [0, 0, 0], abs=0.03
    )
    [shown] = [term["missing"] for term in describe(model)["terms"] if term["name"] == "image"]
    assert (shown["count"], shown["effect"]) == (missing.sum(), pytest.approx([-0.8], abs=0.05))


def test_a_column_named_as_a_pair_is_a_term_apart():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(-1, 1, (2000, 3)), columns=["Food", "Drink", "Food & Drink"])
    pair = 3 * frame["Food"] * frame["Drink"]
    y = frame.sum(axis=1) + pair + rng.normal(0, 0.1, 2000)
    effects = NAIMRegressor().fit(frame, y).effects(frame)
    assert np.std(effects["Food & Drink"] - frame["Food & Drink"]) < 0.02
    assert np.corrcoef(effects["(Food) & (Drink)"], pair)[0, 1] > 0.95
    assert list(NAIMRegressor(forbid=["(Food) & (Drink)"], pairs=1).fit(frame, y).effects(frame))[:3] == list(
        frame
    )


@pytest.mark.parametrize("draw", ["random", "permutation"])
def test_a_simulated_column_does_not_decide_the_validation_rows(draw):
    column = getattr(np.random.default_rng(0), draw)(2000).argsort().argsort() / 2000
    data = FitData(numeric("a"), Rows(column[:, None], column), None, AdditiveConfig(), 0, ALONE, True)
    assert data.rows.x[data.validation_rows].mean() == pytest.approx(0.5, abs=0.05)


def test_the_pursuit_is_not_persuaded_by_noise_that_groups_share():
    group, persuaded = np.arange(3000) // 30, {"grouped": 0, "ungrouped": 0}
    for seed in range(30):
        rng = np.random.default_rng(seed)
        features, target = rng.normal(size=(100, 2))[group], rng.normal(size=(100, 1))[group]
        for name, groups in (("grouped", group), ("ungrouped", None)):
            pursuit = _Pursuit(
                Shard(ALONE, group), np.arange(3000), features, np.ones(2), target, np.ones(3000), groups
            )
            persuaded[name] += pursuit.favours(*np.eye(2))
    assert persuaded["grouped"] <= 2 < persuaded["ungrouped"]
