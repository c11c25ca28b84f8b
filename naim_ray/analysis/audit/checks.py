"""The sample of photos that a person checks, and the weight of each answer.

Each photo has a permanent random number, and the sample is the photos whose number divided by their `size` is smallest
(sequential Poisson sampling). So any beginning of the list is also a sample with known inclusion probabilities: a
person may stop early, and a longer list begins with the shorter one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

_BINS, _BANDWIDTH = 200, 0.3  # the bandwidth is in standard deviations of a score
_MOST_SIZE = 6.0
"""The most by which a photo may be likelier to be drawn than one with the commonest score. It bounds the weights."""


def sizes_of(scores: np.ndarray) -> np.ndarray:
    """Return the sampling sizes [n] for scores [n, q]. Rare scores, which mark rare or doubtful cases, count more."""
    sizes = []
    for score in scores.T:
        counts, edges = np.histogram(score, _BINS)
        bandwidth = _BANDWIDTH * (score.std() or 1) / (edges[1] - edges[0])
        density = gaussian_filter1d(counts.astype(float), bandwidth)
        rarity = density.max() / density[np.searchsorted(edges[1:-1], score, "right")]
        size = np.minimum(rarity**0.75, _MOST_SIZE)
        sizes.append(size / size.mean())
    return np.asarray(np.sqrt(np.mean(np.square(sizes), axis=0)))


def draws_of(digests: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray:
    """Return the sort keys [n], of which the smallest are sampled. A photo's random number depends only on it."""
    mixed = pd.util.hash_array(digests ^ pd.util.hash_array(np.array([seed], np.uint64)))
    return np.asarray((mixed >> np.uint64(11)) / 2**53 / sizes)


def sampling_weights(sizes: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Return one over the inclusion probability of each checked photo."""
    return np.asarray(1 / np.minimum(1, draws.max(initial=1e-12) * sizes))


@dataclass(frozen=True)
class Checks:
    """One attribute's checked photos."""

    digests: np.ndarray
    """uint64 [c]: the photos' digests, which all differ."""
    labels: np.ndarray
    weights: np.ndarray
    """[c]: proportional to one over the photos' inclusion probabilities."""

    @classmethod
    def among(cls, digests: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> "Checks":
        """Return the checks among some rows, whose label is NaN where unchecked."""
        known = np.flatnonzero(~np.isnan(labels))
        once = known[np.unique(digests[known], return_index=True)[1]]
        return cls(digests[once], labels[once], weights[once])

    def by_row(self, digests: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's label and weight, which are NaN and 0 where unchecked. The weights add up to n.

        `cells` [n] holds the table's own labels. Those of photos outside the sample count as a simple random sample of
        the remaining rows.
        """
        at = pd.Index(self.digests).get_indexer(digests)
        labels = np.where(np.isnan(cells), np.r_[self.labels, np.nan][at], cells)
        if not np.isnan(labels).any():
            return labels, np.ones(len(labels))
        sampled, filled = at >= 0, (at < 0) & ~np.isnan(cells)
        by_design = np.r_[self.weights, 0][at]
        by_design *= len(at) / (by_design.sum() or 1)
        at_random = sampled + filled * (~sampled).sum() / max(filled.sum(), 1)
        share = sampled.sum() / max(sampled.sum() + filled.sum(), 1)
        return labels, share * by_design + (1 - share) * at_random
