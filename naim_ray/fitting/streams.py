"""The fit's random streams, one for each purpose.

NumPy pads a seed with zeros, so `default_rng([seed, 0])` is the `default_rng(seed)` that a user may have drawn
the data from. No purpose is 0.
"""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    """The purposes of the streams. Checkpoints resume on these streams, so the numbers must never change."""

    NETWORKS = 1
    PURSUIT = 2
    EPOCH = 3
    HOLD_OUT = 4
    PROBES = 5
    RESCALING = 6
    GAIN = 7
    NOISE = 8
    CODE_NETWORKS = 9
    CURVATURE = 10
    CROSS_FIT = 11
    DRIFT = 12
    OVERLAP = 13


def stream(seed: int, purpose: Purpose, *step: int) -> np.random.Generator:
    return np.random.default_rng([seed, purpose.value, *step])
