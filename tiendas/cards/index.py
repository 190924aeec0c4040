"""One store's cards: those on its disk, and those that are about to join them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from operator import xor
from typing import NamedTuple, Protocol

from tiendas.cards.digests import card_digest
from tiendas.model.cards import Card, CardKind, bucket_of, next_card
from tiendas.protocol.cards import CardPage, ReadCards, bundle

PAGE_CARDS = 2_000  # small enough not to hold up a sale
PAGE_BODY_BYTES = 2**19

Digests = dict[CardKind, dict[int, int]]  # of each bucket that has cards
Watcher = Callable[[Card | None, Card], None]  # the old version, and the new


class CardArchive(Protocol):
    """Read-only access to what is committed."""

    def digests(self) -> Digests: ...
    def get(self, kind: CardKind, key: str) -> Card | None: ...
    def bucket(self, kind: CardKind, bucket: int) -> list[Card]: ...
    def after(self, kind: CardKind, sequence: int) -> Iterator[tuple[int, Card]]: ...


class CardWrites(NamedTuple):
    cards: list[Card]
    digests: Digests  # of their kinds


class CardIndex:
    """Only the digests are held in memory."""

    def __init__(self, archive: CardArchive) -> None:
        self._archive = archive
        self.buckets: Digests = {kind: {} for kind in CardKind} | archive.digests()
        self.digests = {
            kind: reduce(xor, each.values()) for kind, each in self.buckets.items() if each
        }
        self.watchers: dict[CardKind, list[Watcher]] = {kind: [] for kind in CardKind}
        self.made_here: list[Card] = []  # since they were last sent to the other stores
        self._unsaved: dict[tuple[CardKind, str], Card] = {}

    def get(self, kind: CardKind, key: str) -> Card | None:
        return self._unsaved.get((kind, key)) or self._archive.get(kind, key)

    def saved(self, kind: CardKind) -> Iterator[Card]:
        """Every committed card of a kind, the removed ones too."""
        return (
            (card for _, card in self._archive.after(kind, 0)) if self.buckets[kind] else iter(())
        )

    def saved_in(self, kind: CardKind, bucket: int) -> list[Card]:
        return self._archive.bucket(kind, bucket)

    def edit(self, kind: CardKind, bodies: Mapping[str, bytes], utc: float) -> None:
        """An empty body removes its card."""
        for key, body in bodies.items():
            old = self.get(kind, key)
            if card := next_card(old, kind, key, body, utc):
                self._put(old, card)
                self.made_here.append(card)

    def merge(self, cards: Iterable[Card]) -> list[Card]:
        """Returns those that were news."""
        news = []
        for card in cards:
            old = self.get(card.kind, card.key)
            if old is None or card > old:
                self._put(old, card)
                news.append(card)
        return news

    def page(self, question: ReadCards) -> CardPage:
        cards: list[Card] = []
        through, room, more = question.after, PAGE_BODY_BYTES, False
        for sequence, card in self._archive.after(question.kind, question.after):
            if more := len(cards) == PAGE_CARDS or room < 0:
                break
            cards.append(card)
            through, room = sequence, room - len(card.body)
        more |= any(kind is question.kind for kind, _ in self._unsaved)
        return CardPage(bundle(cards), through, more, self.digests.get(question.kind, 0))

    def take_writes(self) -> CardWrites | None:
        if not self._unsaved:
            return None
        cards, self._unsaved = list(self._unsaved.values()), {}
        return CardWrites(cards, {card.kind: self.buckets[card.kind] for card in cards})

    def _put(self, old: Card | None, card: Card) -> None:
        change = card_digest(card) ^ (card_digest(old) if old else 0)
        buckets, bucket = self.buckets[card.kind], bucket_of(card.key)
        buckets[bucket] = buckets.get(bucket, 0) ^ change
        self.digests[card.kind] = self.digests.get(card.kind, 0) ^ change
        self._unsaved[card.kind, card.key] = card
        for watcher in self.watchers[card.kind]:
            watcher(old, card)
