"""Finds the Parquet files in a folder that make up its table."""

import re
from urllib.parse import unquote

from pydantic_core import from_json

from naim_ray.errors import InputError
from naim_ray.io import storage

PARQUET = (".parquet", ".pq")
_COMMIT = re.compile(r"_delta_log/\d{20}\.json")
_OTHER_LOGS = {
    "an Iceberg": re.compile(r"metadata/.*metadata\.json(\.gz)?"),
    "a Hudi": re.compile(r"\.hoodie/.*"),
}


def _unsupported(folder: str, what: str) -> InputError:
    return InputError(
        f"{folder} is {what}, so its files may hold rows that were replaced or deleted. "
        "Write its current rows to a plain Parquet file, and name that."
    )


def _delta_parts(folder: str, commits: list[str]) -> list[str]:
    """Return the files that a Delta table's log has added and not removed again."""
    if not commits or commits != [f"_delta_log/{version:020d}.json" for version in range(len(commits))]:
        raise _unsupported(folder, "a Delta table whose log does not go back to its first version")
    kept: dict[str, bool] = {}
    try:
        for commit in commits:
            lines = storage.read_bytes(storage.join(folder, commit)).splitlines()
            actions = [from_json(line) for line in lines if line.strip()]
            settings = [
                each["metaData"].get("configuration") or {} for each in actions if each.get("metaData")
            ]
            if any(each.get("delta.columnMapping.mode", "none") != "none" for each in settings):
                raise _unsupported(folder, "a Delta table with column mapping")
            for removed in filter(None, (each.get("remove") for each in actions)):
                kept.pop(unquote(removed["path"]), None)
            for added in filter(None, (each.get("add") for each in actions)):
                kept[unquote(added["path"])] = bool(added.get("deletionVector"))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _unsupported(folder, "a Delta table with a damaged log") from None
    if any(kept.values()):
        raise _unsupported(folder, "a Delta table with deletion vectors")
    return sorted(kept)


def parts_of(folder: str) -> list[str]:
    """Return the names, relative to the folder, of the files that hold its table's current rows."""
    names = storage.list_files(folder)
    for kind, log in _OTHER_LOGS.items():
        if any(map(log.fullmatch, names)):
            raise _unsupported(folder, f"{kind} table")
    if any(name.startswith("_delta_log/") for name in names):
        parts = _delta_parts(folder, sorted(filter(_COMMIT.fullmatch, names)))
        if absent := sorted(set(parts) - set(names)):
            raise InputError(
                f"The log of the Delta table {folder} names {absent[0]}, which is not in its folder."
            )
    else:
        parts = [
            name for name in names if name.lower().endswith(PARQUET) and not re.search(r"(^|/)[._]", name)
        ]
    if not parts:
        raise InputError(f"The folder {folder} holds no Parquet files. Name the table's file.")
    return parts
