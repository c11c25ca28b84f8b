"""The sections of a report that need rows: the rows themselves, and their images."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.inputs import Dense, present
from naim_ray.additive.rows import Rows
from naim_ray.analysis.paths import routes
from naim_ray.bundle.model import Model
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset
from naim_ray.errors import InputError
from naim_ray.report import page
from naim_ray.report.filmstrip import path_figure
from naim_ray.report.page import Section
from naim_ray.report.units import in_short, users_unit

_RANKS, _SHOWN_SIZE = [0.01, 0.1, 0.35, 0.65, 0.9, 0.99], 192
_MOST_RANKED = 20_000


@dataclass(frozen=True)
class ReportRows:
    """A table's rows as a model sees them, and the output that single curves show."""

    model: Model
    dataset: Dataset
    output: int = -1
    held_out_eta: np.ndarray | None = None
    """Under cross-validation, the linear predictor from the fits that left these rows out."""

    @property
    def table(self) -> Table:
        return self.dataset.table

    @property
    def rows(self) -> Rows:
        return self.dataset.rows

    def linear_predictor(self) -> np.ndarray:
        """Return the rows' linear predictor [n, k]."""
        if self.held_out_eta is not None:
            return self.held_out_eta
        return self.model.linear_predictor(self.rows.x, self.rows.codes, self.rows.offset)

    def focus(self, column: str) -> "ReportRows":
        return replace(self, model=self.model.focus(column))

    @property
    def photos(self) -> PhotoColumn:
        """The photos of the column in focus. The positions that other methods take and return index these."""
        return self.dataset.photos[str(self.model.photo)]

    @property
    def codes(self) -> Dense:
        """The codes [photos, d] of the column in focus."""
        return self.dataset.photo_codes(str(self.model.photo))

    def pictures(self, positions: np.ndarray, size: int) -> np.ndarray:
        rising, order = np.unique(positions, return_inverse=True)
        return np.asarray(self.photos.images.take(rising).load(size, self.model.image_info.crop)[order])

    def by_image_effect(self, shares: list[float]) -> np.ndarray:
        """Return the positions of the photos at these quantiles of the image's effect."""
        codes = self.codes
        usable = np.flatnonzero(present(codes))
        usable = usable[:: 1 + len(usable) // _MOST_RANKED]
        ranked = usable[np.argsort(self.model.image_effect(codes[usable])[:, self.output], kind="stable")]
        return np.asarray(ranked[np.rint(np.array(shares) * (len(ranked) - 1)).astype(int)])

    def route(self, ends: np.ndarray, steps: int = 10) -> routes.Route:
        pictures = self.pictures(ends, self.model.image_info.size)
        return routes.interpolation(pictures, self.codes[ends], steps)


def row_positions(table: Table, numbers: tuple[int, ...]) -> np.ndarray:
    positions = table.frame.index.get_indexer(list(numbers))
    if (positions < 0).any():
        first, last = table.frame.index[[0, -1]]
        missing = numbers[int(np.argmax(positions < 0))]
        raise InputError(
            f"{table.label} has no usable row {missing}. Its rows are numbered {first} to {last}."
        )
    return np.asarray(positions)


def _path(shown: ReportRows, paint: routes.FrameDecoder) -> page.Markup:
    route = shown.route(shown.by_image_effect([0.05, 0.95]))
    path = routes.trace(shown.model, route, paint(route), shown.output)
    check = (
        "The path runs from an image with a low effect to one with a high effect, along the straight line between "
        "their codes. Where the grey curve follows the blue one, the frames show what the model responds to."
    )
    return page.figure(page.wide_image(path_figure(shown.model, route, path, shown.output), check), "", check)


def image_effects(shown: ReportRows) -> Section:
    """Show real images across the range of effects and, with a decoder, a path from a low one to a high one."""
    model, ranked = shown.model, shown.by_image_effect(_RANKS)
    effects = model.image_effect(shown.codes[ranked])[:, shown.output]
    captions = [
        f"{in_short(model, effect)}, above {100 * rank:.0f} % of them"
        for effect, rank in zip(effects, _RANKS, strict=True)
    ]
    title = f"Real images from low to high, each with its whole effect ({users_unit(model, shown.output)})."
    rising, order = np.unique(ranked, return_inverse=True)
    jpegs = shown.photos.images.take(rising).jpegs(_SHOWN_SIZE, model.image_info.crop)
    blocks = [page.gallery([jpegs[at] for at in order], title, captions)]
    blocks += [_path(shown, paint)] if (paint := routes.frame_decoder(model)) else []
    return Section("What the image does" if len(model.photos) == 1 else f"What {model.photo} does", blocks)
