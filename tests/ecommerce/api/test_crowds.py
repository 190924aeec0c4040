"""Callers that stall cost a real server little, and hold up no order."""

import resource
import socket
from contextlib import ExitStack, contextmanager, suppress

from tests.api_server import TOKEN, serving
from tests.support import memory_mb

UPLOAD = f"POST /orders HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"


@contextmanager
def open_files(most):
    """For this process, and for those that it starts meanwhile."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def stall(stack, api, callers, sent):
    for _ in range(callers):
        caller = stack.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
        with suppress(ConnectionError):
            caller.sendall(sent)


def test_stalled_connections_and_uploads_make_way_for_orders(web_shop):
    product = web_shop.product(5)
    with ExitStack() as stack:
        with open_files(1024):
            api = stack.enter_context(serving(web_shop.shops, "--channel", web_shop.channel))
        stack.enter_context(open_files(4096))
        stall(stack, api, 1100, b"PUT /orders/")
        api.timeout = 30  # a stalled request by itself is waited for twice as long
        assert api.place("W1", {product: 1}).json()["status"] == "confirmed"
        assert "connections are open" in str(api.log)
        before_mb = memory_mb(api.process.pid)
        head = f"{UPLOAD}Content-Length: 4000000\r\n\r\n".encode()
        stall(stack, api, 100, head + b" " * 3_900_000)
        assert api.place("W2", {product: 1}).json()["status"] == "confirmed"
        assert memory_mb(api.process.pid, "VmHWM") - before_mb < 200
