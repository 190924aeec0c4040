"""What a store tells an ecommerce of its stock: the units that the web may take, and no more."""

from typing import Annotated

from msgspec import Meta

from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.values import Number, Product, Text, Value


class ReadLevels(Value, frozen=True, tag="ReadLevels"):
    products: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)]


class LevelsNow(Value, frozen=True, tag="LevelsNow"):
    units: list[Number]  # of each product that was asked for, less what offers have locked
    closed: Text  # why the store takes no orders, or nothing
