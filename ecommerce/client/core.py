"""What a client is made of: its settings, and an engine that is replaced when it has stopped."""

import os
import threading
import time
import weakref
from collections.abc import Sequence
from datetime import timedelta
from typing import TypedDict, Unpack

from ecommerce.client.engine import Engine
from ecommerce.client.nearness import nearest_first
from ecommerce.journal.sql import Sql
from ecommerce.journal.sqlite import Sqlite
from ecommerce.model import Terms
from ecommerce.rules.intake import Intake
from tiendas.model.durations import parse_duration
from tiendas.model.errors import BadInput, StorageError, TiendasError
from tiendas.model.handling import clean_link, clean_text
from tiendas.model.ids import clean_id
from tiendas.model.values import PLAIN_PICKUP, Handling, Status
from tiendas.settings.config import Config
from tiendas.system.extras import require_extra

DEFAULT_CHANNEL = "web"
ORDER_TIMEOUT_S = 30.0
SIMULATED_HOLD_S = 1.0
MAX_CHANNEL_CHARS = 40
SQLITE = "sqlite"
NO_HOLD_TO_SHIP = "an order to ship takes no hold: it waits until it is shipped or cancelled"

Folder = str | os.PathLike[str]
Duration = float | str | timedelta  # seconds, or text such as "48h"


class Options(TypedDict, total=False):
    """How to place. `pickup` and `hold` default to network.toml's."""

    pickup: str | None  # "now", "later", "ship", "checkout" or "simulated"
    hold: Duration | None
    stores: Sequence[int] | None  # only these, in this order
    split: bool
    entry: int | None
    timeout: Duration | None  # for each order, from when it is sent
    near: Sequence[float] | str | None  # the customer's latitude and longitude
    note: str | None  # for the staff who pick it
    link: str | None  # to the shop's own page for the order


def seconds(duration: Duration, what: str) -> float:
    given = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not (value := parse_duration(given, what)):
        raise BadInput(f"{what} must be longer than 0")
    return value


class Core:
    def __init__(
        self, config: Folder | None, channel: str | None, journal: str | None, *, live: bool
    ) -> None:
        self.live = live
        self.config = Config(config, "orders")
        if channel is None:
            channel = os.environ.get("TIENDAS_CHANNEL") or DEFAULT_CHANNEL
        self.channel = clean_id(channel, "channel", MAX_CHANNEL_CHARS)
        self.journal = journal or os.environ.get("TIENDAS_JOURNAL") or SQLITE
        self.intake = Intake()
        self._locks: dict[int, threading.Lock] = {}
        self._closed = False
        self._engine: Engine | None = None
        self._failed_start: tuple[float, str] | None = None
        self._usual_terms = self.config.network, self._terms({})

    @property
    def running_engine(self) -> Engine | None:
        engine = self._engine
        return engine if engine and engine.is_running else None

    def engine(self) -> Engine:
        """After a fork, a failed commit or a lost connection, a new one takes over the journal."""
        if engine := self.running_engine:
            return engine
        asked_at = time.monotonic()
        with self._lock():
            if self._closed:
                raise TiendasError("the client is closed")
            if engine := self.running_engine:
                return engine
            # Callers that queued behind a failed start do not each wait for one more.
            if self._failed_start and self._failed_start[0] > asked_at:
                raise StorageError(self._failed_start[1])
            try:
                self._engine = engine = Engine(
                    self.config, self.channel, self._open_journal(), live=self.live
                )
            except StorageError as error:
                self._failed_start = time.monotonic(), str(error)
                raise
            weakref.finalize(self, _let_go, weakref.ref(engine))
            return engine

    def close(self) -> None:
        with self._lock():
            engine, self._engine, self._closed = self.running_engine, None, True
            if engine:
                engine.close()

    def terms(self, **options: Unpack[Options]) -> Terms:
        network, usual = self._usual_terms
        return usual if not options and network is self.config.network else self._terms(options)

    def _terms(self, options: Options) -> Terms:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        network = self.config.network
        # Playing a customer is for trying things out, so it has to be asked for here.
        waits = network.pickup == "later" or options.get("hold") is not None
        pickup = options.get("pickup") or ("later" if waits else "now")
        choices: dict[str, tuple[Status, Duration]] = {
            "now": (Status.CONFIRMED, 0),
            "later": (Status.RESERVED, network.hold),
            "ship": (Status.RESERVED, network.hold),
            "checkout": (Status.HELD, network.checkout_hold),
            "simulated": (Status.RESERVED, SIMULATED_HOLD_S),
        }
        if pickup not in choices:
            raise BadInput(f"pickup must be one of {', '.join(choices)}, not {pickup!r}")
        wish, usual_hold = choices[pickup]
        hold, timeout, entry = options.get("hold"), options.get("timeout"), options.get("entry")
        if hold is not None and pickup == "now":
            raise BadInput("a hold needs a later pickup: an order picked up now is sold at once")
        if hold is not None and pickup == "ship":
            raise BadInput(NO_HOLD_TO_SHIP)
        hold_s = 0.0 if pickup == "now" else seconds(usual_hold if hold is None else hold, "hold")
        named = options.get("stores")
        stores = tuple(dict.fromkeys(network.store(each).id for each in named or ()))
        if named is not None and not stores:
            raise BadInput("the list of stores is empty: leave it out to ask every store")
        if entry is not None and network.store(entry) and stores and entry not in stores:
            raise BadInput(f"the entry store, {entry}, is not one of the order's stores")
        timeout_s = ORDER_TIMEOUT_S if timeout is None else seconds(timeout, "timeout")
        split = bool(options.get("split"))
        near, note, link = options.get("near"), options.get("note"), options.get("link")
        if near is not None and entry is not None:
            raise BadInput("give near or entry, not both: the nearest store is asked first")
        handling = PLAIN_PICKUP
        if note or link or pickup == "ship":
            texts = clean_text(note or "", "note"), clean_link(link or "")
            handling = Handling(pickup == "ship", *texts)
        return Terms(
            *(wish, hold_s, stores, split, entry, timeout_s, pickup == "simulated"),
            handling=handling,
            nearest=() if near is None else nearest_first(network, near),
        )

    def _lock(self) -> threading.Lock:
        # One for each process, as a fork may catch the parent's while it is held.
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _open_journal(self) -> Sql:
        if self.journal == SQLITE:
            self.config.make_data_folder()
            return Sqlite(self.config.journal(self.channel))
        if not self.journal.startswith(("postgresql://", "postgres://")):
            raise BadInput(f"the journal must be {SQLITE!r}, or a URL that starts postgresql://")
        require_extra("postgres", "a journal in PostgreSQL")
        from ecommerce.journal.postgres import Postgres

        return Postgres(self.journal, self.channel)


def _let_go(reference: "weakref.ref[Engine]") -> None:
    """For a client that was dropped without being closed."""
    if engine := reference():
        engine.leave()
