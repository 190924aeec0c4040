"""What the jobs process does for its watchers, in threads, so that it never waits for either."""

import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import closing, suppress

from msgspec.msgpack import encode

from tiendas.jobs.model.limits import one_line
from tiendas.jobs.model.worker_messages import EventsSent, Low, SendEvents
from tiendas.jobs.notify.watchers_file import Watcher, Watchlist
from tiendas.model.errors import TiendasError
from tiendas.settings.config import Config
from tiendas.system.udp import Waker

STOCK_LOOK_S = 2.0
STOCK_REST = 100  # times as long as a look took, so that a large stock costs the store little


class Notifier:
    def __init__(self, config: Config, store: int) -> None:
        self.waker = Waker()
        self._config, self._store = config, store
        self._watchlist = Watchlist()
        self._news: deque[EventsSent | Low] = deque()
        self._lookout = threading.Thread(target=self._watch_stock, daemon=True)

    def configure(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        if watchlist.low_below and not self._lookout.is_alive():
            self._lookout = threading.Thread(target=self._watch_stock, daemon=True)
            self._lookout.start()

    def send(self, order: SendEvents) -> None:
        watcher = self._watchlist.watchers[order.watcher]
        threading.Thread(target=self._send, args=(watcher, order), daemon=True).start()

    def read(self) -> list[EventsSent | Low]:
        self.waker.silence()
        return [self._news.popleft() for _ in range(len(self._news))]

    def _tell(self, news: EventsSent | Low) -> None:
        self._news.append(news)
        self.waker.ring()

    def _send(self, watcher: Watcher, order: SendEvents) -> None:
        """The sender limits its own time, and so ends even if this process is killed."""
        log = self._config.data / f"watchers{self._store}.log"
        key_file = self._config.folder / "watchers.key"
        start = [sys.executable, "-P", "-m", "tiendas.jobs.notify.sender"]
        command = [*start, str(self._store), str(log), str(key_file)]
        try:
            ran = subprocess.run(command, input=encode((watcher, order)), capture_output=True)
        except OSError as error:
            self._tell(
                EventsSent(order.watcher, 0, f"the sender does not start ({error.strerror})")
            )
            return
        sent = order.events[: ran.stdout.count(b"\n")]
        why = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        problem = one_line(why or "it did not answer in time", 300) if ran.returncode else ""
        retry_after_s = float(ran.stdout.rpartition(b"\n")[2] or 0)
        position = sent[-1].position if sent else 0
        self._tell(EventsSent(order.watcher, position, problem, retry_after_s))

    def _watch_stock(self) -> None:
        from tiendas.operator.chain import Chain

        told, store = None, self._store
        while True:
            began, rest_s = time.monotonic(), STOCK_LOOK_S
            if below := self._watchlist.low_below:
                with (
                    suppress(TiendasError, OSError),  # the next look may fare better
                    closing(Chain(Config(self._config.folder, "admin"))) as chain,
                ):
                    rows = chain.stock(store)
                    low = {
                        row.product: row.available
                        for row in rows
                        if row.available < below and row.is_restocked
                    }
                    rest_s = min(max(rest_s, STOCK_REST * (time.monotonic() - began)), 60.0)
                    if low.keys() != told:
                        told = low.keys()
                        self._tell(Low(low))
            time.sleep(rest_s)
