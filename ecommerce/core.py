"""What every client shares: checks a caller's arguments, and makes calls for the engine."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import TypedDict, Unpack

from ecommerce.engine import Engine, Listener
from ecommerce.journal.sql import Sql
from ecommerce.journal.sqlite import Sqlite
from ecommerce.model import Order, Result, Terms
from ecommerce.rules.desk import Desk
from ecommerce.rules.errands import Errand
from ecommerce.rules.intake import Intake
from ecommerce.rules.roster import Roster
from ecommerce.rules.tracker import Call
from tiendas.errors import BadInput, TiendasError
from tiendas.files.config import Config
from tiendas.files.durations import parse_duration
from tiendas.names import clean_id
from tiendas.protocol.values import Status

DEFAULT_CHANNEL = "web"
ORDER_TIMEOUT_S = 30.0
WISH_TIMEOUT_S = 5.0
SIMULATED_HOLD_S = 1.0
MAX_CHANNEL_CHARS = 40

Duration = float | str | timedelta  # seconds, or text such as "48h"


class Options(TypedDict, total=False):
    """How to place. `pickup` and `hold` default to network.toml's."""

    pickup: str | None  # "now", "later", "checkout" or "simulated"
    hold: Duration | None
    stores: Sequence[int] | None  # only these, in this order
    split: bool
    entry: int | None
    timeout: Duration | None  # for each order, from when it is sent


def seconds(duration: Duration, what: str) -> float:
    given = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not (value := parse_duration(given, what)):
        raise BadInput(f"{what} must be longer than 0")
    return value


class Core:
    def __init__(self, config: str | os.PathLike[str] | None, channel: str) -> None:
        self.config = Config(config, "orders")
        self.channel = clean_id(channel, "channel", MAX_CHANNEL_CHARS)
        self._intake = Intake()
        self._starting = {os.getpid(): threading.Lock()}
        self._closed = False
        self._engine = self._start()

    @property
    def engine(self) -> Engine:
        """After a fork or a failed commit, a new engine takes over from the journal."""
        if not self._engine.is_running:
            # A lock for each process, as a fork may catch the parent's while it is held.
            with self._starting.setdefault(os.getpid(), threading.Lock()):
                if self._closed:
                    raise TiendasError("the client is closed")
                if not self._engine.is_running:
                    self._engine = self._start()
        return self._engine

    def close(self) -> None:
        self._closed = True
        if self._engine.is_running:
            self._engine.close()

    def terms(self, **options: Unpack[Options]) -> Terms:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        network = self.config.network
        # Playing a customer is for trying things out, so it has to be asked for here.
        waits = network.pickup == "later" or options.get("hold") is not None
        pickup = options.get("pickup") or ("later" if waits else "now")
        choices: dict[str, tuple[Status, Duration]] = {
            "now": (Status.CONFIRMED, 0),
            "later": (Status.RESERVED, network.hold),
            "checkout": (Status.HELD, network.checkout_hold),
            "simulated": (Status.RESERVED, SIMULATED_HOLD_S),
        }
        if pickup not in choices:
            raise BadInput(f"pickup must be one of {', '.join(choices)}, not {pickup!r}")
        wish, usual_hold = choices[pickup]
        hold, timeout, entry = options.get("hold"), options.get("timeout"), options.get("entry")
        if hold is not None and pickup == "now":
            raise BadInput("a hold needs a later pickup: an order picked up now is sold at once")
        hold_s = 0.0 if pickup == "now" else seconds(usual_hold if hold is None else hold, "hold")
        stores = tuple(
            dict.fromkeys(network.store(each).id for each in options.get("stores") or ())
        )
        if entry is not None and network.store(entry) and stores and entry not in stores:
            raise BadInput(f"the entry store, {entry}, is not one of the order's stores")
        timeout_s = ORDER_TIMEOUT_S if timeout is None else seconds(timeout, "timeout")
        split = bool(options.get("split"))
        return Terms(wish, hold_s, stores, split, entry, timeout_s, pickup == "simulated")

    def placing(
        self, listener: Listener, orders: Sequence[Order], terms: Terms
    ) -> tuple[Call, list[Result]]:
        """The call that places the valid orders, and the rejections of the others."""
        ids, baskets, rejected = self._intake.check(orders, self.config.network.max_quantity)
        return lambda tracker: tracker.place(listener, ids, baskets, terms), rejected

    def wishing(
        self,
        listener: Listener,
        ids: Iterable[str],
        wish: Status | None,
        hold: Duration | None,
        timeout: Duration | None,
    ) -> Call:
        """With no wish, it extends the hold."""
        orders, timeout_s = list(map(clean_id, ids)), seconds(timeout or WISH_TIMEOUT_S, "timeout")
        timed = wish in (None, Status.RESERVED)
        hold_s = seconds(self.config.network.hold if hold is None else hold, "hold") if timed else 0
        return lambda tracker: tracker.follower.wish(listener, orders, wish, hold_s, timeout_s)

    def looking_up(self, listener: Listener, ids: Iterable[str], timeout: Duration | None) -> Call:
        orders, timeout_s = list(map(clean_id, ids)), seconds(timeout or 2.0, "timeout")
        return lambda tracker: tracker.follower.look_up(listener, orders, timeout_s)

    def running(self, listener: Listener, errand: Callable[[Desk, Roster], Errand[object]]) -> Call:
        return lambda tracker: tracker.run(listener, errand)

    def _start(self) -> Engine:
        return Engine(self.config, self.channel, self._open_journal())

    def _open_journal(self) -> Sql:
        self.config.make_data_folder()
        return Sqlite(self.config.journal(self.channel))
