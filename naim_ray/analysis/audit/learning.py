"""Learning attributes' directions from labelled codes, with bootstrap replicates and placebos of each."""

import warnings
from collections.abc import Mapping
from itertools import compress

import numpy as np

from naim_ray.analysis.audit.directions import AttributeProbe, Directions
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.probes import FOLDS, balanced_accuracy, fit_probes, resampled_weights
from naim_ray.analysis.audit.sketches import sketch
from naim_ray.analysis.audit.word_rows import WordRows, detected_attributes
from naim_ray.errors import InputError
from naim_ray.randomness import stream

REPLICATES, PLACEBOS = 100, 20
LEAST_GROUPS, LEAST_IN_CLASS = 4 * FOLDS, 5


def check_labels(attributes: list[Attribute], labels: np.ndarray, groups: int) -> None:
    """Refuse labels [m, q] from which no direction can be learned. None of them may be missing."""
    if groups < LEAST_GROUPS:
        raise InputError(
            f"Directions need {LEAST_GROUPS} or more groups with every label, but there are {groups}."
        )
    for index, (attribute, values) in enumerate(zip(attributes, labels.T, strict=True)):
        rarer = min(values.sum(), len(values) - values.sum()) if attribute.kind == "binary" else len(values)
        if rarer < LEAST_IN_CLASS or not values.std():
            raise InputError(
                f'"{attribute.name}" hardly varies: it needs {LEAST_IN_CLASS} or more rows on each side.'
            )
        so_far = labels[:, : index + 1]
        if np.linalg.matrix_rank((so_far - so_far.mean(axis=0)) / so_far.std(axis=0), rtol=1e-6) <= index:
            raise InputError(
                f'"{attribute.name}" follows from the attributes before it, so it cannot move while they stay '
                "put. Leave one of them out."
            )


