"""Dense codes as whitened principal components, on which their linear terms are fitted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from naim_ray.fitting.row_store import RowStore, row_store
from naim_ray.fitting.shard import Index, Shard

_ROUNDING = 1e-6  # the relative error of float32
_MOST_DOUBLINGS = 4  # an entry whose spread is further than this from the typical one is in other units


def _moments(
    codes: Callable[[Index], np.ndarray], share: np.ndarray, shard: Shard
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean [d] and covariance [d, d] of the codes.

    They are exactly the same for any number of workers, because eigenvectors would amplify differences in rounding.
    """
    width = codes(np.zeros(0, int)).shape[1]
    by_chunk = np.zeros((len(shard.cuts), width + 1))
    for chunk in shard.chunks:
        own = codes(chunk).astype(np.float64)
        by_chunk[np.searchsorted(shard.cuts, chunk.start)] = (
            *(share[chunk] @ own),
            share[chunk] @ np.vecdot(own, own),
        )
    total = shard.sum(by_chunk).sum(axis=0)
    mean, squares = total[:-1], total[-1]
    # Whole multiples of this unit add up exactly, in any order.
    unit = max(squares - mean @ mean, 1e-12 * squares, 1e-200) * 2.0**-50
    covariance = np.zeros((width, width))
    for chunk in shard.chunks:
        scaled = codes(chunk) - mean
        scaled *= np.sqrt(share[chunk, None] / unit)
        covariance += np.rint(scaled.T @ scaled)
    return mean, shard.sum(covariance) * unit


def _units(codes: Callable[[Index], np.ndarray], share: np.ndarray, shard: Shard) -> np.ndarray:
    """Return a power of two for each entry, which brings its standard deviation near the others' if it is far off."""
    zeros = np.zeros(codes(np.zeros(0, int)).shape[1])
    mean = shard.sum(sum((share[b] @ codes(b) for b in shard.chunks), zeros))
    deviation = np.sqrt(shard.sum(sum((share[b] @ (codes(b) - mean) ** 2 for b in shard.chunks), 0 * mean)))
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
    """The components [m] of each of the shard's rows. They are zero in a row with no code."""
    spread: np.ndarray
    """Each component's standard deviation [m] before that scaling, relative to the first and largest."""
    present: np.ndarray
    whiten: np.ndarray
    """The affine map [d + 1, m] from a code to its components."""
    mean: np.ndarray

    @classmethod
    def of(
        cls,
        codes: Callable[[Index], np.ndarray],
        present: np.ndarray,
        weight: np.ndarray,
        shard: Shard,
        mixed_units: bool = False,
    ) -> "Components":
        """Compute the components. `codes` reads some of the shard's rows, and a user's may have `mixed_units`."""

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
        for chunk in shard.chunks:
            values[chunk] = (filled(chunk) - mean) @ whiten * present[chunk, None]
        return cls(shard, values, spread / spread[0], present, np.vstack([whiten, -(mean @ whiten)]), mean)

    def own_times(self, matrix: np.ndarray, rows: Index) -> np.ndarray:
        """Return the components of some of the shard's rows times `matrix` [m, …], in float32."""
        single = matrix.astype(np.float32)
        return self.shard.by_chunk(lambda own: self.values[own] @ single, rows)

    def times(self, matrix: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the components of any rows, or of all, times `matrix` [m, …]. Every worker must call this."""
        single = matrix.astype(np.float32)
        return self.shard.collect(lambda own: self.values[own] @ single, rows)

    def score(self, direction: np.ndarray) -> np.ndarray:
        """Return each row's score [n] along `direction` [m]. It is NaN in a row with no code."""
        return np.where(self.present, self.times(direction), np.nan).astype(np.float64)

    def gram(self, weight: np.ndarray) -> np.ndarray:
        """Return the weighted Gram matrix [m, m]."""
        gram = np.zeros((len(self.spread),) * 2)
        for chunk in self.shard.chunks:
            counted = np.flatnonzero(weight[chunk])
            scaled = self.values[chunk][counted] * np.sqrt(weight[chunk][counted, None])
            gram += scaled.T @ scaled
        return self.shard.sum(gram)

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """Convert `weights` [d, k] on the raw code to coefficients [m, k] on the components."""
        axes = self.whiten[:-1]
        return np.asarray(axes.T @ weights / (np.square(axes).sum(axis=0)[:, None] + 1e-300))
