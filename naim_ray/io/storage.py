"""Reads and writes files by path or URI through `pyarrow.fs`, so that a folder and `s3://…` behave alike.

An S3 server other than Amazon's is named by `AWS_ENDPOINT_URL`.
"""

import contextlib
import functools
import hashlib
import json
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import fs

from naim_ray.errors import InputError
from naim_ray.io import s3

PathLike = str | os.PathLike[str]
_LOCAL = fs.LocalFileSystem()
_PARTIAL = re.compile(r"\.[0-9a-f]{8}\.partial$")
"""The ending of a file or folder that is still being written."""


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path) and not os.fspath(path).startswith("file://")


def is_s3(path: PathLike) -> bool:
    return os.fspath(path).startswith("s3://")


def absolute(path: PathLike) -> str:
    """Return a path that means the same in every process, whatever its working folder."""
    if is_remote(path):
        return os.fspath(path).rstrip("/")
    return os.path.abspath(os.path.expanduser(os.fspath(path).removeprefix("file://")))


def is_same(first: PathLike, second: PathLike) -> bool:
    """Return whether two paths name one place, through any links."""
    if real(first) == real(second):
        return True
    with contextlib.suppress(OSError):  # a disk may ignore letter case
        return os.path.samefile(absolute(first), absolute(second))
    return False


def is_inside(path: PathLike, place: PathLike) -> bool:
    """Return whether `path` is `place` or lies below it, as it is spelled or through any links."""
    return any(is_same(each, place) for each in (path, *ancestors(path)))


def ancestors(path: PathLike) -> list[str]:
    """Return the folders above `path` and above what it links to, up to the root or the bucket."""
    found = []
    for each in (absolute(path), real(path)):
        while (above := posixpath.dirname(each)) != each and not above.endswith(":"):
            found.append(each := above)
    return list(dict.fromkeys(found))


def is_link(path: PathLike) -> bool:
    return not is_remote(path) and os.path.islink(absolute(path))


def real(path: PathLike) -> str:
    """Return the path with links and `..` resolved."""
    scheme, mark, inner = absolute(path).rpartition("://")
    return scheme + mark + posixpath.normpath(inner) if is_remote(path) else os.path.realpath(absolute(path))


def join(path: PathLike, *parts: str) -> str:
    return posixpath.join(os.fspath(path), *parts)


def parent(path: PathLike) -> str:
    return posixpath.dirname(absolute(path))


def name(path: PathLike) -> str:
    return posixpath.basename(absolute(path))


@functools.cache
def _remote_filesystem(root: str, endpoint: str | None) -> fs.FileSystem:
    """Return the connection to a store. `endpoint` is there only to key the cache by server."""
    try:
        return s3.filesystem(root.removeprefix("s3://")) if is_s3(root) else fs.FileSystem.from_uri(root)[0]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot open {root}: {error}") from None


def resolve(path: PathLike) -> tuple[fs.FileSystem, str]:
    """Return the file system that holds `path`, and the path within it."""
    full = absolute(path)
    if not is_remote(full):
        return _LOCAL, full
    scheme, inner = full.split("://", 1)
    return _remote_filesystem(f"{scheme}://{inner.split('/')[0]}", os.environ.get("AWS_ENDPOINT_URL")), inner


def info(path: PathLike) -> fs.FileInfo:
    system, inner = resolve(path)
    return system.get_file_info(inner)


def exists(path: PathLike) -> bool:
    return bool(info(path).type != fs.FileType.NotFound)


def is_folder(path: PathLike) -> bool:
    return bool(info(path).type == fs.FileType.Directory)


def entries(folder: PathLike, recursive: bool = False) -> list[tuple[str, fs.FileInfo]]:
    """Return the relative path and details of everything in `folder`, except files still being written."""
    system, inner = resolve(folder)
    found = system.get_file_info(fs.FileSelector(inner, recursive=recursive, allow_not_found=True))
    return [(posixpath.relpath(e.path, inner), e) for e in found if not _PARTIAL.search(e.path)]


def children(folder: PathLike) -> list[str]:
    """Return the sorted names of the files and folders directly in `folder`. An absent folder has none."""
    return sorted(relative for relative, _ in entries(folder))


