"""Linear probes of attributes, judged on groups that they were not fitted on."""

from dataclasses import dataclass

import numpy as np

from naim_ray.stats.ridge import ridge_path

FOLDS = 5
_PENALTIES = np.logspace(-7, 1, 17)
"""The ridge penalties to try, in units of the codes' mean variance."""
_LEAST_CORRELATION = 0.2


@dataclass(frozen=True)
class Probes:
    weights: np.ndarray
    """[d, q]: the mean of the folds' ridge regressions, on centred codes."""
    held_out: np.ndarray
    """[m, q]: each row's scores from the fold that did not see its group."""
    penalties: np.ndarray
    """[q]: the chosen ridge penalties, per row."""


def fit_probes(codes: np.ndarray, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Probes:
    """Fit cross-validated ridge probes to centred `codes` [m, d] and `labels` [m, q]. `groups` count from 0."""
    fold_of = rng.permutation(groups.max() + 1)[groups] % FOLDS
    gram, cross = codes.T @ codes, codes.T @ labels
    penalties = _PENALTIES * max(np.trace(gram) / codes.size, 1e-30)
    weights, scores = [], np.empty((len(penalties), *labels.shape))
    for fold in range(FOLDS):
        out = fold_of == fold
        own_gram, own_cross = codes[out].T @ codes[out], codes[out].T @ labels[out]
        weights.append(ridge_path(gram - own_gram, cross - own_cross, penalties * (~out).sum()))
        scores[:, out] = codes[out] @ weights[-1]
    best, each = ((scores - labels) ** 2).sum(axis=1).argmin(axis=0), np.arange(labels.shape[1])
    return Probes(np.mean(weights, axis=0)[best, :, each].T, scores[best, :, each].T, penalties[best])


def resampled_weights(
    probes: Probes, codes: np.ndarray, labels: np.ndarray, resamples: np.ndarray
) -> np.ndarray:
    """Return the probes' weights [r, d, q] under each resample's row weights [r, m], by one Newton step."""
    residuals = labels - probes.held_out
    gradients = np.stack([codes.T @ (residuals * (w - 1)[:, None]).astype(codes.dtype) for w in resamples])
    steps = ridge_path((codes.T @ codes).astype(float), gradients, probes.penalties[None] * len(codes))
    return np.asarray(probes.weights + steps)


def balanced_accuracy(scores: np.ndarray, present: np.ndarray) -> float:
    """Return the balanced accuracy at the threshold midway between the classes' mean scores."""
    called = scores > (scores[present].mean() + scores[~present].mean()) / 2
    return float((called[present].mean() + (~called[~present]).mean()) / 2)


def detected(scores: np.ndarray, labels: np.ndarray, groups: int) -> np.ndarray:
    """Return whether the code shows each attribute itself [q], and not merely others that come with it.

    The test is the partial correlation of the label and its held-out score, given the other labels.
    """
    found = []
    for index in range(labels.shape[1]):
        others, pair = np.delete(labels, index, axis=1), np.column_stack([labels[:, index], scores[:, index]])
        label, score = (pair - others @ np.linalg.lstsq(others, pair)[0]).T
        correlation = label @ score / max(np.linalg.norm(label) * np.linalg.norm(score), 1e-30)
        found.append(correlation > max(_LEAST_CORRELATION, 3 / np.sqrt(groups)))
    return np.array(found)
