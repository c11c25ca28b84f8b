"""Pair each text or dense block with the category across whose levels its weights differ most, if there is one."""

import numpy as np

from naim_ray.fitting.gam.screening import score_evidence
from naim_ray.fitting.gam.significance import CLEAR_EVIDENCE
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm, Spec
from naim_ray.fitting.terms.code_pairs import CodesByLevel, common_levels
from naim_ray.stats.grouping import CLEAR_Z
from naim_ray.stats.newton import LossDerivatives

_FAVOURED_Z = 0.5  # standard errors; this is enough, since a useless pair clearly raises the loss
_CANDIDATES = 3  # only the categories with the largest effects are tried, since each costs a solve
_PRIOR_SHARES = np.geomspace(1e-3, 10, 13)
"""The variances of a pair's effect that are screened, as shares of the noise's."""


def _candidates(state: FitState, block: str) -> list[int]:
    data = state.data
    mains = [
        term
        for term in state.mains
        if term.is_category
        if frozenset([block, name := data.name(term.grid)]) not in data.forbidden
        if name not in data.config.monotone
    ]
    mains.sort(key=lambda term: -float((data.train @ np.square(term.effect())).sum()))
    return [term.grid.source for term in mains[:_CANDIDATES]]


def _with_text_pair(state: FitState, block: str) -> FitState:
    def tried(source: int) -> FitState:
        trial = state.copy()
        trial.extend(trial.linear(block), within=source)
        solve(trial, state.data.train, 6)
        return trial

    trials = map(tried, _candidates(state, block))
    best = min([state, *trials], key=FitState.validation_loss)
    return best if best.validation_loss_z(state) < -_FAVOURED_Z else state


def _screen(state: FitState, term: BasisTerm, derivatives: LossDerivatives) -> float:
    """Give the term the prior that a score test favours, and return the test's evidence."""
    design_effect = state.linear(*term.spec.blocks).design_effect
    variance = term.gram(np.square(derivatives.score).mean(axis=1)) * design_effect + 1e-300
    chi = np.square(term.project(derivatives.score)).mean(axis=1) / variance
    ratios = np.outer(_PRIOR_SHARES, term.spectra.mean(axis=0) * term.gram(derivatives.curvature))
    evidence = state.data.free_outputs * score_evidence(chi, ratios).sum(axis=1)
    term.variances[:] = (
        _PRIOR_SHARES[evidence.argmax()] * state.dispersion * design_effect / len(term.spectra)
    )
    return float(evidence.max())


def _with_code_pair(state: FitState, block: str) -> FitState:
    """A pair of one score with the same category is easier to read, and so yields only to a clearly better one."""
    data = state.data
    terms = [
        state.build(Spec(CodesByLevel.kind, blocks=(block,), within=source))
        for source in _candidates(state, block)
        if frozenset([block, data.names[source]]) not in data.forced
        if len(data.components[block].spread) > 1 and len(common_levels(data, block, source)) > 1
    ]
    if not terms:
        return state
    derivatives = state.derivatives(data.train)
    evidence = [_screen(state, term, derivatives) for term in terms]
    if max(evidence) < CLEAR_EVIDENCE:
        return state
    trial, term = state.copy(), terms[int(np.argmax(evidence))]
    trial.remove(replaced := [each for each in trial.pairs if each.names(trial) == term.names(trial)])
    trial.terms.append(term)
    solve(trial, data.train, 6)
    return trial if trial.validation_loss_z(state) < -(CLEAR_Z if replaced else _FAVOURED_Z) else state


def add_level_pairs(state: FitState) -> FitState:
    """Return the state with each block's best pair, if that lowers the validation loss."""
    data = state.data
    texts = [name for name, each in data.blocks.items() if each.kind == "text"]
    for block in (*texts, *data.flexible_blocks):
        pairs = sum(term.is_interaction or term.spec.within is not None for term in state.terms)
        if pairs >= data.config.pairs or not len(data.validation_rows):
            break
        state = (_with_text_pair if block in texts else _with_code_pair)(state, block)
    return state
