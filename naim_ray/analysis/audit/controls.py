"""The attributes' own part of the outcome. A remedy's fit takes it as an offset, and its predictions leave it out.

Without the offset, that part would be noise that drowns the photos' other signals, and a flexible term would try to
rebuild the attributes from whatever the erasure left.
"""

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.probes import fit_probes
from naim_ray.analysis.audit.remedy import Labelled
from naim_ray.bundle.model import Model
from naim_ray.randomness import stream
from naim_ray.stats.glm import Glm


def guessed_labels(codes: np.ndarray, known: Labelled, seed: int) -> np.ndarray:
    """Predict the labels [n, q] with linear probes, within the labels' range. A row with no photo gets the mean."""
    centre, mean = known.codes.mean(axis=0, dtype=float), known.labels.mean(axis=0)
    groups = np.unique(known.groups, return_inverse=True)[1]
    weights = fit_probes(known.codes - centre, known.labels - mean, groups, stream(seed, "controls")).weights
    guessed = mean + np.nan_to_num((codes - centre) @ weights)
    return np.asarray(guessed.clip(known.labels.min(axis=0), known.labels.max(axis=0)))


def control_for(model: Model, rows: Rows, labels: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    """Return the offset [n], fitted to the rows in the mask `known`. A multiclass model takes none."""
    if model.outputs:
        return None
    family, weight = model.additive.family, rows.weight_or_ones
    eta = (model.linear_predictor(rows.x, None, rows.offset) + model.other_blocks(rows.x, rows.codes))[:, 0]
    centred, y = labels - np.average(labels[known], axis=0, weights=weight[known]), family.target(rows.y)
    if family.is_location:
        root = np.sqrt(weight[known])
        coefficients = np.linalg.lstsq(centred[known] * root[:, None], (y - eta)[known] * root)[0]
        return np.asarray(centred @ coefficients)
    fitted = Glm(family, centred[known], y[known], eta[known], weight[known])
    return np.asarray(
        fitted.linear_predictor(centred, 0 * eta) - fitted.linear_predictor(0 * centred, 0 * eta)
    )[:, 0]
