"""One ecommerce process of a drill. It places each round on time, and prints what it is told."""

import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from msgspec import Struct

from ecommerce import Client
from ecommerce.client.core import Options
from ecommerce.model import Order, Result
from killer.drill.plan import ROUND_S, DrillPlan, OrderScript
from tiendas.model.errors import StorageError
from tiendas.model.values import LIVE

TIMEOUT_S = 3.0
HOLD_S = 2.0
REPEATED_ROUNDS = 8  # after a restart, as a shop that cannot tell how far it had got
THREADS = 64

OPTIONS: dict[OrderScript, Options] = {
    OrderScript.NOW: {"pickup": "now"},
    OrderScript.SPLIT: {"pickup": "now", "split": True},
    OrderScript.PAYS: {"pickup": "checkout", "hold": HOLD_S},
    OrderScript.CANCELS: {"pickup": "later", "hold": HOLD_S},
    OrderScript.COLLECTS: {"pickup": "later", "hold": HOLD_S},
}


class Brief(Struct):
    folder: str
    channel: str
    plan: DrillPlan
    began: float  # on the steady clock, which the processes of one machine share


def open_client(folder: Path, channel: str) -> Client:
    # The journal is named, so that a TIENDAS_JOURNAL of a real shop is never touched.
    return Client(folder, channel=channel, journal="sqlite")


class Shopper:
    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._client = open_client(Path(brief.folder), brief.channel)
        self._printing = threading.Lock()
        self._idle_threads = threading.Semaphore(THREADS)

    def run(self) -> None:
        brief, pool = self._brief, ThreadPoolExecutor(THREADS)
        current = min(int((time.monotonic() - brief.began) / ROUND_S), brief.plan.rounds)
        for number in range(max(0, current - REPEATED_ROUNDS), brief.plan.rounds):
            time.sleep(max(0.0, brief.began + number * ROUND_S - time.monotonic()))
            for way, orders in brief.plan.orders(brief.channel, number).items():
                self._idle_threads.acquire()
                pool.submit(self._serve, way, orders)
        pool.shutdown()
        self._client.close()

    def _serve(self, way: OrderScript, orders: list[Order]) -> None:
        try:
            options: Options = {"timeout": TIMEOUT_S, **OPTIONS[way]}
            for results in self._client.place_batches(orders, **options):
                self._print(results)
                if way in (OrderScript.PAYS, OrderScript.CANCELS):
                    wish = self._client.confirm if way is OrderScript.PAYS else self._client.cancel
                    for result in results:
                        if result.status in LIVE:
                            self._print([wish(result.order, timeout=TIMEOUT_S)])
        except StorageError:  # a stopped twin has the journal; the drill places what is left open
            pass
        except Exception:
            traceback.print_exc()  # into its log, which the drill quotes when it finds it dead
            os._exit(1)
        self._idle_threads.release()

    def _print(self, results: list[Result]) -> None:
        with self._printing:
            sys.stdout.buffer.write(msgspec.json.encode(results) + b"\n")
            sys.stdout.buffer.flush()


def _end_with_the_drill() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_drill, daemon=True).start()
    Shopper(msgspec.json.decode(sys.argv[1], type=Brief)).run()
