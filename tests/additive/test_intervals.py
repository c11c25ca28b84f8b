"""Prediction intervals against planted noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from naim_ray import InputError
from naim_ray.additive.conformal import Calibration
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.bundle import store
from tests.support.planted import fitted, numeric

# Settings, and the outcome given its linear predictor and a noise level that grows along the column b.
FAMILIES = {
    "gaussian": ({}, lambda rng, eta, size: rng.normal(eta, size)),
    "log": (
        {"log_target": True, "log_prediction": "mean"},
        lambda rng, eta, size: rng.lognormal(eta, size),
    ),
    "quantile": (
        {"family": "quantile", "quantile": 0.9},
        lambda rng, eta, size: eta + rng.exponential(size),
    ),
    "gamma": ({"family": "gamma"}, lambda rng, eta, size: rng.gamma(size**-2, np.exp(eta) * size**2)),
    "poisson": ({"family": "poisson"}, lambda rng, eta, size: rng.poisson(50 * np.exp(eta))),
    "tweedie": (
        {"family": "tweedie"},
        lambda rng, eta, size: rng.gamma(rng.poisson(6, len(eta)), np.exp(eta)),
    ),
}


def draw(family, count, seed=0, offset=None):
    rng = np.random.default_rng(seed)
    x = rng.random((count, 2))
    eta = np.sin(6 * x[:, 0]) + (0 if offset is None else offset)
    return Rows(x, FAMILIES[family][1](rng, eta, 0.1 + 0.9 * x[:, 1]).astype(float), offset=offset)


def fit(rows, **settings):
    return fitted(numeric("ab"), rows, pairs=0, bands=False, **settings)


def ends(model, rows, level=0.8):
    return model.interval(rows.x, model.linear_predictor(rows.x, None, rows.offset), level).T


def covered(model, rows, level=0.8):
    low, high = ends(model, rows, level)
    return (low <= rows.y) & (rows.y <= high)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_third_of_a_noise_gradient_is_covered_in_every_family(family):
    model, new = fit(draw(family, 10_000), **FAMILIES[family][0]), draw(family, 30_000, 1)
    inside = covered(model, new)
    assert 0.77 < inside.mean() < 0.83
    assert pd.Series(inside).groupby(new.x[:, 1] * 3 // 1).mean().between(0.75, 0.85).all()
    assert covered(model, new, 0.95).mean() == pytest.approx(0.95, abs=0.02)
    assert (ends(model, new)[0] > new.y).mean() == pytest.approx(0.1, abs=0.025)


def test_short_and_long_exposures_are_both_covered():
    exposure = np.random.default_rng(5).uniform(0.5, 20, 8000)
    rows, new = (draw("poisson", 8000, seed, np.log(exposure)) for seed in (0, 1))
    inside = pd.Series(covered(fit(rows, family="poisson"), new))
    assert inside.groupby(exposure > 4).mean().between(0.75, 0.85).all()


def test_an_interval_starts_at_zero_where_zeros_fill_its_tail_and_only_there():
    x = (rng := np.random.default_rng(0)).random((6000, 2))
    mean = np.exp(5 * x[:, 0] - 2)
    rows = Rows(x, rng.poisson(mean) * (rng.random(6000) > 0.02).astype(float))
    low, high = ends(fit(rows, family="poisson"), rows)
    assert not (np.r_[low, high] % 1).any() and (low <= high).all()
    assert (low[mean < 1] == 0).all() and (low[mean > 8] > 1).all()


def test_a_large_group_counts_as_one():
    """Most rows lie in a few large groups that have little noise."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(2100), np.where(np.arange(2100) < 100, 60, 1))
    x = rng.random((len(group), 2))
    rows = Rows(x, x[:, 0] + rng.normal(0, np.where(group < 100, 0.1, 1)), group=group)
    new = Rows(x, x[:, 0] + rng.normal(size=len(x)))
    assert 0.74 < covered(fit(rows), new).mean() < 0.85
    assert covered(fit(replace(rows, group=None)), new).mean() < 0.4


@pytest.mark.parametrize("group", [None, np.arange(8000)])
def test_weights_say_whose_outcomes_are_covered(group):
    x = (rng := np.random.default_rng(0)).random((8000, 2))
    counts = np.arange(8000) % 2 == 0
    rows = Rows(x, x[:, 0] + rng.normal(0, np.where(counts, 1, 0.1)), weight=counts + 0.001, group=group)
    assert 0.76 < covered(fit(rows), Rows(x, x[:, 0] + rng.normal(size=8000))).mean() < 0.84


def test_a_constraint_that_the_data_contradict_widens_the_intervals():
    model = fit(draw("gaussian", 5000), monotone={"a": "increasing"})
    assert 0.77 < covered(model, draw("gaussian", 10_000, 1)).mean() < 0.83


def test_the_ends_are_the_order_statistics_of_split_conformal_prediction():
    """Of 19 scores, the 2nd and the 18th each leave a 20th a chance of 2 in 20 to lie beyond."""
    rows, eta = Rows(np.zeros((19, 2)), np.arange(19.0, 0, -1)), np.zeros((19, 1))
    family = fit(draw("gaussian", 10)).family
    calibration = Calibration([], np.zeros(0), np.zeros(0), 0).on_rows(family, rows, eta)
    assert calibration.interval(family, rows.x, eta, 0.8)[0].tolist() == [2, 18]
    assert calibration.interval(family, rows.x, eta, 0.9)[0].tolist() == [1, 19]
    with pytest.raises(InputError, match="needs 39 held-out groups, and this model has 19"):
        calibration.interval(family, rows.x, eta, 0.95)


@pytest.mark.parametrize("family", ["gaussian", "tweedie"])
def test_a_stored_model_gives_the_same_intervals(family):
    model = fit(rows := draw(family, 500), **FAMILIES[family][0])
    np.testing.assert_array_equal(ends(AdditiveModel.from_state(*model.to_state()), rows), ends(model, rows))


def test_a_constant_target_has_intervals_of_no_width():
    rows = replace(draw("gaussian", 200), y=np.full(200, 3.0))
    np.testing.assert_allclose(ends(fit(rows), rows), 3, atol=1e-6)


def test_classifiers_and_models_of_few_rows_say_why_they_have_none():
    rows = draw("gaussian", 200)
    with pytest.raises(InputError, match="A classifier has no prediction intervals"):
        ends(fit(replace(rows, y=(rows.y > 0) * 1.0), classes=2, family="binary"), rows)
    with pytest.raises(InputError, match="too few rows"):
        ends(fit(draw("gaussian", 50)), rows)


def test_the_command_adds_low_and_high_and_refuses_what_it_cannot_give(listings, released, naim):
    predict = ["predict", listings.model, "--table", listings.table, "--out", "p.csv", "--interval"]
    for level, message in [
        (80, "between 0 and 1"),
        ("nan", "between 0 and 1"),
        (0.999, "1,999 held-out groups"),
    ]:
        status, printed = naim(*predict, level)
        assert status == 2 and message in printed and not (released / "p.csv").exists()
    status, printed = naim("predict", "out/train", "--table", "new.csv", "--out", "p.csv", "--interval", 0.8)
    assert status == 2 and "older release" in printed and store.load("out/train").additive.calibration is None
    assert naim(*predict, 0.8)[0] == 0
    written = pd.read_csv("p.csv")
    assert list(written)[:3] == ["prediction", "low", "high"]
    assert 0.75 < listings.y.between(written["low"], written["high"]).mean() < 0.99
