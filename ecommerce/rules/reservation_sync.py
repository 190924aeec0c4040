"""Orders after their decision: has the store keep them, carries wishes, and tells the callers."""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from math import inf

from ecommerce.journal import states
from ecommerce.journal.records import Decision, OrderState
from ecommerce.model import OTHER_LINES, Change, Explanation, Result, Terms, UnknownOrder
from ecommerce.rules.context import Batch, Caller, StepContext
from ecommerce.rules.intake import rejection
from ecommerce.rules.results import NO_TRAIL, Trail, amendment_result, result_of
from ecommerce.rules.store_health import StoreHealth, silence
from tiendas.model.baskets import weight_of_text
from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.values import LIVE, Status
from tiendas.protocol.messages import (
    Denied,
    DesiredState,
    Keep,
    KeepResult,
    Reply,
    Reports,
    Want,
)

WISHES_A_QUERY = 500
LINES_A_QUERY = 5_000
QUERIES_A_STORE = 8
REFRESH_S = 2.0  # after this long without the store, a caller gets what the journal last heard
CUSTOMER_S = (0.5, 1.5)
SWEEP_S = 2.0
AGAIN_S = 0.5
SWEEP_ORDERS = 2_000


@dataclass(slots=True)
class Waiter:
    caller: Caller
    give_up_at: float
    terms: Terms | None = None  # with `lines`, for a caller that is placing the order
    lines: dict[str, int] | None = None
    trail: Trail = NO_TRAIL
    decision: int | None = None  # the decision that the trail led to, or that the wish was made on
    replayed: bool = False
    fresh_after: int | None = None  # it wants the stores' answers to queries later than this
    refresh_until: float = inf
    customer_at: float | None = None
    change: Change | None = None
    new_lines: dict[str, int] | None = None  # for a caller that is amending the order
    has_amended: bool = False  # it has to wait until a store is known to keep the order

    def has_other_lines(self, state: OrderState) -> bool:
        return self.lines is not None and not state.was_placed_with(self.lines)


@dataclass(slots=True)
class _Watch:
    waiters: list[Waiter] = field(default_factory=list)
    asking: set[int] = field(default_factory=set)  # stores
    answered: dict[int, int] = field(default_factory=dict)  # the last query, by store


