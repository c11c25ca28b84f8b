"""The supervised direction of a code, which best predicts the outcome once the columns are partialled out."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.stats.grouping import paired_z
from naim_ray.stats.ridge import ridge_path, standardised

_PENALTIES = np.geomspace(1e-3, 1e3, 13)
"""The ridge penalties to try, in units of the mean eigenvalue."""


@dataclass(frozen=True)
class SupervisedDirection:
    by_fold: list[Candidate]
    """The direction as it is fitted without each fold, and last to all the training rows."""
    z: float
    """The z statistic, on held-out folds, of the test that the direction predicts the outcome."""
    gain: float
    """The fall in deviance that it gives on those folds."""


def supervised_direction(
    controls: PartiallingOut,
    photos: DistinctPhotos,
    codes: np.ndarray,
    train_masks: list[np.ndarray],
    train: np.ndarray,
) -> SupervisedDirection:
    """Fit a ridge regression on the codes [n, d] to each of the `train_masks`, and test it on the rest of `train`.

    Those tests choose the penalty. For a multiclass outcome, they also choose the class that the photos predict best.
    """
    x = controls.residualise(np.nan_to_num(codes - photos.codes.mean(axis=0)).astype(np.float32))
    scores, curvatures = np.zeros((2, len(x), len(controls.responses)), np.float32)
    for column, response in enumerate(controls.responses):
        derivatives = controls.fit(response, x[train, :0], train).derivatives
        scores[train, column] = derivatives.score[:, 0]
        curvatures[train, column] = derivatives.curvature
    weight = curvatures.sum(axis=1)
    whole, directions = x.T * weight @ x, []
    held_out = np.zeros((len(x), len(controls.responses) * len(_PENALTIES)))
    for rows in train_masks:
        rest = train & ~rows
        gram = (whole - x[rest].T * weight[rest] @ x[rest]).astype(float)
        path = ridge_path(gram, x[rows].T @ scores[rows], _PENALTIES * gram.diagonal().mean() + 1e-30)
        directions.append(np.moveaxis(path, 0, -1).reshape(len(gram), -1))
        held_out[rest] = x[rest] @ directions[-1]
    agreement = held_out * np.repeat(scores, len(_PENALTIES), axis=1)
    best = int(np.argmax(agreement.sum(axis=0) / np.sqrt(weight @ held_out**2 + 1e-30)))
    by_response = held_out[:, best % len(_PENALTIES) :: len(_PENALTIES)]
    totals = np.maximum((by_response * scores).sum(axis=0), 0)
    gain = float((totals**2 / ((curvatures * by_response**2).sum(axis=0) + 1e-30)).sum())
    weights = standardised(np.array([np.r_[each[:, best], 0] for each in directions]).T, photos.codes)
    z = paired_z(agreement[train, best], controls.group[train]) / controls.optimism**0.5
    return SupervisedDirection([Candidate(photos.term, each) for each in weights.T], z, gain)
