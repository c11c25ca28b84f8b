"""A table of photos with attributes' labels, from which directions and remedies are learned."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.labels import read_labels
from naim_ray.analysis.audit.learning import check_labels, learn_directions
from naim_ray.analysis.audit.remedy import Labelled
from naim_ray.analysis.audit.row_parts import group_column, group_hashes
from naim_ray.bundle.model import Model
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.blocks import LONE_IMAGE, Block
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import image_column_name
from naim_ray.data.photos import PhotoColumn, holds_lists
from naim_ray.data.tables.table import Table
from naim_ray.workflows.executor import Executor


@dataclass(frozen=True)
class EncodedPhotos:
    """The rows that have a usable photo."""

    rows: Labelled
    kept: np.ndarray
    """A mask over the table's rows."""
    digests: np.ndarray
    positions: np.ndarray
    photo_codes: np.ndarray
    """Like `digests` and `positions` among the photos, of one photo for each row."""


class LabelledPhotos:
    """Checked at once, and encoded later. Where a cell lists several photos, the labels are those of all."""

    def __init__(self, model: Model, table: Table, config: AuditConfig, may_have_none: bool = False) -> None:
        has_none = may_have_none and not config.attributes
        self.attributes, labels = (
            ([], np.zeros((len(table), 0))) if has_none else read_labels(table, config.attributes)
        )
        whole = np.asarray(~np.isnan(labels).any(axis=1))
        if not whole.all():
            table.notices.append(f"Rows that lack a label: {(~whole).sum():,} of {len(whole):,}, left out.")
        check_labels(self.attributes, labels[whole], int(whole.sum()))
        self._model, self.table, self._labels, self._seed = (
            model,
            table.take(whole),
            labels[whole],
            config.seed,
        )
        group_column(model, self.table)
        column = image_column_name(self.table)
        block = Block(
            name=LONE_IMAGE, column=column, kind="images" if holds_lists(table, column) else "image"
        )
        self.photos = PhotoColumn.of(self.table, block, alone=len(model.photos) == 1)

    def encode(self, executor: Executor) -> Labelled:
        return self.encoded(executor).rows

    def encoded(self, executor: Executor) -> EncodedPhotos:
        model, photos, progress = (
            self._model,
            self.photos,
            executor.progress("Encoding labelled images, parts"),
        )
        stored = PhotoCodes(
            {LONE_IMAGE: photos}, model.autoencoder_folder(), executor.work, executor.encode, progress
        )
        stored.rows_to_keep()
        executor.tell(self.table.notices)
        seen = scan(photos.images, executor.work, executor.run, executor.progress("Finding copies, parts"))
        groups = group_hashes(model, self.table, seen, photos.owners)
        labelled = Labelled(photos.by_row(codes := stored.of_photos(LONE_IMAGE)), self._labels, groups)
        kept, rising = labelled.complete(), np.lexsort((seen.digests, photos.owners))
        positions = rising[np.searchsorted(photos.owners, np.flatnonzero(kept), "right") - 1]
        return EncodedPhotos(labelled.take(kept), kept, seen.digests[positions], positions, codes[positions])

    def directions(self, executor: Executor) -> Directions:
        known, encoder_id = self.encode(executor), self._model.image_info.encoder_id
        return learn_directions(
            known.codes, known.labels, known.groups, self.attributes, encoder_id, self._seed
        )
