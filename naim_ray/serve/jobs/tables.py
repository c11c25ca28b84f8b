"""Finding the tables under the service's roots, for a person to choose from."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from itertools import islice

from naim_ray.data.images.locate import is_within
from naim_ray.io import manifest, storage
from naim_ray.serve.jobs.messages import Tables

MOST_TABLES, MOST_FOLDERS, MOST_NAMES, SECONDS = 500, 1000, 200_000, 5.0
_PARQUET = (".parquet", ".pq")
# .json is left out, because a run folder is full of such files and none is a table.
_TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
_ENDINGS = (*_PARQUET, *_TEXT, *(f"{each}.gz" for each in _TEXT), ".xlsx", ".xlsm", ".xls", ".ods")


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is a folder. A symbolic link does not count as one, so it is not followed."""
    if storage.is_remote(folder):
        yield from ((name, not entry.is_file) for name, entry in storage.entries(folder))
        return
    with os.scandir(folder) as found:  # unlike Arrow's listing, this can stop early among a million photos
        yield from ((entry.name, entry.is_dir(follow_symlinks=False)) for entry in found)


def _data_set_of(part: str, names: list[str]) -> str | None:
    """Return the Parquet data set's folder that `part` belongs to, judging by the `names` in its own folder."""
    if not all(name.lower().endswith(_PARQUET) for name in names):
        return None
    folder = whole = storage.parent(part)
    while "=" in storage.name(whole):
        whole = storage.parent(whole)
    return whole if whole != folder or len(names) > 1 else None


class _Search(threading.Thread):
    """A breadth-first search for tables, so that a limit cuts off only the deepest folders."""

    def __init__(self, roots: tuple[str, ...], state: str) -> None:
        super().__init__(daemon=True)
        self._roots, self._state = roots, state
        self.found: dict[str, None] = {}
        self.complete = False

    def run(self) -> None:
        waiting, names_left, all_read = deque(self._roots), MOST_NAMES, True
        for _ in range(MOST_FOLDERS):
            if not waiting or not names_left or len(self.found) > MOST_TABLES:
                break
            folder = waiting.popleft()
            try:
                entries = sorted(islice(_entries(folder), names_left))
            except OSError:
                all_read = False
                continue
            names_left -= len(entries)
            waiting += self._visit(folder, [each for each in entries if each[0][:1] not in "._"])
        self.complete = all_read and not waiting and names_left > 0 and len(self.found) <= MOST_TABLES

    def _visit(self, folder: str, entries: list[tuple[str, bool]]) -> list[str]:
        """Record the folder's tables, and return its subfolders."""
        names = [name for name, _ in entries]
        is_model = manifest.MANIFEST in names and "additive.safetensors" in names
        if is_model or (folder not in self._roots and storage.real(folder) == storage.real(self._state)):
            return []
        files = [
            storage.join(folder, n) for n, inner in entries if not inner and n.lower().endswith(_ENDINGS)
        ]
        whole = _data_set_of(files[0], names) if files else None
        for path in [*filter(None, [whole]), *files][: MOST_TABLES + 1]:
            # A name that is not valid text could not be sent back in a job.
            if path.isprintable() and is_within(path, self._roots):
                self.found[path] = None
        return [storage.join(folder, name) for name, inner in entries if inner]


class TableFinder:
    """The finder runs one search at a time, and returns what it has so far. A bucket's listing cannot be stopped."""

    def __init__(self, roots: tuple[str, ...], state: str) -> None:
        self._roots, self._state = roots, state
        self._lock, self._search = threading.Lock(), _Search(roots, state)

    def tables(self) -> Tables:
        with self._lock:
            if not self._search.is_alive():
                self._search = _Search(self._roots, self._state)
                self._search.start()
            search = self._search
        search.join(SECONDS)
        complete, first = search.complete, f"{self._roots[0]}/" if self._roots else ""
        paths = [path.removeprefix(first) for path in list(search.found)[:MOST_TABLES]]
        return Tables(roots=list(self._roots), tables=paths, complete=complete)
