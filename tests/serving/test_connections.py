"""The limits that both web processes put on a connection."""

import asyncio
from contextlib import suppress

import pytest
import uvicorn
from litestar import Litestar, post
from litestar.params import RawBody

from tiendas.serving import connection
from tiendas.serving.server import LOOPBACK, listen, settings

CHUNKED = b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"


def converse(talk, answer_after_s=0):
    @post("/", status_code=200)
    async def answer(body: RawBody) -> None:
        await asyncio.sleep(answer_after_s)

    async def main():
        server = uvicorn.Server(settings(Litestar([answer], logging_config=None)))
        with listen(LOOPBACK, 0) as sock:
            running = asyncio.create_task(server.serve([sock]))
            reader, writer = await asyncio.open_connection(*sock.getsockname())
            try:
                return await talk(reader, writer)
            finally:
                writer.close()
                server.should_exit = True
                await running

    return asyncio.run(main())


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nA: ", CHUNKED + b"0\r\nA: "])
def test_an_endless_path_header_or_trailer_ends_the_connection(start):
    async def talk(_, writer):
        writer.write(start)
        with pytest.raises(ConnectionError):
            for _ in range(1000):
                writer.write(b"a" * 2**16)
                await writer.drain()

    converse(talk)


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nA: ", CHUNKED + b"5\r\nab"])
def test_a_request_that_never_ends_is_dropped(sent, monkeypatch):
    async def talk(reader, writer):
        writer.write(sent)
        with suppress(ConnectionResetError):
            assert await reader.read() == b""

    monkeypatch.setattr(connection, "ARRIVAL_S", 0.05)
    converse(talk)


def test_a_large_body_and_a_slow_answer_are_not_cut_short(monkeypatch):
    async def talk(reader, writer):
        writer.write(CHUNKED + b"80000\r\n" + b"a" * 0x80000 + b"\r\n0\r\n\r\n")
        return await reader.readline()

    monkeypatch.setattr(connection, "ARRIVAL_S", 1.5)
    assert converse(talk, answer_after_s=1.7) == b"HTTP/1.1 200 OK\r\n"
