"""Finds the image file that a cell's path means."""

import contextlib
import itertools
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyarrow import fs

from naim_ray.data.images.decoding import SUFFIXES, ImageError
from naim_ray.data.paths import Respeller, fold
from naim_ray.errors import InputError
from naim_ray.io import storage

_ABSENT = "does not exist"
_MOST_FOLDERS = 300
_DEEPEST = 3


@dataclass(frozen=True, slots=True)
class ImageFile:
    path: str
    size: int
    modified: int


def _as_path(cell: str) -> str:
    return cell.strip().strip('"').replace("\\", "/").removeprefix("file://")


def is_within(path: str, roots: tuple[str, ...]) -> bool:
    """Return whether `path` lies under one of `roots`, once links and `..` are resolved."""
    return any(f"{storage.real(path)}/".startswith(f"{storage.real(root).rstrip('/')}/") for root in roots)


def _matching_files(cell: str, by_name: dict[str, list[str]]) -> list[str]:
    """Return the files whose path ends with the cell's path, or is the end of the cell's path."""
    wanted = fold(posixpath.normpath(_as_path(cell))).split("/")[::-1]
    return [
        path
        for path in by_name.get(wanted[0], ())
        if all(a == b for a, b in zip(wanted[1:], fold(path).split("/")[-2::-1], strict=False))
    ]


class Locator:
    """Finds image files from a table's folder, as the Windows or macOS machine that wrote the table would.

    With `roots`, no file outside them is looked at.
    """

    def __init__(self, folder: str, roots: tuple[str, ...] | None = None) -> None:
        self._folder, self._roots = folder, roots
        self._respell = Respeller()
        self._has_folder = storage.is_remote(folder) or storage.is_folder(folder)
        self._remote_files: dict[str, dict[str, fs.FileInfo]] = {}
        self.found_in: list[str] = []
        """The folders in which `find_all` found files that were not where their cells said."""

    def find_all(self, cells: Sequence[str]) -> list[ImageFile | ImageError]:
        """Return each cell's file. If no file is where its cell says, search the subfolders.

        If some files are in place, the others count as missing, since a file of the same name elsewhere may be a mask
        or another photo.
        """
        found: list[ImageFile | ImageError] = []
        for cell in cells:
            try:
                found.append(self.find(cell))
            except ImageError as error:
                found.append(error.with_traceback(None))
        lost = {row: cells[row] for row, each in enumerate(found) if str(each) == _ABSENT}
        if not lost or any(isinstance(each, ImageFile) for each in found):
            return found
        by_name = self._files_below()
        matches = {row: _matching_files(cell, by_name) for row, cell in lost.items()}
        if ambiguous := next((paths for paths in matches.values() if len(paths) > 1), None):
            raise InputError(
                f"The table's images are not in {self._folder}, and more than one file below it fits a name: "
                f"{ambiguous[0]} and {ambiguous[1]}. Name their folder with the setting data.image_folder."
            )
        for row, paths in matches.items():
            file = self._file(self._under_folder(paths[0])) if paths else None
            found[row] = file or ImageError(f"{_ABSENT} in or below {self._folder} (data.image_folder)")
        self.found_in = sorted({posixpath.dirname(paths[0]) or "." for paths in matches.values() if paths})
        return found

    def _files_below(self) -> dict[str, list[str]]:
        """Return the image files in the nearest subfolders, keyed by folded name both with and without its suffix."""
        by_name, folders = defaultdict(list), [""]
        for folder in itertools.islice(folders, _MOST_FOLDERS):  # the list grows, breadth first
            full, entries = self._under_folder(folder).removesuffix("/."), []
            if self._roots is None or is_within(full, self._roots):
                with contextlib.suppress(OSError):
                    entries = sorted(storage.entries(full), key=lambda entry: entry[0])
            for name, info in entries:
                path = posixpath.join(folder, name)
                if name.startswith((".", "__")):
                    continue
                if not info.is_file and path.count("/") < _DEEPEST:
                    folders.append(path)
                elif info.is_file and name.lower().endswith(SUFFIXES):
                    by_name[fold(name)].append(path)
                    by_name[fold(posixpath.splitext(name)[0])].append(path)
        return by_name

    def find(self, cell: str) -> ImageFile:
        text = _as_path(cell)
        if storage.is_remote(text):
            if text.split("://")[0] != self._folder.split("://")[0]:
                raise ImageError("is not in the table's store; download it first")
            candidates = [text]
        elif re.match(r"/?[A-Za-z]:/|//", text) and os.name != "nt":
            parts = text.split("/")  # C:\Users\a\photos\1.jpg may have come along as photos/1.jpg
            candidates = [self._under_folder("/".join(parts[i:])) for i in range(1, len(parts)) if parts[i]]
        elif text.startswith("/") and storage.is_remote(self._folder):
            raise ImageError("is not in the table's store; upload it first")
        else:
            decoded = [unquote(text)] if cell.startswith("file://") else []  # as `Path.as_uri` writes it
            home = [os.path.expanduser(text)] if text.startswith("~/") else []
            candidates = [self._under_folder(each) for each in (text, *decoded, *home)]
        if self._roots is not None and not all(is_within(path, self._roots) for path in candidates):
            raise ImageError("lies outside the folders that may be read")
        for path in candidates:
            if found := self._file(path) or self._file(self._respelled(path)):
                return found
        raise ImageError(_ABSENT)

    def _under_folder(self, relative: str) -> str:
        scheme, mark, inner = self._folder.rpartition("://")
        return scheme + mark + posixpath.normpath(os.path.join(inner, relative))

    def _file(self, path: str) -> ImageFile | None:
        if self._roots is not None and not is_within(path, self._roots):
            return None
        if storage.is_remote(path):  # one listing answers for a thousand files
            folder, name = posixpath.split(path)
            if folder not in self._remote_files:
                self._remote_files[folder] = dict(storage.entries(folder))
            info = self._remote_files[folder].get(name)
        else:
            try:
                info = storage.info(path)
            except (OSError, ValueError):  # a name too long for the disk, or with a NUL in it
                return None
        return ImageFile(path, info.size, info.mtime_ns or 0) if info is not None and info.is_file else None

    def _respelled(self, path: str) -> str:
        """Return the stored path that differs only in letter case or in how accents are encoded."""
        is_below = path.startswith(f"{self._folder}/") and self._has_folder
        return self._respell(path, self._folder if is_below else "")
