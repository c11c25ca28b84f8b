"""Drop the terms that are not significant, unless the validation rows or the terms as a set speak for them."""

from collections.abc import Sequence

import numpy as np

from naim_ray.fitting.gam.significance import significant
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.stats.grouping import SURE

_BARS = (0.5, 3.0, 8.0, np.inf)  # of evidence
_MOST_LOSS_Z, _MOST_LOSS_Z_IF_VOUCHED = 2.0, 0.5  # standard errors of validation loss that pruning may add


def prune(state: FitState, candidates: Sequence[BasisTerm], vouched: bool = False) -> None:
    """Remove the insignificant candidates under the highest bar that does no harm beyond validation's noise.

    Weak terms get the benefit of the doubt if the training rows have `vouched` for them as a set.
    """
    data = state.data
    candidates = [term for term in candidates if state.members(term.spec.sources) not in data.forced]
    if not data.config.prune or not candidates:
        return
    found = significant(state, candidates)
    weak = [term for term in candidates if term.spec.sources not in found.sources]
    sets, vouched = (
        [[term for term in weak if term.evidence < bar] for bar in _BARS],
        vouched or found.rest_matters,
    )
    if not len(data.held) or data.has_few_groups:
        state.remove(sets[0] if vouched else weak)
        return
    full, chosen = state.link()[data.held], sets[0]
    effects = {id(term): term.effect(data.held) for term in weak}
    links = [full - sum(effects[id(term)] for term in dropped) for dropped in sets]
    best = min([full, *links], key=lambda link: data.held_loss(link).sum())
    for dropped, link in zip(sets, links, strict=True):
        if (
            data.validation_loss_z(link, full) <= (_MOST_LOSS_Z_IF_VOUCHED if vouched else _MOST_LOSS_Z)
            and data.validation_loss_z(link, best) <= SURE
        ):
            chosen = dropped
    state.remove(chosen)


def prune_block_pairs(state: FitState) -> None:
    """Keep a block × column term only if held-out groups clearly favour it.

    The block's score was fitted to the training rows' targets, so these rows' evidence for it is worthless.
    """
    data = state.data
    full = state.link()[data.held]
    screened = [
        term
        for term in state.pairs
        if term.grids[0].is_score and state.members(term.spec.sources) not in data.forced
    ]
    state.remove(
        [term for term in screened if data.validation_loss_z(full - term.effect(data.held), full) < SURE]
    )
