"""The photos from which traits are learned, and with which they are illustrated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from naim_ray.bundle.model import Model
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.splits.assignment import TEST
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.stats.ridge import CodeRidge

MOST_PHOTOS = 8000
_LONGEST_NAME = 300


@dataclass(frozen=True)
class DistinctPhotos:
    """One photo from each group, out of one photo column.

    They are sorted by their digests, so the first few are a random sample, and much the same sample for any part of a
    table.
    """

    term: str
    images: ImageColumn
    positions: np.ndarray
    """The photos' positions in `images`."""
    codes: np.ndarray
    """The photos' codes [photos, d], after any eraser."""
    rows: np.ndarray
    """Each photo's row, as an index among the rows that are analysed."""

    @classmethod
    def of(cls, model: Model, split: SplitDataset, term: str, used: np.ndarray) -> "DistinctPhotos":
        """Choose the photos of the column `term` from the rows in the mask `used`, but not from test rows."""
        column, digests = split.dataset.photos[term], split.digests[term]
        usable = np.flatnonzero((digests != 0) & (used & (split.sides != TEST))[column.owners])
        usable = usable[np.argsort(digests[usable], kind="stable")]
        groups = np.asarray(split.dataset.rows.group)[column.owners[usable]]
        positions = usable[np.sort(np.unique(groups, return_index=True)[1])][:MOST_PHOTOS]
        own, rows = split.dataset.photo_codes(term)[positions], np.cumsum(used)[column.owners[positions]] - 1
        return cls(term, column.images, positions, np.asarray(model.apply_eraser({term: own})[term]), rows)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def ridge(self) -> CodeRidge:
        return CodeRidge(self.codes)

    def take(self, which: np.ndarray) -> tuple[ImageColumn, np.ndarray]:
        """Return the photos `which` in the table's order, and the position of each of `which` among them."""
        rising, order = np.unique(self.positions[which], return_inverse=True)
        return self.images.take(rising), order

    def contents(self, which: np.ndarray) -> list[bytes]:
        images, order = self.take(which)
        files = list(images.contents())
        return [files[at] for at in order]

    def labels(self, which: np.ndarray) -> list[str]:
        """Return the photos' file names as the table gives them, or else their row numbers."""
        cells = self.images.table.frame[self.images.name].iloc[self.positions[which]]
        return [
            cell
            if isinstance(cell, str) and len(cell) <= _LONGEST_NAME and not cell.startswith("data:")
            else f"row {row}"
            for row, cell in cells.items()
        ]
