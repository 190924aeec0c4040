"""After a disk forgets: a journal learns from the ledgers, or a person says what took place."""

from msgspec import Struct
from msgspec.structs import replace

from ecommerce.journal import states
from ecommerce.journal.journal import A_PERSON, Journal
from ecommerce.journal.records import OrderState, Part, Standing
from ecommerce.model import UnknownOrder
from ecommerce.recovery.rebuild import Rebuilder, Retired
from ecommerce.rules import replay, tenure
from ecommerce.rules.context import StepContext
from ecommerce.rules.procedures import TRIES, Procedure, insist, on_current_ring, read_news
from ecommerce.rules.store_health import PHASE, REBUILDING, TRUSTED, StoreHealth, listing, silence
from tiendas.model.errors import Facts, NoAnswer, ReasonCode, Refused
from tiendas.model.lines import in_words
from tiendas.model.tenure import Holder
from tiendas.model.values import CLOSED, Amendment, Status, less, total
from tiendas.protocol.messages import Greeting, Hello, Settle

MAX_LISTED_ORDERS = 100_000
POLL_S = 0.05


class Reconciled(Struct, frozen=True):
    learnt: int  # orders that the journal took from the ledgers
    reopened: tuple[int, ...]  # stores that had lost data and were told what the journal knows
    silent: tuple[int, ...]
    unfinished: list[str]  # orders that were pending or unknown at the end
    untold: tuple[int, ...] = ()  # stores that lost orders which this journal may have lost too


class Settlement(Struct, frozen=True):
    status: Status
    author: str
    hold_s: float
    store: int | None = None  # for one part of a split
    handed: dict[str, int] = {}  # all that was collected, if that was only some


def reconcile(
    context: StepContext,
    health: StoreHealth,
    retired: Retired | None = None,
    *,
    take_over: bool = False,
) -> Procedure[Reconciled]:
    """Safe to interrupt and to repeat."""
    greetings = yield from on_current_ring(health, lambda: _greet(health.ring.stores))
    journal, stores = context.journal, health.ring.stores
    silent = tuple(store for store in stores if store not in greetings)
    holders = [it for each in greetings.values() for it in (each.holder, *each.copied) if it]
    unknown = [each for each in holders if tenure.is_unknown(each, journal)]
    if unknown and not take_over:
        rivals = [store for store, it in greetings.items() if tenure.still_answers(it, journal)]
        yield from _refuse_to_take(context, unknown, rivals)
    learnt, untold = 0, tuple[int, ...]()
    if unknown or take_over or health.is_rebuilding:
        if silent:
            raise NoAnswer(
                f"{silence(silent)}, and a journal can only be rebuilt from every "
                "ledger. Start what is down; if a store is gone for good, use `tiendas retire`",
                facts=Facts(stores=silent),
            )
        untold = tuple(store for store in stores if context.channel in greetings[store].awaiting)
        learnt = yield from _rebuild(context, health, holders, retired)
    for store in health.ring.retired:
        _disown(context, store)
    health.start_over()
    while not health.ready or any(map(health.is_replaying_at, stores)):
        yield POLL_S
    if health.is_trusted:
        silent = tuple(sorted({*silent, *(yield from read_news(context, health))}))
    reopened, health.tenure.was_awaited_at = health.tenure.was_awaited_at, set()
    reopened &= health.tenure.seated
    return Reconciled(learnt, tuple(sorted(reopened)), silent, unfinished(journal), untold)


def _greet(stores: tuple[int, ...]) -> Procedure[dict[int, Greeting]]:
    greetings: dict[int, Greeting] = {}
    for _ in range(TRIES - 1):
        replies = yield {store: Hello() for store in stores if store not in greetings}
        for store, reply in replies.items():
            if isinstance(reply.response, Greeting):
                greetings[store] = reply.response
    return greetings


def _refuse_to_take(
    context: StepContext, unknown: list[Holder], rivals: list[int]
) -> Procedure[None]:
    """Lets through only an old copy that was put back in the place of a journal that is silent."""
    journal = context.journal
    others = [each for each in unknown if not tenure.was_put_back(each, journal)]
    if rivals and not others:
        yield tenure.PRESENT_S
        greetings = yield from _greet(tuple(rivals))
        if any(tenure.still_answers(each, journal) for each in greetings.values()):
            others = unknown
    if others:
        raise Refused(
            f"{tenure.held_by(others[0], context.channel, journal)}, so nothing was changed. "
            "Run this where that journal is. If it is lost for good, read 'A lost journal' in "
            "docs/recovery.md",
            ReasonCode.NEEDS_RECONCILE,
        )


def _rebuild(
    context: StepContext, health: StoreHealth, holders: list[Holder], retired: Retired | None
) -> Procedure[int]:
    """Shuts every other journal out of every store, and then reads what they did there."""
    journal, stores = context.journal, health.ring.stores
    on_file = [store for store in sorted(health.ring.retired) if retired and retired.has(store)]
    journal.lock()
    rank = 1 + max([journal.incarnation.rank, *[each.incarnation.rank for each in holders]])
    journal.begin_incarnation(tenure.fresh_id(context), rank)
    journal.set_memo(PHASE, REBUILDING)
    for store in stores:
        yield from _fence(context, store, rank)
    rebuilder = Rebuilder(context)
    for store in stores:
        yield from rebuilder.read(store)
    for store in on_file:
        yield from rebuilder.read(store, retired)
    _expect_rank(journal, rank)
    rebuilder.finish()
    journal.set_memo(PHASE, TRUSTED)
    return rebuilder.learnt


def _fence(context: StepContext, store: int, rank: int) -> Procedure[None]:
    journal = context.journal
    claim = tenure.claim_after(None, journal, rebuilding=True)
    reply, greeting = yield from insist(store, claim, Greeting)
    _expect_rank(journal, rank)
    if greeting.holder is None or tenure.is_unknown(greeting.holder, journal):
        raise Refused(f"another journal has taken channel {context.channel!r} meanwhile")
    old = replay.take_losses(journal, store, reply, greeting)
    # A new generation, as positions and decisions from before the rebuild no longer compare.
    new = Standing(old.generation + 1, reply.mark, reply.mark.position, loss=old.loss)
    journal.set_standing(store, replace(new, replaying=context.channel in greeting.awaiting))


def _expect_rank(journal: Journal, rank: int) -> None:
    journal.lock()
    if journal.incarnation.rank != rank:
        raise Refused("another process has begun to rebuild this journal, and will finish it")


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
    if bar := health.bar:
        raise Refused(bar, ReasonCode.NEEDS_RECONCILE)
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
            told = [replay.as_told(context.channel, state, part, status, finding.hold_s)]
            why, loss = "settled by a person", journal.standing(part.store).loss
            yield from replay.tell(context, part.store, Settle(loss, told, finding.author, why))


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


def _disown(context: StepContext, store: int) -> None:
    journal, memo = context.journal, f"retired {store}"
    if not journal.memo(memo):
        numbers = range(1, journal.last_decision + 1)
        orders = (it for number in numbers for it in replay.orders_at(journal, number, store))
        parts = replay.parts_at(orders, store)
        still_open = [state.order for state, part in parts if part.status not in CLOSED]
        journal.impose(still_open, store, Status.UNKNOWN, context.now.utc)
        journal.set_memo(memo, "its open orders are unknown")
