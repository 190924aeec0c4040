"""Checks the arguments of a client's method, and turns them into a request for the tracker.

It serves both `Client` and `AsyncClient`, which add only their own way of waiting. A new method
takes a function here and a line in each. If it is more than a procedure, it also takes a request
in rules/requests.py, and a case in the tracker.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ecommerce.client.core import NO_HOLD_TO_SHIP, Core, Duration, Options, seconds
from ecommerce.client.retired import RetiredLedgers
from ecommerce.model import (
    Change,
    EventPage,
    Order,
    OrderPage,
    Result,
    StoreSummary,
    Terms,
)
from ecommerce.recovery import reconcile as recovery
from ecommerce.rules import order_list, procedures, product_lookup
from ecommerce.rules.intake import Checked, rejection_as_given
from ecommerce.rules.requests import (
    AmendOrder,
    AwaitEvents,
    ChangeOrders,
    LookUpOrders,
    PlaceOrders,
    ReadAvailability,
    ReadView,
    RunProcedure,
    TrackerRequest,
)
from tiendas.model.errors import BadInput
from tiendas.model.handling import clean_link, clean_text
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.lines import Typed, check_basket
from tiendas.model.products import Found, Listing
from tiendas.model.values import Status
from tiendas.protocol.products import PAGE_LISTINGS

T = TypeVar("T")
Finding = Literal["confirmed", "reserved", "cancelled"]
Prepared = tuple[TrackerRequest[list[Result]], list[Result]]  # for the valid items; and the rest

WISH_TIMEOUT_S = 5.0
STATUS_TIMEOUT_S = 2.0
ORDERS_AHEAD = 100_000  # more than the longest ring's window, so that whole batches wait
ONE_BY_ONE_AHEAD = 4_000  # for work that the journal records order by order
EVENTS_A_PAGE = 1_000
ORDERS_A_PAGE = 1_000
MATCHES_A_PAGE = 50
LEVELS_A_PAGE = 10_000
FOLLOW_WAIT_S = 5.0
MAX_CURSOR = 2**62


class Bulk(NamedTuple, Generic[T]):
    """An operation on any number of items, with one result for each."""

    prepare: Callable[[T], Prepared]  # a chunk of them
    ahead: int  # how many may be taken from the caller's iterable and not yet answered


def place(core: Core, terms: Terms, orders: Sequence[Order]) -> Prepared:
    return place_checked(terms, core.intake.check(orders))


def place_checked(terms: Terms, orders: Checked) -> Prepared:
    return PlaceOrders(orders.ids, orders.baskets, terms), orders.rejected


def place_many(core: Core, terms: Terms) -> Bulk[Sequence[Order]]:
    return Bulk(partial(place, core, terms), orders_ahead(terms))


def orders_ahead(terms: Terms) -> int:
    return ORDERS_AHEAD if terms.wish is Status.CONFIRMED else ONE_BY_ONE_AHEAD


def for_checkout(options: Options) -> Options:
    return options | {"pickup": "checkout"}


def reserve(
    core: Core,
    order: str,
    hold: Duration | None,
    timeout: Duration | None,
    ship: bool | None,
    note: str | None,
    link: str | None,
) -> ChangeOrders:
    if ship and hold is not None:
        raise BadInput(NO_HOLD_TO_SHIP)
    handling: dict[str, bool | str] = {} if ship is None else {"ship": bool(ship)}
    if note is not None:
        handling["note"] = clean_text(note, "note")
    if link is not None:
        handling["link"] = clean_link(link)
    return _change(order, Change(Status.RESERVED, _hold_s(core, hold), handling), timeout)


def amend(core: Core, order: str, lines: Typed, timeout: Duration | None) -> AmendOrder:
    if not lines:
        raise BadInput("give the order's whole new lines; to drop them all, cancel it")
    basket = check_basket(lines)
    return AmendOrder(clean_id(order), basket, _timeout_s(timeout, WISH_TIMEOUT_S))


def confirm(order: str, timeout: Duration | None) -> ChangeOrders:
    return _change(order, Change(Status.CONFIRMED), timeout)


def cancel(order: str, timeout: Duration | None) -> ChangeOrders:
    return _change(order, Change(Status.CANCELLED), timeout)


def extend(core: Core, order: str, hold: Duration | None, timeout: Duration | None) -> ChangeOrders:
    return _change(order, Change(None, _hold_s(core, hold)), timeout)


def status(order: str, timeout: Duration | None) -> LookUpOrders:
    return LookUpOrders([clean_id(order)], _timeout_s(timeout, STATUS_TIMEOUT_S))


def statuses(timeout: Duration | None) -> Bulk[Sequence[str]]:
    return Bulk(partial(_look_up, _timeout_s(timeout, STATUS_TIMEOUT_S)), ONE_BY_ONE_AHEAD)


def availability(products: Iterable[str], max_age: Duration) -> ReadAvailability:
    return ReadAvailability(_keys(products), seconds(max_age, "max_age") if max_age else 0)


def products(names: Iterable[str]) -> RunProcedure[dict[str, Listing]]:
    return RunProcedure(partial(product_lookup.look_up, keys=_keys(names)))


def search(words: str, limit: int) -> RunProcedure[Found]:
    _check_page(0, limit, PAGE_LISTINGS, "products")
    return RunProcedure(
        partial(product_lookup.search, words=clean_text(words, "search"), most=limit)
    )


def stock_page(after: int, limit: int, wait: Duration) -> ReadView:
    _check_page(after, limit, LEVELS_A_PAGE, "levels")
    return ReadView(after, limit, seconds(wait, "wait") if wait else 0)


def event_page(after: int, limit: int, wait: Duration) -> TrackerRequest[EventPage]:
    _check_page(after, limit, EVENTS_A_PAGE, "events")
    if wait:
        return AwaitEvents(after, limit, seconds(wait, "wait"))
    return RunProcedure(partial(procedures.read_events, after=after, limit=limit))


def order_page(after: int, limit: int, status: str | None) -> RunProcedure[OrderPage]:
    _check_page(after, limit, ORDERS_A_PAGE, "orders")
    if status not in (None, *Status):
        raise BadInput(f"the status must be one of {', '.join(Status)}")
    wanted = None if status is None else Status(status)
    return RunProcedure(partial(order_list.read_orders, after=after, limit=limit, status=wanted))


def learn_ring() -> RunProcedure[None]:
    return RunProcedure(procedures.learn_ring)


def stores(core: Core) -> RunProcedure[list[StoreSummary]]:
    return RunProcedure(partial(procedures.read_stores, names=core.config.network.names))


@contextmanager
def reconcile(
    core: Core, without_retired: bool, take_over: bool
) -> Iterator[RunProcedure[recovery.Reconciled]]:
    """The retired stores' ledgers stay open until the request has been answered."""
    with RetiredLedgers(core.config, core.channel, may_be_missing=without_retired) as retired:
        yield RunProcedure(partial(recovery.reconcile, retired=retired, take_over=take_over))


