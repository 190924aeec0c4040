"""What the web may take of each product at each store, as last heard. It decides nothing.

Each level is stamped with the cursor of its last change. So the feed needs no queue, and a slow
reader gets a level once, however often it has changed meanwhile.
"""

from collections.abc import Mapping, Sequence
from itertools import repeat
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from ecommerce.model import Level
from tiendas.model.baskets import Baskets
from tiendas.model.ids import are_product_keys, product_key

Numbers = NDArray[np.int64]

FEW_LINES, MANY_LINES = 20, 500
WIDENING = 32
_NOWHERE = 0  # the place of every product that no store knows


class StockView:
    def __init__(self, first_cursor: int) -> None:
        """`first_cursor` must be random, so that a cursor of another view is known for one."""
        self._first_cursor = self.cursor = first_cursor
        self._places: dict[str, int] = {}  # by key, and by any other spelling that a store has
        self._products = [""]  # by place, as first spelt or last renamed
        self._former_ids: dict[int, tuple[str, ...]] = {}
        self._shelves: dict[int, _Shelf] = {}
        self._room = 1_024

    def start_over(self, store: int) -> None:
        """The store is about to name every product that it knows."""
        shelf = self._shelf(store)
        shelf.unconfirmed = shelf.units > 0

    def rename(self, former_ids: Mapping[str, Sequence[str]]) -> None:
        """Every id of a product gets the one place, so a store that has not heard agrees."""
        for product, former in former_ids.items():
            names = [
                spelling for each in (*former, product) for spelling in (product_key(each), each)
            ]
            if not (place := next(filter(None, map(self._places.get, names)), _NOWHERE)):
                self._add([product])
                place = self._places[product]
            self._places.update(dict.fromkeys(names, place))
            if self._products[place] != product:
                for shelf in self._shelves.values():
                    if shelf.stamps[place]:  # so that readers get it under its new id
                        shelf.stamps[place] = shelf.newest = self.cursor = self.cursor + 1
            self._products[place], self._former_ids[place] = product, tuple(former)

    def has(self, keys: list[str]) -> bool:
        """If not, one may be a barcode, which only a store can tell."""
        return bool(self._find(keys).all())

    def take(self, store: int, products: list[str], units: list[int]) -> None:
        shelf, places = self._shelf(store), self._find(products)
        if not places.all():
            self._add([products[index] for index in np.flatnonzero(places == _NOWHERE).tolist()])
            places = self._find(products)
        if shelf.unconfirmed is not None:
            shelf.unconfirmed[places[places < len(shelf.unconfirmed)]] = False
        self._set(shelf, places, np.array(units, np.int64))

    def finish(self, store: int) -> None:
        """Empties what the store has not named since `start_over`, as after a lost disk."""
        shelf = self._shelf(store)
        if shelf.unconfirmed is not None:
            places, shelf.unconfirmed = np.flatnonzero(shelf.unconfirmed), None
            self._set(shelf, places, np.zeros_like(places))

    def units(self, store: int, keys: list[str]) -> list[int]:
        units: list[int] = self._shelf(store).units[self._find(keys)].tolist()
        return units

    def holds(self, store: int, baskets: Baskets) -> bool:
        """A quick look, which spares most batches `deal`. False settles nothing."""
        units, place_of = self._shelf(store).units, self._places.get
        if baskets.lines <= FEW_LINES:  # for which arrays cost far more than a loop
            return all(units.item(place_of(key, _NOWHERE)) >= n for key, n in baskets.items())
        # A plentiful store needs no look at each line, which a flood of orders would feel.
        known = units[1 : len(self._products)]
        return baskets.lines >= MANY_LINES and bool((known >= max(baskets.units)).all())

    def deal(self, baskets: Baskets, stores: Sequence[int]) -> dict[int, list[int]]:
        """The baskets that each store is the first to hold whole. The first store gets the rest.

        Nothing, if that leaves them all with the first store.
        """
        wanted, places = np.array(baskets.units, np.int64), self._find(baskets.products)
        starts = None if baskets.ends is None else np.array([0, *baskets.ends[:-1]])
        hands, homeless = {}, np.ones(len(baskets), np.bool_)
        for store in stores:
            fits = self._shelf(store).units[places] >= wanted
            fits = homeless & (fits if starts is None else np.logical_and.reduceat(fits, starts))
            if indexes := fits.nonzero()[0].tolist():
                hands[store] = indexes
                homeless ^= fits
                if not homeless.any():
                    break
        if hands.keys() <= {stores[0]}:
            return {}
        if rest := homeless.nonzero()[0].tolist():
            hands[stores[0]] = sorted(hands.get(stores[0], []) + rest)
        return hands

    def knows(self, cursor: int) -> bool:
        return self._first_cursor <= cursor <= self.cursor

    def changes(self, after: int, most: int) -> tuple[list[Level], int]:
        """The levels that changed after a cursor, oldest first, and the cursor that follows them.

        A cursor that it does not know gets every level.
        """
        after = after if self.knows(after) else self._first_cursor
        until, levels = self._end_of_page(after, most), list[Level]()
        for store, shelf in self._shelves.items():
            places = shelf.changed(after, until)
            products = map(self._products.__getitem__, places.tolist())
            units, stamps = shelf.units[places].tolist(), shelf.stamps[places].tolist()
            former = map(self._former_ids.get, places.tolist(), repeat(()))
            levels += map(Level, repeat(store), products, units, stamps, former)
        return sorted(levels, key=attrgetter("cursor")), until

    def _end_of_page(self, after: int, most: int) -> int:
        """No two levels share a stamp, but later changes leave gaps. So the search widens."""
        until, span = min(after + most, self.cursor), most
        while until < self.cursor:
            until, span = min(after + span, self.cursor), span * WIDENING
            shelves = self._shelves.values()
            stamps = np.concatenate([each.stamps[each.changed(after, until)] for each in shelves])
            if len(stamps) >= most:
                return int(np.partition(stamps, most - 1)[most - 1])
        return until

    def _find(self, products: list[str]) -> Numbers:
        places = map(self._places.get, products, repeat(_NOWHERE))
        return np.fromiter(places, np.int64, len(products))

    def _add(self, products: list[str]) -> None:
        keys = products if are_product_keys(products) else map(product_key, products)
        for key, product in zip(keys, products, strict=True):
            place = self._places[product] = self._places.setdefault(key, len(self._products))
            if place == len(self._products):
                self._products.append(product)
        if len(self._products) > self._room:
            self._room = len(self._products) * 5 // 4
            for shelf in self._shelves.values():
                shelf.grow(self._room)

    def _shelf(self, store: int) -> "_Shelf":
        if store not in self._shelves:
            self._shelves[store] = _Shelf(self._room)
        return self._shelves[store]

    def _set(self, shelf: "_Shelf", places: Numbers, units: Numbers) -> None:
        is_news = (shelf.units[places] != units) | (shelf.stamps[places] == 0)
        if len(places := places[is_news]):
            shelf.units[places] = units[is_news]
            shelf.stamps[places] = np.arange(self.cursor + 1, self.cursor + 1 + len(places))
            shelf.newest = self.cursor = self.cursor + len(places)


class _Shelf:
    """One store's levels, by the product's place."""

    def __init__(self, room: int) -> None:
        self.units: Numbers = np.zeros(room, np.int64)
        self.stamps: Numbers = np.zeros(room, np.int64)  # 0: the store does not know the product
        self.newest = 0
        self.unconfirmed: NDArray[np.bool_] | None = None

    def changed(self, after: int, until: int) -> Numbers:
        stamps = self.stamps if self.newest > after else self.stamps[:0]
        return np.flatnonzero((stamps > after) & (stamps <= until))

    def grow(self, room: int) -> None:
        self.units = np.pad(self.units, (0, room - len(self.units)))
        self.stamps = np.pad(self.stamps, (0, room - len(self.stamps)))
