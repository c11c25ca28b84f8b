"""Forward selection, by score tests, of a few candidates that together predict the outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri

from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations
from naim_ray.analysis.traits.partialling import PartiallingOut

LEVEL = 0.05
"""The significance level of one step, for all the candidates together."""
_UNNAMED_WEIGHT = 0.4
"""The weight of the gain of a candidate that is neither a phrase's nor two-valued. The others have weight 1."""
_LEAST_MARGINAL = 0.5
"""A candidate that is not a phrase's must have at least this share of its slope when it is fitted alone.

That excludes a suppressor, which only cancels the noise in another candidate's score.
"""
_RELATED = 0.5
"""The least correlation at which one phrase may be merged into another."""


class Selection:
    """Selects among `candidates`, using the rows in the mask `rows`.

    `scores` [n, q] are the candidates' scores, and `residuals` [n, q] are those with the columns and texts partialled
    out.
    """

    def __init__(
        self,
        controls: PartiallingOut,
        candidates: Sequence[Candidate],
        scores: np.ndarray,
        residuals: np.ndarray,
        rows: np.ndarray,
    ) -> None:
        self._controls, self._rows, self._candidates = controls, rows, candidates
        self._scores, self._residuals = scores[rows], residuals[rows]
        self._terms = np.array([each.term for each in candidates])
        self._preference = np.array(
            [1 if each.phrase or each.two_valued else _UNNAMED_WEIGHT for each in candidates]
        )
        group = controls.group[rows]
        self._by_group = sparse.csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
        self._is_phrase = np.array([bool(each.phrase) for each in candidates])
        self._is_identified = controls.is_identified(scores, residuals)
        self._marginal_slopes = self._tests([], self._residuals)[2]

    def _tests(self, chosen: list[int], tested: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Test each column of `tested` [rows, q] as an addition to the `chosen` candidates.

        Return the falls in deviance [q], their cluster-robust p-values [q], and the slopes [responses, q].
        """
        selected, slopes = self._residuals[:, chosen], []
        gains, squares = np.zeros((2, tested.shape[1]))
        for response in self._controls.responses:
            derivatives = self._controls.fit(response, selected, self._rows).derivatives
            score = derivatives.score[:, 0].astype(np.float32)
            weight = derivatives.curvature.astype(np.float32)
            x = np.c_[selected, np.ones(len(selected), np.float32)]
            residual = tested - x @ (np.linalg.pinv(x.T * weight @ x) @ (x.T * weight @ tested))
            sums = (self._by_group * score) @ residual
            total = sums.sum(axis=0, dtype=np.float64)
            slopes.append(total / (np.einsum("n,nq,nq->q", weight, residual, residual) + 1e-20))
            gains += total * slopes[-1]
            squares += total**2 / (np.einsum("gq,gq->q", sums, sums) + 1e-20)
        p_values = chdtrc(len(self._controls.responses), squares / self._controls.optimism)
        return gains, p_values, np.array(slopes)

    def _best(self, chosen: list[int], most: int) -> list[int]:
        """Return a list that holds the best candidate to add to the `chosen`, or an empty one if none qualifies."""
        gains, p_values, slopes = self._tests(chosen, self._residuals)
        same_term = self._terms[chosen, None] == self._terms
        alike = same_term & (np.abs(correlations(self._scores[:, chosen], self._scores)) >= ALIKE)
        allowed = (p_values < LEVEL / len(p_values)) & ~alike.any(axis=0) & (same_term.sum(axis=0) < most)
        allowed &= self._is_identified
        is_no_suppressor = ((self._marginal_slopes - _LEAST_MARGINAL * slopes) * slopes).sum(axis=0) > 0
        allowed &= self._is_phrase | is_no_suppressor
        return [int(np.argmax(gains * self._preference * allowed))] if allowed.any() else []

    def _merged(self, at: int, chosen: list[int]) -> Candidate:
        """Return a phrase's candidate as the gain-weighted mean of the related phrases that could replace it.

        Which of them wins is mostly noise, and their mean changes less from sample to sample. A phrase stays as it is
        if the user gave it, or if it is significantly better than that mean.
        """
        own, others = self._candidates[at], [each for each in chosen if each != at]
        if not own.phrase or own.is_users:
            return own
        gains, _, slopes = self._tests(others, self._residuals)
        near = correlations(self._scores[:, [at, *others]], self._scores)
        related = (near[0] >= _RELATED) & (near.argmax(axis=0) == 0) & (slopes[:, at] @ slopes > 0)
        members = np.flatnonzero(related & self._is_phrase & (self._terms == own.term))
        shares = (
            gains[members] * self._scores[:, at].std() / (self._scores[:, members] @ gains[members]).std()
        )
        gain = self._tests(others, self._residuals[:, members] @ shares[:, None])[0][0]
        if gains[at] - gain > chdtri(len(self._controls.responses), LEVEL / len(gains)):
            return own
        weights = np.array([self._candidates[each].weights for each in members.tolist()])
        return replace(own, weights=shares @ weights)

    def choose(self, most: int) -> list[Candidate]:
        """Select at most `most` traits for each term.

        A last pass replaces each by any candidate that does better beside the others.
        """
        chosen: list[int] = []
        while found := self._best(chosen, most):
            chosen += found
        for former in list(chosen):
            at = chosen.index(former)
            chosen[at : at + 1] = self._best(chosen[:at] + chosen[at + 1 :], most)
        return [self._merged(at, chosen) for at in chosen]