def settle(
    core: Core,
    order: str,
    finding: Finding,
    author: str,
    hold: Duration | None,
    store: int | None,
    handed: Mapping[str, int] | None,
) -> list[TrackerRequest[Any]]:
    """Requests to be made in turn. The last one's answer is the order's result."""
    if finding not in (Status.CONFIRMED, Status.RESERVED, Status.CANCELLED):
        raise BadInput("an order is settled as confirmed, reserved or cancelled")
    lines = check_basket(handed) if handed else {}
    author, hold_s = clean_id(author, "author"), _hold_s(core, hold)
    found = recovery.Settlement(Status(finding), author, hold_s, store, lines)
    record = RunProcedure(partial(recovery.settle, order=clean_id(order), finding=found))
    # It is looked up first too, as the journal may not have heard yet that it is unknown.
    return [status(order, None), record, status(order, None)]


def several(items: T, what: str) -> T:
    """Text is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes):
        raise TypeError(f"give a list of {what}, not one text")
    return items


def _keys(products: Iterable[str]) -> dict[str, str]:
    keys = {product: product_key(product) for product in several(products, "products")}
    if len(keys) > MAX_ORDER_LINES:
        raise BadInput(f"ask for at most {MAX_ORDER_LINES:,} products at a time")
    return keys


def _check_page(after: int, limit: int, most: int, what: str) -> None:
    if not (isinstance(after, int) and 0 <= after <= MAX_CURSOR):
        raise BadInput(f"`after` must be a cursor of the {what}, or 0 for the start")
    if not (isinstance(limit, int) and 1 <= limit <= most):
        raise BadInput(f"a page has from 1 to {most:,} {what}")


def _change(order: str, change: Change, timeout: Duration | None) -> ChangeOrders:
    return ChangeOrders([clean_id(order)], change, _timeout_s(timeout, WISH_TIMEOUT_S))


def _look_up(timeout_s: float, orders: Sequence[str]) -> Prepared:
    ids, rejected = [], []
    for order in orders:
        try:
            ids.append(clean_id(order))
        except BadInput as error:
            rejected.append(rejection_as_given(order, error))
    return LookUpOrders(ids, timeout_s, reject_unknown=True), rejected


def _hold_s(core: Core, hold: Duration | None) -> float:
    return seconds(core.config.network.hold if hold is None else hold, "hold")


def _timeout_s(timeout: Duration | None, usual_s: float) -> float:
    return usual_s if timeout is None else seconds(timeout, "timeout")