def _calibrate(
    codes: np.ndarray, labels: np.ndarray, scores: np.ndarray, by_words: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the calibration C [q, q], the matrix that scales directions [q, q], and the directions D [q, d].

    With held-out scores s, the calibrated probes p = sC are the regression of the labels a on s.
    D = Cov(p)⁻¹ Cov(a, z) then moves its own attribute's probe by 1 and every other's by 0.

    For an attribute `by_words`, p takes the place of a in that covariance. A model may read the attribute
    better than the phrases do, and would then respond to Cov(a, z) by more than its worth.
    """
    share = weight / weight.sum()
    weighted, centred = (labels - share @ labels).T * share, scores - share @ scores
    calibration = np.linalg.solve((centred.T * share) @ centred, (weighted @ scores).T)
    scale = np.linalg.inv(weighted @ scores @ calibration)
    weighted[by_words] = (centred @ calibration[:, by_words]).T * share
    return calibration, scale, scale @ (weighted.astype(codes.dtype) @ codes)


def _normal(
    codes: np.ndarray, label: np.ndarray, binary: bool, penalty: float, changes: np.ndarray
) -> np.ndarray:
    """Return the paper's direction [1 + REPLICATES + PLACEBOS, d]: the unit normal of a linear classifier.

    `changes` [REPLICATES + PLACEBOS, m] holds each replicate's row weights less one, then each placebo's
    centred labels. Either changes the normal by one Newton step.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    spread = max(float(np.sqrt(np.mean(codes**2))), 1e-30)
    scaled, ridge = codes / spread, max(penalty * len(codes) / spread**2, 1.0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LogisticRegression(C=4 / ridge, max_iter=200) if binary else Ridge(ridge)
        fitted.fit(scaled, label)
    mean = fitted.predict_proba(scaled)[:, 1] if binary else fitted.predict(scaled)
    curvature = (mean * (1 - mean) if binary else np.ones(len(mean))).astype(np.float32)
    centred = scaled - curvature @ scaled / curvature.sum()
    hessian = (centred.T * curvature) @ centred + ridge / (4 if binary else 1) * np.eye(codes.shape[1])
    gradients = np.vstack([changes[:REPLICATES] * (label - mean), changes[REPLICATES:]]).astype(np.float32)
    steps = np.linalg.solve(hessian, (gradients @ centred).T).T
    normal = fitted.coef_.ravel()
    normals = np.vstack([normal, normal + steps[:REPLICATES], steps[REPLICATES:]])
    return np.asarray(normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30))


def _shuffles(groups: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return permutations of the rows that give whole groups the labels of other groups."""
    in_order = np.argsort(np.argsort(groups, kind="stable"))
    return [
        np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")[in_order]
        for _ in range(PLACEBOS)
    ]


def learn_directions(
    codes: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    attributes: list[Attribute],
    encoder_id: str,
    seed: int = 0,
    words: Mapping[int, WordRows] | None = None,
) -> Directions:
    """Learn directions from codes [m, d] and labels [m, q]. Rows of one group share a fold and a resample.

    No label may be missing. The columns at the indices of `words` are not read, as those attributes come from phrases.
    """
    rng, groups = stream(seed, "directions"), np.unique(groups, return_inverse=True)[1]
    count = int(groups.max()) + 1
    words, labels = words or {}, labels.copy()
    by_words = np.isin(np.arange(len(attributes)), list(words))
    check_labels(list(compress(attributes, ~by_words)), labels[:, ~by_words], count)
    for index, own in words.items():
        labels[:, index] = own.surrogate_labels(codes, groups)
    code_mean, label_mean = codes.mean(axis=0, dtype=float), labels.mean(axis=0)
    z, a = (codes - code_mean).astype(np.float32), labels - label_mean
    probes = fit_probes(z.astype(float), a, groups, rng)
    for index, own in words.items():
        probes.weights[:, index] = own.described.probe[:-1]
        probes.held_out[:, index] = z @ own.described.probe[:-1]
    detected = detected_attributes(probes.held_out, labels, groups, words)
    # Unlike the ordinary bootstrap, the Bayesian one never leaves a class empty.
    resamples = rng.exponential(size=(REPLICATES, count))[:, groups]
    shuffles = _shuffles(groups, rng)

    q, d = labels.shape[1], codes.shape[1]
    calibrated, probe = np.zeros((1 + REPLICATES + PLACEBOS, q, d)), np.zeros((1 + REPLICATES, d, q))
    recalibrations = np.tile(np.eye(q), (REPLICATES, 1, 1))
    if detected.any():
        known = z, a[:, detected], probes.held_out[:, detected], by_words[detected]
        calibration, scale, calibrated[0, detected] = _calibrate(*known, np.ones(len(z)))
        probe[0][:, detected] = probes.weights[:, detected] @ calibration
        weights = np.where(by_words, probes.weights, resampled_weights(probes, z, a, resamples))
        moved = np.where(by_words[detected], probes.held_out[:, detected] @ calibration, a[:, detected])
        for index, weight in enumerate(resamples):
            again, _, calibrated[1 + index, detected] = _calibrate(*known, weight)
            probe[1 + index][:, detected] = weights[index][:, detected] @ again
            recalibrations[index][np.ix_(detected, detected)] = np.linalg.solve(again, calibration)
        for index, shuffle in enumerate(shuffles, 1 + REPLICATES):
            calibrated[index, detected] = scale @ (moved[shuffle].T.astype(np.float32) @ z) / len(z)

    learned: list[AttributeProbe] = []
    normals = []
    for index, attribute in enumerate(attributes):
        label, score, binary = labels[:, index], probes.held_out[:, index], attribute.kind == "binary"
        changes = np.vstack([resamples - 1, a[:, index][shuffles]])
        penalty = float(probes.penalties[index])
        normals.append(_normal(z, label, binary and index not in words, penalty, changes))
        if index in words:
            learned.append(words[index].probe(attribute, score, bool(detected[index]), count))
            continue
        learned.append(
            AttributeProbe(
                **attribute.model_dump(),
                detected=bool(detected[index]),
                accuracy=balanced_accuracy(score, label == 1) if binary else None,
                r2=float(1 - np.mean((a[:, index] - score) ** 2) / label.var()),
                rows=len(label),
                groups=count,
                present=int(label.sum()) if binary else None,
                spread=float(label.std()),
            )
        )
    shares = np.vstack([np.ones(len(z)), resamples]).astype(np.float32)
    shares /= shares.sum(axis=1, keepdims=True)
    arrays = {
        "calibrated": calibrated,
        "paper": np.stack(normals, axis=1),
        "probe": probe,
        "probe_intercept": shares @ labels - np.einsum("rd,rdq->rq", code_mean + shares @ z, probe),
        "recalibrations": recalibrations,
    }
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    photos = {"sketches": np.unique(sketch(codes), axis=0)}
    for index, own in words.items():
        parts = {"phrases": own.described.probe, **vars(own.described.checks)}
        arrays |= {f"{name}.{index}": array for name, array in parts.items()}
    return Directions(encoder_id, learned, arrays | photos, REPLICATES)