class ReservationSync:
    def __init__(self, context: StepContext, health: StoreHealth) -> None:
        self._context = context
        self._journal = context.journal
        self._health = health
        self.keeping_lines = 0
        self.reopened: list[tuple[str, Waiter]] = []  # undecided again, to be searched for
        self._keeping: set[int] = set()
        self._watches: dict[str, _Watch] = {}
        self._to_review: dict[str, None] = {}
        self._timers: list[tuple[float, str]] = []
        self._stalled: defaultdict[int, dict[str, None]] = defaultdict(dict)
        self._unsent: defaultdict[int, deque[tuple[DesiredState, int]]] = defaultdict(deque)
        self._queries: Counter[int] = Counter()  # of wishes, not answered yet
        self._sweep_at = -inf

    @property
    def idle(self) -> bool:
        return not self._keeping and not any(watch.asking for watch in self._watches.values())

    @property
    def deadline(self) -> float:
        if self._to_review:
            return -inf
        return min(self._sweep_at, self._timers[0][0] if self._timers else inf)

    def keep(
        self,
        number: int,
        decision: Decision,
        batch: Batch,
        terms: Terms,
        trail: Trail,
        give_up_at: float,
    ) -> None:
        """Sends KEEP for a decision, once. After any hitch its orders are followed one by one."""
        assert decision.store is not None
        store, lines = decision.store, batch.lines
        self.keeping_lines += lines
        self._keeping.add(number)

        def on_reply(reply: Reply | None) -> None:
            self.keeping_lines -= lines
            self._keeping.remove(number)
            if reply and reply.response == KeepResult(True):
                self._journal.lock(synced=False)
                if self._journal.rely_on(store, reply):
                    self._journal.clear_pending(number)
                    if decision.wish is Status.CONFIRMED and not self._journal.rows_in(number):
                        same = map(repeat, (decision.wish, (store,), *trail))
                        self._context.tell(batch.callers, list(map(Result, batch.ids, *same)))
                        return
            if reply and isinstance(reply.response, Denied):
                self._health.greet_afresh(store)
            for order, basket, caller in zip(*batch, strict=True):
                self.watch(order, Waiter(caller, give_up_at, terms, basket, trail, number))

        wanted = decision.wish, decision.hold_s, decision.handling
        self._context.ask(store, Keep(number, decision.token, decision.places, *wanted), on_reply)

    def take_decided(
        self, batch: Batch, known: dict[int, OrderState], terms: Terms, give_up_at: float
    ) -> dict[int, OrderState]:
        """Takes over, and returns, those of a batch's known orders that are not ours to decide."""
        taken = {}
        for index, state in known.items():
            status, lines = states.status_of(state), batch.baskets[index]
            if status is Status.UNAVAILABLE and lines == state.lines:
                continue
            taken[index] = state
            waiter = Waiter(batch.callers[index], give_up_at, terms, lines, replayed=True)
            if status in states.FINAL:
                self._tell(state, waiter)
            else:
                self.watch(state.order, self._refreshing(waiter))
        return taken

    def wish(self, caller: Caller, ids: list[str], change: Change, timeout_s: float) -> None:
        self._journal.lock()
        known = self._journal.states(ids).values()
        undecided = any(states.status_of(state) is Status.UNAVAILABLE for state in known)
        # A store may have filled an undecided order after all.
        if (undecided or self._health.bar) and (doubt := self._health.doubt):
            self._context.fail([caller], doubt)
            return
        self._journal.save([state for state in known if states.make_wish(state, change)])
        give_up_at = self._context.now.steady + timeout_s
        for order in ids:
            self.watch(order, self._refreshing(Waiter(caller, give_up_at, change=change)))

    def amend(self, caller: Caller, order: str, lines: dict[str, int], timeout_s: float) -> None:
        give_up_at = self._context.now.steady + timeout_s
        self.watch(order, self._refreshing(Waiter(caller, give_up_at, new_lines=lines)))

    def look_up(self, caller: Caller, ids: list[str], timeout_s: float) -> None:
        for order in ids:
            self.watch(
                order, self._refreshing(Waiter(caller, self._context.now.steady + timeout_s))
            )

    def watch(self, order: str, waiter: Waiter | None = None) -> None:
        watch = self._watches.setdefault(order, _Watch())
        if waiter:
            watch.waiters.append(waiter)
        self._to_review[order] = None

    def tick(self) -> None:
        now = self._context.now.steady
        while self._timers and self._timers[0][0] <= now:
            self._to_review[heapq.heappop(self._timers)[1]] = None
        for store in list(self._stalled):
            if self._health.will_listen(store) or store in self._health.ring.retired:
                self._to_review |= self._stalled.pop(store)
            elif self._health.is_reachable(store) and (bar := self._health.bar):
                self._refuse(self._stalled.pop(store), bar)
            else:
                self._health.ask_after([store])
        if now >= self._sweep_at:
            self._sweep_at = now + SWEEP_S
            self._sweep()
        if self._to_review:
            ids, self._to_review = [each for each in self._to_review if each in self._watches], {}
            self._review(ids)
        if not self._watches:
            self._timers.clear()
            self._stalled.clear()

    def _refreshing(self, waiter: Waiter) -> Waiter:
        waiter.fresh_after = self._context.last_query
        waiter.refresh_until = min(waiter.give_up_at, self._context.now.steady + REFRESH_S)
        return waiter

    def _review(self, ids: list[str]) -> None:
        """Reads each order afresh, answers whoever can be answered, and asks for the rest."""
        known = self._journal.states(ids)
        wishes: defaultdict[int, list[tuple[DesiredState, int]]] = defaultdict(list)
        for order in ids:
            watch = self._watches[order]
            if (state := known.get(order)) is None:
                error = UnknownOrder(
                    f"channel {self._context.channel!r} has no order {order}",
                    facts=Facts(order=order),
                )
                self._context.fail(
                    [waiter.caller for waiter in self._watches.pop(order).waiters], error
                )
                continue
            if self._has_moved_on(state, watch):
                self._to_review[order] = None
                continue
            stores = {part.store for part in state.parts if states.is_unanswered(state, part)}
            watch.waiters = [
                each for each in watch.waiters if self._waits(state, watch, each, stores)
            ]
            for part in state.parts:
                if part.store in stores - watch.asking:
                    if not self._health.will_listen(part.store):
                        self._stalled[part.store][order] = None
                    elif part.status is Status.PENDING and self._health.awaits_others(part.store):
                        # Nothing is promised yet, and another channel may have sold the units.
                        self._health.ask_after([part.store])
                        heapq.heappush(self._timers, (self._context.now.steady + AGAIN_S, order))
                    else:
                        watch.asking.add(part.store)
                        weight = max(len(part.lines), weight_of_text([order], part.lines))
                        wishes[part.store].append((states.wish_for(state, part), weight))
            if not watch.waiters and not watch.asking:
                del self._watches[order]  # if it is not finished, a sweep finds it again
        for store, all_wishes in wishes.items():
            self._unsent[store] += all_wishes
            self._ask_more(store)

    def _ask_more(self, store: int) -> None:
        """The answers hold the orders' lines, so only a few queries' worth are out at a time."""
        unsent = self._unsent[store]
        while unsent and self._queries[store] < QUERIES_A_STORE:
            want, room = Want([]), LINES_A_QUERY
            while unsent and room > 0 and len(want.wishes) < WISHES_A_QUERY:
                wish, weight = unsent.popleft()
                want.wishes.append(wish)
                room -= weight
            self._queries[store] += 1
            on_reply = partial(self._take_answer, store, want, self._context.last_query + 1)
            self._context.ask(store, want, on_reply)

    def _has_moved_on(self, state: OrderState, watch: _Watch) -> bool:
        """Makes the changes that need no store: a customer arrives, or a store is retired."""
        now, journal = self._context.now, self._journal
        for part in state.parts:
            is_open = part.status in LIVE or part.status is Status.PENDING
            if is_open and part.store in self._health.ring.retired:
                journal.impose([state.order], part.store, Status.UNKNOWN, now.utc)
                return True
        for waiter in watch.waiters:
            if waiter.change and waiter.decision not in (None, state.decision):  # decided anew
                waiter.decision = state.decision
                self._update(state, partial(states.make_wish, change=waiter.change))
                return True
            if waiter.new_lines and not waiter.has_amended and states.is_amendable(state):
                fresh = self._update(state, partial(states.amend, lines=waiter.new_lines))
                waiter.has_amended = states.is_amendable(fresh)
                return True
            if waiter.terms and (waiter.customer_at or inf) <= now.steady:
                waiter.customer_at, waiter.give_up_at = inf, now.steady + waiter.terms.timeout_s
                self._update(state, partial(states.make_wish, change=Change(Status.CONFIRMED)))
                return True
        return False

    def _update(self, state: OrderState, change: Callable[[OrderState], bool]) -> OrderState:
        """Reads the order again under the lock, and saves it if `change` has changed it."""
        self._journal.lock()
        fresh = self._journal.states_in(state.decision, [state.order])[state.order]
        self._journal.save([fresh] if change(fresh) else [])
        return fresh

    def _waits(self, state: OrderState, watch: _Watch, waiter: Waiter, stores: set[int]) -> bool:
        """Answers the waiter if it is time. If not, adds the stores it waits for to `stores`."""
        now, status = self._context.now.steady, states.status_of(state)
        if waiter.terms and waiter.decision not in (
            None,
            state.decision,
        ):  # another caller has decided anew
            waiter.trail, waiter.replayed = NO_TRAIL, status is not Status.UNAVAILABLE
        waiter.decision = state.decision
        stale = [
            part.store
            for part in state.parts
            if waiter.fresh_after is not None
            and part.status not in states.OVER
            and part.store not in self._health.ring.retired
            and watch.answered.get(part.store, 0) <= waiter.fresh_after
        ]
        if waiter.has_other_lines(state):
            wake_at = now
        elif status is Status.UNAVAILABLE and waiter.terms and now < waiter.give_up_at:
            self.reopened.append((state.order, waiter))
            return False
        elif status is Status.PENDING:
            wake_at = waiter.give_up_at
        elif stale and now < waiter.refresh_until:
            wake_at = waiter.refresh_until
            stores.update(stale)
        elif status is Status.RESERVED and waiter.terms and waiter.terms.simulated:
            waiter.customer_at = waiter.customer_at or now + self._context.random.uniform(
                *CUSTOMER_S
            )
            wake_at = now if waiter.customer_at == inf else waiter.customer_at
        else:
            wake_at = now
        if wake_at > now:
            heapq.heappush(self._timers, (wake_at, state.order))
            return True
        why = None
        if status is Status.PENDING:
            silent = [part.store for part in state.parts if states.is_unanswered(state, part)]
            why = Explanation(f"decided, but {silence(silent)}", ReasonCode.NO_ANSWER)
        elif stale:
            why = Explanation(f"as last heard: {silence(stale)}", ReasonCode.NO_ANSWER)
        self._tell(state, waiter, why)
        return False

    def _tell(self, state: OrderState, waiter: Waiter, why: Explanation | None = None) -> None:
        result = result_of(state, waiter.trail, replayed=waiter.replayed, why=why)
        if waiter.has_other_lines(state):
            result = rejection(state.order, OTHER_LINES, ReasonCode.OTHER_LINES)
        elif waiter.new_lines:
            result = amendment_result(result, state, waiter.new_lines)
        self._context.results[waiter.caller].append(result)

    def _refuse(self, ids: Iterable[str], bar: str) -> None:
        for order in ids:
            if watch := self._watches.get(order):
                callers, watch.waiters = [waiter.caller for waiter in watch.waiters], []
                self._context.fail(callers, Refused(bar, ReasonCode.NEEDS_RECONCILE))
                if not watch.asking:
                    del self._watches[order]

    def _take_answer(self, store: int, want: Want, number: int, reply: Reply | None) -> None:
        journal, utc = self._journal, self._context.now.utc
        ids, heard = [wish.order for wish in want.wishes], False
        if reply and isinstance(reply.response, Reports):
            heard = journal.take_reports(store, reply, reply.response.reservations, utc)
        elif reply and isinstance(reply.response, Denied):
            self._health.greet_afresh(store)
        self._queries[store] -= 1
        if not heard:  # those that have not left would fare no better
            ids += [wish.order for wish, _ in self._unsent.pop(store, ())]
        self._ask_more(store)
        for order in ids:
            if watch := self._watches.get(order):
                watch.asking.discard(store)
                if heard:
                    watch.answered[store] = number
                self._to_review[order] = None

    def _sweep(self) -> None:
        """Finishes what a crash, or a caller that gave up, left undone in any process."""
        journal = self._journal
        for number, store, at in journal.pending_decisions():
            recent = abs(self._context.now.utc - at) < SWEEP_S
            if not recent and number not in self._keeping and self._can_pursue(store):
                everyone = journal.states_in(number).values()
                self._pursue(e.order for e in everyone if states.status_of(e) is Status.PENDING)
                if journal.rows_in(number) == len(everyone):
                    journal.lock()
                    journal.clear_pending(number)
        for store in journal.awaited_stores():
            if self._can_pursue(store):
                self._pursue(journal.waiting_for(store, SWEEP_ORDERS))

    def _can_pursue(self, store: int) -> bool:
        health = self._health
        if not health.will_listen(store):
            health.ask_after([store])
            return store in health.ring.retired
        return True

    def _pursue(self, ids: Iterable[str]) -> None:
        for order in ids:
            if order not in self._watches:
                self.watch(order)
