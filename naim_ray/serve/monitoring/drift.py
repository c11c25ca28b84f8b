"""Measuring how far recent requests lie from the training rows."""

from collections import deque

import numpy as np

from naim_ray.bundle.model import Model

WINDOW, FEWEST, BINS = 2000, 200, 10
Sample = tuple[np.ndarray, dict[str, np.ndarray]]
"""One row's features [columns] and each photo column's code [d]."""


def _distance(trained: np.ndarray, missing: float, cells: np.ndarray) -> float:
    """Return the total variation distance between the training counts `trained` and the recent `cells`.

    `cells` index `trained`. The next index means missing, and the one after it outside the training range. The training
    cells are merged into `BINS` of similar mass, to reduce noise.
    """
    before = (np.cumsum(trained) - trained) / max(trained.sum(), 1)
    bins = np.r_[np.minimum(before * BINS, BINS - 1).astype(int), BINS, BINS + 1]
    expected = np.bincount(bins, np.r_[trained, missing, 0])
    seen = np.bincount(bins[cells], minlength=BINS + 2)
    return float(np.abs(expected / expected.sum() - seen / seen.sum()).sum() / 2)


def _numeric(density: dict, values: np.ndarray) -> float:
    edges, count = np.array(density["edges"]), len(density["counts"])
    cells = np.minimum(np.searchsorted(edges, values, side="right") - 1, count - 1)
    cells[(values < edges[0]) | (values > edges[-1])] = count + 1
    cells[np.isnan(values)] = count
    return _distance(np.array(density["counts"]), density["missing"], cells)


class Drift:
    """The last `WINDOW` sampled rows of the served model, which are kept in memory only."""

    def __init__(self) -> None:
        self.model_id = ""
        self._rows: deque[Sample] = deque(maxlen=WINDOW)

    def add(self, model_id: str, sample: Sample) -> None:
        if model_id != self.model_id:
            self.model_id, self._rows = model_id, deque(maxlen=WINDOW)
        self._rows.append(sample)

    def measure(self, model: Model) -> tuple[dict[str, float], float | None]:
        """Return the distance, from 0 to 1, of each column that the model uses, and the share of unfamiliar images."""
        rows = list(self._rows)
        if len(rows) < FEWEST or model.id != self.model_id:
            return {}, None
        x, densities, distances = np.stack([row for row, _ in rows]), model.additive.summary["density"], {}
        for table in model.additive.column_tables:
            axis, density = table.axes[0], densities[table.name]
            if axis.is_discrete:
                cells = axis.locate(x[:, axis.source])[0]
                distances[table.name] = _distance(np.array(density["counts"]), density["missing"], cells)
            else:
                distances[table.name] = _numeric(density, x[:, axis.source])
        far = []
        for name, reference in model.references.items():
            codes = np.array([own[name] for _, own in rows if not np.isnan(own[name][0])])
            if len(codes) >= FEWEST:
                effects = model.additive.block_effect(model.apply_eraser({name: codes}))[:, 0]
                distances[name] = _numeric(densities[name] | {"missing": 0}, effects)
                far.append(reference.far(codes))
        return distances, float(np.concatenate(far).mean()) if far else None
