"""Bounds what a caller can make a web process hold before it has shown a token or a login."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**17
ARRIVAL_S = 60.0  # for a whole request, from its first byte


class BoundedConnection(HttpToolsProtocol):
    """uvicorn by itself keeps headers of any size, and waits for a request for ever.

    No setting of it bounds the wait, so this extends its protocol class, and its version is capped.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0  # trailers and chunk extensions count too
        self._arriving_since: float | None = self.loop.time()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:  # bytes, or in a newer uvicorn a view of them
        self._head_bytes += len(data)
        self._arriving_since = self._arriving_since or self.loop.time()
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the request's headers are over {MAX_HEAD_BYTES:,} bytes")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._arriving_since = 0, None
        super().on_message_complete()

    def _watch(self) -> None:
        """One timer for the connection, as one for each request would slow them all."""
        now = self.loop.time()
        left_s = (self._arriving_since or now) + ARRIVAL_S - now
        if left_s > 0:
            self._timer = self.loop.call_later(left_s, self._watch)
        else:
            self.transport.abort()
