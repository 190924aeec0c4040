"""Finds products by the words of their ids, names and barcodes, in any case, accents and order."""

import heapq
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from tiendas.catalogue.products import Products, name_and_label
from tiendas.model.cards import Card, CardKind
from tiendas.model.errors import BadInput
from tiendas.model.ids import product_key
from tiendas.protocol.products import PAGE_LISTINGS, FindProducts, Matches

STRETCH_PRODUCTS = 50_000  # searched between two sales

_ACCENTS = re.compile("[\u0300-\u036f]")
_NUMBER = re.compile(r"[0-9]+")


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def words_of(query: str) -> list[str]:
    """The longest first, as it rules out the most."""
    words = {word.strip(",;()\"'") or word for word in folded(query).split()}
    return sorted(words, key=len, reverse=True)


class SearchIndex:
    def __init__(self, products: Products) -> None:
        self._products = products
        self.places: dict[str, int] = {}  # by key
        self._keys: list[str] = []
        self._texts: list[str] = []
        self._ranks: list[str] = []
        products.cards.watchers[CardKind.PRODUCT].append(lambda _, card: self._index(card))
        products.watchers.append(self._refresh)

    def load(self) -> Iterator[int]:
        """Indexes the cards on disk a bucket at a time, and yields how many each had."""
        cards = self._products.cards
        for bucket in list(cards.buckets[CardKind.PRODUCT]):
            saved = cards.saved_in(CardKind.PRODUCT, bucket)
            for card in saved:
                if card.key not in self.places:
                    self._index(card)
            yield len(saved)

    def find(self, question: FindProducts) -> Matches:
        texts, ranks = self._texts, self._ranks
        end = min(len(texts), question.start + STRETCH_PRODUCTS)
        found = list(range(question.start, end))
        for word in words_of(question.words):
            found = [place for place in found if word in texts[place]]
        if question.most is None and len(found) > PAGE_LISTINGS:
            end = found[PAGE_LISTINGS]
            del found[PAGE_LISTINGS:]
        best = heapq.nsmallest(question.most or len(found), found, key=ranks.__getitem__)
        exact = self._place_named(question.words)
        if exact is not None and exact not in best and exact in found:
            best.append(exact)
        listing = self._products.listing
        ranked = [("" if at == exact else ranks[at], listing(self._keys[at])) for at in best]
        return Matches(ranked, len(found), end if end < len(texts) else None)

    def _place_named(self, words: str) -> int | None:
        with suppress(BadInput):
            return self.places.get(self._products.key_of(product_key(words)))
        return None

    def _refresh(self, key: str) -> None:
        if card := self._products.card(key):
            self._index(card)

    def _index(self, card: Card) -> None:
        key, products = card.key, self._products
        products.loaded[key] = card.body
        text = folded(
            "\t".join((key, name_and_label(key, card.body)[0], *products.aliases.names(key)))
        )
        rank = _NUMBER.sub(_padded, (products.new_id(key) or key).upper())
        place = self.places.setdefault(key, len(self._keys))
        if place < len(self._keys):
            self._texts[place], self._ranks[place] = text, rank
        else:
            self._keys.append(key)
            self._texts.append(text)
            self._ranks.append(rank)


def _padded(number: re.Match[str]) -> str:
    """So that A9 comes before A10."""
    return number[0].zfill(14)
