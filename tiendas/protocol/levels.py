"""What a store tells an ecommerce of its stock: the units that the web may take, and no more."""

import zlib
from typing import Annotated

from msgspec import DecodeError, Meta, msgpack

from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.values import Number, Product, Text, Value
from tiendas.protocol.drops import BadDatagram, Drop

PART_PRODUCTS = 5_000
MAX_BYTES = 2**22  # of a part, unpacked

_rows = msgpack.Decoder(tuple[list[Product], list[Number]])


class ReadLevels(Value, frozen=True, tag="ReadLevels"):
    products: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)]


class LevelsNow(Value, frozen=True, tag="LevelsNow"):
    units: list[Number]  # of each product that was asked for, less what offers have locked
    closed: Text  # why the store takes no orders, or nothing


class WebLevels(Value, frozen=True, tag="WebLevels"):
    """A topic: a sweep over every product that the store knows, and then what changes."""


class LevelsPart(Value, frozen=True, tag="LevelsPart"):
    rows: bytes  # compressed, as a first sweep of many stores would crowd orders off the link
    begins_sweep: bool
    is_last: bool  # of its sweep; or it is no part of one
    former_ids: dict[Product, list[Product]] = {}  # of those that were renamed

    @classmethod
    def of(
        cls, products: list[str], units: list[int], *, begins_sweep: bool, is_last: bool
    ) -> "LevelsPart":
        return cls(zlib.compress(msgpack.encode((products, units)), 1), begins_sweep, is_last)

    def columns(self) -> tuple[list[str], list[int]]:
        """The products, under their present ids, and their units."""
        try:
            products, units = _rows.decode(zlib.decompressobj().decompress(self.rows, MAX_BYTES))
        except (zlib.error, DecodeError, UnicodeDecodeError) as error:
            raise BadDatagram(Drop.MALFORMED) from error
        if len(products) != len(units):
            raise BadDatagram(Drop.MALFORMED)
        return products, units
