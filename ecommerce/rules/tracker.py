"""An ecommerce's rules as one object: requests, datagrams and `now` go in; a step comes out."""

from collections.abc import Mapping
from math import inf
from random import Random
from typing import Any, NamedTuple

from ecommerce.journal.journal import Journal
from ecommerce.model import Result
from ecommerce.rules import procedures
from ecommerce.rules.context import Batch, Caller, StepContext
from ecommerce.rules.decider import Decider
from ecommerce.rules.event_watch import EventWatch
from ecommerce.rules.intake import rejection
from ecommerce.rules.live_stock import LiveStock
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.queue import Queue
from ecommerce.rules.replay import Replays
from ecommerce.rules.requests import (
    AmendOrder,
    Asked,
    AwaitEvents,
    ChainSettings,
    ChangeOrders,
    LookUpOrders,
    PlaceOrders,
    ReadAvailability,
    ReadView,
    Reconfigure,
    RunProcedure,
    TrackerRequest,
    WindDown,
    WithdrawOrders,
)
from ecommerce.rules.reservation_sync import ReservationSync
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.errors import ReasonCode
from tiendas.model.values import Now
from tiendas.protocol.following import News
from tiendas.protocol.messages import NoStock, Offer, OrderBatch, Query, Reply
from tiendas.protocol.peers import Datagram, ecommerce_peer
from tiendas.transport.link import Link

FAREWELL_S = 1.0  # on winding down, for the orders in flight
_WRITES = PlaceOrders, ChangeOrders, AmendOrder
_NEED_STORES = ChangeOrders, AmendOrder, RunProcedure, ReadAvailability


class TrackerStep(NamedTuple):
    """The journal is committed before this is returned."""

    datagrams: list[Datagram]
    results: Mapping[Caller, list[Result]]
    endings: list[tuple[Caller, object]]


class Tracker:
    def __init__(
        self,
        channel: str,
        chain: ChainSettings,
        journal: Journal,
        session: bytes,
        random: Random,
        now: Now,
        live_after_s: float = inf,
    ) -> None:
        link = Link(ecommerce_peer(session), session, chain.keyring, chain.addresses)
        self.context = context = StepContext(channel, link, journal, random, now)
        self.health = StoreHealth(context, chain.ring)
        self.sync = ReservationSync(context, self.health)
        self.health.ring_news.follow(chain.networks)
        self.offer_search = OfferSearch(context, self.health, Decider(context, self.sync))
        self.live = LiveStock(context, self.health, now.steady + live_after_s)
        self.event_watch = EventWatch(context, self.health)
        self.queue = Queue(context, self.health, self.offer_search, self.sync, self.live)
        self.replays = Replays(context, self.health)
        self._early: list[Asked] = []  # they came before the stores had accepted the journal
        self._leave_at = inf

    def step(self, requests: list[Asked], datagrams: list[Datagram], now: Now) -> TrackerStep:
        """A step writes to the journal itself, where a `Stockroom` returns what is to be written.

        Other processes share a journal. So a decision takes its lock, reads what stands and only
        then writes, and the rest of the step reads that back.
        """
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
                case News():
                    self.health.ring_news.see(store, message.network)
                    self.live.take(store, message)
                    self.event_watch.following.take(store, message)
                    self.health.notice_boot(store, message.mark.boot)
                case Reply():
                    self.health.ring_news.see(store, message.network)
                    context.settle_query(store, message.number, message)
        for store, message in link.take_undelivered(now.steady):
            if isinstance(message, OrderBatch):
                self.offer_search.take_undelivered(message.lap)
            elif isinstance(message, Query):
                context.settle_query(store, message.number, None)
        for caller, request in requests:
            if isinstance(request, _WRITES):
                self.health.prepare_to_write()
            if isinstance(request, _NEED_STORES) and (self._early or not self.health.ready):
                self._early.append((caller, request))
            else:
                self._take(caller, request)
        context.time_out_queries()
        self.health.tick()
        self.replays.tick()
        while self._early and self.health.ready:
            self._take(*self._early.pop(0))
        self.live.tick()
        self.event_watch.tick()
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
        return min(
            self.context.deadline,
            self.context.link.deadline,
            self.health.deadline,
            self.live.deadline,
            self.event_watch.deadline,
            self.offer_search.deadline,
            self.sync.deadline,
            self.queue.deadline,
        )

    @property
    def has_wound_down(self) -> bool:
        """Time is up, or leaving would strand no lock and no decision at a store that listens."""
        if self._leave_at == inf or self.replays.running:
            return False
        sending = any(map(self.context.link.is_sending, self.health.greeted_at))
        is_idle = self.offer_search.idle and self.sync.idle and not sending
        if self._early or self.health.has_history:  # a store may be waiting for its orders
            is_idle &= self.health.ready
        return is_idle or self.context.now.steady >= self._leave_at

    def stop_following(self) -> None:
        self.live.stop()
        self.event_watch.following.end(self.event_watch.following.followers)

    def _take(self, caller: Caller, request: TrackerRequest[Any]) -> None:
        context = self.context
        match request:
            case PlaceOrders(ids, baskets, terms):
                self.queue.add(Batch(ids, baskets, [caller] * len(ids)), terms)
            case ChangeOrders(ids, change, timeout_s):
                self.sync.wish(caller, ids, change, timeout_s)
            case AmendOrder(order, lines, timeout_s):
                self.sync.amend(caller, order, lines, timeout_s)
            case LookUpOrders(ids, timeout_s, reject_unknown):
                known = self._reject_unknown(caller, ids) if reject_unknown else ids
                self.sync.look_up(caller, known, timeout_s)
            case ReadAvailability(keys, max_age_s):
                if found := self.live.glance(keys, max_age_s):
                    context.endings.append((caller, found))
                else:
                    asking = procedures.read_availability(context, self.health, keys)
                    procedures.run(context, caller, asking)
            case ReadView():
                self.live.read(caller, request)
            case AwaitEvents():
                self.event_watch.wait(caller, request)
            case RunProcedure(start):
                procedures.run(context, caller, start(context, self.health))
            case WithdrawOrders():
                self.queue.withdraw(caller)
            case Reconfigure(chain):
                context.link.configure(chain.keyring, chain.addresses)
                self.health.follow(chain.ring)
                self.health.ring_news.follow(chain.networks)
            case WindDown():
                self.queue.withdraw(None)
                self.stop_following()
                self._leave_at = min(self._leave_at, context.now.steady + FAREWELL_S)
            case _:
                raise TypeError(f"a tracker has no case for {type(request).__name__}")

    def _reject_unknown(self, caller: Caller, ids: list[str]) -> list[str]:
        """Answers for the ids that were never placed, and returns the others."""
        known = self.context.journal.states(ids)
        reason = f"channel {self.context.channel!r} has no such order"
        if unknown := [order for order in ids if order not in known]:
            results = [rejection(order, reason, ReasonCode.UNKNOWN_ORDER) for order in unknown]
            self.context.tell([caller] * len(results), results)
        return [order for order in ids if order in known]
