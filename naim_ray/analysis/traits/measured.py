"""The measurements as descriptions of a collection of photos."""

import numpy as np

from naim_ray.analysis.traits.candidates import Description, correlations
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.encoders.folder import AutoencoderInfo
from naim_ray.encoders.measurements import MEASUREMENTS, PLAIN_BACKGROUND
from naim_ray.stats.ridge import CodeRidge

_LEAST_SPREAD = 0.05
"""Photos hardly differ in a measurement whose deviation is below this share of a typical collection's."""
_PLAIN = 0.7
"""Photos have a subject if, in most of them, this share of the edge has one colour."""
_PREFERENCE, _SUBJECTS_PREFERENCE = 0.8, 0.82
"""SigLIP's score is a noisy view of its phrase, whereas a measurement is exact. So a phrase that correlates with the
outcome a little less than a measurement is still the likelier cause. Of equal measurements, a subject's says most."""
_MEASURED_AT_ONCE, _LEAST_AGREEMENT = 64, 0.6


def _measure(photos: DistinctPhotos, info: AutoencoderInfo, count: int) -> np.ndarray:
    """Return the measurements [count, keys] of the first photos, each in units of its typical spread."""
    from naim_ray.encoders.measuring import Measurer

    measure, found = Measurer(info.size), []
    for places in np.array_split(np.arange(count), -(-count // _MEASURED_AT_ONCE)):
        images, order = photos.take(places)
        found.append(measure(images.load(info.size, info.crop))[order])
    return np.vstack(found)


def measured(photos: DistinctPhotos, info: AutoencoderInfo, sample: int) -> list[Description]:
    """Return a description for each measurement.

    A code that holds a measurement gives it exactly. For any other encoder, `sample` photos are measured here, and a
    ridge regression predicts the result from the code.
    """
    codes = photos.codes[:sample]
    if keys := info.measurements:
        values = codes[:, : len(keys)] / info.measurement_scale
        slopes = np.eye(codes.shape[1], len(keys)) / info.measurement_scale
        probes, agreements = np.vstack([slopes, -values.mean(axis=0)]), np.ones(len(keys))
    else:
        keys, values, ridge = tuple(MEASUREMENTS), _measure(photos, info, len(codes)), CodeRidge(codes)
        probes = ridge.weights(values, penalties := ridge.best_penalties(values))
        agreements = correlations(ridge.left_out(values, penalties), values).diagonal()
    plainness = np.median(values[:, keys.index(PLAIN_BACKGROUND)]) * MEASUREMENTS[PLAIN_BACKGROUND].spread
    found = []
    for key, own, probe, agreement in zip(keys, values.T, probes.T, agreements, strict=True):
        kind = MEASUREMENTS[key]
        problem, spread = None, float(own.std()) or 1
        if own.std() < _LEAST_SPREAD:
            problem = "The photos hardly differ in it."
        elif kind.needs_subject and plainness < _PLAIN:
            problem = "Most of the photos have no plain background against which a subject could be measured."
        elif agreement < _LEAST_AGREEMENT:
            problem = "The model's encoder has no measurements, and its codes hardly show this one."
        found.append(
            Description(
                kind.name,
                (own - own.mean()) / spread,
                probe / spread,
                problem,
                may_name=not problem,
                ends=(kind.low, kind.high),
                preference=_SUBJECTS_PREFERENCE if kind.needs_subject else _PREFERENCE,
            )
        )
    return found
