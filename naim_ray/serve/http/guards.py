"""The checks that every request passes before a route sees it: who may call, and how much may be sent."""

import asyncio
import hmac
import ipaddress
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from naim_ray.serve.config import TOKEN_VARIABLE
from naim_ray.serve.http import links
from naim_ray.serve.problems import HttpError

if TYPE_CHECKING:
    from naim_ray.serve.http.gateway import Gateway

_OPEN = ("/", "/docs", "/openapi.json", "/healthz")
_UPLOAD_SECONDS = 60
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (
        b"content-security-policy",
        b"default-src 'self'; img-src data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    ),
]
MODEL_HEADER = b"x-naim-model"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(problem: HttpError) -> Response:
    return Response(problem.body(), problem.status, problem.headers, "application/json")


def _names_loopback(url: bytes) -> bool:
    try:
        return is_loopback(urlsplit(url.decode("latin-1")).hostname)
    except ValueError:
        return False


def check_caller(scope: Scope, headers: dict[bytes, bytes], token: str | None) -> None:
    if scope["path"] in _OPEN or scope["path"].startswith("/static/"):
        return
    if token:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode()):
            return
        if scope.get("method") == "GET" and links.admits(scope["path"], scope["query_string"], token):
            return
        raise HttpError(401, 'This service needs its token, in the header "Authorization: Bearer TOKEN".')
    # Another site's page can reach loopback through the user's browser, but its Host or Origin header shows that.
    host = headers.get(b"host", b"localhost")
    same_site = headers.get(b"origin", b"//" + host).partition(b"//")[2] == host
    if not (is_loopback((scope.get("server") or [None])[0]) and _names_loopback(b"//" + host) and same_site):
        raise HttpError(403, f"Without a token this service answers on loopback only. Set {TOKEN_VARIABLE}.")


class Guard:
    """ASGI middleware that applies the checks, counts each request, and turns any failure into the error format."""

    def __init__(self, app: ASGIApp, gateway: "Gateway", paths: set[str]) -> None:
        self._app, self._gateway, self._limits = app, gateway, gateway.config.limits
        self._paths, self._held = paths, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, path = time.perf_counter(), 0, scope["path"]
        chunks: list[bytes] = []

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], dict(message["headers"])
                defaults = {**dict(_HEADERS), MODEL_HEADER: self._gateway.release.model.encode()}
                message["headers"] = list((defaults | own).items())
            await send(message)

        try:
            headers = dict(scope["headers"])
            check_caller(scope, headers, self._gateway.token)
            if scope["method"] in ("POST", "PUT"):
                if path == "/v1/predict":
                    self._gateway.batcher.check_room()
                await self._read(receive, int(headers.get(b"content-length", 0)), chunks)
                # Every body is JSON, whatever `curl -d` calls it.
                scope["headers"] = list((headers | {b"content-type": b"application/json"}).items())
                receive = _replay(chunks, receive)
            await self._app(scope, receive, stamped)
        except Exception as error:
            if status:
                raise
            await refusal(HttpError.of(error))(scope, receive, stamped)
        finally:
            self._held -= sum(map(len, chunks))
            # Labels come from a fixed set, or a caller could fill the registry with them.
            method = scope["method"] if scope["method"] in ("GET", "POST", "PUT", "DELETE") else "other"
            route = getattr(scope.get("route"), "path", path if path in self._paths else "other")
            self._gateway.count(method, str(route), status or 499, time.perf_counter() - started)

    async def _read(self, receive: Receive, declared: int, chunks: list[bytes]) -> None:
        size, more = 0, True
        self._check_size(declared, declared)
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS):
                while more:
                    message = await receive()
                    if message["type"] == "http.disconnect":
                        raise HttpError(400, "The connection closed before the body was whole.")
                    chunk, more = message.get("body", b""), message.get("more_body", False)
                    self._check_size(size := size + len(chunk), len(chunk))
                    chunks.append(chunk)
                    self._held += len(chunk)
        except TimeoutError:
            raise HttpError(408, f"The body did not arrive within {_UPLOAD_SECONDS} seconds.") from None

    def _check_size(self, size: int, added: int) -> None:
        limits = self._limits
        if size > limits.body_bytes:
            advice = "Send fewer rows or smaller images, or submit a job."
            raise HttpError(
                413, f"The body is over {limits.body_bytes:,} bytes (serve.limits.body_bytes). {advice}"
            )
        if self._held + added > limits.queued_bytes:
            raise HttpError(429, "Too many bytes are waiting (serve.limits.queued_bytes). Try again soon.")


def _replay(chunks: list[bytes], receive: Receive) -> Receive:
    pending = [True]

    async def replayed() -> Message:
        if pending and pending.pop():
            return {"type": "http.request", "body": b"".join(chunks), "more_body": False}
        return await receive()

    return replayed
