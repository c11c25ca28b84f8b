"""Test which columns and pairs are significant, on the training and validation rows together.

A null term is one with no true effect. A model that holds many of them fits their noise, and then overstates the
evidence of each. So terms are first removed until the evidence of the rest holds without them. The removed ones may
then return one by one, at Holm's levels. Each gets two tests: a t-test of its simplest shape, which takes most of
the level, and a test of its evidence, which covers any shape that its prior allows.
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
from naim_ray.stats.grouping import excess_group_size, within_group_correlation

CLEAR_EVIDENCE = 20.0
"""Twice the log Bayes factor from which a term needs no further test."""

_LEVEL_OF_COLUMNS, _LEVEL_OF_PAIRS = 0.05, 0.01  # family-wise error rates
_LEVEL_OF_THE_REST = 0.005  # the level of the test that the remaining columns matter together
_FEWEST_TESTS = 4  # the last few columns are tested as strictly as this many
_TREND_SHARE = 0.8  # the share of the level that goes to the t-test
_PROMISING = 3.5  # the evidence that about one null column in twenty-five reaches
_MARGIN = 2.5  # about one null column in a hundred exceeds that by this much
_NULL_MEAN, _NULL_DEVIATION = 1.0, 2.0  # the mean and standard deviation of a null column's evidence
_GROUPS_PER_COLUMN = 10  # with fewer groups per column, the remaining columns get an F-test
_MOST_CORRELATION = 0.3  # two terms whose effects correlate by more are not added in the same round
_MOST_ROUNDS = 12
_POWER = 0.9


@dataclass(frozen=True)
class Significant:
    sources: set[tuple[int, ...]]
    """The sources of each significant term."""
    rest_matters: bool
    """Whether the other columns, as a set, show more than chance explains."""


def _test_weights(state: FitState) -> np.ndarray:
    """Return the rows' weights [n] in the tests. Among few groups, a large one is weighted down."""
    data = state.data
    weight = data.train + data.valid
    if data.has_few_groups and data.group is not None:  # generalised least squares
        sizes = np.bincount(data.group, weight > 0)
        weight = weight / (1 + min(state.correlation, 1) * (sizes - 1))[data.group]
    return np.asarray(weight / weight.mean())


def _studentised_evidence(state: FitState, others: Sequence[BasisTerm], term: BasisTerm) -> float:
    """Return the term's evidence with Student's tails in place of the normal's, since the noise is estimated too."""
    data, rest = state.data, copy(state)
    rest.terms = list(others)
    edf = sum(each.edf for each in others) / data.free_outputs
    degrees = float(np.count_nonzero(data.final) - 1 - edf)
    if data.is_grouped:
        of_groups = max(data.count_groups(data.final) - 1 - rest.edf_between_groups, 1)
        degrees = min(degrees, of_groups / max(term.between_share, 1e-3) ** 2)
    degrees = max(degrees, 1)
    return float(degrees * np.log1p(max(term.evidence + term.occam, 0) / degrees) - term.occam)


def _fitted_alone(trial: FitState, eta: np.ndarray, term: BasisTerm, weight: np.ndarray) -> BasisTerm:
    """Return a copy of the term, fitted with the trial's linear predictor `eta` as a fixed offset."""
    alone = copy(trial)
    alone.terms, alone.offset, alone.intercept = [copy(term)], eta, np.zeros_like(trial.intercept)
    alone.offset_edf = sum(each.edf for each in trial.terms)
    solve(alone, weight, 3)
    return alone.terms[0]


def _p_value_of_evidence(term: BasisTerm, evidence: float) -> float:
    """Return the p-value of this evidence. A category's prior has one variance, so its null is half a χ²."""
    if term.is_category:
        return float(chdtrc(1, max(evidence, 0))) / 2
    return float(term.null_tail * np.exp(-max(evidence, 0) / 2))


