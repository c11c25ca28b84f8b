"""Pointwise 95 % bands on the main effects, as they are after purification.

The coefficients' covariance is A⁻¹(B + P)A⁻¹, where P is the prior's precision, A the penalised Hessian and B the
variance of the scores. P stands for the error that smoothing makes, and B for the sampling error. With B at
its model value this is the posterior covariance, whose bands are Wahba's (1983). The terms are taken jointly, so
correlated columns widen each other, and a pair widens the main effects that it is purified into.

B is the sandwich estimate from the scores summed by group, which needs no model of the noise. Where few groups or
rows support a point, that estimate is noisy and too small, so it is pooled with the B of the fitted noise model.
"""

from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from naim_ray.additive.families.information import scale_variance
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.stats.grouping import NOISE_MODEL_DEGREES
from naim_ray.stats.newton import LossDerivatives

FEWEST_GROUPS = 15
_MOST_DIRECTIONS, _MOST_OF_PAIRS = 1500, 150
_LEAST_PRIORITY = 0.15  # a direction of lower priority is never taken jointly
_SHARED_ERRORS = 16
_STALE = 0.02  # the share by which the curvatures of the solver's Gram matrices may be off


class Band(NamedTuple):
    """The fields of a `LookupTable` that say how sure its effect is."""

    margin: np.ndarray
    doubt: np.ndarray | None


