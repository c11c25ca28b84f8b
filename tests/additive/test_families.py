import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.additive.rows import Rows
from tests.support.planted import COLUMNS, draw, fitted, numeric

TARGETS = {
    "gaussian": lambda eta, rng: rng.normal(eta, 0.5),
    "binary": lambda eta, rng: rng.binomial(1, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta)),
    "gamma": lambda eta, rng: rng.gamma(4, np.exp(eta) / 4),
    "tweedie": lambda eta, rng: rng.gamma(2 * rng.poisson(np.exp(eta)), 0.5),
    "quantile": lambda eta, rng: rng.normal(eta, 0.5),
}


@pytest.mark.parametrize("family", TARGETS)
def test_every_family_recovers_a_planted_predictor_beside_an_offset(family):
    x, codes, eta, rng = draw(7000)
    offset = rng.normal(0, 0.5, len(x)) + x[:, 2]  # the column "idle" must not absorb it
    rows = Rows(x, TARGETS[family](eta + offset, rng), codes, offset=offset)
    model = fitted(COLUMNS, rows.take(slice(6000)), family=family)
    x, codes, offset, eta = x[6000:], codes[6000:], offset[6000:], eta[6000:]
    assert np.mean((model.linear_predictor(x, codes)[:, 0] - eta) ** 2) < (
        0.05 if family == "binary" else 0.015
    )
    total = model.intercept + model.effects(x, codes).sum(axis=1) + offset[:, None]
    np.testing.assert_array_equal(model.linear_predictor(x, codes, offset), total)


def test_multiclass_recovers_probabilities_with_effects_that_sum_to_zero():
    x, codes, eta, rng = draw(5000)
    truth = softmax(np.c_[eta, -eta, 2 * x[:, 1] - 2], axis=1)
    y = (rng.random((len(x), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = fitted(COLUMNS, Rows(x, y, codes), classes=3, family="multiclass")
    assert np.abs(model.response(model.linear_predictor(x, codes)) - truth).mean() < 0.03
    np.testing.assert_allclose(model.effects(x, codes).sum(axis=2), 0, atol=1e-5)


def test_a_quantile_follows_a_spread_that_grows():
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    model = fitted(numeric("a"), Rows(x, rng.normal(0, 0.2 + 2 * x[:, 0])), family="quantile", quantile=0.9)
    assert np.abs(model.linear_predictor(x) - 1.2816 * (0.2 + 2 * x)).mean() < 0.08


@pytest.mark.parametrize(("prediction", "factor"), [("median", 1), ("mean", np.exp(0.8**2 / 2))])
def test_a_log_target_is_predicted_on_the_users_scale(prediction, factor):
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    rows = Rows(x, 1000 * rng.lognormal(x[:, 0], 0.8))
    model = fitted(numeric("a"), rows, log_target=True, log_prediction=prediction)
    model = pickle.loads(pickle.dumps(model))
    ratio = model.response(model.linear_predictor(x)) / (1000 * np.exp(x))
    assert ratio.mean() == pytest.approx(factor, rel=0.04)
    assert model.scores(rows.y, model.linear_predictor(x))[model.family.metric] == pytest.approx(
        0.8, rel=0.04
    )


@pytest.mark.parametrize("family", TARGETS)
def test_scores_equal_scikit_learns_and_derivatives_equal_differences(family):
    rng = np.random.default_rng(1)
    eta, weight = rng.normal(size=(200, 1)), rng.random(200)
    y = TARGETS[family](eta[:, 0], rng).astype(float)
    kind = family_of(AdditiveConfig(family=family, quantile=0.3))
    mean, given = kind.response(eta), {"sample_weight": weight}
    expected = {
        "gaussian": lambda: metrics.root_mean_squared_error(y, mean, **given),
        "binary": lambda: metrics.log_loss(y, mean, **given),
        "poisson": lambda: metrics.mean_poisson_deviance(y, mean, **given),
        "gamma": lambda: metrics.mean_gamma_deviance(y, mean, **given),
        "tweedie": lambda: metrics.mean_tweedie_deviance(y, mean, power=1.5, **given),
        "quantile": lambda: metrics.mean_pinball_loss(y, mean, alpha=0.3, **given),
    }[family]()
    scores = kind.scores(y, eta, mean, weight)
    assert scores[kind.metric] == pytest.approx(expected)
    if family == "binary":
        assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, mean, **given))
    derivatives, step = kind.derivatives(y, eta, weight), 1e-6 * rng.normal(size=eta.shape)
    fall = (derivatives.objective(eta - step) - derivatives.objective(eta + step)) / 2
    assert fall == pytest.approx(np.vdot(derivatives.score, step), rel=1e-4)
