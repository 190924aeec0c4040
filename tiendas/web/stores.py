"""The console's hold on the chain: what it knows already, and side doors for the rest."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from litestar.exceptions import HTTPException

from tiendas.model.errors import TiendasError
from tiendas.monitor.ledger_reader import LedgerReader
from tiendas.monitor.sampler import Vitals, rounds
from tiendas.operator.chain import Chain
from tiendas.protocol.commands import StoreStatus
from tiendas.serving.log import log
from tiendas.settings.config import Config

FOLLOW_FOR_S = 60.0  # after the last look: a console that nobody watches reads no ledger
FOLLOW_EVERY_S = 0.25
RETRY_S = 5.0


class Stores:
    """Two threads keep it current, so that no request waits to learn that a store is down."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopping = threading.Event()
        self._rounds = rounds(config, _warn, self._stopping.wait)
        self.vitals: dict[int, Vitals] = next(self._rounds)
        self._follower = LedgerReader()
        self._follow_until = 0.0
        self._idle: deque[Chain] = deque()

    @contextmanager
    def kept_current(self) -> Iterator[None]:
        for work in (self._take_sampler, self._follow):
            threading.Thread(target=self._persist, args=[work], daemon=True).start()
        try:
            yield
        finally:
            self._stopping.set()

    @property
    def answering(self) -> dict[int, StoreStatus]:
        return {store: each.status for store, each in self.vitals.items() if each.status}

    def follower(self) -> LedgerReader:
        self._follow_until = time.monotonic() + FOLLOW_FOR_S
        return self._follower

    def title(self, store: int) -> str:
        return self._config.network.store(store, retired_too=True).title

    def known(self, store: int) -> Vitals:
        if (vitals := self.vitals.get(store)) is None:
            raise HTTPException(f"the chain has no store {store}", status_code=404)
        return vitals

    @contextmanager
    def reach(self, store: int | None = None) -> Iterator[Chain]:
        """A chain for this thread alone. If the store is down it refuses at once."""
        if store is not None and (vitals := self.known(store)).state == "down":
            raise HTTPException(
                f"{vitals.store.title} is down, so nothing was sent to it", status_code=503
            )
        try:
            chain = self._idle.pop()
        except IndexError:
            chain = _WatchedChain(self._config, self)
        is_sound = False
        try:
            yield chain
            is_sound = True
        except (TiendasError, HTTPException):
            is_sound = True
            raise
        finally:
            if is_sound:
                self._idle.append(chain)
            else:  # whatever broke it would fail every later request too
                chain.close()

    def _persist(self, work: Callable[[], None]) -> None:
        """A thread that died would leave the pages showing the past as if it were live."""
        while not self._stopping.is_set():
            try:
                work()
            except Exception as error:
                _warn(f"following the stores failed, and starts again: {error!r}")
                self._stopping.wait(RETRY_S)

    def _take_sampler(self) -> None:
        try:
            for vitals in self._rounds:
                self.vitals = vitals
        finally:
            self._rounds = rounds(self._config, _warn, self._stopping.wait)

    def _follow(self) -> None:
        with self.reach() as chain:
            while not self._stopping.wait(FOLLOW_EVERY_S):
                while time.monotonic() < self._follow_until and not self._stopping.is_set():
                    if not self._follower.advance(chain, self.answering):
                        break


class _WatchedChain(Chain):
    """It never waits for a store that is known to be down."""

    def __init__(self, config: Config, stores: Stores) -> None:
        super().__init__(config, from_files=False)
        self._stores = stores

    def readable(self, *only: int | None) -> tuple[list[int], list[int]]:
        named = [self._stores.known(store).store.id for store in only if store is not None]
        asked = named or list(self._stores.vitals)
        answering = self._stores.answering
        return [s for s in asked if s in answering], [s for s in asked if s not in answering]


def _warn(text: str) -> None:
    log("monitor", text, level=logging.WARNING)
