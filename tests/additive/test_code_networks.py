from dataclasses import replace

import numpy as np
import pytest

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit import fit
from tests.additive.planted import effect, fitted, numeric

COLUMNS = numeric(["x"])


def planted(count, seed):
    """The photo's effect needs eight directions of the code, and goes with the column."""
    rng = np.random.default_rng(seed)
    codes = rng.normal(size=(count, 12)).astype(np.float32)
    of_photo = (codes[:, :8:2] * codes[:, 1:8:2]).sum(axis=1) / 2 + codes[:, 8]
    x = 0.2 * of_photo + rng.normal(size=count)
    return Rows(x[:, None], of_photo + x + rng.normal(0, 0.3, count), codes), of_photo


@pytest.fixture(scope="module")
def model():
    return fitted(COLUMNS, planted(5000, 0)[0], feature_dropout=0.4)


def test_a_network_holds_what_a_few_directions_cannot_and_shrinks_no_effect(model):
    new, of_photo = planted(3000, 1)
    own = effect(model, "image", new.x, new.codes)
    assert np.std(own - of_photo) < 0.3
    assert np.polyfit(of_photo, own, 1)[0] == pytest.approx(1, abs=0.08)
    assert np.polyfit(new.x[:, 0], effect(model, "x", new.x, new.codes), 1)[0] == pytest.approx(1, abs=0.05)


def test_it_is_stored_and_its_effect_is_centred_and_additive(model):
    rows = planted(5000, 0)[0]
    effects = AdditiveModel.from_state(*model.to_state()).effects(rows.x, rows.codes)
    np.testing.assert_allclose(effects.sum(axis=1) + model.intercept, model.link(rows.x, rows.codes))
    np.testing.assert_allclose(effects.mean(axis=0), 0, atol=1e-3)


def test_a_linear_effect_gets_no_network():
    rows = planted(3000, 2)[0]
    y = rows.codes["image"][:, 0] + np.random.default_rng(3).normal(0, 0.3, len(rows))
    assert len(fitted(COLUMNS, replace(rows, y=y)).blocks["image"].layers) == 1


def test_classes_with_missing_photos_get_one_too_and_a_resumed_fit_keeps_it(tmp_path):
    rows = planted(4000, 4)[0]
    rows.codes["image"][::10] = np.nan
    rows = replace(rows, y=np.digitize(rows.y, [-1, 1]).astype(float))
    config = AdditiveConfig(family="multiclass")
    first, resumed = (
        fit(COLUMNS, rows, None, config, classes=3, checkpoints=str(tmp_path)) for _ in range(2)
    )
    assert len(first.blocks["image"].layers) == 3
    np.testing.assert_allclose(first.effects(rows.x, rows.codes).sum(axis=2), 0, atol=1e-4)
    np.testing.assert_allclose(resumed.link(rows.x, rows.codes), first.link(rows.x, rows.codes), atol=1e-5)
