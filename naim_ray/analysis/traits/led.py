"""The direction of a code that best predicts what the columns leave of the outcome."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate
from naim_ray.analysis.traits.held_still import HeldStill
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.ridge import standardised
from naim_ray.stats.grouping import paired_z
from naim_ray.stats.ridge import ridge_path

_PENALTIES = np.geomspace(1e-3, 1e3, 13)
"""In units of the mean eigenvalue."""


@dataclass(frozen=True)
class OutcomeLed:
    by_fold: list[Candidate]
    """Each from the rows that the fold's selection may see."""
    z: float
    """The evidence, on the folds' own rows, that it predicts anything."""


def outcome_led(
    held: HeldStill, photos: DistinctPhotos, codes: np.ndarray, seen: list[np.ndarray], known: np.ndarray
) -> OutcomeLed:
    """A ridge regression on each mask of `seen`, judged on the rest of `known`. Of classes, the clearest."""
    x = held.beyond(np.nan_to_num(codes - photos.codes.mean(axis=0)).astype(np.float32))
    scores, weight = np.zeros((len(x), len(held.views)), np.float32), np.zeros(len(x), np.float32)
    for column, view in enumerate(held.views):
        slope = held.fit(view, x[known, :0], known).derivatives
        scores[known, column] = slope.score[:, 0]
        weight[known] += slope.curvature
    whole, directions = x.T * weight @ x, []
    unseen = np.zeros((len(x), len(held.views) * len(_PENALTIES)))
    for rows in seen:
        rest = known & ~rows
        gram = (whole - x[rest].T * weight[rest] @ x[rest]).astype(float)
        path = ridge_path(gram, x[rows].T @ scores[rows], _PENALTIES * gram.diagonal().mean() + 1e-30)
        directions.append(np.moveaxis(path, 0, -1).reshape(len(gram), -1))
        unseen[rest] = x[rest] @ directions[-1]
    agreement = unseen * np.repeat(scores, len(_PENALTIES), axis=1)
    best = int(np.argmax(agreement.sum(axis=0) / np.sqrt(weight @ unseen**2 + 1e-30)))
    weights = standardised(np.array([np.r_[each[:, best], 0] for each in directions]).T, photos.codes)
    z = paired_z(agreement[known, best], held.group[known]) / held.optimism**0.5
    return OutcomeLed([Candidate(photos.term, each) for each in weights.T], z)
