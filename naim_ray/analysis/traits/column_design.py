"""The regressors that stand for a row's columns and texts when a photo's score is partialled out on them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from sklearn.utils.extmath import randomized_svd

from naim_ray.additive.lookup import Axis
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows

_MOST_COLUMNS, _MOST_PAIRS, _MOST_TOPICS = 60, 6, 100
_MOST_SPLINES, _MOST_PRODUCTS = 20, 900
_ROWS_A_CURVE_SPLINE, _ROWS_A_PRODUCT, _ROWS_A_TOPIC = 8, 4, 10
_COMMON = 10  # rows, below which the levels of a category without an effect are pooled


def splines(values: np.ndarray, count: int) -> np.ndarray:
    """Return `count` B-splines on the values' quantiles, or one straight line, and a flag for the missing ones."""
    missing = np.isnan(values)
    filled = np.where(missing, 0 if missing.all() else np.nanmedian(values), values)
    degree = 3 if count > 4 else 1
    knots = np.unique(np.quantile(filled, np.linspace(0, 1, max(count - degree + 1, 2))))
    if len(knots) < 2:
        return missing[:, None] * 1.0
    basis = SplineTransformer(degree=degree, knots=knots[:, None]).fit_transform(filled[:, None])
    return np.c_[basis, missing] if missing.any() else np.asarray(basis)


def _levels(values: np.ndarray, fewest: int | None = None) -> sparse.csr_array:
    """Return one indicator for each level. Levels with fewer than `fewest` rows share one."""
    return sparse.csr_array(OneHotEncoder(min_frequency=fewest).fit_transform(values[:, None]))


def _products(x: np.ndarray, axes: Sequence[Axis], budget: float) -> sparse.csr_array:
    """Return a pair's tensor product basis, with about `budget` columns."""
    levels = {axis.source: _levels(axis.locate(x[:, axis.source])[0]) for axis in axes if axis.is_discrete}
    room = budget / np.prod([each.shape[1] for each in levels.values()])
    count = int(room ** (1 / max(len(axes) - len(levels), 1)))
    first, second = (
        levels[a.source] if a.is_discrete else sparse.csr_array(splines(x[:, a.source], count)) for a in axes
    )
    a, b = np.indices((first.shape[1], second.shape[1])).reshape(2, -1)
    return sparse.csr_array(first.tocsc()[:, a] * second.tocsc()[:, b])


def column_design(rows: Rows, baselines: Sequence[AdditiveModel]) -> sparse.csr_array:
    """Return a basis that is finer than the terms of the `baselines`, which are fits without the photos.

    Each level of a category that they use has its own column. The inputs that they pruned get a coarser basis.
    """
    importance: dict[str, float] = {}
    for name, share in (each for baseline in baselines for each in baseline.summary["importance"].items()):
        importance[name] = importance.get(name, 0) + share
    x, columns = rows.x.astype(np.float64), baselines[-1].columns[: rows.x.shape[1]]
    order = sorted(range(len(columns)), key=lambda source: -importance.get(columns[source].name, -1))
    used = max(sum(column.name in importance for column in columns), 1)
    count = int(np.clip(len(x) / _ROWS_A_CURVE_SPLINE / used, 2, _MOST_SPLINES))
    parts = [np.ones((len(x), 1))]
    for source in order[: max(min(_MOST_COLUMNS, len(x) // 4), 1)]:
        has_effect = columns[source].name in importance
        parts.append(
            _levels(x[:, source], None if has_effect else _COMMON)
            if columns[source].is_discrete
            else splines(x[:, source], count if has_effect else 2)
        )
    pairs = {table.name: table.axes for each in baselines for table in each.column_pairs}
    names = sorted(pairs, key=lambda name: -importance[name])[:_MOST_PAIRS]
    budget = min(len(x) / _ROWS_A_PRODUCT, _MOST_PRODUCTS) / (sum(importance[name] for name in names) or 1)
    parts += [_products(x, pairs[name], budget * importance[name]) for name in names]
    return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")


def topics(rows: Rows, blocks: Sequence[str]) -> np.ndarray:
    """Return the leading directions [n, m] of the texts and the user's own codes."""
    parts = [np.zeros((len(rows), 0))]
    for codes in (rows.codes[name] for name in blocks):
        if isinstance(codes, np.ndarray):
            codes = np.nan_to_num(codes - np.nanmean(codes, axis=0))
        count = int(np.clip(len(rows) // _ROWS_A_TOPIC, 1, _MOST_TOPICS))
        parts.append(randomized_svd(codes, count, random_state=0)[0] * len(rows) ** 0.5)
    return np.hstack(parts)
