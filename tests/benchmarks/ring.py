"""Tiendas on the benchmark's work: real store processes, default settings, every unit checked."""

import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from ecommerce import Client, Order
from tests.benchmarks.peers import median_latency_ms
from tests.benchmarks.work import PLENTY
from tests.support import Shops, memory_mb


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
        yield shops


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
    with selling(shops, units), Client(shops.folder) as client:
        began = time.perf_counter()
        results = client.place_many(orders, **options)
        confirmed = sum(result.status == "confirmed" for result in results)
        elapsed = time.perf_counter() - began
    assert confirmed == count
    return elapsed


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
        began, peak_mb = time.perf_counter(), 0
        with shops.spawn("ecommerce", path, "--json", stdout=out) as process:
            while True:  # the peak in getrusage would include the copy of us that was forked
                peak_mb = max(peak_mb, memory_mb(process.pid, "VmHWM"))
                try:
                    process.wait(0.02)
                    break
                except subprocess.TimeoutExpired:
                    continue
        elapsed = time.perf_counter() - began
        out.seek(0)
        assert sum(b'"confirmed"' in line for line in out) == len(one_liners)
    return elapsed, peak_mb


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
