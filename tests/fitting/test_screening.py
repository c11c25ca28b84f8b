from dataclasses import replace

import numpy as np
import pytest

from benchmarks import gami
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.fitting.stored import Fit
from naim_ray.fitting.terms import describe
from tests.support.planted import COLUMNS, effect, fitted, gaussian_rows, numeric


@pytest.mark.long
def test_exactly_the_true_terms_of_gami_nets_benchmark_are_kept():
    rng = np.random.default_rng(7)
    x, fresh = rng.random((2, 8000, 20))
    model = fitted(numeric(f"x{i + 1}" for i in range(20)), Rows(x, gami.truth(x) + rng.normal(size=8000)))
    assert set(model.term_names) == gami.TRUE_TERMS
    assert np.mean((model.linear_predictor(fresh)[:, 0] - gami.truth(fresh)) ** 2) < 1.03**2 - 1


@pytest.mark.parametrize("heredity", [True, False, "auto"])
def test_a_pure_interaction_is_found_unless_heredity_is_demanded(heredity):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 3))
    rows = Rows(x, x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(0, 0.5, 3000))
    assert ("a & b" in fitted(numeric("abc"), rows, heredity=heredity).term_names) == (heredity is not True)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["a", "b", "kind", "image", "a & b"]),
        ({"pairs": 0}, ["a", "b", "kind", "image"]),
        ({"forbid": ["b & a", "kind"]}, ["a", "b", "image"]),
        ({"forbid": ["a"]}, ["b", "kind", "image"]),
        (
            {"pairs": 0, "force": ["idle", "kind & image"]},
            ["a", "b", "idle", "kind", "image", "image & kind"],
        ),
    ],
)
def test_terms_can_be_forced_and_forbidden(settings, expected):
    assert fitted(COLUMNS, gaussian_rows(2000), **settings).term_names == expected


def test_many_weak_pairs_are_used_together():
    rng = np.random.default_rng(0)
    x, fresh = rng.uniform(-(3**0.5), 3**0.5, (2, 2500, 9))
    strengths = np.triu(rng.normal(0, 0.035, (9, 9)), 1)

    def error(**settings):
        y = x.sum(axis=1) + ((x @ strengths) * x).sum(axis=1) + np.random.default_rng(1).normal(size=2500)
        eta = fitted(numeric("abcdefghi"), Rows(x, y), **settings).linear_predictor(fresh)[:, 0]
        return np.var(eta - fresh.sum(axis=1) - ((fresh @ strengths) * fresh).sum(axis=1))

    assert error() < 0.8 * error(pairs=0)


def test_a_pair_holds_no_main_effect_and_purifying_changes_no_prediction(monkeypatch):
    rows = replace(gaussian_rows(2000), codes=None)
    rows.x[:, 1] = (rows.x[:, 1] + rows.x[:, 0]) / 2  # dependent, so that products are not pure already
    rows.x[::9, 0] = np.nan
    model = fitted(COLUMNS, rows, force=["a & kind"])
    axes = {term["name"]: term.get("axes") for term in describe(model)["terms"]}
    pair = effect(model, "a & b", rows.x)
    for axis, values in zip(axes["a & b"], rows.x.T, strict=False):
        hats = np.nan_to_num([np.interp(values, axis["x"], one) for one in np.eye(len(axis["x"]))])
        np.testing.assert_allclose(hats @ pair, 0, atol=1e-7)
    np.testing.assert_allclose(
        np.bincount(rows.x[:, 3].astype(int), effect(model, "a & kind", rows.x)), 0, atol=1e-7
    )
    monkeypatch.setattr("naim_ray.fitting.assembly.purify", lambda *_: 0)
    impure = fitted(COLUMNS, rows, force=["a & kind"])
    assert np.abs(effect(impure, "a & b", rows.x) - pair).max() > 0.01
    np.testing.assert_allclose(model.linear_predictor(rows.x), impure.linear_predictor(rows.x), atol=1e-9)


def test_fits_that_differ_only_in_heredity_take_neither_each_others_result_nor_checkpoint(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (1500, 3))
    rows, folder = Rows(x, 3 * x[:, 0] * x[:, 1] + rng.normal(0, 0.3, 1500)), str(tmp_path)
    default, strict = (Fit(numeric("abc"), rows, None, AdditiveConfig(heredity=h), 0) for h in ("auto", True))
    default.run(folder)
    assert default.is_stored(folder) and not strict.is_stored(folder)
    assert "a & b" in default(checkpoints=folder).term_names
    assert "a & b" not in strict(checkpoints=folder).term_names
