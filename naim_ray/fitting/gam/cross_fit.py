"""Out-of-fold predictions of the chosen terms, and the variance of the linear predictor at rare levels.

Prediction intervals are calibrated on these predictions. The validation predictions of the training fit would not
do, since they lack what the last fit learns from the validation rows, such as a recent step in the outcome.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from naim_ray.additive.conformal import summed
from naim_ray.additive.lookup import MISSING, LookupTable
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import paired_z

_ENOUGH_GROUPS = 200  # with fewer validation groups, the training groups are predicted too
_FOLDS_OF_FEW, _FOLDS_OF_MANY = 5, 2
_SHIFTED = 3.0  # the z of the validation rows' mean residual, from which they differ from the training rows


@dataclass(frozen=True)
class OutOfFold:
    rows: np.ndarray
    eta: np.ndarray
    """The linear predictor [rows, 1], each from a fit without the row's group."""
    eta_variance: np.ndarray
    """The variance [rows] of `eta`, from the `eta_variance_tables` of that same fit."""


def eta_variance_tables(state: FitState, weight: np.ndarray) -> list[LookupTable]:
    """Return a table for each column of the linear predictor's variance in cells with few or no rows.

    A level has its posterior variance. A new level has the prior's, widened as in Student's t because few levels
    estimated it. A missing value, if training had none, has the variance of the column's whole effect.
    """
    data, curvature, tables = state.data, state.derivatives(weight).curvature, []
    shares = data.final / data.final.sum()
    pairs = [(term.spec.sources, shares @ term.effect()[:, 0] ** 2) for term in state.pairs]
    for term in (term for term in state.mains if term.grid.block is None):
        grid, variance = term.grid, np.zeros(term.grid.size)
        of_pairs = sum(each for sources, each in pairs if grid.source in sources)
        if grid.is_discrete:
            information = grid.gather(curvature) / (state.dispersion * term.inflation)
            prior = term.variances[0]
            widening = (1 + grid.mass @ grid.mass) * (stdtrit(max(term.edf, 1), 0.9) / ndtri(0.9)) ** 2
            variance = np.where(information > 0, 1 / (1 / prior + information), prior * widening + of_pairs)
        if not grid.mass[MISSING]:
            variance[MISSING] = grid.mass @ term.table(term.coef)[:, 0] ** 2 + of_pairs
        tables.append(LookupTable(data.name(grid), (grid.axis,), variance[:, None]))
    return tables


def _can_predict_training_rows(state: FitState, validation_eta: np.ndarray) -> bool:
    """Return whether the training rows resemble the validation rows, and a refit can forget them.

    It cannot if the model holds a network or a score's direction, which a refit leaves as they are.
    """
    data = state.data
    is_learned = state.networks or any(
        term.spec.network is not None or any(state.grids[source].is_score for source in term.spec.sources)
        for term in state.terms
    )
    rows = data.validation_rows
    score = data.family.derivatives(data.y[rows], validation_eta, data.valid[rows]).score[:, 0]
    shift = paired_z(score, data.groups_of(rows))
    return not is_learned and (data.has_few_groups or abs(shift) < _SHIFTED)


def cross_fit(state: FitState, validation_eta: np.ndarray) -> OutOfFold:
    """Predict each fold of the groups from a refit without it. Any networks must not have seen the validation rows.

    `validation_eta` is what the fit to the training rows predicted for the validation rows.
    """
    data = state.data
    are_few = data.count_groups(data.valid) < _ENOUGH_GROUPS
    uses_all_rows = are_few and _can_predict_training_rows(state, validation_eta)
    rows = np.flatnonzero(data.final) if uses_all_rows else data.validation_rows
    group = rows if data.group is None else data.group[rows]
    groups, member = np.unique(group, return_inverse=True)
    count = _FOLDS_OF_FEW if are_few else _FOLDS_OF_MANY
    folds = stream(data.config.seed, Purpose.CROSS_FIT).permutation(len(groups))[member] % count
    eta, eta_variance = np.zeros((len(rows), 1)), np.zeros(len(rows))
    for fold in np.unique(folds):
        own, weight, refit = rows[folds == fold], data.final.copy(), state.copy()
        weight[own], refit.curvatures = 0, state.curvatures.for_a_fold()
        solve(refit, weight, 1, clarity=data.config.clarity, is_last=True)
        eta[folds == fold] = refit.linear_predictor()[own]
        eta_variance[folds == fold] = summed(eta_variance_tables(refit, weight), data.rows.x[own])
    return OutOfFold(rows, eta, eta_variance)
