"""How a store comes to hold the same cards as the others.

A small change is sent to every store at once. Whatever is missed is found by digests: a store sends
its summary to each store that is not known to agree, and whoever sees a difference fetches the
buckets that differ. Stores that agree say next to nothing.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from tiendas.cards.index import PAGE_BODY_BYTES, CardIndex
from tiendas.model.backoff import backoff_s
from tiendas.model.cards import Card, CardKind
from tiendas.protocol.cards import (
    BetweenIndexes,
    CardSummary,
    CompareCards,
    DifferingCards,
    GiveCards,
    bundle,
    unbundle,
)

MAX_PUSHED_CARDS = 300  # more are left to be fetched, so that one store does not send them to all
FETCH_CARDS = 1_000  # a sale waits for one page, and a slow link for a round trip each
SETTLE_S = 0.3  # after a change: for the rest of it, and for what was pushed to arrive
SUMMARY_S = (0.5, 3.0)  # the first pause and the longest
FETCH_S = 5.0  # for one page
RECHECK_S = 60.0  # then one store, in turn, is no longer taken to agree

Summary = dict[CardKind, int]


class Fetch(NamedTuple):
    store: int
    kind: CardKind
    start: int
    give_up_at: float


class Spread:
    def __init__(self, index: CardIndex, now: float) -> None:
        self._index = index
        self._heard: dict[int, Summary | None] = {}  # of every other store
        self._unfetched: dict[int, list[CardKind]] = {}
        self._fetch: Fetch | None = None
        self._summary = dict(index.digests)
        self._summary_at = now
        self._rounds = 0
        self._recheck_at = now + RECHECK_S
        self._sends: list[tuple[int, object]] = []
        self.deadline = now

    def set_others(self, stores: Iterable[int]) -> None:
        self._heard = {store: self._heard.get(store) for store in stores}
        self._summary_at = self.deadline = -inf
        self._rounds = 0

    def take(self, store: int, message: BetweenIndexes, now: float) -> None:
        self.deadline = -inf
        match message:
            case GiveCards():
                news = self._index.merge(unbundle(message.bundle))
                if store not in self._heard:  # from this store's folder or its side door
                    self._index.made_here += news
            case CardSummary() if store in self._heard:
                self._hear(store, message, now)
            case CompareCards():
                self._sends.append((store, self._differing(message)))
            case DifferingCards(kind=kind):
                self._index.merge(unbundle(message.bundle))
                if self._fetch and self._fetch[:3] == (store, kind, message.start):
                    self._fetch = None
                    if message.next is not None:
                        self._ask(store, kind, message.next, now)

    def due(self, now: float) -> list[tuple[int, object]]:
        """What to send once this step is committed."""
        index = self._index
        if now < self.deadline and self._summary == index.digests:
            return []
        if 0 < len(index.made_here) <= MAX_PUSHED_CARDS:
            news = GiveCards(bundle(index.made_here))
            self._sends += [(store, news) for store in self._heard]
        index.made_here.clear()
        if self._summary != index.digests:
            self._summary, self._rounds = dict(index.digests), 0
            self._summary_at = now + SETTLE_S
        if self._recheck_at <= now:
            self._recheck(now)
        if self._summary_at <= now:
            self._sum_up(now)
        if self._fetch and self._fetch.give_up_at <= now:
            self._unfetched.pop(self._fetch.store, None)
            self._fetch = None
        self._fetch_next(now)
        fetch_at = self._fetch.give_up_at if self._fetch else inf
        self.deadline = min(self._summary_at, self._recheck_at, fetch_at)
        sends, self._sends = self._sends, []
        return sends

    def _hear(self, store: int, summary: CardSummary, now: float) -> None:
        self._heard[store] = summary.digests
        self._unfetched[store] = [kind for kind in CardKind if kind in summary.digests]
        if summary.wants_reply:
            self._sends.append((store, CardSummary(dict(self._index.digests), False)))
        if summary.digests != self._index.digests:
            self._summary_at = min(self._summary_at, now + SUMMARY_S[0])

    def _sum_up(self, now: float) -> None:
        unsure = [store for store, heard in self._heard.items() if heard != self._summary]
        self._sends += [(store, CardSummary(self._summary, True)) for store in unsure]
        self._summary_at = now + backoff_s(self._rounds, *SUMMARY_S) if unsure else inf
        self._rounds += 1

    def _recheck(self, now: float) -> None:
        """A late summary can be taken for a store's present one."""
        self._recheck_at = now + RECHECK_S
        if self._heard:
            store = next(iter(self._heard))
            del self._heard[store]
            self._heard[store], self._summary_at = None, now

    def _fetch_next(self, now: float) -> None:
        """From one store at a time, so that a catalogue comes once."""
        while self._unfetched and self._fetch is None:
            store, kinds = next(iter(self._unfetched.items()))
            if not kinds or not (heard := self._heard.get(store)):
                del self._unfetched[store]
            elif heard[kind := kinds.pop(0)] != self._index.digests.get(kind):
                self._ask(store, kind, 0, now)

    def _ask(self, store: int, kind: CardKind, start: int, now: float) -> None:
        buckets = self._index.buckets[kind]
        ours = {bucket: digest for bucket, digest in buckets.items() if bucket >= start}
        self._sends.append((store, CompareCards(kind, start, ours)))
        self._fetch = Fetch(store, kind, start, now + FETCH_S)

    def _differing(self, question: CompareCards) -> DifferingCards:
        kind, start, room = question.kind, question.start, PAGE_BODY_BYTES
        cards: list[Card] = []
        for bucket, digest in sorted(self._index.buckets[kind].items()):
            if bucket >= start and digest != question.digests.get(bucket):
                if len(cards) >= FETCH_CARDS or room < 0:
                    return DifferingCards(kind, start, bucket, bundle(cards))
                cards += (more := self._index.saved_in(kind, bucket))
                room -= sum(len(card.body) for card in more)
        return DifferingCards(kind, start, None, bundle(cards))
