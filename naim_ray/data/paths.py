"""Finds paths that another system spelled: Windows ignores letter case, and macOS may decompose accents."""

import posixpath
import unicodedata
from collections import defaultdict

from naim_ray.io import storage


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Respeller:
    """Finds the stored spelling of paths. It lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def _names(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            try:
                names = storage.children(folder) if storage.is_folder(folder) else []
            except (OSError, ValueError):  # a folder that may not be listed, or a name that none can have
                names = []
            for name in names:
                self._listings[folder][fold(name)].append(name)
        return self._listings[folder]

    def __call__(self, path: str, start: str = "") -> str:
        """Return the absolute `path` with each part below the folder `start` spelled as it is stored."""
        if not path.startswith(f"{start}/"):
            return path
        found = start or "/"
        for part in path[len(start) + 1 :].split("/"):
            alike = self._names(found).get(fold(part), [part])
            found = posixpath.join(found, part if part in alike else alike[0])
        return found


def as_stored(path: storage.PathLike) -> str:
    """Return the absolute path of a file that the user named, as the disk spells it."""
    full = storage.absolute(path)
    return full if storage.exists(full) else Respeller()(full)
