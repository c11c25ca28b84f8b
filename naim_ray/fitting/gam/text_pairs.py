"""Pair a text with the category across whose levels its words' effects differ most, if there is one."""

import numpy as np

from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState

_FAVOURED_Z = 0.5  # standard errors; this is enough, since a useless pair clearly raises the loss
_CANDIDATES = 3  # only the categories with the largest effects are tried, since each costs a solve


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


def _trial(state: FitState, block: str, source: int) -> FitState:
    trial = state.copy()
    trial.extend(trial.linear(block), within=source)
    solve(trial, state.data.train, 6)
    return trial


def add_text_pairs(state: FitState) -> FitState:
    """Return the state with each text's best pair, if that lowers the validation loss."""
    data = state.data
    for block in (name for name, each in data.blocks.items() if each.kind == "text"):
        pairs = sum(term.is_interaction or term.spec.within is not None for term in state.terms)
        if pairs >= data.config.pairs or not len(data.validation_rows):
            break
        trials = (_trial(state, block, source) for source in _candidates(state, block))
        best = min([state, *trials], key=lambda each: data.validation_loss(each.linear_predictor()))
        if best.validation_loss_z(state) < -_FAVOURED_Z:
            state = best
    return state
