"""The catalogue's slow work, done a little at a time between sales.

It loads the search index, and gives a card to each product that the ledger has and the catalogue
lacks. So opening stock, deliveries and the names of format 1 all reach the chain in one way, and
a crash only postpones that.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from math import inf

from tiendas.catalogue.products import Products, product_body
from tiendas.catalogue.search import SearchIndex
from tiendas.model.cards import CardKind, bucket_of, unedited_card

CARDS_A_TURN = 1_000
PAUSE_S = 0.001
BUSY_PAUSE_S = 0.25  # while customers or web orders keep coming


class Upkeep:
    def __init__(
        self, products: Products, index: SearchIndex, stocked: Callable[[], list[str]]
    ) -> None:
        self._products = products
        self._index = index
        self._stocked = stocked  # it only ever grows
        self._seen = 0
        self._work: Iterator[int] | None = index.load()
        self._turn_at = -inf
        self._was_busy = False

    @property
    def is_done(self) -> bool:
        return self._work is None and self._seen == len(self._products.books.on_hand)

    @property
    def deadline(self) -> float:
        return inf if self.is_done else self._turn_at

    def tick(self, now: float, *, busy: bool) -> None:
        self._was_busy |= busy
        if now >= self.deadline:
            self.take_turn()
            self._turn_at = now + (BUSY_PAUSE_S if self._was_busy else PAUSE_S)
            self._was_busy = False

    def take_turn(self) -> None:
        room = CARDS_A_TURN
        while room > 0 and not self.is_done:
            self._work = self._work or self._announce()
            if (cards := next(self._work, None)) is None:
                self._work = None
            room -= cards or 0

    def _announce(self) -> Iterator[int]:
        """By bucket, so that the other stores fetch each one once."""
        books, cards, listed = self._products.books, self._products.cards, self._index.places
        stocked, buckets = self._stocked(), defaultdict[int, list[str]](list)
        end = len(stocked)
        for start in range(self._seen, end, CARDS_A_TURN):
            keys = stocked[start : min(end, start + CARDS_A_TURN)]
            for key in keys:
                if key not in listed or key in books.names:
                    buckets[bucket_of(key)].append(key)
            yield len(keys) // 20  # a look costs far less than a card
        for _, keys in sorted(buckets.items()):
            names, labels = books.names.get, books.labels.get
            bodies = {key: product_body(names(key, ""), labels(key, key)) for key in keys}
            cards.made_here += cards.merge(
                unedited_card(CardKind.PRODUCT, key, body) for key, body in bodies.items()
            )
            yield len(keys)
        self._seen = end
