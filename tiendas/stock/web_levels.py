"""Serves what the web may take to those who follow it: every product, and then each change."""

from typing import NamedTuple

from tiendas.protocol.following import Cursor
from tiendas.protocol.levels import PART_PRODUCTS, LevelsPart, WebLevels
from tiendas.stock.channels import Channels
from tiendas.stock.followers import Part, Source
from tiendas.stock.ledger import Ledger
from tiendas.stock.reads import Reader

GATHER_S = 0.04
# Under a flood of orders each level that is sent buys this pause, in which changes merge.
FLOOD_PAUSE_S = 0.000_1


class _Place(NamedTuple):
    """A follower's cursor."""

    boot: int = 0
    is_closed: int = 0
    changes: int = 0  # how much of the change log it has, once its sweep is over
    swept: int = 0  # how many products its unfinished sweep has covered
    web_lines: int = 0  # the change log's, at its last part
    flooded_levels: int = 0  # of that part

    @classmethod
    def of(cls, cursor: Cursor) -> "_Place":
        return cls(*cursor[: len(cls._fields)])


class LevelSource(Source[WebLevels]):
    def __init__(self, ledger: Ledger, channels: Channels, reader: Reader) -> None:
        self._books = ledger.books
        self._log = ledger.change_log
        self._channels = channels
        self._reader = reader

    def gather_s(self, topic: WebLevels, cursor: Cursor) -> float:
        return max(GATHER_S, FLOOD_PAUSE_S * min(_Place.of(cursor).flooded_levels, PART_PRODUCTS))

    def page(self, topic: WebLevels, cursor: Cursor) -> Part | None:
        place, log = _Place.of(cursor), self._log
        state = self._books.boot, int(bool(self._channels.closed))
        if place[:2] != state:
            return self._sweep(_Place(*state, log.end, web_lines=log.web_lines))
        if place.swept:
            return self._sweep(place)
        if place.changes == log.end:
            return None
        keys, place = log.since(place.changes, PART_PRODUCTS), place._replace(changes=log.end)
        return self._sweep(place) if keys is None else self._part(keys, place, begins_sweep=False)

    def _sweep(self, place: _Place) -> Part:
        catalogue, end = self._reader.stocked(), place.swept + PART_PRODUCTS
        after = place._replace(swept=end if end < len(catalogue) else 0)
        return self._part(catalogue[place.swept : end], after, begins_sweep=not place.swept)

    def _part(self, keys: list[str], after: _Place, *, begins_sweep: bool) -> Part:
        products, units = (
            list(map(self._books.labels.get, keys, keys)),
            self._channels.for_web(keys),
        )
        page = LevelsPart.of(products, units, begins_sweep=begins_sweep, is_last=not after.swept)
        flooded = max(0, min(len(keys), self._log.web_lines - after.web_lines))
        cursor = tuple(after._replace(web_lines=self._log.web_lines, flooded_levels=flooded))
        return Part(page, cursor, more=bool(after.swept) and FLOOD_PAUSE_S * flooded < GATHER_S)
