"""Every product that any store knows, in order, to search and to page through. No I/O."""

import re
import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tiendas.protocol.commands import StockRow

_NUMBER = re.compile(r"[0-9]+")


class Listing(NamedTuple):
    key: str
    product: str
    name: str


class Catalogue:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listings: dict[str, Listing] = {}
        self._ordered: list[str] = []

    def add(self, rows: Iterable[StockRow]) -> None:
        with self._lock:
            for row in rows:
                if row.name or row.key not in self._listings:
                    self._listings[row.key] = Listing(row.key, row.product, row.name)

    def rename(self, names: Mapping[str, str]) -> None:
        with self._lock:
            for key in names.keys() & self._listings.keys():
                self._listings[key] = self._listings[key]._replace(name=names[key])

    def page(self, search: str, start: int, size: int) -> tuple[list[Listing], int]:
        """Some of those whose id or name holds `search`, and how many there are in all."""
        with self._lock:
            listings = self._listings
            if len(self._ordered) != len(listings):
                self._ordered = sorted(listings, key=_numbers_by_value)
            keys = self._ordered
            if text := search.strip().upper():
                keys = [key for key in keys if text in key or text in listings[key].name.upper()]
                keys.sort(key=text.__ne__)  # an exact match comes first
            return [listings[key] for key in keys[start : start + size]], len(keys)


def _numbers_by_value(key: str) -> str:
    return _NUMBER.sub(lambda number: number[0].zfill(14), key)
