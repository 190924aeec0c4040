"""Measures what copies cost: a sale's extra round trip, a copy made from nothing, and a restore.

python -m tests.benchmarks.copies [--scale 0.1]
"""

import argparse
import threading
import time
from contextlib import contextmanager
from statistics import median

from ecommerce import Client
from tests.benchmarks import markdown
from tests.benchmarks.ring import as_orders, open_chain
from tests.benchmarks.work import catalogue, one_liners
from tiendas.operator.admin.backups import database_files
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Cut, Reconnect, Sale, Sell

PRODUCTS = catalogue(1_000)
DELAY_S = 0.02  # each way, on the holder's link
SALE_GAP_S = 0.02


def sale_ms(chain, store):
    began = time.perf_counter()
    chain.write(store, Sell({PRODUCTS[0]: 1}), stamp(), Sale)
    return (time.perf_counter() - began) * 1000


@contextmanager
def counters_at_work(shops, *stores):
    """Gives the time that each sale took."""
    times_ms, closing = [], threading.Event()

    def work():
        with shops.operator() as chain:
            while not closing.wait(SALE_GAP_S):
                times_ms.extend(sale_ms(chain, store) for store in stores)

    clerk = threading.Thread(target=work)
    clerk.start()
    try:
        yield times_ms
    finally:
        closing.set()
        clerk.join()


def round_trips():
    with open_chain(PRODUCTS, 2) as shops, shops.operator() as chain:

        def median_after(store, action):
            chain.write(store, action, stamp(), object)
            if not isinstance(action, Cut):
                shops.wait_for_copy(0)
            return median(sale_ms(chain, 0) for _ in range(50))

        near = median_after(1, Reconnect())
        far = median_after(1, Reconnect(delay_s=DELAY_S))
        cut = median_after(0, Cut())
    trips = (far - near) / (2000 * DELAY_S)
    yield "a sale, with its copy on loopback", f"{near:.1f} ms", "", True
    yield "the same, 40 ms away", f"{far:.1f} ms: {trips:.2f} round trips more", "1", trips < 1.2
    yield "the same, at a cut store", f"{cut:.1f} ms", "no round trip", cut < (near + far) / 2


def a_long_ledger(orders):
    with open_chain(PRODUCTS, 2) as shops:
        with Client(shops.folder) as client:
            placed = client.place_many(as_orders(one_liners(orders, PRODUCTS)), stores=[0])
            assert {each.status for each in placed} == {"confirmed"}
        shops.stop(1)
        for path in shops.config.data.glob("copies/store0-*"):
            path.unlink()
        began = time.perf_counter()
        shops.start([1])
        with counters_at_work(shops, 0, 1) as times_ms:
            shops.wait_for_copy(0)
            yield timed(f"copying {orders:,} orders from nothing", began)
            time.sleep(2 * SALE_GAP_S)
        yield longest("the longest sale meanwhile, at either store", times_ms)

        level = shops.level(0, PRODUCTS[0])
        shops.kill(0)
        for path in database_files(shops.config, 0):
            path.unlink()
        with counters_at_work(shops, 1) as times_ms:
            time.sleep(0.5)  # its first sale waits for the dead store, which held its copy
            times_ms.clear()
            began = time.perf_counter()
            shops.run("tiendas", "restore", "--id", 0, "--complete")
            restoring = timed("restoring them", began)
        shops.start([0])
        assert shops.level(0, PRODUCTS[0]) == level, "the restored store differs"
        yield restoring
        yield longest("the longest sale meanwhile, at the holder", times_ms)


def timed(work, began):
    elapsed_s = time.perf_counter() - began
    return work, f"{elapsed_s:.1f} s", "under 30 s", elapsed_s < 30


def longest(work, times_ms):
    return work, f"{max(times_ms):.0f} ms, of {len(times_ms)}", "under 50 ms", max(times_ms) < 50


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the million orders")
    orders = int(1_000_000 * parser.parse_args().scale)
    markdown.head("work", "measured", "target", "met")
    for case in (round_trips(), a_long_ledger(orders)):
        for *cells, is_met in case:
            markdown.row(*cells, markdown.verdict(is_met))


if __name__ == "__main__":
    main()
