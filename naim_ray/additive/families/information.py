"""What it costs a regression that the family's own parameters are estimated too, as an ordinal model's cuts are."""

from dataclasses import dataclass

import numpy as np

from naim_ray.additive.families.base import Family

_STEP = 1e-5
_LEAST_INFORMATION = 1e-3
"""A parameter with less, such as the size of counts that are not overdispersed, is taken as known."""


@dataclass(frozen=True)
class ParameterInformation:
    """Derivatives of the weighted log likelihood by the logarithms of the p parameters that the rows determine."""

    is_free: np.ndarray
    """A mask of those among all the parameters."""
    scores: np.ndarray
    """[n, p]: the first derivatives."""
    cross: np.ndarray
    """[n, p]: minus the second derivatives by a parameter and by the row's η."""
    own: np.ndarray
    """[p, p]: minus the second derivatives by two parameters, summed over the rows."""

    @classmethod
    def at(cls, family: Family, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> "ParameterInformation":
        logs, scores = np.log(list(family.parameters.values())), family.parameter_scores(y, eta)
        cross = (family.parameter_scores(y, eta - _STEP) - family.parameter_scores(y, eta + _STEP)) / (
            2 * _STEP
        )
        own = np.zeros((len(logs), len(logs)))
        for at, step in enumerate(_STEP * np.eye(len(logs))):
            below, above = (family.at_logs(logs + each).parameter_scores(y, eta) for each in (-step, step))
            own[at] = weight @ (below - above) / (2 * _STEP)
        free = own.diagonal() > _LEAST_INFORMATION
        return cls(free, (scores.T * weight).T[:, free], (cross.T * weight).T[:, free], own[free][:, free])


def scale_variance(family: Family, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> float:
    """Return the variance that estimating the parameters adds to a factor on all the effects in `eta` [n, 1]."""
    if not family.parameters:
        return 0.0
    information, design = ParameterInformation.at(family, y, eta, weight), np.c_[eta, np.ones(len(y))]
    known, cross = (
        (design.T * family.derivatives(y, eta, weight).curvature) @ design,
        design.T @ information.cross,
    )
    joint = np.block([[known, cross], [cross.T, information.own]])
    return max(float(np.linalg.pinv(joint)[0, 0] - np.linalg.pinv(known)[0, 0]), 0.0)
