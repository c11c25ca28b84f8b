import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.additive.rows import Rows
from tests.additive.planted import COLUMNS, draw, fitted, numeric

TARGETS = {
    "gaussian": lambda link, rng: rng.normal(link, 0.5),
    "binary": lambda link, rng: rng.binomial(1, expit(link)),
    "poisson": lambda link, rng: rng.poisson(np.exp(link)),
    "gamma": lambda link, rng: rng.gamma(4, np.exp(link) / 4),
    "tweedie": lambda link, rng: rng.gamma(2 * rng.poisson(np.exp(link)), 0.5),
    "quantile": lambda link, rng: rng.normal(link, 0.5),
}


@pytest.mark.parametrize("family", TARGETS)
def test_every_family_recovers_a_planted_link_beside_an_offset(family):
    x, codes, link, rng = draw(7000)
    offset = rng.normal(0, 0.5, len(x)) + x[:, 2]  # tied to the idle column, which must not take it up
    rows = Rows(x, TARGETS[family](link + offset, rng), codes, offset=offset)
    model = fitted(COLUMNS, rows.take(slice(6000)), family=family)
    x, codes, offset, link = x[6000:], codes[6000:], offset[6000:], link[6000:]
    assert np.mean((model.link(x, codes)[:, 0] - link) ** 2) < (0.05 if family == "binary" else 0.015)
    total = model.intercept + model.effects(x, codes).sum(axis=1) + offset[:, None]
    np.testing.assert_array_equal(model.link(x, codes, offset), total)


def test_multiclass_recovers_probabilities_with_effects_that_sum_to_zero():
    x, codes, link, rng = draw(5000)
    truth = softmax(np.c_[link, -link, 2 * x[:, 1] - 2], axis=1)
    y = (rng.random((len(x), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = fitted(COLUMNS, Rows(x, y, codes), classes=3, family="multiclass")
    assert np.abs(model.response(model.link(x, codes)) - truth).mean() < 0.03
    np.testing.assert_allclose(model.effects(x, codes).sum(axis=2), 0, atol=1e-5)


def test_a_quantile_follows_a_spread_that_grows():
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    model = fitted(numeric("a"), Rows(x, rng.normal(0, 0.2 + 2 * x[:, 0])), family="quantile", quantile=0.9)
    assert np.abs(model.link(x) - 1.2816 * (0.2 + 2 * x)).mean() < 0.08


@pytest.mark.parametrize(("prediction", "factor"), [("median", 1), ("mean", np.exp(0.8**2 / 2))])
def test_a_log_target_is_predicted_on_the_users_scale(prediction, factor):
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    rows = Rows(x, 1000 * rng.lognormal(x[:, 0], 0.8))
    model = fitted(numeric("a"), rows, log_target=True, log_prediction=prediction)
    ratio = model.response(model.link(x)) / (1000 * np.exp(x))
    assert ratio.mean() == pytest.approx(factor, rel=0.04)
    assert model.scores(rows.y, model.link(x))[model.family.metric] == pytest.approx(0.8, rel=0.04)


@pytest.mark.parametrize("family", TARGETS)
def test_scores_equal_scikit_learns_and_slopes_equal_differences(family):
    rng = np.random.default_rng(1)
    link, weight = rng.normal(size=(200, 1)), rng.random(200)
    y = TARGETS[family](link[:, 0], rng).astype(float)
    kind = family_of(AdditiveConfig(family=family, quantile=0.3))
    mean, given = kind.response(link), {"sample_weight": weight}
    expected = {
        "gaussian": lambda: metrics.root_mean_squared_error(y, mean, **given),
        "binary": lambda: metrics.log_loss(y, mean, **given),
        "poisson": lambda: metrics.mean_poisson_deviance(y, mean, **given),
        "gamma": lambda: metrics.mean_gamma_deviance(y, mean, **given),
        "tweedie": lambda: metrics.mean_tweedie_deviance(y, mean, power=1.5, **given),
        "quantile": lambda: metrics.mean_pinball_loss(y, mean, alpha=0.3, **given),
    }[family]()
    scores = kind.scores(y, link, mean, weight)
    assert scores[kind.metric] == pytest.approx(expected)
    if family == "binary":
        assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, mean, **given))
    slope, step = kind.derivatives(y, link, weight), 1e-6 * rng.normal(size=link.shape)
    fall = (slope.objective(link - step) - slope.objective(link + step)) / 2
    assert fall == pytest.approx(np.vdot(slope.score, step), rel=1e-4)
