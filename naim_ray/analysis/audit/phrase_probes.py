"""Linear probes that predict two phrases' SigLIP scores from a model's own code, so that audits need no SigLIP."""

import numpy as np

from naim_ray.analysis.audit.checked_gap import are_enough
from naim_ray.stats.ranking import RocCurve
from naim_ray.stats.ridge import CodeRidge

_CLEARLY_BETTER, _OF_USE = 0.05, 0.7  # in AUC


def phrase_probes(codes: np.ndarray, read: np.ndarray, similarity: np.ndarray) -> np.ndarray:
    """Return affine maps [d + 1, q, 2] from a code to two scores: the first phrase less the second, and the first.

    `similarity` [read photos, 2q] holds each attribute's two phrases in turn, for the photos at the indices `read`.
    """
    present, absent = similarity[:, ::2], similarity[:, 1::2]
    targets = np.stack([present - absent, present], axis=-1).reshape(len(read), -1)
    ridge = CodeRidge(codes[read])
    weights = ridge.weights(targets, ridge.best_penalties(targets))
    return np.reshape(weights / np.maximum((codes @ weights[:-1]).std(axis=0), 1e-30), (len(weights), -1, 2))


def better_probe(probes: np.ndarray, codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return one [d + 1] of an attribute's two probes: the difference, unless the checks clearly favour the other.

    SigLIP hardly reads a negation, so "without a hat" fits hats nearly as well as "with a hat", and cancels it.
    """
    if not are_enough(labels):
        return probes[:, 0]
    checked = ~np.isnan(labels)
    both, alone = (RocCurve(labels[checked] == 1, score).area for score in (codes[checked] @ probes[:-1]).T)
    return probes[:, int(alone > max(both + _CLEARLY_BETTER, _OF_USE))]
