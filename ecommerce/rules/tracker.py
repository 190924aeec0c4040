"""An ecommerce's rules as one object: calls, datagrams and `now` go in; a step comes out."""

from collections.abc import Callable, Mapping
from random import Random
from typing import NamedTuple

from ecommerce.journal.journal import Journal
from ecommerce.model import Result, Terms
from ecommerce.rules import procedures
from ecommerce.rules.context import Batch, Caller, StepContext
from ecommerce.rules.decider import Decider
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.procedures import Procedure
from ecommerce.rules.queue import Queue
from ecommerce.rules.reservation_sync import ReservationSync
from ecommerce.rules.store_health import Ring, StoreHealth
from tiendas.model.baskets import Baskets
from tiendas.model.values import Now
from tiendas.protocol.messages import NoStock, Offer, OrderBatch, Query, Reply
from tiendas.protocol.peers import Address, Datagram, ecommerce_peer
from tiendas.transport.link import Link
from tiendas.transport.sealing import Keyring

Call = Callable[["Tracker"], None]


class TrackerStep(NamedTuple):
    """The journal is committed before this is returned."""

    datagrams: list[Datagram]
    results: Mapping[Caller, list[Result]]
    endings: list[tuple[Caller, object]]


class ChainSettings(NamedTuple):
    ring: Ring
    addresses: Mapping[int, Address]
    keyring: Keyring


class Tracker:
    def __init__(
        self,
        channel: str,
        chain: ChainSettings,
        journal: Journal,
        session: bytes,
        random: Random,
        now: Now,
    ) -> None:
        link = Link(ecommerce_peer(session), session, chain.keyring, chain.addresses)
        self.context = context = StepContext(channel, link, journal, random, now)
        self.health = StoreHealth(context, chain.ring)
        self.sync = ReservationSync(context, self.health)
        self.offer_search = OfferSearch(context, self.health, Decider(context, self.sync))
        self.queue = Queue(context, self.health, self.offer_search, self.sync)

    def configure(self, chain: ChainSettings) -> None:
        self.context.link.configure(chain.keyring, chain.addresses)
        self.health.follow(chain.ring)

    def place(self, caller: Caller, ids: list[str], baskets: Baskets, terms: Terms) -> None:
        self.queue.add(Batch(ids, baskets, [caller] * len(ids)), terms)

    def run(
        self, caller: Caller, procedure: Callable[[StepContext, StoreHealth], Procedure[object]]
    ) -> None:
        procedures.run(self.context, caller, procedure(self.context, self.health))

    def step(self, calls: list[Call], datagrams: list[Datagram], now: Now) -> TrackerStep:
        """Each call is given this tracker, to place, wish, look up or run a procedure."""
        context, link = self.context, self.context.link
        context.now = now
        messages = [each for datagram in datagrams for each in link.receive(*datagram, now.steady)]
        # Decisions come first: they need a synced commit, which the rest can then share.
        for store, message in sorted(messages, key=lambda each: isinstance(each[1], Reply)):
            match message:
                case Offer():
                    self.offer_search.take_offer(store, message)
                case NoStock():
                    self.offer_search.take_no_stock(message)
                case Reply():
                    context.settle_query(store, message.number, message)
        for store, message in link.take_undelivered(now.steady):
            if isinstance(message, OrderBatch):
                self.offer_search.take_undelivered(message.lap)
            elif isinstance(message, Query):
                context.settle_query(store, message.number, None)
        for call in calls:
            call(self)
        context.time_out_queries()
        self.health.tick()
        self.offer_search.tick()
        self.sync.tick()
        self.queue.tick()
        context.journal.commit()
        output = TrackerStep(link.flush(now.steady), dict(context.results), context.endings)
        context.results.clear()
        context.endings = []
        return output

    @property
    def deadline(self) -> float:
        parts = (
            self.context,
            self.context.link,
            self.health,
            self.offer_search,
            self.sync,
            self.queue,
        )
        return min([part.deadline for part in parts])

    @property
    def can_leave(self) -> bool:
        """Whether leaving now would strand no lock and no decision at a store that is listening."""
        sending = any(map(self.context.link.is_sending, self.health.greeted_at))
        return self.offer_search.idle and self.sync.idle and not sending
