"""Fit all of a fit's terms together: Newton steps by conjugate gradients, between updates of the priors.

With a basis B and coefficients β for each term, and the linear predictor η = intercept + offset + Σ Bβ, it minimises

    Σ_rows w ℓ(y, η)  +  ½ Σ_terms φ κ βᵀ diag(v)⁻¹ β  +  ½ Σ_pairs ‖Uᵀβ‖²

ℓ is half the family's unit deviance, φ the dispersion, v the term's prior variances (see `terms/posterior.py`)
and κ the factor by which groups and uneven noise inflate its sampling variance. The last sum is GAMI-Net's
marginal-clarity penalty, in squares. The method is line-search Newton–CG (Nocedal and Wright, Numerical
Optimization, 2006), with the Fisher information for the Hessian and each term's own block as the preconditioner.
`steps.py` takes those steps.
"""

import numpy as np

from naim_ray.fitting.gam.curvature import Curvature
from naim_ray.fitting.gam.design import Design
from naim_ray.fitting.gam.overlap import update_own_shares
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.gam.steps import NewtonSteps, Priors
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.fitting.terms.posterior import WEAKEST, Posterior, Residuals, between_groups
from naim_ray.stats.grouping import excess_group_size, within_group_correlation
from naim_ray.stats.newton import LossDerivatives

# Maximising the evidence often sets a component of a prior to zero. Leaving each a fraction of a degree of freedom
# in the last fit predicts a little better, and lets the bands allow for shapes that the rows could not rule out.
# Few groups can rule out less, so a term that rests on `_FEW_GROUPS` groups keeps twice as much, and on fewer, more.
# A category's floor grows with the square root of its levels, as the null deviation of their summed evidence does.
_LEAST_STRENGTH, _FEW_GROUPS = 0.3, 100
_TOLERANCE, _TOLERANCE_PER_ROW, _TOLERANCE_PER_EDF = 0.2, 2e-6, 0.005
"""A gain in log likelihood is negligible below this total, or this amount per row or per degree of freedom."""
_ROUNDS_OF_SHARES = 6  # the rounds for which the terms keep their shares of the degrees of freedom
_CG_STEPS, _LAST_CG_STEPS, _CLOSING_CG_STEPS = 3, 5, 30
"""The most steps of conjugate gradients in a Newton step. Few are enough for as long as the priors still change."""
MOST_CLOSING_STEPS = 25
"""The number of Newton steps under the last priors, after which a fit counts as not converged."""


def _tolerance(state: FitState) -> float:
    """Return the negligible gain, in units of the objective."""
    edf = sum(term.edf for term in state.terms)
    return state.dispersion * max(
        _TOLERANCE, _TOLERANCE_PER_ROW * len(state.offset), _TOLERANCE_PER_EDF * edf
    )


def dispersion_of(state: FitState, derivatives: LossDerivatives) -> float:
    """Return the variance of the scores over their curvature, which is σ² for a Gaussian target."""
    if state.data.family.is_classifier:
        return float(derivatives.weight @ derivatives.weight / derivatives.weight.sum())
    count = np.count_nonzero(derivatives.weight)
    residual_degrees = max(count - 1 - state.offset_edf - sum(term.edf for term in state.terms), count / 4)
    ratio = float(np.square(derivatives.score).sum() / derivatives.curvature.sum())
    return max(ratio * count / residual_degrees, 1e-200)


