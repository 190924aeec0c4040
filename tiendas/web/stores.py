"""The console's hold on the chain: what it knows already, and side doors for the rest."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from litestar.exceptions import HTTPException

from tiendas.model.errors import NoAnswer, TiendasError
from tiendas.monitor.ledger_reader import LedgerReader
from tiendas.monitor.sampler import Vitals, rounds
from tiendas.operator.chain import Chain
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.serving.log import log
from tiendas.settings.config import Config
from tiendas.settings.network import Network

FOLLOW_FOR_S = 60.0  # after the last look: a console that nobody watches reads no ledger
FOLLOW_EVERY_S = 0.25
RETRY_S = 5.0


class NothingSent(NoAnswer):
    """A store was silent while the console was only reading, so nothing is in doubt."""


class Stores:
    """Two threads keep it current, so that no request waits to learn that a store is down."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._stopping = threading.Event()
        self._rounds = rounds(config, _warn, self._stopping.wait)
        self.vitals: dict[int, Vitals] = next(self._rounds)
        self._follower = LedgerReader()
        self._follow_until = 0.0
        self._retired_read: set[int] = set()
        self._idle: deque[_WatchedChain] = deque()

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

    @property
    def network(self) -> Network:
        return self._config.network

    def name(self, store: int) -> str:
        return self.network.names.get(store) or f"Store {store}"

    def retired(self) -> tuple[list[int], list[int]]:
        """Those whose ledgers are on this machine, and the others."""
        retired = [each.id for each in self.network.stores if each.retired]
        here = [each for each in retired if os.access(self._config.database(each), os.R_OK)]
        return here, [each for each in retired if each not in here]

    def missing(self, silent: list[int], what: str, *, retired_too: bool = False) -> str:
        """What an answer lacks, in words for the page. It is empty if the answer is whole."""
        unread = dict.fromkeys([*silent, *(self.retired()[1] if retired_too else ())])
        why = "did not answer", "closed, and its records are on another machine"
        stores = [f"{self.name(each)} ({why[each not in self.vitals]})" for each in unread]
        return f"This lacks the {what} of {', '.join(stores)}." if stores else ""

    def known(self, store: int) -> Vitals:
        if (vitals := self.vitals.get(store)) is None:
            raise HTTPException(f"the chain has no store {store}", status_code=404)
        return vitals

    @contextmanager
    def reach(self, store: int | None = None) -> Iterator[Chain]:
        """A chain for this thread alone. If the store is down it refuses at once."""
        if store is not None and self.known(store).state == "down":
            raise HTTPException(
                f"{self.name(store)} is down, so nothing was sent to it", status_code=503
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
                chain.close_files()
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
        while not self._stopping.wait(FOLLOW_EVERY_S):
            with self.reach() as chain:
                while time.monotonic() < self._follow_until and not self._stopping.is_set():
                    if not self._follower.advance(chain, self.answering | self._unread(chain)):
                        break

    def _unread(self, chain: Chain) -> dict[int, StoreStatus]:
        """The retired stores, until each one's ledger has been read from its file."""
        unread = {}
        for store in self.retired()[0]:
            if store not in self._retired_read:
                with suppress(TiendasError):  # the pages say that it is still unread
                    unread[store] = status = chain.read(store, ReadStatus(), StoreStatus)
                    if self._follower.position(store) >= status.position:
                        self._retired_read.add(store)
        return unread


class _WatchedChain(Chain):
    """It never waits for a store that is known to be down, and reads only a retired one's file."""

    def __init__(self, config: Config, stores: Stores) -> None:
        super().__init__(config, from_files=False)
        self._stores = stores

    def close_files(self) -> None:
        self._files.close()
        self._stopped.clear()

    def _is_stopped_here(self, store: int) -> bool:
        return store not in self._stores.vitals and store in self._stores.retired()[0]

    def readable(self, *only: int | None) -> tuple[list[int], list[int]]:
        named = [self._stores.known(store).store.id for store in only if store is not None]
        asked = named or list(self._stores.vitals)
        answering = self._stores.answering
        return [s for s in asked if s in answering], [s for s in asked if s not in answering]


def _warn(text: str) -> None:
    log("monitor", text, level=logging.WARNING)
