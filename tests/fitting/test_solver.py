"""The solver against scikit-learn, and its posterior against the closed form."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.linear_model import BayesianRidge, LogisticRegression, PoissonRegressor

from naim_ray import NAIMClassifier
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam import solver
from naim_ray.fitting.gam.curvature import Curvatures
from naim_ray.fitting.gam.design import Design
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.process_group import ALONE
from naim_ray.fitting.terms.base import Spec
from naim_ray.fitting.terms.posterior import Posterior, centred_gram
from naim_ray.stats.conjugate import ConjugateGradients
from tests.support.planted import COLUMNS, categorical, draw, fitted, gaussian_rows


def solved(columns, rows, sources, family="gaussian"):
    data = FitData(columns, rows, None, AdditiveConfig(family=family), 2 * (family == "binary"), ALONE, True)
    state = FitState(data)
    for source in sources:
        state.add(Spec("column", (source,)))
    assert solver.solve(state, data.final, 30, is_last=True)
    return state


def basis(term):
    return term.at(term.table(np.eye(term.size)), slice(None))


@pytest.mark.parametrize("family", ["binary", "poisson"])
def test_under_the_learned_priors_the_fit_is_scikit_learns_penalised_glm(family):
    x, _, _, rng = draw(2000)
    eta = np.sin(2 * np.pi * x[:, 0]) + x[:, 1] + 0.4 * x[:, 3] - 0.9
    y = rng.random(2000) < expit(eta) if family == "binary" else rng.poisson(np.exp(eta))
    state = solved(COLUMNS, Rows(x, y.astype(float)), (0, 1, 3), family)
    # Scaled by their priors' deviations, all coefficients carry the plain ridge penalty of 1.
    scaled = np.hstack(
        [basis(t) * np.sqrt(t.variances @ t.spectra / (state.dispersion * t.inflation)) for t in state.terms]
    )
    exact = {"solver": "newton-cholesky", "tol": 1e-10}
    peer = (
        LogisticRegression(C=1, **exact) if family == "binary" else PoissonRegressor(alpha=1 / 2000, **exact)
    )
    peer.fit(scaled, state.data.y)
    expected = scaled @ peer.coef_.ravel() + peer.intercept_
    assert expected.std() > 0.6
    np.testing.assert_allclose(state.linear_predictor()[:, 0], expected, atol=0.01)


def test_a_categorys_shrinkage_is_that_of_scikit_learns_bayesian_ridge():
    rng = np.random.default_rng(0)
    level = rng.integers(60, size=900)
    y = rng.normal(0, 0.3, 60)[level] + rng.normal(size=900)
    state = solved([categorical("kind", 60)], Rows(level[:, None].astype(float), y), (0,))
    cells = np.eye(60)[state.data.rows.x[:, 0].astype(int)]
    peer = BayesianRidge().fit(cells, state.data.y)
    assert state.dispersion == pytest.approx(1 / peer.alpha_, rel=0.01)
    np.testing.assert_allclose(state.linear_predictor()[:, 0], peer.predict(cells), atol=0.03)
    unshrunk = np.bincount(level, y) / np.bincount(level)
    assert peer.coef_.std() < 0.8 * unshrunk.std()


def test_a_terms_posterior_and_evidence_are_the_closed_forms():
    x, _, _, rng = draw(300)
    state = solved(COLUMNS, Rows(x, np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.5, 300)), (0,))
    (term,), y = state.terms, state.data.y - state.data.y.mean()
    design = basis(term) - basis(term).mean(axis=0)
    posterior = Posterior(term, centred_gram(term, np.ones(300)), state.dispersion)
    posterior.learn(design.T @ (y[:, None] - design @ term.coef), updates=0)

    # The same model as a Gaussian process over the rows.
    prior, noise = np.diag(term.variances @ term.spectra), posterior.noise * np.eye(300)
    kernel = design @ prior @ design.T
    gain = prior @ design.T @ np.linalg.inv(kernel + noise)
    np.testing.assert_allclose(posterior.solve(design.T @ y[:, None])[:, 0], gain @ y, atol=1e-8)
    np.testing.assert_allclose(
        posterior.noise * posterior.solve(np.eye(term.size)), prior - gain @ design @ prior, atol=1e-8
    )
    assert term.edf == pytest.approx(np.trace(design @ gain))
    with_term, without = (multivariate_normal(cov=cov).logpdf(y) for cov in (kernel + noise, noise))
    assert term.evidence == pytest.approx(2 * (with_term - without))


def test_a_fit_that_stops_short_says_so(monkeypatch):
    x, _, eta, _ = draw(400)
    assert NAIMClassifier(pairs=0).fit(x, eta > 0).model_.additive.summary["converged"]
    monkeypatch.setattr(solver, "_tolerance", lambda state: 0.0)
    with pytest.warns(UserWarning, match="converge"):
        NAIMClassifier(pairs=0).fit(x, eta > 0)


def test_a_factor_that_is_rescaled_to_a_near_prior_gives_nearly_the_exact_evidence():
    x, _, _, rng = draw(2000)
    state = solved(COLUMNS, Rows(x, np.sin(9 * x[:, 0]) + rng.normal(0, 0.5, 2000)), (0,))
    (term,), y = state.terms, state.data.y - state.data.y.mean()
    gram, design = centred_gram(term, np.ones(2000)), basis(term) - basis(term).mean(axis=0)

    def found(gram):
        Posterior(term, gram, state.dispersion).learn(design.T @ (y[:, None] - design @ term.coef), updates=0)
        return np.array([term.edf, term.occam, term.evidence + term.occam])

    before, factor = found(gram), term.factor
    term.variances = 1.3 * term.variances
    rescaled = found(gram)
    assert term.factor is factor
    exact = found(gram.copy())
    assert term.factor is not factor
    assert (np.abs(rescaled - exact) < 0.15 * np.abs(before - exact)).all()

    factor, term.variances = term.factor, 30 * term.variances
    found(factor.gram)
    assert term.factor is not factor


def test_gram_matrices_are_reused_only_for_the_same_rows_or_for_a_fold_of_them():
    curvatures, rows = Curvatures(), np.r_[np.ones(99), 0]
    kept, fewer = curvatures.near(rows), np.r_[0, rows[1:]]
    assert curvatures.near(1.1 * rows) is kept and curvatures.for_a_fold().near(fewer) is kept
    assert curvatures.for_a_fold().near(np.ones(100)) is not kept
    for other in (fewer, np.ones(100), 1.5 * rows):
        assert curvatures.near(other) is not kept and curvatures.near(rows) is kept


@pytest.mark.parametrize("is_reused", [False, True])
def test_the_design_multiplies_as_the_terms_bases_side_by_side_do(is_reused):
    x, _, eta, rng = draw(17_500)  # more rows than one span of the shard
    x[rng.random(x.shape) < 0.05] = np.nan
    state = FitState(FitData(COLUMNS, Rows(x, eta), None, AdditiveConfig(), 0, ALONE, True))
    state.add_proposed()
    for sources, is_weak in (((0, 1), False), ((0, 2), True), ((1, 3), False)):
        state.add_pair(sources, 20, is_weak)
    whole, design = np.hstack(list(map(basis, state.terms))), Design(state.terms, state.data.shard, is_reused)
    coef, values = rng.normal(size=(whole.shape[1], 3)), rng.normal(size=(len(whole), 3))
    np.testing.assert_allclose(design.total(coef), whole @ coef, atol=1e-9)
    np.testing.assert_allclose(design.project(values), whole.T @ values, atol=1e-8)
    weight = rng.random(len(whole))
    for term, span in zip(state.terms, design.spans, strict=True):
        centred = whole[:, span] - np.average(whole[:, span], axis=0, weights=weight)
        np.testing.assert_allclose(centred_gram(term, weight), (centred.T * weight) @ centred, atol=1e-7)


def test_conjugate_gradients_gain_from_the_directions_of_earlier_systems():
    rng = np.random.default_rng(0)
    root, target = rng.normal(size=(60, 20)) * np.geomspace(1, 20, 20), rng.normal(size=(20, 1))
    gram, kept = root.T @ root, ConjugateGradients()

    def solved_by(solver, ridge):
        return solver.solve(gram.__matmul__, lambda each: ridge * each, np.copy, target, 5, 1e-20)

    for ridge in (40.0, 5.0, 20.0):
        solved_by(kept, ridge)
    exact, (found, fall) = np.linalg.solve(gram + 10 * np.eye(20), target), solved_by(kept, 10.0)
    np.testing.assert_allclose(found, exact, atol=1e-7)
    assert fall == pytest.approx(np.vdot(exact, target) / 2)
    assert solved_by(ConjugateGradients(), 10.0)[1] < 0.8 * fall


def test_a_sample_of_many_rows_judges_the_noise_as_all_of_them_do(monkeypatch):
    rows = gaussian_rows(3000)
    whole = fitted(COLUMNS, rows).linear_predictor(rows.x, rows.codes)
    monkeypatch.setattr("naim_ray.fitting.terms.posterior._MOST_ROWS", 1100)
    assert 0 < np.std(fitted(COLUMNS, rows).linear_predictor(rows.x, rows.codes) - whole) < 0.01
