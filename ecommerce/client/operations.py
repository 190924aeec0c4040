"""What a client can do, written once for `Client` and `AsyncClient`.

An operation is a generator. It checks its arguments, yields requests for the engine, and is sent
the answer to each. A client adds only its own way of waiting.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar, Unpack

from ecommerce.client.core import Core, Duration, Options, seconds
from ecommerce.client.engine import Listener, Request
from ecommerce.client.retired import RetiredLedgers
from ecommerce.model import Availability, EventPage, Order, Result, Terms
from ecommerce.recovery import reconcile as recovery
from ecommerce.rules import procedures
from ecommerce.rules.context import StepContext
from ecommerce.rules.intake import Checked, rejection, rejection_as_given
from ecommerce.rules.procedures import Procedure
from ecommerce.rules.store_health import StoreHealth
from ecommerce.rules.tracker import Tracker
from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id, product_key
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.lines import check_basket
from tiendas.model.values import Status

T = TypeVar("T")
Operation = Generator[Request, Any, T]

WISH_TIMEOUT_S = 5.0
STATUS_TIMEOUT_S = 2.0
ORDERS_AHEAD = 40_000
ONE_BY_ONE_AHEAD = 4_000  # for work that the journal records order by order
EVENTS_A_PAGE = 1_000
EVENT_POLL_S = 0.25
MAX_CURSOR = 2**62


class Bulk(NamedTuple, Generic[T]):
    """An operation on any number of items, with one result for each."""

    prepare: Callable[[T], tuple[Request, list[Result]]]  # for a chunk; and its rejected items
    ahead: int  # how many may be taken from the caller's iterable and not yet answered


def place(core: Core, order: Order, **options: Unpack[Options]) -> Operation[Result]:
    """Safe to repeat: an id that the journal has is never filled again."""
    request, rejected = _placing(core.terms(**options), _check(core, (order,)))
    return (rejected or (yield request))[0]


def hold(core: Core, order: Order, **options: Unpack[Options]) -> Operation[Result]:
    """Sets the units aside for a checkout. Nobody can collect them until `reserve`."""
    return place(core, order, **(options | {"pickup": "checkout"}))


def reserve(
    core: Core, order: str, hold: Duration | None = None, *, timeout: Duration | None = None
) -> Operation[Result]:
    """Makes a held order collectable."""
    return _wish(order, Status.RESERVED, _hold_s(core, hold), timeout)


def confirm(core: Core, order: str, *, timeout: Duration | None = None) -> Operation[Result]:
    """Hands over a held or reserved order. It may turn out to have expired."""
    return _wish(order, Status.CONFIRMED, 0, timeout)


def cancel(core: Core, order: str, *, timeout: Duration | None = None) -> Operation[Result]:
    """Puts the units back. The order may turn out to have been picked up."""
    return _wish(order, Status.CANCELLED, 0, timeout)


def extend(
    core: Core, order: str, hold: Duration | None = None, *, timeout: Duration | None = None
) -> Operation[Result]:
    """Makes the order wait at least this long from now."""
    return _wish(order, None, _hold_s(core, hold), timeout)


def status(core: Core, order: str, *, timeout: Duration | None = None) -> Operation[Result]:
    """An open order is checked with its store. Raises `UnknownOrder` if it was never placed."""
    ids, timeout_s = [clean_id(order)], _timeout_s(timeout, STATUS_TIMEOUT_S)
    results: list[Result] = yield lambda tracker, me: tracker.sync.look_up(me, ids, timeout_s)
    return results[0]


def availability(core: Core, products: Iterable[str]) -> Operation[Availability]:
    """By store, under the products' ids as you spelt them."""
    keys = {product: product_key(product) for product in several(products, "products")}
    if len(keys) > MAX_ORDER_LINES:
        raise BadInput(f"ask for at most {MAX_ORDER_LINES:,} products at a time")
    found = yield from run(
        core, partial(procedures.read_availability, products=list(keys.values()))
    )
    stores = {
        store: {product: units[key] for product, key in keys.items()}
        for store, units in found.stores.items()
    }
    return Availability(stores, found.silent, found.at)


def event_page(core: Core, after: int = 0, limit: int = EVENTS_A_PAGE) -> Operation[EventPage]:
    """What has happened at the stores since the cursor `after`, and which stores were silent."""
    if not (isinstance(after, int) and 0 <= after <= MAX_CURSOR):
        raise BadInput("`after` must be the cursor of an event, or 0 for the start")
    if not (isinstance(limit, int) and 1 <= limit <= EVENTS_A_PAGE):
        raise BadInput(f"a page has from 1 to {EVENTS_A_PAGE:,} events")

    def read(context: StepContext, health: StoreHealth) -> Procedure[EventPage]:
        events, silent = context.journal.events(after, limit), tuple[int, ...]()
        if len(events) < limit:
            silent = yield from procedures.read_news(context, health)
            events = context.journal.events(after, limit)
        return EventPage(
            events, events[-1].cursor if events else after, len(events) == limit, silent
        )

    return run(core, read)


