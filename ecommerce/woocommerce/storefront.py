"""What the storefront shows, what it should show, and so what is to be written next. No I/O.

A level is always written whole, and worked out as it is sent. So no order of events, and no lost or
repeated write, leaves a wrong one.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice

from msgspec.structs import replace

from ecommerce.model import LevelPage
from ecommerce.woocommerce.matching import keys_of, listing_of, match, stock_of
from ecommerce.woocommerce.shapes import WooProduct, WooShelf
from tiendas.model.ids import product_key
from tiendas.model.products import Listing


class Storefront:
    def __init__(self) -> None:
        self.products: dict[int, WooProduct] = {}
        self.has_news_for_catalogue = False  # a name has come that was not looked up
        self._variations = defaultdict[int, set[int]](set)
        self._listings: dict[str, Listing] = {}
        self._looked_up: set[str] = set()
        self._levels = defaultdict[str, dict[int, int]](dict)  # by key, then store
        self._shown_by = defaultdict[str, set[int]](set)
        self._selling: frozenset[int] = frozenset()
        self._heard: set[int] = set()
        self._is_loaded = False
        self._moved: set[str] = set()  # since the levels were loaded
        self._urgent: dict[int, None] = {}  # as ordered sets
        self._doubtful: dict[int, None] = {}

    @property
    def names(self) -> set[str]:
        return {name for each in self.products.values() for name in (each.sku, each.barcode)}

    @property
    def is_settled(self) -> bool:
        return self._is_loaded and not (self._doubtful or self.has_news_for_catalogue)

    def take_products(self, products: Iterable[WooProduct]) -> None:
        for product in products:
            if self.products.get(product.id) != product:
                self.products[product.id] = product
                if product.parent:
                    self._variations[product.parent].add(product.id)
                self._doubt([product.id, *self._variations.get(product.id, ())])
                self.has_news_for_catalogue |= not self._is_looked_up(product)

    def keep_only(self, ids: Iterable[int]) -> None:
        self.products = {each: self.products[each] for each in ids if each in self.products}

    def take_listings(self, names: set[str], listings: dict[str, Listing]) -> None:
        if (names, listings) != (self._looked_up, self._listings):
            self._looked_up, self._listings = names, listings
            self._doubt(self.products)

    def take_levels(self, page: LevelPage, selling: frozenset[int]) -> None:
        """A silent store's levels stay as last heard, since silence is not 0."""
        if page.from_start:
            self._is_loaded = False
        for level in page.levels:
            key = product_key(level.product)
            self.has_news_for_catalogue |= key not in self._levels
            units = self._levels[key]
            if self._is_loaded and units.get(level.store) != level.available:
                self._moved.add(key)
                self._urgent |= dict.fromkeys(self._shown_by.get(key, ()))
            units[level.store] = level.available
            for former in {product_key(each) for each in level.former_ids} - {key}:
                self._levels[former][level.store] = level.available  # until it is looked up again
                self._urgent |= dict.fromkeys(self._shown_by.get(former, ()))
        if page.more:
            return
        heard = self._heard | (selling - set(page.silent))
        if not self._is_loaded or (selling, heard) != (self._selling, self._heard):
            self._doubt(self.products)
        self._is_loaded, self._selling, self._heard = True, selling, heard

    def next_writes(self, most: int, *, only_urgent: bool) -> list[WooShelf]:
        """Follow it with `written` or `not_written`."""
        shelves: list[WooShelf] = []
        while self._is_loaded and len(shelves) < most:
            waiting = chain(self._urgent, () if only_urgent else self._doubtful)
            if not (ids := dict.fromkeys(islice(waiting, most - len(shelves)))):
                break
            for each in ids:
                self._urgent.pop(each, None)
                self._doubtful.pop(each, None)
            shelves += filter(None, map(self._correction, ids))
        return shelves

    def written(self, shelves: list[WooShelf]) -> None:
        for shelf in shelves:
            if product := self.products.get(shelf.id):
                if shelf.level is not None:
                    product = replace(product, level=shelf.level, backorders=False)
                self.products[shelf.id] = replace(product, link=shelf.link)

    def not_written(self, shelves: list[WooShelf]) -> None:
        """They may have been, so they are written again whatever they are to be."""
        for shelf in shelves:
            if shelf.level is not None and shelf.id in self.products:
                self.products[shelf.id] = replace(self.products[shelf.id], level=-1)
            self._urgent[shelf.id] = None

    def _correction(self, product_id: int) -> WooShelf | None:
        if not (product := self.products.get(product_id)):
            return None
        parent = self.products.get(product.parent or 0)
        if product.parent and not parent:
            return None  # it is in doubt again once its parent has been read
        if not all(map(self._is_looked_up, (product, parent or product))):
            return None
        for each in (product, parent or product):
            for key in self._watched_keys(each):
                self._shown_by[key].add(product.id)
        link, counted = match(product, parent, self._listings, self._is_stocked)
        level = self._level(counted, product) if counted else None
        is_right = level is None or (level == product.level and not product.backorders)
        return None if is_right and link == product.link else WooShelf(product.id, link, level)

    def _watched_keys(self, product: WooProduct) -> set[str]:
        if not (found := listing_of(product, self._listings)):
            return set()
        return keys_of(stock_of(found[1], self._listings))

    def _level(self, listing: Listing, product: WooProduct) -> int | None:
        keys = keys_of(listing)
        by_store = self._levels.get(listing.key, {}) | self._levels.get(
            product_key(listing.product), {}
        )
        total = sum(units for store, units in by_store.items() if store in self._selling)
        # The missing units may be at a store that has not answered since we started.
        is_unsure = not self._selling <= self._heard and keys.isdisjoint(self._moved)
        return None if is_unsure and product.link and total < (product.level or 0) else total

    def _is_stocked(self, listing: Listing) -> bool:
        return any(key in self._levels for key in keys_of(listing))

    def _is_looked_up(self, product: WooProduct) -> bool:
        return product.sku in self._looked_up and product.barcode in self._looked_up

    def _doubt(self, ids: Iterable[int]) -> None:
        self._doubtful |= dict.fromkeys(ids)
