"""What a model keeps of its training codes: a mixture of Gaussians, from which no single code can be read.

A code's novelty is its Mahalanobis distance from the nearest cluster, under one covariance that all clusters share
(Lee, Lee, Lee and Shin, 2018). That covariance is a few principal axes plus isotropic noise, as in probabilistic PCA.
The full covariance of few codes would leak them, because a code lies in its span only if it was one of them.

In a wide code, a long move along one leading axis hardly changes that distance. So the Euclidean ("plain") distance
from the same cluster counts too, and the larger of the two decides.
"""

import warnings
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from naim_ray.additive.inputs import Dense
from naim_ray.additive.rows import slices
from naim_ray.bundle.reference import COVERED
from naim_ray.randomness import stream

FEWEST_CODES = 10
"""Fewer codes than this are not summarised."""
_FEWEST_IN_A_CLUSTER, _MOST_CLUSTERS = 20, 32
_CODES_PER_AXIS, _MOST_AXES = 8, 128
_UNCLIPPED = 0.95
_LEAST_NOISE = 1e-3
_DRAWS, _BLOCK = 2000, 2048
_WHOLE = "whole."
_RANKS = np.linspace(0.025, 0.975, 39)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.asarray((np.square(centres).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def _clusters(points: np.ndarray) -> np.ndarray:
    """Return each point's k-means cluster, numbered from 0. A cluster that is too small is dissolved."""
    from scipy.cluster.vq import kmeans2

    count = int(np.clip(len(points) // (2 * _FEWEST_IN_A_CLUSTER), 1, _MOST_CLUSTERS))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a cluster may end empty
        centres, members = kmeans2(points, points[:count], minit="matrix")
    sizes = np.bincount(members, minlength=count)
    large = sizes >= min(_FEWEST_IN_A_CLUSTER, sizes.max())
    return np.asarray(
        np.where(large[members], np.cumsum(large)[members] - 1, _nearest(points, centres[large]))
    )


def _clipped(codes: np.ndarray) -> np.ndarray:
    """Return the codes with the outermost pulled in, so that no single code dominates a mean or an axis."""
    centred = codes - np.median(codes, axis=0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    longest = np.quantile(lengths, _UNCLIPPED, method="lower")
    return np.asarray(codes - centred * (1 - longest / np.maximum(lengths, max(longest, 1e-30))))


@dataclass(frozen=True)
class CodeSummary:
    """A stand-in for a `Reference` that holds no real code. Centres, axes and variances are in units of `scale`."""

    scale: np.ndarray
    """The standard deviation [d] of each entry of the code."""
    centres: np.ndarray
    """The clusters' means [clusters, d]."""
    sizes: np.ndarray
    """The number of codes [clusters] in each cluster."""
    axes: np.ndarray
    """The orthonormal principal axes [r, d] of the shared covariance."""
    variances: np.ndarray
    """The variances [r + 1] along each axis, and last in any other direction."""
    radius: float = 0.0
    """99 % of the real codes from other groups lie within this distance. It is 0 if there were too few to tell."""
    plain_radius: float = 0.0
    """The same radius for the Euclidean distance."""
    shortest: float = 0.0
    """Half the length of the shortest real codes. A shrunken code lies near the centres, but is unfamiliar."""
    effect_quantiles: np.ndarray | None = None
    """Quantiles [ranks, outputs] of the training photos' effects."""
    whole: "CodeSummary | None" = None
    """If codes begin with measurements, which distances leave out, a summary that includes them. It gives `codes`."""

    @classmethod
    def of(cls, codes: np.ndarray, measured: int = 0) -> "CodeSummary":
        """Summarise codes [n, d] of which no two share a group. A fifth of them is held out to set the radius."""
        if measured:
            return replace(cls.of(codes[:, measured:]), whole=cls.of(codes))
        width = codes.shape[1]
        if len(codes) < FEWEST_CODES:
            return cls(np.ones(width), np.zeros((1, width)), np.ones(1), np.zeros((0, width)), np.ones(1))
        shuffled = stream(0, "code summary").permutation(codes.astype(np.float64))
        held_out, fitted = np.split(shuffled, [len(codes) // 5])
        points = _clipped(fitted)
        spread = points.std(axis=0)
        scale = np.maximum(spread, 0.1 * np.median(spread[spread > 0]) if spread.any() else 1)
        points /= scale
        sizes = np.bincount(members := _clusters(points))
        centres = np.stack([points[members == each].mean(axis=0) for each in range(len(sizes))])
        _, singular, axes = np.linalg.svd(points - centres[members], full_matrices=False)
        variances, rank = singular**2 / len(points), min(len(points) // _CODES_PER_AXIS, _MOST_AXES, width)
        variances = np.r_[variances[:rank], variances[rank:].sum() / max(width - rank, 1)].clip(_LEAST_NOISE)
        scale, centres, axes = (each.astype(np.float32) for each in (scale, centres, axes[:rank]))
        summary = cls(scale, centres, sizes, axes, variances)
        distances = np.maximum(summary._from_clusters(held_out), 1e-6)
        radii = np.quantile(distances, COVERED, axis=0)
        radius, plain_radius = (radii * np.quantile((distances / radii).max(axis=1), COVERED)).tolist()
        shortest = np.quantile(np.linalg.norm(shuffled, axis=1), 1 - COVERED) / 2
        return replace(summary, radius=radius, plain_radius=plain_radius, shortest=float(shortest))

    def with_effects(self, effects: np.ndarray) -> "CodeSummary":
        """Return a copy that also holds the quantiles of these effects [n, outputs]."""
        return replace(self, effect_quantiles=np.quantile(effects, _RANKS, axis=0) if self.radius else None)

    def rank(self, effect: float, output: int) -> float:
        """Return the share of the training photos that have a lower effect."""
        if self.effect_quantiles is None:
            return 0.5
        quantiles = self.effect_quantiles[:, output]
        # The outermost quantiles are continued in a straight line, since the extremes belong to single photos.
        ends = 2 * quantiles[[0, -1]] - quantiles[[1, -2]]
        if effect <= ends[0]:
            return 0.0
        return float(np.interp(effect, np.r_[ends[0], quantiles, ends[1]], np.r_[0, _RANKS, 1]))

    def _stretched(self, points: np.ndarray, power: float) -> np.ndarray:
        """Multiply the points [n, d] by the covariance to this power."""
        factors = self.variances**power
        along = (points @ self.axes.T) * (factors[:-1] - factors[-1])
        return np.asarray(points * factors[-1] + along @ self.axes)

    @cached_property
    def _white_centres(self) -> np.ndarray:
        return self._stretched(self.centres - self.centres[0], -0.5)

    def _from_clusters(self, codes: np.ndarray) -> np.ndarray:
        """Return each code's Mahalanobis and Euclidean distances [n, 2] from its nearest cluster."""
        white, centres = self._stretched(codes / self.scale - self.centres[0], -0.5), self._white_centres
        nearest = _nearest(white, centres)
        offsets = white - centres[nearest], codes - self.centres[nearest] * self.scale
        return np.linalg.norm(offsets, axis=2).T

    def distances(self, codes: Dense) -> np.ndarray:
        """Return each code's distance [n] from the training codes, in radii. It is NaN for a missing code."""
        found, radii = np.empty(len(codes)), [self.radius or np.inf, self.plain_radius or np.inf]
        for rows in slices(len(codes), _BLOCK):
            own = np.asarray(codes[rows], np.float64)[:, -len(self.scale) :]
            too_short = self.shortest / np.maximum(np.linalg.norm(own, axis=1), 1e-30)
            found[rows] = np.maximum((self._from_clusters(own) / radii).max(axis=1), too_short)
        return found

    def far(self, codes: np.ndarray) -> np.ndarray:
        """Return a mask of the codes [n, d] that lie farther from the training codes than real ones do."""
        return np.asarray(self.distances(codes) > 1)

    @property
    def count(self) -> int:
        """The number of codes that the clusters were fitted to."""
        return int(self.sizes.sum())

    @property
    def photos(self) -> list[bytes]:
        return []

    @cached_property
    def codes(self) -> np.ndarray:
        """Synthetic float32 codes [draws, d] from the mixture, for the regressions behind maps and paths."""
        if self.whole:
            return self.whole.codes
        rng = stream(0, "synthetic codes")
        members = rng.choice(len(self.sizes), _DRAWS, p=self.sizes / self.count)
        noise = self._stretched(rng.normal(size=(_DRAWS, len(self.scale))), 0.5)
        return np.asarray((self.centres[members] + noise) * self.scale, np.float32)

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {name: value for name, value in self.__getstate__().items() if name != "whole"}
        whole = {_WHOLE + name: each for name, each in self.whole.to_arrays().items()} if self.whole else {}
        return {name: np.asarray(value) for name, value in own.items() if value is not None} | whole

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "CodeSummary":
        whole = {name.removeprefix(_WHOLE): each for name, each in arrays.items() if name.startswith(_WHOLE)}
        own = {name: each for name, each in arrays.items() if not name.startswith(_WHOLE)}
        values: dict[str, Any] = {name: each if each.ndim else each.item() for name, each in own.items()}
        return cls(**values, whole=cls.from_arrays(whole) if whole else None)
