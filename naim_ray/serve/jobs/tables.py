"""Finding the tables under the service's roots, for a person to choose from."""

import os
import re
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow.parquet as pq

from naim_ray.data.images.locate import is_within
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.stages import RAY, is_stage
from naim_ray.serve.jobs.messages import Tables

MOST_TABLES, MOST_FOLDERS, MOST_NAMES, SECONDS = 500, 1000, 200_000, 5.0
_PARQUET = (".parquet", ".pq")
# .json is left out, because a run folder is full of such files and none is a table.
_TEXT = (".csv", ".tsv", ".jsonl", ".ndjson")
_ENDINGS = (*_PARQUET, *_TEXT, *(f"{each}.gz" for each in _TEXT), ".xlsx", ".xlsm", ".xls", ".ods")


_RUN, _OF_A_RUN = {"report.html", "metrics.json"}, ("rows.parquet", "trials.csv", "unusable_images.csv")
"""The files by which a training run's folder is known, and the tables that it writes about itself."""
_HEAD_BYTES = 1 << 16


def _lacks(path: str, columns: Sequence[str]) -> bool:
    """Return whether a table clearly lacks one of the columns, judging by its schema or by its first lines."""
    name = path.lower()
    if not columns or not name.endswith((*_PARQUET, *_TEXT)) or not storage.info(path).is_file:
        return False
    try:
        with storage.open_input(path) as file:
            is_parquet = name.endswith(_PARQUET)
            head = (
                " ".join(pq.read_schema(file).names)
                if is_parquet
                else file.read(_HEAD_BYTES).decode("latin-1")
            )
    except (OSError, ValueError):
        return True
    if len(head) == _HEAD_BYTES and "\n" not in head:
        return False
    # Letters and digits of ASCII are the same in every encoding, once the zero bytes of UTF-16 are gone.
    plain = head.replace("\0", "").lower()
    in_path = path.lower() if is_parquet else ""
    return any(
        word not in plain + in_path for each in columns for word in re.findall("[a-z0-9]+", each.lower())
    )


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

    def __init__(self, roots: tuple[str, ...], state: str, columns: Sequence[str] = ()) -> None:
        super().__init__(daemon=True)
        self._roots, self._state, self._columns = roots, state, columns
        self.found: dict[str, bool] = {}
        """For each table, whether it lacks one of the `columns`."""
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
        is_state = folder not in self._roots and storage.real(folder) == storage.real(self._state)
        if is_model or is_state or {"jobs", "locks"} <= set(names):
            return []
        if any(map(is_stage, names)):
            entries = [each for each in entries if not is_stage(each[0]) and each[0] != RAY]
        if set(names) >= _RUN:
            entries = [each for each in entries if each[0] not in _OF_A_RUN]
        files = [
            storage.join(folder, n) for n, inner in entries if not inner and n.lower().endswith(_ENDINGS)
        ]
        whole = _data_set_of(files[0], names) if files else None
        for path in [*filter(None, [whole]), *files][: MOST_TABLES + 1]:
            # A name that is not valid text could not be sent back in a job.
            if path.isprintable() and is_within(path, self._roots):
                self.found[path] = _lacks(path, self._columns)
        return [storage.join(folder, name) for name, inner in entries if inner]


class TableFinder:
    """The finder runs one search at a time, and returns what it has so far. A bucket's listing cannot be stopped."""

    def __init__(self, roots: tuple[str, ...], state: str) -> None:
        self._roots, self._state = roots, state
        self._lock, self._search = threading.Lock(), _Search(roots, state)

    def tables(self, columns: Sequence[str] = ()) -> Tables:
        """Return the tables, and which of them lack one of the `columns`."""
        with self._lock:
            if not self._search.is_alive():
                self._search = _Search(self._roots, self._state, columns)
                self._search.start()
            search = self._search
        search.join(SECONDS)
        complete, first = search.complete, f"{self._roots[0]}/" if self._roots else ""
        found = {path.removeprefix(first): lacks for path, lacks in list(search.found.items())[:MOST_TABLES]}
        unsuited = [path for path, lacks in found.items() if lacks]
        return Tables(roots=list(self._roots), tables=list(found), unsuited=unsuited, complete=complete)
