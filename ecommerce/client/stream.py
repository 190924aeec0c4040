"""Feeds a caller's iterable to the engine, and hands back the results as they settle."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import chain
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

from ecommerce.client.core import Core
from ecommerce.client.engine import Engine, Listener, unless_failed
from ecommerce.client.operations import Bulk
from ecommerce.model import Result

T = TypeVar("T")
C = TypeVar("C", bound=Sized)  # a chunk of items
Batches = Generator[list[Result], None, None]
Inbox = SimpleQueue[object]

CHUNK = 2_000
LINGER_S = 0.01  # the longest that an order waits for a slow iterable to give it company


class InFlight(Generic[C]):
    """Counts what a stream has sent and what has come back. It never waits."""

    def __init__(self, engine: Engine, bulk: Bulk[C], hear: Callable[[object], None]) -> None:
        self.sent = self.answered = 0
        self._engine = engine
        self._bulk = bulk
        self._listener = Listener(hear)

    @property
    def is_full(self) -> bool:
        return self.sent - self.answered > self._bulk.ahead

    def send(self, chunk: C) -> None:
        request, rejected = self._bulk.prepare(chunk)
        self.sent += len(chunk)
        if len(rejected) < len(chunk):
            self._engine.submit(self._listener, request)
        if rejected:
            self._listener.hear(rejected)

    def take(self, news: object) -> list[Result]:
        results: list[Result] = unless_failed(news)
        self.answered += len(results)
        return results

    def end(self) -> None:
        """What has not left for a store yet never will."""
        self._engine.dismiss(self._listener, withdraw=self.answered < self.sent)


class Coalescer(InFlight[Sequence[T]]):
    """Gathers items that come one by one, as a request for each would cost more than the item.

    Its user appends to `gathered`, and flushes when there are enough or when their source pauses.
    """

    def __init__(
        self, engine: Engine, bulk: Bulk[Sequence[T]], hear: Callable[[object], None]
    ) -> None:
        super().__init__(engine, bulk, hear)
        self.gathered: deque[T] = deque()
        self.failure: Exception | None = None  # to be raised once what was sent is answered
        self._flushing = threading.Lock()

    def flush(self) -> None:
        """Any thread may call it."""
        with self._flushing, self.keeping_failure():
            if chunk := [self.gathered.popleft() for _ in range(len(self.gathered))]:
                self.send(chunk)

    @contextmanager
    def keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def end(self) -> None:
        self.gathered.clear()
        super().end()


def stream(core: Core, bulk: Bulk[Sequence[T]], items: Iterable[T]) -> Batches:
    """If the iterable fails, what it gave is finished and answered before its error is raised."""
    if isinstance(items, list | tuple):
        whole: Sequence[T] = items
        starts = range(0, len(whole), CHUNK)
        return stream_chunks(core, bulk, (whole[start : start + CHUNK] for start in starts))
    return _stream_items(core, bulk, iter(items))


def stream_chunks(core: Core, bulk: Bulk[C], chunks: Iterable[C]) -> Batches:
    inbox: Inbox = SimpleQueue()
    in_flight = InFlight(core.engine(), bulk, inbox.put)
    try:
        for chunk in chunks:
            in_flight.send(chunk)
            yield from _settled(in_flight, inbox)
        yield from _the_rest(in_flight, inbox)
    finally:
        in_flight.end()


def _stream_items(core: Core, bulk: Bulk[Sequence[T]], items: Iterator[T]) -> Batches:
    inbox: Inbox = SimpleQueue()
    coalescer = Coalescer(core.engine(), bulk, inbox.put)
    gathered, nothing_new, is_over = coalescer.gathered, inbox.empty, False
    try:
        with _flushing_when_stalled(coalescer):
            while not is_over:
                with coalescer.keeping_failure():
                    for item in items:
                        gathered.append(item)
                        if len(gathered) >= CHUNK or coalescer.failure or not nothing_new():
                            break
                    else:
                        is_over = True
                is_over = is_over or coalescer.failure is not None
                if is_over or len(gathered) >= CHUNK:
                    coalescer.flush()
                yield from _settled(coalescer, inbox)
        yield from _the_rest(coalescer, inbox)
    finally:
        coalescer.end()
    unless_failed(coalescer.failure)


def _settled(in_flight: InFlight[C], inbox: Inbox) -> Batches:
    while in_flight.is_full or not inbox.empty():
        yield in_flight.take(inbox.get())


def _the_rest(in_flight: InFlight[C], inbox: Inbox) -> Batches:
    while in_flight.answered < in_flight.sent:
        yield in_flight.take(inbox.get())


@contextmanager
def _flushing_when_stalled(coalescer: Coalescer[T]) -> Iterator[None]:
    """An iterable is read on the caller's thread. If it stalls, another sends what it gave."""
    done = threading.Event()

    def watch() -> None:
        sent = None
        while not done.wait(LINGER_S):
            if sent == coalescer.sent:
                coalescer.flush()
            sent = coalescer.sent

    watcher = threading.Thread(target=watch, name="ecommerce stream", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        if watcher is not threading.current_thread():  # the collector may run on any thread
            watcher.join()


class Results(chain[Result]):
    """Results one by one. Closing it, or dropping it, withdraws the orders not yet sent."""

    _batches: Batches

    @classmethod
    def of(cls, batches: Batches) -> Self:
        results = cls.from_iterable(batches)  # faster than a generator that yields each
        assert isinstance(results, cls)
        results._batches = batches
        return results

    def close(self) -> None:
        self._batches.close()
