"""After a disk forgets: a journal learns from the ledgers, or a restored store from it."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ecommerce.journal import states
from ecommerce.journal.journal import A_PERSON, Journal
from ecommerce.journal.records import OrderState, Part, Standing
from ecommerce.model import UnknownOrder
from ecommerce.recovery.rebuild import Rebuilder, Retired, knows_every_keep
from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import TRIES, Procedure, insist, read_news
from ecommerce.rules.store_health import (
    PHASE,
    REBUILDING,
    TRUSTED,
    StoreHealth,
    is_ahead,
    listing,
    silence,
)
from tiendas.model.errors import Facts, NoAnswer, ReasonCode, Refused
from tiendas.model.lines import in_words
from tiendas.model.values import CLOSED, Amendment, Reservation, Split, Status, less, total
from tiendas.protocol.messages import Fence, Greeting, Hello, Reply, Reports, Settle, Thaw

LINES_A_QUERY = 2_000
MAX_LISTED_ORDERS = 100_000


class Reconciled(Struct, frozen=True):
    learnt: int  # orders that the journal took from the ledgers
    reopened: tuple[int, ...]  # stores that had lost data and were told what the journal knows
    silent: tuple[int, ...]
    unfinished: list[str]  # orders that were pending or unknown at the end


class Settlement(Struct, frozen=True):
    status: Status
    author: str
    hold_s: float
    store: int | None = None  # for one part of a split
    handed: dict[str, int] = {}  # all that was collected, if that was only some


def reconcile(
    context: StepContext, health: StoreHealth, retired: Retired | None = None
) -> Procedure[Reconciled]:
    """Safe to interrupt and to repeat."""
    journal, stores = context.journal, health.ring.stores
    replies: dict[int, Reply] = {}
    for _ in range(TRIES - 1):
        unheard = [store for store in stores if store not in replies]
        replies |= yield dict.fromkeys(unheard, Hello(bind=False, unlock=True))
    greetings = {s: r.response for s, r in replies.items() if isinstance(r.response, Greeting)}
    silent = tuple(store for store in stores if store not in greetings)
    ahead = any(is_ahead(greeting, store, context) for store, greeting in greetings.items())
    for store, greeting in greetings.items():
        if greeting.journal is not None and not (ahead or greeting.awaited):
            ahead = not (yield from knows_every_keep(journal, store))
    journal.lock()
    rebuilding = ahead or journal.memo(PHASE) == REBUILDING
    if silent and (rebuilding or journal.memo(PHASE) is None):
        raise NoAnswer(
            f"{silence(silent)}, and a journal can only be rebuilt from every "
            "ledger. Start what is down; if a store is gone for good, use `tiendas retire`",
            facts=Facts(stores=silent),
        )
    on_file = [s for s in sorted(health.ring.retired) if rebuilding and retired and retired.has(s)]
    journal.set_memo(PHASE, REBUILDING if rebuilding else TRUSTED)
    awaiting = tuple(store for store, greeting in greetings.items() if greeting.awaited)
    for store in greetings if rebuilding else awaiting:
        yield from _fence(journal, store, replies[store], greetings[store])
    rebuilder = Rebuilder(context)
    if rebuilding:
        for store in stores:
            yield from rebuilder.read(store)
        for store in on_file:
            yield from rebuilder.read(store, retired)
        rebuilder.finish()
        journal.set_memo(PHASE, TRUSTED)
    for store in awaiting:
        yield from _replay(context, store)
    for store in health.ring.retired:
        _disown(context, store)
    health.start_over(health.ring)
    yield from read_news(context, health)
    return Reconciled(rebuilder.learnt, awaiting, silent, unfinished(journal))


def unfinished(journal: Journal) -> list[str]:
    waiting = [
        order
        for store in (A_PERSON, *journal.awaited_stores())
        for order in journal.waiting_for(store, MAX_LISTED_ORDERS)
    ]
    for number, _, _ in journal.pending_decisions():
        decision = journal.states_in(number).values()
        waiting += [state.order for state in decision if states.status_of(state) is Status.PENDING]
    return list(dict.fromkeys(waiting))


def settle(
    context: StepContext, health: StoreHealth, order: str, finding: Settlement
) -> Procedure[None]:
    """Records what a person found out about an `unknown` order."""
    journal = context.journal
    journal.lock()
    state = journal.states([order]).get(order)
    if state is None:
        raise UnknownOrder(
            f"channel {context.channel!r} has no order {order}", facts=Facts(order=order)
        )
    if state.amending and states.status_of(state) is Status.UNKNOWN:
        finding = _with_amendment(state, finding)
    parts = _parts_found(state, finding)
    retired = [part.store for part in parts if part.store in health.ring.retired]
    if retired and finding.status not in CLOSED:
        raise Refused(
            f"store {retired[0]} is retired, so nothing can stay reserved there",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=order),
        )
    for part in parts:
        part.handed = total(part.handed, less(finding.handed, part.handed))
    is_whole = finding.handed and not less(parts[0].lines, parts[0].handed)
    status = Status.CONFIRMED if is_whole else finding.status
    if status is Status.RESERVED and state.plan and not state.promoted:
        status = Status.HELD  # the other parts may have fallen through
    journal.save([state] if retired else [])
    for part in parts:
        if part.store in retired:
            journal.impose([order], part.store, status, context.now.utc)
        else:
            told = [_as_reservation(context.channel, state, part, status)]
            why = finding.author, "settled by a person"
            yield from _tell(context, part.store, Settle(told, finding.hold_s, *why))


def _with_amendment(state: OrderState, finding: Settlement) -> Settlement:
    """The store may have made an amendment before it forgot, and handed over the new lines."""
    (part,), is_whole = state.parts, finding.status is Status.CONFIRMED
    if is_whole and not finding.handed:
        raise Refused(
            f"order {state.order} was being amended: say with --handed all that was handed over",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=state.order),
        )
    if not finding.handed:
        return finding
    lines = {} if is_whole else state.new_lines or {}
    for handed in (finding.handed, part.handed):
        lines = total(lines, less(handed, lines))
    part.amendment = Amendment.of(part.amendment, part.lines, state.sequence)
    state.lines = part.lines = lines
    return replace(finding, status=Status.CANCELLED) if is_whole else finding  # nothing is left


def _parts_found(state: OrderState, finding: Settlement) -> list[Part]:
    unknown = [part for part in state.parts if part.status is Status.UNKNOWN]
    parts = [part for part in unknown if finding.store in (None, part.store)]
    order, where = f"order {state.order}", listing(p.store for p in unknown) if unknown else ""
    if not unknown:
        raise Refused(
            f"{order} is {states.status_of(state)}; only an unknown one is settled",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=state.order),
        )
    if not parts or (finding.handed and len(parts) > 1):
        raise Refused(
            f"{order} is unknown at {where}: say which with --store",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=state.order),
        )
    if finding.handed and finding.status is Status.CONFIRMED:
        raise Refused(
            "confirmed means that all was handed over: use reserved or cancelled",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=state.order),
        )
    if less(finding.handed, parts[0].lines):
        raise Refused(
            f"{order} had only this at store {parts[0].store}: {in_words(parts[0].lines)}",
            ReasonCode.CANNOT_SETTLE,
            Facts(order=state.order),
        )
    return parts


def _fence(journal: Journal, store: int, reply: Reply, greeting: Greeting) -> Procedure[None]:
    """Starts a new generation, so that nothing said before the loss counts after it."""
    journal.lock()
    generation = 1 + max(greeting.generation, journal.standing(store).generation)
    position = reply.mark.position
    journal.set_standing(store, Standing(generation, reply.mark, position, position))
    yield from insist(store, Fence(greeting.journal), Greeting)


def _replay(context: StepContext, store: int) -> Procedure[None]:
    told: list[Reservation] = []
    lines = 0
    for state, part in _parts_at(context.journal, store):
        status = part.status
        if status not in CLOSED:  # only the counter knew whether a collectable one was collected
            status = Status.HELD if states.was_never_collectable(state) else Status.UNKNOWN
        told.append(_as_reservation(context.channel, state, part, status))
        lines += len(part.lines)
        if lines >= LINES_A_QUERY:
            yield from _tell(context, store, _replayed(context, told))
            told, lines = [], 0
    if told:
        yield from _tell(context, store, _replayed(context, told))
    yield from insist(store, Thaw(), Greeting)


def _replayed(context: StepContext, told: list[Reservation]) -> Settle:
    return Settle(told, states.SPLIT_HOLD_S, context.channel, "replayed from the journal")


def _tell(context: StepContext, store: int, question: Settle) -> Procedure[None]:
    reply, reports = yield from insist(store, question, Reports)
    context.journal.take_reports(store, reply, reports.reservations, context.now.utc)


def _disown(context: StepContext, store: int) -> None:
    journal, memo = context.journal, f"retired {store}"
    if not journal.memo(memo):
        parts = _parts_at(journal, store)
        still_open = [state.order for state, part in parts if part.status not in CLOSED]
        journal.impose(still_open, store, Status.UNKNOWN, context.now.utc)
        journal.set_memo(memo, "its open orders are unknown")


def _parts_at(journal: Journal, store: int) -> Iterator[tuple[OrderState, Part]]:
    for number in range(1, journal.last_decision + 1):
        home = journal.decision(number).store
        if home == store or (home is None and journal.rows_in(number)):
            for state in journal.states_in(number).values():
                for part in state.parts:
                    if part.store == store and part.status is not Status.GONE:
                        yield state, part


def _as_reservation(channel: str, state: OrderState, part: Part, status: Status) -> Reservation:
    return Reservation(
        *(part.token, part.place, channel, state.order, part.lines, status),
        sequence=part.sequence,
        handed=part.lines if status is Status.CONFIRMED else part.handed,
        plan=Split(state.plan, state.lines) if state.plan else None,
        position=part.version[1],
        handling=state.handling,
        tracking=part.tracking,
        amendment=part.amendment,
    )
