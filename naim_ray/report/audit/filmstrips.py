"""An example of each shift, on one real image."""

import numpy as np

from naim_ray.analysis.audit.measuring import AuditPlan, Sample
from naim_ray.analysis.paths.routes import FrameDecoder, trace
from naim_ray.data.images.sources import ImageColumn
from naim_ray.report.filmstrip import path_figure
from naim_ray.report.row_sections import row_positions

_FRAMES = 8


def example_filmstrips(
    audit: AuditPlan, images: ImageColumn, sample: Sample, frame_decoder: FrameDecoder | None
) -> dict[str, bytes]:
    """A PNG for each attribute, starting from a typical image in which it is absent or low.

    There are none for lists of photos, whose mean code is no picture's.
    """
    if audit.model.photo_block.kind == "images":
        return {}
    (rows, codes), model, strips = sample, audit.model, {}
    for name, shift in audit.shifts.items():
        chosen = np.argsort(audit.directions.probes(codes)[:, audit.directions.index(name)])[len(codes) // 10]
        picture = images.take(row_positions(images.table, (int(rows.number[chosen]),))).load(
            model.image_info.size, model.image_info.crop
        )[0]
        strength = audit.config.strength if shift.by_norm else None
        assert model.reference is not None
        route = audit.followed.strip(
            name,
            picture,
            codes[chosen],
            _FRAMES,
            model.reference,
            audit.config.method,
            strength,
        )
        path = trace(model, route, frame_decoder(route) if frame_decoder else None, audit.output)
        strips[name] = path_figure(model, route, path, audit.output)
    return strips
