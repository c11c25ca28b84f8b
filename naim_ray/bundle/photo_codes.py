"""The stored codes of a table's photo columns, read by row."""

from collections.abc import Iterable, Mapping

import numpy as np

from naim_ray.additive.rows import slices
from naim_ray.data.images.sources import CHUNK_ROWS
from naim_ray.data.images.unusable import refuse_unusable
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.streamed import StreamedCodes, is_large
from naim_ray.encoders.codes import StoredCodes, read_codes
from naim_ray.encoders.folder import read_info
from naim_ray.io import storage
from naim_ray.io.parts import Runner, in_process, write_part
from naim_ray.progress import Progress, silent


class PhotoCodes:
    """Encodes a table's photo columns, stores the codes under `work`, and reads them back by row."""

    def __init__(
        self,
        photos: Mapping[str, PhotoColumn],
        autoencoder: str,
        work: str,
        runner: Runner = in_process,
        progress: Progress = silent,
    ) -> None:
        self.photos, self._width, self._stored = photos, read_info(autoencoder).code_size, {}
        total, before = sum(len(column.images.chunks) for column in photos.values()), 0
        for name, column in photos.items():

            def overall(done: int, _: int, note: str, before: int = before) -> None:
                progress(before + done, total, note)

            self._stored[name] = StoredCodes(column.images, autoencoder, work, runner, overall)
            before += len(column.images.chunks)

    def refuse_unusable(self) -> None:
        for name, column in self.photos.items():
            refuse_unusable(column.images, column.faults(self._stored[name].problems))

    def rows_to_keep(self) -> np.ndarray:
        """Return a mask of the rows that the settings for unusable photos keep, and warn in `table.warnings`."""
        masks = [column.rows_to_keep(self._stored[name].problems) for name, column in self.photos.items()]
        return np.asarray(np.logical_and.reduce(masks))

    def of_photos(self, name: str, span: slice | None = None) -> np.ndarray:
        """Return the codes [photos, d] of one column's photos, or of the consecutive ones in `span`."""
        column = self.photos[name]
        span = span or slice(0, len(column.owners))
        parts = zip(column.images.chunks, self._stored[name].paths, strict=True)
        needed = [
            (chunk.start, path)
            for chunk, path in parts
            if chunk.start < span.stop and span.start < chunk.stop
        ]
        if not needed:
            return np.zeros((0, self._width), np.float32)
        first = needed[0][0]
        return read_codes([path for _, path in needed])[span.start - first : span.stop - first]

    def _streamed(self, paths: Iterable[str]) -> StreamedCodes:
        return StreamedCodes.of(list(paths), "code", nan_is_empty=True)

    def of_column(self, name: str) -> tuple[np.ndarray | StreamedCodes, np.ndarray | StreamedCodes]:
        """Return a column's codes by row [rows, d] and by photo [photos, d]. Large ones stay in their files."""
        column, paths = self.photos[name], self._stored[name].paths
        if not paths or not is_large(max(column.rows, len(column.owners)) * self._width):
            return column.by_row(own := self.of_photos(name)), own
        by_row = self._streamed(files := list(self.files_by_row(name)))
        return by_row, by_row if files == paths else self._streamed(paths)

    def files_by_row(self, name: str) -> dict[str, slice]:
        """Return the files that hold a column's code for each row, each with its rows.

        For lists of photos, this first writes each row's mean code.
        """
        column, stored = self.photos[name], self._stored[name]
        if np.array_equal(column.owners, np.arange(column.rows)):
            return {
                path: slice(c.start, c.stop)
                for path, c in zip(stored.paths, column.images.chunks, strict=True)
            }
        files = {
            storage.join(stored.folder, f"means-{rows.start}.parquet"): rows
            for rows in slices(column.rows, CHUNK_ROWS)
        }
        for path, rows in files.items():
            write_part(path, {"code": column.by_row(self.of_photos(name, column.span(rows)), rows)})
        return files

    def of_rows(self, rows: slice) -> dict[str, np.ndarray]:
        """Return each column's codes [rows, d] for some consecutive rows."""
        return {
            name: column.by_row(self.of_photos(name, column.span(rows)), rows)
            for name, column in self.photos.items()
        }
