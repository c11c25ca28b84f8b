"""An attribute from words, on the rows from which its direction is learned: its labels, and whether it is detected."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.checked_gap import are_enough, corrected, guess_labels
from naim_ray.analysis.audit.directions import WordProbe
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.phrases import Described
from naim_ray.analysis.audit.probes import balanced_accuracy, detected
from naim_ray.stats.ranking import RocCurve


def _upper_cluster(score: np.ndarray) -> np.ndarray:
    """Split the scores in two with the least variance within (Otsu's method), and return a mask of the upper part.

    A threshold at zero would not do, because the score at which both phrases fit equally well is arbitrary.
    """
    ordered, lower = np.sort(score - score.mean()), np.arange(1, len(score))
    between = np.cumsum(ordered)[:-1] ** 2 / (lower * (len(score) - lower))
    return np.asarray(score - score.mean() > ordered[between.argmax()])


@dataclass(frozen=True)
class WordRows:
    described: Described
    labels: np.ndarray
    """[m]: NaN where unchecked."""
    weights: np.ndarray

    @property
    def is_checked(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.labels))

    def surrogate_labels(self, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return values [m] to use as labels: guesses corrected by any checks, or else the upper cluster."""
        score = self.described.scores(codes)
        if not self.is_checked.any():
            return _upper_cluster(score).astype(float)
        return corrected(guess_labels(score[:, None], self.labels, groups), self.labels, self.weights)

    def probe(self, attribute: Attribute, score: np.ndarray, is_detected: bool, groups: int) -> WordProbe:
        labels, weights, own = (each[self.is_checked] for each in (self.labels, self.weights, score))
        has_both = len(np.unique(labels)) == 2 and own.std() > 0
        moments = np.cov(labels, own, aweights=weights, bias=True) if has_both else np.diag([0.25, 1])
        return WordProbe(
            **attribute.model_dump(),
            detected=is_detected,
            accuracy=balanced_accuracy(own, labels == 1) if has_both else None,
            r2=float(moments[0, 1] ** 2 / moments.diagonal().prod()),
            rows=len(score),
            groups=groups,
            present=int(labels.sum()),
            spread=float(moments[0, 0] ** 0.5),
            phrases=self.described.phrases,
            checked=len(labels),
            auc=RocCurve(labels == 1, own, weights).area if has_both else None,
        )


def detected_attributes(
    scores: np.ndarray, labels: np.ndarray, groups: np.ndarray, words: Mapping[int, WordRows]
) -> np.ndarray:
    """Return whether the code shows each attribute [q]. One from words is judged on its checked rows, if it has any."""
    known = labels.copy()
    for index, own in words.items():
        known[:, index] = np.where(own.is_checked, own.labels, labels[:, index])

    def among(rows: np.ndarray) -> np.ndarray:
        score, label = (each[rows] - each[rows].mean(axis=0) for each in (scores, known))
        return detected(score, label, len(np.unique(groups[rows])))

    found = among(np.ones(len(labels), bool))
    for index, own in words.items():
        if own.is_checked.any():
            found[index] = are_enough(own.labels) and among(own.is_checked)[index]
    return found
