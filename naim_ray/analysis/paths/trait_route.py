"""The route through the codes along which one trait rises and the others stay the same."""

import numpy as np

from naim_ray.analysis.paths.routes import Route
from naim_ray.bundle.model import Model

_FRAMES, _LOW, _HIGH = 6, 0.02, 0.98


def trait_route(model: Model, term: str, trait: int) -> Route:
    """Move the most typical reference code from a low score of the trait to a high one."""
    codes = model.references[term].codes
    scores = (
        model.known_traits().terms[term].readout.linear(np.asarray(model.apply_eraser({term: codes})[term]))
    )
    centred = scores - scores.mean(axis=0)
    steps = np.linalg.lstsq(centred, codes - codes.mean(axis=0))[0]
    typical = np.square(np.delete(centred / scores.std(axis=0).clip(1e-9), trait, axis=1)).sum(axis=1)
    start = int(np.argmin(typical + np.square(centred[:, trait]) / scores[:, trait].var().clip(1e-9)))
    t = np.linspace(np.quantile(scores[:, trait], _LOW), np.quantile(scores[:, trait], _HIGH), _FRAMES)
    line = codes[start] + (t - scores[start, trait])[:, None] * steps[trait]
    return Route(t, line.astype(np.float32), np.zeros((0, 1, 1, 3), np.uint8), codes[:0], "score")
