"""An order's progress: its status, what to ask of its stores, and what their answers change."""

from ecommerce.journal.records import Fate, Part
from ecommerce.model import EventKind
from tiendas.protocol.messages import Wish
from tiendas.protocol.values import CLOSED, LIVE, WISHES, Plan, Reservation, Status, less, total

SPLIT_HOLD_S = 15 * 60.0  # for the parts of a split, until all of them are held
FINAL = CLOSED | {Status.OUT_OF_STOCK}
OVER = CLOSED | {Status.GONE}  # of a part

News = tuple[EventKind, int, dict[str, int]]  # with the store, and the units concerned


def is_unanswered(fate: Fate, part: Part) -> bool:
    return part.status is Status.PENDING or (part.status in LIVE and part.sequence < fate.sequence)


def status_of(fate: Fate) -> Status:
    """`unavailable` means undecided: it is the only status under which a store may be chosen."""
    cancelled = fate.wish is Status.CANCELLED
    if not fate.parts:
        return Status.CANCELLED if cancelled else fate.verdict
    statuses = {part.status for part in fate.parts}
    if Status.UNKNOWN in statuses:
        return Status.UNKNOWN
    if any(is_unanswered(fate, part) for part in fate.parts):
        return Status.PENDING
    if statuses & LIVE:
        return Status.HELD if Status.HELD in statuses else Status.RESERVED
    if statuses == {Status.CONFIRMED}:
        return Status.CONFIRMED
    if statuses & {Status.CONFIRMED, Status.PARTIAL}:
        return Status.PARTIAL
    if statuses == {Status.GONE} or (fate.plan and not fate.formed):
        return Status.CANCELLED if cancelled else Status.UNAVAILABLE
    return Status.EXPIRED if Status.EXPIRED in statuses else Status.CANCELLED


def wish_for(fate: Fate, part: Part) -> Wish:
    wish = _asked_of_parts(fate)
    hold_s = fate.hold_s if wish is fate.wish else SPLIT_HOLD_S
    plan = Plan(fate.plan, fate.lines) if fate.plan else None
    return Wish(fate.order, part.token, part.place, wish, hold_s, fate.sequence, fate.lot, plan)


def _asked_of_parts(fate: Fate) -> Status:
    if not fate.plan or fate.promoted or fate.wish is Status.CANCELLED:
        return fate.wish
    return Status.CANCELLED if any(part.status in OVER for part in fate.parts) else Status.HELD


def was_never_collectable(fate: Fate) -> bool:
    return fate.wish is Status.HELD or bool(fate.plan and not fate.promoted)


def make_wish(fate: Fate, wish: Status | None, hold_s: float) -> bool:
    """Notes what the shop wants; None extends the hold. False if that changes nothing."""
    status = status_of(fate)
    if status in FINAL or fate.wish is Status.CANCELLED:
        return False
    if status is Status.UNAVAILABLE and wish is not Status.CANCELLED:
        return False
    further = wish is None or WISHES.index(wish) > WISHES.index(fate.wish)
    # A confirmation that met a shortage is worth another try.
    if not further and not (wish is Status.CONFIRMED and status in LIVE):
        return False
    if wish is None and fate.wish is Status.CONFIRMED and status in LIVE:
        wish = Status.RESERVED if status is Status.RESERVED else Status.HELD
    fate.wish, fate.hold_s = wish or fate.wish, hold_s
    fate.sequence += 1
    return True


def part_of(fate: Fate, store: int, report: Reservation) -> Part | None:
    for part in fate.parts:
        if (part.store, part.token, part.place) == (store, report.token, report.place):
            return part
    return None


def take_report(
    fate: Fate, part: Part, report: Reservation, generation: int, skew_s: float
) -> list[News]:
    """Applies a store's word on a part, unless it is older than what is known."""
    version = generation, report.position
    never_kept = part.sequence == 0 and part.status not in LIVE
    if part.status in OVER or version < part.version:
        return []
    if report.status is Status.GONE and not never_kept:
        return []
    asked = _asked_of_parts(fate)
    is_past_held = report.handed or report.status is Status.RESERVED
    if fate.plan and is_past_held and report.sequence > fate.sequence:
        fate.promoted = True  # an old copy of a journal learns it this way
    news = _news_in(fate, part, report)
    part.status, part.version = report.status, version
    if report.lines:  # or else the store has no record, and what we knew still stands
        part.sequence, part.expires_at = report.sequence, report.expires_at + skew_s
        part.short, part.ready = report.short, report.ready
        # It only grows, or a ledger that is read again would tell of each pickup again.
        part.handed = total(part.handed, less(report.handed, part.handed))
    fate.sequence = max(fate.sequence, part.sequence)  # a rebuilt journal learns it this way
    if part.status is Status.RESERVED and fate.wish is Status.HELD:
        fate.wish = Status.RESERVED
    return news + _advance_split(fate, asked)


def impose(fate: Fate, part: Part, status: Status) -> list[News]:
    """Sets a part's status without its store, which has lost its data or is retired."""
    if part.status in OVER or part.status is status:
        return []
    asked = _asked_of_parts(fate)
    part.status = Status.PARTIAL if part.handed and status is Status.CANCELLED else status
    part.handed = part.lines if status is Status.CONFIRMED else part.handed
    news: list[News] = [("unknown", part.store, less(part.lines, part.handed))]
    return news * (status is Status.UNKNOWN) + _advance_split(fate, asked)


def _advance_split(fate: Fate, asked_before: Status) -> list[News]:
    """Whether a split formed can be told from the ledgers alone, so a rebuilt journal agrees."""
    if not fate.plan:
        return []
    news: list[News] = []
    if not fate.formed and all(part.status in LIVE | CLOSED for part in fate.parts):
        fate.formed = True
        news = [
            ("expired", p.store, less(p.lines, p.handed))
            for p in fate.parts
            if _lapsed(fate, p.status)
        ]
    if all(part.status in LIVE and not is_unanswered(fate, part) for part in fate.parts):
        fate.promoted |= fate.wish in (Status.RESERVED, Status.CONFIRMED)
    if _asked_of_parts(fate) is not asked_before:
        fate.sequence += 1
    return news


def _lapsed(fate: Fate, status: Status) -> bool:
    unasked = fate.wish is not Status.CANCELLED
    return status is Status.EXPIRED or (status is Status.PARTIAL and unasked)


def _news_in(fate: Fate, part: Part, report: Reservation) -> list[News]:
    news: dict[EventKind, dict[str, int]] = {}
    by_our_wish = fate.wish is Status.CONFIRMED and report.sequence >= fate.sequence
    if (handed := less(report.handed, part.handed)) and not by_our_wish:
        news["picked_up"] = handed
    if report.short and report.short != part.short:
        news["short"] = report.short
    if report.ready and not part.ready and report.status in LIVE:
        news["ready"] = report.remaining
    # A split that never forms is searched for again, and its order has not expired.
    if _lapsed(fate, report.status) and (fate.formed or not fate.plan):
        news["expired"] = report.remaining
    if report.status is Status.UNKNOWN and part.status is not Status.UNKNOWN:
        news["unknown"] = less(part.lines, part.handed)
    return [(kind, part.store, lines) for kind, lines in news.items()]
