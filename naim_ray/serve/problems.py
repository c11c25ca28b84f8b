"""The one error format of every refusal and failure."""

import asyncio
import functools
import json
import logging
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from naim_ray.errors import InputError
from naim_ray.io.lease import BusyError

T = TypeVar("T")
logger = logging.getLogger("ray.serve")

CODES = {
    400: "unreadable",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    408: "too_slow",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "overloaded",
    500: "internal",
    503: "unavailable",
}


class HttpError(Exception):
    """An error with its HTTP status.

    Replicas return one as a value. If they raised it, a whole batch would fail, and Ray would log its text.
    """

    def __init__(self, status: int, message: str, cause: type[InputError] = InputError) -> None:
        super().__init__(status, message, cause)
        self.status, self.message, self.cause = status, message, cause

    @classmethod
    def of(cls, error: Exception) -> "HttpError":
        """Convert any error. An unexpected one is logged by its type and place alone, as its text may quote a cell."""
        if isinstance(error, HttpError):
            return cls(error.status, error.message, error.cause)
        if isinstance(error, InputError):
            return cls(409 if isinstance(error, BusyError) else 422, str(error), type(error))
        logger.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        if isinstance(error, OSError):
            return cls(503, f"The service cannot use its storage: {error.strerror or type(error).__name__}.")
        return cls(500, f"The service failed with {type(error).__name__}. Its log says where.")

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return {"Retry-After": "1"} if self.status in (429, 503) else {}

    def body(self) -> bytes:
        return to_json({"error": {"code": CODES[self.status], "message": self.message}})


async def off_loop(
    thread: ThreadPoolExecutor | None, work: Callable[..., T], *arguments: Any
) -> T | HttpError:
    """Run `work` on a thread, and return its result, or its failure as a value."""
    try:
        return await asyncio.get_running_loop().run_in_executor(thread, work, *arguments)
    except Exception as error:
        return HttpError.of(error)


def on_thread(
    thread: ThreadPoolExecutor | None = None,
) -> Callable[[Callable[..., T]], Callable[..., Awaitable[T | HttpError]]]:
    """Return a decorator that turns a replica's blocking method into a coroutine, by way of `off_loop`."""

    def decorate(method: Callable[..., T]) -> Callable[..., Awaitable[T | HttpError]]:
        @functools.wraps(method)
        async def run(*arguments: Any) -> T | HttpError:
            return await off_loop(thread, method, *arguments)

        return run

    return decorate


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
