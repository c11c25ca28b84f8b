"""Lets one process at a time write to a folder, on a disk or in an object store."""

import contextlib
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator

import psutil
from filelock import FileLock, Timeout

from naim_ray.errors import InputError
from naim_ray.io import s3, storage

_RENEW_SECONDS = 5.0
_EXPIRY_SECONDS = 30.0


class BusyError(InputError):
    def __init__(self, folder: storage.PathLike) -> None:
        super().__init__(f"Another run is writing to {folder}. Wait for it, or choose another folder.")


class _Unconditional:
    """Imitates conditional writes in a store other than S3: a writer wins if it reads its own bytes back."""

    @staticmethod
    def read_tagged(uri: str) -> tuple[bytes, str | None]:
        content = storage.read_bytes(uri) if storage.exists(uri) else b""
        return content, f"#{content.hex()}"

    @classmethod
    def write_if(cls, uri: str, content: bytes, tag: str | None) -> str | None:
        started = time.monotonic()
        if cls.read_tagged(uri)[1] != tag:
            return None
        storage.write_bytes(uri, content)
        time.sleep(1 + 3 * (time.monotonic() - started))  # a slow store also delays a competing write
        found, tag = cls.read_tagged(uri)
        return tag if found == content else None


class _Lease:
    """A lock in an object store, which its holder renews by conditional writes. An empty object means it is free."""

    def __init__(self, path: str, folder: storage.PathLike) -> None:
        self._path, self._folder, self._lock = path, folder, threading.RLock()
        self._store = s3 if storage.is_s3(path) else _Unconditional
        self._identity = {"host": socket.gethostname(), "pid": os.getpid(), "token": uuid.uuid4().hex}
        self._tag, self._is_lost = self._wait_until_free(), False
        self.renew()

    def _wait_until_free(self) -> str | None:
        """Return the object's tag once it is free. A live holder shows by its renewals, so no clocks are compared."""
        content, tag = self._store.read_tagged(self._path)
        holder = json.loads(content or "null")
        if not holder or (holder["host"] == self._identity["host"] and not psutil.pid_exists(holder["pid"])):
            return tag
        deadline = time.monotonic() + _EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.5)
            now, tag = self._store.read_tagged(self._path)
            if not now:
                break
            if now != content:
                raise BusyError(self._folder)
        return tag

    def _write(self, content: bytes) -> None:
        with self._lock:
            started = time.monotonic()
            tag = None if self._is_lost else self._store.write_if(self._path, content, self._tag)
            if not tag and not self._is_lost:  # an earlier write may have landed although its answer was lost
                found, current = self._store.read_tagged(self._path)
                if str(self._identity["token"]).encode() in found:
                    tag = self._store.write_if(self._path, content, current)
            if not tag:
                self._is_lost = True
                raise BusyError(self._folder)
            self._tag, self._renewed = tag, started

    def renew(self) -> None:
        self._write(json.dumps({**self._identity, "renewed": time.time()}).encode())

    def release(self) -> None:
        self._write(b"")

    def check(self) -> None:
        if self._is_lost or time.monotonic() - self._renewed > _EXPIRY_SECONDS / 2:
            self.renew()


_leases: dict[str, _Lease] = {}


def check_held(folder: storage.PathLike) -> None:
    """Raise `BusyError` if this process had the folder's lease, and lost it while it stalled."""
    if lease := _leases.get(storage.absolute(folder)):
        lease.check()


@contextlib.contextmanager
def exclusive(folder: storage.PathLike) -> Iterator[None]:
    """Lock `folder` for the block, or raise `BusyError`. A holder that was killed does not keep others out."""
    path = storage.join(storage.absolute(folder), ".lock")
    if storage.is_remote(folder):
        with _renewing(_Lease(path, folder), storage.absolute(folder)):
            yield
        return
    try:
        lock = FileLock(path, timeout=0, thread_local=False).acquire()
    except Timeout:
        raise BusyError(folder) from None
    with lock:
        yield


@contextlib.contextmanager
def _renewing(lease: _Lease, folder: str) -> Iterator[None]:
    released = threading.Event()

    def renew() -> None:
        while not released.wait(_RENEW_SECONDS):
            with contextlib.suppress(OSError, BusyError):  # `check_held` tells the holder
                lease.renew()

    _leases[folder], renewer = lease, threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        if _leases.get(folder) is lease:  # otherwise another thread has taken the lease over
            del _leases[folder]
        with contextlib.suppress(BusyError):
            lease.release()
