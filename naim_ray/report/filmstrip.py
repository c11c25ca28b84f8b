"""A path as one figure: its effect as a curve above its frames, and beside them the pixels that matter."""

from dataclasses import dataclass

import altair as alt
import numpy as np
import pandas as pd

from naim_ray.analysis.paths.occlusion import occlusion
from naim_ray.analysis.paths.routes import Path, Route, to_show
from naim_ray.bundle.model import Model
from naim_ray.data.images.decoding import to_png
from naim_ray.io import storage
from naim_ray.report import marks, rendering
from naim_ray.report.marks import BLUE, GREY, INK, ORANGE, RED, Chart, ChartAxis
from naim_ray.report.numbers import number, span
from naim_ray.report.page import png_uri
from naim_ray.report.units import effect_unit

_MOST_FRAMES = 14
_WIDTH, _PIXEL_VIEW = 760, 124
_HIDDEN = {"grid": False, "ticks": False, "labels": False}


def _curves(
    path: Path, unit: str, truth: np.ndarray | None, least: float, columns: int
) -> tuple[list[alt.Chart], ChartAxis]:
    """Return the layers, and an axis that spans at least `least`, so that a flat curve still looks flat."""
    layers = [marks.line(path.t, path.effect), marks.dots(path.t, path.effect, radius=4)]
    key, drawn = [(BLUE, "effect of the code")], [path.effect]
    for values, colour, text in (
        (path.reencoded_effect, GREY, "effect of the frame, encoded again"),
        (truth, ORANGE, "planted effect"),
    ):
        if values is not None:
            layers.append(marks.line(path.t, values, colour, dashed=True))
            key.append((colour, text))
            drawn.append(values)
    if path.far.any():
        layers.append(marks.rows(x=path.t[path.far], y=path.effect[path.far]).mark_point(color=RED, size=220))
        key.append((RED, "far from the training codes"))
    low, high = span(*drawn)
    more = max(0.0, least - (high - low)) / 2
    return [*layers, marks.legend(key, columns)], ChartAxis(unit, (low - more, high + more))


def path_curve(path: Path, unit: str) -> Chart:
    """Draw the curve alone. A viewer circles one position by setting the parameter `chosen` to its index."""
    layers, y = _curves(path, unit, None, 0, columns=1)
    ring = marks.rows(x=path.t, y=path.effect, index=np.arange(len(path.t))).mark_point(color=INK, size=120)
    layers.append(
        ring.add_params(alt.param(name="chosen", value=0)).transform_filter("datum.index == chosen")
    )
    return marks.plot(layers, ChartAxis(path.axis, span(path.t)), y)


def _pixel_view(picture: np.ndarray | None, lost: np.ndarray, limit: float, title: str) -> alt.LayerChart:
    row, column = np.indices(lost.shape).reshape(2, -1)
    cells = marks.rows(
        x=column,
        x2=column + 1,
        y=-row,
        y2=-row - 1,
        lost=lost.ravel(),
        shade=0.85 * np.abs(lost.ravel()) / limit,
    )
    shading = cells.mark_rect().encode(
        x2=marks.X2,
        y2=marks.Y2,
        color=marks.diverging("lost", limit, None),
        opacity=alt.Opacity("shade:Q", scale=None),
    )
    below = [] if picture is None else [png_uri(to_png(picture))]
    layers = [*(marks.pictures([uri], 0, 0, len(lost), -len(lost)) for uri in below), shading]
    x, y = ChartAxis(title, (0, len(lost)), style=_HIDDEN), ChartAxis("", (-len(lost), 0), style=_HIDDEN)
    return marks.layered(layers, x, y, _PIXEL_VIEW, 20).properties(width=_PIXEL_VIEW)


def _pixel_views(model: Model, route: Route, output: int, photos: bool) -> alt.VConcatChart:
    lost = [occlusion(model, picture, output) for picture in route.pictures]
    limit = max(float(np.abs(lost).max()), 1e-12)
    titles = ["first image", "second image"] if len(lost) > 1 else ["the image"]
    views = (
        _pixel_view(picture if photos else None, cells, limit, title)
        for picture, cells, title in zip(route.pictures, lost, titles, strict=True)
    )
    note = ["Pixel view: red raises,", f"blue lowers, by ≤ {number(limit, 2)}"]
    return alt.vconcat(*views, title=alt.Title(note, anchor="middle"), spacing=8)


