"""Fit the additive model, in the three stages of GAMI-Net (Yang, Zhang and Sudjianto)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.inputs import Input
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.assembly import Parts, assemble, parts_of
from naim_ray.fitting.checkpoints import Checkpoints
from naim_ray.fitting.checks import check
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.code_networks import add_networks, retrain_networks
from naim_ray.fitting.gam.code_scores import add_scores
from naim_ray.fitting.gam.cross_fit import OutOfFold, cross_fit, eta_variance_tables
from naim_ray.fitting.gam.curvature import Curvatures
from naim_ray.fitting.gam.level_pairs import add_level_pairs
from naim_ray.fitting.gam.pair_networks import add_pair_networks
from naim_ray.fitting.gam.pruning import prune
from naim_ray.fitting.gam.screening import add_pairs, add_weak_pairs, pooled_prior_variance
from naim_ray.fitting.gam.significance import CLEAR_EVIDENCE
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.noise import calibrate
from naim_ray.fitting.process_group import ALONE, ProcessGroup
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.io import storage
from naim_ray.progress import Progress, silent

_MOST_TURNS, _SETTLED = 15, 0.003


def _unpaired_columns(state: FitState) -> list[BasisTerm]:
    """Return the main effects of the columns that are in no pair. Purifying would bring the others back."""
    parents = {source for term in state.pairs for source in term.spec.sources}
    columns = set(range(len(state.data.columns))) - parents
    return [term for term in state.mains if term.grid.source in columns]


def _main_effects(state: FitState) -> FitState:
    state.add_proposed()
    solve(state, state.data.train, 8)
    if prune(state, _unpaired_columns(state)):
        solve(state, state.data.train, 3)
    return state


def _choose_pairs(state: FitState, blocks: Sequence[str] = ()) -> float:
    """Screen and prune the pairs, and return the pooled prior variance of the weak pairs, or 0."""
    data = state.data
    add_pairs(state, blocks)
    pooled_variance = pooled_prior_variance(state)
    lenient = pooled_variance > 0
    prune(state, state.pairs, lenient=lenient)
    if state.pairs:
        # The pairs have reduced the noise, so a pruned column may have become significant.
        columns = {term.spec.sources for term in state.mains}
        state.add_proposed()
        solve(state, data.train, 3)
        prune(state, _unpaired_columns(state), lenient=lenient)
        has_changed = columns != {term.spec.sources for term in state.mains}
        if has_changed and prune(state, state.pairs, lenient=lenient):  # a parent may have lost its last pair
            prune(state, _unpaired_columns(state), lenient=lenient)
    solve(state, data.train, 2)
    return pooled_variance


def _add_blocks(state: FitState) -> FitState:
    data = state.data
    if any(term.spec.blocks for term in state.terms):  # an old checkpoint has them from its first stage
        return state
    for block in data.blocks:
        state.add_linear(block)
        if data.is_sometimes_missing(block):
            state.add_curve(block, np.zeros(len(data.components[block].spread)))
    if data.sharing_photos:
        state.add_linear(*data.sharing_photos)
    solve(state, data.train, 10)
    for block in data.flexible_blocks:
        state = add_scores(state, block)
    return state


def _blocks_matter(state: FitState) -> bool:
    return sum(term.evidence for term in state.terms if term.blocks) > CLEAR_EVIDENCE


def _pairs(state: FitState) -> FitState:
    """Choose the columns' pairs, then add the blocks and their pairs.

    In the other order, a photo that mimics a pair would hide it, and a useless photo would still change the choice.
    """
    data, pooled_variance = state.data, _choose_pairs(state)
    if data.blocks:
        state = _add_blocks(state)
        if _blocks_matter(state):
            state.add_proposed()
            solve(state, data.train, 4)
            prune(state, _unpaired_columns(state))
            solve(state, data.train, 3)
            pooled_variance = _choose_pairs(state, data.flexible_blocks)
        else:
            add_pairs(state, data.flexible_blocks, of_columns=False)
            solve(state, data.train, 2)
    return add_level_pairs(add_weak_pairs(state, pooled_variance) if pooled_variance else state)


def _joint(state: FitState) -> FitState:
    add_pair_networks(state)
    solve(state, state.data.train, 2, clarity=state.data.config.clarity)
    return add_networks(state)


_STAGES = {"main effects": _main_effects, "pairs": _pairs, "joint tuning": _joint}


def stage_names(config: AdditiveConfig) -> list[str]:
    """Return the names that `fit` passes to `on_stage`, in order."""
    if config.preset == "paper":
        return [f"epoch {number + 1}" for number in range(config.paper.epochs)]
    return list(_STAGES)


def _settle_parameters(state: FitState, weight: np.ndarray) -> None:
    """Fit the family's own parameters and the terms in turn. A checkpoint need not hold the parameters.

    Networks fit the rows that they saw too closely to show the noise, so the parameters are those without them.
    """
    data, before = state.data, None
    for _ in range(_MOST_TURNS):
        eta = state.linear_predictor() - state.offset + data.offset[:, None]
        data.family.parameters = data.family.estimate_parameters(data.y, eta, weight)
        logs = np.log(list(data.family.parameters.values()))
        if not len(logs) or state.networks or (before is not None and np.abs(logs - before).max() < _SETTLED):
            return
        before = logs
        solve(state, weight, 2)


def _solve_on_all_rows(state: FitState) -> bool:
    data = state.data
    # The priors converge slowly if there are few groups, or if only the most recent rows support a shape.
    rounds = 12 if data.has_few_groups or data.time_sources else 3
    return solve(state, data.final, rounds, clarity=data.config.clarity, is_last=True)


def _last_fit(state: FitState, intervals: bool) -> Parts:
    _settle_parameters(state, state.data.train)
    data, before = state.data, state.copy()
    validation_eta = state.linear_predictor()[data.validation_rows]
    _settle_parameters(state, data.final)
    retrain_networks(state)
    converged = _solve_on_all_rows(state)
    out_of_fold, variance_tables = None, []
    if intervals:
        if before.networks:  # the retrained networks have seen the validation rows
            _solve_on_all_rows(before)
        out_of_fold = cross_fit(before if before.networks else state, validation_eta)
        variance_tables = eta_variance_tables(state, data.final)
    return replace(
        parts_of(state),
        validation_eta=validation_eta,
        converged=converged,
        out_of_fold=out_of_fold,
        variance_tables=variance_tables,
    )


def _in_stages(
    data: FitData, checkpoints: str | None, report: Callable[[int, float], None], intervals: bool
) -> Parts:
    # Only the last stage has networks, so fits that differ only in those settings share the earlier stages.
    own = Checkpoints(checkpoints, data)
    shared = Checkpoints(checkpoints, data, data.config.without_network_settings())
    # The stages alternate small products in NumPy and SciPy, whose thread pools would compete for the cores.
    with threadpool_limits(1, "blas"):
        if not (saved := own.load()) and (saved := shared.load()) and len(saved[0]["losses"]) == len(_STAGES):
            saved = None
        state = FitState.from_state(data, *saved) if saved else FitState(data)
        losses = saved[0]["losses"] if saved else []
        if saved and any(len(saved[1][f"coef.{i}"]) > term.size for i, term in enumerate(state.terms)):
            # The first release gave each curve a network, so refit the curves without that basis function.
            solve(state, data.train, 6)
        for number, stage in enumerate(_STAGES.values()):
            if number == len(losses):
                _settle_parameters(state, data.train)
                state = stage(state)
                state.curvatures = Curvatures()  # a resumed fit has none, and must give the same model
                losses.append(state.validation_loss())
                record, arrays = state.to_state()
                (own if stage is _joint else shared).save({**record, "losses": losses}, arrays)
            report(number, losses[number])
        return _last_fit(state, intervals)


def fit(
    columns: Sequence[Column],
    train: Rows,
    valid: Rows | None,
    config: AdditiveConfig,
    *,
    classes: int = 0,
    blocks: Sequence[Input] = (),
    processes: ProcessGroup = ALONE,
    checkpoints: str | None = None,
    progress: Progress = silent,
    on_stage: Callable[[str, float], None] | None = None,
    refit: bool = True,
    intervals: bool = True,
) -> AdditiveModel:
    """Fit a model to `train`. The rows in `valid`, or else a fifth of the groups, decide what is pruned.

    `blocks` gives the kinds of the rows' codes. With `refit`, the chosen terms are finally fitted to the training and
    validation rows together. With `intervals` too, a regression is calibrated for prediction intervals. `on_stage` is
    called with each stage's name and validation loss, even if the stage is read from `checkpoints`.
    """
    check(columns, train, config, classes=classes, blocks=blocks)
    prepared = partial(FitData, columns, train, valid, config, classes, processes, refit, blocks)
    has_begun = bool(checkpoints and processes.sum(np.array([len(storage.children(checkpoints))]))[0])
    is_first_version = has_begun and Checkpoints(checkpoints, prepared(version=1)).load() is not None
    data = prepared(version=1) if is_first_version else prepared()
    if valid is not None:
        check(columns, data.rows, config, classes=classes, blocks=blocks)
    names = stage_names(config)
    intervals = intervals and refit and bool(len(data.validation_rows)) and not data.family.is_classifier

    def report(done: int, loss: float) -> None:
        progress(done + 1, len(names) + 1, f"{names[done]}, validation loss {loss:.4g}")
        if on_stage:
            on_stage(names[done], loss)

    progress(0, len(names) + 1, "")
    if config.preset == "paper":
        from naim_ray.fitting.networks import paper  # it needs torch

        parts = paper.train(data, Checkpoints(checkpoints, data), report)
    else:
        parts = _in_stages(data, checkpoints, report, intervals)
    model = assemble(data, parts)
    shift = np.zeros(1)
    if data.control.any():  # the intercept absorbs the control's average effect
        shift = data.family.best_shift(data.y, data.linear_predictor_of(model) - data.control, data.final)
        model.intercept = model.intercept + shift
    if intervals and parts.validation_eta is not None:
        rows = data.validation_rows
        out_of_fold = parts.out_of_fold or OutOfFold(rows, parts.validation_eta, np.zeros(len(rows)))
        out_of_fold = replace(out_of_fold, eta=out_of_fold.eta - data.control[out_of_fold.rows] + shift)
        model.calibration = calibrate(model, data, out_of_fold, parts.variance_tables)
    progress(len(names) + 1, len(names) + 1, "")
    return model
