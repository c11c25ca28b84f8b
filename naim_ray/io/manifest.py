"""Reads and writes versioned JSON records, and folders that are sealed by a manifest of checksums.

A manifest is written last, so a half-written folder is never taken for a whole one.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from filelock import FileLock

from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.storage import PathLike

MANIFEST = "manifest.json"


def write_record(path: PathLike, kind: str, version: int, content: Mapping[str, Any]) -> None:
    """Write a JSON file that names its kind ("model", "audit") and format version."""
    storage.write_json(path, {"format": f"naim-ray/{kind}", "format_version": version, **content})


def read_record(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    """Read a record of this kind. A missing, damaged or foreign one is refused, as is one above `version`."""
    if not storage.info(path).is_file:
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        record = storage.read_json(path)
        found_kind, found_version = str(record["format"]), int(record["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is no naim-ray {kind} file.") from None
    if found_kind != f"naim-ray/{kind}":
        raise InputError(f'{path} is of the kind "{found_kind}", but "naim-ray/{kind}" is needed here.')
    if found_version > version:
        raise InputError(
            f"{path} has {kind} format {found_version}, and this release reads up to {version}. "
            "Upgrade naim-ray."
        )
    return dict(record)


def peek_json(path: PathLike) -> dict[str, Any]:
    """Return the JSON object in a file of unknown origin, or an empty dictionary if it holds none."""
    try:
        found = storage.read_json(path) if storage.info(path).is_file else None
    except (ValueError, OSError):
        return {}
    return found if isinstance(found, dict) else {}


def kind_of(path: PathLike) -> str | None:
    """Return the kind of the record at `path`, or None if naim-ray wrote none there."""
    named = str(peek_json(path).get("format"))
    return named.removeprefix("naim-ray/") if named.startswith("naim-ray/") else None


def sealed_files(folder: PathLike) -> list[str]:
    """Return the files that naim-ray sealed in `folder`, with the manifest last. An unsealed folder has none."""
    path = storage.join(folder, MANIFEST)
    return [*(peek_json(path).get("checksums") or ()), MANIFEST] if kind_of(path) else []


def seal(
    folder: PathLike, kind: str, version: int, content: dict[str, Any], files: list[str] | None = None
) -> None:
    """Finish a folder: record a checksum of each of `files` (default: all of them) beside `content`."""
    names = [name for name in (storage.list_files(folder) if files is None else files) if name != MANIFEST]
    checksums = {name: storage.checksum(storage.join(folder, name)) for name in names}
    write_record(storage.join(folder, MANIFEST), kind, version, {**content, "checksums": checksums})


def is_sealed(folder: PathLike) -> bool:
    return storage.exists(storage.join(folder, MANIFEST))


def read_manifest(folder: PathLike, kind: str, version: int, *, verify: bool = True) -> dict[str, Any]:
    """Return a sealed folder's manifest. With `verify`, check every file against its checksum."""
    if not is_sealed(folder):
        reason = f"it has no {MANIFEST}" if storage.exists(folder) else "it does not exist"
        raise InputError(f"{folder} holds no finished {kind}: {reason}.")
    manifest = read_record(storage.join(folder, MANIFEST), kind, version)
    if not isinstance(manifest.get("checksums"), dict):
        raise InputError(f"The {kind} in {folder} is damaged: {MANIFEST} lists no checksums.")
    for name, expected in manifest["checksums"].items() if verify else ():
        path = storage.join(folder, name)
        if not storage.exists(path):
            raise InputError(f"The {kind} in {folder} is damaged: {name} is missing.")
        if storage.checksum(path) != expected:
            raise InputError(f"The {kind} in {folder} is damaged: {name} does not match its checksum.")
    return manifest


def copy_sealed(source: PathLike, target: PathLike) -> None:
    """Copy the files that a sealed folder lists, and its manifest last."""
    for name in [*storage.read_json(storage.join(source, MANIFEST))["checksums"], MANIFEST]:
        storage.copy(storage.join(source, name), storage.join(target, name))


def local_folder(folder: PathLike) -> str:
    """Return a sealed folder's path on this machine's disk. A remote folder is fetched once for each machine."""
    if not storage.is_remote(folder):
        return storage.absolute(folder)
    return cached(storage.checksum(storage.join(folder, MANIFEST))[:24], partial(copy_sealed, folder))


def cache_folder() -> str:
    return os.path.expanduser(os.environ.get("NAIM_CACHE", "~/.cache/naim-ray"))


def cached(name: str, make: Callable[[str], None]) -> str:
    """Return a sealed folder in this machine's cache (`NAIM_CACHE`), calling `make(folder)` if it is absent."""
    target = os.path.join(cache_folder(), name)
    os.makedirs(os.path.dirname(target), mode=0o700, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not is_sealed(target):
            storage.remove(target)  # half of an earlier attempt
            make(target)
    return target
