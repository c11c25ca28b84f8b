"""A kernel machine on a fit's own inputs and split. On photos and texts, it is a stronger black box than boosting.

It is a least-squares support vector machine with an RBF kernel, which has a bandwidth for each kind of input.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from threadpoolctl import threadpool_limits

from naim_ray.additive.families import Family
from naim_ray.additive.inputs import loaded
from naim_ray.additive.rows import Rows, slices
from naim_ray.data.splits.assignment import TEST, TRAIN, VALIDATION
from naim_ray.data.tables.columns import Column
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.randomness import stream

_MOST_ROWS = 10_000
"""The kernel grows with the square of the rows, and takes 400 MB at this many."""
_TUNING_ROWS, _BLOCK = 1500, 1024
Features = dict[str, np.ndarray | sparse.csr_array]
Settings = dict[str, float]


def suits_a_kernel(split: SplitDataset, family: Family) -> bool:
    """Return whether the rows have a photo, a text or a code, are few enough, and have a mean or classes to predict."""
    rows = split.dataset.rows
    can_predict = not rows.offset_or_zeros.any() if family.is_classifier else family.is_least_squares
    return bool(can_predict and rows.codes and np.count_nonzero(split.sides != TEST) <= _MOST_ROWS)


def _scaled(codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the codes centred and of mean squared length 1, with a flag where they are missing."""
    centred = np.nan_to_num(codes - np.nanmean(codes[known], axis=0))
    length = np.sqrt(np.square(centred[known]).sum() / np.isfinite(codes[known, 0]).sum())
    return np.asarray(np.c_[centred / (length or 1), np.isnan(codes[:, 0])], np.float32)


def features_by_kind(columns: Sequence[Column], rows: Rows, known: np.ndarray) -> Features:
    """Return the features of each kind of input, on scales that are learned from the rows `known`."""
    found: Features = {}
    is_discrete, blocks = np.array([each.is_discrete for each in columns], bool), loaded(rows.codes).values()
    if (numbers := rows.x[:, np.flatnonzero(~is_discrete & np.isfinite(rows.x[known]).any(axis=0))]).size:
        normal = QuantileTransformer(n_quantiles=min(200, len(known)), output_distribution="normal")
        scores = np.nan_to_num(normal.fit(numbers[known]).transform(numbers)).clip(-3, 3)
        found["numbers"] = np.c_[scores, np.isnan(numbers)] / numbers.shape[1] ** 0.5
    if is_discrete.any():
        found["categories"] = sparse.csr_array(OneHotEncoder().fit_transform(rows.x[:, is_discrete]))
    dense = [each for each in blocks if isinstance(each, np.ndarray) and np.isfinite(each[known, 0]).any()]
    if codes := [_scaled(each, known) for each in dense]:
        found["codes"] = np.hstack(codes)
    if len(codes) > 1 and len({each.shape for each in codes}) == 1:
        found["mean code"] = np.sum(codes, axis=0) / len(codes) ** 0.5
    if texts := [each for each in blocks if sparse.issparse(each)]:
        found["texts"] = sparse.hstack(texts, format="csr")
    return {kind: each.astype(np.float32) for kind, each in found.items()}


def descend(loss: Callable[[Settings], float], start: Settings, step: float) -> Settings:
    """Multiply or divide each setting by `step` for as long as that clearly lowers the loss, in two sweeps."""
    known, best = functools.cache(lambda *items: loss(dict(items))), start
    for name in [*start, *start]:
        for factor in (step, 1 / step):
            while known(*(trial := best | {name: best[name] * factor}).items()) < 0.999 * known(
                *best.items()
            ):
                best = trial
    return best


def _distances(features: Features, rows: np.ndarray, others: np.ndarray) -> Features:
    return {
        kind: euclidean_distances(each[rows], each[others], squared=True) for kind, each in features.items()
    }


def _kernel(distances: Features, settings: Settings) -> np.ndarray:
    return np.asarray(np.exp(sum(-settings[kind] * each for kind, each in distances.items())))


def _coefficients(kernel: np.ndarray, target: np.ndarray, weight: np.ndarray, ridge: float) -> np.ndarray:
    """Solve for the rows' coefficients. This overwrites the kernel."""
    kernel[np.diag_indices(len(kernel))] += np.maximum(ridge * weight.mean() / weight, 0.01)  # above rounding
    factor = linalg.cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, target.astype(np.float32), check_finite=False))


def kernel_eta(split: SplitDataset, rows: Rows, family: Family) -> np.ndarray:
    """Return the machine's linear predictor [test rows, k], for a mean or for classes.

    The validation rows choose its settings, and turn a classifier's margins into probabilities.
    """
    weight, y, offset = rows.weight_or_ones, family.target(rows.y), rows.offset_or_zeros
    known, test = np.flatnonzero((split.sides != TEST) & (weight > 0)), np.flatnonzero(split.sides == TEST)
    shuffled = stream(0, "kernel machine").permutation(known)
    train, valid = (shuffled[split.sides[shuffled] == side][:_TUNING_ROWS] for side in (TRAIN, VALIDATION))
    target = np.eye(max(family.outputs, 2))[y.astype(int)] if family.is_classifier else (y - offset)[:, None]
    target = target - (mean := np.average(target[known], axis=0, weights=weight[known]))
    with threadpool_limits(1):
        features = features_by_kind(split.dataset.schema.columns, rows, known)
        within, across = _distances(features, train, train), _distances(features, valid, train)

        def margins(settings: Settings) -> np.ndarray:
            found = _coefficients(_kernel(within, settings), target[train], weight[train], settings["ridge"])
            return np.asarray(_kernel(across, settings) @ found)

        def loss(settings: Settings) -> float:
            return float(weight[valid] @ np.square(margins(settings) - target[valid]).sum(axis=1))

        best = descend(loss, dict.fromkeys(features, 0.1) | {"ridge": 0.3}, 2)
        kernel = np.empty((len(known), len(known)), np.float32)
        for part in slices(len(known), _BLOCK):
            kernel[part] = _kernel(_distances(features, known[part], known), best)
        found = _coefficients(kernel, target[known], weight[known], best["ridge"])
        parts = (_distances(features, test[part], known) for part in slices(len(test), _BLOCK))
        predicted = np.vstack([_kernel(each, best) @ found for each in parts])
        if not family.is_classifier:
            return np.asarray(predicted + mean + offset[test, None])
        # One row of each class at the centre lets it predict classes that the validation rows lack.
        count = len(mean)
        calibration = LogisticRegression(C=100, max_iter=1000).fit(
            np.r_[margins(best), np.zeros((count, count))],
            np.r_[y[valid], np.arange(count)],
            np.r_[weight[valid] / weight[valid].mean(), np.ones(count)],
        )
    return family.link.forward(calibration.predict_proba(predicted)[:, -family.outputs :])
