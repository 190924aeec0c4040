"""The client for programs. Any number of threads may share one, and they then share batches."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps
from queue import SimpleQueue
from typing import Concatenate, ParamSpec, Self, TypeVar, Unpack

from ecommerce.client import operations
from ecommerce.client.core import Core, Duration, Folder, Options
from ecommerce.client.engine import Listener, Request
from ecommerce.client.operations import EVENT_POLL_S, Operation, several
from ecommerce.client.stream import Batches, Results, stream, unless_failed
from ecommerce.model import Event, Order

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    operation: Callable[Concatenate[Core, P], Operation[T]],
) -> Callable[Concatenate["Client", P], T]:
    @wraps(operation, assigned=("__name__", "__doc__"))
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps, answer = operation(client.core, *args, **kwargs), None
        try:
            while True:
                answer = client._ask(steps.send(answer))
        except StopIteration as end:
            value: T = end.value
            return value

    return method


class Client:
    """Each argument defaults to its variable: TIENDAS_CONFIG, TIENDAS_CHANNEL, TIENDAS_JOURNAL."""

    def __init__(
        self,
        config: Folder | None = None,
        *,
        channel: str | None = None,
        journal: str | None = None,
    ) -> None:
        self.core = Core(config, channel, journal)
        self.core.engine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Folder]]:
        """Sent to another process, it arrives as a new client of the same journal."""
        core = self.core
        return partial(type(self), channel=core.channel, journal=core.journal), (
            core.config.folder,
        )

    def close(self) -> None:
        """Calls in flight get a second to finish. Those that do not then raise."""
        self.core.close()

    place = _blocking(operations.place)
    hold = _blocking(operations.hold)
    reserve = _blocking(operations.reserve)
    confirm = _blocking(operations.confirm)
    cancel = _blocking(operations.cancel)
    extend = _blocking(operations.extend)
    status = _blocking(operations.status)
    availability = _blocking(operations.availability)
    event_page = _blocking(operations.event_page)
    reconcile = _blocking(operations.reconcile)
    settle = _blocking(operations.settle)
    run = _blocking(operations.run)

    def place_many(self, orders: Iterable[Order], **options: Unpack[Options]) -> Results:
        """One result for each order, as they settle. Nothing is sent until you iterate."""
        return Results.of(self.place_batches(orders, **options))

    def place_batches(self, orders: Iterable[Order], **options: Unpack[Options]) -> Batches:
        """`place_many`, with the results that settle together kept together."""
        return stream(self.core, operations.placing(self.core, options), orders)

    def statuses(self, orders: Iterable[str], *, timeout: Duration | None = None) -> Results:
        """One result for each id, as they come. An id that was never placed is `rejected`."""
        bulk = operations.looking_up(self.core, timeout)
        return Results.of(stream(self.core, bulk, several(orders, "order ids")))

    def events(self, after: int = 0, *, follow: bool = False) -> Iterator[Event]:
        """What has happened at the stores since the cursor `after`; with `follow`, for ever."""
        while True:
            page = self.event_page(after)
            yield from page.events
            if not (page.more or follow):
                return
            after = page.cursor
            time.sleep(0 if page.more else EVENT_POLL_S)

    def _ask(self, request: Request) -> object:
        inbox: SimpleQueue[object] = SimpleQueue()
        engine, listener = self.core.engine(), Listener(inbox.put)
        try:
            engine.submit(listener, request)
            return unless_failed(inbox.get())
        finally:
            engine.dismiss(listener)
