"""Tells a store that has lost part of its ledger what the journal knows. Any process may do it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from ecommerce.journal import states
from ecommerce.journal.journal import Journal
from ecommerce.journal.records import Decision, OrderState, Part, Standing
from ecommerce.rules import procedures
from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import Procedure, insist
from ecommerce.rules.store_health import StoreHealth
from ecommerce.rules.tenure import is_unknown
from tiendas.model.errors import NoAnswer, Refused
from tiendas.model.records import Kept
from tiendas.model.values import CLOSED, LIVE, Reservation, Split, Status
from tiendas.protocol.messages import Greeting, OpenOrders, ReadOpen, Reply, Reports, Settle, Thaw

LINES_A_QUERY = 2_000
DECISIONS_A_QUERY = 2_000  # so that a step stays short while other stores' orders are passed over
_WHY = "replayed from the journal"


class Replays:
    def __init__(self, context: StepContext, health: StoreHealth) -> None:
        self._context = context
        self._health = health
        self.running: set[int] = set()

    def tick(self) -> None:
        health = self._health
        if health.tenure.to_replay and health.has_looked and not health.is_rebuilding:
            for store in sorted(health.tenure.to_replay - self.running):
                reply, greeting = health.tenure.heard[store]
                # An old copy of a journal would tell what is no longer so.
                if not health.bar or is_unknown(greeting.holder, self._context.journal):
                    self.running.add(store)
                    procedures.run(self._context, None, self._run(store, reply, greeting))
                else:
                    health.tenure.to_replay.discard(store)

    def _run(self, store: int, reply: Reply, greeting: Greeting) -> Procedure[None]:
        with suppress(NoAnswer, Refused):  # the next greeting shows what is left to do
            yield from replay(self._context, store, reply, greeting)
        self.running.remove(store)
        self._health.greet_afresh(store)


def take_losses(journal: Journal, store: int, reply: Reply, greeting: Greeting) -> Standing:
    """Starts a new generation, so that nothing said before a loss counts after it."""
    journal.lock()
    standing, losses = journal.standing(store), greeting.losses
    if standing.has_missed(losses) and standing.generation == reply.generation:
        through = min(0 if loss.forked else loss.through for loss in losses)
        was_complete = standing.complete or not standing.replaying
        standing = replace(
            standing,
            generation=standing.generation + 1,
            mark=reply.mark,
            cursor=min(standing.cursor, through),
            loss=losses[-1].id,
            replaying=True,
            complete=was_complete and all(loss.complete for loss in losses),
        )
        journal.set_standing(store, standing)
    return standing


def replay(context: StepContext, store: int, reply: Reply, greeting: Greeting) -> Procedure[None]:
    """Safe to interrupt and to repeat. It reads only the decisions that the store may lack."""
    journal = context.journal
    standing = take_losses(journal, store, reply, greeting)
    if standing.has_missed(greeting.losses):
        return  # the greeting is older than what the journal knows
    story = _Story(context, store, standing, is_unknown(greeting.holder, journal))
    floor = 0 if story.displaced else greeting.floor
    if standing.unsettled:
        floor = min(floor, standing.unsettled - 1)
    start = None if story.displaced else 0
    while start is not None:
        _, page = yield from insist(store, ReadOpen(start), OpenOrders)
        story.add(each for each in journal.states(page.ids).values() if each.decision <= floor)
        yield from story.tell()
        start = page.next
    for number in range(floor + 1, journal.last_decision + 1):
        story.add_decision(number)
        if story.lines >= LINES_A_QUERY or (number - floor) % DECISIONS_A_QUERY == 0:
            yield from story.tell()
    yield from story.tell()
    if not story.displaced:
        yield from insist(store, Thaw(standing.loss), Greeting)
    journal.lock()
    if (now := journal.standing(store)).generation == standing.generation:
        journal.set_standing(store, replace(now, replaying=False, unsettled=story.unsettled))


def tell(context: StepContext, store: int, question: Settle) -> Procedure[None]:
    reply, reports = yield from insist(store, question, Reports)
    if reports.reservations:
        context.journal.take_reports(store, reply, reports.reservations, context.now.utc)


def as_told(
    channel: str, state: OrderState, part: Part, status: Status, hold_s: float
) -> Reservation:
    return Reservation(
        *(part.token, part.place, channel, state.order, part.lines, status),
        expires_at=max(0.0, hold_s),
        sequence=part.sequence,
        handed=part.lines if status is Status.CONFIRMED else part.handed,
        ready=part.ready,
        plan=Split(state.plan, state.lines) if state.plan else None,
        position=part.version[1],
        handling=state.handling,
        tracking=part.tracking,
        amendment=part.amendment,
        draws=part.draws,
    )


def parts_at(orders: Iterable[OrderState], store: int) -> Iterator[tuple[OrderState, Part]]:
    for state in orders:
        for part in state.parts:
            if part.store == store and part.status is not Status.GONE:
                yield state, part


def orders_at(journal: Journal, number: int, store: int) -> Iterable[OrderState]:
    """The orders of one decision, if it may have to do with that store."""
    home = journal.decision(number).store
    if home == store or (home is None and journal.rows_in(number)):
        return journal.states_in(number).values()
    return ()


class _Story:
    """What is about to be told to the store."""

    def __init__(
        self, context: StepContext, store: int, standing: Standing, displaced: bool
    ) -> None:
        self._context = context
        self._store = store
        self._standing = standing
        self.displaced = displaced
        self.lines = 0
        self.unsettled = 0
        self._told: list[Reservation] = []
        self._sales: list[Kept] = []

    def add_decision(self, number: int) -> None:
        journal = self._context.journal
        decision = journal.decision(number)
        is_sale = decision.store == self._store and decision.wish is Status.CONFIRMED
        if is_sale and not journal.is_pending(number) and not journal.rows_in(number):
            self._sales.append(self._as_sale(number, decision))
            self.lines += decision.baskets.lines
        else:
            self.add(orders_at(journal, number, self._store))

    def add(self, orders: Iterable[OrderState]) -> None:
        context = self._context
        for state, part in parts_at(orders, self._store):
            if self.displaced and part.status is Status.PENDING:
                continue
            status, hold_s = self._status_of(state, part), states.SPLIT_HOLD_S
            if part.status in LIVE:
                hold_s = part.expires_at - context.now.utc
            elif state.wish is Status.HELD and not state.plan:  # a wish never shortens a hold
                hold_s = state.hold_s
            if status not in CLOSED:
                self.unsettled = min(self.unsettled or state.decision, state.decision)
            self._told.append(as_told(context.channel, state, part, status, hold_s))
            self.lines += len(part.lines)

    def tell(self) -> Procedure[None]:
        context, told, sales = self._context, self._told, self._sales
        self._told, self._sales, self.lines = [], [], 0
        for part in _in_queries(told):
            settle = Settle(self._standing.loss, part, context.channel, _WHY, sales, self.displaced)
            yield from tell(context, self._store, settle)
            sales = []

    def _status_of(self, state: OrderState, part: Part) -> Status:
        if part.status in CLOSED:
            return part.status
        if self.displaced:
            return Status.UNKNOWN
        # A sale whose answer was lost may have been made, and then it cannot be called off.
        is_called_off = part.status is Status.PENDING and state.wish is Status.CANCELLED
        if self._standing.complete and not is_called_off:
            return part.status
        # Only the counter knew whether a collectable one was collected.
        return Status.HELD if states.was_never_collectable(state) else Status.UNKNOWN

    def _as_sale(self, number: int, decision: Decision) -> Kept:
        context = self._context
        return Kept(
            context.channel,
            decision.token,
            decision.places,
            context.journal.ids_in(number),
            decision.baskets,
            Status.CONFIRMED,
            expires_at=0.0,
            sequence=1,
            decision=0 if self.displaced else number,
            handling=decision.handling,
            draws=decision.draws,
        )


def _in_queries(told: list[Reservation]) -> Iterator[list[Reservation]]:
    """At least one list, each of about LINES_A_QUERY."""
    part: list[Reservation] = []
    lines = 0
    for each in told:
        if lines >= LINES_A_QUERY:
            yield part
            part, lines = [], 0
        part.append(each)
        lines += len(each.lines)
    yield part
