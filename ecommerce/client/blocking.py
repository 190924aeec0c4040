"""The client for programs. Any number of threads may share one, and they then share batches."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import partial
from queue import SimpleQueue
from typing import Self, TypeVar, Unpack

from ecommerce.client import operations
from ecommerce.client.core import Core, Duration, Folder, Options
from ecommerce.client.engine import Listener, unless_failed
from ecommerce.client.operations import (
    EVENTS_A_PAGE,
    FOLLOW_WAIT_S,
    LEVELS_A_PAGE,
    ORDERS_A_PAGE,
    Finding,
    several,
)
from ecommerce.client.stream import Batches, Results, stream
from ecommerce.model import (
    Availability,
    Event,
    EventPage,
    Level,
    LevelPage,
    Order,
    OrderPage,
    Result,
    StoreSummary,
    Terms,
)
from ecommerce.recovery.reconcile import Reconciled
from ecommerce.rules.requests import RunProcedure, StartProcedure, TrackerRequest
from tiendas.model.lines import Typed
from tiendas.model.products import Found, Listing
from tiendas.settings.network import UnknownStore

T = TypeVar("T")


class Client:
    """Each argument defaults to its variable: TIENDAS_CONFIG, TIENDAS_CHANNEL, TIENDAS_JOURNAL.

    A `live` client follows the stores' stock. Any other does so only once `stock` is read.
    """

    def __init__(
        self,
        config: Folder | None = None,
        *,
        channel: str | None = None,
        journal: str | None = None,
        live: bool = True,
    ) -> None:
        self.core = Core(config, channel, journal, live=live)
        self.core.engine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Folder]]:
        """Sent to another process, it arrives as a new client of the same journal."""
        core = self.core
        return partial(type(self), channel=core.channel, journal=core.journal, live=core.live), (
            core.config.folder,
        )

    def close(self) -> None:
        """Calls in flight get a second to finish. Those that do not then raise."""
        self.core.close()

    def place(self, order: Order, **options: Unpack[Options]) -> Result:
        """Safe to repeat: an id that the journal has is never filled again."""
        request, rejected = operations.place(self.core, self._terms(**options), [order])
        return rejected[0] if rejected else self._ask_one(request)

    def hold(self, order: Order, **options: Unpack[Options]) -> Result:
        """Sets the units aside for a checkout. Nobody can collect them until `reserve`."""
        return self.place(order, **operations.for_checkout(options))

    def reserve(
        self,
        order: str,
        hold: Duration | None = None,
        *,
        ship: bool | None = None,
        note: str | None = None,
        link: str | None = None,
        timeout: Duration | None = None,
    ) -> Result:
        """Puts a held order on the pick list, to be collected or shipped. None changes nothing."""
        return self._ask_one(operations.reserve(self.core, order, hold, timeout, ship, note, link))

    def amend(self, order: str, lines: Typed, *, timeout: Duration | None = None) -> Result:
        """Gives an open order these whole new lines, or leaves it as it was: see `amended`."""
        return self._ask_one(operations.amend(self.core, order, lines, timeout))

    def confirm(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Hands over a held or reserved order. It may turn out to have expired."""
        return self._ask_one(operations.confirm(order, timeout))

    def cancel(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Puts the units back. The order may turn out to have been picked up."""
        return self._ask_one(operations.cancel(order, timeout))

    def extend(
        self, order: str, hold: Duration | None = None, *, timeout: Duration | None = None
    ) -> Result:
        """Makes the order wait at least this long from now."""
        return self._ask_one(operations.extend(self.core, order, hold, timeout))

    def status(self, order: str, *, timeout: Duration | None = None) -> Result:
        """An open order is checked with its store. Raises `UnknownOrder` if it was never placed."""
        return self._ask_one(operations.status(order, timeout))

    def availability(self, products: Iterable[str], *, max_age: Duration = 0) -> Availability:
        """By store, under the products' ids as you spelt them.

        With `max_age`, no store is asked if the live stock is as fresh as that.
        """
        return self._ask(operations.availability(products, max_age))

    def stock_page(
        self, after: int = 0, limit: int = LEVELS_A_PAGE, *, wait: Duration = 0
    ) -> LevelPage:
        """The levels that changed after a cursor, or all of them. It can `wait` for a change."""
        return self._ask(operations.stock_page(after, limit, wait))

    def event_page(
        self, after: int = 0, limit: int = EVENTS_A_PAGE, *, wait: Duration = 0
    ) -> EventPage:
        """What has happened at the stores since the cursor `after`, and which were silent."""
        return self._ask(operations.event_page(after, limit, wait))

    def order_page(
        self, after: int = 0, limit: int = ORDERS_A_PAGE, *, status: str | None = None
    ) -> OrderPage:
        """The channel's orders, oldest first, as the journal last heard of them."""
        return self._ask(operations.order_page(after, limit, status))

    def products(self, names: Iterable[str]) -> dict[str, Listing]:
        """What each id, former id or barcode stands for. The unknown are left out."""
        return self._ask(operations.products(names))

    def search(self, words: str, limit: int = operations.MATCHES_A_PAGE) -> Found:
        """The catalogue's best matches, in any letter case, accents and word order."""
        return self._ask(operations.search(words, limit))

    def stores(self) -> list[StoreSummary]:
        """The ring, and whether each store takes orders just now."""
        return self._ask(operations.stores(self.core))

    def reconcile(self, *, without_retired: bool = False, take_over: bool = False) -> Reconciled:
        """Makes the journal and the stores agree again, after either has lost data.

        Only with `take_over` does it take the channel from another journal.
        """
        with operations.reconcile(self.core, without_retired, take_over) as request:
            return self._ask(request)

    def settle(
        self,
        order: str,
        finding: Finding,
        *,
        author: str,
        hold: Duration | None = None,
        store: int | None = None,
        handed: Mapping[str, int] | None = None,
    ) -> Result:
        """Records what a person found out about an `unknown` order, or its part at one `store`.

        `handed` is what the customer collected, if that was only some of it.
        """
        *first, last = operations.settle(self.core, order, finding, author, hold, store, handed)
        for request in first:
            self._ask(request)
        return self._ask_one(last)

    def run(self, procedure: StartProcedure[T]) -> T:
        """Runs a procedure on the engine's thread, which alone may touch the journal."""
        return self._ask(RunProcedure(procedure))

    def _terms(self, **options: Unpack[Options]) -> Terms:
        """Checks an order's options. A store is refused as unknown only once the chain is asked."""
        try:
            return self.core.terms(**options)
        except UnknownStore:
            self._ask(operations.learn_ring())
        return self.core.terms(**options)

    def place_many(self, orders: Iterable[Order], **options: Unpack[Options]) -> Results:
        """One result for each order, as they settle. Nothing is sent until you iterate."""
        return Results.of(self.place_batches(orders, **options))

    def place_batches(self, orders: Iterable[Order], **options: Unpack[Options]) -> Batches:
        """`place_many`, with the results that settle together kept together."""
        bulk = operations.place_many(self.core, self._terms(**options))
        return stream(self.core, bulk, orders)

    def statuses(self, orders: Iterable[str], *, timeout: Duration | None = None) -> Results:
        """One result for each id, as they come. An id that was never placed is `rejected`."""
        bulk = operations.statuses(timeout)
        return Results.of(stream(self.core, bulk, several(orders, "order ids")))

    def events(self, after: int = 0, *, follow: bool = False) -> Iterator[Event]:
        """What has happened at the stores since the cursor `after`; with `follow`, for ever."""
        page = self.event_page(after)
        while True:
            yield from page.events
            if not (page.more or follow):
                return
            page = self.event_page(page.cursor, wait=0 if page.more else FOLLOW_WAIT_S)

    def stock(self, after: int = 0, *, follow: bool = False) -> Generator[Level, None, None]:
        """Every level, or those that changed after a cursor; with `follow`, then each change."""
        for page in self.stock_pages(after, follow=follow):
            yield from page.levels

    def stock_pages(
        self, after: int = 0, *, follow: bool = False
    ) -> Generator[LevelPage, None, None]:
        """`stock` in pages, which also name the silent stores. A page may be empty."""
        page = self.stock_page(after)
        yield page
        while page.more or follow:
            page = self.stock_page(page.cursor, wait=0 if page.more else FOLLOW_WAIT_S)
            yield page

    def _ask_one(self, request: TrackerRequest[list[Result]]) -> Result:
        return self._ask(request)[0]

    def _ask(self, request: TrackerRequest[T]) -> T:
        """Hands a request to the engine's thread, and waits for its answer."""
        inbox: SimpleQueue[object] = SimpleQueue()
        engine, listener = self.core.engine(), Listener(inbox.put)
        try:
            engine.submit(listener, request)
            answer: T = unless_failed(inbox.get())
            return answer
        finally:
            engine.dismiss(listener)
