"""Feeds a caller's iterable to the engine, and hands back the results as they settle."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from ecommerce.engine import Engine, Listener
from ecommerce.model import Result
from ecommerce.rules.tracker import Call

T = TypeVar("T")
MakeCall = Callable[[Listener, Sequence[T]], tuple[Call, list[Result]]]

CHUNK = 2_000
LINGER_S = 0.01  # the longest that an order waits for a slow iterable to give it company


def unless_failed(news: object) -> Any:
    if isinstance(news, Exception):
        raise news
    return news


class Stream(Generic[T]):
    def __init__(self, engine: Engine, make_call: MakeCall[T], ahead: int) -> None:
        self._engine = engine
        self._make_call = make_call
        self._ahead = ahead
        self._inbox: SimpleQueue[object] = SimpleQueue()
        self._listener = Listener(self._inbox.put)
        self._sent = self._answered = 0

    def run(self, items: Iterable[T]) -> Iterator[list[Result]]:
        try:
            if isinstance(items, list | tuple):
                for start in range(0, len(items), CHUNK):
                    self._send(items[start : start + CHUNK])
                    yield from self._results(self._ahead)
            else:
                yield from self._drain(items)
            yield from self._results(0)
        finally:
            self._engine.dismiss(self._listener, withdraw=self._answered < self._sent)

    def _drain(self, items: Iterable[T]) -> Iterator[list[Result]]:
        """The iterable is read on the caller's thread. If it stalls, another sends what it gave."""
        pulled: deque[T] = deque()
        sending, done = threading.Lock(), threading.Event()

        def send_pulled() -> None:
            with sending:
                if chunk := [pulled.popleft() for _ in range(len(pulled))]:
                    self._send(chunk)

        def watch() -> None:
            try:
                sent = None
                while not done.wait(LINGER_S):
                    if sent == self._sent:
                        send_pulled()
                    sent = self._sent
            except Exception as error:
                self._inbox.put(error)

        threading.Thread(target=watch, name="ecommerce stream", daemon=True).start()
        try:
            nothing_new = self._inbox.empty
            for item in items:
                pulled.append(item)
                if len(pulled) >= CHUNK:
                    send_pulled()
                    yield from self._results(self._ahead)
                elif not nothing_new():
                    yield from self._results(self._ahead)
            send_pulled()
            yield from self._results(self._ahead)
        finally:
            done.set()

    def _send(self, chunk: Sequence[T]) -> None:
        call, rejected = self._make_call(self._listener, chunk)
        self._sent += len(chunk)
        if len(rejected) < len(chunk):
            self._engine.submit(self._listener, call)
        if rejected:
            self._inbox.put(rejected)

    def _results(self, ahead: int) -> Iterator[list[Result]]:
        """What has settled, waiting while more than `ahead` are unanswered."""
        while self._sent - self._answered > ahead or not self._inbox.empty():
            results = unless_failed(self._inbox.get())
            self._answered += len(results)
            yield results
