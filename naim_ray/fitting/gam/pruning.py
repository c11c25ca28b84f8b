"""Drop the terms that are not significant, unless they help on the validation rows or matter as a set."""

from collections.abc import Sequence

import numpy as np

from naim_ray.fitting.gam.significance import significant
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.stats.grouping import CLEAR_Z

_THRESHOLDS = (0.5, 3.0, 8.0, np.inf)  # the thresholds of evidence to try
_MOST_LOSS_Z, _MOST_LOSS_Z_IF_LENIENT = 2.0, 0.5  # standard errors of validation loss that pruning may add


def prune(state: FitState, candidates: Sequence[BasisTerm], lenient: bool = False) -> bool:
    """Remove the insignificant candidates under the highest threshold of evidence that does not harm validation loss.

    With `lenient`, less harm is tolerated, so more weak terms stay. Use it if weak terms are known to matter as a set.
    Return whether any term was removed.
    """
    data = state.data
    candidates = [term for term in candidates if state.members(term.spec.sources) not in data.forced]
    if not data.config.prune or not candidates:
        return False
    found = significant(state, candidates)
    weak = [term for term in candidates if term.spec.sources not in found.sources]
    sets = [[term for term in weak if term.evidence < threshold] for threshold in _THRESHOLDS]
    lenient = lenient or found.rest_matters
    if not len(data.validation_rows) or data.has_few_groups:
        state.remove(chosen := sets[0] if lenient else weak)
        return bool(chosen)
    full, chosen = state.linear_predictor()[data.validation_rows], sets[0]
    effects = {id(term): term.effect(data.validation_rows) for term in weak}
    etas = [full - sum(effects[id(term)] for term in dropped) for dropped in sets]
    best = min([full, *etas], key=lambda eta: data.validation_row_losses(eta).sum())
    for dropped, eta in zip(sets, etas, strict=True):
        if (
            data.validation_loss_z(eta, full) <= (_MOST_LOSS_Z_IF_LENIENT if lenient else _MOST_LOSS_Z)
            and data.validation_loss_z(eta, best) <= CLEAR_Z
        ):
            chosen = dropped
    state.remove(chosen)
    return bool(chosen)


def prune_block_pairs(state: FitState) -> None:
    """Keep a block × column term only if the validation groups clearly favour it.

    The block's score was fitted to the training rows' outcomes, so those rows overstate the evidence for it.
    """
    data, rows = state.data, state.data.validation_rows
    full = state.linear_predictor()[rows]
    screened = [
        term
        for term in state.pairs
        if term.grids[0].is_score and state.members(term.spec.sources) not in data.forced
    ]
    state.remove([t for t in screened if data.validation_loss_z(full - t.effect(rows), full) < CLEAR_Z])
