"""What a caller of the client gives and gets."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from tiendas.model.errors import ReasonCode, Refused
from tiendas.model.values import PLAIN_PICKUP, Handling, Status

UNFINISHED = frozenset({Status.UNAVAILABLE, Status.PENDING, Status.UNKNOWN})
OTHER_LINES = "this order id was placed before with other lines"


class UnknownOrder(Refused):
    """The channel's journal has no order of that id."""

    code = ReasonCode.UNKNOWN_ORDER


class Explanation(NamedTuple):
    """A result's `reason` and its `reason_code`."""

    text: str
    code: ReasonCode


class Order(Struct, frozen=True, gc=False):
    """The id makes a repeat harmless. `lines` gives the units of each product."""

    id: str
    lines: Mapping[str, int]


class Share(Struct, frozen=True, gc=False, omit_defaults=True):
    """One store's part of a split order."""

    store: int
    status: Status
    lines: dict[str, int]
    code: str | None = None
    tracking: str | None = None


class Result(Struct, frozen=True, gc=False, omit_defaults=True):
    order: str
    status: Status
    stores: tuple[int, ...]
    visited: tuple[int, ...]
    skipped: tuple[int, ...]
    replayed: bool = False  # the order had been placed before
    reason: str | None = None
    reason_code: ReasonCode | None = None  # for a program to test: `reason` may be reworded
    code: str | None = None  # for the customer to show at the counter
    expires_at: datetime | None = None
    ready: bool = False  # the staff have picked it
    handed: dict[str, int] | None = None  # when only some units have been handed over
    short: dict[str, int] | None = None  # promised units that the store no longer has
    parts: tuple[Share, ...] = ()
    ship: bool = False  # it is posted, not collected
    tracking: str | None = None  # of its latest parcel
    lines: dict[str, int] | None = None  # as they stand, once it was or was to be amended
    amended: bool | None = None  # the answer to `amend`; None while the order is unfinished


EventKind = Literal["picked_up", "shipped", "expired", "short", "ready", "unknown"]


class Event(Struct, frozen=True, gc=False, omit_defaults=True):
    """Something that happened to an order at a store, without the ecommerce asking for it."""

    cursor: int  # pass it as `after` to resume
    kind: EventKind
    order: str
    status: Status  # the whole order's, afterwards
    store: int
    lines: dict[str, int]  # the units concerned
    at: datetime  # when the ecommerce learnt of it
    tracking: str | None = None  # with `shipped`; blank if the staff gave none


class EventPage(Struct, frozen=True, gc=False):
    """Events in the order of their cursors."""

    events: list[Event]
    cursor: int  # pass it as `after` for the next page
    more: bool  # the page is full, so ask again at once
    silent: tuple[int, ...]  # these did not answer; their events will come under later cursors


class Availability(Struct, frozen=True, gc=False):
    """What the web could take just then. It is a glance, and promises nothing."""

    stores: dict[int, dict[str, int]]
    silent: tuple[int, ...]  # these did not answer, which is not the same as having none
    at: datetime


class Level(Struct, frozen=True, gc=False, omit_defaults=True):
    """The units of a product that the web may take at a store. Safety stock is left out."""

    store: int
    product: str
    available: int
    cursor: int  # pass it as `after` to resume
    former_ids: tuple[str, ...] = ()  # for a storefront that still knows it by one


class LevelPage(Struct, frozen=True, gc=False):
    """Levels in the order of their last change. Each comes once, however often it changed."""

    levels: list[Level]
    cursor: int  # pass it as `after` for the next page
    more: bool  # ask again at once
    silent: tuple[int, ...]  # their levels are as last heard, or missing if they never answered
    from_start: bool  # `after` was 0, or of another process, so every level follows


StoreCondition = Literal["open", "paused", "closed", "silent"]


class StoreSummary(Struct, frozen=True, gc=False, omit_defaults=True):
    """A store of the ring, and whether it takes web orders."""

    store: int
    name: str
    state: StoreCondition
    reason: str | None = None  # why it is closed


class OrderPage(Struct, frozen=True, gc=False):
    """Orders as the journal last heard of them, in the order in which they were decided."""

    orders: list[Result]
    cursor: int  # pass it as `after` for the next page
    more: bool  # ask again at once


class Terms(Struct, frozen=True):
    """How orders are to be placed. Orders on the same terms share a batch."""

    wish: Status = Status.CONFIRMED
    hold_s: float = 0.0
    stores: tuple[int, ...] = ()  # only these, in this order
    split: bool = False
    entry: int | None = None
    timeout_s: float = 30.0
    simulated: bool = False  # play a customer who comes for the pickup, perhaps too late
    handling: Handling = PLAIN_PICKUP
    nearest: tuple[int, ...] = ()  # every store, the one nearest to the customer first


class Change(Struct, frozen=True):
    """What a shop wants of an order that has been placed."""

    wish: Status | None  # None keeps the status, and extends the hold
    hold_s: float = 0.0
    handling: dict[str, bool | str] = {}  # those fields of its `Handling` that are to change
