"""Fuzz the message decoder, and the link and stock rules on either side of it.

Only BadDatagram may come out, and whatever decodes leaves a store's books sound.

pip install atheris
python -m tests.fuzz.fuzz_messages -max_total_time=120
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["tiendas"]):
    from tests.protocol.shapes import ROUTES, make
    from tests.stock.lone_store import LoneStore
    from tests.stock.odd_messages import INWARD, feed, odd_payload
    from tests.transport.wire import HERE, Forger, Wire, order
    from tiendas.protocol import codec
    from tiendas.protocol.drops import BadDatagram
    from tiendas.transport.fragments import split
    from tiendas.transport.link import Packet

STOCK = {"A": 5, "B": 2}
PACKET, CONVERSATION = len(ROUTES), len(ROUTES) + 1  # lower first bytes name a route


def check_payload(route, payload):
    *ends, _ = route
    with suppress(BadDatagram):
        message = codec.decode(payload, *ends)
        codec.decode(codec.encode(message), *ends)
        if route in INWARD:
            store = LoneStore(STOCK)
            feed(store, payload, *ends)
            store.check()


def check_packet(plain):
    """As it came, and then sealed by one who holds the key."""
    link = Wire().store(0)
    assert not link.receive(plain, HERE, 0)
    Forger(link).send_sealed(plain)
    link.flush(1)


def check_conversation(choices):
    """Each byte picks among the values of a field, so every message is well formed."""
    left, store = list(reversed(choices)), LoneStore(STOCK)
    while left:
        with suppress(BadDatagram):
            feed(store, *odd_payload(lambda among: among[left.pop() % len(among) if left else 0]))
        store.wait(0.3)
    store.check()


def check(data):
    kind, rest = data[0] if data else CONVERSATION, data[1:]
    if kind < PACKET:
        check_payload(ROUTES[kind], rest)
    elif kind == PACKET:
        check_packet(rest)
    else:
        check_conversation(rest)


def seeds():
    random = Random(0)
    for kind, (*_, shape) in enumerate(ROUTES):
        for _ in range(100):
            yield kind, codec.encode(make(shape, random.choice))
    ticket = Forger(Wire().store(0)).ticket
    yield PACKET, codec.encode(Packet(ticket, 0, 0, 0, 0, [1], split(codec.encode(order(1)), 0)))
    for _ in range(20):
        yield CONVERSATION, random.randbytes(500)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, (kind, seed) in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(bytes([kind]) + seed)
        atheris.Setup([*sys.argv, corpus], check)
        atheris.Fuzz()