def list_files(folder: PathLike) -> list[str]:
    """Return every file below `folder`, as sorted relative paths. An absent folder has none."""
    return sorted(relative for relative, entry in entries(folder, recursive=True) if entry.is_file)


def open_input(path: PathLike) -> pa.NativeFile:
    """Open a seekable binary file."""
    system, inner = resolve(path)
    return system.open_input_file(inner)


def read_bytes(path: PathLike) -> bytes:
    with open_input(path) as file:
        return bytes(file.read())


def _as_partial(path: str) -> str:
    return f"{path}.{uuid.uuid4().hex[:8]}.partial"


@contextlib.contextmanager
def scratch(folder: PathLike) -> Iterator[str]:
    """Yield a new hidden path in `folder`, and delete whatever is there at the end of the block."""
    path = _as_partial(join(absolute(folder), ".naim-ray"))
    try:
        yield path
    finally:
        remove(path)


@contextlib.contextmanager
def open_output(path: PathLike) -> Iterator[pa.NativeFile]:
    """Open a binary file that appears whole or not at all, and make the folders above it."""
    system, inner = resolve(path)
    if not is_remote(path):
        system.create_dir(posixpath.dirname(inner))
    partial = _as_partial(inner)
    try:
        with system.open_output_stream(partial, compression=None) as file:
            yield file
        if is_remote(path):
            move(absolute(path) + partial.removeprefix(inner), path)
        else:
            system.move(partial, inner)
    except BaseException:
        with contextlib.suppress(OSError):
            system.delete_file(partial)
        raise


def write_bytes(path: PathLike, content: bytes) -> None:
    with open_output(path) as file:
        file.write(content)


def read_json(path: PathLike) -> Any:
    content = read_bytes(path)
    while True:
        try:
            return json.loads(content)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except ValueError:
            # S3 is asked for the size and then for the bytes. A rewrite in between cuts the new file short.
            if content == (content := read_bytes(path)):
                raise


def write_json(path: PathLike, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode())


def remove(path: PathLike) -> None:
    """Delete a file or a whole folder, if it is there."""
    system, inner = resolve(path)
    with contextlib.suppress(FileNotFoundError):
        if is_folder(path):
            system.delete_dir(inner)
        elif exists(path):
            system.delete_file(inner)


def remove_if_empty(folder: PathLike) -> None:
    if not is_remote(folder):
        with contextlib.suppress(OSError):
            os.rmdir(absolute(folder))
    elif is_folder(folder) and not list_files(folder):
        remove(folder)


def remove_partial_files(folder: PathLike, recursive: bool = True) -> None:
    """Delete what killed writers left in `folder`. Nobody else may be writing there."""
    system, inner = resolve(folder)
    for entry in system.get_file_info(fs.FileSelector(inner, recursive=recursive, allow_not_found=True)):
        if _PARTIAL.search(entry.path) and (recursive or entry.base_name.startswith(".naim-ray.")):
            remove(join(folder, posixpath.relpath(entry.path, inner)))


def move(source: PathLike, target: PathLike) -> None:
    """Rename a file within one store. On a disk, it may also be a folder."""
    if is_s3(target) and (size := info(source).size or 0) > s3.ONE_COPY_BYTES:
        s3.move_in_parts(absolute(source), absolute(target), size)
    elif is_remote(target):
        system, inner = resolve(target)
        system.move(resolve(source)[1], inner)
    else:
        os.makedirs(parent(target), exist_ok=True)
        shutil.move(absolute(source), absolute(target))


def _chunks(path: PathLike) -> Iterator[bytes]:
    with open_input(path) as file:
        while chunk := file.read(1 << 22):
            yield chunk


def copy(source: PathLike, target: PathLike) -> None:
    """Copy a file, or every file of a folder, between any two stores."""
    if is_folder(source):
        for relative in list_files(source):
            copy(join(source, relative), join(target, relative))
        return
    with open_output(target) as file:
        for chunk in _chunks(source):
            file.write(chunk)


def checksum(path: PathLike) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def fingerprint(*values: Any) -> str:
    """Return a short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
