"""The effect of a photo along a path: towards another photo, or along an attribute."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.config import Method
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.paths import routes
from naim_ray.bundle.model import Model
from naim_ray.report.filmstrip import Filmstrip
from naim_ray.workflows.executor import Executor


@dataclass(frozen=True)
class PathPlan:
    """How to trace a path, and how to draw its frames."""

    model: Model
    steps: int
    output: int
    noise: routes.Noise = "inverted"
    seed: int = 0
    show_photos: bool = True

    def __post_init__(self) -> None:
        routes.check_steps(self.steps)


def _filmstrip(plan: PathPlan, route: routes.Route, executor: Executor) -> Filmstrip:
    decode = executor.decoder(plan.model, plan.noise, plan.seed) if plan.show_photos else None
    frames = decode(route) if decode else None
    path = routes.trace(plan.model, route, frames, plan.output, photos=plan.show_photos)
    return Filmstrip(plan.model, route, path, plan.output)


def interpolate(plan: PathPlan, pictures: np.ndarray, executor: Executor) -> Filmstrip:
    """Trace the straight line between the codes of two pictures [2, size, size, 3]."""
    route = routes.interpolation(pictures, plan.model.encoder.encode(pictures), plan.steps)
    return _filmstrip(plan, route, executor)


def manipulate(
    plan: PathPlan,
    picture: np.ndarray,
    directions: Directions,
    attribute: str,
    method: Method,
    strength: float | None,
    executor: Executor,
) -> Filmstrip:
    """Move a picture [size, size, 3] along an attribute: by `strength` units, or else from absent to present."""
    directions.check_model(model := plan.model)
    assert model.reference is not None
    [code] = model.encoder.encode(picture[None])
    route = directions.strip(attribute, picture, code, plan.steps, model.reference, method, strength)
    return _filmstrip(plan, route, executor)