def _hessian(
    state: FitState, term: BasisTerm, curvature: Curvature, clarity: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the term's Hessian, and U [m, r] of the penalty ½‖Uᵀ coef‖² on a pair's covariances with its parents."""
    if not (term.is_interaction and clarity):
        return curvature.gram(term), np.zeros((term.size, 0))
    if term.spec not in curvature.with_clarity:
        u, weight = np.zeros((term.size, 0)), curvature.of_rows
        for effect in (parent.effect() for parent in map(state.find, term.spec.sources) if parent):
            norm = np.sqrt(weight @ effect**2) + 1e-150
            u = np.c_[u, clarity**0.5 * term.project(weight[:, None] * effect / norm)]
        gram = curvature.gram(term)
        curvature.with_clarity[term.spec] = gram + u @ u.T if u.size else gram, u
    return curvature.with_clarity[term.spec]


def _least_strength(state: FitState, term: BasisTerm) -> float:
    """Return the least strength that each component of the term's prior keeps in the last fit."""
    shared = 1 - 1 / term.design_effect
    levels = term.size if term.is_category else 1
    return _LEAST_STRENGTH * levels**0.5 * (1 + shared * _FEW_GROUPS / state.data.effective_groups)


def _priors(state: FitState, design: Design, curvature: Curvature, clarity: float, is_last: bool) -> Priors:
    posteriors, clarities = [], []
    for term in state.terms:
        hessian, u = _hessian(state, term, curvature, clarity)
        weakest = _least_strength(state, term) if is_last else WEAKEST
        posteriors.append(term.posterior(hessian, state.dispersion, curvature.of_rows, weakest))
        clarities.append(u)
    return Priors(design.spans, posteriors, clarities)


def _update_design_effects(state: FitState, eta: np.ndarray, weight: np.ndarray) -> None:
    """Set each term's design effect. The last fit keeps the earlier ones, if many validation groups informed them.

    A term that overfits the groups also hides their correlation, so the estimate corrects for its degrees of freedom.
    """
    data, terms, group = state.data, state.terms, state.data.group
    is_fitted = weight[data.validation_rows] != 0
    if group is None or not data.is_grouped or (is_fitted.any() and not data.has_few_groups):
        return
    for term in terms:
        term.between_share = between_groups(term, weight, group)
    score = data.family.derivatives(data.y, eta, np.ones(len(eta))).score
    parts = [rows for rows in (np.flatnonzero(weight), data.validation_rows[~is_fitted]) if len(rows)]
    state.correlation = within_group_correlation(score, group, parts, state.edf_between_groups)
    others = excess_group_size(weight[None], group)
    for term in terms:  # Kish's 1 + ρ(m − 1)
        term.design_effect = 1 + state.correlation * term.between_share * others


def _update_inflation(
    state: FitState, eta: np.ndarray, derivatives: LossDerivatives, posteriors: list[Posterior]
) -> None:
    """Update each term's variance inflation, so that neither groups nor outliers count as evidence."""
    residuals = Residuals.of(derivatives, state.data.shard)
    for term, posterior in zip(state.terms, posteriors, strict=True):
        # The geometric mean with the old value damps oscillation.
        term.heteroscedasticity = (term.heteroscedasticity * posterior.heteroscedasticity(residuals)) ** 0.5
    _update_design_effects(state, eta, derivatives.weight)


def solve(
    state: FitState,
    weight: np.ndarray,
    rounds: int,
    *,
    clarity: float = 0.0,
    is_last: bool = False,
) -> bool:
    """Improve every term and its prior on the rows that `weight` [n] counts, and return whether that converged.

    The last fit goes on under its last priors until a Newton step promises less than the tolerance.
    """
    if state.networks:
        around = state.around_networks()
        converged = solve(around, weight, rounds, clarity=clarity, is_last=is_last)
        state.intercept, state.dispersion = around.intercept, around.dispersion
        return converged
    data = state.data
    if not state.terms:
        state.intercept = state.intercept + data.family.best_shift(data.y, state.linear_predictor(), weight)
        return True
    newton, curvature, fall = NewtonSteps(state, weight), None, np.inf
    steps = _LAST_CG_STEPS if is_last else _CG_STEPS
    may_overlap = sum(bool(term.spec.blocks) for term in state.terms) > 1
    for number in range(rounds):
        derivatives = newton.linearise()
        state.dispersion = dispersion_of(state, derivatives)
        before, curvature = curvature, state.curvatures.near(derivatives.curvature)
        if curvature is not before:
            priors = _priors(state, newton.design, curvature, clarity, is_last)
        if number % 2 == 0:
            _update_inflation(state, newton.eta, derivatives, priors.posteriors)
        if may_overlap and (curvature is not before or number % _ROUNDS_OF_SHARES == 0):
            update_own_shares(newton.design, data.shard, curvature.of_rows, priors)
        priors.learn(newton.scores, state.coef, state.dispersion)
        previous, fall = fall, newton.take(priors, steps, _tolerance(state))
        if max(previous, fall) < _tolerance(state):
            break
    for _ in range(MOST_CLOSING_STEPS if is_last else 0):
        if newton.decrement < _tolerance(state):
            break
        newton.linearise()
        newton.take(priors, _CLOSING_CG_STEPS, _tolerance(state))
    return bool(newton.decrement < _tolerance(state))
