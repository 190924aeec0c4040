"""What the jobs process does for its watchers, in threads, so that it never waits for either."""

import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import closing, suppress

from msgspec.msgpack import encode

from tiendas.errors import TiendasError
from tiendas.files.config import Config
from tiendas.jobs.bounds import one_line
from tiendas.jobs.signals import Deliver, Delivered, Low
from tiendas.jobs.watching import Watcher, Watchlist
from tiendas.udp import Bell

STOCK_LOOK_S = 2.0
STOCK_REST = 100  # times as long as a look took, so that a large stock costs the store little


class Dispatch:
    def __init__(self, config: Config, store: int) -> None:
        self.bell = Bell()
        self._config, self._store = config, store
        self._watchlist = Watchlist()
        self._news: deque[Delivered | Low] = deque()
        self._lookout = threading.Thread(target=self._watch_stock, daemon=True)

    def configure(self, watchlist: Watchlist) -> None:
        self._watchlist = watchlist
        if watchlist.low_below and not self._lookout.is_alive():
            self._lookout = threading.Thread(target=self._watch_stock, daemon=True)
            self._lookout.start()

    def send(self, order: Deliver) -> None:
        watcher = self._watchlist.watchers[order.watcher]
        threading.Thread(target=self._send, args=(watcher, order), daemon=True).start()

    def read(self) -> list[Delivered | Low]:
        self.bell.silence()
        return [self._news.popleft() for _ in range(len(self._news))]

    def _tell(self, news: Delivered | Low) -> None:
        self._news.append(news)
        self.bell.ring()

    def _send(self, watcher: Watcher, order: Deliver) -> None:
        """The sender limits its own time, and so ends even if this process is killed."""
        log = self._config.data / f"watchers{self._store}.log"
        command = [sys.executable, "-P", "-m", "tiendas.jobs.sender", str(self._store), str(log)]
        try:
            ran = subprocess.run(command, input=encode((watcher, order)), capture_output=True)
        except OSError as error:
            self._tell(Delivered(order.watcher, 0, f"the sender does not start ({error.strerror})"))
            return
        sent = order.events[: ran.stdout.count(b"\n")]
        why = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        problem = one_line(why or "it did not answer in time", 300) if ran.returncode else ""
        self._tell(Delivered(order.watcher, sent[-1].position if sent else 0, problem))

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
                    low = {row.product: row.available for row in rows if row.available < below}
                    rest_s = min(max(rest_s, STOCK_REST * (time.monotonic() - began)), 60.0)
                    if low.keys() != told:
                        told = low.keys()
                        self._tell(Low(low))
            time.sleep(rest_s)
