"""Fit all of a fit's terms together: Newton steps by conjugate gradients, between updates of the priors.

With a basis B and coefficients β for each term, and the linear predictor η = intercept + offset + Σ Bβ, it minimises

    Σ_rows w ℓ(y, η)  +  ½ Σ_terms φ κ βᵀ diag(v)⁻¹ β  +  ½ Σ_pairs ‖Uᵀβ‖²

ℓ is half the family's unit deviance, φ the dispersion, v the term's prior variances (see `terms/posterior.py`)
and κ the factor by which groups and uneven noise inflate its sampling variance. The last sum is GAMI-Net's
marginal-clarity penalty, in squares. The method is line-search Newton–CG (Nocedal and Wright, Numerical
Optimization, 2006), with the Fisher information for the Hessian and each term's own block as the preconditioner.
"""

import numpy as np

from naim_ray.fitting.gam.overlap import update_own_shares
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.fitting.terms.posterior import WEAKEST, Posterior, between_groups, centred_gram
from naim_ray.stats.grouping import excess_group_size, within_group_correlation
from naim_ray.stats.newton import STEP_LENGTHS, LossDerivatives

# Maximising the evidence often sets a component of a prior to zero. Leaving each a fraction of a degree of freedom
# in the last fit predicts a little better, and lets the bands allow for shapes that the rows could not rule out.
# Few groups can rule out less, so a term that rests on `_FEW_GROUPS` groups keeps twice as much, and on fewer, more.
# A category's floor grows with the square root of its levels, as the null deviation of their summed evidence does.
_LEAST_STRENGTH, _FEW_GROUPS = 0.3, 100
_TOLERANCE, _TOLERANCE_PER_ROW = 0.2, 2e-6
"""A gain in log likelihood is negligible below the larger of this total and this amount per row."""
_CG_SHARE_OF_TOLERANCE = 0.1
_LEAST_RESIDUAL = 1e-9  # the squared preconditioned residual at which CG stops, over the dispersion
_STALE_CURVATURE = 0.15
"""The share by which the rows' curvatures may move before the Gram matrices are formed anew."""
_LARGE_TERM = 400  # with this many coefficients, a prior gets one update a round and not two
_ROUNDS_OF_SHARES = 6  # the rounds for which the terms keep their shares of the degrees of freedom
MOST_CLOSING_STEPS = 25
"""The number of Newton steps under the last priors, after which a fit counts as not converged."""


def _tolerance(state: FitState) -> float:
    """Return the negligible gain, in units of the objective."""
    return state.dispersion * max(_TOLERANCE, _TOLERANCE_PER_ROW * len(state.offset))


def dispersion_of(state: FitState, derivatives: LossDerivatives) -> float:
    """Return the variance of the scores over their curvature, which is σ² for a Gaussian target."""
    if state.data.family.is_classifier:
        return float(derivatives.weight @ derivatives.weight / derivatives.weight.sum())
    count = np.count_nonzero(derivatives.weight)
    residual_degrees = max(count - 1 - state.offset_edf - sum(term.edf for term in state.terms), count / 4)
    ratio = float(np.square(derivatives.score).sum() / derivatives.curvature.sum())
    return max(ratio * count / residual_degrees, 1e-200)


def _clarity(state: FitState, term: BasisTerm, curvature: np.ndarray, strength: float) -> np.ndarray:
    """Return U [m, r] of the penalty ½‖Uᵀ coef‖² on a pair's covariances with its two main effects."""
    columns = [np.zeros((term.size, 0))]
    for source in term.spec.sources if term.is_interaction and strength else ():
        if parent := state.find(source):
            effect = parent.effect()
            norm = np.sqrt(curvature @ effect**2) + 1e-150
            columns.append(strength**0.5 * term.project(curvature[:, None] * effect / norm))
    return np.hstack(columns)


