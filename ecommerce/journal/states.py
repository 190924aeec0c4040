"""An order's progress: its status, what to ask of its stores, and what their answers change."""

from ecommerce.journal.records import OrderState, Part
from ecommerce.model import EventKind
from tiendas.model.values import CLOSED, LIVE, WISHES, Reservation, Split, Status, less, total
from tiendas.protocol.messages import DesiredState

SPLIT_HOLD_S = 15 * 60.0  # for the parts of a split, until all of them are held
FINAL = CLOSED | {Status.OUT_OF_STOCK}
OVER = CLOSED | {Status.GONE}  # of a part

News = tuple[EventKind, int, dict[str, int]]  # with the store, and the units concerned


def is_unanswered(state: OrderState, part: Part) -> bool:
    return part.status is Status.PENDING or (part.status in LIVE and part.sequence < state.sequence)


def status_of(state: OrderState) -> Status:
    """`unavailable` means undecided: it is the only status under which a store may be chosen."""
    cancelled = state.wish is Status.CANCELLED
    if not state.parts:
        return Status.CANCELLED if cancelled else state.verdict
    statuses = {part.status for part in state.parts}
    if Status.UNKNOWN in statuses:
        return Status.UNKNOWN
    if any(is_unanswered(state, part) for part in state.parts):
        return Status.PENDING
    if statuses & LIVE:
        return Status.HELD if Status.HELD in statuses else Status.RESERVED
    if statuses == {Status.CONFIRMED}:
        return Status.CONFIRMED
    if statuses & {Status.CONFIRMED, Status.PARTIAL}:
        return Status.PARTIAL
    if statuses == {Status.GONE} or (state.plan and not state.formed):
        return Status.CANCELLED if cancelled else Status.UNAVAILABLE
    return Status.EXPIRED if Status.EXPIRED in statuses else Status.CANCELLED


def wish_for(state: OrderState, part: Part) -> DesiredState:
    wish = _asked_of_parts(state)
    hold_s = state.hold_s if wish is state.wish else SPLIT_HOLD_S
    plan = Split(state.plan, state.lines) if state.plan else None
    return DesiredState(
        state.order, part.token, part.place, wish, hold_s, state.sequence, state.decision, plan
    )


def _asked_of_parts(state: OrderState) -> Status:
    if not state.plan or state.promoted or state.wish is Status.CANCELLED:
        return state.wish
    return Status.CANCELLED if any(part.status in OVER for part in state.parts) else Status.HELD


def was_never_collectable(state: OrderState) -> bool:
    return state.wish is Status.HELD or bool(state.plan and not state.promoted)


def make_wish(state: OrderState, wish: Status | None, hold_s: float) -> bool:
    """Notes what the shop wants; None extends the hold. False if that changes nothing."""
    status = status_of(state)
    if status in FINAL or state.wish is Status.CANCELLED:
        return False
    if status is Status.UNAVAILABLE and wish is not Status.CANCELLED:
        return False
    further = wish is None or WISHES.index(wish) > WISHES.index(state.wish)
    # A confirmation that met a shortage is worth another try.
    if not further and not (wish is Status.CONFIRMED and status in LIVE):
        return False
    if wish is None and state.wish is Status.CONFIRMED and status in LIVE:
        wish = Status.RESERVED if status is Status.RESERVED else Status.HELD
    state.wish, state.hold_s = wish or state.wish, hold_s
    state.sequence += 1
    return True


def part_of(state: OrderState, store: int, report: Reservation) -> Part | None:
    for part in state.parts:
        if (part.store, part.token, part.place) == (store, report.token, report.place):
            return part
    return None


def take_report(
    state: OrderState, part: Part, report: Reservation, generation: int, skew_s: float
) -> list[News]:
    """Applies a store's word on a part, unless it is older than what is known."""
    version = generation, report.position
    never_kept = part.sequence == 0 and part.status not in LIVE
    if part.status in OVER or version < part.version:
        return []
    if report.status is Status.GONE and not never_kept:
        return []
    asked = _asked_of_parts(state)
    is_past_held = report.handed or report.status is Status.RESERVED
    if state.plan and is_past_held and report.sequence > state.sequence:
        state.promoted = True  # an old copy of a journal learns it this way
    news = _news_in(state, part, report)
    part.status, part.version = report.status, version
    if report.lines:  # or else the store has no record, and what we knew still stands
        part.sequence, part.expires_at = report.sequence, report.expires_at + skew_s
        part.short, part.ready = report.short, report.ready
        # It only grows, or a ledger that is read again would tell of each pickup again.
        part.handed = total(part.handed, less(report.handed, part.handed))
    state.sequence = max(state.sequence, part.sequence)  # a rebuilt journal learns it this way
    if part.status is Status.RESERVED and state.wish is Status.HELD:
        state.wish = Status.RESERVED
    return news + _advance_split(state, asked)


def impose(state: OrderState, part: Part, status: Status) -> list[News]:
    """Sets a part's status without its store, which has lost its data or is retired."""
    if part.status in OVER or part.status is status:
        return []
    asked = _asked_of_parts(state)
    part.status = Status.PARTIAL if part.handed and status is Status.CANCELLED else status
    part.handed = part.lines if status is Status.CONFIRMED else part.handed
    news: list[News] = [("unknown", part.store, less(part.lines, part.handed))]
    return news * (status is Status.UNKNOWN) + _advance_split(state, asked)


def _advance_split(state: OrderState, asked_before: Status) -> list[News]:
    """Whether a split formed can be told from the ledgers alone, so a rebuilt journal agrees."""
    if not state.plan:
        return []
    news: list[News] = []
    if not state.formed and all(part.status in LIVE | CLOSED for part in state.parts):
        state.formed = True
        news = [
            ("expired", p.store, less(p.lines, p.handed))
            for p in state.parts
            if _lapsed(state, p.status)
        ]
    if all(part.status in LIVE and not is_unanswered(state, part) for part in state.parts):
        state.promoted |= state.wish in (Status.RESERVED, Status.CONFIRMED)
    if _asked_of_parts(state) is not asked_before:
        state.sequence += 1
    return news


def _lapsed(state: OrderState, status: Status) -> bool:
    unasked = state.wish is not Status.CANCELLED
    return status is Status.EXPIRED or (status is Status.PARTIAL and unasked)


def _news_in(state: OrderState, part: Part, report: Reservation) -> list[News]:
    news: dict[EventKind, dict[str, int]] = {}
    by_our_wish = state.wish is Status.CONFIRMED and report.sequence >= state.sequence
    if (handed := less(report.handed, part.handed)) and not by_our_wish:
        news["picked_up"] = handed
    if report.short and report.short != part.short:
        news["short"] = report.short
    if report.ready and not part.ready and report.status in LIVE:
        news["ready"] = report.remaining
    # A split that never forms is searched for again, and its order has not expired.
    if _lapsed(state, report.status) and (state.formed or not state.plan):
        news["expired"] = report.remaining
    if report.status is Status.UNKNOWN and part.status is not Status.UNKNOWN:
        news["unknown"] = less(part.lines, part.handed)
    return [(kind, part.store, lines) for kind, lines in news.items()]
