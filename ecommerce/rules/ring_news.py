"""Learns the ring from the stores, each of which shows a digest of the network as it knows it."""

from collections.abc import Mapping
from typing import NamedTuple

from ecommerce.rules.context import StepContext
from tiendas.model.cards import Card, CardKind
from tiendas.protocol.cards import CardPage, ReadCards, unbundle
from tiendas.protocol.messages import Reply

ASK_AGAIN_S = 0.7
LEARN_S = 3.0  # the longest that an order or a question waits for a changed ring


class Learnt(NamedTuple):
    """It comes among a step's endings. Whoever drives the tracker answers with `Reconfigure`."""

    digests: frozenset[int]
    cards: list[Card]


class RingNews:
    def __init__(self, context: StepContext) -> None:
        self._context = context
        self.follow(frozenset())

    def follow(self, known: frozenset[int]) -> None:
        self._known = known | {0}  # a store with no cards has nothing to teach
        self._asked_at: dict[int, float] = {}

    @property
    def is_learning(self) -> bool:
        now = self._context.now.steady
        return any(now < asked_at + LEARN_S for asked_at in self._asked_at.values())

    def see(self, store: int, digest: int) -> bool:
        """True if the ring in use has all that this digest stands for. If not, it is fetched."""
        if digest in self._known:
            return True
        now = self._context.now.steady
        if digest not in self._asked_at or now >= self._asked_at[digest] + ASK_AGAIN_S:
            self._asked_at[digest] = now
            self._fetch(store, digest, 0, [])
        return False

    def see_all(self, stores: Mapping[int, int]) -> bool:
        """Given a store for each digest."""
        return sum(self.see(store, digest) for digest, store in stores.items()) == len(stores)

    def _fetch(self, store: int, digest: int, after: int, cards: list[Card]) -> None:
        def take(reply: Reply | None) -> None:
            if reply and isinstance(page := reply.response, CardPage):
                cards.extend(unbundle(page.bundle))
                if page.more:
                    self._fetch(store, digest, page.through, cards)
                else:
                    learnt = Learnt(frozenset((digest, page.digest)), cards)
                    self._context.endings.append((None, learnt))

        self._context.ask(store, ReadCards(CardKind.NETWORK, after), take)
