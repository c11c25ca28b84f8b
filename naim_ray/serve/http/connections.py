"""An HTTP connection that ends when its caller stalls. Uvicorn by itself waits for headers for ever."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEADER_SECONDS = 10.0
"""The time allowed for a request's headers, from the connection or from a later request's first byte."""


class TimedConnection(HttpToolsProtocol):
    _deadline: asyncio.TimerHandle | None = None

    def _disarm(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def _arm(self) -> None:
        """Start the deadline, unless it is running or a request is being answered. Further bytes do not move it."""
        if self._deadline is None and (self.cycle is None or self.cycle.response_complete):
            self._deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._arm()

    def data_received(self, data: bytes) -> None:
        self._arm()  # any byte, an empty line too, cancels Uvicorn's timer for an idle connection
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._disarm()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._disarm()
        super().connection_lost(exc)
