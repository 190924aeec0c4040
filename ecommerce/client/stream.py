"""Feeds a caller's iterable to the engine, and hands back the results as they settle."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from functools import partial
from itertools import chain
from queue import SimpleQueue
from typing import Any, Generic, Self, TypeVar

from ecommerce.client.core import Core
from ecommerce.client.engine import Engine, Listener
from ecommerce.client.operations import Bulk
from ecommerce.model import Result

T = TypeVar("T")
C = TypeVar("C", bound=Sized)  # a chunk of items
Batches = Generator[list[Result], None, None]
Feeding = Generator[list[Result], None, Exception | None]  # ends with the iterable's failure
Inbox = SimpleQueue[object]

CHUNK = 2_000
LINGER_S = 0.01  # the longest that an order waits for a slow iterable to give it company


def unless_failed(news: object) -> Any:
    if isinstance(news, Exception):
        raise news
    return news


class InFlight(Generic[C]):
    """Counts what a stream has sent and what has come back. It never waits."""

    def __init__(self, engine: Engine, bulk: Bulk[C], hear: Callable[[object], None]) -> None:
        self.sent = self.answered = 0
        self.pulled: deque[Any] = deque()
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

    def send_pulled(self: "InFlight[Sequence[T]]") -> None:
        if chunk := [self.pulled.popleft() for _ in range(len(self.pulled))]:
            self.send(chunk)

    def take(self, news: object) -> list[Result]:
        results: list[Result] = unless_failed(news)
        self.answered += len(results)
        return results

    def end(self) -> None:
        """What has not left for a store yet never will."""
        self.pulled.clear()
        self._engine.dismiss(self._listener, withdraw=self.answered < self.sent)


def stream(core: Core, bulk: Bulk[Sequence[T]], items: Iterable[T]) -> Batches:
    """If the iterable fails, what it gave is finished and answered before its error is raised."""
    if isinstance(items, list | tuple):
        whole: Sequence[T] = items
        starts = range(0, len(whole), CHUNK)
        return stream_chunks(core, bulk, (whole[start : start + CHUNK] for start in starts))
    return _stream(core, bulk, partial(_drain, iter(items)))


def stream_chunks(core: Core, bulk: Bulk[C], chunks: Iterable[C]) -> Batches:
    def feed(flow: InFlight[C], inbox: Inbox) -> Batches:
        for chunk in chunks:
            flow.send(chunk)
            yield from _settled(flow, inbox)

    return _stream(core, bulk, feed)


def _stream(core: Core, bulk: Bulk[C], feed: Callable[[InFlight[C], Inbox], Feeding]) -> Batches:
    inbox: Inbox = SimpleQueue()
    flow = InFlight(core.engine(), bulk, inbox.put)
    try:
        failure = yield from feed(flow, inbox)
        while flow.answered < flow.sent:
            yield flow.take(inbox.get())
    finally:
        flow.end()
    unless_failed(failure)


def _settled(flow: InFlight[C], inbox: Inbox) -> Batches:
    while flow.is_full or not inbox.empty():
        yield flow.take(inbox.get())


def _drain(items: Iterator[T], flow: InFlight[Sequence[T]], inbox: Inbox) -> Feeding:
    """The iterable is read on the caller's thread. If it stalls, another sends what it gave."""
    done, failures = threading.Event(), list[Exception]()
    sending = threading.Lock()

    def watch() -> None:
        sent = None
        while not done.wait(LINGER_S):
            if sent == flow.sent and flow.pulled:
                with sending:
                    try:
                        flow.send_pulled()
                    except Exception as error:
                        failures.append(error)
            sent = flow.sent

    watcher = threading.Thread(target=watch, name="ecommerce stream", daemon=True)
    watcher.start()
    pulled, nothing_new = flow.pulled, inbox.empty
    try:
        is_over = False
        while not is_over:
            try:
                for item in items:
                    pulled.append(item)
                    if len(pulled) >= CHUNK or failures or not nothing_new():
                        break
                else:
                    is_over = True
            except Exception as error:
                failures.append(error)
            is_over |= bool(failures)
            if is_over or len(pulled) >= CHUNK:
                with sending:
                    flow.send_pulled()
            yield from _settled(flow, inbox)
    finally:
        done.set()
        if watcher is not threading.current_thread():  # the collector may run on any thread
            watcher.join()
    return failures[0] if failures else None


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
