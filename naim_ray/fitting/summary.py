"""Summarise a fitted model on its training rows: importances, data density, and the columns' overlap with photos."""

from typing import Any

import numpy as np

from naim_ray.additive.inputs import present
from naim_ray.additive.lookup import MISSING
from naim_ray.additive.model import AdditiveModel
from naim_ray.fitting.components import Components
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.terms import recognised
from naim_ray.stats.ridge import ridge_path

_BINS = 40
_RIDGES = 10.0 ** np.arange(-5, 1.1, 0.5)  # times the strongest direction's sum of squares
_TAIL = 0.0025
"""The share of the rows that a chart may leave out at either end."""


def _histogram(values: np.ndarray) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    pad = 0.5 * max(abs(low), 1) if low == high else 0.0
    edges = np.unique(np.linspace(low - pad, high + pad, _BINS + 1))
    counts = np.histogram(known, edges)[0]
    bulk = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest").tolist() if len(known) else None
    return {
        "edges": edges.tolist(),
        "counts": counts.tolist(),
        "missing": len(values) - len(known),
        "bulk": bulk,
    }


def _products(
    data: FitData, components: Components, shapes: list[np.ndarray], rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return ZᵀZ, ZᵀS and the diagonal of SᵀS, for these rows' codes Z and their columns' `shapes` S."""
    size, width = len(components.spread), sum(each.shape[1] for each in shapes)
    gram, sums, squares = np.zeros((size, size)), np.zeros((size, width)), np.zeros(width)
    rows = rows[data.shard.holds(rows)]
    for own in filter(len, np.split(rows, np.searchsorted(rows, data.shard.cuts))):
        codes = components.values[own] * components.spread
        values = np.hstack([each[grid.nearest[own]] for each, grid in zip(shapes, data.grids, strict=True)])
        gram = gram + codes.T @ codes
        sums = sums + codes.T @ values
        squares = squares + np.square(values).sum(axis=0)
    return tuple(map(data.shard.sum, (gram, sums, squares)))


def _overlap(data: FitData, components: Components) -> dict[str, float]:
    """Return the share of each column's held-out variation that a ridge regression on the codes explains.

    A number counts by its rank, and a category by the indicators of its commonest levels.
    """
    train, valid = (np.flatnonzero((w > 0) & components.present)[:50_000] for w in (data.train, data.valid))
    if len(train) < 2 or len(valid) < 2 or not data.grids:
        return {}
    shapes = [
        grid.indicators(np.argsort(-grid.mass, kind="stable")[:8])
        if grid.is_discrete
        else grid.pad(grid.position[:, None])
        for grid in data.grids
    ]
    (train_gram, train_sums, _), (valid_gram, valid_sums, totals) = (
        _products(data, components, shapes, rows) for rows in (train, valid)
    )
    starts = np.cumsum([0, *(each.shape[1] for each in shapes[:-1])])
    coefs = ridge_path(train_gram, train_sums, (np.linalg.eigvalsh(train_gram)[-1] + 1e-9) * _RIDGES)
    explained = [
        np.add.reduceat((coef * (2 * valid_sums - valid_gram @ coef)).sum(axis=0), starts) for coef in coefs
    ]
    shares = np.max(explained, axis=0) / (np.add.reduceat(totals, starts) + 1e-300)
    return {
        name: float(max(0, s)) if grid.varies else 0.0
        for name, s, grid in zip(data.names, shares, data.grids, strict=True)
    }


def summarise(model: AdditiveModel, data: FitData) -> dict[str, Any]:
    rows, names, used = data.rows, model.term_names, data.final > 0
    variances, shard = np.zeros(len(names)), data.shard
    as_histograms = (term for term in model.terms if "histogram" in recognised(model, term).charts.values())
    block_of = {term.name: term.inputs[0].name for term in as_histograms}
    of_blocks = {name: np.empty_like(data.y[shard.rows]) for name in block_of}
    for span in shard.spans:
        effects = model.effects(rows.x[span], data.own_codes(span))
        variances += data.final[span] @ np.square(effects).sum(axis=2)
        for name, effect in of_blocks.items():
            effect[shard.local(span)] = effects[:, names.index(name), 0]
    variances, of_blocks = shard.sum(variances), {name: shard.whole(own) for name, own in of_blocks.items()}
    density = {}
    for name, grid, values in zip(data.names, data.grids, rows.x.T, strict=True):
        if name in names and grid.is_discrete:
            counts = np.bincount(grid.cell[used], minlength=grid.size)
            density[name] = {"counts": counts[:MISSING].tolist(), "missing": int(counts[MISSING])}
        elif name in names or data.columns[grid.source].coordinate:
            density[name] = _histogram(values[used].astype(np.float64)) | {
                "mass": grid.mass.round(7).tolist()
            }
    for name, effect in of_blocks.items():
        density[name] = _histogram(np.where(present(rows.codes[block_of[name]]), effect, np.nan)[used])
    overlaps = [_overlap(data, data.components[n]) for n, block in data.blocks.items() if block.is_photo]
    variances = variances if variances.any() else variances + 1
    inputs = {each.name for term in model.terms for each in term.inputs}
    return {
        "importance": dict(zip(names, (variances / variances.sum()).tolist(), strict=True)),
        "density": density,
        "pruned": [name for name in data.names if name not in inputs],
        "overlap": {
            name: max(each.get(name, 0) for each in overlaps) for found in overlaps for name in found
        },
    }