class _Step:
    """One Newton step. The intercept is solved for exactly, inside every product with the Hessian."""

    def __init__(self, state: FitState, derivatives: LossDerivatives) -> None:
        self.state, self.derivatives = state, derivatives
        hessian = np.array(
            [derivatives.hessian(output).sum(axis=0) for output in range(len(state.intercept))]
        )
        self._inverse = np.linalg.pinv(hessian, rcond=1e-10, hermitian=True)
        self.intercept = self._inverse @ derivatives.score.sum(axis=0)
        own = state.data.shard.rows
        self._change = np.broadcast_to(self.intercept, derivatives.score[own].shape).copy()
        """The step's change of the linear predictor, in the shard's rows."""
        self.scores = state.project(derivatives.score[own] - derivatives.hessian_product(self._change, own))
        self.decrement = 0.0
        """The fall of the objective that the quadratic model predicted for the step."""
        self._spans = state.spans

    def _split(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[span] for span in self._spans]

    def take(
        self, eta: np.ndarray, posteriors: list[Posterior], clarity: list[np.ndarray], steps: int
    ) -> float:
        """Update the state and `eta` in place, and return the fall of the penalised objective."""
        state, derivatives, shard = self.state, self.derivatives, self.state.data.shard
        precision = np.concatenate([posterior.precision for posterior in posteriors])[:, None]
        of_pairs = [(u, span) for u, span in zip(clarity, self._spans, strict=True) if u.size]

        def penalty(coef: np.ndarray) -> np.ndarray:
            found = precision * coef
            for u, span in of_pairs:
                found[span] += u @ (u.T @ coef[span])
            return np.asarray(found)

        coef = np.concatenate([term.coef for term in state.terms])
        residual = np.concatenate(self.scores) - penalty(coef)
        move, direction, before = np.zeros_like(coef), np.zeros_like(coef), np.inf
        for _ in range(steps):
            parts = zip(posteriors, self._split(residual), strict=True)
            preconditioned = np.concatenate([posterior.solve(part) for posterior, part in parts])
            size = float(np.vdot(residual, preconditioned))
            if not size > _LEAST_RESIDUAL * state.dispersion:
                break
            direction, before = preconditioned + size / before * direction, size
            change = state.total(self._split(direction))
            shift = -self._inverse @ shard.sum(derivatives.hessian_product(change, shard.rows).sum(axis=0))
            change += shift
            projected = state.project(derivatives.hessian_product(change, shard.rows))
            hessian_direction = np.concatenate(projected) + penalty(direction)
            length = size / float(np.vdot(direction, hessian_direction))
            move += length * direction
            residual -= length * hessian_direction
            self._change += length * change
            self.intercept += length * shift
            self.decrement += length * size / 2
            if length * size < _CG_SHARE_OF_TOLERANCE * _tolerance(state):
                break
        change = shard.whole(self._change)

        def objective(length: float) -> float:
            moved = coef + length * move
            return derivatives.objective(eta + length * change) + float(np.vdot(moved, penalty(moved))) / 2

        start = objective(0)
        for length in STEP_LENGTHS:
            if (fall := start - objective(length)) >= 0:
                for term, part in zip(state.terms, self._split(coef + length * move), strict=True):
                    term.coef = part.copy()
                state.intercept = state.intercept + length * self.intercept
                eta += length * change
                return fall
        return 0.0


def _least_strength(state: FitState, term: BasisTerm) -> float:
    """Return the least strength that each component of the term's prior keeps in the last fit."""
    shared = 1 - 1 / term.design_effect
    levels = term.size if term.is_category else 1
    return _LEAST_STRENGTH * levels**0.5 * (1 + shared * _FEW_GROUPS / state.data.effective_groups)


def _posteriors(
    state: FitState, curvature: np.ndarray, clarities: list[np.ndarray], is_last: bool
) -> list[Posterior]:
    terms = state.terms
    grams = [centred_gram(term, curvature) for term in terms]
    return [
        term.posterior(
            gram + u @ u.T if u.size else gram,
            state.dispersion,
            curvature,
            _least_strength(state, term) if is_last else WEAKEST,
        )
        for term, gram, u in zip(terms, grams, clarities, strict=True)
    ]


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
    for term, posterior in zip(state.terms, posteriors, strict=True):
        # The geometric mean with the old value damps oscillation.
        term.heteroscedasticity = (term.heteroscedasticity * posterior.heteroscedasticity(derivatives)) ** 0.5
    _update_design_effects(state, eta, derivatives.weight)


def solve(
    state: FitState,
    weight: np.ndarray,
    rounds: int,
    *,
    steps: int = 6,
    clarity: float = 0.0,
    is_last: bool = False,
) -> bool:
    """Improve every term and its prior on the rows that `weight` [n] counts, and return whether that converged.

    The last fit goes on under its last priors until a Newton step promises less than the tolerance.
    """
    if state.networks:
        around = state.around_networks()
        converged = solve(around, weight, rounds, steps=steps, clarity=clarity, is_last=is_last)
        state.intercept, state.dispersion = around.intercept, around.dispersion
        return converged
    data, eta = state.data, state.linear_predictor()
    if not state.terms:
        state.intercept = state.intercept + data.family.best_shift(data.y, eta, weight)
        return True
    curvature, fall = np.zeros(len(eta)), np.inf
    may_overlap = sum(bool(term.spec.blocks) for term in state.terms) > 1
    for number in range(rounds):
        derivatives = data.family.derivatives(data.y, eta, weight)
        state.dispersion = dispersion_of(state, derivatives)
        # The Gram matrices only precondition the step and guide the priors, so they may lag a little.
        moved = np.abs(derivatives.curvature - curvature).sum()
        if is_stale := moved > _STALE_CURVATURE * derivatives.curvature.sum():
            curvature = derivatives.curvature
            clarities = [_clarity(state, term, curvature, clarity) for term in state.terms]
            posteriors = _posteriors(state, curvature, clarities, is_last)
        if number % 2 == 0:
            _update_inflation(state, eta, derivatives, posteriors)
        if may_overlap and (is_stale or number % _ROUNDS_OF_SHARES == 0):
            update_own_shares(state, curvature, posteriors)
        step = _Step(state, derivatives)
        for term, posterior, score, u in zip(state.terms, posteriors, step.scores, clarities, strict=True):
            posterior.dispersion = state.dispersion
            posterior.learn(score - u @ (u.T @ term.coef), 2 if term.size < _LARGE_TERM else 1)
        previous, fall = fall, step.take(eta, posteriors, clarities, steps)
        if max(previous, fall) < _tolerance(state):
            break
    for _ in range(MOST_CLOSING_STEPS if is_last else 0):
        if step.decrement < _tolerance(state):
            break
        step = _Step(state, data.family.derivatives(data.y, eta, weight))
        step.take(eta, posteriors, clarities, steps)
    return bool(step.decrement < _tolerance(state))
