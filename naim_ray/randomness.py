"""Random streams that are keyed by their purpose."""

import zlib

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Return the random stream for a purpose. `default_rng(seed)` could repeat a column that the user simulated."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()),)))
