"""The Guardian: sole owner of the stock and of the ledger."""

from typing import NamedTuple

from tiendas import clock
from tiendas.stock.stockroom import Request, Step
from tiendas.store.actor import OnFailure, StoreActor
from tiendas.store.keeper import Keeper


class Work(NamedTuple):
    """Answered with the committed `Step`. With no requests, it only serves the timers."""

    requests: list[Request]


class Pause(NamedTuple):
    paused: bool


class Guardian(StoreActor):
    def __init__(self, fail: OnFailure, keeper: Keeper) -> None:
        super().__init__(fail)
        self._keeper = keeper

    def on_receive(self, message: Work | Pause) -> Step | None:
        if isinstance(message, Pause):
            self._keeper.stockroom.channels.paused = message.paused
            return None
        return self._keeper.step(message.requests, clock.now())

    def on_stop(self) -> None:
        self._keeper.close()
