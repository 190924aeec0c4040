"""Every product that any store knows, in order, to search and to page through. No I/O."""

import re
import threading
from collections.abc import Iterable, Mapping
from itertools import islice

from msgspec import Struct

from tiendas.protocol.commands import StockRow

_NUMBER = re.compile(r"[0-9]+")


class Listing(Struct, frozen=True, gc=False):
    key: str
    product: str
    name: str


class ProductIndex:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listings: dict[str, Listing] = {}
        self._ranks: dict[str, str] = {}
        self._ordered: list[str] = []

    def add(self, rows: Iterable[StockRow]) -> None:
        with self._lock:
            for row in rows:
                if (known := self._listings.get(row.key)) is None:
                    self._ranks[row.key] = _numbers_by_value(row.key)
                if known is None or row.name not in ("", known.name):
                    self._listings[row.key] = Listing(row.key, row.product, row.name)

    def rename(self, names: Mapping[str, str]) -> None:
        with self._lock:
            for key, name in names.items():
                if (known := self._listings.get(key)) and known.name != name:
                    self._listings[key] = Listing(key, known.product, name)

    def page(self, search: str, start: int, size: int) -> tuple[list[Listing], int]:
        """Some of those whose id or name holds `search`, and how many there are in all."""
        with self._lock:
            listings = self._listings
            if len(self._ordered) < len(listings):  # most are in order, which makes it quick
                self._ordered += islice(listings, len(self._ordered), None)
                self._ordered.sort(key=self._ranks.__getitem__)
            keys = self._ordered
            if text := search.strip().upper():
                keys = [key for key in keys if text in key or text in listings[key].name.upper()]
                keys.sort(key=text.__ne__)  # an exact match comes first
            return [listings[key] for key in keys[start : start + size]], len(keys)


def _numbers_by_value(key: str) -> str:
    return _NUMBER.sub(lambda number: number[0].zfill(14), key)
