"""The section of the demo's report that compares the fitted effects with those planted in the generated scenes."""

from typing import Any

import numpy as np

from naim_ray.analysis.paths import routes
from naim_ray.data.synth import COLUMN_EFFECTS, Shape, square_centres
from naim_ray.report import charts, page
from naim_ray.report.filmstrip import path_figure
from naim_ray.report.numbers import number
from naim_ray.report.row_sections import ReportRows

_GRID = np.linspace(0, 1, 101)
_ENDS = np.array([[0.05, 0.5, 0.7, 0.5], [0.95, 0.5, 0.7, 0.5]])
PLANTED = (
    "Three causes were planted in the pictures: the square's position from left to right, its size, and the "
    "background's brightness. Its height is a decoy, which follows x1 and has no effect of its own."
)


def planted_curves(x: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each column's planted effect, centred on the rows `x` as a fitted one is."""
    return {
        name: (_GRID, f(_GRID) - f(column).mean())
        for (name, f), column in zip(COLUMN_EFFECTS.items(), x.T, strict=True)
    }


def planted_section(
    shown: ReportRows, factors: np.ndarray, image_effect: Shape
) -> tuple[page.Section, dict[str, Any]]:
    """Return the section, and its errors as numbers. `factors` [n, 4] are those of the shown scenes."""
    model, rows = shown.model, shown.rows
    fitted = dict(zip(model.additive.term_names, model.effects(rows.x, rows.codes)[:, :, 0].T, strict=True))
    inputs = dict(zip(COLUMN_EFFECTS, rows.x.T, strict=True)) | {"image": image_effect(factors)}
    figures, errors, offset = [], {}, 0.0
    for name, truth in (COLUMN_EFFECTS | {"image": np.asarray}).items():
        x, effect = inputs[name], fitted.get(name, np.zeros(len(rows)))
        offset = float(np.mean(truth(x) - effect))
        errors[name] = float(np.std(truth(x) - effect))
        label, grid = (
            "the picture's planted effect" if name == "image" else name,
            np.linspace(x.min(), x.max(), 101),
        )
        chart = charts.recovery(label, (x[:400], effect[:400]), (grid, truth(grid) - offset))
        figures.append(page.figure(chart, name, f"Root mean squared error: {number(errors[name], 2)}."))

    ends = np.linalg.norm(factors[:, None] - _ENDS, axis=2).argmin(axis=0)
    route, paint = shown.route(ends), routes.frame_decoder(model, "fresh")
    path = routes.trace(model, route, paint(route) if paint else None)
    line = factors[ends[0]] + route.t[:, None] * (factors[ends[1]] - factors[ends[0]])
    recovery: dict[str, Any] = {"effect_rmse": errors}
    caption = "The effect along the straight line between two test images' codes."
    if path.frame_kind == "decoded":
        centres = square_centres(np.asarray(path.frames))
        # A factor of 1 is half the picture's width.
        recovery |= {
            "centres": centres.tolist(),
            "centre_error": float(np.abs(centres - line[:, :2]).mean() / 2),
        }
        caption += (
            " Every frame is decoded from the same fresh noise, so the code alone moves the square. Its centre is "
            f"on average {recovery['centre_error']:.1%} of the width from where it should be."
        )
    strip = path_figure(model, route, path, truth=image_effect(line) - offset)
    guide = (
        f"The outcome is 2·x1 + x2² + sin(2π·x3), plus the picture's effect, plus noise of 0.1. {PLANTED} "
        "The model was told none of this."
    )
    blocks = [
        page.text(guide),
        page.grid(figures),
        page.figure(page.wide_image(strip, caption), "The square moves", caption),
    ]
    return page.Section("The planted effects, recovered", blocks), recovery
