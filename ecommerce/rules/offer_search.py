"""Sends undecided orders round the ring until a store offers, all say no, or some stay silent."""

import heapq
from collections import Counter, defaultdict, deque
from math import inf

from msgspec.structs import replace

from ecommerce.journal.records import Part
from ecommerce.model import Explanation
from ecommerce.rules import procedures
from ecommerce.rules.context import StepContext
from ecommerce.rules.decider import Decider
from ecommerce.rules.parcels import fewest_stores, take_from
from ecommerce.rules.ring_news import ASK_AGAIN_S, LEARN_S
from ecommerce.rules.searches import Gathering, Lap, Search
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.backoff import backoff_s
from tiendas.model.errors import ReasonCode, Refused
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.products import Objection
from tiendas.model.values import Status, less
from tiendas.protocol.levels import LevelsNow, ReadLevels
from tiendas.protocol.messages import NoStock, Offer, OrderBatch
from tiendas.protocol.products import Resolved, ResolveNames

LAST_CHANCE_S = 0.8  # for silent stores to answer a greeting, before an order is `unavailable`
BUSY_PAUSE_S = (0.02, 1.0)  # the first and the longest
MAX_HINTS = 300_000
BUSY = Explanation(
    "busy: other orders have the units locked, or the stores are overloaded", ReasonCode.BUSY
)
RING_CHANGED = Explanation(
    "the chain has changed, and the store that knows how did not answer", ReasonCode.NO_ANSWER
)
ALL_PAUSED = Explanation("every store is paused", ReasonCode.STORES_CLOSED)


