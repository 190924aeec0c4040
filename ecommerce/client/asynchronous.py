"""The client for asyncio. Any number of tasks may share one, and they then share batches."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from itertools import islice
from typing import Self, TypeVar, Unpack

from ecommerce.client import operations
from ecommerce.client.core import Core, Duration, Folder, Options
from ecommerce.client.engine import Engine, Listener, unless_failed
from ecommerce.client.mailbox import LoneOrders, Mailbox, resolve, when_quiet
from ecommerce.client.operations import (
    EVENTS_A_PAGE,
    FOLLOW_WAIT_S,
    LEVELS_A_PAGE,
    ORDERS_A_PAGE,
    Bulk,
    Finding,
    several,
)
from ecommerce.client.stream import CHUNK, Coalescer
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
from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id
from tiendas.model.lines import Typed
from tiendas.model.products import Found, Listing
from tiendas.settings.network import UnknownStore

T = TypeVar("T")
Items = Iterable[T] | AsyncIterable[T]


class AsyncClient:
    """`Client`, to be awaited. A call that is cancelled may still be carried out."""

    def __init__(
        self,
        config: Folder | None = None,
        *,
        channel: str | None = None,
        journal: str | None = None,
        live: bool = True,
    ) -> None:
        self.core = Core(config, channel, journal, live=live)
        self._last_mailbox: Mailbox | None = None

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Calls in flight get a second to finish. Those that do not then raise."""
        await asyncio.to_thread(self.core.close)

    async def place(self, order: Order, **options: Unpack[Options]) -> Result:
        """Safe to repeat: an id that the journal has is never filled again."""
        core, mailbox = self.core, self._mailbox()
        try:
            terms = core.terms(**options)
        except UnknownStore:
            terms = await self._terms_on_learnt_ring(options)
        engine = core.running_engine or await self._start()
        group = mailbox.open_groups.get(terms)
        try:
            order_id = clean_id(order.id)
        except (AttributeError, BadInput):
            order_id = None
        if order_id is None or (group and order_id in group.answers):  # a group answers by id
            request, rejected = operations.place(core, terms, [order])
            return rejected[0] if rejected else await self._ask_one(request)
        group = group or LoneOrders(mailbox, terms, engine, operations.place_many(core, terms))
        result: Result = unless_failed(await group.join(order, order_id))
        return result

    async def hold(self, order: Order, **options: Unpack[Options]) -> Result:
        """Sets the units aside for a checkout. Nobody can collect them until `reserve`."""
        return await self.place(order, **operations.for_checkout(options))

    async def reserve(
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
        return await self._ask_one(
            operations.reserve(self.core, order, hold, timeout, ship, note, link)
        )

    async def amend(self, order: str, lines: Typed, *, timeout: Duration | None = None) -> Result:
        """Gives an open order these whole new lines, or leaves it as it was: see `amended`."""
        return await self._ask_one(operations.amend(self.core, order, lines, timeout))

    async def confirm(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Hands over a held or reserved order. It may turn out to have expired."""
        return await self._ask_one(operations.confirm(order, timeout))

    async def cancel(self, order: str, *, timeout: Duration | None = None) -> Result:
        """Puts the units back. The order may turn out to have been picked up."""
        return await self._ask_one(operations.cancel(order, timeout))

    async def extend(
        self, order: str, hold: Duration | None = None, *, timeout: Duration | None = None
    ) -> Result:
        """Makes the order wait at least this long from now."""
        return await self._ask_one(operations.extend(self.core, order, hold, timeout))

    async def status(self, order: str, *, timeout: Duration | None = None) -> Result:
        """An open order is checked with its store. Raises `UnknownOrder` if it was never placed."""
        return await self._ask_one(operations.status(order, timeout))

    async def availability(self, products: Iterable[str], *, max_age: Duration = 0) -> Availability:
        """By store, under the products' ids as you spelt them.

        With `max_age`, no store is asked if the live stock is as fresh as that.
        """
        return await self._ask(operations.availability(products, max_age))

    async def stock_page(
        self, after: int = 0, limit: int = LEVELS_A_PAGE, *, wait: Duration = 0
    ) -> LevelPage:
        """The levels that changed after a cursor, or all of them. It can `wait` for a change."""
        return await self._ask(operations.stock_page(after, limit, wait))

    async def event_page(
        self, after: int = 0, limit: int = EVENTS_A_PAGE, *, wait: Duration = 0
    ) -> EventPage:
        """What has happened at the stores since the cursor `after`, and which were silent."""
        return await self._ask(operations.event_page(after, limit, wait))

    async def order_page(
        self, after: int = 0, limit: int = ORDERS_A_PAGE, *, status: str | None = None
    ) -> OrderPage:
        """The channel's orders, oldest first, as the journal last heard of them."""
        return await self._ask(operations.order_page(after, limit, status))

    async def products(self, names: Iterable[str]) -> dict[str, Listing]:
        """What each id, former id or barcode stands for. The unknown are left out."""
        return await self._ask(operations.products(names))

    async def search(self, words: str, limit: int = operations.MATCHES_A_PAGE) -> Found:
        """The catalogue's best matches, in any letter case, accents and word order."""
        return await self._ask(operations.search(words, limit))

    async def stores(self) -> list[StoreSummary]:
        """The ring, and whether each store takes orders just now."""
        return await self._ask(operations.stores(self.core))

    async def reconcile(
        self, *, without_retired: bool = False, take_over: bool = False
    ) -> Reconciled:
        """Makes the journal and the stores agree again, after either has lost data.

        Only with `take_over` does it take the channel from another journal.
        """
        with operations.reconcile(self.core, without_retired, take_over) as request:
            return await self._ask(request)

    async def settle(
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
            await self._ask(request)
        return await self._ask_one(last)

    async def run(self, procedure: StartProcedure[T]) -> T:
        """Runs a procedure on the engine's thread, which alone may touch the journal."""
        return await self._ask(RunProcedure(procedure))

    def place_many(
        self, orders: Items[Order], **options: Unpack[Options]
    ) -> AsyncGenerator[Result, None]:
        """One result for each order, as they settle. Nothing is sent until you iterate."""
        return _one_by_one(self.place_batches(orders, **options))

    def place_batches(
        self, orders: Items[Order], **options: Unpack[Options]
    ) -> AsyncGenerator[list[Result], None]:
        """`place_many`, with the results that settle together kept together."""
        try:
            terms = self.core.terms(**options)
        except UnknownStore:
            return self._place_on_learnt_ring(orders, options)
        return self._stream(operations.place_many(self.core, terms), orders)

    def statuses(
        self, orders: Items[str], *, timeout: Duration | None = None
    ) -> AsyncGenerator[Result, None]:
        """One result for each id, as they come. An id that was never placed is `rejected`."""
        bulk = operations.statuses(timeout)
        return _one_by_one(self._stream(bulk, several(orders, "order ids")))

    async def events(self, after: int = 0, *, follow: bool = False) -> AsyncGenerator[Event, None]:
        """What has happened at the stores since the cursor `after`; with `follow`, for ever."""
        page = await self.event_page(after)
        while True:
            for event in page.events:
                yield event
            if not (page.more or follow):
                return
            page = await self.event_page(page.cursor, wait=0 if page.more else FOLLOW_WAIT_S)

    async def stock(self, after: int = 0, *, follow: bool = False) -> AsyncGenerator[Level, None]:
        """Every level, or those that changed after a cursor; with `follow`, then each change."""
        async for page in self.stock_pages(after, follow=follow):
            for level in page.levels:
                yield level

    async def stock_pages(
        self, after: int = 0, *, follow: bool = False
    ) -> AsyncGenerator[LevelPage, None]:
        """`stock` in pages, which also name the silent stores. A page may be empty."""
        page = await self.stock_page(after)
        yield page
        while page.more or follow:
            page = await self.stock_page(page.cursor, wait=0 if page.more else FOLLOW_WAIT_S)
            yield page

    async def _terms_on_learnt_ring(self, options: Options) -> Terms:
        await self._ask(operations.learn_ring())
        return self.core.terms(**options)

    async def _place_on_learnt_ring(
        self, orders: Items[Order], options: Options
    ) -> AsyncGenerator[list[Result], None]:
        bulk = operations.place_many(self.core, await self._terms_on_learnt_ring(options))
        async with aclosing(self._stream(bulk, orders)) as batches:
            async for results in batches:
                yield results

    async def _ask_one(self, request: TrackerRequest[list[Result]]) -> Result:
        return (await self._ask(request))[0]

    async def _ask(self, request: TrackerRequest[T]) -> T:
        """Hands a request to the engine's thread, and waits for its answer."""
        engine, mailbox = await self._start(), self._mailbox()
        news = mailbox.loop.create_future()
        listener = Listener(partial(mailbox.post, partial(resolve, news)))
        try:
            engine.submit(listener, request)
            answer: T = unless_failed(await news)
            return answer
        finally:
            engine.dismiss(listener)

    async def _start(self) -> Engine:
        """Opening a journal blocks, so it is kept off the loop."""
        return self.core.running_engine or await asyncio.to_thread(self.core.engine)

    def _mailbox(self) -> Mailbox:
        mailbox, loop = self._last_mailbox, asyncio.get_running_loop()
        if mailbox is None or mailbox.loop is not loop:
            mailbox = self._last_mailbox = Mailbox(loop)
        return mailbox

    async def _stream(
        self, bulk: Bulk[Sequence[T]], items: Items[T]
    ) -> AsyncGenerator[list[Result], None]:
        """If the iterable fails, what it gave is answered before its error is raised."""
        inbox, room = asyncio.Queue[object](), asyncio.Event()
        hear = partial(self._mailbox().post, inbox.put_nowait)
        coalescer = Coalescer(await self._start(), bulk, hear)
        feeder = asyncio.create_task(_feed(coalescer, items, room))
        feeder.add_done_callback(lambda _: inbox.put_nowait([]))
        try:
            while not feeder.done() or coalescer.answered < coalescer.sent:
                if results := coalescer.take(await inbox.get()):
                    room.set()
                    yield results
            feeder.result()
            unless_failed(coalescer.failure)
        finally:
            feeder.cancel()
            coalescer.end()


async def _feed(coalescer: Coalescer[T], items: Items[T], room: asyncio.Event) -> None:
    gathered = coalescer.gathered

    async def flush_and_wait() -> None:
        coalescer.flush()
        await asyncio.sleep(0)
        while coalescer.is_full:
            room.clear()
            await room.wait()

    with coalescer.keeping_failure():
        if isinstance(items, AsyncIterable):
            async for item in items:
                if not gathered:
                    when_quiet(gathered, coalescer.flush)
                gathered.append(item)
                if len(gathered) >= CHUNK or coalescer.is_full:
                    await flush_and_wait()
                if coalescer.failure:
                    break
        else:
            rest = iter(items)
            while not coalescer.failure:
                gathered.extend(islice(rest, CHUNK))
                if len(gathered) < CHUNK:
                    break
                await flush_and_wait()
    coalescer.flush()


async def _one_by_one(batches: AsyncGenerator[list[Result], None]) -> AsyncGenerator[Result, None]:
    async with aclosing(batches):
        async for results in batches:
            for result in results:
                yield result
