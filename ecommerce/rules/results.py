"""An order's state, as it is told to a caller."""

from datetime import UTC, datetime

from ecommerce.journal.records import OrderState, Part
from ecommerce.journal.states import status_of
from ecommerce.model import Explanation, Result, Share
from tiendas.model.errors import ReasonCode
from tiendas.model.short_codes import pickup_code
from tiendas.model.values import LIVE, Status, total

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
    stores = tuple([part.store for part in parts])
    if not state.plan and status in (Status.CONFIRMED, Status.OUT_OF_STOCK):
        return Result(state.order, status, stores, *trail, replayed)
    live = [part for part in parts if part.status in LIVE] if status in LIVE else []
    handed = total(*[part.handed for part in parts]) if status is not Status.CONFIRMED else None
    short = total(*[part.short for part in live])
    if status is Status.UNKNOWN:
        why = _DATA_LOST
    elif short and state.wish is Status.CONFIRMED:
        why = _SHORT
    elif live and state.wish is Status.CONFIRMED:
        why = _CONFIRM_AGAIN
    expires_at = min((part.expires_at for part in live), default=None)
    shares = [Share(part.store, part.status, part.lines, _code(part)) for part in parts]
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
    )


def _code(part: Part) -> str | None:
    return pickup_code(part.token, part.place) if part.status is Status.RESERVED else None
