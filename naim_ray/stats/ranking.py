"""The ROC curve of weighted rows, and the area under it."""

import numpy as np


class RocCurve:
    """How well a score tells the `is_positive` rows from the others. Rows of both kinds must have some weight."""

    def __init__(self, is_positive: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> None:
        self._is_positive, weight = is_positive, np.ones(len(score)) if weight is None else weight
        negated, self._rank = np.unique(-score, return_inverse=True)
        self.thresholds = -negated
        """The distinct scores, in falling order."""
        sums = (np.bincount(self._rank, weight * rows) for rows in (is_positive, ~is_positive))
        positives, negatives = (each / each.sum() for each in sums)
        self.true_positive_rate, self.false_positive_rate = np.cumsum(positives), np.cumsum(negatives)
        self._negatives_below = 1 - self.false_positive_rate + negatives / 2
        self._positives_above = self.true_positive_rate - positives / 2
        self.area = float(positives @ self._negatives_below)

    def placements(self) -> np.ndarray:
        """Return DeLong's placements: for each row, the share of the other kind that it is rightly ordered with."""
        return np.where(
            self._is_positive, self._negatives_below[self._rank], self._positives_above[self._rank]
        )
