"""Every `tiendas` command on a small chain and a large one, and how long it holds up a sale.

While a command runs, a till sells at the busiest store every few milliseconds.
"""

import argparse
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from ecommerce import Client
from tests.benchmarks import chains, markdown, work
from tests.benchmarks.chains import BUSIEST, LARGE, SMALL
from tests.support import wait_for
from tiendas.operator import back_room, counter
from tiendas.operator.side_doors import stamp
from tiendas.tables.writer import write_table

MAX_WAIT_MS = 50
MAX_FILE_WAIT_MS = 100  # while a long delivery or count is booked
PAUSE_S = 0.005


class Survey:
    def __init__(self, shops, size):
        self.shops, self.size = shops, size
        self.rows = {}  # seconds, the longest wait of a sale, and its target

    @contextmanager
    def timing(self, name, *, bound, selling=True):
        done = Event()
        with ThreadPoolExecutor(1) as pool:
            longest = pool.submit(self.sell_until, done) if selling else None
            began = time.perf_counter()
            try:
                yield
            finally:
                seconds = time.perf_counter() - began
                done.set()
            self.rows[name] = (
                seconds,
                longest and longest.result(),
                MAX_WAIT_MS if bound is True else bound,
            )

    def sell_until(self, done):
        longest_s = 0.0
        with self.shops.operator() as chain:
            while not done.wait(PAUSE_S):
                began = time.perf_counter()
                assert counter.sell(chain, BUSIEST, {"TILL": 1}, stamp()).status == "sold"
                longest_s = max(longest_s, time.perf_counter() - began)
        return 1000 * longest_s

    def run(self, command, *, bound=False, selling=True, name=None, **options):
        with self.timing(f"`{name or command}`", bound=bound, selling=selling):
            return self.shops.run("tiendas", *command.split(), cwd=self.shops.folder, **options)

    def read(self, *commands):
        for command in commands:  # taking in a long output would stall our own till
            self.run(command, bound=True, stdout=subprocess.DEVNULL)

    def take(self):
        shops, run = self.shops, self.run
        with shops.operator() as chain:
            back_room.receive(chain, BUSIEST, {"TILL": work.PLENTY}, stamp())
        for name, units in (("all.csv", 1_000), ("box.csv", 1)):
            rows = ((each, units) for each in work.catalogue(self.size.products))
            write_table(shops.folder / name, ("product", "quantity"), rows)
        with self.timing("nothing, for a second", bound=True):
            time.sleep(1)
        self.read("status", "stock SKU00007", "stock --id 0", "stock --json")
        self.read("stock --id 0 --search article", "picklist --id 0", "picklist --id 0 --json")
        self.read("history SKU00007", "history 7", "history --order W00000007")
        self.read("export stock.out.csv", "export stock.out.xlsx --id 0")
        self.read("export ledger.csv --report ledger", "export open.json --report reservations")
        self.read("report sales --json", "report reorder --json")
        self.read("audit", "backup", "doctor", "keys")
        self.read("receive all.csv --id 0 --dry-run", "count all.csv --id 0 --at 1h --dry-run")
        self.expire()
        self.read("putback --id 0")
        for command in (
            *("sell --id 0 SKU00007 1", "ready --id 0 R7", "pickup --id 0 R7"),
            *("return --id 1 W00000007", "putback --id 0 --all", "product --id 0 A --safety 1"),
            *("receive --id 0 SKU00007=1", "count --id 0 SKU00007=999 --at 1h"),
        ):
            run(command)
        for command in ("receive all.csv --id 0", "count all.csv --id 0 --at now"):
            run(command, bound=MAX_FILE_WAIT_MS)
        sent = run("transfer send box.csv --id 0 --to 1 --json").line["transfer"]
        self.read("transfer list", "stock --id 0 --json")
        run(f"transfer receive --id 1 {sent}", name="transfer receive")
        for command in ("pause --id 1", "resume --id 1", "keys rotate", "add-store Puerto"):
            run(command, selling=command != "keys rotate")  # the till would keep the old key
        shops.start()
        run("retire --id 4")
        shops.stop(*shops.processes)
        run("restore --id 0", selling=False)
        run("reset --yes", selling=False)
        return self.rows

    def expire(self):
        """As many reservations again, all due at one moment."""
        until = time.time() + 2 + self.size.reservations / 5_000
        chains.reserve(self.shops, self.size, "E", until)
        assert time.time() < until, "the machine is too busy to place them in time"
        time.sleep(max(0, until - time.time() - 0.1))
        with self.shops.operator() as chain, self.timing("a mass expiry", bound=True):
            wait_for(lambda: chain.statuses()[BUSIEST].reservations == self.size.reservations)
        with Client(self.shops.folder) as client, self.timing("its news is read", bound=True):
            assert sum(each.kind == "expired" for each in client.events()) == self.size.reservations


def compare(survey, description, heading, time_in_words):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="0.1 for a quick look")
    surveys = []
    for size in (SMALL, LARGE.scaled(parser.parse_args().scale)):
        with chains.trading_chain(size) as shops:
            surveys.append(survey(shops, size).take())
    small, large = surveys
    waits = "longest wait of a sale", "target", "result"
    markdown.head(heading, "small chain", "large chain", *waits)
    for name, (seconds, wait_ms, bound) in large.items():
        wait_ms = wait_ms and max(wait_ms, small[name][1])
        judged = (f"{bound} ms", markdown.verdict(wait_ms <= bound)) if bound else ("", "")
        times = map(time_in_words, (small[name][0], seconds))
        markdown.row(name, *times, f"{wait_ms:.0f} ms" if wait_ms else "", *judged)


if __name__ == "__main__":
    compare(Survey, __doc__, "command", lambda seconds: f"{seconds:.2f} s")
