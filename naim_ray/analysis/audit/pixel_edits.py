"""The effect of editing the photos themselves: the change in each row's score, with its columns unchanged."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.record import EditFinding
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.system import AuditedSystem, Scores
from naim_ray.analysis.audit.tally import sums_by_cell
from naim_ray.analysis.audit.verdicts import Means, Response, untested
from naim_ray.data.images.edits import EditedImages, PixelEdit
from naim_ray.data.images.unusable import refuse_unusable
from naim_ray.data.images.whole import to_jpeg
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import key
from naim_ray.errors import InputError
from naim_ray.io.parts import Runner
from naim_ray.randomness import stream
from naim_ray.stats.intervals import Level

_EXAMPLES, _EXAMPLE_SIZE = 3, 192
_SAME_CODE = 1e-4
"""Two codes that differ by less than this share of their length differ only by rounding."""
Examples = list[tuple[bytes, bytes, float]]
"""Some photos as JPEG files before and after an edit, each with the change in its score."""


@dataclass(frozen=True)
class EditedColumn:
    """A column of photos that the user edited elsewhere."""

    name: str

    @property
    def description(self) -> str:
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
    """Return a mask of at most `edit_rows` of the `usable` rows, drawn at random."""
    places = np.flatnonzero(usable)
    places = stream(config.seed, "edited rows").permutation(places[np.argsort(groups[places], kind="stable")])
    return np.isin(np.arange(len(groups)), places[: config.edit_rows])


def measure_edit(
    words: str,
    rows: AuditRows,
    before: Scores,
    after: Scores,
    layout: Layout,
    level: Level,
    threshold: float | None,
) -> EditFinding:
    """Return the finding on an edit, from the rows' scores before and after it. `words` describe the edit."""
    change = after.values - before.values
    seen = np.ones(len(change), bool)
    if before.codes is not None and after.codes is not None:
        distance = np.linalg.norm(after.codes - before.codes, axis=1)
        seen = distance > _SAME_CODE * np.linalg.norm(before.codes, axis=1)
    of_seen = rows.weight * seen  # rows in which the encoder saw no change would dilute the typical size
    values = [np.ones(len(change)), rows.weight * change, rows.weight, of_seen * np.abs(change), of_seen]
    counts, *sums = sums_by_cell(rows, len(layout.subgroups), values)
    mean, size = Means(sums[0], sums[1]), Means(sums[2], sums[3])
    response = Response(mean, size, layout.subgroups, counts.sum(axis=1), level, threshold)
    finding: EditFinding = {
        **response.mean,
        "edit": words,
        "rows": len(change),
        "typical_size": float(np.average(np.abs(change), weights=rows.weight)),
        "rows_seen": int(seen.sum()),
        "typical": response.typical(),
        "subgroups": response.by_subgroup(),
        "threshold": threshold,
        **(response.judgement() if seen.any() else untested("unseen", threshold)),
    }
    if before.far is not None and after.far is not None:
        finding["left_the_data"] = {"edited": float(after.far.mean()), "unedited": float(before.far.mean())}
    return finding


@dataclass(frozen=True)
class EditAudit:
    """Measures edits of the `photos` of a table's `rows`, one edit for each call."""

    system: AuditedSystem
    config: AuditConfig
    table: Table
    photos: PhotoColumn
    rows: AuditRows
    layout: Layout
    work: str
    runner: Runner
    roots: tuple[str, ...] | None = None

    def _pairs(self, edit: Edit) -> tuple[np.ndarray, PhotoColumn, PhotoColumn]:
        """Return a mask of the rows to test, with their photos before and after the edit."""
        usable = self.rows.weight > 0
        if isinstance(edit, PixelEdit):
            before = self.photos.take(some := _some_rows(self.rows.group, usable, self.config))
            edited = EditedImages(before.images, edit, self.system.facts.size)
            return some, before, replace(before, images=edited)
        block = self.system.photo_blocks(self.table)[0].model_copy(update={"column": edit.name})
        after = PhotoColumn.of(self.table, block, alone=False, roots=self.roots)
        refuse_unusable(after.images, after.faults(after.images.absent))
        usable &= np.isin(np.arange(len(usable)), after.owners)
        some = _some_rows(self.rows.group, usable, self.config)
        return some, self.photos.take(some), after.take(some)

    def _examples(self, before: PhotoColumn, after: PhotoColumn, change: np.ndarray) -> Examples:
        """Return the photos at the 10th, 50th and 90th percentile of the change. A list shows its first."""
        known = np.flatnonzero(~np.isnan(change))
        ranked = known[np.argsort(change[known], kind="stable")]
        ranks = np.rint(np.linspace(0.1, 0.9, _EXAMPLES) * (len(ranked) - 1)).astype(int)
        chosen = dict.fromkeys(ranked[ranks])

        def shown(photos: PhotoColumn, row: int) -> bytes:
            image = photos.images.take(np.searchsorted(photos.owners, [row]))
            return to_jpeg(image.load(_EXAMPLE_SIZE, self.system.facts.crop)[0])

        return [(shown(before, row), shown(after, row), float(change[row])) for row in chosen]

    def __call__(self, edit: Edit, level: Level, threshold: float | None) -> tuple[EditFinding, Examples]:
        some, *photos = self._pairs(edit)
        table, rows = self.table.take(some), self.rows.take(some)
        before, after = (self.system.score(table, rows, each, self.work, self.runner) for each in photos)
        change = after.values - before.values
        if not (paired := ~np.isnan(change)).any():
            raise InputError(f'{table.label} has no row with a usable photo before and after "{edit.name}".')
        rows, before, after = rows.take(paired), before.take(paired), after.take(paired)
        finding = measure_edit(edit.description, rows, before, after, self.layout, level, threshold)
        return finding, self._examples(photos[0], photos[1], change) if self.config.filmstrips else []
