"""An ecommerce's rules as one object: calls, datagrams and `now` go in; an `Output` comes out."""

from collections.abc import Callable, Mapping
from random import Random
from typing import NamedTuple

from ecommerce.journal.journal import Journal
from ecommerce.model import Result, Terms
from ecommerce.rules import errands
from ecommerce.rules.decider import Decider
from ecommerce.rules.desk import Batch, Caller, Desk
from ecommerce.rules.errands import Errand
from ecommerce.rules.follower import Follower
from ecommerce.rules.queue import Queue
from ecommerce.rules.roster import Ring, Roster
from ecommerce.rules.seeker import Seeker
from tiendas.protocol.baskets import Baskets
from tiendas.protocol.link import Link
from tiendas.protocol.messages import NoStock, Offer, Order, Query, Reply
from tiendas.protocol.peers import Address, Datagram, ecommerce_peer
from tiendas.protocol.sealing import Keyring
from tiendas.protocol.values import Now

Call = Callable[["Tracker"], None]


class Output(NamedTuple):
    """The journal is committed before this is returned."""

    datagrams: list[Datagram]
    results: Mapping[Caller, list[Result]]
    endings: list[tuple[Caller, object]]


class Chain(NamedTuple):
    ring: Ring
    addresses: Mapping[int, Address]
    keyring: Keyring


class Tracker:
    def __init__(
        self, channel: str, chain: Chain, journal: Journal, session: bytes, random: Random, now: Now
    ) -> None:
        link = Link(ecommerce_peer(session), session, chain.keyring, chain.addresses)
        self.desk = desk = Desk(channel, link, journal, random, now)
        self.roster = Roster(desk, chain.ring)
        self.follower = Follower(desk, self.roster)
        self.seeker = Seeker(desk, self.roster, Decider(desk, self.follower))
        self.queue = Queue(desk, self.roster, self.seeker, self.follower)

    def configure(self, chain: Chain) -> None:
        self.desk.link.configure(chain.keyring, chain.addresses)
        self.roster.follow(chain.ring)

    def place(self, caller: Caller, ids: list[str], baskets: Baskets, terms: Terms) -> None:
        self.queue.add(Batch(ids, baskets, [caller] * len(ids)), terms)

    def run(self, caller: Caller, errand: Callable[[Desk, Roster], Errand[object]]) -> None:
        errands.run(self.desk, caller, errand(self.desk, self.roster))

    def step(self, calls: list[Call], datagrams: list[Datagram], now: Now) -> Output:
        """Each call is given this tracker, to place, wish, look up or run an errand."""
        desk, link = self.desk, self.desk.link
        desk.now = now
        messages = [each for datagram in datagrams for each in link.receive(*datagram, now.steady)]
        # Decisions come first: they need a synced commit, which the rest can then share.
        for store, message in sorted(messages, key=lambda each: isinstance(each[1], Reply)):
            match message:
                case Offer():
                    self.seeker.take_offer(store, message)
                case NoStock():
                    self.seeker.take_no_stock(message)
                case Reply():
                    desk.settle_query(store, message.number, message)
        for store, message in link.take_undelivered(now.steady):
            if isinstance(message, Order):
                self.seeker.take_undelivered(message.lap)
            elif isinstance(message, Query):
                desk.settle_query(store, message.number, None)
        for call in calls:
            call(self)
        desk.time_out_queries()
        self.roster.tick()
        self.seeker.tick()
        self.follower.tick()
        self.queue.tick()
        desk.journal.commit()
        output = Output(link.flush(now.steady), dict(desk.results), desk.endings)
        desk.results.clear()
        desk.endings = []
        return output

    @property
    def deadline(self) -> float:
        parts = self.desk, self.desk.link, self.roster, self.seeker, self.follower, self.queue
        return min([part.deadline for part in parts])

    @property
    def can_leave(self) -> bool:
        """Whether leaving now would strand no lock and no decision at a store that is listening."""
        sending = any(map(self.desk.link.is_sending, self.roster.greeted_at))
        return self.seeker.idle and self.follower.idle and not sending
