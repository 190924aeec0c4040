"""Serves what the web may take to those who follow it: every product, and then each change."""

from typing import NamedTuple

from msgspec.structs import replace

from tiendas.catalogue.products import Trait
from tiendas.protocol.following import Cursor
from tiendas.protocol.levels import PART_PRODUCTS, LevelsPart, WebLevels
from tiendas.stock.channels import Channels
from tiendas.stock.followers import Portion, Source
from tiendas.stock.ledger import Ledger
from tiendas.stock.reads import Reader

GATHER_S = 0.04
# Under a flood of orders each level that is sent buys this pause, in which changes merge.
FLOOD_PAUSE_S = 0.000_1
# While only orders change the stock, so does each line sold: a page of few levels costs too.
LINE_PAUSE_S = 0.000_5
LONGEST_PAUSE_S = FLOOD_PAUSE_S * PART_PRODUCTS


class _Place(NamedTuple):
    """A follower's cursor."""

    boot: int = 0
    is_closed: int = 0
    rules: int = 0  # stands for the catalogue's traits and the chain's `max_quantity`
    changes: int = 0  # how much of the change log it has, once its sweep is over
    swept: int = 0  # how many products its unfinished sweep has covered
    web_lines: int = 0  # the change log's, at its last part
    flooded_levels: int = 0  # of that part
    flooded_lines: int = 0  # sold between it and the part before

    @classmethod
    def of(cls, cursor: Cursor) -> "_Place":
        return cls(*cursor[: len(cls._fields)])


class LevelSource(Source[WebLevels]):
    def __init__(self, ledger: Ledger, channels: Channels, reader: Reader) -> None:
        self._books = ledger.books
        self._products = ledger.products
        self._log = ledger.change_log
        self._channels = channels
        self._reader = reader

    def gather_s(self, topic: WebLevels, cursor: Cursor) -> float:
        place, log = _Place.of(cursor), self._log
        pause_s = FLOOD_PAUSE_S * place.flooded_levels
        if log.end - place.changes == log.web_lines - place.web_lines:
            pause_s = max(pause_s, LINE_PAUSE_S * place.flooded_lines)
        return max(GATHER_S, min(pause_s, LONGEST_PAUSE_S))

    def page(self, topic: WebLevels, cursor: Cursor) -> Portion | None:
        place, log = _Place.of(cursor), self._log
        rules = hash((self._products.rule_changes, self._products.max_quantity)) % 2**62
        state = self._books.boot, int(bool(self._channels.closed)), rules
        if place[:3] != state:
            return self._sweep(_Place(*state, log.end, web_lines=log.web_lines))
        if place.swept:
            return self._sweep(place)
        if place.changes == log.end:
            return None
        keys, place = log.since(place.changes, PART_PRODUCTS), place._replace(changes=log.end)
        variants = self._products.variants
        if keys and variants:
            keys = sorted(set(keys).union(*[variants.get(key, ()) for key in keys]))
        if keys is None or len(keys) > PART_PRODUCTS:
            return self._sweep(place)
        return self._part(keys, place, begins_sweep=False)

    def _sweep(self, place: _Place) -> Portion:
        """Those with no stock of their own come first, as the others are only ever added to."""
        stockless, stocked = self._products.stockless(), self._reader.stocked()
        start, end = place.swept, place.swept + PART_PRODUCTS
        keys = stockless[start:end]
        keys += stocked[max(0, start - len(stockless)) : max(0, end - len(stockless))]
        after = place._replace(swept=end if end < len(stockless) + len(stocked) else 0)
        return self._part(
            list(dict.fromkeys(keys)) if stockless else keys, after, begins_sweep=not start
        )

    def _part(self, keys: list[str], after: _Place, *, begins_sweep: bool) -> Portion:
        products = self._products
        ids = products.ids_of(keys)
        renamed = map(products.listing, filter(products.traits[Trait.ID].__contains__, keys))
        former = {it.product: list(it.former_ids) for it in renamed}
        units = self._channels.for_web(keys)
        page = LevelsPart.of(ids, units, begins_sweep=begins_sweep, is_last=not after.swept)
        page = replace(page, former_ids=former)
        sold = max(0, self._log.web_lines - after.web_lines)
        flooded = min(len(keys), sold)
        end = after._replace(
            web_lines=self._log.web_lines, flooded_levels=flooded, flooded_lines=sold
        )
        return Portion(
            page, tuple(end), more=bool(after.swept) and FLOOD_PAUSE_S * flooded < GATHER_S
        )
