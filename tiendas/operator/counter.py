"""Work at a store's counter: sales, and the orders that wait there."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from tiendas.model.errors import BadInput, ReasonCode
from tiendas.model.handling import clean_text, is_web_page
from tiendas.model.ids import clean_id
from tiendas.model.lines import Typed, check_basket
from tiendas.model.products import renamed
from tiendas.model.records import Stamp
from tiendas.model.short_codes import pickup_code
from tiendas.model.values import CLOSED, Reservation, Status, as_products
from tiendas.operator.chain import Chain
from tiendas.protocol import commands


class Sold(Struct, frozen=True, omit_defaults=True):
    status: commands.SaleStatus
    store: int
    ref: str  # names the sale, for a return
    lines: dict[str, int]
    available: dict[str, int] = {}  # of the products that there were too few of
    replayed: bool = False
    short: list[str] = []  # orders that an override has left short
    unknown: list[str] = []  # names that the catalogue lacks


class Parcel(Struct, frozen=True):
    """A web order as the counter sees it."""

    store: int
    order: str
    status: Status
    channel: str
    code: str
    remaining: dict[str, int]
    handed: dict[str, int]
    short: dict[str, int]
    ready: bool
    expires_at: datetime | None  # None once it is over, or if it waits to be shipped
    replayed: bool = False
    ship: bool = False
    note: str = ""
    link: str = ""
    tracking: str = ""
    repack: bool = False  # it was amended after it had been picked


def sell(chain: Chain, store: int, lines: Typed, by: Stamp, *, override: bool = False) -> Sold:
    """All of the basket or none of it. With `override`, whatever the books say."""
    if override and not by.reason:
        raise BadInput(
            "an override needs a reason, as in --reason 'found on the shelf'",
            ReasonCode.NEEDS_REASON,
        )
    checked = check_basket(lines)
    sale, replayed = chain.write(store, commands.Sell(checked, override), by, commands.Sale)
    return Sold(
        sale.status, store, by.ref, checked, sale.available, replayed, sale.short, sale.unknown
    )


def pickup(
    chain: Chain,
    store: int,
    order: str,
    by: Stamp,
    *,
    only: Typed | None = None,
    channel: str | None = None,
    shown: commands.Shown = None,
) -> Parcel:
    """`order` is an order id or a pickup code. With `only`, the rest stays reserved."""
    some = None if only is None else check_basket(only)
    action = commands.Pickup(clean_id(order), _channel(channel), some)
    return _act(chain, store, action, by, shown)[0]


def ship(
    chain: Chain,
    store: int,
    order: str,
    by: Stamp,
    *,
    tracking: str = "",
    only: Typed | None = None,
    channel: str | None = None,
    shown: commands.Shown = None,
) -> Parcel:
    """Records that a parcel has left. With `only`, the rest waits for another."""
    some, number = None if only is None else check_basket(only), clean_text(tracking, "tracking")
    action = commands.Ship(clean_id(order), _channel(channel), some, number)
    return _act(chain, store, action, by, shown)[0]


def mark_ready(
    chain: Chain,
    store: int,
    order: str,
    by: Stamp,
    *,
    channel: str | None = None,
    shown: commands.Shown = None,
) -> Parcel:
    return _act(chain, store, commands.MarkReady(clean_id(order), _channel(channel)), by, shown)[0]


def put_back(
    chain: Chain, store: int, order: str | None, by: Stamp, *, channel: str | None = None
) -> list[Parcel]:
    """Ticks an order off the put-back list, or with None all of them."""
    name = None if order is None else clean_id(order)
    return _act(chain, store, commands.MarkPutBack(name, _channel(channel)), by)


def parcels(
    chain: Chain,
    store: int,
    which: Literal["open", "to_pick", "to_put_back"] = "open",
    order: str | None = None,
) -> Iterator[Parcel]:
    """Oldest first. `order` narrows it to an order id or a pickup code."""
    question = commands.ReadReservations(which, order=None if order is None else clean_id(order))
    return (parcel_of(chain, store, each) for each in chain.reservations(store, question))


def _act(
    chain: Chain,
    store: int,
    action: commands.CounterAction,
    by: Stamp,
    shown: commands.Shown = None,
) -> list[Parcel]:
    changed, replayed = chain.write(store, action, by, commands.ReservationPage, shown)
    return [parcel_of(chain, store, each, replayed) for each in changed.reservations]


def _channel(channel: str | None) -> str | None:
    return None if channel is None else clean_id(channel, "channel")


def parcel_of(chain: Chain, store: int, it: Reservation, replayed: bool = False) -> Parcel:
    """Its lines go under their products' present ids, whatever the web shop called them."""
    ids = chain.present_ids(store)
    remaining, handed, short = (
        renamed(as_products(each, it.draws), ids) for each in (it.remaining, it.handed, it.short)
    )
    how = it.handling
    until = (
        None
        if it.status in CLOSED or (how.ship and not it.can_expire)
        else datetime.fromtimestamp(int(it.expires_at), UTC)
    )
    names = it.order, it.status, it.channel, pickup_code(*it.key)
    return Parcel(
        *(store, *names, remaining, handed, short, it.ready, until, replayed),
        ship=how.ship,
        note=how.note,
        link=how.link if is_web_page(how.link) else "",  # whoever has orders.key can write one
        tracking=it.tracking,
        repack=it.repack,
    )
