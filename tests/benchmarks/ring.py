"""Tiendas on the benchmark's work: real store processes, default settings, every unit checked."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from operator import sub
from pathlib import Path

from ecommerce import Client, Order
from tests.benchmarks.peers import median_latency_ms
from tests.benchmarks.work import PLENTY
from tests.support import Shops, memory_mb, wait_for
from tiendas.protocol.status import ReadStatus

PATIENCE_S = 60
QUIET_S = 0.7


@contextmanager
def open_chain(products, stores=4, *, spread=False, max_quantity=256):
    """With `spread`, each product is in one store only."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Shops(Path(folder), stores, max_quantity) as shops,
    ):
        for store in range(stores):
            mine = products[store::stores] if spread else products
            shops.write_stock(store, dict.fromkeys(mine, PLENTY))
        for first in range(0, stores, 4):  # more at once could take too long over a large stock
            shops.start(range(stores)[first : first + 4])
        wait_until_quiet(shops)
        yield shops


def wait_until_quiet(shops):
    """A new chain first shares its catalogue. That is loading, which is not timed for anybody."""

    def is_quiet():
        pids = [process.pid for process in shops.processes.values()]
        before = list(map(cpu_s, pids))
        time.sleep(QUIET_S)
        return max(map(sub, map(cpu_s, pids), before)) < 0.02 * QUIET_S

    wait_for(is_quiet, "the new chain to fall quiet", 300)


def wait_for_copies(chain):
    """Until each store's copy has all that its ledger has now. It looks often, as it is timed."""
    statuses, give_up_at = chain.statuses(PATIENCE_S), time.monotonic() + PATIENCE_S
    assert len(statuses) == len(chain.config.network.active), "a store is silent"
    for store, status in statuses.items() if len(statuses) > 1 else ():
        end, copy = status.position, status.copy
        while not (copy.copied and copy.position >= end):
            assert time.monotonic() < give_up_at, f"the copy of store {store} stays behind"
            time.sleep(0.003)
            copy = chain.doors.ask(store, ReadStatus()).outcome.copy


@contextmanager
def timed_until_copied(shops):
    """Gives a list, which gets the seconds until the work is over and every copy has caught up."""
    with shops.operator() as chain:
        wait_for_copies(chain)
        elapsed, began = [], time.perf_counter()
        yield elapsed
        wait_for_copies(chain)
        elapsed.append(time.perf_counter() - began)


@contextmanager
def selling(shops, units):
    """Checks that exactly this many units leave the chain meanwhile."""

    def on_hand():
        with shops.operator() as chain:
            return sum(row.on_hand for store in shops.processes for row in chain.stock(store))

    before = on_hand()
    yield
    assert before - on_hand() == units, "units were lost or doubled"


def as_orders(one_liners):
    return [Order(order, {product: units}) for order, product, units in one_liners]


def units_in(orders):
    return sum(sum(order.lines.values()) for order in orders)


def place_many_s(shops, orders, **options):
    return _placing_s(shops, orders, len(orders), units_in(orders), options)


def place_rows_s(shops, rows, **options):
    """From the plain rows that the peers get: making each `Order` is part of the time."""
    orders = (Order(order, {product: units}) for order, product, units in rows)
    return _placing_s(shops, orders, len(rows), sum(row[2] for row in rows), options)


def _placing_s(shops, orders, count, units, options):
    """A new client each time, so that it has to find out again where the products are."""
    with selling(shops, units), Client(shops.folder) as client, timed_until_copied(shops) as took:
        results = client.place_many(orders, **options)
        confirmed = sum(result.status == "confirmed" for result in results)
    assert confirmed == count
    return took[0]


def client_start_s(shops):
    began = time.perf_counter()
    with Client(shops.folder):
        return time.perf_counter() - began


def single_latency_ms(shops, rows):
    with selling(shops, sum(row[2] for row in rows)), Client(shops.folder) as client:
        return median_latency_ms(lambda row: client.place(Order(row[0], {row[1]: row[2]})), rows)


def file_run(shops, one_liners):
    """The seconds and peak megabytes of `ecommerce FILE --json`, as a whole process."""
    rows = "".join(f"{order},{product},{units}\n" for order, product, units in one_liners)
    path = shops.file("orders.csv", "order,product,quantity\n" + rows)
    with selling(shops, sum(row[2] for row in one_liners)), tempfile.TemporaryFile() as out:
        peak_mb, words = 0, ("ecommerce", path, "--json")
        with timed_until_copied(shops) as took, shops.spawn(*words, stdout=out) as process:
            while True:  # the peak in getrusage would include the copy of us that was forked
                peak_mb = max(peak_mb, memory_mb(process.pid, "VmHWM"))
                try:
                    process.wait(0.02)
                    break
                except subprocess.TimeoutExpired:
                    continue
        out.seek(0)
        assert sum(b'"confirmed"' in line for line in out) == len(one_liners)
    return took[0], peak_mb


def command_s(shops, *words):
    began = time.perf_counter()
    shops.run(*words)
    return time.perf_counter() - began


def cpu_s(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def restart_s(shops, store):
    shops.kill(store)
    os.sync()
    began = time.perf_counter()
    shops.start([store])
    return time.perf_counter() - began
