"""Which columns and pairs are significant on the training and validation rows together.

A model that holds many idle terms fits their noise, and then overstates the evidence of each. So terms are first
removed until the evidence of those that are left holds without the others. The removed ones may then come back one
by one, at Holm's levels. Each has two chances: a t-test of its simplest shape, which gets most of the level, and
the evidence for any shape that its prior allows.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, chndtrinc

from naim_ray.fitting.gam.solver import dispersion_of, solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.gam.trends import TrendTests
from naim_ray.fitting.terms.base import BasisTerm, Spec
from naim_ray.fitting.terms.columns import Main
from naim_ray.fitting.terms.posterior import between_groups
from naim_ray.stats.grouping import correlation, mates

CLEAR = 20.0
"""Twice the log Bayes factor from which a term needs no further test."""

_LEVEL_OF_COLUMNS, _LEVEL_OF_PAIRS = 0.05, 0.01  # the chance that any idle one is called significant
_LEVEL_OF_THE_REST = 0.005  # of the test that the remaining columns matter together
_FEWEST_TESTS = 4  # the last few columns are tested as strictly as this many
_TREND_SHARE = 0.8  # of the level goes to the t-test
_PROMISING = 3.5  # the evidence that about one idle column in twenty-five reaches
_MARGIN = 2.5  # this much more is reached by about one in a hundred
_IDLE_MEAN, _IDLE_SPREAD = 1.0, 2.0  # of an idle column's evidence
_ROOMY = 10  # rows for each column
_ALIKE = 0.3  # two terms whose effects correlate by more are not added in the same round
_MOST_ROUNDS = 12
_POWER = 0.9


@dataclass(frozen=True)
class Significant:
    sources: set[tuple[int, ...]]
    """Those of each significant term."""
    rest_matters: bool
    """Whether the other columns, as a set, show more than chance explains."""


def _all_rows(state: FitState) -> np.ndarray:
    """Return the weights [n] of the tests. Among few groups, a large one must not outvote the others."""
    data = state.data
    weight = data.train + data.valid
    if data.has_few_groups and data.group is not None:  # generalised least squares
        weight = (
            weight / (1 + min(state.correlation, 1) * (np.bincount(data.group, weight > 0) - 1))[data.group]
        )
    return np.asarray(weight / weight.mean())


def _cautious_evidence(state: FitState, others: Sequence[BasisTerm], term: BasisTerm) -> float:
    """Return the term's evidence where the noise is unknown too: with Student's tails for the normal's."""
    data, rest = state.data, copy(state)
    rest.terms = list(others)
    spent = sum(each.edf for each in others) / max(data.family.outputs - 1, 1)
    degrees = float(np.count_nonzero(data.final) - 1 - spent)
    if data.is_grouped:
        of_groups = max(data.count_groups(data.final) - 1 - rest.edf_between_groups, 1)
        degrees = min(degrees, of_groups / max(term.between, 1e-3) ** 2)
    degrees = max(degrees, 1)
    return float(degrees * np.log1p(max(term.evidence + term.occam, 0) / degrees) - term.occam)


def _fitted_alone(trial: FitState, link: np.ndarray, term: BasisTerm, weight: np.ndarray) -> BasisTerm:
    """Return a copy of the term, fitted to what the trial's `link` leaves."""
    alone = copy(trial)
    alone.terms, alone.offset, alone.intercept = [copy(term)], link, np.zeros_like(trial.intercept)
    alone.offset_edf = sum(each.edf for each in trial.terms)
    solve(alone, weight, 3)
    return alone.terms[0]


def _chance_of_evidence(term: BasisTerm, evidence: float) -> float:
    """Return how often an idle term reaches this evidence. A category's prior has a single variance."""
    if term.is_category:
        return float(chdtrc(1, max(evidence, 0))) / 2
    return float(term.idle_tail * np.exp(-max(evidence, 0) / 2))


