import numpy as np
import pytest

from benchmarks.shapes import sheet
from naim_ray.additive.rows import Rows
from naim_ray.data.synth import IMAGE_EFFECTS
from naim_ray.fitting.terms import describe
from tests.support.planted import effect, fitted, numeric

SHAPES = {**IMAGE_EFFECTS, "bowl": lambda x: 6 * (x - 0.5) ** 2}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_planted_effect_holds_on_lines_between_codes(shape):
    rng = np.random.default_rng(0)
    factors = rng.random((10_000, 2))
    codes = sheet(factors)
    model = fitted(
        [], Rows(np.zeros((10_000, 0)), SHAPES[shape](factors[:, 0]) + rng.normal(0, 0.1, 10_000), codes)
    )
    halfway = model.block_effect((codes[1:] + codes[:-1]) / 2)[:, 0]
    assert np.var(halfway - SHAPES[shape]((factors[1:, 0] + factors[:-1, 0]) / 2)) < 1e-4


def test_two_nonlinear_directions_are_both_found():
    rng = np.random.default_rng(0)
    codes = rng.uniform(-1, 1, (5000, 10)).astype(np.float32)
    truth = np.sin(3 * codes[:, 0]) + 2 * codes[:, 1] ** 2 + 0.3 * codes[:, 2]
    model = fitted([], Rows(np.zeros((5000, 0)), truth + rng.normal(0, 0.2, 5000), codes))
    assert np.var(model.block_effect(codes)[:, 0] - truth) < 0.005


@pytest.mark.parametrize("signal", [0, 0.4])
def test_photos_shared_within_groups_help_only_if_they_carry_signal(signal):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(1000), 6)
    x, photos = rng.random((6000, 1)), (rng.normal(size=(1000, 200)) / np.arange(1, 201) ** 0.5).astype("f")
    y = x[:, 0] + (signal * photos[:, 0] + rng.normal(0, 0.7, 1000))[group] + rng.normal(0, 0.3, 6000)
    model = fitted(numeric("a"), Rows(x, y, photos[group], group=group))
    assert model.term_names == ["a", "image"]
    assert np.var(model.block_effect(photos)[:, 0] - signal * photos[:, 0]) < 0.01


@pytest.mark.parametrize("own_effect", [1, 0])
def test_an_image_column_term_is_found_and_is_zero_with_no_image(own_effect):
    rng = np.random.default_rng(0)
    x, codes = rng.random((4000, 2)), rng.normal(size=(4000, 12)).astype(np.float32)
    codes[::10] = np.nan
    truth = np.nan_to_num(own_effect * codes[:, 0] + 2 * codes[:, 1] * (x[:, 0] - 0.5))
    model = fitted(numeric("ab"), Rows(x, x.sum(axis=1) + truth + rng.normal(0, 0.3, 4000), codes))
    assert model.term_names == ["a", "b", "image", "image & a"]
    part = model.block_part(x, codes)[:, 0]
    assert np.var(part - truth) < 0.01
    assert not model.effects(x, codes)[::10, 3:].any()
    np.testing.assert_allclose(part, model.effects(x, codes)[:, 2:, 0].sum(axis=1), atol=1e-12)
    np.testing.assert_allclose(model.block_effect(codes)[:, 0], effect(model, "image", x, codes), atol=1e-12)


def test_a_column_that_the_image_reveals_keeps_its_effect_and_is_reported():
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(4000, 2)), rng.normal(size=(4000, 10)).astype(np.float32)
    codes[:, 0] = x[:, 0] + 0.5 * codes[:, 0]
    model = fitted(numeric("ab"), Rows(x, x.sum(axis=1) - codes[:, 0] + rng.normal(0, 0.3, 4000), codes))
    assert np.polyfit(x[:, 0], effect(model, "a", x), 1)[0] == pytest.approx(1, abs=0.05)
    assert describe(model)["overlap"] == pytest.approx({"a": 0.77, "b": 0}, abs=0.06)
