"""Give a text a pair with the category within which its words mean most differently, if there is one."""

import numpy as np

from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState

_SURE = 0.5  # standard errors; a category that changes nothing raises the loss clearly
_CANDIDATES = 3  # the categories of the largest effects; each costs a solve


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
    """A pair must lower the validation loss."""
    data = state.data
    for block in (name for name, each in data.blocks.items() if each.kind == "text"):
        pairs = sum(term.is_interaction or term.spec.within is not None for term in state.terms)
        if pairs >= data.config.pairs or not len(data.held):
            break
        trials = (_trial(state, block, source) for source in _candidates(state, block))
        best = min([state, *trials], key=lambda each: data.validation_loss(each.link()))
        if data.validation_loss_z(best.link()[data.held], state.link()[data.held]) < -_SURE:
            state = best
    return state
