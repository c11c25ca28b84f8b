"""Caches codes on this machine in one SQLite file, and evicts the least recently used.

SQLite's transactions make it safe for many processes and against a kill. A fault here costs only time: what
cannot be read counts as absent, and what cannot be written is dropped.
"""

import contextlib
import functools
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping

from naim_ray.errors import InputError
from naim_ray.io.manifest import cache_folder
from naim_ray.progress import say

LIMIT_VARIABLE, DEFAULT_MEGABYTES = "NAIM_CODE_CACHE_MB", 2000
_FILE = "naim-ray-codes-1.sqlite"
_WAIT_SECONDS = 10
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""These errors mean that the file is damaged. SQLITE_ERROR arises when its table has other columns."""
# A commit that does not wait for the disk survives a kill. After a power cut, the checksums reveal any damage.
_CREATE = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS codes (key BLOB PRIMARY KEY, used REAL, checksum INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_use ON codes (used);
"""
_BYTES = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_EVICT = "DELETE FROM codes WHERE rowid IN (SELECT rowid FROM codes ORDER BY used LIMIT 8)"


def cache_file() -> str:
    return os.path.join(cache_folder(), _FILE)


def limit_in_bytes() -> int:
    given = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_MEGABYTES)
    with contextlib.suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return round(float(given) * 1e6)
    raise InputError(
        f'{LIMIT_VARIABLE} is "{given}". Give a number of megabytes, or 0 for no cache of codes.'
    )


def count() -> int:
    """Return how many codes the cache holds."""
    with contextlib.suppress(sqlite3.Error):
        if os.path.isfile(cache_file()):
            with contextlib.closing(sqlite3.connect(cache_file(), _WAIT_SECONDS)) as database:
                return int(database.execute("SELECT count(*) FROM codes").fetchone()[0])
    return 0


def clear() -> None:
    for path in (f"{cache_file()}-journal", cache_file()):
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)


@functools.cache
def _warn_once(file: str, problem: str) -> None:
    say(f"The cache of codes, {file}, cannot be used in full ({problem}). Photos may be encoded again.")


class CodeCache(contextlib.ExitStack):
    """A store of bytes by key, to be used by one thread within a `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self._limit = limit_in_bytes()
        self._database: sqlite3.Connection | None = None
        self._writable = True
        self._hits: list[bytes] = []
        if self._limit:
            with self._tolerating_faults():
                self._open()
        self.callback(self.put, {})

    def _open(self) -> None:
        os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
        database = self.enter_context(contextlib.closing(sqlite3.connect(cache_file(), _WAIT_SECONDS)))
        # Setting a pragma writes, which a cache that is only to be read would refuse.
        made = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'by_use'").fetchall()
        database.executescript("PRAGMA synchronous = OFF" if made else _CREATE)
        self._database = database

    @contextlib.contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            _warn_once(cache_file(), str(error))
            kind, self._writable = getattr(error, "sqlite_errorcode", 0) & 0xFF, False
            if kind not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL):
                self._database = None
            if kind in _DAMAGED or isinstance(error, UnicodeDecodeError):
                with contextlib.suppress(OSError):
                    clear()  # the next user of the cache creates a new file

    def get(self, key: bytes) -> bytes | None:
        if self._database:
            with self._tolerating_faults():
                rows = self._database.execute("SELECT checksum, value FROM codes WHERE key = ?", [key])
                for checksum, value in rows.fetchall():
                    if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                        self._hits.append(key)
                        return value
        return None

    def put(self, values: Mapping[bytes, bytes]) -> None:
        """Store the values, record the use of what `get` has found, and evict down to the size limit."""
        hits, self._hits, now = self._hits, [], time.time()
        if not (database := self._database) or not self._writable or not (values or hits):
            return
        rows = [(key, now, zlib.crc32(key + value), value) for key, value in values.items()]
        with self._tolerating_faults(), database:
            database.executemany("UPDATE codes SET used = ? WHERE key = ?", [(now, key) for key in hits])
            database.executemany("INSERT OR REPLACE INTO codes VALUES (?, ?, ?, ?)", rows)
            while database.execute(_BYTES).fetchall()[0][0] > self._limit:
                if not database.execute(_EVICT).rowcount:
                    break
