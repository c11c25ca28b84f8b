"""Remove attributes from the photos' codes.

The least-squares erasure (LEACE, Belrose et al. 2023) leaves no linear trace of them, and costs one dimension for each.
A thorough erasure goes further: a small network tries to predict them, and the directions that it relies on are removed
too, until it fails. That also destroys much else.

The network first sees only the leading principal components, where it finds clusters that the other components would
drown. It then sees the whole code.
"""

import warnings
from typing import Any

import numpy as np
from scipy.linalg import null_space

from naim_ray.bundle.eraser import Eraser
from naim_ray.randomness import stream

_LEADING = 32
_ROUNDS = {_LEADING: 400, None: 24}
"""The most rounds of erasing, by the number of components that the network sees; None is all."""
_ENOUGH = 0.02
"""Erasing ends when the network explains no more than this share of any attribute, on held-out groups."""
_FLOOR = 1e-6
"""Directions with less than this share of the largest variance are noise, and are removed."""


def _network(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    epochs = int(np.clip(200_000 // len(inputs), 15, 300))
    network = MLPRegressor(
        hidden_layer_sizes=(64,), alpha=0.3, learning_rate_init=3e-3, max_iter=epochs, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(inputs, labels.squeeze().astype(np.float32))


def _explained(network: Any, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the squared correlations [q] of labels and predictions. Unlike R², they forgive a wrong scale."""
    guesses = network.predict(inputs).reshape(labels.shape)
    a, b = labels - labels.mean(axis=0), guesses - guesses.mean(axis=0)
    variances = np.maximum((a * a).sum(axis=0) * (b * b).sum(axis=0), 1e-30)
    return np.asarray(np.maximum((a * b).sum(axis=0), 0) ** 2 / variances)


def _whitening(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean [d], the map [d, k] to coordinates of unit variance, and the map [k, d] back."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(codes, rowvar=False)))
    kept = values > max(_FLOOR * values[-1], 1e-20)
    if len(codes) <= codes.shape[1]:  # the whole span of so few codes would tell which photos they are
        kept[: -max(len(codes) // 4, 1)] = False
    scale = np.sqrt(values[kept])
    return codes.mean(axis=0, dtype=float), vectors[:, kept] / scale, (vectors[:, kept] * scale).T


def _standardised(labels: np.ndarray) -> np.ndarray:
    return np.asarray((labels - labels.mean(axis=0)) / np.maximum(labels.std(axis=0), 1e-30))


def nonlinear_probe(
    known: tuple[np.ndarray, np.ndarray], fresh: tuple[np.ndarray, np.ndarray], seed: int
) -> np.ndarray:
    """Fit a network to the `known` codes and labels, and return the share [q] of each `fresh` label it explains."""
    mean, whiten, _ = _whitening(known[0])
    if not whiten.size:
        return np.zeros(known[1].shape[1])
    found = []
    for view in {min(width or len(whiten.T), len(whiten.T)) for width in _ROUNDS}:
        inputs = [((codes - mean) @ whiten[:, -view:]).astype(np.float32) for codes, _ in (known, fresh)]
        found.append(_explained(_network(inputs[0], _standardised(known[1]), seed), inputs[1], fresh[1]))
    return np.asarray(np.max(found, axis=0))


def _relied_on(network: Any, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return the directions [k, r] that hold most of the variance of the network's gradients."""
    (first, second), active = network.coefs_, inputs @ network.coefs_[0] + network.intercepts_[0] > 0
    gradients = np.vstack([(active * second[:, output]) @ first.T for output in outputs])
    values, vectors = np.linalg.eigh(gradients.T @ gradients)
    count = np.searchsorted(np.cumsum(values[::-1]), 0.7 * values.sum()) + 1
    return np.asarray(vectors[:, ::-1][:, :count])


def _eraser(mean: np.ndarray, whiten: np.ndarray, unwhiten: np.ndarray, kept: np.ndarray) -> Eraser:
    """Return the eraser that keeps only the directions `kept` [k, m] of the whitened code."""
    left, values, right = np.linalg.svd(np.eye(len(mean)) - whiten @ kept @ kept.T @ unwhiten)
    rank = len(mean) - kept.shape[1]
    return Eraser(mean, left[:, :rank] * values[:rank], right[:rank])


def linear_eraser(codes: np.ndarray, labels: np.ndarray) -> Eraser:
    """Return the least-squares eraser for codes [m, d] and labels [m, q], none of which may be missing."""
    mean, whiten, unwhiten = _whitening(codes)
    return _eraser(mean, whiten, unwhiten, null_space(_standardised(labels).T @ ((codes - mean) @ whiten)))


def fit_eraser(codes: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int = 0) -> Eraser:
    """Return the thorough eraser. A quarter of the groups is held out to judge each round's network."""
    numbered = np.unique(groups, return_inverse=True)[1]
    held = stream(seed, "erasure").permutation(numbered.max() + 1)[numbered] % 4 == 0
    # The held-out rows join the linear erasure only at the end. If they were part of it earlier, their covariance
    # with the labels would be forced to cancel that of the training rows, which would hide what is left.
    mean, whiten, unwhiten = _whitening(codes[~held])
    white, labels = (codes - mean) @ whiten, _standardised(labels)
    kept = null_space(labels[~held].T @ white[~held])
    rounds, failed = dict(_ROUNDS), set[int | None]()
    while kept.size and (widths := [each for each in rounds if rounds[each] and each not in failed]):
        width = widths[0]
        rounds[width] -= 1
        raw = kept.T @ unwhiten
        view = np.linalg.eigh(raw @ raw.T)[1][:, ::-1][:, :width]
        inputs = (white @ (kept @ view)).astype(np.float32)
        network = _network(inputs[~held], labels[~held], seed + sum(rounds.values()))
        found = _explained(network, inputs[held], labels[held]) > max(_ENOUGH, 4 / held.sum())
        if found.any():
            kept = kept @ null_space((view @ _relied_on(network, inputs[:4000], np.flatnonzero(found))).T)
        failed = set() if found.any() else failed | {width}
    kept = kept @ null_space(labels.T @ white @ kept) if kept.size else kept
    return _eraser(mean, whiten, unwhiten, kept)
