"""Pointwise 95 % bands on the main effects, as they are after purification.

The coefficients' covariance is A⁻¹(B + P)A⁻¹, where P is the prior's precision, A the penalised Hessian and B the
variance of the scores. P stands for the error that smoothing makes, and B for the sampling error. With B at
its model value this is the posterior covariance, whose bands are Wahba's (1983). The terms are taken jointly, so
correlated columns widen each other, and a pair widens the parents that it hands its margins to.

B is measured from the scores summed by group, whatever the noise is like. Where few groups or rows lie behind a
point, that measure is noisy and too small, so it is pooled with the B that the fitted noise model implies.
"""

from itertools import pairwise, starmap

import numpy as np
from scipy.special import ndtri, stdtrit

from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.fitting.terms.posterior import centred_gram
from naim_ray.stats.newton import LossDerivatives

FEWEST_GROUPS = 15
_MOST_DIRECTIONS, _MOST_OF_PAIRS = 1500, 150
_FAINT = 0.02  # a direction in which the rows say less than this share of what the prior says
_MODEL_FREEDOM = 20.0  # the degrees of freedom that the noise model counts for beside the measured scores


def why_none(data: FitData) -> str | None:
    """The reason for which bands that were asked for cannot be given."""
    if not data.config.bands or data.config.preset == "paper":
        return None
    if (count := data.count_groups(data.final)) >= FEWEST_GROUPS:
        return None
    unit = "distinct rows" if data.group is None else "groups"
    return (
        f"The effects have no bands: a band needs {FEWEST_GROUPS} {unit} to measure their noise, "
        f"and the model was fitted on {count}."
    )


