"""Candidates that are found from the codes alone: splits of the photos into two kinds.

A trait that few photos have, or that a photo either has or lacks, gives a direction along which the codes are far from
normal. Independent component analysis looks for such directions. To sharpen one, the photos are cut in two along it,
the cut is predicted from the whole code, and both steps are repeated.
"""

import warnings

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from naim_ray.analysis.traits.candidates import ALIKE, Candidate, unlike_earlier
from naim_ray.stats.ridge import CodeRidge

_SIZES = (8, 24, 72)
"""The numbers of principal components on which ICA is run. Few give broad traits, and many give finer ones."""
_PHOTOS_PER_COMPONENT = 10
_ROUNDS, _PENALTY, _PHOTOS_PER_DEGREE_OF_FREEDOM = 40, 0.15, 20
"""The ridge penalty keeps the rounds from finding two kinds in noise. It is lowered where the photos are many."""
_SEPARATED = 0.8
"""The least share of a two-valued score's variance that must lie between its two kinds.

A normal score has 0.64, and a uniform one 0.75.
"""
_FEWEST, _RAREST = 10, 0.01
_RAMP = 0.5
"""A two-valued score rises from 0 to 1 over this share of the way between the two kinds' means."""


def independent_components(ridge: CodeRidge, seed: int) -> np.ndarray:
    """Return the scores [n, q] of the independent components of the codes."""
    count = len(ridge.basis)
    most = min(ridge.basis.shape[1], count // _PHOTOS_PER_COMPONENT)
    found = []
    for size in sorted({min(size, most) for size in _SIZES}):
        analysis = FastICA(whiten=False, tol=1e-3, random_state=seed % 2**32)
        # ICA never converges along directions in which the codes are normal.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found.append(analysis.fit_transform(ridge.basis[:, :size] * count**0.5))
    sources = np.hstack(found)
    return sources[:, unlike_earlier(sources, 0.9)]


def cut_in_two(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut each column of `scores` [n, q] where the variance between the two parts is largest (Otsu's method).

    Return a mask [n, q] of the rows above the cut, and the share [q] of the variance that lies between the parts.
    """
    count, ordered = len(scores), np.sort(scores - scores.mean(axis=0), axis=0)
    below = np.arange(1, count)[:, None]
    between = np.square(np.cumsum(ordered, axis=0)[:-1]) / (below * (count - below))
    best, each = between.argmax(axis=0), np.arange(scores.shape[1])
    above = scores - scores.mean(axis=0) > ordered[best, each]
    return above, between[best, each] / (ordered.var(axis=0) + 1e-30)


def two_valued(term: str, ridge: CodeRidge, codes: np.ndarray, starts: np.ndarray) -> list[Candidate]:
    """Return the two-valued traits that sharpening finds from the scores `starts` [n, q].

    The rarer of the two kinds counts as present.
    """
    scores, fewest = starts, max(_FEWEST, _RAREST * len(codes))
    penalty = min(_PENALTY, ridge.penalty_for(len(codes) / _PHOTOS_PER_DEGREE_OF_FREEDOM))
    for _ in range(_ROUNDS):
        above = cut_in_two(scores)[0]
        above = above[:, np.minimum(above.sum(axis=0), (~above).sum(axis=0)) >= fewest]
        if not above.size:
            return []
        scores = ridge.left_out(above[:, unlike_earlier(above.astype(np.float32), 0.95)], penalty)
    above, separation = cut_in_two(scores)
    above ^= above.mean(axis=0) > 0.5
    clear = [
        at for at in np.argsort(-separation) if separation[at] >= _SEPARATED and above[:, at].sum() >= fewest
    ]
    above = above[:, clear][:, unlike_earlier(above[:, clear].astype(np.float32), ALIKE)]
    if not above.size:
        return []
    weights, found = ridge.weights(above, ridge.best_penalties(above)), []
    for own, score, present in zip(weights.T, (codes @ weights[:-1]).T, above.T, strict=True):
        low, high = score[~present].mean(), score[present].mean()
        width = _RAMP * (high - low)
        found.append(
            Candidate(term, np.r_[own[:-1] / width, 0.5 - (low + high) / 2 / width], two_valued=True)
        )
    return found
