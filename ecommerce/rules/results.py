"""An order's state, as it is told to a caller."""

from datetime import UTC, datetime

from msgspec.structs import replace

from ecommerce.journal.records import OrderState, Part
from ecommerce.journal.states import status_of
from ecommerce.model import Explanation, Result, Share
from tiendas.model.errors import ReasonCode
from tiendas.model.lines import in_words
from tiendas.model.short_codes import pickup_code
from tiendas.model.values import LIVE, Status, less, total

Trail = tuple[tuple[int, ...], tuple[int, ...]]  # the stores visited, and those skipped
NO_TRAIL: Trail = ((), ())

_LAPSED = Explanation("the store's offer lapsed", ReasonCode.OFFER_LAPSED)
_DATA_LOST = Explanation(
    "a store lost its data: find out what happened, then run `ecommerce settle`",
    ReasonCode.DATA_LOST,
)
_SHORT = Explanation("not confirmed: the store is short of some units", ReasonCode.SHORT)
_CONFIRM_AGAIN = Explanation(
    "not confirmed: the store could not hand it over at the time, so confirm it again",
    ReasonCode.CONFIRM_AGAIN,
)


def result_of(
    state: OrderState, trail: Trail, *, replayed: bool, why: Explanation | None = None
) -> Result:
    status = status_of(state)
    parts = [part for part in state.parts if part.status is not Status.GONE]
    if status is Status.UNAVAILABLE:
        stored = Explanation(state.reason, state.reason_code) if state.reason else _LAPSED
        parts, why = [], why or stored
    elif status is Status.OUT_OF_STOCK and state.reason:
        why = Explanation(state.reason, state.reason_code)
    stores = tuple([part.store for part in parts])
    ship, is_amended = state.handling.ship, any(part.amendment for part in parts)
    if status in (Status.CONFIRMED, Status.OUT_OF_STOCK) and not (
        state.plan or ship or is_amended or why
    ):
        return Result(state.order, status, stores, *trail, replayed)
    live = [part for part in parts if part.status in LIVE] if status in LIVE else []
    handed = total(*[part.handed for part in parts]) if status is not Status.CONFIRMED else None
    short = total(*[part.short for part in live])
    if live and state.promoted:  # a part can then be gone only with its store's disk and a journal
        short = total(short, *[part.lines for part in state.parts if part.status is Status.GONE])
    if status is Status.UNKNOWN:
        why = _DATA_LOST
    elif short and state.wish is Status.CONFIRMED:
        why = _SHORT
    elif live and state.wish is Status.CONFIRMED:
        why = _CONFIRM_AGAIN
    timed = [part for part in live if state.handling.lets_expire(part.status)]
    expires_at = min((part.expires_at for part in timed), default=None)
    shares = [Share(it.store, it.status, it.lines, _code(it), it.tracking or None) for it in parts]
    return Result(
        *(state.order, status, stores, *trail, replayed),
        reason=why.text if why else None,
        reason_code=why.code if why else None,
        code=_code(live[0]) if live and not state.plan else None,
        expires_at=datetime.fromtimestamp(int(expires_at), UTC) if expires_at else None,
        ready=bool(live) and all(part.ready for part in live),
        handed=handed or None,
        short=short or None,
        parts=tuple(shares) if state.plan else (),
        ship=ship,
        tracking=shares[0].tracking if shares and not state.plan else None,
        lines=state.lines if is_amended else None,
    )


def amendment_result(result: Result, state: OrderState, lines: dict[str, int]) -> Result:
    """Adds whether the order now has these lines, and if not, why."""
    if result.status in (Status.PENDING, Status.UNKNOWN):
        return result
    is_filled = result.status in LIVE or result.status is Status.CONFIRMED
    if lines == state.lines and (is_filled or result.lines):
        return replace(result, lines=lines, amended=True)
    why, code = _why_not_amended(result, state, lines)
    reason = f"not amended: {why}"
    return replace(result, lines=state.lines, amended=False, reason=reason, reason_code=code)


def _why_not_amended(result: Result, state: OrderState, lines: dict[str, int]) -> Explanation:
    if result.status not in LIVE:
        return Explanation("only a held or reserved order can be", ReasonCode.NOT_OPEN)
    if state.plan:
        return Explanation(
            "it is split among stores, so place what it lacks as another order",
            ReasonCode.SPLIT_ORDER,
        )
    if result.handed and less(result.handed, lines):
        return Explanation(
            f"{in_words(result.handed)} has been handed over, and must stay in its lines",
            ReasonCode.ALREADY_HANDED,
        )
    if state.new_lines != lines or not (more := less(lines, state.lines)):
        return Explanation("a later amendment took its place", ReasonCode.AMENDED_SINCE)
    return Explanation(
        f"store {result.stores[0]} cannot add {in_words(more)}", ReasonCode.TOO_FEW_TO_ADD
    )


def _code(part: Part) -> str | None:
    return pickup_code(part.token, part.place) if part.status is Status.RESERVED else None