def _passing(
    trial: FitState, absent: Sequence[BasisTerm], weight: np.ndarray, level: float
) -> list[BasisTerm]:
    """Return fitted copies of the `absent` terms that are significant given the trial's, and not alike."""
    tests, eta, found = TrendTests(trial, weight), trial.linear_predictor(), []
    for term in absent:
        shape = term.simplest_shape()
        p_value = np.inf if shape is None else tests.p_value(shape, level) / _TREND_SHARE
        if p_value < level or term.evidence >= _PROMISING:
            fitted = _fitted_alone(trial, eta, term, weight)
            of_any_shape = _p_value_of_evidence(term, _studentised_evidence(trial, trial.terms, fitted))
            p_value = min(p_value, of_any_shape / (1 if shape is None else 1 - _TREND_SHARE))
            if p_value < level:
                found.append((p_value, fitted))
    chosen: list[BasisTerm] = []
    effects: list[np.ndarray] = []
    sample = np.arange(0, len(weight), 1 + len(weight) // 20_000)
    for _, term in sorted(found, key=lambda each: each[0]):
        effect = term.effect(sample).ravel()
        effect /= np.linalg.norm(effect) or 1
        if all(abs(effect @ other) < _MOST_CORRELATION for other in effects):
            chosen.append(term)
            effects.append(effect)
    return chosen


def _refit(trial: FitState, weight: np.ndarray) -> None:
    solve(trial, weight, 8 if trial.data.has_few_groups else 2)  # few groups converge slowly


def _column_threshold(state: FitState, evidence: Sequence[float]) -> float:
    """Return the evidence that a column needs, by a step-up rule like Benjamini and Hochberg's.

    Among few groups, evidence is scarce and already has heavier tails, so only the best column needs the margin.
    """
    ranked = np.sort(evidence)[::-1]
    ranks = np.arange(1, len(ranked) + 1)
    margins = np.where((ranks > 1) & state.data.has_few_groups, 0, _MARGIN)
    thresholds = _PROMISING + margins + 2 * np.log(len(state.data.usable_columns) / ranks)
    return float(thresholds[ranked >= thresholds].min(initial=CLEAR_EVIDENCE))


def _with_clear_terms(state: FitState, candidates: Sequence[BasisTerm], weight: np.ndarray) -> FitState:
    """Return a refitted copy that keeps only the candidates whose evidence holds once the others are gone."""
    data, trial, are_pairs = state.data, state.copy(), candidates[0].is_interaction
    tested = {term.spec.sources for term in candidates}
    least = CLEAR_EVIDENCE if are_pairs else -np.inf if data.has_few_groups else _PROMISING
    # With too few rows for the columns, null columns fit the noise so well that all of them look significant.
    if data.family.fewest_rows_per_column * len(data.usable_columns) > np.count_nonzero(weight):
        least = np.inf
    weak = [term for term in trial.terms if term.spec.sources in tested and term.evidence < least]
    while True:
        trial.remove(weak)
        _refit(trial, weight)
        left = [term for term in trial.terms if term.spec.sources in tested]
        evidence = [
            _studentised_evidence(trial, [t for t in trial.terms if t is not each], each) for each in left
        ]
        threshold = CLEAR_EVIDENCE if are_pairs else _column_threshold(state, evidence)
        if not (weak := [term for term, own in zip(left, evidence, strict=True) if own < threshold]):
            return trial


def _rest_matters(trial: FitState, rest: Sequence[BasisTerm], weight: np.ndarray) -> bool:
    """Return whether the insignificant columns in `rest` matter as a set."""
    data = trial.data
    if data.count_groups(weight) < _GROUPS_PER_COLUMN * len(data.usable_columns):
        shapes = [shape for term in rest if (shape := term.simplest_shape()) is not None]
        return TrendTests(trial, weight).joint_p_value(shapes) < _LEVEL_OF_THE_REST
    excess = sum(term.evidence - _NULL_MEAN for term in rest)
    has_a_finding = any(term.evidence > _PROMISING for term in trial.terms)
    return has_a_finding and excess > 2 * _NULL_DEVIATION * len(rest) ** 0.5


def significant(state: FitState, candidates: Sequence[BasisTerm]) -> Significant:
    """Test the `candidates`, which are either main effects or pairs of the state. Its other terms stay."""
    are_pairs, count = candidates[0].is_interaction, len(state.data.usable_columns)
    weight = _test_weights(state)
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
    if not (left_out := [source for source in data.usable_columns if source not in used]):
        return {}
    derivatives = state.derivatives(weight)
    variance = dispersion_of(state, derivatives) * state.optimism**2 / derivatives.curvature.sum()
    shared = 0.0
    if data.is_grouped and data.group is not None:
        scores, rows = state.derivatives(np.ones(len(weight))).score, [np.flatnonzero(weight)]
        correlation = within_group_correlation(scores, data.group, rows, state.edf_between_groups)
        shared = correlation * excess_group_size(weight[None], data.group)
    sizes, level = {}, _TREND_SHARE * _LEVEL_OF_COLUMNS / max(len(left_out), _FEWEST_TESTS)
    for source in left_out:
        grid, inflation = data.grids[source], 1.0
        if shared and data.group is not None:
            inflation += shared * between_groups(state.build(Spec(Main.kind, (source,))), weight, data.group)
        degrees = max(np.count_nonzero(grid.mass) - 1, 1) if grid.is_discrete else 1
        noncentrality = chndtrinc(chdtri(degrees, level), degrees, 1 - _POWER)
        sizes[data.names[source]] = float(np.sqrt(noncentrality * variance * inflation))
    return sizes
