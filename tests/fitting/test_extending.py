"""A family or a kind of term that is registered works everywhere. The two here are written as a contributor would."""

import pickle
from typing import ClassVar

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit, xlogy

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import FAMILIES
from naim_ray.additive.families.tweedie import PowerVariance
from naim_ray.additive.lookup import LookupTable, look_up
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit import fit
from naim_ray.fitting.terms import KINDS
from naim_ray.fitting.terms.base import BasisTerm, Spec
from naim_ray.fitting.terms.pairs import Pair
from tests.support.planted import numeric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Overdispersed(PowerVariance):
    """Counts whose variance is mean + mean² / size, scored by their deviance."""

    name, boosting_loss = "overdispersed", "poisson"
    has_zeros, is_count, diagnostics = True, True, ("lift",)

    def loss(self, y, eta):
        mean, size = np.exp(eta[:, 0]), self.parameters.get("size", 1.0)
        return 2 * (xlogy(y, y / mean) - (y + size) * np.log((y + size) / (mean + size)))

    def row_derivatives(self, y, eta):
        share = 1 / (1 + np.exp(eta) / self.parameters.get("size", 1.0))
        return share * (y - np.exp(eta)), share * np.exp(eta)

    def estimate_parameters(self, y, eta, weight):
        def misfit(size):
            return -weight @ stats.nbinom.logpmf(y, size, size / (size + np.exp(eta[:, 0])))

        return {"size": float(minimize_scalar(misfit, bounds=(0.05, 1000)).x)}


class Place(BasisTerm):
    """One surface of Gaussian bumps over the columns "east" and "north"."""

    kind, is_interaction = "place", True
    charts: ClassVar = {"place": "heat map"}

    def __init__(self, spec, grids, data):
        self.axes = tuple(grid.coarse for grid in grids)
        bumps = [
            np.exp(-((np.r_[a.points, 0.5, 0.5][:, None] - np.linspace(0, 1, 7)) ** 2) / 0.04)
            for a in self.axes
        ]
        self.cells = np.einsum("ai,bj->abij", *bumps).reshape(len(bumps[0]), len(bumps[1]), -1)
        basis = look_up(self.cells, *(grid.coarse_place() for grid in grids))
        self.cells, self.basis = self.cells - basis.mean(axis=0), basis - basis.mean(axis=0)
        super().__init__(spec, np.ones((1, 49)), data)

    @classmethod
    def proposed(cls, data):
        return (
            [Spec(cls.kind, (data.names.index("east"), data.names.index("north")))]
            if "east" in data.names
            else []
        )

    @classmethod
    def build(cls, spec, state):
        return cls(spec, [state.grids[source] for source in spec.sources], state.data)

    def table(self, coef):
        return coef

    def at(self, table, rows):
        return self.basis[rows] @ table

    def project_own(self, values):
        return self.basis[self.shard.rows].T @ values

    def gram(self, weight):
        return (self.basis.T * weight) @ self.basis

    def names(self, state):
        return ["place"]

    def store(self, parts, state):
        parts.tables.append(LookupTable("place", self.axes, self.cells @ self.coef))

    @classmethod
    def recognises(cls, model, term):
        return term.name == "place"

    @classmethod
    def describe(cls, model, term):
        return Pair.describe(model, term) | {"kind": "place"}


