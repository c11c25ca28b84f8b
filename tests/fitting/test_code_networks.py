from dataclasses import replace

import numpy as np
import pytest

from benchmarks.networks import discs
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit import fit
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.process_group import ALONE
from naim_ray.fitting.terms.base import Spec
from tests.support.planted import effect, fitted, nonlinear_rows, numeric

pytestmark = pytest.mark.long
COLUMNS = numeric(["x"])


@pytest.fixture(scope="module")
def model():
    return fitted(COLUMNS, nonlinear_rows(5000, 0)[0], feature_dropout=0.4)


def test_a_network_holds_what_a_few_directions_cannot_and_shrinks_no_effect(model):
    new, of_photo = nonlinear_rows(3000, 1)
    own = effect(model, "image", new.x, new.codes)
    assert np.std(own - of_photo) < 0.3
    assert np.polyfit(of_photo, own, 1)[0] == pytest.approx(1, abs=0.08)
    assert np.polyfit(new.x[:, 0], effect(model, "x", new.x, new.codes), 1)[0] == pytest.approx(1, abs=0.05)


def test_it_is_stored_and_its_effect_is_centred_and_additive(model):
    rows = nonlinear_rows(5000, 0)[0]
    effects = AdditiveModel.from_state(*model.to_state()).effects(rows.x, rows.codes)
    np.testing.assert_allclose(
        effects.sum(axis=1) + model.intercept, model.linear_predictor(rows.x, rows.codes)
    )
    np.testing.assert_allclose(effects.mean(axis=0), 0, atol=1e-3)


def radial_rows(count, seed):
    rng = np.random.default_rng(seed)
    codes, x = rng.normal(size=(count, 12)).astype(np.float32), rng.normal(size=count)
    of_photo = np.linalg.norm(codes[:, :8], axis=1) / 0.7
    return Rows(x[:, None], of_photo + x + rng.normal(0, 0.3, count), codes), of_photo


def test_a_network_takes_the_place_of_directions_that_were_sought_in_a_radius():
    model, (new, of_photo) = fitted(COLUMNS, radial_rows(3000, 0)[0]), radial_rows(3000, 9)
    assert np.std(effect(model, "image", new.x, new.codes) - of_photo) < 0.175  # 0.2 beside the directions


def wide_rows(count, seed):
    """The linear term needs all 400 numbers of the code, so it fits its own rows much better than others."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    factors, rest, x = rng.normal(size=(count, 12)), rng.normal(size=(count, 400)), rng.normal(size=count)
    codes = (factors @ fixed.normal(size=(12, 400)) + rest).astype(np.float32)
    of_photo = (factors[:, :8:2] * factors[:, 1:8:2]).sum(axis=1) / 2 + rest @ fixed.normal(0, 0.1, 400)
    return Rows(x[:, None], of_photo + x + rng.normal(0, 0.3, count), codes)


@pytest.mark.slow
def test_a_network_gains_by_stopping_on_rows_that_the_linear_term_has_not_seen(monkeypatch):
    def error():
        model, new = fitted(COLUMNS, wide_rows(2000, 2), dropout=0.02), wide_rows(3000, 9)
        return np.std(model.linear_predictor(new.x, new.codes)[:, 0] - new.y)

    unseen = error()
    monkeypatch.setattr("naim_ray.fitting.gam.code_networks._LEAST_LEVERAGE", np.inf)
    assert unseen < 0.97 * error()


def test_the_last_fit_gains_by_an_ensemble(monkeypatch):
    def error():
        model, (new, of_photo) = fitted(COLUMNS, nonlinear_rows(1500, 5)[0]), nonlinear_rows(3000, 9)
        return np.std(effect(model, "image", new.x, new.codes) - of_photo)

    averaged = error()
    monkeypatch.setattr("naim_ray.fitting.gam.code_networks._MOST_MEMBERS", 1)
    assert averaged < 0.95 * error()


def test_a_network_that_adds_nothing_leaves_the_noise_as_it_was():
    state = FitState(data := FitData(COLUMNS, wide_rows(2000, 2), None, AdditiveConfig(), 0, ALONE, True))
    state.add(Spec("column", (0,)))
    state.add_linear("image")
    solve(state, data.train, 10)
    before = state.dispersion
    state.add_network("image", [np.zeros((1, 401))])
    solve(state, data.train, 3)
    assert state.dispersion == pytest.approx(before, rel=0.02)


def test_a_linear_effect_gets_no_network():
    rows = nonlinear_rows(3000, 2)[0]
    y = rows.codes["image"][:, 0] + np.random.default_rng(3).normal(0, 0.3, len(rows))
    assert len(fitted(COLUMNS, replace(rows, y=y)).blocks["image"].layers) == 1


def test_classes_with_missing_photos_get_one_too_and_a_resumed_fit_keeps_it(tmp_path):
    rows = nonlinear_rows(4000, 4)[0]
    rows.codes["image"][::10] = np.nan
    rows = replace(rows, y=np.digitize(rows.y, [-1, 1]).astype(float))
    config = AdditiveConfig(family="multiclass")
    first, resumed = (
        fit(COLUMNS, rows, None, config, classes=3, checkpoints=str(tmp_path)) for _ in range(2)
    )
    assert len(first.blocks["image"].layers) == 3
    np.testing.assert_allclose(first.effects(rows.x, rows.codes).sum(axis=2), 0, atol=1e-4)
    np.testing.assert_allclose(
        resumed.linear_predictor(rows.x, rows.codes), first.linear_predictor(rows.x, rows.codes), atol=1e-5
    )


@pytest.mark.parametrize("setting", ["dropout", "feature_dropout", "network_spread"])
@pytest.mark.slow
def test_each_setting_reaches_the_network_and_fits_that_differ_in_it_share_their_first_stages(
    setting, tmp_path, monkeypatch
):
    rows, config = nonlinear_rows(1500, 0)[0], AdditiveConfig(**{setting: 0.4})
    plain = fit(COLUMNS, rows, None, AdditiveConfig(**{setting: 0}), checkpoints=str(tmp_path))
    alone = fit(COLUMNS, rows, None, config)
    monkeypatch.setattr("naim_ray.fitting.fit.add_pairs", None)
    shared = fit(COLUMNS, rows, None, config, checkpoints=str(tmp_path))
    np.testing.assert_array_equal(
        shared.linear_predictor(rows.x, rows.codes), alone.linear_predictor(rows.x, rows.codes)
    )
    assert (
        0.01
        < np.abs(
            plain.linear_predictor(rows.x, rows.codes) - shared.linear_predictor(rows.x, rows.codes)
        ).mean()
        < 0.5
    )


def test_the_default_fit_follows_a_ring_that_no_polynomial_of_low_degree_shows():
    codes, of_photo = discs(5000, rng := np.random.default_rng(3))
    x = rng.random((5000, 1))
    rows = Rows(x, of_photo + x[:, 0] + rng.normal(0, 0.1, 5000), codes.astype(np.float32))
    model, new = fitted(COLUMNS, rows.take(slice(4000))), rows.take(slice(4000, None))
    assert np.std(effect(model, "image", new.x, new.codes) - of_photo[4000:]) < 0.07  # 0.2 with no network


def test_a_setting_that_the_user_gives_holds_in_every_network_that_is_tried():
    assert [each.network_decay for each in AdditiveConfig().networks] == [0.9, 0.01]
    assert [each.network_decay for each in AdditiveConfig(network_decay=2).networks] == [2, 2]
    assert "network_decay" not in AdditiveConfig().model_dump()  # or stored fits would lose their names
