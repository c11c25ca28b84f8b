"""Divides a table's images into chunks that any process can stream, so that they are never all in memory."""

import contextlib
import copy
import hashlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from naim_ray.data.config import DataConfig
from naim_ray.data.images.cells import Pixels, as_file, read_cell
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import SUFFIXES, Handling, ImageError, NoImageError, decode, preprocess
from naim_ray.data.images.locate import ImageFile, Locator
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.data.paths import as_stored
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.release import release
from naim_ray.threads import ahead

CHUNK_ROWS = 512
BATCH_ROWS = 32
Content = bytes | ImageError
Problems = dict[int, ImageError]
"""The unusable images, by the row's position in its table."""
Item = ImageFile | bytes | Pixels | ImageError | None
Checksums = dict[ImageFile, str]
_HASHING_THREADS = 8


def _content(item: Item) -> Content:
    try:
        if isinstance(item, ImageFile):
            return storage.read_bytes(item.path)
        return as_file(item) if isinstance(item, Pixels) else item or NoImageError("is missing")
    except (FileNotFoundError, PermissionError):
        return ImageError("cannot be read")
    except ImageError as error:
        return error


def _checksum(file: ImageFile) -> str:
    """Return a local file's hash, since copying keeps sizes and times. An object store's times can be trusted."""
    if storage.is_remote(file.path):
        return repr(file)
    try:
        return storage.checksum(file.path)
    except OSError:
        return "unreadable"


def _identity(item: Item, checksums: Checksums) -> str:
    if isinstance(item, ImageFile):
        return checksums[item]
    content = _content(item)
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else str(content)


@dataclass(frozen=True)
class Chunk(ABC):
    """The images of a table's rows `start` to `stop`, in a form that can be sent to another process."""

    start: int
    stop: int

    @abstractmethod
    def contents(self) -> Iterator[Content]:
        """Yield each row's image file as bytes, or the reason why it has none."""

    @abstractmethod
    def identities(self, checksums: Checksums) -> list[str]:
        """Return a text for each row that changes with its image."""


@dataclass(frozen=True)
class ListedChunk(Chunk):
    """A chunk of a table whose cells name files, or hold bytes or pictures."""

    items: list[Item]

    def contents(self) -> Iterator[Content]:
        return map(_content, self.items)

    def identities(self, checksums: Checksums) -> list[str]:
        return [_identity(item, checksums) for item in self.items]


@dataclass(frozen=True)
class ParquetChunk(Chunk):
    """A chunk whose images lie at the increasing `offsets` of one row group of a Parquet file."""

    file: ImageFile
    column: str
    row_group: int
    offsets: list[int]
    named: dict[int, Item]
    """The files, by offset, of the rows that have a path and no bytes."""

    def contents(self) -> Iterator[Content]:
        wanted = set(self.offsets)
        with storage.open_input(self.file.path) as file:
            parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            batches = parquet.iter_batches(BATCH_ROWS, row_groups=[self.row_group], columns=[self.column])
            cells = itertools.chain.from_iterable(batch.column(0) for batch in batches)
            for offset, cell in enumerate(itertools.islice(cells, self.offsets[-1] + 1)):
                if offset in wanted:
                    value = cell.as_py()
                    content = value["bytes"] if isinstance(value, dict) else value
                    yield _content(content or self.named.get(offset))

    def identities(self, checksums: Checksums) -> list[str]:
        group = storage.fingerprint(checksums[self.file], self.column, self.row_group)
        return [
            _identity(self.named[at], checksums) if at in self.named else f"{group} {at}"
            for at in self.offsets
        ]


def pictures(
    chunk: Chunk, size: int, config: DataConfig, handling: list[Handling] | None = None, crop: Crop = "square"
) -> Iterator[tuple[np.ndarray, Problems]]:
    """Yield batches of uint8 [rows, size, size, 3], with their problems. An unusable image is black.

    Each row's `Handling` is appended to `handling`.
    """

    def decoded(content: Content) -> tuple[np.ndarray, Handling] | ImageError:
        try:
            return content if isinstance(content, ImageError) else preprocess(content, size, config, crop)
        except ImageError as error:
            return error.with_traceback(None)

    rows = enumerate(ahead(decoded, chunk.contents(), 2 * BATCH_ROWS), chunk.start)
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        pixels, problems = np.zeros((len(batch), size, size, 3), np.uint8), {}
        for index, (row, found) in enumerate(batch):
            if isinstance(found, ImageError):
                problems[row], applied = found, Handling()
            else:
                pixels[index], applied = found
            if handling is not None:
                handling.append(applied)
        yield pixels, problems


