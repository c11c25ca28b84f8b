"""What real edits of the photos do to the predictions: each row's change, with its columns as they are."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.record import EditFinding
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.tally import link_of, sums_by_cell
from naim_ray.analysis.audit.verdicts import Means, Response, untested
from naim_ray.analysis.evaluation.intervals import Level
from naim_ray.bundle.model import Model
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.images.edits import EditedImages, PixelEdit
from naim_ray.data.images.unusable import refuse_unusable
from naim_ray.data.images.whole import to_jpeg
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import key
from naim_ray.errors import InputError
from naim_ray.io.parts import Runner
from naim_ray.randomness import stream
from naim_ray.report.units import in_users_units

_EXAMPLES, _EXAMPLE_SIZE = 3, 192
_SAME_CODE = 1e-4
"""Two codes that differ by less than this share of their length differ only by rounding."""
Examples = list[tuple[bytes, bytes, float]]
"""JPEG files before and after the edit, with the change on the link scale."""


@dataclass(frozen=True)
class EditedColumn:
    """Photos that the user edited elsewhere."""

    name: str

    @property
    def words(self) -> str:
        return f'Replacing the photos with those in "{self.name}"'


Edit = PixelEdit | EditedColumn


def edits_of(config: AuditConfig, max_pixels: int) -> list[Edit]:
    edits: list[Edit] = [
        *map(PixelEdit.named, dict.fromkeys(config.edits)),
        *(PixelEdit.overlaid(path, max_pixels) for path in dict.fromkeys(config.overlays)),
        *map(EditedColumn, dict.fromkeys(config.edited)),
    ]
    names = [key(each.name) for each in edits]
    if twice := [each.name for each in edits if names.count(key(each.name)) > 1]:
        raise InputError(f'Two edits are named "{twice[0]}". Rename a file or a column.')
    return edits


def _some_rows(groups: np.ndarray, usable: np.ndarray, config: AuditConfig) -> np.ndarray:
    """A mask of at most `edit_rows` of the `usable` rows, drawn at random."""
    places = np.flatnonzero(usable)
    places = stream(config.seed, "edited rows").permutation(places[np.argsort(groups[places], kind="stable")])
    return np.isin(np.arange(len(groups)), places[: config.edit_rows])


def measure_edit(
    model: Model,
    output: int,
    words: str,
    rows: AuditRows,
    codes: tuple[np.ndarray, np.ndarray],
    layout: Layout,
    level: Level,
    threshold: float | None,
) -> tuple[EditFinding, np.ndarray]:
    """Return an edit's finding and each row's change [n], from the rows' `codes` [n, d] before and after it."""
    (before, after), predict = codes, link_of(model, rows, output)
    change = predict(after) - predict(before)
    seen = np.linalg.norm(after - before, axis=1) > _SAME_CODE * np.linalg.norm(before, axis=1)
    of_seen = rows.weight * seen  # rows in which the encoder saw no change would dilute the typical size
    values = [np.ones(len(change)), rows.weight * change, rows.weight, of_seen * np.abs(change), of_seen]
    counts, *sums = sums_by_cell(rows, len(layout.subgroups), values)
    mean, size = Means(sums[0], sums[1]), Means(sums[2], sums[3])
    response = Response(mean, size, layout.subgroups, counts.sum(axis=1), level, threshold)
    assert model.reference is not None
    finding: EditFinding = {
        **response.mean,
        "edit": words,
        "in_users_units": in_users_units(model, response.mean["effect"], output),
        "rows": len(change),
        "typical_size": float(np.average(np.abs(change), weights=rows.weight)),
        "rows_seen": int(seen.sum()),
        "typical": response.typical(),
        "left_the_data": {
            "edited": float(model.reference.far(after).mean()),
            "unedited": float(model.reference.far(before).mean()),
        },
        "subgroups": response.by_subgroup(),
        "threshold": threshold,
        **(response.judgement() if seen.any() else untested("unseen", threshold)),
    }
    return finding, change


@dataclass(frozen=True)
class EditAudit:
    """Of the `photos` of a table's `rows`."""

    model: Model
    config: AuditConfig
    table: Table
    photos: PhotoColumn
    rows: AuditRows
    layout: Layout
    work: str
    runner: Runner
    roots: tuple[str, ...] | None = None

    def _codes(self, photos: PhotoColumn) -> np.ndarray:
        """[rows, d]."""
        stored = PhotoCodes({"edited": photos}, self.model.autoencoder_folder(), self.work, self.runner)
        return photos.by_row(stored.of_photos("edited"))

    def _pairs(self, edit: Edit) -> tuple[np.ndarray, PhotoColumn, PhotoColumn]:
        """A mask of some rows, with their photos before and after."""
        usable = self.rows.weight > 0
        if isinstance(edit, PixelEdit):
            before = self.photos.take(some := _some_rows(self.rows.group, usable, self.config))
            return (
                some,
                before,
                replace(before, images=EditedImages(before.images, edit, self.model.image_info.size)),
            )
        block = self.model.photo_block.model_copy(update={"column": edit.name})
        after = PhotoColumn.of(self.table, block, alone=False, roots=self.roots)
        refuse_unusable(after.images, after.faults(after.images.absent))
        some = _some_rows(
            self.rows.group, usable & np.isin(np.arange(len(usable)), after.owners), self.config
        )
        return some, self.photos.take(some), after.take(some)

    def _examples(self, before: PhotoColumn, after: PhotoColumn, change: np.ndarray) -> Examples:
        """The rows at the 10th, 50th and 90th per cent of the change; of a list of photos, the first."""
        known = np.flatnonzero(~np.isnan(change))
        ranked = known[np.argsort(change[known], kind="stable")]
        chosen = dict.fromkeys(
            ranked[np.rint(np.linspace(0.1, 0.9, _EXAMPLES) * (len(ranked) - 1)).astype(int)]
        )

        def shown(photos: PhotoColumn, row: int) -> bytes:
            image = photos.images.take(np.searchsorted(photos.owners, [row]))
            return to_jpeg(image.load(_EXAMPLE_SIZE, self.model.image_info.crop)[0])

        return [(shown(before, row), shown(after, row), float(change[row])) for row in chosen]

    def __call__(self, edit: Edit, level: Level, threshold: float | None) -> tuple[EditFinding, Examples]:
        some, *photos = self._pairs(edit)
        before, after = map(self._codes, photos)
        if not (paired := ~np.isnan(before[:, 0] + after[:, 0])).any():
            raise InputError(
                f'{self.table.label} has no row with a usable photo before and after "{edit.name}".'
            )
        rows, change = self.rows.take(some).take(paired), np.full(len(paired), np.nan)
        codes, output = (before[paired], after[paired]), self.model.output_index(self.config.output)
        finding, change[paired] = measure_edit(
            self.model, output, edit.words, rows, codes, self.layout, level, threshold
        )
        return finding, self._examples(photos[0], photos[1], change) if self.config.filmstrips else []
