"""A few candidates that together tell most of the outcome, chosen forwards by score tests."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri

from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations
from naim_ray.analysis.traits.held_still import HeldStill

LEVEL = 0.05
"""The chance that any of the candidates enters by luck, in one step."""
_NAMELESS = 0.4
"""What the gain of a mere direction counts for, beside that of a phrase or of a two-valued trait."""
_ON_ITS_OWN = 0.5
"""The share of its slope that a candidate from the photos must have without the others. A suppressor, which only
cancels the noise in another's score, has none."""
_RELATED = 0.5
"""The correlation from which one phrase may be merged into another."""


class Selection:
    """Among `candidates`, with their `scores` [n, q], and what is left of those `beyond` the columns and texts."""

    def __init__(
        self,
        held: HeldStill,
        candidates: Sequence[Candidate],
        scores: np.ndarray,
        beyond: np.ndarray,
        rows: np.ndarray,
    ) -> None:
        self._held, self._rows, self._candidates = held, rows, candidates
        self._scores, self._beyond = scores[rows], beyond[rows]
        self._terms = np.array([each.term for each in candidates])
        self._favour = np.array([1 if each.phrase or each.two_valued else _NAMELESS for each in candidates])
        group = held.group[rows]
        self._by_group = sparse.csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))
        self._is_phrase = np.array([bool(each.phrase) for each in candidates])
        self._is_free = held.is_free(scores, beyond)
        self._slopes_alone = self._tests([], self._beyond)[2]

    def _tests(self, chosen: list[int], tested: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each column of `tested` beside the chosen: the fall in deviance, its p-value, and its slopes [views, q].

        The p-value is robust to the groups.
        """
        known, slopes = self._beyond[:, chosen], []
        gains, squares = np.zeros((2, tested.shape[1]))
        for view in self._held.views:
            slope = self._held.fit(view, known, self._rows).derivatives
            score, weight = slope.score[:, 0].astype(np.float32), slope.curvature.astype(np.float32)
            x = np.c_[known, np.ones(len(known), np.float32)]
            left = tested - x @ (np.linalg.pinv(x.T * weight @ x) @ (x.T * weight @ tested))
            sums = (self._by_group * score) @ left
            total = sums.sum(axis=0, dtype=np.float64)
            slopes.append(total / (np.einsum("n,nq,nq->q", weight, left, left) + 1e-20))
            gains += total * slopes[-1]
            squares += total**2 / (np.einsum("gq,gq->q", sums, sums) + 1e-20)
        return gains, chdtrc(len(self._held.views), squares / self._held.optimism), np.array(slopes)

    def _best(self, chosen: list[int], most: int) -> list[int]:
        """One more, or none."""
        gains, chances, slopes = self._tests(chosen, self._beyond)
        same_term = self._terms[chosen, None] == self._terms
        alike = same_term & (np.abs(correlations(self._scores[:, chosen], self._scores)) >= ALIKE)
        allowed = (chances < LEVEL / len(chances)) & ~alike.any(axis=0) & (same_term.sum(axis=0) < most)
        allowed &= self._is_free
        allowed &= self._is_phrase | (((self._slopes_alone - _ON_ITS_OWN * slopes) * slopes).sum(axis=0) > 0)
        return [int(np.argmax(gains * self._favour * allowed))] if allowed.any() else []

    def _merged(self, at: int, chosen: list[int]) -> Candidate:
        """A phrase as the mean of the related ones that could take its place, each weighted by its gain.

        Which of those wins is mostly luck, and their mean changes less from sample to sample. A phrase stays as it
        is if it is the user's, or significantly better than that mean.
        """
        own, others = self._candidates[at], [each for each in chosen if each != at]
        if not own.phrase or own.is_users:
            return own
        gains, _, slopes = self._tests(others, self._beyond)
        near = correlations(self._scores[:, [at, *others]], self._scores)
        related = (near[0] >= _RELATED) & (near.argmax(axis=0) == 0) & (slopes[:, at] @ slopes > 0)
        members = np.flatnonzero(related & self._is_phrase & (self._terms == own.term))
        shares = (
            gains[members] * self._scores[:, at].std() / (self._scores[:, members] @ gains[members]).std()
        )
        gain = self._tests(others, self._beyond[:, members] @ shares[:, None])[0][0]
        if gains[at] - gain > chdtri(len(self._held.views), LEVEL / len(gains)):
            return own
        weights = np.array([self._candidates[each].weights for each in members.tolist()])
        return replace(own, weights=shares @ weights)

    def choose(self, most: int) -> list[Candidate]:
        """At most `most` for each term. At the end each gives way to any that does better beside the others."""
        chosen: list[int] = []
        while found := self._best(chosen, most):
            chosen += found
        for former in list(chosen):
            at = chosen.index(former)
            chosen[at : at + 1] = self._best(chosen[:at] + chosen[at + 1 :], most)
        return [self._merged(at, chosen) for at in chosen]
