"""The simulated network: it loses, repeats, delays and reorders datagrams, and can be split."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from zlib import crc32

from killer.simulator.world import World
from tiendas.protocol.peers import Address, Datagram

STRAGGLER_S = (0.2, 13.0)  # up to longer than a lock lives


class Wire:
    def __init__(self, world: World) -> None:
        self._world = world
        self.listeners: dict[Address, Callable[[bytes, Address], None]] = {}
        self.blocked: Counter[tuple[str, str]] = Counter()  # from one host to another
        self.talked_at = 0.0  # when more than a heartbeat was last said
        self.fingerprint = 0  # of every datagram so far
        self._newest: dict[tuple[Address, Address], float] = {}  # the latest sending to arrive
        self._loss = world.pick("loss", (0, 0, 0.02, 0.1, 0.2, 0.3))
        self._duplication = world.pick("duplication", (0, 0, 0.05, 0.2, 0.5))
        self._stragglers = world.pick("stragglers", (0, 0.01, 0.05))
        self._delay_s = world.pick("delay_s", (0.0005, 0.002, 0.01, 0.04))  # the mean

    def heal(self) -> None:
        self._loss = self._duplication = self._stragglers = 0
        self._delay_s = min(self._delay_s, 0.002)
        self.blocked.clear()

    def send(self, source: Address, datagrams: Iterable[Datagram]) -> None:
        world, counts = self._world, self._world.counts
        for datagram, target in datagrams:
            self.fingerprint = crc32(datagram, self.fingerprint)
            counts["datagrams.sent"] += 1
            if self.blocked.get((source[0], target[0]), 0) > 0 or world.chance(self._loss):
                counts["datagrams.lost"] += 1
                continue
            arrive = partial(self._arrive, datagram, source, target, world.now)
            world.after(self._delay(), arrive)
            if world.chance(self._duplication):
                counts["datagrams.repeated"] += 1
                world.after(self._delay(), arrive)

    def _delay(self) -> float:
        if self._world.chance(self._stragglers):
            self._world.counts["datagrams.seconds_late"] += 1
            return self._world.random.uniform(*STRAGGLER_S)
        return self._world.random.expovariate(1 / self._delay_s)

    def _arrive(self, datagram: bytes, source: Address, target: Address, sent_at: float) -> None:
        if sent_at < self._newest.get((source, target), 0.0):
            self._world.counts["datagrams.overtaken"] += 1
        else:
            self._newest[source, target] = sent_at
        if listener := self.listeners.get(target):
            listener(datagram, source)
