"""The map of the location's effect. It has no tiles, so a report loads nothing and reveals no place to anybody."""

import numpy as np

from naim_ray.additive.records import TermRecord
from naim_ray.data.images.decoding import to_png
from naim_ray.report import marks, page
from naim_ray.report.heat_maps import colour_key, colours
from naim_ray.report.marks import Chart, ChartAxis
from naim_ray.report.numbers import number
from naim_ray.report.scales import Scale
from naim_ray.stats.places import EARTH_RADIUS_KM

_NO_ROWS = (205, 209, 215)
_WIDTH, _READOUTS = 325, 14  # the pixels that the axis labels leave, and the tooltips across them


def place_map(term: TermRecord, scale: Scale) -> tuple[Chart, str]:
    """Return the location's chart and its caption."""
    values, near = scale.change(term["effect"]), np.array([list(line) for line in term["near"]]) == "1"
    north, east = (np.array(axis["x"]) for axis in term["axes"])
    up, across = ((1.5 * each[0] - each[1] / 2, 1.5 * each[-1] - each[-2] / 2) for each in (north, east))
    limit = max(float(np.quantile(np.abs(values[near] if near.any() else values), 0.99)), 1e-12)
    picture = np.where(near[..., None], colours(values, limit), np.array(_NO_ROWS, np.uint8))
    layers = [marks.pictures([page.png_uri(to_png(picture[::-1]))], across[0], up[0], across[1], up[1])]
    step = -(-len(east) // _READOUTS)
    i, j = step * np.array(np.nonzero(near[step // 2 :: step, step // 2 :: step])) + step // 2
    high, wide = (step * (each[1] - each[0]) / 2 for each in (north, east))
    texts = [
        f"{north[a]:.4f}, {east[b]:.4f}: {scale.change_words(values[a, b])}"
        for a, b in zip(i, j, strict=True)
    ]
    west, east_end = (east[j] + [[-wide], [wide]]).clip(*across)
    south, north_end = (north[i] + [[-high], [high]]).clip(*up)
    layers += [colour_key(scale, limit), marks.readouts(west, south, east_end, north_end, texts)]
    latitude, longitude = (axis["name"] for axis in term["axes"])
    x, y = ChartAxis(longitude, across, style={"grid": False}), ChartAxis(latitude, up, style={"grid": False})
    width = EARTH_RADIUS_KM * np.radians(across[1] - across[0]) * np.cos(np.radians(north.mean()))
    caption = (
        f"North is up, and the map is {number(width, 2)} km wide. Red raises the prediction and blue lowers it. "
        "Few or no training rows lie in the grey parts."
    )
    return marks.plot(layers, x, y, _WIDTH * len(north) / len(east)), caption
