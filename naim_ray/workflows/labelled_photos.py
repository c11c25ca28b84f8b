"""A table of photos with attributes' labels, from which directions and remedies are learned."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.labels import Attribute, read_labels
from naim_ray.analysis.audit.learning import check_labels
from naim_ray.analysis.audit.remedy import Labelled
from naim_ray.analysis.audit.system import only_photo_block
from naim_ray.analysis.audit.table_rows import group_column, group_hashes
from naim_ray.bundle.model import Model
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.blocks import LONE_IMAGE
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.scan import scan
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.encoders.config import DEFAULT_ENCODER, DEFAULTS, EncoderConfig
from naim_ray.encoders.registry import crop_of
from naim_ray.workflows.executor import Executor


@dataclass(frozen=True)
class EncoderChoice:
    """The encoder that reads the photos: a model's own, or one that the user named."""

    name: str = DEFAULT_ENCODER
    settings: EncoderConfig = DEFAULTS
    group: str | None = None
    """The model's column of groups."""
    alone: bool = True
    """Whether the model has one photo column, in which a cell may therefore not be empty."""

    @classmethod
    def of(cls, model: Model) -> "EncoderChoice":
        return cls(model.autoencoder_folder(), DEFAULTS, model.schema.group, len(model.photos) == 1)

    @property
    def crop(self) -> Crop:
        return crop_of(self.name, self.settings)

    def folder(self, executor: Executor) -> str:
        return executor.encoder(self.name, self.settings)


@dataclass(frozen=True)
class EncodedPhotos:
    """The m rows that have a usable photo. For a row with several, the last three fields describe one of them."""

    rows: Labelled
    kept: np.ndarray
    """A mask of those rows in the table."""
    digests: np.ndarray
    positions: np.ndarray
    """[m]: the photo's position in the photo column."""
    photo_codes: np.ndarray


class LabelledPhotos:
    """The rows that have every label. Making it checks the labels, and `encode` reads the photos.

    Where a cell lists several photos, its row's labels apply to all of them.
    """

    def __init__(
        self, encoder: EncoderChoice, table: Table, names: tuple[str, ...] | None, may_have_none: bool = False
    ) -> None:
        self.attributes: list[Attribute] = []
        labels = np.zeros((len(table), 0))
        if names or not may_have_none:
            self.attributes, labels = read_labels(table, names)
        complete = np.asarray(~np.isnan(labels).any(axis=1))
        if lacking := int((~complete).sum()):
            table.warnings.append(f"{lacking:,} of the {len(table):,} rows lack a label, and are left out.")
        check_labels(self.attributes, labels[complete], int(complete.sum()))
        self.encoder, self.table, self._labels = encoder, table.take(complete), labels[complete]
        self._group = group_column(self.table, encoder.group)
        self.photos = PhotoColumn.of(self.table, only_photo_block(table), encoder.alone)

    def encode(self, executor: Executor) -> EncodedPhotos:
        photos, encoder, work = self.photos, self.encoder.folder(executor), executor.work
        progress = executor.progress("Encoding labelled images, parts")
        stored = PhotoCodes({LONE_IMAGE: photos}, encoder, work, executor.encode, progress)
        stored.rows_to_keep()
        executor.warn(self.table.warnings)
        seen = scan(photos.images, work, executor.run, executor.progress("Finding copies of images, parts"))
        groups = group_hashes(self.table, self._group, seen, photos.owners)
        labelled = Labelled(photos.by_row(codes := stored.of_photos(LONE_IMAGE)), self._labels, groups)
        # Of a row's photos, the one with the largest digest stands for the row, as in `row_digests`.
        kept, rising = labelled.complete(), np.lexsort((seen.digests, photos.owners))
        positions = rising[np.searchsorted(photos.owners, np.flatnonzero(kept), "right") - 1]
        return EncodedPhotos(labelled.take(kept), kept, seen.digests[positions], positions, codes[positions])
