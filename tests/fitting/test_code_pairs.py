"""What matters in a code may differ from one level of a category to the next."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from naim_ray import NAIMClassifier, NAIMRegressor, load
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms import describe

LEVELS, WIDTH, NOISE, PAIR = 12, 10, 0.5, "code & shop"
SHOPS = np.array([f"shop {at}" for at in range(LEVELS)])
OWN_WEIGHTS = np.random.default_rng(7).normal(size=(LEVELS, WIDTH)) / WIDTH**0.5
ONE_DIRECTION = np.outer(np.linspace(-1, 1, LEVELS), np.eye(WIDTH)[0])


def listings(seed, weights, count=900):
    """Each shop has its own level, its own typical code and its own `weights`, beside an effect that all share."""
    rng = np.random.default_rng(seed)
    level = rng.integers(LEVELS, size=count)
    codes = rng.normal(size=(count, WIDTH))
    y = level / 4 + codes[:, 0] + np.vecdot(codes, weights[level]) + rng.normal(0, NOISE, count)
    codes[:, 1] += level / 6
    return pd.DataFrame({"code": list(codes.astype("f")), "shop": SHOPS[level]}), pd.Series(y, name="y")


def kinds(model):
    return {term["name"]: term["kind"] for term in describe(model.model_.additive)["terms"]}


@pytest.fixture(scope="module")
def fitted():
    X, y = listings(0, OWN_WEIGHTS)
    X.loc[:8, "shop"], X.loc[9:30, "code"] = "a rare shop", None
    return NAIMRegressor(codes="code").fit(X, y), X


def test_each_levels_weights_are_recovered(fitted):
    X, y = listings(1, OWN_WEIGHTS)
    assert kinds(fitted[0])[PAIR] == "code_pair"
    assert np.std(fitted[0].predict(X) - y) < 1.2 * NOISE


def test_the_pair_leaves_each_levels_own_effect_to_the_column(fitted):
    model, X = fitted
    effect = model.effects(X)[PAIR]
    assert effect.std() > 0.7 and effect.groupby(X["shop"]).mean().abs().max() < 1e-5
    assert not effect[:31].any(), "a rare level and a missing code get nothing"


def test_it_is_stored_exported_and_shown(fitted, tmp_path):
    model, X = fitted
    model.save(tmp_path / "model")
    np.testing.assert_allclose((again := load(tmp_path / "model")).predict(X), model.predict(X), atol=1e-6)
    again.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    exported = session.run(["/prediction"], again.onnx_inputs(X))[0]
    np.testing.assert_allclose(exported[:, 0], model.predict(X), atol=1e-5)
    assert "which features matter" in again.report(photos=False).html() and PAIR in str(again.summary())


def test_a_checkpoint_restores_it(monkeypatch):
    X, y = listings(0, OWN_WEIGHTS)
    wanted = NAIMRegressor(codes="code").fit(X, y).predict(X)
    monkeypatch.setattr(
        "naim_ray.fitting.fit.add_networks", lambda state: FitState.from_state(state.data, *state.to_state())
    )
    np.testing.assert_allclose(NAIMRegressor(codes="code").fit(X, y).predict(X), wanted, atol=1e-3)


def test_it_is_found_for_classes():
    X, y = listings(0, 2 * OWN_WEIGHTS, 1500)
    assert kinds(NAIMClassifier(codes="code").fit(X, pd.qcut(y, 3, labels=False)))[PAIR] == "code_pair"


def test_one_direction_keeps_its_heat_map():
    assert kinds(NAIMRegressor(codes="code").fit(*listings(0, ONE_DIRECTION)))[PAIR] == "image_pair"


@pytest.mark.parametrize("seed", range(4))
def test_there_is_no_pair_where_none_is_planted(seed):
    assert PAIR not in kinds(NAIMRegressor(codes="code").fit(*listings(seed, 0 * OWN_WEIGHTS)))


@pytest.mark.parametrize("settings", [{"pairs": 0}, {"forbid": [PAIR]}])
def test_there_is_no_pair_where_none_is_allowed(settings):
    assert PAIR not in kinds(NAIMRegressor(codes="code", **settings).fit(*listings(0, OWN_WEIGHTS)))
