"""Dense codes as whitened principal components, on which their linear terms are fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from naim_ray.fitting.row_store import RowStore, row_store
from naim_ray.fitting.shard import Index, Shard

_ROUNDING = 1e-6  # of single precision
_MOST_DOUBLINGS = 4  # by which an entry's spread may differ from the typical one's, and be in the same units


def _moments(
    codes: Callable[[Index], np.ndarray], share: np.ndarray, shard: Shard
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance, to the same digit on any number of workers: eigenvectors amplify rounding."""
    width = codes(np.zeros(0, int)).shape[1]
    by_block = np.zeros((len(shard.cuts), width + 1))
    for block in shard.blocks:
        own = codes(block).astype(np.float64)
        by_block[np.searchsorted(shard.cuts, block.start)] = (
            *(share[block] @ own),
            share[block] @ np.vecdot(own, own),
        )
    total = shard.sum(by_block).sum(axis=0)
    mean, squares = total[:-1], total[-1]
    # Whole multiples of this add up exactly, in any order.
    unit = max(squares - mean @ mean, 1e-12 * squares, 1e-200) * 2.0**-50
    covariance = np.zeros((width, width))
    for block in shard.blocks:
        scaled = codes(block) - mean
        scaled *= np.sqrt(share[block, None] / unit)
        covariance += np.rint(scaled.T @ scaled)
    return mean, shard.sum(covariance) * unit


def _units(codes: Callable[[Index], np.ndarray], share: np.ndarray, shard: Shard) -> np.ndarray:
    """Return a power of two for each entry, which brings its standard deviation near the others' if it is far off."""
    mean = shard.sum(
        sum((share[b] @ codes(b) for b in shard.blocks), np.zeros(codes(np.zeros(0, int)).shape[1]))
    )
    deviation = np.sqrt(shard.sum(sum((share[b] @ (codes(b) - mean) ** 2 for b in shard.blocks), 0 * mean)))
    if not (varies := deviation > _ROUNDING * np.abs(mean)).any():
        return np.ones(len(mean))
    powers = np.log2(np.where(varies, deviation, np.median(deviation[varies])))
    apart = np.rint(powers - np.median(powers))
    return np.asarray(2.0 ** np.where(np.abs(apart) > _MOST_DOUBLINGS, apart, 0))


@dataclass(frozen=True)
class Components:
    """The codes' principal components, each scaled to variance 1."""

    shard: Shard
    values: RowStore
    """[m] for each of the shard's rows; zero in a row with no code."""
    spread: np.ndarray
    """[m]: each component's standard deviation before that scaling, falling."""
    present: np.ndarray
    whiten: np.ndarray
    """[d + 1, m]: the affine map from a code to its components."""
    mean: np.ndarray
    _last_gram: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        codes: Callable[[Index], np.ndarray],
        present: np.ndarray,
        weight: np.ndarray,
        shard: Shard,
        mixed_units: bool = False,
    ) -> "Components":
        """`codes` reads some of the shard's rows. A user's own code may have entries in `mixed_units`."""

        def filled(rows: Index) -> np.ndarray:
            return codes(rows) if present[rows].all() else np.where(present[rows, None], codes(rows), 0)

        share = weight * present / (weight @ present)
        units = _units(filled, share, shard) if mixed_units else np.ones(1, np.float32)
        mean, covariance = _moments(lambda rows: filled(rows) / units, share, shard)
        variance, vectors = (part[..., ::-1] for part in np.linalg.eigh(covariance))
        real = variance > max(1e-9 * variance[0], 1e-12 * float(np.square(mean).sum()))  # float32 rounding
        spread = np.sqrt(variance[real]) if real.any() else np.ones(1)
        whiten = vectors[:, real] / spread if real.any() else np.zeros((len(variance), 1))
        mean, whiten = mean * units, whiten / units[:, None]
        values = row_store(shard.rows, len(spread))
        for block in shard.blocks:
            values[block] = (filled(block) - mean) @ whiten * present[block, None]
        return cls(shard, values, spread / spread[0], present, np.vstack([whiten, -(mean @ whiten)]), mean)

    def own_times(self, matrix: np.ndarray, rows: Index) -> np.ndarray:
        """float32: the components of some of the shard's rows times `matrix` [m, …]."""
        single = matrix.astype(np.float32)
        return self.shard.by_block(lambda own: self.values[own] @ single, rows)

    def times(self, matrix: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The same for any rows, or for all. Every worker must call this."""
        single = matrix.astype(np.float32)
        return self.shard.collect(lambda own: self.values[own] @ single, rows)

    def score(self, direction: np.ndarray) -> np.ndarray:
        """[n]; NaN in a row with no code."""
        return np.where(self.present, self.times(direction), np.nan).astype(np.float64)

    def gram(self, weight: np.ndarray) -> np.ndarray:
        """The last one is kept: under a Gaussian likelihood, every solve on the same rows asks for it again."""
        if not (self._last_gram and np.array_equal(self._last_gram[0], weight)):
            gram = np.zeros((len(self.spread),) * 2)
            for block in self.shard.blocks:
                counted = np.flatnonzero(weight[block])
                scaled = self.values[block][counted] * np.sqrt(weight[block][counted, None])
                gram += scaled.T @ scaled
            self._last_gram[:] = weight, self.shard.sum(gram)
        return self._last_gram[1]

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """[m, k]: what the `weights` [d, k] on the raw code are on the components."""
        axes = self.whiten[:-1]
        return np.asarray(axes.T @ weights / (np.square(axes).sum(axis=0)[:, None] + 1e-300))