def reason_for_no_bands(data: FitData) -> str | None:
    """Return the reason why bands that were asked for cannot be given, or None if there is none."""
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
    """A term in rotated coordinates, or directions, in which its prior is white and its Gram matrix is diagonal."""

    def __init__(self, term: BasisTerm, gram: np.ndarray, state: FitState) -> None:
        self.term, self.noise = term, state.dispersion * term.inflation
        self._scale = np.sqrt(term.variances @ term.spectra / self.noise)
        self.shapes: dict[int, np.ndarray] = {}
        """What each direction adds to the main effects [cells, m], by source. It is empty for a diagonal term."""
        self._purifying: dict[int, np.ndarray] = {}
        if gram.ndim == 1:
            strengths, self._vectors = gram * self._scale**2, None
        else:
            strengths, vectors = np.linalg.eigh(gram * np.outer(self._scale, self._scale))
            self._vectors = self._scale[:, None] * vectors
            self.shapes, self._purifying = term.in_main_effects(
                self._vectors, state.data.final, state.data.group
            )
        self.strengths = np.maximum(strengths, 0)
        """The ratio [m] of the data's precision to the prior's, in each direction."""

    def coef(self, chosen: np.ndarray) -> np.ndarray:
        """Return the coefficients [m, chosen] of the directions in the mask `chosen`."""
        if self._vectors is None:
            return self._scale[:, None] * (np.arange(self.term.size)[:, None] == np.flatnonzero(chosen))
        return self._vectors[:, chosen]

    def share_in(self, source: int, joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the `joint` directions' shapes [cells, joint] in a main effect, and the term's other variance.

        The remaining directions are treated as independent, each with its own posterior variance.
        """
        variance = self.noise * ~joint / (1 + self.strengths)
        if self._vectors is None:
            return self.term.table(self.coef(joint)), (variance * self._scale**2)[:, None]
        shapes = self.shapes[source]
        return shapes[:, joint], (shapes**2 @ variance)[:, None] + self._purifying.get(source, 0)


def _joint(state: FitState, derivatives: LossDerivatives, terms: list[_Rotated]) -> list[np.ndarray]:
    """Return a mask [m] for each term of the directions that enter the joint covariance."""
    is_pair = [each.term.is_interaction for each in terms]
    sizes = [
        each.term.joint_priority(each.strengths, each.shapes, derivatives.curvature.sum()) for each in terms
    ]
    thresholds = {}
    for kind, most in ((False, _MOST_DIRECTIONS), (True, _MOST_OF_PAIRS)):
        ranked = np.sort(
            np.concatenate([[], *(s for s, pair in zip(sizes, is_pair, strict=True) if pair == kind)])
        )
        thresholds[kind] = max([_LEAST_PRIORITY, *ranked[::-1][most // len(state.intercept) :][:1]])
    return [size > thresholds[pair] for size, pair in zip(sizes, is_pair, strict=True)]


def _moments(
    state: FitState, derivatives: LossDerivatives, terms: list[BasisTerm], tables: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Hessian and the variance of the group scores, each [k·D, k·D] for D basis functions."""
    group, outputs = state.data.group, derivatives.score.shape[1]
    shard = state.data.shard
    rows = shard.rows.start + np.flatnonzero(derivatives.weight[shard.rows])
    pieces = np.unique(np.searchsorted(rows, shard.cuts)).tolist()
    label = rows if group is None else group[rows]
    width = 1 + sum(table.shape[1] for table in tables)
    hessian, meat = np.zeros((outputs, width, outputs, width)), np.zeros((outputs * width,) * 2)
    carried_over = np.zeros(outputs * width)
    for part in starmap(slice, pairwise(pieces)):
        index = rows[part]
        basis = np.hstack(
            [np.ones((len(index), 1)), *(t.at(v, index) for t, v in zip(terms, tables, strict=True))]
        )
        for a in range(outputs):
            curvature = derivatives.hessian(a, index)
            rooted = basis * np.sqrt(curvature[:, a, None])
            hessian[a, :, a] += rooted.T @ rooted
            for b in range(a):
                cross = basis.T @ (basis * curvature[:, b, None])
                hessian[a, :, b] += cross
                hessian[b, :, a] += cross
        scores = (derivatives.score[index, :, None] * basis[:, None, :]).reshape(len(index), -1)
        if group is not None:
            scores = np.add.reduceat(scores, np.flatnonzero(np.diff(label[part], prepend=-1)))
            scores[0] += carried_over
            continues = part.stop < len(rows) and label[part.stop] == label[part.stop - 1]
            scores, carried_over = (scores[:-1], scores[-1]) if continues else (scores, 0 * carried_over)
        meat += scores.T @ scores
    return shard.sum(hessian.reshape(meat.shape)), shard.sum(meat)


def _covariances(
    state: FitState, derivatives: LossDerivatives, terms: list[_Rotated], joint: list[np.ndarray]
) -> np.ndarray:
    """Return [3, k, D, D] for the intercept and the joint directions: A⁻¹BA⁻¹, A⁻¹HA⁻¹ and A⁻¹PA⁻¹.

    B is the sandwich estimate, and H is the unpenalised Hessian, to which the noise model makes B proportional.
    """
    outputs, widths = len(state.intercept), [int(chosen.sum()) for chosen in joint]
    used = [(each.term, each.coef(chosen)) for each, chosen in zip(terms, joint, strict=True) if chosen.any()]
    tables = [np.ascontiguousarray(term.table(coef)) for term, coef in used]
    hessian, meat = _moments(state, derivatives, [term for term, _ in used], tables)
    inverse = np.linalg.inv(hessian + np.diag(np.tile(np.r_[1e-6, np.ones(sum(widths))], outputs)))
    # Correct for the degrees of freedom of the fit, which count for more where rows share their noise.
    count = np.count_nonzero(derivatives.weight)
    edf = 1 + sum(term.edf * term.design_effect for term in state.terms) / state.data.free_outputs
    meat *= count / max(count - edf, count / 4)
    prior = np.diag(np.tile(np.r_[0, np.repeat([each.noise for each in terms], widths)], outputs))
    whole = np.reshape(
        [inverse @ each @ inverse for each in (meat, hessian, prior)], (3, *(outputs, 1 + sum(widths)) * 2)
    )
    if outputs > 1:  # centre over the classes, as the effects are
        whole -= whole.mean(axis=1, keepdims=True)
        whole -= whole.mean(axis=3, keepdims=True)
    return np.asarray(np.einsum("vcicj->vcij", whole))


def _degrees_per_group(data: FitData, derivatives: LossDerivatives) -> float:
    """Return the degrees of freedom that a group adds to an estimated variance: 1, or less with heavy tails."""
    label = data.rows.group_numbers()
    is_used = np.bincount(label, derivatives.weight) > 0
    squares = np.stack([np.bincount(label, each) ** 2 for each in derivatives.score.T])[:, is_used]
    return 2 / max(float(np.var(squares / (squares.mean() or 1))), 2)


def _quantile(state: FitState, term: BasisTerm) -> float:
    """Return Student's 97.5 % quantile, with the residual degrees of freedom of the groups behind this term."""
    data = state.data
    used_share = term.between_share * state.edf_between_groups / data.count_groups(data.final)
    return float(stdtrit(max((data.effective_groups - 1) * max(1 - used_share, 0.25), 2), 0.975))


def _prior_widening(state: FitState, term: BasisTerm) -> float:
    """Return the factor by which a category's prior variance is widened, since few levels estimate it."""
    if not term.is_category:
        return 1.0
    degrees = 2 + term.edf / state.data.free_outputs
    return float(stdtrit(degrees, 0.975) / ndtri(0.975)) ** 2


def _compressed(covariance: np.ndarray) -> np.ndarray:
    """Return the errors [cells, 1 + r] with nearly this covariance: each cell's own, and then the shared ones."""
    variances, shapes = np.linalg.eigh(covariance)
    shared = shapes[:, -_SHARED_ERRORS:] * np.sqrt(variances[-_SHARED_ERRORS:].clip(0))
    return np.c_[np.sqrt((covariance.diagonal() - np.square(shared).sum(axis=1)).clip(0)), shared]


def _doubt(
    main: _Rotated,
    joint: np.ndarray,
    covariances: np.ndarray,
    share: np.ndarray,
    widening: float,
    scale: np.ndarray,
) -> np.ndarray:
    """Return the errors [cells, 1 + r, k] of a term alone, pooled as its band is.

    `covariances` [3, k, joint, joint] are those of its `joint` directions, `share` [cells, k] is the weight of the
    sandwich, and `scale` [cells, k] is the error that all effects have in common.
    """
    (shapes,), errors = main.shapes.values(), []
    table, rest = shapes[:, joint], shapes * np.sqrt(main.noise * ~joint / (1 + main.strengths))
    for own, weight, common in zip(covariances.swapaxes(0, 1), share.T, scale.T, strict=True):
        sandwich, unit, smoothing = table @ own @ table.T
        sampling = (
            np.sqrt(np.outer(weight, weight)) * sandwich
            + np.sqrt(np.outer(1 - weight, 1 - weight)) * unit * main.noise
        )
        errors.append(
            _compressed(sampling + widening * (smoothing + rest @ rest.T) + np.outer(common, common))
        )
    return np.stack(errors, axis=-1)


def bands_of(state: FitState) -> dict[int, Band]:
    """Return each main effect's band, by its source."""
    data, derivatives = state.data, state.derivatives(state.data.final)
    if not (sources := sorted({source for term in state.terms for source in term.main_sources})):
        return {}
    curvature = state.curvatures.near(derivatives.curvature, _STALE)
    terms = [_Rotated(term, curvature.gram(term), state) for term in state.terms]
    joint = _joint(state, derivatives, terms)
    covariances = _covariances(state, derivatives, terms, joint)
    starts, found = 1 + np.cumsum([0, *map(np.count_nonzero, joint)]), {}
    total_degrees = data.effective_groups * _degrees_per_group(data, derivatives)
    of_scale = scale_variance(data.family, data.y, state.linear_predictor(), data.final)
    for source in sources:
        own = [i for i, each in enumerate(terms) if source in each.term.main_sources]
        main = terms[first := min(own, key=lambda i: terms[i].term.is_interaction)]
        tables, others = zip(*(terms[i].share_in(source, joint[i]) for i in own), strict=True)
        table, index = np.hstack(tables), np.concatenate([np.arange(starts[i], starts[i + 1]) for i in own])
        variances = np.einsum("vcai,ai->vac", table @ covariances[:, :, index][..., index], table)
        sandwich, unit, smoothing = np.maximum(variances, 0)
        implied, smoothing = main.noise * unit, smoothing + sum(others)
        # The share of the groups that supports a point is the variance of the overall mean over that of the point.
        mean_variance = main.noise / derivatives.curvature.sum() + 1e-300
        support = mean_variance / np.maximum(implied + smoothing, mean_variance)
        sandwich_share = 1 - NOISE_MODEL_DEGREES / (support * total_degrees + NOISE_MODEL_DEGREES)
        sampling, widening = (
            sandwich_share * sandwich + (1 - sandwich_share) * implied,
            _prior_widening(state, main.term),
        )
        scale = 0 * sampling if main.term.is_interaction else of_scale**0.5 * main.term.table(main.term.coef)
        factor = state.optimism * _quantile(state, main.term) * (state.grids[source].mass > 0)[:, None]
        margin, doubt = factor * np.sqrt(sampling + smoothing * widening + scale**2), None
        if not main.shapes:  # the levels of a large category are as good as independent
            doubt = margin[:, None]
        elif not main.term.is_interaction and state.grids[source].block is None:
            span = slice(starts[first], starts[first + 1])
            errors = _doubt(main, joint[first], covariances[..., span, span], sandwich_share, widening, scale)
            doubt = (factor[:, None] * errors).astype(np.float32)
        found[source] = Band(margin, doubt)
    return found
