"""The client for asyncio. Any number of tasks may share one, and they then share batches."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ecommerce.client import operations
from ecommerce.client.core import Core, Duration, Folder, Options
from ecommerce.client.engine import Engine, Listener
from ecommerce.client.mailbox import Coalescer, Mailbox, resolve
from ecommerce.client.operations import EVENT_POLL_S, Bulk, Operation, several
from ecommerce.client.stream import CHUNK, InFlight, unless_failed
from ecommerce.model import Event, Order, Result
from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id

P = ParamSpec("P")
T = TypeVar("T")
Items = Iterable[T] | AsyncIterable[T]


def _awaitable(
    operation: Callable[Concatenate[Core, P], Operation[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps, news = operation(client.core, *args, **kwargs), None
        while True:
            try:
                request = steps.send(news)
            except StopIteration as end:
                value: T = end.value
                return value
            engine, mailbox = client.core.running_engine or await client._start(), client._mailbox()
            answer = mailbox.loop.create_future()
            listener = Listener(partial(mailbox.post, partial(resolve, answer)))
            try:
                engine.submit(listener, request)
                news = unless_failed(await answer)
            finally:
                engine.dismiss(listener)

    return method


class AsyncClient:
    """`Client`, to be awaited. A call that is cancelled may still be carried out."""

    def __init__(
        self,
        config: Folder | None = None,
        *,
        channel: str | None = None,
        journal: str | None = None,
    ) -> None:
        self.core = Core(config, channel, journal)
        self._last_mailbox: Mailbox | None = None

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(self.core.close)

    async def place(self, order: Order, **options: Unpack[Options]) -> Result:
        """Safe to repeat: an id that the journal has is never filled again."""
        core, mailbox = self.core, self._mailbox()
        terms, engine = core.terms(**options), core.running_engine or await self._start()
        coalescer = mailbox.coalescers.get(terms)
        try:
            order_id = clean_id(order.id)
        except (AttributeError, BadInput):
            order_id = None
        # A coalescer tells its answers apart by id.
        if order_id is None or (coalescer and order_id in coalescer.answers):
            return await self._place_alone(order, **options)
        coalescer = coalescer or Coalescer(
            mailbox, terms, engine, operations.placing(core, options)
        )
        result: Result = unless_failed(await coalescer.join(order, order_id))
        return result

    _place_alone = _awaitable(operations.place)
    hold = _awaitable(operations.hold)
    reserve = _awaitable(operations.reserve)
    confirm = _awaitable(operations.confirm)
    cancel = _awaitable(operations.cancel)
    extend = _awaitable(operations.extend)
    status = _awaitable(operations.status)
    availability = _awaitable(operations.availability)
    event_page = _awaitable(operations.event_page)
    reconcile = _awaitable(operations.reconcile)
    settle = _awaitable(operations.settle)
    run = _awaitable(operations.run)

    def place_many(
        self, orders: Items[Order], **options: Unpack[Options]
    ) -> AsyncGenerator[Result, None]:
        """One result for each order, as they settle. Nothing is sent until you iterate."""
        return _one_by_one(self.place_batches(orders, **options))

    def place_batches(
        self, orders: Items[Order], **options: Unpack[Options]
    ) -> AsyncGenerator[list[Result], None]:
        return self._stream(operations.placing(self.core, options), orders)

    def statuses(
        self, orders: Items[str], *, timeout: Duration | None = None
    ) -> AsyncGenerator[Result, None]:
        bulk = operations.looking_up(self.core, timeout)
        return _one_by_one(self._stream(bulk, several(orders, "order ids")))

    async def events(self, after: int = 0, *, follow: bool = False) -> AsyncGenerator[Event, None]:
        while True:
            page = await self.event_page(after)
            for event in page.events:
                yield event
            if not (page.more or follow):
                return
            after = page.cursor
            await asyncio.sleep(0 if page.more else EVENT_POLL_S)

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
        inbox, room = asyncio.Queue[object](), asyncio.Event()
        flow = InFlight(await self._start(), bulk, partial(self._mailbox().post, inbox.put_nowait))
        feeder = asyncio.create_task(_feed(flow, items, room))
        feeder.add_done_callback(lambda _: inbox.put_nowait([]))
        try:
            while not feeder.done() or flow.answered < flow.sent:
                if results := flow.take(await inbox.get()):
                    room.set()
                    yield results
            unless_failed(feeder.result())
        finally:
            feeder.cancel()
            flow.end()


async def _feed(
    flow: InFlight[Sequence[T]], items: Items[T], room: asyncio.Event
) -> Exception | None:
    """Returns the iterable's error, to be raised once what it gave has been answered."""
    pulled, failures = flow.pulled, list[Exception]()

    def send_pulled() -> None:
        try:
            flow.send_pulled()
        except Exception as error:
            failures.append(error)

    async def send_chunk() -> None:
        send_pulled()
        await asyncio.sleep(0)
        while flow.is_full:
            room.clear()
            await room.wait()

    try:
        if isinstance(items, AsyncIterable):
            async for item in items:
                if not pulled:  # it runs when the iterable next waits
                    asyncio.get_running_loop().call_soon(send_pulled)
                pulled.append(item)
                if len(pulled) >= CHUNK or flow.is_full:
                    await send_chunk()
                if failures:
                    break
        else:
            for item in items:
                pulled.append(item)
                if len(pulled) >= CHUNK:
                    await send_chunk()
                    if failures:
                        break
    except Exception as error:
        failures.append(error)
    send_pulled()
    return failures[0] if failures else None


async def _one_by_one(batches: AsyncGenerator[list[Result], None]) -> AsyncGenerator[Result, None]:
    async with aclosing(batches):
        async for results in batches:
            for result in results:
                yield result
