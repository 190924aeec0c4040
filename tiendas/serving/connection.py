"""Bounds what callers can make a web process hold, one by one and all together."""

import asyncio
import logging
import resource
from math import inf
from time import monotonic
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tiendas.serving.log import log

MAX_HEAD_BYTES = 2**17
ARRIVAL_S = 60.0  # for a whole request, from its first byte
MAX_CONNECTIONS = 10_000
MAX_ARRIVING_BYTES = 64 * 2**20  # of all the requests that have not ended yet
LOG_GAP_S = 10.0


class Crowd:
    """One server's connections. Past a bound, whoever has kept it waiting longest is dropped."""

    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        # The rest are for databases, side doors, and connections that arrive together.
        self._most = min(MAX_CONNECTIONS, files * 3 // 4) if files > 0 else MAX_CONNECTIONS
        self._waiting: dict[BoundedConnection, int] = {}  # with the bytes of its request so far
        self._arriving_bytes = 0
        self._log_at = -inf

    def admit(self, connection: "BoundedConnection", connections: int) -> None:
        self.wait_for(connection)
        if connections > self._most:
            self._drop(next(iter(self._waiting)), f"over {self._most:,} connections are open")

    def wait_for(self, connection: "BoundedConnection", more_bytes: int = 0) -> None:
        self._waiting[connection] = self._waiting.get(connection, 0) + more_bytes
        self._arriving_bytes += more_bytes
        while self._arriving_bytes > MAX_ARRIVING_BYTES:
            oldest = next(each for each, size in self._waiting.items() if size)
            self._drop(oldest, f"unfinished requests hold {MAX_ARRIVING_BYTES >> 20} MiB")

    def stop_waiting(self, connection: "BoundedConnection") -> None:
        self._arriving_bytes -= self._waiting.pop(connection, 0)

    def _drop(self, connection: "BoundedConnection", why: str) -> None:
        self.stop_waiting(connection)
        connection.transport.abort()
        if monotonic() >= self._log_at:
            self._log_at = monotonic() + LOG_GAP_S
            log("crowded", f"{why}: dropping the idlest callers", level=logging.WARNING)


class BoundedConnection(HttpToolsProtocol):
    """uvicorn by itself keeps headers of any size, and waits for a request for ever.

    No setting of it bounds the wait, so this extends its protocol class, and its version is capped.
    """

    crowd: Crowd

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0  # trailers and chunk extensions count too
        self._arriving_since: float | None = self.loop.time()
        self._watch()
        self.crowd.admit(self, len(self.connections))

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.crowd.stop_waiting(self)
        super().connection_lost(exc)

    def data_received(self, data: Any) -> None:  # bytes, or in a newer uvicorn a view of them
        self._head_bytes += len(data)
        self._arriving_since = self._arriving_since or self.loop.time()
        super().data_received(data)
        if self.transport.is_closing():
            return
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"the request's headers are over {MAX_HEAD_BYTES:,} bytes")
        elif self._arriving_since:
            self.crowd.wait_for(self, len(data))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._arriving_since = 0, None
        self.crowd.stop_waiting(self)
        if self.cycle and self.cycle.response_complete:  # it was refused before its end
            self.crowd.wait_for(self)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.transport.is_closing() and not self.pipeline:
            self.crowd.wait_for(self)
        super().on_response_complete()

    def _watch(self) -> None:
        """One timer for the connection, as one for each request would slow them all."""
        now = self.loop.time()
        left_s = (self._arriving_since or now) + ARRIVAL_S - now
        if left_s > 0:
            self._timer = self.loop.call_later(left_s, self._watch)
        else:
            self.transport.abort()


def bounded_connections() -> type[BoundedConnection]:
    """For one server: uvicorn takes a class, and gives its instances nothing of ours."""

    class OfOneServer(BoundedConnection):
        crowd = Crowd()

    return OfOneServer