class _Rotated:
    """A term in the directions in which its prior is white and its Gram matrix diagonal."""

    def __init__(self, term: BasisTerm, slope: LossDerivatives, state: FitState) -> None:
        self.term, self.noise = term, state.dispersion * term.inflation
        self._scale = np.sqrt(term.variances @ term.spectra / self.noise)
        self.shapes: dict[int, np.ndarray] = {}
        """What each direction adds to the main effects [cells, m], by source. None are kept for many levels."""
        self._purifying: dict[int, np.ndarray] = {}
        gram = centred_gram(term, slope.curvature)
        if gram.ndim == 1:
            strengths, self._vectors = gram * self._scale**2, None
        else:
            strengths, vectors = np.linalg.eigh(gram * np.outer(self._scale, self._scale))
            self._vectors = self._scale[:, None] * vectors
            self.shapes, self._purifying = term.in_main_effects(self._vectors, slope.weight, state.data.group)
        self.strengths = np.maximum(strengths, 0)
        """[m]: what the rows say over what the prior says."""

    def coef(self, chosen: np.ndarray) -> np.ndarray:
        """[m, chosen]."""
        if self._vectors is None:
            return self._scale[:, None] * (np.arange(self.term.size)[:, None] == np.flatnonzero(chosen))
        return self._vectors[:, chosen]

    def share_in(self, source: int, joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `joint` directions' shapes [cells, joint] in a main effect, and the variance that the term adds besides.

        The other directions are taken one by one, with their own posterior variance.
        """
        variance = self.noise * ~joint / (1 + self.strengths)
        if self._vectors is None:
            return self.term.table(self.coef(joint)), (variance * self._scale**2)[:, None]
        shapes = self.shapes[source]
        return shapes[:, joint], (shapes**2 @ variance)[:, None] + self._purifying.get(source, 0)


def _joint(state: FitState, slope: LossDerivatives, terms: list[_Rotated]) -> list[np.ndarray]:
    """Which directions [m] of each term are taken jointly. A pair's count by what they share with its parents."""
    is_pair = [each.term.is_interaction for each in terms]
    sizes = [each.term.joint_priority(each.strengths, each.shapes, slope.curvature.sum()) for each in terms]
    bars = {}
    for kind, most in ((False, _MOST_DIRECTIONS), (True, _MOST_OF_PAIRS)):
        ranked = np.sort(
            np.concatenate([[], *(s for s, pair in zip(sizes, is_pair, strict=True) if pair == kind)])
        )
        bars[kind] = max([_FAINT, *ranked[::-1][most // len(state.intercept) :][:1]])
    return [size > bars[pair] for size, pair in zip(sizes, is_pair, strict=True)]


def _moments(
    state: FitState, slope: LossDerivatives, terms: list[BasisTerm], tables: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the variance of the group scores, each [k·D, k·D]."""
    group, outputs = state.data.group, slope.score.shape[1]
    shard = state.data.shard
    rows = shard.rows.start + np.flatnonzero(slope.weight[shard.rows])
    pieces = np.unique(np.searchsorted(rows, shard.cuts)).tolist()
    label = rows if group is None else group[rows]
    width = 1 + sum(table.shape[1] for table in tables)
    hessian, meat = np.zeros((outputs, width, outputs, width)), np.zeros((outputs * width,) * 2)
    unfinished = np.zeros(outputs * width)
    for part in starmap(slice, pairwise(pieces)):
        index = rows[part]
        basis = np.hstack(
            [np.ones((len(index), 1)), *(t.at(v, index) for t, v in zip(terms, tables, strict=True))]
        )
        for a in range(outputs):
            curvature = slope.hessian(a, index)
            rooted = basis * np.sqrt(curvature[:, a, None])
            hessian[a, :, a] += rooted.T @ rooted
            for b in range(a):
                cross = basis.T @ (basis * curvature[:, b, None])
                hessian[a, :, b] += cross
                hessian[b, :, a] += cross
        scores = (slope.score[index, :, None] * basis[:, None, :]).reshape(len(index), -1)
        if group is not None:
            scores = np.add.reduceat(scores, np.flatnonzero(np.diff(label[part], prepend=-1)))
            scores[0] += unfinished
            continues = part.stop < len(rows) and label[part.stop] == label[part.stop - 1]
            scores, unfinished = (scores[:-1], scores[-1]) if continues else (scores, 0 * unfinished)
        meat += scores.T @ scores
    return shard.sum(hessian.reshape(meat.shape)), shard.sum(meat)


def _covariances(
    state: FitState, slope: LossDerivatives, terms: list[_Rotated], joint: list[np.ndarray]
) -> np.ndarray:
    """[3, k, D, D] for the intercept and the joint directions: A⁻¹BA⁻¹ as measured, A⁻¹HA⁻¹ and A⁻¹PA⁻¹."""
    outputs, widths = len(state.intercept), [int(chosen.sum()) for chosen in joint]
    used = [(each.term, each.coef(chosen)) for each, chosen in zip(terms, joint, strict=True) if chosen.any()]
    tables = [np.ascontiguousarray(term.table(coef)) for term, coef in used]
    hessian, meat = _moments(state, slope, [term for term, _ in used], tables)
    inverse = np.linalg.inv(hessian + np.diag(np.tile(np.r_[1e-6, np.ones(sum(widths))], outputs)))
    # Residuals are smaller than errors by the degrees of freedom spent, which groups pay for more dearly.
    count = np.count_nonzero(slope.weight)
    spent = 1 + sum(term.edf * term.design_effect for term in state.terms) / max(outputs - 1, 1)
    meat *= count / max(count - spent, count / 4)
    prior = np.diag(np.tile(np.r_[0, np.repeat([each.noise for each in terms], widths)], outputs))
    whole = np.reshape(
        [inverse @ each @ inverse for each in (meat, hessian, prior)], (3, *(outputs, 1 + sum(widths)) * 2)
    )
    if outputs > 1:  # what all classes share is no part of an effect
        whole -= whole.mean(axis=1, keepdims=True)
        whole -= whole.mean(axis=3, keepdims=True)
    return np.asarray(np.einsum("vcicj->vcij", whole))


def _freedom_of_a_group(data: FitData, slope: LossDerivatives) -> float:
    """What each group gives to a measured variance: one degree of freedom, or less if the scores have heavy tails."""
    label = np.arange(len(slope.weight)) if data.group is None else data.group
    squares = np.stack([np.bincount(label, each) ** 2 for each in slope.score.T])[
        :, np.bincount(label, slope.weight) > 0
    ]
    return 2 / max(float(np.var(squares / (squares.mean() or 1))), 2)


def _quantile(state: FitState, term: BasisTerm) -> float:
    """Student's, with the degrees of freedom that the terms leave to the groups that this one rests on."""
    data = state.data
    left = max(1 - term.between * state.edf_between_groups / data.count_groups(data.final), 0.25)
    return float(stdtrit(max((data.effective_groups - 1) * left, 2), 0.975))


def _doubt_in_prior(state: FitState, term: BasisTerm) -> float:
    """A rare level's band is its category's prior, whose variance was learned from the few common levels."""
    if not term.is_category:
        return 1.0
    freedom = 2 + term.edf / max(len(state.intercept) - 1, 1)
    return float(stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2


def margins(state: FitState) -> dict[int, np.ndarray]:
    """For each source with a main effect, half its band's width [cells, k]."""
    data, slope = state.data, state.derivatives(state.data.final)
    if not (sources := sorted({source for term in state.terms for source in term.main_sources})):
        return {}
    terms = [_Rotated(term, slope, state) for term in state.terms]
    joint = _joint(state, slope, terms)
    covariances = _covariances(state, slope, terms, joint)
    starts, found = 1 + np.cumsum([0, *map(np.count_nonzero, joint)]), {}
    freedom_of_all = data.effective_groups * _freedom_of_a_group(data, slope)
    for source in sources:
        own = [i for i, each in enumerate(terms) if source in each.term.main_sources]
        main = min((terms[i] for i in own), key=lambda each: each.term.is_interaction)
        tables, others = zip(*(terms[i].share_in(source, joint[i]) for i in own), strict=True)
        table, index = np.hstack(tables), np.concatenate([np.arange(starts[i], starts[i + 1]) for i in own])
        variances = np.einsum("vcai,ai->vac", table @ covariances[:, :, index][..., index], table)
        measured, unit, smoothing = np.maximum(variances, 0)
        implied, smoothing = main.noise * unit, smoothing + sum(others)
        # A point rests on as small a share of the groups as their mean's variance is of its own.
        of_the_mean = main.noise / slope.curvature.sum() + 1e-300
        resting = of_the_mean / np.maximum(implied + smoothing, of_the_mean)
        trust = 1 - _MODEL_FREEDOM / (resting * freedom_of_all + _MODEL_FREEDOM)
        variance = trust * measured + (1 - trust) * implied + smoothing * _doubt_in_prior(state, main.term)
        found[source] = (
            _quantile(state, main.term) * np.sqrt(variance) * (state.grids[source].mass > 0)[:, None]
        )
    return found