def _paths(part: str, column: str) -> list[str | None]:
    """Return the path in each {bytes, path} cell of a Parquet part, or None where the cell has bytes."""
    paths: list[str | None] = []
    with storage.open_input(part) as file:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        leaves = [leaf.path for leaf in parquet.schema]
        for group in range(parquet.num_row_groups):
            layout, all_have_bytes = parquet.metadata.row_group(group), True
            if {f"{column}.bytes", f"{column}.path"} <= set(leaves):
                statistics = layout.column(leaves.index(f"{column}.bytes")).statistics
                all_have_bytes = statistics is not None and statistics.null_count == 0
            if all_have_bytes:
                paths += [None] * layout.num_rows
                continue
            for batch in parquet.iter_batches(BATCH_ROWS, row_groups=[group], columns=[column]):
                cells = batch.column(0).to_pylist()
                paths += [cell["path"] if cell and not cell["bytes"] else None for cell in cells]
    return paths


class ImageColumn:
    """The images of a table's rows. With `roots`, files outside those folders count as unusable."""

    def __init__(self, table: Table, name: str, roots: tuple[str, ...] | None = None) -> None:
        self.table, self.name, self.roots = table, table.find(name), roots
        if table.config.align_faces:
            from naim_ray.data.images.faces import check_detector

            check_detector()
        self._checksums: Checksums = {}
        is_in_parquet = self.name in table.stored_images
        self._items = self._in_parquet() if is_in_parquet else self._located(table.frame[self.name])
        """Each row's image. For a row whose bytes stay in Parquet, it is None."""
        self._make_chunks()

    def _make_chunks(self) -> None:
        self.absent: Problems = {row: e for row, e in enumerate(self._items) if isinstance(e, ImageError)}
        """The problems that are known before any image is opened."""
        self.chunks = (
            self._parquet_chunks() if self.name in self.table.stored_images else self._listed_chunks()
        )

    def _listed_chunks(self) -> list[Chunk]:
        runs = ((at, self._items[at : at + CHUNK_ROWS]) for at in range(0, len(self._items), CHUNK_ROWS))
        return [ListedChunk(at, at + len(items), items) for at, items in runs]

    def _located(self, cells: Iterable[object]) -> list[Item]:
        read: list[Any] = []
        for cell in cells:
            try:
                read.append(read_cell(cell))
            except ImageError as error:
                read.append(error.with_traceback(None))
        folder, chosen = self.table.folder, self.table.config.image_folder
        if chosen:
            from_table = not storage.is_remote(chosen) and not chosen.startswith("~")
            folder = storage.absolute(storage.join(folder, chosen) if from_table else chosen)
            if storage.is_remote(folder) and folder.split("://")[0] != self.table.folder.split("://")[0]:
                raise InputError(f"Setting data.image_folder: {chosen} is not in the table's store.")
        locator = Locator(folder, self.roots)
        files = iter(locator.find_all([each for each in read if isinstance(each, str)]))
        if found_in := [f"{each}/" for each in locator.found_in]:
            self.table.warnings.once(
                f"folder {self.name}",
                f'The files that "{self.name}" names were found in {", ".join(found_in[:3])}'
                f"{' and other folders' if found_in[3:] else ''} under {folder}.",
            )
        return [next(files) if isinstance(each, str) else each for each in read]

    def _in_parquet(self) -> list[Item]:
        paths = [path for part in self.table.stored_images[self.name] for path in _paths(part, self.name)]
        named = {row: paths[at] for row, at in enumerate(self.table.frame[self.name]) if paths[at]}
        items: list[Item] = [None] * len(self.table)
        for (row, path), item in zip(named.items(), self._located(named.values()), strict=True):
            items[row] = ImageError(f"is at {path}, which {item}") if isinstance(item, ImageError) else item
        return items

    def _parquet_chunks(self) -> list[Chunk]:
        positions, first = self.table.frame[self.name].to_numpy(), 0
        chunks: list[Chunk] = []
        for path in self.table.stored_images[self.name]:
            details = storage.info(path)
            part = ImageFile(path, details.size, details.mtime_ns or 0)
            with storage.open_input(path) as file:
                layout = pq.read_metadata(file)
            for group in range(layout.num_row_groups):
                rows = layout.row_group(group).num_rows
                start, stop = np.searchsorted(positions, [first, first + rows]).tolist()
                step = max(CHUNK_ROWS, -(-rows // 16))  # each chunk reads its row group from the start
                for at in range(start, stop, step):
                    offsets = (positions[at : min(at + step, stop)] - first).tolist()
                    pairs = zip(offsets, self._items[at : at + len(offsets)], strict=True)
                    named: dict[int, Item] = {offset: item for offset, item in pairs if item is not None}
                    chunks.append(ParquetChunk(at, at + len(offsets), part, self.name, group, offsets, named))
                first += rows
        return chunks

    def take(self, rows: np.ndarray) -> "ImageColumn":
        """Return the images of some rows, given as a mask or as increasing positions, without searching again."""
        taken = copy.copy(self)
        taken.table = self.table.take(rows)
        taken._items = [self._items[row] for row in np.arange(len(self._items))[rows]]
        taken._make_chunks()
        return taken

    def load(self, size: int, crop: Crop = "square") -> np.ndarray:
        """Return all pictures at once, uint8 [rows, size, size, 3]. This is meant for a handful of rows."""
        config = self.table.config
        batches = [batch for chunk in self.chunks for batch, _ in pictures(chunk, size, config, crop=crop)]
        return np.concatenate(batches) if batches else np.zeros((0, size, size, 3), np.uint8)

    def jpegs(self, side: int, crop: Crop) -> list[bytes]:
        """Return what an encoder sees of each picture as a JPEG file, in its true proportions. All must be usable."""
        config = self.table.config
        if crop == "square" or config.align_faces:
            return list(map(to_jpeg, self.load(side, crop)))
        return [to_jpeg(WholePhoto.of(each, config, crop, side).image) for each in self.contents()]

    def contents(self) -> Iterator[bytes]:
        """Yield each row's image file. All must have been found usable earlier in the run."""
        for chunk in self.chunks:
            for content in chunk.contents():
                if not isinstance(content, bytes):
                    raise InputError(f'A photo in "{self.name}" changed during the run, and now {content}.')
                yield content

    def files(self) -> set[ImageFile]:
        """Return every file that the pictures are read from."""
        parts = [chunk.file for chunk in self.chunks if isinstance(chunk, ParquetChunk)]
        return {file for file in (*parts, *self._items) if isinstance(file, ImageFile)}

    def _checksums_of_files(self) -> Checksums:
        files = list(self.files() - self._checksums.keys())
        with ThreadPoolExecutor(_HASHING_THREADS) as threads:
            shares = [files[start::_HASHING_THREADS] for start in range(_HASHING_THREADS)]
            for found in threads.map(lambda share: {file: _checksum(file) for file in share}, shares):
                self._checksums.update(found)
        return self._checksums

    def identities(self) -> list[str]:
        """Return a text for each row that changes with its image, whichever other rows are taken with it."""
        checksums = self._checksums_of_files()
        return [each for chunk in self.chunks for each in chunk.identities(checksums)]

    def fingerprint(self) -> str:
        """Return a fingerprint of the images' content and order, the preprocessing settings and naim-ray's code."""
        config, checksums = self.table.config, self._checksums_of_files()
        chunks = [storage.fingerprint(chunk.identities(checksums)) for chunk in self.chunks]
        return storage.fingerprint(
            chunks, config.align_faces, config.max_pixels, config.background, release()
        )


def folder_table(folder: storage.PathLike, config: DataConfig) -> Table | None:
    """Return a table whose column `image` names each picture below `folder`, or None if there is none."""
    names = [name for name in storage.list_files(folder) if name.lower().endswith(SUFFIXES)]
    names = [name for name in names if not storage.name(name).startswith(".")]
    if not names:
        return None
    table = Table.of(pd.DataFrame({"image": names}), config.replace(image="image"), storage.name(folder))
    table.path = storage.join(storage.absolute(folder), "table")
    return table


def _looks_like_image(cell: object) -> bool:
    text = str(cell.get("path") if isinstance(cell, dict) else cell).strip().lower()
    return text.endswith(SUFFIXES) or text.startswith("data:image/")


def image_column_name(table: Table) -> str:
    """Return the column that the settings name, or else the only one that holds images."""
    if given := table.config.image:
        return table.find(given if isinstance(given, str) else given[0])
    first = {name: cells[cells.notna() & (cells != "")].head(1) for name, cells in table.frame.items()}
    named = [name for name, cells in first.items() if any(map(_looks_like_image, cells))]
    found = [*table.stored_images, *named]
    if len(found) != 1:
        raise InputError(
            f"{table.label} has {len(found)} columns that look like images. Name one with --image."
        )
    return str(found[0])


@contextlib.contextmanager
def opened_picture(path: storage.PathLike) -> Iterator[bytes]:
    """Yield the bytes of a file that the user named, and name that file in any `ImageError` of the block."""
    if not storage.info(stored := as_stored(path)).is_file:
        raise InputError(f"There is no image at {path}.")
    try:
        yield storage.read_bytes(stored)
    except ImageError as error:
        raise InputError(f"{path} {error}.") from None


def read_picture(path: storage.PathLike, size: int, config: DataConfig, crop: Crop = "square") -> np.ndarray:
    with opened_picture(path) as content:
        return decode(content, size, config, crop)
