"""The Guardian: sole owner of the stock and of the ledger."""

from typing import NamedTuple

from tiendas.stock.stockroom import Request, Step
from tiendas.store.actor import OnFailure, StoreActor
from tiendas.store.durable_stock import DurableStock
from tiendas.system import clock


class Work(NamedTuple):
    """Answered with the committed `Step`. With no requests, it only serves the timers."""

    requests: list[Request]


class Pause(NamedTuple):
    paused: bool


class Guardian(StoreActor):
    def __init__(self, fail: OnFailure, durable_stock: DurableStock) -> None:
        super().__init__(fail)
        self._durable_stock = durable_stock

    def handle(self, message: Work | Pause) -> Step | None:
        if isinstance(message, Pause):
            self._durable_stock.stockroom.channels.paused = message.paused
            return None
        return self._durable_stock.step(message.requests, clock.now())

    def on_stop(self) -> None:
        self._durable_stock.close()
