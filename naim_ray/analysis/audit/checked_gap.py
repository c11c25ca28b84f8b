"""Prediction-powered estimates: every row counts with a guessed label, and the checked rows correct the guesses.

For any estimating function ψ of a row and its label a, and guesses m = E[ψ] that need no label,

    Σ_all m + Σ_checked w·(ψ − m)

has the expectation of Σ_all ψ if w is one over the chance of being checked. That holds however bad the guesses
are; good ones only narrow the interval. It is the augmented inverse-probability estimator.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from naim_ray.analysis.evaluation.intervals import Interval, Level, jackknife_variance

FEWEST_CHECKS, FEWEST_IN_CLASS = 30, 3
_FOLDS = 8
_PRIOR_VARIANCE = 16.0  # of a slope, for one standard deviation


def are_enough(labels: np.ndarray) -> bool:
    """`labels` is NaN where unchecked."""
    present, absent = (labels == 1).sum(), (labels == 0).sum()
    return bool(present + absent >= FEWEST_CHECKS and min(present, absent) >= FEWEST_IN_CLASS)


def guesses(features: np.ndarray, labels: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """[n]: each row's chance of the attribute, from a logistic regression on the checked rows of other folds."""
    from sklearn.linear_model import LogisticRegression

    x = (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-30)
    found = np.zeros(len(x))
    for own in (blocks % _FOLDS == fold for fold in range(_FOLDS)):
        known = ~own & ~np.isnan(labels)
        if len(np.unique(labels[known])) < 2:
            found[own] = (labels[known].sum() + 0.5) / (known.sum() + 1)
        else:
            fitted = LogisticRegression(C=_PRIOR_VARIANCE).fit(x[known], labels[known])
            found[own] = expit(x[own] @ fitted.coef_[0] + fitted.intercept_[0])
    return found


def corrected(guess: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[n]: values that stand in for the labels in any sum that is linear in them."""
    return np.asarray(guess + weights * np.nan_to_num(labels - guess))


@dataclass(frozen=True)
class Stacked:
    """The sum above as the rows of a regression, some with negative weights."""

    rows: np.ndarray
    """Which of the real rows each stands for."""
    labels: np.ndarray
    """[stacked rows, attributes]."""
    weights: np.ndarray


Regress = Callable[[Stacked], tuple[np.ndarray, np.ndarray]]
"""The labels' coefficients [1 + blocks, attributes] from all rows and without each block, and any further variance."""


@dataclass(frozen=True)
class CheckedRows:
    """Of the attributes that have checks: all are [n, attributes]."""

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def _stacked(self, at: int, guess: np.ndarray, others: np.ndarray, weight: np.ndarray) -> Stacked:
        """Every row with and without the attribute, and then the checked rows as they are."""
        every, checked = np.arange(len(guess)), np.flatnonzero(weight)
        labels = np.vstack([others, others, np.where(np.isnan(self.labels), others, self.labels)[checked]])
        labels[: 2 * len(guess), at] = np.repeat([1, 0], len(guess))
        weights = np.r_[guess * (1 - weight), (1 - guess) * (1 - weight), weight[checked]]
        return Stacked(np.r_[every, every, checked], labels, weights)

    def gaps(
        self, outcome: np.ndarray, blocks: np.ndarray, regress: Regress, level: Level
    ) -> list[tuple[Interval, float]]:
        """Each attribute's coefficient, with the share of its variance that more checks could remove.

        `outcome` [n] sharpens the guesses of the attribute at hand. Those of the others are covariates, and
        so may not see it.
        """
        pairs = zip(self.scores.T, self.labels.T, strict=True)
        others, found = np.column_stack([guesses(score[:, None], own, blocks) for score, own in pairs]), []
        for at, (score, labels, weight) in enumerate(
            zip(self.scores.T, self.labels.T, self.weights.T, strict=True)
        ):
            guess = guesses(np.c_[score, outcome], labels, blocks)
            estimates, extra = regress(self._stacked(at, guess, others, weight * len(weight) / weight.sum()))
            variance = float(jackknife_variance(estimates[1:, at]) + extra[at])
            unchecked = regress(self._stacked(at, guess, others, np.zeros(len(weight))))[0]
            share = 1 - float(jackknife_variance(unchecked[1:, at])) / max(variance, 1e-300)
            interval = level.interval(estimates[0, at], variance, _telling_blocks(estimates[1:, at]))
            found.append((interval, float(np.clip(share, 0, 1))))
        return found


def _telling_blocks(left_out: np.ndarray) -> int:
    """As many blocks as Satterthwaite's degrees of freedom allow: a few wrong guesses may hold most of the variance."""
    squares = np.square(left_out - left_out.mean())
    if not 0 < squares.sum() < np.inf:
        return len(left_out)
    spread = np.square(squares / squares.sum()).sum() - 1 / len(squares)
    return int(min(1 + 2 / max(spread, 1e-9), len(squares)))
