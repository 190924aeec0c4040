"""The thread that drives a tracker with a real socket, clock and journal."""

import os
import secrets
import selectors
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from math import inf
from random import Random
from typing import Any

from ecommerce.client.known_chain import KnownChain
from ecommerce.client.watchdog import LOOK_S, PROCEDURE_S, WatchedSql
from ecommerce.journal.journal import Journal
from ecommerce.journal.sql import Sql
from ecommerce.journal.sqlite import FORMAT
from ecommerce.rules.requests import (
    AmendOrder,
    Asked,
    ChangeOrders,
    LookUpOrders,
    PlaceOrders,
    Reconfigure,
    TrackerRequest,
    WindDown,
    WithdrawOrders,
)
from ecommerce.rules.ring_news import Learnt
from ecommerce.rules.tracker import Tracker
from tiendas.model.errors import TiendasError
from tiendas.model.packing import Damaged
from tiendas.settings.config import Config
from tiendas.system import clock, storage, udp
from tiendas.transport.sealing import SESSION_BYTES

RELOAD_S = 0.5
LIVE_AFTER_S = 0.2  # a client that is made for one call is gone by then, and loads no view
MAYBE_DONE = "it may have been carried out, and is safe to repeat"


class Listener:
    """A caller, as the tracker knows it. `hear` runs on the engine's thread and must not block.

    It is given lists of results, a procedure's value, or an exception.
    """

    def __init__(self, hear: Callable[[object], None]) -> None:
        self.hear = hear
        self.give_up_at = 0.0  # if the journal hangs


def unless_failed(news: object) -> Any:
    if isinstance(news, Exception):
        raise news
    return news


def _patience_s(request: TrackerRequest[Any]) -> float:
    match request:
        case PlaceOrders():
            return request.terms.timeout_s
        case AmendOrder() | ChangeOrders() | LookUpOrders():
            return request.timeout_s
    return PROCEDURE_S


class Engine:
    def __init__(self, config: Config, channel: str, sql: Sql, *, live: bool) -> None:
        self.failure: Exception | None = None
        self._chain = KnownChain(config)
        self._sql = sql = WatchedSql(sql)
        self._requests: deque[Asked] = deque()
        self._listeners: set[Listener] = set()
        self._rung = False
        self._turn = threading.Lock()
        with _forking, storage.explained(sql.name, FORMAT):
            try:
                journal, chain = Journal(sql, secrets.randbits(62)), self._chain.settings
                session = os.urandom(SESSION_BYTES)
                self._tracker = Tracker(
                    channel,
                    chain,
                    journal,
                    session,
                    Random(),
                    clock.now(),
                    LIVE_AFTER_S if live else inf,
                )
                self._socket = udp.bind_client(config.network.on_loopback)
                self._waker = udp.Waker()
            except BaseException:
                sql.close()
                raise
            _engines.add(self)
        self._thread = threading.Thread(target=self._run, name="ecommerce", daemon=True)
        self._thread.start()
        threading.Thread(target=self._watch, name="ecommerce watchdog", daemon=True).start()

    def submit(self, listener: Listener, request: TrackerRequest[Any]) -> None:
        """The listener stays known, to be told if the engine stops, until it is dismissed."""
        listener.give_up_at = time.monotonic() + _patience_s(request)
        self._listeners.add(listener)
        self._post(listener, request)
        if self.failure:
            listener.hear(self.failure)

    def dismiss(self, listener: Listener, *, withdraw: bool = False) -> None:
        self._listeners.discard(listener)
        if withdraw:
            self._post(listener, WithdrawOrders())

    def leave(self) -> None:
        """Drops what is not sent yet, and stops once the rest is answered, or after a moment."""
        self._post(None, WindDown())

    def close(self) -> None:
        self.leave()
        while self._thread.is_alive() and not self._sql.stuck():
            self._thread.join(LOOK_S)
        if self._thread.is_alive():
            self._fail_overdue(inf)

    def check_journal(self) -> None:
        """Raises if the journal has hung for a while."""
        unless_failed(self._sql.stuck())

    def _watch(self) -> None:
        while self._thread.is_alive():
            self._thread.join(LOOK_S)
            self._fail_overdue(time.monotonic())

    def _fail_overdue(self, now: float) -> None:
        """The tracker keeps timeouts itself, but not while it waits for the journal."""
        for listener in self._listeners.copy() if self._sql.stuck() else ():
            if listener.give_up_at <= now and (error := self._sql.stuck()):
                self.dismiss(listener, withdraw=True)
                listener.hear(error)

    def _post(self, listener: Listener | None, request: TrackerRequest[Any]) -> None:
        self._requests.append((listener, request))
        if not self._rung:  # callers that come together share one system call
            self._rung = True
            self._waker.ring()

    def _run(self) -> None:
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(self._socket, selectors.EVENT_READ)
                selector.register(self._waker, selectors.EVENT_READ)
                self._serve(selector)
            udp.write(self._socket, self._tracker.context.link.flush(time.monotonic(), hurry=True))
            self.failure = TiendasError(f"the client was closed during this call: {MAYBE_DONE}")
        except Damaged as error:
            self.failure = storage.explain(error, self._sql.name, FORMAT)
        except Exception as error:
            self.failure = error
        with self._turn:
            self._sql.close()
        self._end(self.failure)

    def _end(self, failure: Exception) -> None:
        self.failure = failure
        self._socket.close()
        self._waker.close()
        for listener in self._listeners.copy():
            listener.hear(failure)

    def _serve(self, selector: selectors.BaseSelector) -> None:
        tracker, requests = self._tracker, self._requests
        reload_at = wake_at = 0.0
        while not tracker.has_wound_down:
            timeout = udp.timeout(wake_at, time.monotonic())
            readable = [key.fileobj for key, _ in selector.select(timeout)]
            if self._waker in readable:
                self._waker.silence()
            self._rung = False
            datagrams = list(udp.read(self._socket)) if self._socket in readable else []
            now = clock.now()
            if now.steady >= reload_at:
                reload_at = now.steady + RELOAD_S
                if self._chain.reload():
                    requests.appendleft((None, Reconfigure(self._chain.settings)))
            asked = [requests.popleft() for _ in range(len(requests))]
            with self._turn:
                try:
                    output = tracker.step(asked, datagrams, now)
                except BaseException:
                    self._sql.close()
                    raise
            udp.write(self._socket, output.datagrams)
            wake_at = min(tracker.deadline, reload_at)  # before a caller wants the interpreter
            for listener, news in (*output.results.items(), *output.endings):
                if isinstance(listener, Listener):
                    listener.hear(news)
                elif isinstance(news, Learnt):
                    self._chain.learn(news)
                    self._post(None, Reconfigure(self._chain.settings))

    def suspend(self) -> None:
        """A database connection that is open across a fork is unsafe on both sides."""
        self._turn.acquire()
        self._sql.close()

    def resume(self) -> None:
        self._turn.release()

    def abandon(self) -> None:
        """In a forked child, which has the engine's sockets but not its thread."""
        self._end(TiendasError(f"this call was begun before the process forked: {MAYBE_DONE}"))

    @property
    def is_running(self) -> bool:
        return self.failure is None


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_suspended: list[Engine] = []
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    _suspended[:] = _engines
    for engine in _suspended:
        engine.suspend()


def _after_fork(then: Callable[[Engine], None]) -> None:
    while _suspended:
        engine = _suspended.pop()
        engine.resume()
        then(engine)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(lambda _: None),
        after_in_child=lambda: _after_fork(Engine.abandon),
    )
