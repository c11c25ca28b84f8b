"""Blocks that can explain the same thing share their degrees of freedom."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.inputs import Input
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit import fit
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.process_group import ALONE

COUNT, WIDTH, VIEWS = 500, 80, ("front", "back", "side")
BLOCKS = [Input(name, "image") for name in VIEWS]


def views_of_one_object(seed, count=COUNT):
    """Each code is the object's features through noise of its own, and the outcome follows the features."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(count, WIDTH))
    codes = {name: (features + rng.normal(0, 0.7, features.shape)).astype("f") for name in VIEWS}
    y = features @ rng.normal(size=WIDTH) / WIDTH**0.5 + rng.normal(size=count)
    return Rows(np.zeros((count, 0)), y, codes)


def test_the_degrees_of_freedom_are_those_of_the_joint_model():
    data = FitData([], views_of_one_object(0), None, AdditiveConfig(), 0, ALONE, True, BLOCKS)
    state = FitState(data)
    for name in VIEWS:
        state.add_linear(name)
    for _ in range(3):
        solve(state, data.final, 10)
    scales = [np.sqrt(t.variances @ t.spectra / (state.dispersion * t.inflation)) for t in state.terms]
    basis = np.hstack([t.at(np.diag(s), slice(None)) for t, s in zip(state.terms, scales, strict=True)])
    gram = basis.T @ basis
    exact = np.linalg.solve(gram + np.eye(len(gram)), gram).diagonal().reshape(len(VIEWS), -1).sum(axis=1)
    assert [term.edf for term in state.terms] == pytest.approx(exact, rel=0.15)


def test_three_views_predict_as_well_as_a_ridge_regression_on_their_mean():
    ratios = []
    for seed in range(4):
        rows = views_of_one_object(seed, COUNT + 4000)
        train, test = rows.take(slice(COUNT)), rows.take(slice(COUNT, None))
        model = fit([], train, None, AdditiveConfig(bands=False), blocks=BLOCKS, intervals=False)
        ridge = RidgeCV(np.geomspace(1, 1e5)).fit(sum(train.codes.values()), train.y)
        ours, peer = model.linear_predictor(test.x, test.codes)[:, 0], ridge.predict(sum(test.codes.values()))
        ratios.append(np.std(ours - test.y) / np.std(peer - test.y))
    assert np.mean(ratios) < 1.01