def _passing(
    trial: FitState, absent: Sequence[BasisTerm], weight: np.ndarray, level: float
) -> list[BasisTerm]:
    """Return fitted copies of the terms that are significant beside the trial's, and unlike each other."""
    tests, link, found = TrendTests(trial, weight), trial.link(), []
    for term in absent:
        shape = term.simplest_shape()
        chance = np.inf if shape is None else tests.chance(shape) / _TREND_SHARE
        if chance < level or term.evidence >= _PROMISING:
            fitted = _fitted_alone(trial, link, term, weight)
            of_any_shape = _chance_of_evidence(term, _cautious_evidence(trial, trial.terms, fitted))
            chance = min(chance, of_any_shape / (1 if shape is None else 1 - _TREND_SHARE))
            if chance < level:
                found.append((chance, fitted))
    chosen: list[BasisTerm] = []
    effects: list[np.ndarray] = []
    sample = np.arange(0, len(weight), 1 + len(weight) // 20_000)
    for _, term in sorted(found, key=lambda each: each[0]):
        effect = term.effect(sample).ravel()
        effect /= np.linalg.norm(effect) or 1
        if all(abs(effect @ other) < _ALIKE for other in effects):
            chosen.append(term)
            effects.append(effect)
    return chosen


def _refit(trial: FitState, weight: np.ndarray) -> None:
    solve(trial, weight, 8 if trial.data.has_few_groups else 2)  # the noise of few groups settles slowly


def _bar_of_columns(state: FitState, evidence: Sequence[float]) -> float:
    """Return the evidence that a column needs. The best of many needs more than the next (Benjamini, Hochberg).

    Among few groups evidence is scarce and its tails are judged cautiously, so only the best needs the margin.
    """
    ranked = np.sort(evidence)[::-1]
    ranks = np.arange(1, len(ranked) + 1)
    margins = np.where((ranks > 1) & state.data.has_few_groups, 0, _MARGIN)
    bars = _PROMISING + margins + 2 * np.log(len(state.data.usable) / ranks)
    return float(bars[ranked >= bars].min(initial=CLEAR))


def _with_clear_terms(state: FitState, candidates: Sequence[BasisTerm], weight: np.ndarray) -> FitState:
    """Return a refitted copy that keeps only the candidates whose evidence holds once the others are gone."""
    data, trial, are_pairs = state.data, state.copy(), candidates[0].is_interaction
    tested = {term.spec.sources for term in candidates}
    least = CLEAR if are_pairs else -np.inf if data.has_few_groups else _PROMISING
    # With too few rows for the columns, some idle ones fit the noise so well that all of them look clear.
    if data.family.fewest_rows_per_column * len(data.usable) > np.count_nonzero(weight):
        least = np.inf
    doubtful = [term for term in trial.terms if term.spec.sources in tested and term.evidence < least]
    while True:
        trial.remove(doubtful)
        _refit(trial, weight)
        left = [term for term in trial.terms if term.spec.sources in tested]
        evidence = [
            _cautious_evidence(trial, [t for t in trial.terms if t is not each], each) for each in left
        ]
        bar = CLEAR if are_pairs else _bar_of_columns(state, evidence)
        if not (doubtful := [term for term, own in zip(left, evidence, strict=True) if own < bar]):
            return trial


def _rest_matters(trial: FitState, rest: Sequence[BasisTerm], weight: np.ndarray) -> bool:
    data = trial.data
    if data.count_groups(weight) < _ROOMY * len(data.usable):
        shapes = [shape for term in rest if (shape := term.simplest_shape()) is not None]
        return TrendTests(trial, weight).joint_chance(shapes) < _LEVEL_OF_THE_REST
    excess = sum(term.evidence - _IDLE_MEAN for term in rest)
    has_a_finding = any(term.evidence > _PROMISING for term in trial.terms)
    return has_a_finding and excess > 2 * _IDLE_SPREAD * len(rest) ** 0.5


def significant(state: FitState, candidates: Sequence[BasisTerm]) -> Significant:
    """Test the `candidates`, which are either main effects or pairs of the state. Its other terms stay."""
    are_pairs, count = candidates[0].is_interaction, len(state.data.usable)
    weight = _all_rows(state)
    trial = _with_clear_terms(state, candidates, weight)

    def absent() -> list[BasisTerm]:
        return [term for term in candidates if not trial.find(*term.spec.sources)]

    for _ in range(_MOST_ROUNDS):
        if not (rest := absent()):
            break
        level = (
            _LEVEL_OF_PAIRS / max(count * (count - 1) / 2, 1)
            if are_pairs
            else _LEVEL_OF_COLUMNS / max(len(rest), _FEWEST_TESTS)
        )
        if not (found := _passing(trial, rest, weight, level)):
            break
        trial.terms += found
        _refit(trial, weight)
    return Significant(
        {term.spec.sources for term in trial.terms},
        bool(absent()) and not are_pairs and _rest_matters(trial, absent(), weight),
    )


def missable_sizes(state: FitState) -> dict[str, float]:
    """Return, for each column that the tests left out, the size of an effect that they might have missed.

    It is the standard deviation, on the link scale, from which a straight line or a difference between levels is
    found nine times in ten. It counts only the part of an effect that the model's terms cannot take over.
    """
    data, weight = state.data, state.data.final
    used = {source for term in state.terms for source in term.spec.sources}
    if not (left_out := [source for source in data.usable if source not in used]):
        return {}
    derivatives = state.derivatives(weight)
    variance, shared = (
        dispersion_of(state, derivatives) * state.optimism**2 / derivatives.curvature.sum(),
        0.0,
    )
    if data.is_grouped and data.group is not None:
        scores, rows = state.derivatives(np.ones(len(weight))).score, [np.flatnonzero(weight)]
        shared = correlation(scores, data.group, rows, state.edf_between_groups) * mates(
            weight[None], data.group
        )
    sizes, level = {}, _TREND_SHARE * _LEVEL_OF_COLUMNS / max(len(left_out), _FEWEST_TESTS)
    for source in left_out:
        grid, inflation = data.grids[source], 1.0
        if shared and data.group is not None:
            inflation += shared * between_groups(state.build(Spec(Main.kind, (source,))), weight, data.group)
        degrees = max(np.count_nonzero(grid.mass) - 1, 1) if grid.is_discrete else 1
        noncentrality = chndtrinc(chdtri(degrees, level), degrees, 1 - _POWER)
        sizes[data.names[source]] = float(np.sqrt(noncentrality * variance * inflation))
    return sizes
