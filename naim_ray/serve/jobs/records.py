"""A folder with one subfolder for each stored job or audit, under names that sort by time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.serve.problems import HttpError

ID_PATTERN = r"^[0-9]{8}T[0-9]{9}-[0-9a-f]{16}$"
CURSOR_PATTERN = r"^([0-9]{8}T[0-9]{12}-)?" + ID_PATTERN.removeprefix("^")
"""A cursor is a record's id. An audit's has the time of its finish in front."""
T = TypeVar("T")


def make_id(moment: datetime, *identity: str) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"-{storage.fingerprint(*identity)}"


@dataclass
class Page(Generic[T]):
    items: list[T]
    next: str | None
    unreadable: list[str]


class RecordStore(Generic[T]):
    """The stored records of one kind. A subfolder counts once it has its `record` file. Final records are cached."""

    what: str
    record: str

    def __init__(self, state: str) -> None:
        self._root = storage.join(state, f"{self.what}s")
        self._final: dict[str, T] = {}

    def _read(self, name: str) -> T:
        raise NotImplementedError

    def _is_final(self, item: T) -> bool:
        return True

    def folder(self, name: str, *inner: str) -> str:
        return storage.join(self._root, name, *inner)

    def names(self) -> list[str]:
        """Return the records' ids, newest first."""
        return [name for name in reversed(storage.children(self._root)) if re.fullmatch(ID_PATTERN, name)]

    def has(self, name: str) -> bool:
        return bool(re.fullmatch(ID_PATTERN, name)) and storage.exists(self.folder(name, self.record))

    def require(self, name: str) -> None:
        if not self.has(name):
            raise HttpError(404, f"There is no {self.what} {name}. It may have been deleted.")

    def get(self, name: str) -> T:
        self.require(name)
        try:
            item = self._read(name)
        except InputError as error:
            raise HttpError(409, str(error)) from None
        except FileNotFoundError:
            raise HttpError(404, f"The {self.what} {name} has been deleted.") from None
        if self._is_final(item):
            self._final[name] = item
        return item

    def scan(self, before: str | None = None, unreadable: list[str] | None = None) -> Iterator[tuple[str, T]]:
        """Yield each record with its cursor, in listing order, starting after the cursor `before`.

        A record that is damaged or of a newer format is skipped, and named in `unreadable`.
        """
        for name in self.names():
            try:
                if before is None or name < before:
                    yield name, self._final.get(name) or self.get(name)
            except HttpError as problem:
                if problem.status != 404 and unreadable is not None:
                    unreadable.append(problem.message)

    def all(self) -> list[T]:
        return [item for _, item in self.scan()]

    def page(self, limit: int, cursor: str | None, wanted: Callable[[T], bool]) -> Page[T]:
        page, last = Page[T]([], None, []), None
        for name, item in self.scan(cursor, page.unreadable):
            if not wanted(item):
                continue
            if len(page.items) == limit:
                page.next = last
                break
            page.items.append(item)
            last = name
        return page

    def delete(self, name: str) -> None:
        """Delete a record's folder. Its record file goes last, so that an interrupted deletion can be repeated."""
        self.require(name)
        for inner in set(storage.children(self.folder(name))) - {self.record}:
            storage.remove(self.folder(name, inner))
        storage.remove(self.folder(name))
        self._final.pop(name, None)
