"""Links joined by a seeded, unreliable wire, on simulated time."""

import heapq
from collections import defaultdict
from itertools import count
from random import Random

import msgspec
from hypothesis import HealthCheck, settings

from tiendas.model.baskets import Baskets
from tiendas.protocol.messages import OrderBatch
from tiendas.protocol.peers import ecommerce_peer
from tiendas.transport.link import Link, Packet
from tiendas.transport.sealing import MAX_DATAGRAM_BYTES, Keyring, Opener, Sealer, read_header

KEYS = Keyring(orders=(b"o" * 32,), admin=(b"a" * 32,))
STORES = {0: ("10.0.0.1", 9000), 1: ("10.0.0.2", 9000)}
HERE = ("10.0.1.1", 5000)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def order(lap, size=1, id_chars=100):
    """An ecommerce's batch, of a little over `size` times `id_chars` bytes."""
    ids = [f"{n:0{id_chars}}" for n in range(size)]
    return OrderBatch(lap, "web", 1, ids, Baskets.of([{"A": 1}] * size), (0,))


class Wire:
    def __init__(self, seed=0, loss=0.0, duplication=0.0, jitter_s=0.0):
        self.random = Random(seed)
        self.loss, self.duplication, self.jitter_s = loss, duplication, jitter_s
        self.loses = lambda datagram, address: False
        self.now = 0.0
        self.links = {}
        self.carried = []
        self.received = defaultdict(list)
        self.undelivered = []
        self._flying = []
        self._numbers = count()

    def store(self, store, keys=KEYS):
        """Starts a store, or starts it again."""
        link = self.links[STORES[store]] = Link(store, self.random.randbytes(16), keys, STORES)
        return link

    def ecommerce(self, port=5000, keys=KEYS, session=None):
        session = session or self.random.randbytes(16)
        link = self.links["10.0.1.1", port] = Link(ecommerce_peer(session), session, keys, STORES)
        return link

    def run(self, for_s=600.0):
        """Until nothing is left to do, or for that long."""
        end = self.now + for_s
        while True:
            for source, link in self.links.items():
                self.undelivered += [message for _, message in link.take_undelivered(self.now)]
                for datagram, address in link.flush(self.now):
                    self._carry(datagram, source, address)
            due = [link.deadline for link in self.links.values()]
            due = min(due + [each[0] for each in self._flying[:1]])
            if due > end:
                return
            self.now = max(self.now, due) + 1e-6
            while self._flying and self._flying[0][0] <= self.now:
                _, _, datagram, source, address = heapq.heappop(self._flying)
                if link := self.links.get(address):
                    arrived = link.receive(datagram, source, self.now)
                    self.received[link] += [message for _, message in arrived]

    def _carry(self, datagram, source, address):
        assert len(datagram) <= MAX_DATAGRAM_BYTES
        self.carried.append((datagram, source, address))
        for _ in range(1 + (self.random.random() < self.duplication)):
            if self.random.random() >= self.loss and not self.loses(datagram, address):
                at = self.now + 0.0001 + self.random.random() * self.jitter_s
                heapq.heappush(self._flying, (at, next(self._numbers), datagram, source, address))


class Forger:
    """Holds the orders key and a ticket, and writes its own packets."""

    def __init__(self, store, session=b"f" * 16):
        self.deliver = lambda datagram: store.receive(datagram, HERE, 0)
        me = ecommerce_peer(b"f" * 16)
        self._sealer = Sealer(me, session, KEYS)
        self.ticket = 0
        self.send([])
        ((welcome, _),) = [each for each in store.flush(0) if each[1] == HERE]
        plain = Opener(read_header(welcome, me), KEYS).open(welcome)
        self.ticket = msgspec.msgpack.decode(plain, type=Packet).welcome

    def send(self, pieces):
        return self.send_plain(Packet(self.ticket, 0, 0, None, 0, [], pieces))

    def send_plain(self, value):
        return self.send_sealed(msgspec.msgpack.encode(value))

    def send_sealed(self, plain):
        return self.deliver(self._sealer.seal(0, plain))
