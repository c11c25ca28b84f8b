"""What the finished terms predict for rows that they are fitted without, and how unsure they are of a level.

Prediction intervals are calibrated on these predictions. Those of the fit to the training rows alone would not do:
they lack whatever the last fit learns from the validation rows, such as a recent step in the outcome.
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
_SHIFTED = 3.0  # standard errors, by which the validation rows' mean departs from what training predicts


@dataclass(frozen=True)
class Unseen:
    rows: np.ndarray
    link: np.ndarray
    """[rows, 1], each from a fit without the row's group."""
    doubt: np.ndarray
    """[rows]: the variance that this fit's `doubt_tables` gave the row."""


def doubt_tables(state: FitState, weight: np.ndarray) -> list[LookupTable]:
    """Return, for each column, the variance of the link's error in the cells that few or no rows have taught.

    A level has its posterior variance, which for a new level is that of the prior, widened as Student's t is for the
    few levels behind it. An empty cell, where training had none, hides the column's whole effect.
    """
    data, curvature, tables = state.data, state.derivatives(weight).curvature, []
    shares = data.final / data.final.sum()
    pairs = [(term.spec.sources, shares @ term.effect()[:, 0] ** 2) for term in state.pairs]
    for term in (term for term in state.mains if term.grid.block is None):
        grid, variance = term.grid, np.zeros(term.grid.size)
        of_pairs = sum(each for sources, each in pairs if grid.source in sources)
        if grid.is_discrete:
            information, prior = (
                grid.gather(curvature) / (state.dispersion * term.inflation),
                term.variances[0],
            )
            widening = (1 + grid.mass @ grid.mass) * (stdtrit(max(term.edf, 1), 0.9) / ndtri(0.9)) ** 2
            variance = np.where(information > 0, 1 / (1 / prior + information), prior * widening + of_pairs)
        if not grid.mass[MISSING]:
            variance[MISSING] = grid.mass @ term.table(term.coef)[:, 0] ** 2 + of_pairs
        tables.append(LookupTable(data.name(grid), (grid.axis,), variance[:, None]))
    return tables


def _can_predict_training_rows(state: FitState, held_link: np.ndarray) -> bool:
    """Whether they are like the validation rows, and no shape or direction was learned from them for good."""
    data = state.data
    is_learned = state.networks or any(
        term.spec.network is not None or any(state.grids[source].is_score for source in term.spec.sources)
        for term in state.terms
    )
    score = data.family.derivatives(data.y[data.held], held_link, data.valid[data.held]).score[:, 0]
    shift = paired_z(score, None if data.group is None else data.group[data.held])
    return not is_learned and (data.has_few_groups or abs(shift) < _SHIFTED)


def cross_fit(state: FitState, held_link: np.ndarray) -> Unseen:
    """Refit the state without each fold of the groups. Its networks must not have seen the validation rows.

    `held_link` is what the fit to the training rows predicted for those.
    """
    data = state.data
    are_few = data.count_groups(data.valid) < _ENOUGH_GROUPS
    rows = (
        np.flatnonzero(data.final) if are_few and _can_predict_training_rows(state, held_link) else data.held
    )
    group = rows if data.group is None else data.group[rows]
    groups, member = np.unique(group, return_inverse=True)
    count = _FOLDS_OF_FEW if are_few else _FOLDS_OF_MANY
    folds = stream(data.config.seed, Purpose.CROSS_FIT).permutation(len(groups))[member] % count
    link, doubt = np.zeros((len(rows), 1)), np.zeros(len(rows))
    for fold in np.unique(folds):
        own, weight, refit = rows[folds == fold], data.final.copy(), state.copy()
        weight[own] = 0
        solve(refit, weight, 2, steps=10, clarity=data.config.clarity, is_last=True)
        link[folds == fold] = refit.link()[own]
        doubt[folds == fold] = summed(doubt_tables(refit, weight), data.rows.x[own])
    return Unseen(rows, link, doubt)
