"""What the training rows show of a fitted model: importances, data density, and overlap with the image."""

from typing import Any

import numpy as np

from naim_ray.additive.inputs import present, take
from naim_ray.additive.lookup import MISSING
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import slices
from naim_ray.fitting.components import Components
from naim_ray.fitting.fit_data import FitData

_BINS = 40
_TAIL = 0.0025
"""The share of the rows that a chart may leave out at either end."""


def _histogram(values: np.ndarray) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
    pad = 0.5 * (low == high) * max(abs(low), 1)
    edges = np.unique(np.linspace(low - pad, high + pad, _BINS + 1))
    counts = np.histogram(known, edges)[0]
    bulk = np.quantile(known, [_TAIL, 1 - _TAIL], method="nearest").tolist() if len(known) else None
    return {
        "edges": edges.tolist(),
        "counts": counts.tolist(),
        "missing": len(values) - len(known),
        "bulk": bulk,
    }


def _overlap(data: FitData, components: Components) -> dict[str, float]:
    """For each column, the share of its held-out variation that a ridge regression on the codes explains.

    A number counts by its rank, and a category by the indicators of its commonest levels.
    """
    train, held = (np.flatnonzero((w > 0) & components.present)[:50_000] for w in (data.train, data.valid))
    if len(train) < 2 or len(held) < 2:
        return {}
    seen, unseen = (components.values[rows] * components.spread.astype(np.float32) for rows in (train, held))
    strengths, vectors = np.linalg.eigh((seen.T @ seen).astype(np.float64))
    unseen = unseen @ vectors
    shares = {}
    for name, grid in zip(data.names, data.grids, strict=True):
        if grid.is_discrete:
            shapes = grid.indicators(np.argsort(-grid.mass, kind="stable")[:8])
        else:
            shapes = grid.pad(grid.position[:, None])
        sums = vectors.T @ (seen.T @ shapes[grid.nearest[train]].astype(np.float32))
        truth = shapes[grid.nearest[held]]
        ridges = (strengths[-1] + 1e-9) * 10.0 ** np.arange(-5, 1.1, 0.5)
        error = min(np.square(truth - unseen @ (sums / (strengths + r)[:, None])).sum() for r in ridges)
        total = np.square(truth).sum()
        shares[name] = float(max(0, 1 - error / total)) if total > 0 and grid.varies else 0.0
    return shares


def summarise(model: AdditiveModel, data: FitData) -> dict[str, Any]:
    rows, names, used = data.rows, model.term_names, data.final > 0
    variances, texts = np.zeros(len(names)), {pair.name: pair.block for pair in model.text_pairs}
    of_blocks = {name: np.empty(len(rows)) for name in (*model.blocks, *texts)}
    for block in slices(len(rows)):
        effects = model.effects(rows.x[block], take(rows.codes, block))
        variances += data.final[block] @ np.square(effects).sum(axis=2)
        for name, effect in of_blocks.items():
            effect[block] = effects[:, names.index(name), 0]
    density = {}
    for name, grid, values in zip(data.names, data.grids, rows.x.T, strict=True):
        if name in names and grid.is_discrete:
            counts = np.bincount(grid.cell[used], minlength=grid.size)
            density[name] = {"counts": counts[:MISSING].tolist(), "missing": int(counts[MISSING])}
        elif name in names:
            density[name] = _histogram(values[used].astype(np.float64)) | {
                "mass": grid.mass.round(7).tolist()
            }
    for name, effect in of_blocks.items():
        density[name] = _histogram(np.where(present(rows.codes[texts.get(name, name)]), effect, np.nan)[used])
    overlaps = [_overlap(data, data.components[n]) for n, block in data.blocks.items() if block.is_photo]
    variances = variances if variances.any() else variances + 1
    return {
        "importance": dict(zip(names, (variances / variances.sum()).tolist(), strict=True)),
        "density": density,
        "pruned": [name for name in data.names if name not in names],
        "overlap": {
            name: max(each.get(name, 0) for each in overlaps) for found in overlaps for name in found
        },
    }