def _shown_frames(count: int) -> np.ndarray:
    """Return the indices of the frames to show: both ends, and evenly spaced ones between."""
    stride = -(-(count - 1) // (_MOST_FRAMES - 1))
    return np.linspace(0, count - 1, 1 + (count - 1) // stride).round().astype(int)


def path_chart(
    model: Model,
    route: Route,
    path: Path,
    output: int = -1,
    truth: np.ndarray | None = None,
    photos: bool = True,
) -> Chart:
    """Draw a path with each frame below its point of the curve. `truth` [steps] is a known effect to add."""
    assert model.reference is not None
    (path, about), shown = to_show(model, route, path, output), _shown_frames(len(path.t))
    if route.stops_early:
        about += " The strip stops where the codes leave the training data."
    half = float(np.abs(np.diff(path.t[shown])).min()) / 2 or 0.5
    extent = float(min(path.t)) - half, float(max(path.t)) + half
    spread = float(model.image_effect(model.reference.codes)[:, output].std())
    layers, y = _curves(path, effect_unit(model, output), truth, spread, columns=4)
    curves = marks.layered(layers, ChartAxis(path.axis, extent), y, marks.HEIGHT, 100)

    uris = [png_uri(to_png(frame)) for frame in (() if path.frames is None else path.frames[shown])]
    t, half_width = path.t[shown][: len(uris)], 0.96 * half
    side = _WIDTH * 2 * half_width / (extent[1] - extent[0]) if uris else 1
    below = ChartAxis(about, extent, style=_HIDDEN), ChartAxis("", (0, 1), style=_HIDDEN)
    frames = marks.layered([marks.pictures(uris, t - half_width, 0, t + half_width, 1)], *below, side, 120)
    strip = alt.vconcat(curves.properties(width=_WIDTH), frames.properties(width=_WIDTH), spacing=10)
    whole = alt.hconcat(strip, _pixel_views(model, route, output, photos))
    return marks.themed(whole.resolve_scale(color="independent"), "The image's effect along a path")


def path_figure(
    model: Model, route: Route, path: Path, output: int = -1, truth: np.ndarray | None = None
) -> bytes:
    """Return `path_chart` as a PNG file."""
    return rendering.png(path_chart(model, route, path, output, truth))


@dataclass(frozen=True, repr=False)
class Filmstrip:
    """A path with its frames. A notebook shows its figure."""

    model: Model
    route: Route
    path: Path
    output: int

    @property
    def curve(self) -> pd.DataFrame:
        """The content of `path.json`. Effects are on the link scale."""
        return pd.DataFrame(self.path.to_json()).set_index("t")

    @property
    def frames(self) -> np.ndarray | None:
        """The frames, as uint8 [steps, size, size, 3]."""
        return self.path.frames

    def save(self, path: storage.PathLike) -> None:
        """Write its figure as a PNG file."""
        storage.write_bytes(path, self._repr_png_())

    def __repr__(self) -> str:
        return f"<Filmstrip: {self.path.axis}>"

    def _repr_png_(self) -> bytes:
        return path_figure(self.model, self.route, self.path, self.output)


def path_files(steps: int) -> list[str]:
    return ["figure.png", "path.json", *(f"frames/{index:03d}.png" for index in range(steps))]


def write_path(
    out: str, model: Model, route: Route, path: Path, output: int = -1, photos: bool = True
) -> None:
    figure, record, *frames = (storage.join(out, name) for name in path_files(len(path.t)))
    for file, frame in zip(frames, () if path.frames is None else path.frames, strict=False):
        storage.write_bytes(file, to_png(frame))
    storage.write_bytes(figure, rendering.png(path_chart(model, route, path, output, photos=photos)))
    storage.write_json(record, {"model": model.id, **path.to_json()})
