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

from naim_ray.stats.intervals import Interval, Level, jackknife_variance

FEWEST_CHECKS, FEWEST_IN_CLASS = 30, 3
_FOLDS = 8
_PRIOR_VARIANCE = 16.0  # of a logistic coefficient, per standard deviation of its feature


def are_enough(labels: np.ndarray) -> bool:
    """Return whether enough rows are checked, in all and in each class. `labels` is NaN where unchecked."""
    present, absent = (labels == 1).sum(), (labels == 0).sum()
    return bool(present + absent >= FEWEST_CHECKS and min(present, absent) >= FEWEST_IN_CLASS)


def guess_labels(features: np.ndarray, labels: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return each row's chance of the attribute [n], by logistic regression on the checked rows of other folds."""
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
    """Return values [n] that can replace the labels in any sum that is linear in them."""
    return np.asarray(guess + weights * np.nan_to_num(labels - guess))


@dataclass(frozen=True)
class Stacked:
    """The estimator's sum, written as the rows of a weighted regression. Some weights are negative."""

    rows: np.ndarray
    """The index of the real row behind each stacked row."""
    labels: np.ndarray
    """[stacked rows, attributes]."""
    weights: np.ndarray


Regress = Callable[[Stacked], tuple[np.ndarray, np.ndarray]]
"""A regression that returns the labels' coefficients [1 + blocks, attributes], from all rows and then without each
block, and any further variance.
"""


@dataclass(frozen=True)
class CheckedRows:
    """The phrases' scores, the checked labels and their weights. All are [n, attributes]."""

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def _stacked(self, at: int, guess: np.ndarray, others: np.ndarray, weight: np.ndarray) -> Stacked:
        """Stack every row with the attribute, every row without it, and the checked rows with their true labels."""
        every, checked = np.arange(len(guess)), np.flatnonzero(weight)
        labels = np.vstack([others, others, np.where(np.isnan(self.labels), others, self.labels)[checked]])
        labels[: 2 * len(guess), at] = np.repeat([1, 0], len(guess))
        weights = np.r_[guess * (1 - weight), (1 - guess) * (1 - weight), weight[checked]]
        return Stacked(np.r_[every, every, checked], labels, weights)

    def gaps(
        self, outcome: np.ndarray, blocks: np.ndarray, regress: Regress, level: Level
    ) -> list[tuple[Interval, float]]:
        """Return each attribute's coefficient, with the share of its variance that more checks could remove.

        `outcome` [n] sharpens the guesses of the attribute being estimated. The guesses of the other attributes
        are covariates, so they must not depend on it.
        """
        columns, found = list(zip(self.scores.T, self.labels.T, self.weights.T, strict=True)), []
        others = np.column_stack([guess_labels(score[:, None], own, blocks) for score, own, _ in columns])
        for at, (score, labels, weight) in enumerate(columns):
            guess = guess_labels(np.c_[score, outcome], labels, blocks)
            estimates, extra = regress(self._stacked(at, guess, others, weight * len(weight) / weight.sum()))
            variance = float(jackknife_variance(estimates[1:, at]) + extra[at])
            unchecked = regress(self._stacked(at, guess, others, np.zeros(len(weight))))[0]
            share = 1 - float(jackknife_variance(unchecked[1:, at])) / max(variance, 1e-300)
            interval = level.interval(estimates[0, at], variance, _effective_blocks(estimates[1:, at]))
            found.append((interval, float(np.clip(share, 0, 1))))
        return found


def _effective_blocks(left_out: np.ndarray) -> int:
    """Return Satterthwaite's effective number of blocks, since a few wrong guesses may hold most of the variance."""
    squares = np.square(left_out - left_out.mean())
    if not 0 < squares.sum() < np.inf:
        return len(left_out)
    spread = np.square(squares / squares.sum()).sum() - 1 / len(squares)
    return int(min(1 + 2 / max(spread, 1e-9), len(squares)))
