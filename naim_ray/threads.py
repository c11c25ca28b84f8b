"""How many cores this process may use, and how work that releases Python's lock is spread over them."""

import collections
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16
"""More threads would only wait for Python's lock, and each may hold a decoded photo."""
_LIMIT: ContextVar[int | None] = ContextVar("the most cores to use", default=None)


@contextlib.contextmanager
def cores_limited_to(count: int | None) -> Iterator[None]:
    token = _LIMIT.set(count)
    try:
        yield
    finally:
        _LIMIT.reset(token)


@functools.cache
def machine_cores() -> int:
    """Return the cores that the machine or the container gives this process."""
    return int(joblib.cpu_count())


def cores() -> int:
    """Return the cores that Ray granted this worker, or else all that may be used."""
    if (granted := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(granted):
        return int(granted)
    return min(filter(None, (machine_cores(), _LIMIT.get())))


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """Return the function's results in order, computed on that many threads."""
    if threads == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def ahead(function: Callable[[Item], Result], items: Iterable[Item], least: int = 0) -> Iterator[Result]:
    """Yield the function's results in order, while threads work on the next items: `least` of them, or a few each."""
    if (count := min(cores(), _MOST_THREADS)) == 1:
        yield from map(function, items)
        return
    # Handing over each small item by itself would cost a fifth of the time.
    size, remaining = max(least // (2 * count), 1), iter(items)
    pool, waiting = ThreadPoolExecutor(count), collections.deque[Future[list[Result]]]()
    try:
        while some := list(itertools.islice(remaining, size)):
            waiting.append(pool.submit(list, map(function, some)))
            if len(waiting) > 2 * count:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
