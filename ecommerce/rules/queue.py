"""Orders that wait for room in the window, and how they become searches."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from math import inf

from ecommerce.model import Terms
from ecommerce.rules.context import Batch, Caller, StepContext
from ecommerce.rules.live_stock import LiveStock
from ecommerce.rules.offer_search import OfferSearch
from ecommerce.rules.reservation_sync import ReservationSync
from ecommerce.rules.searches import Search
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.baskets import Baskets
from tiendas.model.values import others

BATCH_LINES = 4_000
WINDOW_LINES = 16_000  # between sending and the store's answer to KEEP
MESSAGE_LINES = 8_000
BATCHES_A_STEP = 2  # then the socket is read again, so that answers are not kept waiting
DRAW_S = 0.2
BULK_LINES = 1_000
TWIN_PAUSE_S = 0.05
SPLIT_WINDOW_LINES = 200  # each order of a split lap travels alone


class Queue:
    def __init__(
        self,
        context: StepContext,
        health: StoreHealth,
        offer_search: OfferSearch,
        sync: ReservationSync,
        live: LiveStock,
    ) -> None:
        self._context = context
        self._health = health
        self._offer_search = offer_search
        self._sync = sync
        self._live = live
        self._is_dealing = False  # the last batch went to several stores
        self._waiting: dict[Terms, deque[Batch]] = {}
        self._twins: deque[tuple[float, Terms, Batch]] = deque()
        self._drawn, self._redraw_at = 0, -inf
        self._view_awaited_until = -inf

    def add(self, batch: Batch, terms: Terms) -> None:
        self._waiting.setdefault(terms, deque()).append(batch)
        if batch.lines >= BULK_LINES and _enters_anywhere(terms):
            # Sent blind, each order might visit half the ring, which costs more than the view.
            self._view_awaited_until = self._live.hasten()

    def withdraw(self, caller: Caller | None) -> None:
        """Drops what one caller, or with None everyone, has not had sent yet."""
        for terms, batches in list(self._waiting.items()):
            kept = deque(
                each for each in batches if caller and each.callers != [caller] * len(each.ids)
            )
            if kept:
                self._waiting[terms] = kept
            else:
                del self._waiting[terms]

    @property
    def deadline(self) -> float:
        if self._has_work():
            return -inf
        twins_at = self._twins[0][0] if self._twins else inf
        return min(twins_at, self._view_awaited_until) if self._awaits_view else twins_at

    @property
    def _awaits_view(self) -> bool:
        return self._context.now.steady < self._view_awaited_until and not self._live.is_loaded

    def tick(self) -> None:
        while self._twins and self._twins[0][0] <= self._context.now.steady:
            _, terms, batch = self._twins.popleft()
            self.add(batch, terms)
        self._search_again()
        for _ in range(BATCHES_A_STEP):
            if not self._has_work():
                break
            terms = next(iter(self._waiting))
            self._admit(self._take(terms), terms)

    @property
    def _window(self) -> int:
        """A long ring gets more, or else each store would commit for a handful of orders."""
        lines = min(max(WINDOW_LINES, 1_000 * len(self._health.open_ring)), 2 * WINDOW_LINES)
        return 2 * lines if self._is_dealing else lines

    def _has_work(self) -> bool:
        if not self._waiting or not self._health.ready or self._awaits_view:
            return False
        offer_search = self._offer_search
        window = SPLIT_WINDOW_LINES if next(iter(self._waiting)).split else self._window
        busy = offer_search.load.total() + self._sync.keeping_lines
        return busy + offer_search.paused_lines // 4 < window

    def _take(self, terms: Terms) -> Batch:
        """Whatever is waiting on these terms, up to a batch. The terms then go to the back."""
        batches = self._waiting.pop(terms)
        room = SPLIT_WINDOW_LINES if terms.split else BATCH_LINES
        if self._is_dealing and _enters_anywhere(terms):  # so each store gets a fair batch
            room = min(room * (len(self._health.open_ring) or 1), self._window // 2)
        taken = []
        while batches and room > 0:
            batch = batches.popleft()
            if (weight := batch.weight) > room:
                fits = batch.baskets.holding(room * batch.lines // weight) or 1
                if fits < len(batch.ids):
                    batches.appendleft(batch.cut(fits, len(batch.ids)))
                batch = batch.cut(0, fits)
            room -= weight
            taken.append(batch)
        if batches:
            self._waiting[terms] = batches
        return Batch.joined(taken)

    def _admit(self, batch: Batch, terms: Terms) -> None:
        journal, give_up_at = self._context.journal, self._context.now.steady + terms.timeout_s
        since = journal.last_decision
        known = journal.find(batch.ids)
        taken = self._sync.take_decided(batch, known, terms, give_up_at)
        # One that was left `unavailable` has a row in an old decision, which may yet be cancelled.
        since = since if len(taken) == len(known) else 0
        self._search(batch.pick(others(taken, len(batch.ids))), terms, give_up_at, since)

    def _search(self, batch: Batch, terms: Terms, give_up_at: float, since: int) -> None:
        batch = self._without_twins(batch, terms)
        for entry, indexes in self._deal(batch, terms).items():
            for part in _in_messages(batch.pick(indexes)):
                route = self._route(terms, entry)
                self._offer_search.launch(Search(part, terms, route, give_up_at, since))

    def _search_again(self) -> None:
        """Orders whose offer lapsed go ahead of new ones."""
        if not self._sync.reopened or not self._health.ready:
            return
        groups: defaultdict[tuple[Terms, float], list[Batch]] = defaultdict(list)
        for order, waiter in self._sync.reopened:
            assert waiter.terms and waiter.lines
            alone = Batch([order], Baskets.of([waiter.lines]), [waiter.caller])
            groups[waiter.terms, waiter.give_up_at].append(alone)
        self._sync.reopened.clear()
        for (terms, give_up_at), group in groups.items():
            self._search(Batch.joined(group), terms, give_up_at, 0)

    def _without_twins(self, batch: Batch, terms: Terms) -> Batch:
        """An id that is there twice goes once. Its twin follows, and finds it in the journal."""
        if len(set(batch.ids)) == len(batch.ids):
            return batch
        firsts = {order: index for index, order in reversed(list(enumerate(batch.ids)))}
        twins = batch.pick(others(firsts.values(), len(batch.ids)))
        self._twins.append((self._context.now.steady + TWIN_PAUSE_S, terms, twins))
        return batch.pick(sorted(firsts.values()))

    def _deal(self, batch: Batch, terms: Terms) -> Mapping[int | None, list[int] | None]:
        """Each order enters where its stock is thought to be. Only the entry changes."""
        if not _enters_anywhere(terms):
            return {terms.entry: None}
        hands: dict[int | None, list[int]] = {}
        usual = None
        if self._live.is_loaded and (usual := self._usual_entry()) is not None:
            if not self._live.view.holds(usual, batch.baskets):
                stores = filter(self._health.is_usable, self._route(terms, usual))
                hands.update(self._live.view.deal(batch.baskets, [*stores]).items())
        elif hints := self._offer_search.hints:
            for index, entry in enumerate(map(hints.get, batch.baskets.first_products())):
                hands.setdefault(entry, []).append(index)
        self._is_dealing = len(hands) > 1
        return hands or {usual: None}

    def _route(self, terms: Terms, entry: int | None) -> tuple[int, ...]:
        route = terms.stores or self._health.open_ring
        if terms.nearest:
            return tuple(dict.fromkeys(each for each in terms.nearest + route if each in route))
        if entry is None and not terms.stores:
            entry = self._usual_entry()
        if entry is None or entry not in route:
            return route
        return route[route.index(entry) :] + route[: route.index(entry)]

    def _usual_entry(self) -> int | None:
        health, load = self._health, self._offer_search.load
        drawn, now = self._drawn, self._context.now.steady
        # A draw stands for a moment: the next order then carries the last one's ACK along.
        if now < self._redraw_at and not load[drawn] and health.is_usable(drawn):
            return drawn
        usable = [store for store in health.open_ring if health.is_usable(store)]
        known = [store for store in usable if store in health.greeted_at] or usable
        least = min([load[store] for store in known], default=0)
        idlest = [store for store in known if load[store] == least]
        if not idlest:
            return None
        self._drawn, self._redraw_at = self._context.random.choice(idlest), now + DRAW_S
        return self._drawn


def _enters_anywhere(terms: Terms) -> bool:
    """A hint that is out of date must not overrule an order's own ranking of the stores."""
    return not terms.stores and not terms.nearest and terms.entry is None


def _in_messages(batch: Batch) -> Iterator[Batch]:
    """Halves a batch until a store will take it. Any one order fits."""
    size = len(batch.ids)
    if size > 1 and batch.weight > MESSAGE_LINES:
        yield from _in_messages(batch.cut(0, size // 2))
        yield from _in_messages(batch.cut(size // 2, size))
    elif size:
        yield batch
