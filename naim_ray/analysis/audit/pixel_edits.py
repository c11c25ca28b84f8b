"""The effect of editing the photos themselves: the change in each row's score, with its columns unchanged."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.record import EditFinding
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.system import AuditedSystem, Scores
from naim_ray.analysis.audit.tally import sums_by_cell
from naim_ray.analysis.audit.verdicts import Means, NoisySize, Response, untested
from naim_ray.data.images.edits import Change, EditedImages, PixelEdit
from naim_ray.data.images.unusable import refuse_unusable
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import key
from naim_ray.errors import InputError
from naim_ray.io.parts import Runner
from naim_ray.randomness import stream
from naim_ray.scorers.calls import are_alike
from naim_ray.stats.intervals import Level

_EXAMPLES, _EXAMPLE_SIZE = 3, 192
NOISE_ROWS = 48
"""The number of photos that are scored twice to see whether a system has noise."""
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


def some_rows(groups: np.ndarray, usable: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return a mask of at most `count` of the `usable` rows, drawn at random."""
    places = np.flatnonzero(usable)
    places = stream(seed, "edited rows").permutation(places[np.argsort(groups[places], kind="stable")])
    return np.isin(np.arange(len(groups)), places[:count])


def measure_edit(
    words: str,
    rows: AuditRows,
    before: Scores,
    after: Scores,
    layout: Layout,
    level: Level,
    threshold: float | None,
    again: np.ndarray | None = None,
) -> EditFinding:
    """Return the finding on an edit, from the rows' scores before and after it. `words` describe the edit.

    For a noisy system, `again` [n] is a second measurement of the change, which is NaN where there is none.
    """
    change, seen, weight = after.values - before.values, after.differ_from(before), rows.weight
    of_seen = weight * seen  # rows in which the system saw no change would dilute the typical size

    def means(values: np.ndarray, weights: np.ndarray) -> Means:
        weights = weights * ~np.isnan(values)
        return Means(*sums_by_cell(rows, len(layout.subgroups), [weights * np.nan_to_num(values), weights]))

    plain = means(np.abs(change), of_seen)
    size: Means | NoisySize = plain
    if again is not None:
        signed = (np.sign(change) * again + np.sign(again) * change) / 2
        size = NoisySize(means(signed, of_seen), plain, means(change * again, of_seen))
    mean = means(change if again is None else np.nanmean([change, again], axis=0), weight)
    counts = sums_by_cell(rows, len(layout.subgroups), [np.ones(len(change))])[0].sum(axis=1)
    response = Response(mean, size, layout.subgroups, counts, level, threshold)
    typical = response.typical()
    finding: EditFinding = {
        **response.mean,
        "edit": words,
        "rows": len(change),
        "failed": 0,
        "typical_size": (typical["effect"] or 0) * float(of_seen.sum() / weight.sum())
        if len(change)
        else None,
        "rows_seen": int(seen.sum()),
        "typical": typical,
        "subgroups": response.by_subgroup(),
        "threshold": threshold,
        **(response.judgement() if seen.any() else untested("unseen", threshold)),
    }
    if again is not None:
        finding["noise"] = float(np.sqrt(np.nanmean(np.square(change - again))) / 2)
    if before.far is not None and after.far is not None:
        finding["left_the_data"] = {"edited": float(after.far.mean()), "unedited": float(before.far.mean())}
    return finding


@dataclass(frozen=True)
class Pairs:
    """The photos of some rows, before and after an edit."""

    name: str
    description: str
    rows: np.ndarray
    """A mask of those rows in the table."""
    before: PhotoColumn
    after: PhotoColumn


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

    def sample(self, usable: np.ndarray | bool = True, count: int | None = None) -> np.ndarray:
        """Return a mask of `count` of the `usable` rows, by default as many as an edit is tested on."""
        usable = (self.rows.weight > 0) & usable
        return some_rows(self.rows.group, usable, count or self.config.edit_rows, self.config.seed)

    def changed(self, rows: np.ndarray, change: Change | None) -> PhotoColumn:
        """Return the photos of the rows in a mask, after any `change`."""
        photos = self.photos.take(rows)
        return (
            replace(photos, images=EditedImages(photos.images, change, self.system.facts.size))
            if change
            else photos
        )

    def pairs(self, edit: Edit) -> Pairs:
        if isinstance(edit, PixelEdit):
            some = self.sample()
            return Pairs(edit.name, edit.description, some, self.photos.take(some), self.changed(some, edit))
        block = self.system.photo_blocks(self.table)[0].model_copy(update={"column": edit.name})
        after = PhotoColumn.of(self.table, block, alone=False, roots=self.roots)
        refuse_unusable(after.images, after.faults(after.images.absent))
        some = self.sample(np.isin(np.arange(len(self.table)), after.owners))
        return Pairs(edit.name, edit.description, some, self.photos.take(some), after.take(some))

    def _examples(self, pairs: Pairs, change: np.ndarray) -> Examples:
        """Return the photos at the 10th, 50th and 90th percentile of the change. A list shows its first."""
        if not self.config.filmstrips or not len(known := np.flatnonzero(~np.isnan(change))):
            return []
        ranked = known[np.argsort(change[known], kind="stable")]
        ranks = np.rint(np.linspace(0.1, 0.9, _EXAMPLES) * (len(ranked) - 1)).astype(int)

        def shown(photos: PhotoColumn, row: int) -> bytes:
            image = photos.images.take(np.searchsorted(photos.owners, [row]))
            return image.jpegs(_EXAMPLE_SIZE, self.system.facts.crop)[0]

        chosen = dict.fromkeys(ranked[ranks])
        return [(shown(pairs.before, row), shown(pairs.after, row), float(change[row])) for row in chosen]

    def _again(self, table: Table, pairs: Pairs, before: np.ndarray, change: np.ndarray) -> np.ndarray | None:
        """Measure the changes a second time, if the system has noise and that can matter.

        It cannot while all changes have one sign, for their size is then their mean, which noise does not bias.
        """
        if not ((change > 0).any() and (change < 0).any()):
            return None
        few = np.arange(len(change)) < NOISE_ROWS
        repeated = self.system.score_again(table.take(few), pairs.before.take(few))
        if repeated is None or are_alike(before[few], repeated):
            return None
        first, second = (self.system.score_again(table, each) for each in (pairs.before, pairs.after))
        assert first is not None and second is not None
        return None if np.isnan(second - first + change).all() else second - first

    def __call__(self, pairs: Pairs, level: Level, threshold: float | None) -> tuple[EditFinding, Examples]:
        table, rows, facts = self.table.take(pairs.rows), self.rows.take(pairs.rows), self.system.facts
        photos = pairs.before, pairs.after
        before, after = (self.system.score(table, rows, each, self.work, self.runner) for each in photos)
        change = after.values - before.values
        failed = int((~(paired := ~np.isnan(change))).sum())
        has_failed = failed > facts.most_failed * len(change)
        if not paired.any() and not has_failed:
            raise InputError(f'{table.label} has no row with a usable photo before and after "{pairs.name}".')
        again = self._again(table, pairs, before.values, change)
        scored = rows.take(paired), before.take(paired), after.take(paired)
        finding = measure_edit(
            pairs.description,
            *scored,
            self.layout,
            level,
            threshold,
            None if again is None else again[paired],
        )
        finding["failed"] = failed
        if has_failed:
            finding |= {**untested("failed", threshold)}
        return finding, self._examples(pairs, change)
