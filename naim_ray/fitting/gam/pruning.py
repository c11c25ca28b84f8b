"""Drop the terms with little evidence, as far as validation cannot tell the difference."""

from collections.abc import Sequence

import numpy as np

from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.gam.terms import BasisTerm, Main, Pair
from naim_ray.fitting.grouping import SURE

CLEAR = 20.0
"""Twice the log Bayes factor from which a term is never pruned."""

_BARS = (0.5, 3.0, 8.0, CLEAR)
_MOST_LOSS_Z, _MOST_LOSS_Z_IF_VOUCHED = 2.0, 0.5  # standard errors of validation loss that pruning may add
_IDLE_MEAN, _IDLE_SPREAD = 1.0, 2.0  # of an idle column's evidence
_LIKELY = 3.5  # the evidence that about one idle column in twenty-five reaches


def _is_more_than_chance(terms: Sequence[BasisTerm]) -> bool:
    """Whether weak main effects show more evidence together than idle columns do, by two standard errors."""
    return sum(term.evidence - _IDLE_MEAN for term in terms) > 2 * _IDLE_SPREAD * len(terms) ** 0.5


def _cautious_evidence(state: FitState, term: BasisTerm, groups: int) -> float:
    """The term's evidence where the noise that groups share is unknown too: Student's tails for the normal's."""
    others = state.copy()
    others.terms = [each for each in state.terms if each is not term]
    freedom = max(groups - 1 - others.edf_between_groups, 1) / max(term.between, 1e-3) ** 2
    return float(freedom * np.log1p(max(term.evidence + term.occam, 0) / freedom) - term.occam)


def _prune_on_all_groups(state: FitState, candidates: Sequence[BasisTerm]) -> None:
    """Remove the main effects whose evidence is weak on the training and validation rows together.

    As in Benjamini and Hochberg's procedure, the best of many columns must clear a higher bar than the next.
    """
    data, trial = state.data, state.copy()
    assert data.group is not None
    weight = data.train + data.valid
    # Generalised least squares: one large group must not outvote the others with the noise that its rows share.
    weight = weight / (1 + min(state.correlation, 1) * (np.bincount(data.group, weight > 0) - 1))[data.group]
    solve(trial, weight / weight.mean(), 8)
    columns = [term for term in trial.terms if isinstance(term, Main) and term.grid.source in data.usable]
    evidence = {
        term.spec.sources: _cautious_evidence(trial, term, data.count_groups(weight)) for term in columns
    }
    ranked = np.sort(list(evidence.values()))[::-1]
    bars = _LIKELY + 2 * np.log(len(data.usable) / np.arange(1, len(ranked) + 1))
    bar = bars[ranked >= bars].min(initial=np.inf)
    kept = [term for term in candidates if evidence[term.spec.sources] >= bar]
    state.remove([term for term in candidates if term not in kept])
    if 0 < len(kept) < len(candidates):  # the idle columns took up noise, which flattered the others
        _prune_on_all_groups(state, kept)


def prune(state: FitState, candidates: Sequence[BasisTerm], vouched: bool = False) -> None:
    """Remove the candidates under the highest bar that does no harm beyond validation's noise.

    Weak terms get the benefit of the doubt if the training rows have `vouched` for them as a set.
    """
    data = state.data
    if not data.config.prune:
        return
    candidates = [term for term in candidates if state.members(term.spec.sources) not in data.forced]
    if data.has_few_groups:
        if mains := [term for term in candidates if not isinstance(term, Pair)]:
            _prune_on_all_groups(state, mains)
        candidates = [term for term in candidates if isinstance(term, Pair)]
    sets = [[term for term in candidates if term.evidence < bar] for bar in _BARS]
    chosen = sets[0]
    if len(data.held):
        full = state.link()[data.held]
        effects = {id(term): term.effect(data.held) for term in sets[-1]}
        links = [full - sum(effects[id(term)] for term in dropped) for dropped in sets]
        best = min([full, *links], key=lambda link: data.held_loss(link).sum())
        # Pairs were picked for their evidence, so only that of main effects can speak for the set.
        vouched = vouched or _is_more_than_chance([term for term in sets[-1] if not isinstance(term, Pair)])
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
        for term in state.terms
        if isinstance(term, Pair)
        and term.grids[0].is_score
        and state.members(term.spec.sources) not in data.forced
    ]
    state.remove(
        [term for term in screened if data.validation_loss_z(full - term.effect(data.held), full) < SURE]
    )
