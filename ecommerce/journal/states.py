"""An order's progress: its status, what to ask of its stores, and what their answers change."""

from typing import NamedTuple

from msgspec.structs import replace

from ecommerce.journal.records import OrderState, Part
from ecommerce.model import Change, EventKind
from tiendas.model.values import (
    CLOSED,
    LIVE,
    WISHES,
    Reservation,
    Split,
    Status,
    is_as_late,
    less,
    total,
)
from tiendas.protocol.messages import DesiredState

SPLIT_HOLD_S = 15 * 60.0  # for the parts of a split, until all of them are held
FINAL = CLOSED | {Status.OUT_OF_STOCK}
OVER = CLOSED | {Status.GONE}  # of a part


class NewEvent(NamedTuple):
    kind: EventKind
    store: int
    lines: dict[str, int]  # the units concerned
    tracking: str | None = None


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


def status_as_heard(state: OrderState) -> Status:
    """Leaves aside the wishes that are still on their way."""
    return status_of(replace(state, sequence=0))


def wish_for(state: OrderState, part: Part) -> DesiredState:
    wish = _asked_of_parts(state)
    hold_s = state.hold_s if wish is state.wish else SPLIT_HOLD_S
    plan = Split(state.plan, state.lines) if state.plan else None
    return DesiredState(
        *(state.order, part.token, part.place, wish, hold_s, state.sequence, state.decision, plan),
        handling=state.handling,
        lines=state.new_lines if state.amending and wish is not Status.CANCELLED else None,
        heard=part.version[1],
    )


def _asked_of_parts(state: OrderState) -> Status:
    if not state.plan or state.promoted or state.wish is Status.CANCELLED:
        return state.wish
    return Status.CANCELLED if any(part.status in OVER for part in state.parts) else Status.HELD


def was_never_collectable(state: OrderState) -> bool:
    return state.wish is Status.HELD or bool(state.plan and not state.promoted)


def make_wish(state: OrderState, change: Change) -> bool:
    """Notes what the shop wants. False if that changes nothing."""
    wish, status = change.wish, status_of(state)
    handling = replace(state.handling, **change.handling)
    if status in FINAL or state.wish is Status.CANCELLED:
        return False
    if status is Status.UNAVAILABLE and wish is not Status.CANCELLED:
        return False
    further = wish is None or WISHES.index(wish) > WISHES.index(state.wish)
    further |= wish is state.wish and handling != state.handling
    # A confirmation that met a shortage is worth another try.
    if not further and not (wish is Status.CONFIRMED and status in LIVE):
        return False
    if wish is None and state.wish is Status.CONFIRMED and status in LIVE:
        wish = Status.RESERVED if status is Status.RESERVED else Status.HELD
    state.wish, state.hold_s = wish or state.wish, change.hold_s
    state.handling = handling
    state.sequence += 1
    return True


def is_amendable(state: OrderState) -> bool:
    """One store is known to keep it. The stores of a split could not all change at one moment."""
    return not state.plan and any(part.status in LIVE for part in state.parts)


def amend(state: OrderState, lines: dict[str, int]) -> bool:
    """Notes the lines that the shop wants. False if that changes nothing."""
    if not is_amendable(state) or lines == (state.new_lines if state.amending else state.lines):
        return False
    # It gets no more time, but a wish that is on its way keeps the time that it asked for.
    hold_s = state.hold_s if status_of(state) is Status.PENDING else 0.0
    if is_made := make_wish(state, Change(None, hold_s)):
        state.new_lines, state.amending = lines, True
    return is_made


def part_of(state: OrderState, store: int, report: Reservation) -> Part | None:
    for part in state.parts:
        if (part.store, part.token, part.place) == (store, report.token, report.place):
            return part
    return None


def take_report(
    state: OrderState, part: Part, report: Reservation, generation: int, skew_s: float
) -> list[NewEvent]:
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
        part.tracking = report.tracking or part.tracking
        if report.amendment and is_as_late(report.amendment, part.amendment):
            state.lines = part.lines = report.lines
            part.amendment, part.draws = report.amendment, report.draws
        if report.sequence >= state.sequence:
            state.handling, state.amending = report.handling, False
        # It only grows, or a ledger that is read again would tell of each pickup again.
        part.handed = total(part.handed, less(report.handed, part.handed))
    state.sequence = max(state.sequence, part.sequence)  # a rebuilt journal learns it this way
    if part.status is Status.RESERVED and state.wish is Status.HELD:
        state.wish = Status.RESERVED
    return news + _advance_split(state, asked)


def impose(state: OrderState, part: Part, status: Status) -> list[NewEvent]:
    """Sets a part's status without its store, which has lost its data or is retired."""
    if part.status in OVER or part.status is status:
        return []
    asked = _asked_of_parts(state)
    part.status = Status.PARTIAL if part.handed and status is Status.CANCELLED else status
    part.handed = part.lines if status is Status.CONFIRMED else part.handed
    news = [NewEvent("unknown", part.store, less(part.lines, part.handed))]
    return news * (status is Status.UNKNOWN) + _advance_split(state, asked)


def _advance_split(state: OrderState, asked_before: Status) -> list[NewEvent]:
    """Whether a split formed can be told from the ledgers alone, so a rebuilt journal agrees."""
    if not state.plan:
        return []
    news: list[NewEvent] = []
    if not state.formed and all(part.status in LIVE | CLOSED for part in state.parts):
        state.formed = True
        news = [
            NewEvent("expired", part.store, part.lines)
            for part in state.parts
            if part.status is Status.EXPIRED
        ]
    if all(part.status in LIVE and not is_unanswered(state, part) for part in state.parts):
        state.promoted |= state.wish in (Status.RESERVED, Status.CONFIRMED)
    if _asked_of_parts(state) is not asked_before:
        state.sequence += 1
    return news


def _is_closed_by_wish(state: OrderState, part: Part, report: Reservation) -> bool:
    """Each state of a part is reported in turn, so a new sequence shows what a wish has done."""
    if report.status not in CLOSED or report.sequence <= part.sequence:
        return False
    # The exception is the keep, which the feed leaves out, and whose answer may come later.
    has_missed_keep = part.sequence == 0 and report.position > report.kept_at
    return not has_missed_keep or (state.wish in CLOSED and report.sequence >= state.sequence)


def _news_in(state: OrderState, part: Part, report: Reservation) -> list[NewEvent]:
    news: dict[EventKind, dict[str, int]] = {}
    by_our_wish = _is_closed_by_wish(state, part, report)
    if (handed := less(report.handed, part.handed)) and not by_our_wish:
        news["shipped" if report.handling.ship else "picked_up"] = handed
    if report.short and report.short != part.short:
        news["short"] = report.short
    if report.ready and not part.ready and report.status in LIVE:
        news["ready"] = report.remaining
    lapsed = report.status is Status.PARTIAL and part.status in LIVE and not by_our_wish
    # A split that never forms is searched for again, and its order has not expired.
    if (lapsed or report.status is Status.EXPIRED) and (state.formed or not state.plan):
        news["expired"] = report.remaining
    if report.status is Status.UNKNOWN and part.status is not Status.UNKNOWN:
        news["unknown"] = less(part.lines, part.handed)
    return [
        NewEvent(kind, part.store, lines, report.tracking if kind == "shipped" else None)
        for kind, lines in news.items()
    ]
