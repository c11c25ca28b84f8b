import json
from dataclasses import replace

import numpy as np
import pytest

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit import fit, stage_names
from naim_ray.fitting.terms import describe
from tests.support.planted import COLUMNS, effect, fitted, gaussian_rows, numeric

PRESETS = {
    "default": AdditiveConfig(),
    "paper": AdditiveConfig(preset="paper", paper={"epochs": 3, "width": 16, "image_width": 16}),
}


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "paper": {"epochs": 12, "batch": 128}}])
def test_effects_have_their_true_scale_despite_feature_dropout(settings):
    rng = np.random.default_rng(0)
    x, codes = rng.random((3000, 2)), rng.random((3000, 4)).astype(np.float32)
    rows = Rows(x, 2 * x[:, 0] - x[:, 1] + 2 * codes[:, 0] + rng.normal(0, 0.1, 3000), codes)
    model = fitted(numeric("ab"), rows, feature_dropout=0.5, **settings)
    for name, values, slope in (("a", x[:, 0], 2), ("b", x[:, 1], -1), ("image", codes[:, 0], 2)):
        found = effect(model, name, x, codes)
        assert np.polyfit(values, found, 1)[0] == pytest.approx(slope, rel=0.05)
        assert abs(found.mean()) < 1e-6


def test_without_rescaling_the_papers_feature_dropout_halves_an_effect():
    x = np.random.default_rng(0).random((2000, 1))
    model = fitted(numeric("a"), Rows(x, x[:, 0]), preset="paper", paper={"epochs": 10, "rescale": False})
    assert np.polyfit(x[:, 0], effect(model, "a", x), 1)[0] == pytest.approx(0.5, abs=0.1)


class Stop(Exception):
    pass


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("stop_after", [0, 1, 2])
def test_a_resumed_fit_equals_an_unbroken_one(preset, stop_after, tmp_path, monkeypatch):
    rows, config = gaussian_rows(600), PRESETS[preset]
    heard, again = [], []
    whole = fit(COLUMNS, rows, None, config, on_stage=lambda *stage: heard.append(stage))
    assert [name for name, _ in heard] == stage_names(config)

    def stop(name, loss):
        if name == heard[stop_after][0]:
            raise Stop

    with pytest.raises(Stop):
        fit(COLUMNS, rows, None, config, checkpoints=str(tmp_path), on_stage=stop)
    saves = []
    monkeypatch.setattr("naim_ray.fitting.fit.Checkpoints.save", lambda *given: saves.append(given))
    resumed = fit(COLUMNS, rows, None, config, checkpoints=str(tmp_path), on_stage=lambda *s: again.append(s))
    assert len(saves) == 2 - stop_after
    assert [loss for _, loss in again] == pytest.approx([loss for _, loss in heard], rel=1e-6)
    np.testing.assert_allclose(
        resumed.linear_predictor(rows.x, rows.codes), whole.linear_predictor(rows.x, rows.codes), atol=1e-6
    )


def test_a_checkpoint_of_other_rows_or_a_damaged_one_is_not_used(tmp_path):
    first, second = gaussian_rows(300), gaussian_rows(300, seed=1)
    expected = fitted(COLUMNS, second).linear_predictor(second.x)
    fit(COLUMNS, first, None, AdditiveConfig(), checkpoints=str(tmp_path))
    for _ in range(2):
        model = fit(COLUMNS, second, None, AdditiveConfig(), checkpoints=str(tmp_path))
        np.testing.assert_array_equal(model.linear_predictor(second.x), expected)
        for file in tmp_path.iterdir():
            file.write_bytes(file.read_bytes()[:100])


def test_without_refit_validation_rows_choose_terms_but_are_not_fitted():
    rng = np.random.default_rng(0)
    x = rng.random((1000, 1))
    y = 3 * x[:, 0] + rng.normal(0, 0.1, 1000)
    train, valid, losses = Rows(x[:500], y[:500]), Rows(x[500:], y[500:] + 1), []
    held = fit(
        numeric("a"), train, valid, AdditiveConfig(), refit=False, on_stage=lambda _, v: losses.append(v)
    )
    both = fit(numeric("a"), train, valid, AdditiveConfig())
    assert (held.linear_predictor(x)[:, 0] - y).mean() == pytest.approx(0, abs=0.03)
    assert (both.linear_predictor(x)[:, 0] - y).mean() == pytest.approx(0.5, abs=0.03)
    assert losses[-1] == pytest.approx(held.loss(valid.y, held.linear_predictor(valid.x)).mean(), rel=0.01)


def test_whole_weights_equal_repeated_rows_in_any_order():
    rows, rng = replace(gaussian_rows(30), group=None), np.random.default_rng(0)
    weight = rng.integers(5, size=30)
    repeated = rows.take(rng.permutation(np.repeat(np.arange(30), weight)))
    models = fitted(COLUMNS, replace(rows, weight=weight)), fitted(COLUMNS, repeated)
    np.testing.assert_array_equal(*(model.linear_predictor(rows.x, rows.codes) for model in models))


def test_weights_are_relative_and_a_row_of_weight_zero_has_no_say():
    rows = gaussian_rows(1500)
    weight = np.random.default_rng(0).random(1500) * (np.arange(1500) % 5 > 0)
    spoiled = replace(rows, y=np.where(weight > 0, rows.y, 1e6), weight=1024 * weight)
    models = fitted(COLUMNS, replace(rows, weight=weight)), fitted(COLUMNS, spoiled)
    np.testing.assert_allclose(*(model.linear_predictor(rows.x, rows.codes) for model in models), atol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_units_of_target_and_columns_do_not_matter(unit):
    rows = gaussian_rows(1000)
    scaled = replace(rows, x=rows.x * [unit, 1 / unit, 1, 1], y=unit * rows.y)
    eta = fitted(COLUMNS, scaled).linear_predictor(scaled.x, rows.codes) / unit
    np.testing.assert_allclose(eta, fitted(COLUMNS, rows).linear_predictor(rows.x, rows.codes), atol=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(60))
def test_odd_small_tables_give_finite_models(seed):
    rng = np.random.default_rng(seed)
    count = rng.choice([2, 3, 10, 40, 150])
    family = ["gaussian", "binary", "multiclass", "poisson", "gamma", "tweedie", "quantile"][seed % 7]
    kinds = [
        rng.normal(size=count),
        np.zeros(count),
        np.full(count, np.nan),
        rng.standard_cauchy(count) ** 3,
        rng.integers(2, size=count),
        np.where(rng.random(count) < 0.5, np.nan, 1.0),
    ]
    x = np.c_[np.transpose(kinds)[:, rng.integers(len(kinds), size=3)], rng.choice([0, 1, -1, np.nan], count)]
    y = [rng.integers(3, size=count), np.ones(count), kinds[0] > 0][rng.integers(3)].astype(float)
    if family in ("binary", "multiclass"):
        y[:2] = 0, 1
        y %= 2 + (family == "multiclass")
    elif family != "gaussian":
        y += 0.5
    codes = [None, np.ones((count, 3), "f"), rng.normal(size=(count, 20)).astype("f")][rng.integers(3)]
    group = [None, np.zeros(count, int), rng.integers(20, size=count)][rng.integers(3)]
    settings = [{}, {"force": ["a & kind", "a & b"], "monotone": {"a": "decreasing"}}][rng.integers(2)]
    model = fitted(
        COLUMNS, Rows(x, y, codes, group=group), 3 * (family == "multiclass"), family=family, **settings
    )
    json.dumps(describe(model), allow_nan=False)
    assert np.isfinite(model.response(model.linear_predictor(x, codes))).all()
