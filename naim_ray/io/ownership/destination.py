"""Checks the place for a command's results before any work, and then makes the results appear together."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.lease import check_held
from naim_ray.io.ownership.ledger import LEDGER, Ledger

WHOLE_FOLDER = ""


@dataclass(frozen=True)
class Destination:
    """A folder and the names of results in it. A name that ends in "/" stands for all the files below it."""

    folder: str
    writes: Sequence[str]
    """The names that will be written. A file there that naim-ray did not write stops the work."""
    clears: Sequence[str] = ()
    """The names of earlier results that would be out of date. A file there that naim-ray did not write stays."""
    inputs: Collection[str] = ()
    """The full paths of the files and folders that the work reads."""
    recognises: Callable[[str], bool] | None = None
    """A test of whether naim-ray wrote a file. It replaces the ledger where results are too many to list."""

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def _files(self, name: str) -> list[str]:
        """Return the files that are at or below `name`, or that stand where its folders must be."""
        path = self.path(name).rstrip("/")
        if name and storage.is_link(path):
            return [name.rstrip("/")]
        if storage.is_folder(path):
            below = [name + each for each in storage.list_files(path) if each != LEDGER]
            return below if name[-1:] in ("/", WHOLE_FOLDER) else [name]
        places = map(str, [PurePosixPath(name), *PurePosixPath(name).parents][:-1])
        return [each for each in places if storage.info(self.path(each)).is_file]

    def _is_own(self, ledger: Ledger, name: str) -> bool:
        if storage.is_link(self.path(name)) or not storage.info(self.path(name)).is_file:
            return False
        return (self.recognises or ledger.owns)(name)

    def _is_input(self, name: str) -> bool:
        place = storage.real(self.path(name))
        # An input folder that holds the whole destination, such as ".", makes no earlier result an input.
        return any(
            storage.is_inside(place, each) and not storage.is_inside(self.folder, each)
            for each in self.inputs
        )

    def check(self) -> list[str]:
        """Return the files that the results will replace or clear. Refuse to replace one that is not naim-ray's."""
        if storage.info(self.folder).is_file:
            raise InputError(f"{self.folder} is a file, but a folder is needed here.")
        ledger, replaced = Ledger(self.folder), [file for name in self.writes for file in self._files(name)]
        for name in replaced:
            if self._is_input(name):
                raise InputError(
                    f"{self.path(name)} is an input, and would be replaced. Choose another folder."
                )
        if foreign := [name for name in replaced if not self._is_own(ledger, name)]:
            others = f" The same holds for {len(foreign) - 1:,} more." if len(foreign) > 1 else ""
            raise InputError(
                f"{self.path(foreign[0])} is in the way: naim-ray did not write it, or it has changed since."
                f"{others} Move it, or choose another folder."
            )
        stale = (file for name in self.clears for file in self._files(name) if file not in replaced)
        return replaced + [name for name in stale if self._is_own(ledger, name) and not self._is_input(name)]

    def clear(self) -> None:
        """Delete the earlier results, for work that writes its own in place."""
        self._remove(self.check())

    def _remove(self, names: Iterable[str]) -> None:
        """Delete files and the folders that this empties. A manifest goes first, so that no reader trusts the rest."""
        ordered = sorted(names, key=lambda name: (name != manifest.MANIFEST, -name.count("/")))
        for name in ordered:
            storage.remove(self.path(name))
        for above in sorted({each for name in ordered for each in PurePosixPath(name).parents[:-1]})[::-1]:
            storage.remove_if_empty(self.path(str(above)))

    @contextlib.contextmanager
    def staged(self) -> Iterator[str]:
        """Yield a hidden folder for the results, and publish them when the block ends without an error."""
        with storage.scratch(self.folder) as staged:
            yield staged
            self.publish(staged)

    def publish(self, staged: str) -> None:
        """Move the staged results into place.

        Old results are removed before a model is replaced, and new ones arrive after it, so that no result ever stands
        beside a model that it does not describe.
        """
        check_held(self.folder)
        old = self.check()  # files may have appeared during the work
        sealed = [name for name in storage.children(staged) if manifest.is_sealed(storage.join(staged, name))]
        for name in sealed:
            Destination(self.path(name), [WHOLE_FOLDER]).check()
        names = [name for name in storage.list_files(staged) if name.partition("/")[0] not in sealed]
        new = {name: storage.checksum(storage.join(staged, name)) for name in names}
        ledger = Ledger(self.folder)
        ledger.expect(old, new)
        self._remove(old)
        for name in sealed:
            replace_sealed(storage.join(staged, name), self.path(name))
        # Readers take a JSON record to mean that the other files are there.
        for name in sorted(names, key=lambda name: (name == manifest.MANIFEST, name.endswith(".json"))):
            storage.move(storage.join(staged, name), self.path(name))
        ledger.settle(old, new)


def _backup(target: str) -> str:
    return storage.join(storage.parent(target), f".naim-ray.{storage.name(target)}.former")


def folder_or_backup(folder: str) -> str:
    """Return the folder to read: this one, or its backup if its replacement in an object store was interrupted."""
    was_interrupted = (
        storage.is_remote(folder) and not manifest.is_sealed(folder) and manifest.is_sealed(_backup(folder))
    )
    return _backup(folder) if was_interrupted else folder


def _remove_sealed(folder: str) -> None:
    storage.remove(storage.join(folder, manifest.MANIFEST))
    storage.remove(folder)


def replace_sealed(staged: str, target: str) -> None:
    """Replace the checked folder `target` with a sealed one: on a disk by renaming, and otherwise file by file."""
    if storage.is_remote(target):
        if manifest.is_sealed(target):
            _remove_sealed(_backup(target))
            with contextlib.suppress(FileNotFoundError):  # a damaged folder needs no backup
                manifest.copy_sealed(target, _backup(target))
        Destination(target, [WHOLE_FOLDER]).publish(staged)
        _remove_sealed(_backup(target))
        return
    former = f"{staged}.former"
    try:
        if storage.exists(target):
            storage.move(target, former)
        storage.move(staged, target)
    finally:
        if storage.exists(former) and not storage.exists(target):
            storage.move(former, target)


def check_place(path: str, inputs: Iterable[str]) -> None:
    """Refuse a place that the user named for one result, if it is an input, or in an input folder or a model."""
    for each in inputs:
        # A folder of Parquet parts may link to files elsewhere.
        inside = storage.list_files(each) if storage.is_folder(each) and storage.exists(path) else []
        if storage.is_inside(path, each) or any(storage.is_same(path, storage.join(each, n)) for n in inside):
            where = "lies in the input folder" if storage.is_folder(each) else "is the input"
            raise InputError(f"Cannot write to {path}: it {where} {each}. Choose another place.")
    for above in storage.ancestors(path):
        kind = manifest.kind_of(storage.join(above, manifest.MANIFEST))
        # An autoencoder may share its folder with other files, so only its own are out of bounds.
        own = (storage.join(above, name) for name in manifest.sealed_files(above))
        if kind in ("model", "examples") or any(storage.is_same(path, each) for each in own):
            raise InputError(
                f"Cannot write to {path}: it lies in the {kind} at {above}. Choose another place."
            )
