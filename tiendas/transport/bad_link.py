"""Loses and delays datagrams on purpose, for `asesino --loss` and `--delay`."""

from collections import deque
from collections.abc import Iterable
from math import inf
from random import Random

from tiendas.protocol.peers import Datagram

MAX_DELAYED = 20_000


class BadLink:
    """One direction of a link. It is a good one until it is given loss or delay."""

    def __init__(self, random: Random) -> None:
        self.loss = 0.0
        self.delay_s = 0.0
        self._random = random
        self._delayed: deque[tuple[float, Datagram]] = deque(maxlen=MAX_DELAYED)

    def set(self, loss: float, delay_s: float) -> None:
        self.loss, self.delay_s = loss, delay_s
        self._delayed.clear()

    @property
    def deadline(self) -> float:
        return self._delayed[0][0] if self._delayed else inf

    def carry(self, datagrams: Iterable[Datagram], now: float) -> list[Datagram]:
        """Takes these in, and returns whatever comes out of the far end by now."""
        if not self.loss and not self.delay_s:
            return list(datagrams)
        due = now + self.delay_s
        self._delayed.extend((due, d) for d in datagrams if self._random.random() >= self.loss)
        arrived = []
        while self.deadline <= now:
            arrived.append(self._delayed.popleft()[1])
        return arrived
