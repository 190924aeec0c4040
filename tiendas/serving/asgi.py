"""ASGI's types, and request bodies read within a limit."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

import msgspec

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


async def send_json(send: Send, status: int, body: bytes, *headers: tuple[bytes, bytes]) -> None:
    usual = (b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*usual, *headers]})
    await send({"type": "http.response.body", "body": body})


async def read_body(scope: Scope, receive: Receive, send: Send, max_bytes: int) -> bytes | None:
    """None if the caller has left, or has been told 413. Chunked bodies are counted too."""
    declared = dict(scope["headers"]).get(b"content-length", b"")
    chunks, room = [], -1 if declared.isdigit() and int(declared) > max_bytes else max_bytes
    while room >= 0:
        message = await receive()
        if message["type"] != "http.request":
            return None
        chunks.append(message.get("body", b""))
        room -= len(chunks[-1])
        if room >= 0 and not message.get("more_body"):
            return b"".join(chunks)
    # The connection stays open: a caller that is still sending would see a reset and not this.
    error = {"error": f"the request's body is over the limit of {max_bytes:,} bytes"}
    await send_json(send, 413, msgspec.json.encode(error))
    return None


class BodyLimit:
    """Middleware: the app is called only once a body of an allowed size has arrived whole."""

    def __init__(self, app: App, max_bytes: int) -> None:
        self._app = app
        self._max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif (body := await read_body(scope, receive, send, self._max_bytes)) is not None:
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, replay, send)