class OfferSearch:
    def __init__(self, context: StepContext, health: StoreHealth, decider: Decider) -> None:
        self._context = context
        self._health = health
        self._decider = decider
        self._awaiting_ring: list[tuple[float, Search]] = []  # each until that time
        self.load: Counter[int] = Counter()  # lines in flight, by entry store
        self.hints: dict[str, int] = {}  # where a product was found after another store said no
        self.paused_lines = 0
        self._laps: dict[int, Lap] = {}
        self._last_lap = 0
        self._paused: list[tuple[float, int, Search]] = []
        self._parked: deque[tuple[float, Search]] = deque()
        self._health_changes = 0

    @property
    def idle(self) -> bool:
        return not self._laps

    @property
    def deadline(self) -> float:
        due = [lap.due for lap in self._laps.values()]
        due += [self._paused[0][0]] if self._paused else []
        due += [self._parked[0][0] + LAST_CHANCE_S] if self._parked else []
        due += [self._context.now.steady + ASK_AGAIN_S] if self._awaiting_ring else []
        return min(due, default=inf)

    def launch(self, search: Search, among: list[int] | None = None) -> None:
        health, now = self._health, self._context.now.steady
        unasked = search.unasked
        route = among or [store for store in unasked if health.is_usable(store)]
        if bar := health.bar:
            self._drop_parts(search)
            self._context.fail(search.batch.callers, Refused(bar, ReasonCode.NEEDS_RECONCILE))
        elif not unasked:
            self._end(search)
        elif now >= search.give_up_at:
            self._drop_parts(search)
            self._decider.conclude(search, Status.UNAVAILABLE, health.excuse(unasked))
        elif not route:
            self._park(search)
        else:
            if len(route) < len(unasked):
                health.ask_after(store for store in unasked if store not in route)
            self._send(search, route[:1] if search.one_by_one or search.gathering else route)

    def take_offer(self, store: int, offer: Offer) -> None:
        lap = self._laps.get(offer.lap)
        size = len(offer.slots or lap.search.batch.ids) if lap else 0
        if not lap or (offer.places is not None and len(offer.places) != size):
            self._decider.release(store, offer.token, offer.places)
            return
        slots, places = self._close(offer.lap, offer.slots), offer.places
        if slots is not offer.slots:  # some of these have had an answer already
            place_of = dict(zip(offer.slots or range(size), places or range(size), strict=True))
            places = [place_of.pop(slot) for slot in slots or ()]
            self._decider.release(store, offer.token, list(place_of.values()))
        search = lap.search.narrowed(slots)
        if search.gathering and search.batch.ids:
            self._gather(search, search.gathering, store, offer)
        elif search.batch.ids:
            if search.said_no or len(offer.visited) > 1:
                self._learn(search, store)
            self._decider.accept(search, store, offer, places)

    def take_no_stock(self, answer: NoStock) -> None:
        if (lap := self._laps.get(answer.lap)) is None:
            return
        slots, search = self._close(answer.lap, answer.slots), lap.search
        if answer.objections and not search.gathering:
            slots = self._heed(answer, search, slots)
        if answer.busy and search.gathering and answer.visited:
            search.gathering.busy = True
        elif answer.busy:
            busy = set(answer.busy)
            slots = list(range(len(search.batch.ids))) if slots is None else slots
            self._pause(search.narrowed([slot for slot in slots if slot in busy]))
            slots = [slot for slot in slots if slot not in busy]
        search = search.narrowed(slots)
        if search.batch.ids:
            search.said_no = search.trail(answer.visited)[0]
            search.networks = {**search.networks, **answer.networks}
            search.unsure = tuple(dict.fromkeys(search.unsure + answer.unsure))
            if search.unasked and (not answer.visited or {*search.unasked} <= {*answer.skipped}):
                self._park(search)
            else:
                self.launch(search)

    def take_undelivered(self, number: int) -> None:
        if lap := self._laps.get(number):
            self._retry(number, lap, lost=not self._health.is_reachable(lap.entry))

    def tick(self) -> None:
        now = self._context.now.steady
        for number, lap in list(self._laps.items()):
            if lap.due <= now:
                self._retry(number, lap, lost=False)
        while self._paused and self._paused[0][0] <= now:
            search = heapq.heappop(self._paused)[2]
            self.paused_lines -= search.batch.lines
            if now < search.give_up_at:
                self.launch(search)
            else:
                self._decider.conclude(replace(search, route=()), Status.UNAVAILABLE, BUSY)
        if self._parked and self._health_changes != self._health.changes:
            parked, self._parked = self._parked, deque()
            waiting = [each for each in parked if not self._has_news(*each)]
            self._parked.extendleft(reversed(waiting))
        self._health_changes = self._health.changes
        if self._awaiting_ring:
            self._look_at_ring_again()
        while self._parked and self._parked[0][0] + LAST_CHANCE_S <= now:
            self._end(self._parked.popleft()[1])

    def _heed(self, answer: NoStock, search: Search, slots: list[int] | None) -> list[int]:
        """Ends the orders that no stock would fill, and returns the slots of the others."""
        ended: defaultdict[Objection, list[int]] = defaultdict(list)
        rest = []
        for slot in range(len(search.batch.ids)) if slots is None else slots:
            objection = answer.objections.get(slot)
            if objection and objection.code is not ReasonCode.UNKNOWN_PRODUCT:
                ended[objection].append(slot)
            else:
                search.has_strangers |= objection is not None
                rest.append(slot)
        search = replace(search, said_no=search.trail(answer.visited)[0])
        for objection, alike in ended.items():
            verdict, why = Status.OUT_OF_STOCK, Explanation(objection.text, objection.code)
            if objection.code is ReasonCode.OVER_MAX_QUANTITY:
                verdict, why = Status.REJECTED, Explanation(objection.text, ReasonCode.BAD_INPUT)
            self._decider.conclude(search.narrowed(alike), verdict, why)
        return rest

    def _send(self, search: Search, route: list[int]) -> None:
        context = self._context
        self._last_lap += 1
        wait_s = context.answer_s(route[0]) * 1.5 ** min(search.setbacks, 4)
        lap = self._laps[self._last_lap] = Lap(search, route[0], wait_s, context.now.steady)
        self.load[lap.entry] += lap.lines
        # Stores that are passed over stay on the way, so that the ledger can say so.
        unasked = search.unasked
        first, last = unasked.index(route[0]), unasked.index(route[-1])
        order = OrderBatch(
            self._last_lap,
            context.channel,
            context.journal.id,
            search.batch.ids,
            search.wanted,
            route=unasked[first : last + 1],
            partial=search.gathering is not None,
            skipped=unasked[:first],
            shunned=tuple(store for store in unasked if store not in route),
        )
        context.link.send(lap.entry, order)

    def _close(self, number: int, slots: list[int] | None) -> list[int] | None:
        lap = self._laps[number]
        fresh = lap.close(slots)
        lap.due = max(lap.due, min(self._context.now.steady + lap.wait_s, lap.search.give_up_at))
        if lap.is_over:
            del self._laps[number]
            self.load[lap.entry] -= lap.lines
        return fresh

    def _retry(self, number: int, lap: Lap, *, lost: bool) -> None:
        """`lost`: the entry store never took it. Otherwise an answer went missing."""
        search = lap.search.narrowed(self._close(number, None))
        if not lost:
            search.setbacks += 1
            search.one_by_one = True
            if not search.terms.stores:  # a store that swallows orders must not hold up the rest
                after = search.route.index(lap.entry) + 1
                search.route = search.route[after:] + search.route[:after]
        self.launch(search)

    def _pause(self, search: Search) -> None:
        """Starts afresh after a while, with jitter, so that rivals for a unit drift apart."""
        if search.batch.ids:
            self._drop_parts(search)
            pause_s = backoff_s(search.setbacks, *BUSY_PAUSE_S)
            due = self._context.now.steady + pause_s * self._context.random.uniform(0.5, 1.5)
            route = search.gathering.usual_route if search.gathering else search.route
            search = replace(search, route=route, said_no=(), gathering=None)
            search.setbacks += 1
            self._last_lap += 1
            self.paused_lines += search.batch.lines
            heapq.heappush(self._paused, (min(due, search.give_up_at), self._last_lap, search))

    def _park(self, search: Search) -> None:
        """Gives the silent stores one more try. Parked orders leave the window to others."""
        self._health.ask_after(search.unasked, LAST_CHANCE_S)
        self._parked.append((self._context.now.steady, search))

    def _has_news(self, parked_at: float, search: Search) -> bool:
        health = self._health
        # A greeting in the very step that parked it is the only one that will come.
        heard = [each for each in search.unasked if health.greeted_at.get(each, -inf) >= parked_at]
        usable = [store for store in heard if health.is_usable(store)]
        if usable or health.bar:
            self.launch(search, usable)
        elif len(heard) == len(search.unasked):
            self._end(search)
        else:
            return False
        return True

    def _end(self, search: Search) -> None:
        """No store that can be asked is left."""
        open_ring = () if search.terms.stores else self._health.open_ring
        if new := tuple(store for store in open_ring if store not in search.route):
            self.launch(replace(search, route=search.route + new))
        elif (
            open_ring and not search.unasked and not self._health.ring_news.see_all(search.networks)
        ):
            until = min(self._context.now.steady + LEARN_S, search.give_up_at)
            self._awaiting_ring.append((until, search))
        elif search.terms.split and not search.gathering and len(search.said_no) > 1:
            procedures.run(self._context, None, self._split(search))
        elif search.gathering and search.gathering.busy:
            self._pause(search)
        else:
            self._drop_parts(search)
            self._give_verdict(search)

    def _look_at_ring_again(self) -> None:
        waiting, self._awaiting_ring = self._awaiting_ring, []
        for until, search in waiting:
            if self._health.ring_news.see_all(search.networks):
                self._end(search)
            elif self._context.now.steady < until:
                self._awaiting_ring.append((until, search))
            else:
                self._drop_parts(search)
                self._decider.conclude(search, Status.UNAVAILABLE, RING_CHANGED)

    def _split(self, search: Search) -> procedures.Procedure[None]:
        """A glance at the shelves only sets the order of asking. The offers decide, as ever."""
        stores = [store for store in search.route if store in search.said_no]
        products = list(dict.fromkeys(search.batch.baskets.products))[:MAX_ORDER_LINES]
        self.load[stores[0]] += search.batch.lines
        replies = yield dict.fromkeys(stores if len(stores) > 2 else (), ReadLevels(products))
        self.load[stores[0]] -= search.batch.lines
        shelves = {
            store: {key: units for key, units in zip(products, now.units, strict=True) if units}
            for store in stores
            if store in replies and isinstance(now := replies[store].response, LevelsNow)
        }
        for index, lines in enumerate(search.batch.baskets):
            alone = search.narrowed([index])
            if sum(lines.values()) == 1:
                self._give_verdict(alone)
                continue
            best = fewest_stores(lines, shelves)
            take_from(shelves, best, lines)
            route = tuple(dict.fromkeys((*best, *search.route)))
            self.launch(replace(alone, route=route, said_no=(), gathering=Gathering(search.route)))

    def _give_verdict(self, search: Search) -> None:
        if search.unasked or search.unsure:
            why = self._health.excuse(search.unasked, search.unsure)
            self._decider.conclude(search, Status.UNAVAILABLE, why)
        elif search.has_strangers:
            procedures.run(self._context, None, self._name_the_unknown(search))
        elif search.route:
            self._decider.conclude(search, Status.OUT_OF_STOCK)
        else:
            self._decider.conclude(search, Status.UNAVAILABLE, ALL_PAUSED)

    def _name_the_unknown(self, search: Search) -> procedures.Procedure[None]:
        """The store that said so may be the only one that has not heard of a product."""
        names = list(dict.fromkeys(search.batch.baskets.products))[:MAX_ORDER_LINES]
        replies = yield dict.fromkeys(search.route, ResolveNames(names))
        answers = [it.response for it in replies.values() if isinstance(it.response, Resolved)]
        unknown = set(names if len(answers) == len(search.route) else ())
        unknown.intersection_update(*[each.unknown for each in answers])
        by_name: defaultdict[str, list[int]] = defaultdict(list)
        for index, lines in enumerate(search.batch.baskets):
            by_name[next(filter(unknown.__contains__, lines), "")].append(index)
        for name, alike in by_name.items():
            it = Objection(ReasonCode.UNKNOWN_PRODUCT, name)
            why = Explanation(it.text, it.code) if name else None
            self._decider.conclude(search.narrowed(alike), Status.OUT_OF_STOCK, why)

    def _gather(self, search: Search, gathering: Gathering, store: int, offer: Offer) -> None:
        if offer.part is None or less(offer.part, search.wanted[0]):
            self._decider.release(store, offer.token, offer.places)
            self._pause(search)
            return
        gathering.parts.append(Part(store, offer.token, 0, offer.part, draws=offer.draws))
        gathering.busy |= offer.busy
        search.said_no += (store,)
        if search.wanted.lines:
            self.launch(search)
        else:
            self._decider.accept_plan(search, gathering.parts)

    def _drop_parts(self, search: Search) -> None:
        if search.gathering:
            self._decider.release_parts(search.gathering.parts)

    def _learn(self, search: Search, store: int) -> None:
        if not search.terms.stores:
            if len(self.hints) > MAX_HINTS:
                self.hints.clear()
            self.hints.update(dict.fromkeys(search.batch.baskets.first_products(), store))
