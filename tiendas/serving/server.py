"""Runs an app on a port, until it is told to stop."""

import errno
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from ipaddress import ip_address

import uvicorn

from tiendas.model.errors import BadInput, Refused
from tiendas.serving.connection import bounded_connections
from tiendas.serving.log import log, start_log

App = Callable[..., Awaitable[None]]

LOOPBACK = "127.0.0.1"
BACKLOG = 2048
FAREWELL_S = 10  # for the requests in flight, once the process is told to stop
SWITCH_S = 0.001  # a sale waits this long, many times, for a thread that is busy with a long read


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
        http=bounded_connections(),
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
