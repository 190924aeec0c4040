"""Learns the ring from the stores, each of which shows a digest of the network as it knows it."""

from collections.abc import Mapping
from typing import NamedTuple

from ecommerce.rules import procedures
from ecommerce.rules.context import StepContext
from tiendas.model.cards import Card, CardKind
from tiendas.protocol.cards import CardPage, ReadCards, unbundle

ASK_AGAIN_S = 0.7


class Learnt(NamedTuple):
    """It comes among a step's endings. Whoever drives the tracker answers with `Reconfigure`."""

    digests: frozenset[int]
    cards: list[Card]


class RingNews:
    def __init__(self, context: StepContext, known: frozenset[int]) -> None:
        self._context = context
        self.follow(known)

    def follow(self, known: frozenset[int]) -> None:
        self._known = known | {0}  # a store with no cards has nothing to teach
        self._asked_at: dict[int, float] = {}

    def see(self, store: int, digest: int) -> bool:
        """True if the ring in use has all that this digest stands for. If not, it is fetched."""
        if digest in self._known:
            return True
        now = self._context.now.steady
        if digest not in self._asked_at or now >= self._asked_at[digest] + ASK_AGAIN_S:
            self._asked_at[digest] = now
            procedures.run(self._context, None, _fetch(store, digest))
        return False

    def see_all(self, stores: Mapping[int, int]) -> bool:
        """Given a store for each digest."""
        return sum(self.see(store, digest) for digest, store in stores.items()) == len(stores)


def _fetch(store: int, digest: int) -> procedures.Procedure[Learnt | None]:
    cards: list[Card] = []
    after = 0
    while True:
        replies = yield {store: ReadCards(CardKind.NETWORK, after)}
        if store not in replies or not isinstance(page := replies[store].response, CardPage):
            return None
        cards += unbundle(page.bundle)
        if not page.more:
            return Learnt(frozenset((digest, page.digest)), cards)
        after = page.through
