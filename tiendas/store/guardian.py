"""The Guardian: sole owner of the stock and of the ledger."""

from collections.abc import Callable
from typing import NamedTuple

from tiendas.model.cards import FOLDER_KINDS, Card
from tiendas.settings.network import Network
from tiendas.stock.stockroom import Request, Step
from tiendas.store.actor import OnFailure, StoreActor
from tiendas.store.copied_stock import CopiedStock
from tiendas.system import clock


class Work(NamedTuple):
    """Answered with the committed `Step`. With no requests, it only serves the timers."""

    requests: list[Request]
    deliver: Callable[[Step], None] | None = None  # for a `tell`, which costs less than a future


class ReadFolderCards(NamedTuple):
    """Answered with the cards that the config folder shows."""


def follow_network(stock: CopiedStock, network: Network) -> None:
    room = stock.room
    stock.set_ring({each.id: each.side_address for each in network.active})
    room.products.max_quantity = network.max_quantity
    room.channels.paused = network.store(room.store).paused
    room.set_others(each.id for each in network.active if each.id != room.store)


class Guardian(StoreActor):
    def __init__(self, fail: OnFailure, stock: CopiedStock) -> None:
        super().__init__(fail)
        self._stock = stock

    def handle(self, message: Work | Network | ReadFolderCards) -> Step | list[Card] | None:
        if isinstance(message, ReadFolderCards):
            cards = self._stock.room.cards
            with self._stock.database.explained():
                return [card for kind in FOLDER_KINDS for card in cards.saved(kind)]
        if isinstance(message, Network):
            follow_network(self._stock, message)
            return None
        step = self._stock.step(message.requests, clock.now())
        if message.deliver:
            message.deliver(step)
        return step

    def on_stop(self) -> None:
        self._stock.close()
