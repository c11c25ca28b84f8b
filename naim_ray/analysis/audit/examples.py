"""One real photo for each attribute, moved along its direction as an example."""

import numpy as np

from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.row_parts import Sample
from naim_ray.analysis.paths.routes import FrameDecoder, Path, Route, trace
from naim_ray.data.images.sources import ImageColumn

_FRAMES = 8


def example_paths(
    plan: AuditPlan, images: ImageColumn, sample: Sample, decode: FrameDecoder | None
) -> dict[str, tuple[Route, Path]]:
    """Return a path for each attribute, from a typical photo in which the attribute is absent or low.

    There are none for lists of photos, because their mean code belongs to no photo.
    """
    (rows, codes), model, facts, paths = sample, plan.model, plan.system.facts, {}
    if model.photo_block.kind == "images":
        return {}
    assert model.reference is not None
    for name, shift in plan.shifts.items():
        chosen = np.argsort(plan.directions.probes(codes)[:, plan.directions.index(name)])[len(codes) // 10]
        position = np.flatnonzero(images.table.frame.index == rows.number[chosen])
        picture = images.take(position).load(facts.size, facts.crop)[0]
        method, strength = plan.config.method, plan.config.strength if shift.by_norm else None
        route = plan.followed.strip(name, picture, codes[chosen], _FRAMES, model.reference, method, strength)
        paths[name] = route, trace(model, route, decode(route) if decode else None, facts.output)
    return paths
