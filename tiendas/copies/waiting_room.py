"""Where answers to writes, and notes to other stores, wait until the copy has them."""

from collections import deque
from math import inf
from typing import NamedTuple

from tiendas.copies.holders import Holders
from tiendas.protocol.copies import Point
from tiendas.protocol.peers import Peer

PATIENCE_S = 0.25

Outgoing = list[tuple[Peer, object]]


class _Waiting(NamedTuple):
    messages: Outgoing
    receipts: int  # every write has one, so a copy with this many has all that these tell of
    point: Point
    until: float


class WaitingRoom:
    def __init__(self, holders: Holders) -> None:
        self._holders = holders
        self._waiting: deque[_Waiting] = deque()

    @property
    def deadline(self) -> float:
        return self._waiting[0].until if self._waiting else inf

    def admit(self, messages: Outgoing, receipts: int, point: Point, now: float) -> None:
        self._waiting.append(_Waiting(messages, receipts, point, now + PATIENCE_S))

    def release(self, now: float) -> Outgoing:
        holders, waiting = self._holders, self._waiting
        going: Outgoing = []
        while waiting:
            first = waiting[0]
            if first.receipts > holders.receipts_copied():
                if now < first.until and holders.is_worth_waiting(now):
                    break
                holders.stop_waiting()
                holders.answered_alone(first.point, first.receipts)
            going += waiting.popleft().messages
        return going
