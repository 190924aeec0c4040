"""Checkouts and live stock over slow links, in round trips: make bench NAME=wan

Each store's own bad link (`asesino --delay`) delays what it sends and receives on the network, so
that a round trip from the web shop takes 30 to 80 ms. A checkout is timed against the link of the
store that holds its product.
"""

import argparse
import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ecommerce import Client, Order
from tests.benchmarks import markdown, work
from tests.benchmarks.ring import open_chain
from tests.support import wait_for
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands

ROUND_TRIPS_S = (0.03, 0.08)
LOSS = 0.01
SHOPPERS = 4
SILENT = (1, 2, 3)


class Wan:
    def __init__(self, shops, products, client, chain):
        self.shops, self.client, self.chain = shops, client, chain
        chance, stores = random.Random(0), len(shops.processes)
        self.trips_s = [chance.uniform(*ROUND_TRIPS_S) for _ in range(stores)]
        self.fresh = [(product, place % stores) for place, product in enumerate(products)]
        chance.shuffle(self.fresh)

    def set_links(self, loss):
        for store, trip_s in enumerate(self.trips_s):
            self.chain.write(store, commands.Reconnect(loss, trip_s / 2), stamp(), object)
        time.sleep(4)  # until the links have measured their new round trips
        wait_for(lambda: not self.client.stock_page().silent, "every store")

    def take(self, count, but=()):
        """Products that were never ordered, each with its store."""
        taken = [each for each in self.fresh if each[1] not in but][:count]
        self.fresh = [each for each in self.fresh if each not in taken]
        return taken

    def checkout(self, item):
        product, store = item
        began = time.perf_counter()
        result = self.client.hold(Order(f"W{product}", {product: 1}))
        took_s = time.perf_counter() - began
        assert (result.status, result.stores) == ("held", (store,)), result
        return took_s / self.trips_s[store]

    def checkouts(self, count):
        with ThreadPoolExecutor(SHOPPERS) as pool:
            trips = list(pool.map(self.checkout, self.take(count)))
        return statistics.median(trips), statistics.quantiles(trips, n=20)[-1]

    def scattered_lines(self):
        (one, store), *_ = self.take(1)
        (other, second), *_ = self.take(1, but=[store])
        whole = self.client.hold(Order("whole", {one: 1, other: 1}))
        split = self.client.hold(Order("split", {one: 1, other: 1}), split=True)
        return whole.status == "out_of_stock" and set(split.stores) == {store, second}

    def sale_lags_ms(self, count):
        """From the moment that a sale is asked for until the shop has it, less one round trip."""
        *_, last = self.client.stock_pages()
        heard, lags_ms = {}, []
        sales = self.take(count)

        def follow():
            with closing(self.client.stock(last.cursor, follow=True)) as levels:
                for level in levels:
                    heard[level.product] = time.perf_counter()
                    if level.product == sales[-1][0]:
                        return

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        for product, store in sales:
            began = time.perf_counter()
            self.chain.write(store, commands.Sell({product: 1}), stamp(), commands.Sale)
            wait_for(lambda: product in heard, "the sale")  # noqa: B023
            lags_ms.append(1000 * (heard[product] - began - self.trips_s[store]))
        follower.join()
        return lags_ms

    def after_silence(self):
        for store in SILENT:
            self.shops.kill(store)
        time.sleep(3)
        return self.checkout(self.take(1, but=SILENT)[0])


def measure(stores, count):
    products = work.catalogue(4 * count + 4 * stores)
    with (
        open_chain(products, stores, spread=True) as shops,
        Client(shops.folder) as client,
        shops.operator() as chain,
    ):
        wan = Wan(shops, products, client, chain)

        def row(what, figure, is_met):
            markdown.row(str(stores), what, figure, markdown.verdict(is_met))

        wan.set_links(LOSS)
        first = wan.checkout(wan.take(1)[0])
        markdown.row(str(stores), "a process's first checkout", f"{first:.2f}", "none")
        median, p95 = wan.checkouts(count)
        row("a checkout, 1% loss", f"median {median:.2f}, p95 {p95:.2f}", median <= 2.3)
        wan.set_links(0)
        median, p95 = wan.checkouts(count)
        is_met = median <= 2.3 and p95 <= 3
        row("a checkout, no loss", f"median {median:.2f}, p95 {p95:.2f}", is_met)
        is_right = wan.scattered_lines()
        row("lines that no store holds together", "right" if is_right else "wrong", is_right)
        lags_ms = wan.sale_lags_ms(20)
        row("a counter sale, at worst", f"1 {max(lags_ms):+.0f} ms", max(lags_ms) <= 100)
        trips = wan.after_silence()
        row("a checkout 3 s after three stores died", f"{trips:.2f}", trips <= 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", type=int, nargs="+", default=[12, 32])
    parser.add_argument("--checkouts", type=int, default=200)
    options = parser.parse_args()
    markdown.head("stores", "what", "round trips", "target")
    for stores in options.stores:
        measure(stores, options.checkouts)


if __name__ == "__main__":
    main()
