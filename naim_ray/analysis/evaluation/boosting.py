"""Gradient boosting on a fit's own inputs and split, which shows how much accuracy a readable model gives up."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from naim_ray.additive.families import Family
from naim_ray.additive.inputs import Dense
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.summaries import dense_summaries, leading_directions, sparse_score
from naim_ray.data.splits.assignment import TEST, TRAIN
from naim_ray.data.tables.columns import Column
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.randomness import stream

MOST_ROWS = 200_000
_MOST_LEVELS = 64  # a category with more levels is summarised by a ridge score
_MOST_TREES, _PATIENCE = 1000, 20
_ROWS_PER_LEAF = 400  # a tree has one leaf for this many rows, within `_LEAVES`
_LEAVES = (6, 31)


def _features(
    columns: Sequence[Column], assignment: np.ndarray, rows: Rows, fitted: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Return the features [n, m], and the indices of the categorical ones.

    A block, or a category of many levels, enters through summaries, which are learned from the rows `fitted`.
    """
    parts: list[np.ndarray] = []
    categories, wide = [], []
    for column, values in zip(columns, rows.x.T, strict=True):
        values = np.where(values < 0, np.nan, values) if column.is_discrete else values
        if len(column.levels) > _MOST_LEVELS:
            places = np.nan_to_num(values, nan=len(column.levels)).astype(np.int32)
            wide.append(
                sparse.csr_array((np.ones(len(places)), places, np.arange(len(places) + 1, dtype=np.int32)))
            )
        elif not np.isnan(values[assignment == TRAIN]).all():
            if column.is_discrete:
                categories.append(len(parts))
            parts.append(values)
    group = np.asarray(rows.group)[fitted]
    for codes in rows.codes.values():
        if isinstance(codes, Dense):
            parts += dense_summaries(codes, target, fitted, group)
        else:
            parts += leading_directions(codes, fitted)
            wide.append(codes)
    parts += [sparse_score(each, target, fitted, group) for each in wide]
    return np.column_stack([*parts, np.zeros(len(rows))]), categories


def _booster(family: Family, rows: int, categories: list[int]) -> HistGradientBoostingRegressor:
    settings = {
        "max_leaf_nodes": int(np.clip(rows // _ROWS_PER_LEAF, *_LEAVES)),
        "learning_rate": 0.07,
        "l2_regularization": 1.0,
        "max_features": 0.5,
        "categorical_features": categories or None,
        "max_iter": _MOST_TREES,
        "early_stopping": True,
        "n_iter_no_change": _PATIENCE,
        "random_state": 0,
    }
    if family.is_classifier:
        return HistGradientBoostingClassifier(loss=family.boosting_loss, **settings)
    return HistGradientBoostingRegressor(loss=family.boosting_loss, quantile=family.quantile, **settings)


def boosted_eta(split: SplitDataset, rows: Rows, family: Family) -> np.ndarray:
    """Return the boosted linear predictor [test rows, k].

    The validation rows set the number of trees, and then join the fit, as they do for the additive model.
    """
    weight = rows.weight_or_ones
    fitted = np.sort(
        stream(0, "boosting").permutation(np.flatnonzero((split.sides != TEST) & (weight > 0)))[:MOST_ROWS]
    )
    used = np.union1d(fitted, np.flatnonzero(split.sides == TEST))
    rows = rows if len(used) == len(rows) else rows.take(used)
    weight, assignment, fitted = weight[used], split.sides[used], np.searchsorted(used, fitted)
    y, offset = family.target(rows.y), rows.offset_or_zeros
    is_rate = not (family.is_location or family.is_classifier)
    if is_rate:  # an offset equals fitting the rate, weighted by its Fisher information
        y, weight = y / np.exp(offset), weight * np.exp(offset) ** (2 - family.power)
    elif not family.is_classifier:
        y = y - offset
    target = np.eye(family.outputs)[y.astype(int)] if family.outputs > 1 else y

    def weights(some: np.ndarray) -> np.ndarray | None:
        """Return None for equal weights, as binning by weighted quantiles takes longer than a small fit."""
        return None if (weight == 1).all() else weight[some]

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the model's own fit has already warned of constant or tiny inputs
        x, categories = _features(split.dataset.schema.columns, assignment, rows, fitted, target[fitted])
        x = np.c_[x, offset] if family.is_classifier else x
        train, valid = fitted[assignment[fitted] == TRAIN], fitted[assignment[fitted] != TRAIN]
        valid = valid[np.isin(y[valid], y[train])] if family.is_classifier else valid
        booster = _booster(family, len(fitted), categories)
        booster.fit(
            x[train],
            y[train],
            weights(train),
            X_val=x[valid],
            y_val=y[valid],
            sample_weight_val=weights(valid),
        )
        trees = max(1, round(np.argmax(booster.validation_score_) * len(fitted) / len(train)))
        booster.set_params(early_stopping=False, max_iter=trees).fit(x[fitted], y[fitted], weights(fitted))
        test = assignment == TEST
        if not family.is_classifier:
            predicted = booster.predict(x[test])
            return np.asarray((np.log(predicted) if is_rate else predicted) + offset[test])[:, None]
        probability = np.zeros((test.sum(), max(family.outputs, 2)))
        probability[:, booster.classes_.astype(int)] = booster.predict_proba(x[test])
    return family.link.forward(probability[:, -family.outputs :])
