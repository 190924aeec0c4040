"""What the web processes share: their port, their log, their secrets and a limit on bodies."""

import errno
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, MutableMapping
from datetime import datetime
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import msgspec
import uvicorn

from tiendas.errors import BadInput, Refused
from tiendas.files.keys import new_key, write_keys
from tiendas.http_connection import Connection
from tiendas.names import printable

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

LOOPBACK = "127.0.0.1"
BACKLOG = 2048
FAREWELL_S = 10  # for the requests in flight, once the process is told to stop
MIN_SECRET_CHARS = 16
SWITCH_S = 0.001  # a sale waits this long, many times, for a thread that is busy with a long read

_logger = logging.getLogger("tiendas")


def log(event: str, text: str, *, level: int = logging.INFO, **fields: object) -> None:
    """A line of the process's log. With --json, `fields` become keys of it."""
    _logger.log(level, text, extra={"event": event, "fields": fields})


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at, level = datetime.fromtimestamp(record.created).astimezone(), record.levelname.lower()
        text = printable(record.getMessage().strip())
        if record.exc_info and (error := record.exc_info[1]):
            text += printable(f": {type(error).__name__}: {error}")
        if not self._as_json:
            return f"{at:%H:%M:%S} {'' if level == 'info' else f'{level}: '}{text}"
        head = {"time": at, "level": level, "event": getattr(record, "event", "http")}
        line = {**head, "message": text, **getattr(record, "fields", {})}
        return msgspec.json.encode(line).decode()


def start_log(*, as_json: bool) -> None:
    """Sends `log`, and every library's warnings, to standard output."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Lines(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except (socket.gaierror, UnicodeError, OverflowError):
        raise BadInput(f"{host!r}, port {port} is not an address to listen on") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            why = f"TCP port {port} on {host} is in use: stop the program that has it"
            raise Refused(f"{why}, or choose another with --port") from None
        why = os.strerror(error.errno or 0)
        raise Refused(f"cannot listen on {host}:{port} ({why}): check --host and --port") from None


def settings(app: App, access_log: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Connection,
        log_config=None,
        access_log=access_log,
        server_header=False,
        ws="none",
        backlog=BACKLOG,
        timeout_graceful_shutdown=FAREWELL_S,
    )


def serve(
    app: App, name: str, *, port: int, host: str = LOOPBACK, as_json: bool, access_log: bool = False
) -> None:
    """Runs the app until Ctrl-C or SIGTERM, lets its requests finish, and returns."""
    start_log(as_json=as_json)
    logging.getLogger("uvicorn.access").setLevel(logging.INFO)
    server = uvicorn.Server(settings(app, access_log))
    gc.freeze()
    gc.set_threshold(50_000)  # the default would walk every request in flight, many times over
    sys.setswitchinterval(SWITCH_S)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again once it has stopped
        signal.signal(number, server.handle_exit)
    with listen(host, port) as sock:
        ip, port = sock.getsockname()[:2]
        url = f"http://[{ip}]:{port}" if ":" in ip else f"http://{ip}:{port}"
        log("listening", f"{name} is at {url} (Ctrl-C stops it)", url=url)
        if not ip_address(ip).is_loopback:
            advice = "other machines can reach this in plain HTTP: put a TLS proxy in front"
            log("exposed", advice, level=logging.WARNING)
        server.run([sock])
    log("stopped", f"{name} has stopped")


def secret(path: Path) -> str:
    """The text in this file, which is made at first use, with mode 0600."""
    if not path.exists():
        write_keys(path, [new_key()], replace=False)
    return checked_secret(path.read_text("ascii", "replace").strip(), str(path))


def checked_secret(text: str, where: str) -> str:
    if len(text) < MIN_SECRET_CHARS or not all("!" <= char <= "~" for char in text):
        raise BadInput(
            f"{where} must hold at least {MIN_SECRET_CHARS} ASCII characters, with no spaces"
        )
    return text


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
