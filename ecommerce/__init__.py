"""Sell a chain's stock from Python: `Client(config).place(Order("W1", {"A": 2}))`."""

from ecommerce.client import Client
from ecommerce.model import Availability, Event, Order, Result, UnknownOrder
from tiendas.errors import BadInput, NoAnswer, Refused, StorageError, TiendasError
from tiendas.protocol.values import Status

__all__ = [
    "Availability",
    "BadInput",
    "Client",
    "Event",
    "NoAnswer",
    "Order",
    "Refused",
    "Result",
    "Status",
    "StorageError",
    "TiendasError",
    "UnknownOrder",
]
