"""Proves that naim-ray wrote a file: by a checksum in the ledger, by a manifest's list, or else by its content."""

import posixpath
from collections.abc import Iterable
from pathlib import PurePosixPath

from naim_ray.io import manifest, storage
from naim_ray.io.ownership.signatures import is_recognised

LEDGER = ".naim-ray.json"
_KIND, _VERSION = "ledger", 1


class Ledger:
    """The checksums of what was written in `folder`, by relative name. A file that was edited since is the user's."""

    def __init__(self, folder: str) -> None:
        self.folder, self._path = folder, storage.join(folder, LEDGER)
        found = manifest.read_record(self._path, _KIND, _VERSION) if storage.exists(self._path) else {}
        self._checksums: dict[str, list[str]] = found.get("checksums", {})
        self._sealed: dict[str, set[str]] = {}

    def owns(self, name: str) -> bool:
        if name in self._checksums:
            return storage.checksum(storage.join(self.folder, name)) in self._checksums[name]
        return self._is_in_manifest(name) or is_recognised(self.folder, name)

    def _is_in_manifest(self, name: str) -> bool:
        for above in map(str, PurePosixPath(name).parents):
            if above not in self._sealed:
                listed = manifest.sealed_files(storage.join(self.folder, "" if above == "." else above))
                self._sealed[above] = {posixpath.normpath(f"{above}/{each}") for each in listed}
            if name in self._sealed[above]:
                return True
        return False

    def expect(self, old: Iterable[str], new: dict[str, str]) -> None:
        """Record the old and the new checksums before a change, so that both count if it is interrupted."""
        now = {name: [storage.checksum(storage.join(self.folder, name))] for name in old}
        self._write(self._checksums | now | {name: [*now.get(name, []), new[name]] for name in new})

    def settle(self, old: Iterable[str], new: dict[str, str]) -> None:
        """Keep only the new checksums after a change, and none for the files that a manifest lists."""
        self._sealed.clear()
        changed = {*old, *new}
        kept = {name: sums for name, sums in self._checksums.items() if name not in changed}
        self._write(kept | {name: [new[name]] for name in new if not self._is_in_manifest(name)})

    def _write(self, checksums: dict[str, list[str]]) -> None:
        self._checksums = checksums
        if checksums:
            manifest.write_record(self._path, _KIND, _VERSION, {"checksums": checksums})
        else:
            storage.remove(self._path)
