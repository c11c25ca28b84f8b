"""A few numbers that stand for a wide input in gradient boosting, since trees cannot sum many weak inputs.

An input's score is a ridge regression's prediction of `target`, which is given for the rows `train`. Those rows get
their scores out of fold.
"""

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict

from naim_ray.additive.inputs import Dense, present
from naim_ray.additive.rows import slices
from naim_ray.stats.ridge import ridge_path

_DIRECTIONS, _FOLDS, _BLOCK = 16, 4, 8192
_RIDGES = np.geomspace(0.01, 1e4, 13)  # on codes of mean squared length 1
_SPARSE_RIDGE = 2.0  # on a text's features or a category's indicators, whose rows have length 1


def sparse_score(
    features: sparse.csr_array, target: np.ndarray, train: np.ndarray, group: np.ndarray
) -> np.ndarray:
    own, ridge = features[train], Ridge(_SPARSE_RIDGE)
    score = ridge.fit(own, target).predict(features).reshape(features.shape[0], -1)
    out_of_fold = cross_val_predict(ridge, own, target, groups=group, cv=GroupKFold(_FOLDS))
    score[train] = out_of_fold.reshape(len(train), -1)
    return np.asarray(score)


def leading_directions(features: sparse.csr_array, train: np.ndarray) -> list[np.ndarray]:
    count = min(_DIRECTIONS, features.shape[1] - 1)
    return [TruncatedSVD(count, random_state=0).fit(features[train]).transform(features)] if count > 0 else []


def dense_summaries(
    codes: Dense, target: np.ndarray, train: np.ndarray, group: np.ndarray
) -> list[np.ndarray]:
    """Return a flag for a missing code, the leading principal components and the score, reading in blocks."""
    target, has_code, width = target.reshape(len(train), -1), present(codes), codes.shape[1]
    target, fold = target - target.mean(axis=0), np.full(len(codes), _FOLDS)
    for number, (_, held) in enumerate(GroupKFold(_FOLDS).split(train, groups=group)):
        fold[train[held]] = number
    parts = slices(len(train), _BLOCK)
    total = sum(np.nansum(codes[train[part]], axis=0, dtype=float) for part in parts)
    mean = total / max(has_code[train].sum(), 1)
    grams, sums = np.zeros((_FOLDS + 1, width, width)), np.zeros((_FOLDS + 1, width, target.shape[1]))
    for part in parts:
        centred = np.nan_to_num(codes[train[part]] - mean, copy=False)
        for number in range(_FOLDS):
            own = centred[inside := fold[train[part]] == number]
            grams[number] += own.T @ own
            sums[number] += own.T @ target[part][inside]
    ridges = _RIDGES * (np.trace(grams.sum(axis=0)) / len(train) or 1)
    weights, errors = [], np.zeros(len(ridges))
    for gram, cross in zip(grams, sums, strict=True):  # the last fold is empty, so its fit has all the rows
        weights.append(found := ridge_path(grams.sum(axis=0) - gram, sums.sum(axis=0) - cross, ridges))
        errors += (found * (gram @ found - 2 * cross)).sum(axis=(1, 2))
    by_fold = np.array(weights)[:, errors.argmin()]
    leading = np.linalg.eigh(grams.sum(axis=0))[1][:, ::-1][:, : min(_DIRECTIONS, width - 1)]
    components, score = np.empty((len(codes), leading.shape[1])), np.empty((len(codes), target.shape[1]))
    for part in slices(len(codes), _BLOCK):
        centred = np.nan_to_num(codes[part] - mean, copy=False)
        components[part] = centred @ leading
        score[part] = (centred @ by_fold)[fold[part], np.arange(len(centred))]
    return [~has_code, components, score]
