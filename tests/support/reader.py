"""A noisy reader of phrases about generated squares, which needs no download."""

import numpy as np

from naim_ray.data import synth


def phrase_reader(model, phrases, crop, executor):
    def similarity(photos, places):
        images, order = photos.take(places)
        across = synth.square_centres(images.load(16))[order, 0]
        fits = {"on the right": (across - across.mean()) / across.std()}
        noise = np.random.default_rng(0).normal(0, 0.3, (len(phrases), len(places)))
        return np.transpose([own + fits.get(phrase, 0) for phrase, own in zip(phrases, noise, strict=True)])

    return similarity