def reconcile(core: Core, *, without_retired: bool = False) -> Operation[recovery.Reconciled]:
    """Makes the journal and the stores agree again, after either has lost data."""
    with RetiredLedgers(core.config, core.channel, may_be_missing=without_retired) as retired:
        return (yield from run(core, partial(recovery.reconcile, retired=retired)))


def settle(
    core: Core,
    order: str,
    finding: Literal["confirmed", "reserved", "cancelled"],
    *,
    author: str,
    hold: Duration | None = None,
    store: int | None = None,
    handed: Mapping[str, int] | None = None,
) -> Operation[Result]:
    """Records what a person found out about an `unknown` order, or its part at one `store`.

    `handed` is what the customer collected, if that was only some of it.
    """
    if finding not in (Status.CONFIRMED, Status.RESERVED, Status.CANCELLED):
        raise BadInput("an order is settled as confirmed, reserved or cancelled")
    lines = check_basket(handed) if handed else {}
    said = Status(finding), clean_id(author, "author"), _hold_s(core, hold), store, lines
    found = clean_id(order), recovery.Settlement(*said)
    yield from status(core, order)  # the journal may not have heard yet that it is unknown
    yield from run(core, lambda context, health: recovery.settle(context, health, *found))
    return (yield from status(core, order))


def run(core: Core, procedure: Callable[[StepContext, StoreHealth], Procedure[T]]) -> Operation[T]:
    """Runs an procedure on the engine's thread, which alone may touch the journal."""
    value: T = yield lambda tracker, me: tracker.run(me, procedure)
    return value


def placing(core: Core, options: Options) -> Bulk[Sequence[Order]]:
    prepare, ahead = placing_checked(core, options)
    return Bulk(lambda orders: prepare(_check(core, orders)), ahead)


def placing_checked(core: Core, options: Options) -> Bulk[Checked]:
    terms = core.terms(**options)
    ahead = ORDERS_AHEAD if terms.wish is Status.CONFIRMED else ONE_BY_ONE_AHEAD
    return Bulk(partial(_placing, terms), ahead)


def looking_up(core: Core, timeout: Duration | None) -> Bulk[Sequence[str]]:
    timeout_s = _timeout_s(timeout, STATUS_TIMEOUT_S)
    unknown = f"channel {core.channel!r} has no such order"

    def prepare(given: Sequence[str]) -> tuple[Request, list[Result]]:
        ids, rejected = [], []
        for order in given:
            try:
                ids.append(clean_id(order))
            except BadInput as error:
                rejected.append(rejection_as_given(order, error))

        def request(tracker: Tracker, me: Listener) -> None:
            known = tracker.context.journal.states(ids)
            if missing := [rejection(order, unknown) for order in ids if order not in known]:
                tracker.context.tell([me] * len(missing), missing)
            tracker.sync.look_up(me, [order for order in ids if order in known], timeout_s)

        return request, rejected

    return Bulk(prepare, ONE_BY_ONE_AHEAD)


def several(items: T, what: str) -> T:
    """Text is iterable too, and would be taken letter by letter."""
    if isinstance(items, str | bytes):
        raise TypeError(f"give a list of {what}, not one text")
    return items


def _check(core: Core, orders: Sequence[Order]) -> Checked:
    return core.intake.check(orders, core.config.network.max_quantity)


def _placing(terms: Terms, orders: Checked) -> tuple[Request, list[Result]]:
    return lambda tracker, me: tracker.place(me, orders.ids, orders.baskets, terms), orders.rejected


def _wish(
    order: str, wish: Status | None, hold_s: float, timeout: Duration | None
) -> Operation[Result]:
    """With no wish, it extends the hold."""
    wanted = [clean_id(order)], wish, hold_s, _timeout_s(timeout, WISH_TIMEOUT_S)
    results: list[Result] = yield lambda tracker, me: tracker.sync.wish(me, *wanted)
    return results[0]


def _hold_s(core: Core, hold: Duration | None) -> float:
    return seconds(core.config.network.hold if hold is None else hold, "hold")


def _timeout_s(timeout: Duration | None, usual_s: float) -> float:
    return usual_s if timeout is None else seconds(timeout, "timeout")
