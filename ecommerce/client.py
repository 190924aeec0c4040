"""The client for programs. Any number of threads may share one, and they then share batches."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from queue import SimpleQueue
from typing import Any, Literal, Self, TypeVar, Unpack

from ecommerce.core import DEFAULT_CHANNEL, Core, Duration, Options, seconds
from ecommerce.engine import Listener
from ecommerce.model import Availability, Event, Order, Result
from ecommerce.rules import errands, reconcile
from ecommerce.rules.desk import Desk
from ecommerce.rules.errands import Errand
from ecommerce.rules.reconcile import Reconciled
from ecommerce.rules.roster import Roster
from ecommerce.rules.tracker import Call
from ecommerce.stream import Stream, unless_failed
from tiendas.errors import BadInput
from tiendas.limits import MAX_ORDER_LINES
from tiendas.names import clean_id, product_key
from tiendas.protocol.values import Status

T = TypeVar("T")

ORDERS_AHEAD = 40_000  # taken from the caller's iterable and not yet answered
ONE_BY_ONE_AHEAD = 4_000  # the same, for work that the journal records order by order
EVENTS_A_PAGE = 1_000
EVENT_POLL_S = 0.25


class Client:
    def __init__(
        self, config: str | os.PathLike[str] | None = None, *, channel: str = DEFAULT_CHANNEL
    ) -> None:
        self.core = Core(config, channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.core.close()

    def place(self, order: Order, **options: Unpack[Options]) -> Result:
        """Safe to repeat: an id that the journal has is never filled again."""
        (result,) = self.place_many([order], **options)
        return result

    def place_many(self, orders: Iterable[Order], **options: Unpack[Options]) -> Iterator[Result]:
        """One result for each order, as they settle. Nothing is sent until you iterate."""
        return chain.from_iterable(self.place_batches(orders, **options))

    def place_batches(
        self, orders: Iterable[Order], **options: Unpack[Options]
    ) -> Iterator[list[Result]]:
        """`place_many`, with the results that settle together kept together."""
        terms = self.core.terms(**options)
        ahead = ORDERS_AHEAD if terms.wish is Status.CONFIRMED else ONE_BY_ONE_AHEAD
        return Stream(self.core.engine, partial(self.core.placing, terms=terms), ahead).run(orders)

    def hold(self, order: Order, **options: Unpack[Options]) -> Result:
        """Sets the units aside for a checkout. Nobody can collect them until `reserve`."""
        return self.place(order, **(options | {"pickup": "checkout"}))

    def reserve(
        self, order: str, hold: Duration | None = None, *, timeout: Duration | None = None
    ) -> Result:
        """Makes a held order collectable."""
        return self._wish(order, Status.RESERVED, hold, timeout)

    def confirm(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Hands over a held or reserved order. It may turn out to have expired."""
        return self._wish(order, Status.CONFIRMED, None, timeout)

    def cancel(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Puts the units back. The order may turn out to have been picked up."""
        return self._wish(order, Status.CANCELLED, None, timeout)

    def extend(self, order: str, hold: Duration, *, timeout: Duration | None = None) -> Result:
        """Makes the order wait at least this long from now."""
        return self._wish(order, None, hold, timeout)

    def status(self, order: str, *, timeout: Duration | None = None) -> Result:
        (result,) = self.statuses([order], timeout=timeout)
        return result

    def statuses(
        self, orders: Iterable[str], *, timeout: Duration | None = None
    ) -> Iterator[Result]:
        """Open orders are checked with their stores."""

        def look_up(listener: Listener, ids: Sequence[str]) -> tuple[Call, list[Result]]:
            return self.core.looking_up(listener, ids, timeout), []

        return chain.from_iterable(Stream(self.core.engine, look_up, ONE_BY_ONE_AHEAD).run(orders))

    def availability(self, products: Iterable[str]) -> Availability:
        """By store, under the products' ids as you spelt them."""
        keys = {product: product_key(product) for product in products}
        if len(keys) > MAX_ORDER_LINES:
            raise BadInput(f"ask for at most {MAX_ORDER_LINES:,} products at a time")
        found = self.run(partial(errands.read_availability, products=list(keys.values())))
        stores = {
            store: {product: units[key] for product, key in keys.items()}
            for store, units in found.stores.items()
        }
        return Availability(stores, found.silent, found.at)

    def events(self, after: int = 0, *, follow: bool = False) -> Iterator[Event]:
        """What has happened at the stores since the cursor `after`; with `follow`, for ever."""
        while True:
            page = self.run(partial(errands.read_events, after=after, most=EVENTS_A_PAGE))
            yield from page
            after = page[-1].cursor if page else after
            if len(page) < EVENTS_A_PAGE:
                if not follow:
                    return
                time.sleep(EVENT_POLL_S)

    def reconcile(self) -> Reconciled:
        """Makes the journal and the stores agree again, after either has lost data."""
        return self.run(reconcile.reconcile)

    def settle(
        self,
        order: str,
        status: Literal["confirmed", "reserved", "cancelled"],
        *,
        author: str,
        hold: Duration | None = None,
    ) -> Result:
        """Records what a person found out about an `unknown` order."""
        if status not in (Status.CONFIRMED, Status.RESERVED, Status.CANCELLED):
            raise BadInput("an order is settled as confirmed, reserved or cancelled")
        order, author = clean_id(order), clean_id(author, "author")
        hold_s = seconds(hold or self.core.config.network.hold, "hold")
        self.status(order)  # the journal may not have heard yet that it is unknown
        found = {"order": order, "status": Status(status), "hold_s": hold_s, "author": author}
        self.run(partial(reconcile.settle, **found))  # type: ignore[arg-type]
        return self.status(order)

    def run(self, errand: Callable[[Desk, Roster], Errand[T]]) -> T:
        """Runs an errand on the engine's thread, which alone may touch the journal."""
        value: T = self._call(partial(self.core.running, errand=errand))
        return value

    def _wish(
        self, order: str, wish: Status | None, hold: Duration | None, timeout: Duration | None
    ) -> Result:
        results: list[Result] = self._call(
            lambda listener: self.core.wishing(listener, [order], wish, hold, timeout)
        )
        return results[0]

    def _call(self, make_call: Callable[[Listener], Call]) -> Any:
        inbox: SimpleQueue[object] = SimpleQueue()
        engine, listener = self.core.engine, Listener(inbox.put)
        try:
            engine.submit(listener, make_call(listener))
            return unless_failed(inbox.get())
        finally:
            engine.dismiss(listener)