def exported(estimator, frame, folder):
    estimator.export(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    return session.run(["/prediction"], estimator.onnx_inputs(frame))[0]


def outcomes(family, eta, rng):
    """Outcomes that the family can have, chosen by what it says of itself."""
    if family.outcome != "numbers":
        return rng.binomial(1 if family.outcome == "two classes" else 2, expit(2 * eta - 2))
    if family.is_location:
        return rng.normal(eta, 0.3)
    amounts = rng.gamma(4, np.exp(eta) / 4)
    return rng.poisson(amounts) if family.has_zeros else amounts


@pytest.mark.parametrize("name", [*FAMILIES, Overdispersed.name])
def test_every_registered_family_is_fitted_explained_exported_and_audited(
    name, marked, tmp_path, monkeypatch
):
    monkeypatch.setitem(FAMILIES, Overdispersed.name, Overdispersed)
    family, rng, frame = FAMILIES[name], np.random.default_rng(0), marked.frame
    y = outcomes(family, (0.3 * frame["x"] + marked.truth["spot"] + 0.5).to_numpy(), rng)
    is_number = family.outcome == "numbers"
    estimator = (NAIMRegressor if is_number else NAIMClassifier)(
        "photo", autoencoder=marked.encoder, traits=False, pairs=0, additive={"family": name}
    )
    known, new = frame[:600], frame[600:]
    estimator.fit(known, y[:600])
    assert estimator.model_.additive.family.name == name and {"x", "image"} <= set(
        estimator.summary().terms.index
    )

    if is_number:
        low, high = estimator.predict_interval(new).to_numpy().T
        assert 0.72 < np.mean((low <= y[600:]) & (y[600:] <= high)) < 0.93
    evaluation = estimator.evaluate(new, y[600:])
    metric, quality = estimator.model_.additive.family.metric, evaluation.metrics["quality"]
    assert quality["scores"][metric]["value"] < quality["constant"][metric]
    assert "Calibration" in evaluation.page().html() and "<svg" in estimator.report(photos=False).html()

    predicted = estimator.predict(new)[:, None] if is_number else estimator.predict_proba(new)
    found = exported(estimator, new, tmp_path)
    np.testing.assert_allclose(found, predicted[:, -found.shape[1] :], rtol=1e-3, atol=1e-4)

    labelled, last_class = frame.assign(spot=marked.truth["spot"]), 2 if family.outcome == "classes" else None
    audit = estimator.audit(labelled, y, attributes="spot", threshold=0.2, output=last_class)
    spot = audit.record["attributes"]["spot"]
    assert audit.verdict == "fail" and spot["effect"] > 0.5 and spot["gap"]["low"] > 0


def test_a_family_estimates_a_parameter_of_its_own_which_is_saved(tmp_path, monkeypatch):
    monkeypatch.setitem(FAMILIES, Overdispersed.name, Overdispersed)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(3000)})
    y = rng.poisson(rng.gamma(3, np.exp(1 + 2 * frame["x"]) / 3))
    NAIMRegressor(family=Overdispersed.name).fit(frame, y).save(tmp_path / "model")
    assert load(tmp_path / "model").model_.additive.family.parameters["size"] == pytest.approx(3, rel=0.12)


def test_an_unknown_family_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match='no family "poison"\\. Did you mean "poisson"'):
        AdditiveConfig.parse({"family": "poison"})


@pytest.fixture
def hill(monkeypatch):
    monkeypatch.setitem(KINDS, Place.kind, Place)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((1500, 3)), columns=["east", "north", "size"])
    height = 2 * np.exp(-((frame["east"] - 0.3) ** 2 + (frame["north"] - 0.6) ** 2) / 0.05)
    return frame, height, height + frame["size"] + rng.normal(0, 0.2, len(frame))


def test_a_registered_kind_of_term_is_fitted_saved_drawn_and_exported(hill, tmp_path):
    frame, height, y = hill
    estimator = pickle.loads(pickle.dumps(NAIMRegressor(pairs=0, forbid=["east", "north"]).fit(frame, y)))
    summary = estimator.summary()
    assert dict(summary.terms["kind"]) == {"place": "place", "size": "numeric"} and "Left out" not in repr(
        summary
    )
    assert summary.terms.loc["place", "evidence"] > 100
    assert np.std(estimator.effects(frame)["place"] - height) < 0.05
    assert "place ·" in estimator.report().html() and "place" in set(estimator.term_table()["term"])
    np.testing.assert_allclose(
        exported(estimator, frame, tmp_path)[:, 0], estimator.predict(frame), atol=1e-9
    )


def test_a_registered_kind_of_term_resumes_from_a_checkpoint(hill, tmp_path):
    frame, _, y = hill
    rows, config = Rows(frame.to_numpy(), y.to_numpy()), AdditiveConfig(pairs=0)
    first, resumed = (fit(numeric(frame), rows, None, config, checkpoints=str(tmp_path)) for _ in range(2))
    assert "place" in resumed.term_names
    np.testing.assert_allclose(resumed.linear_predictor(rows.x), first.linear_predictor(rows.x), atol=1e-6)
