"""Sell a chain's stock from Python: `Client(config).place(Order("W1", {"A": 2}))`."""

from typing import TYPE_CHECKING

from ecommerce.client.blocking import Client
from ecommerce.client.core import Options
from ecommerce.model import (
    Availability,
    Event,
    EventPage,
    Level,
    LevelPage,
    Order,
    OrderPage,
    Result,
    Share,
    StoreSummary,
    UnknownOrder,
)
from tiendas.model.errors import (
    BadInput,
    Facts,
    NoAnswer,
    ReasonCode,
    Refused,
    StorageError,
    TiendasError,
)
from tiendas.model.products import Found, Listing
from tiendas.model.values import Status

if TYPE_CHECKING:
    from ecommerce.client.asynchronous import AsyncClient
else:

    def __getattr__(name: str) -> type:
        """Importing asyncio would slow every command down."""
        if name != "AsyncClient":
            raise AttributeError(f"module 'ecommerce' has no attribute {name!r}")
        from ecommerce.client.asynchronous import AsyncClient

        return AsyncClient


__all__ = [
    "AsyncClient",
    "Availability",
    "BadInput",
    "Client",
    "Event",
    "EventPage",
    "Facts",
    "Found",
    "Level",
    "LevelPage",
    "Listing",
    "NoAnswer",
    "Options",
    "Order",
    "OrderPage",
    "ReasonCode",
    "Refused",
    "Result",
    "Share",
    "Status",
    "StorageError",
    "StoreSummary",
    "TiendasError",
    "UnknownOrder",
]
