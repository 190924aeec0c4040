"""Measures a chain under loss, with a store cut, and under a flood.

python -m tests.benchmarks.faults [loss] [cut] [flood] [--scale 0.1]
"""

import argparse
import multiprocessing
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from statistics import median

from ecommerce import Client, Order
from tests.benchmarks import markdown
from tests.benchmarks.ring import as_orders, memory_mb, open_chain, selling, units_in
from tests.benchmarks.work import catalogue, one_liners
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Cut, Reconnect, Sell

PRODUCTS = catalogue(1_000)
ROUNDS = 5
FLOODERS = 8
CUT = 3  # the store

_firsts = count(0, 10**7)


def new_orders(size):
    return as_orders(one_liners(int(size), PRODUCTS, first=next(_firsts)))


def tell(shops, store, action):
    with shops.operator() as chain:
        chain.write(store, action, stamp(), object)


def loss(scale):
    """Each store loses 20% each way, so 36% are lost between two stores."""
    for spread in (False, True):
        orders = new_orders(100_000 * scale)
        with open_chain(PRODUCTS, spread=spread) as shops, Client(shops.folder) as client:
            for store in shops.processes:
                tell(shops, store, Reconnect(loss=0.2))
            with selling(shops, units_in(orders)):
                began = time.perf_counter()
                confirmed = sum(each.status == "confirmed" for each in client.place_many(orders))
                elapsed_s = time.perf_counter() - began
            shops.run("tiendas", "audit")
        yield (
            f"20% loss, {'each product in one store' if spread else 'every store has the product'}",
            f"{confirmed:,} of {len(orders):,} confirmed in {elapsed_s:.1f} s, and they add up",
            "all",
            confirmed == len(orders),
        )


def orders_a_second(shops, for_s, *, cut_meanwhile=False):
    """Of a new client. A cut comes at its first answer, so finding out about it is counted."""
    orders, confirmed = endless_orders(next(_firsts), time.monotonic() + for_s), 0
    with Client(shops.folder) as client:
        began = time.perf_counter()
        for results in client.place_batches(orders):
            confirmed += sum(result.status == "confirmed" for result in results)
            if cut_meanwhile:
                tell(shops, CUT, Cut())
                cut_meanwhile = False
            if (elapsed_s := time.perf_counter() - began) >= for_s:
                break
    return confirmed / elapsed_s


def restore_s(shops):
    """From the command to the store's first order, for a client that knows it as silent."""
    with Client(shops.folder) as client:
        assert client.place(new_orders(1)[0], stores=[CUT]).status == "unavailable"
        began = time.perf_counter()
        tell(shops, CUT, Reconnect())
        while client.place(new_orders(1)[0], stores=[CUT]).status != "confirmed":
            pass
        return time.perf_counter() - began


def cut(scale):
    for_s, shares, restores = 5 * scale, [], []
    for _ in range(ROUNDS):
        with open_chain(PRODUCTS) as shops:
            whole = orders_a_second(shops, for_s)
        with open_chain(PRODUCTS) as shops:
            shares.append(orders_a_second(shops, for_s, cut_meanwhile=True) / whole)
            restores.append(restore_s(shops))
    share, worst_s = median(shares), max(restores)
    measured = f"{share:.0%} (rounds from {min(shares):.0%} to {max(shares):.0%})"
    work = f"throughput in the {for_s:g} s after one of four stores is cut"
    yield work, measured, "at least 70%", share >= 0.7
    yield "a restored store's first order, worst", f"{worst_s:.2f} s", "within 1 s", worst_s <= 1


def endless_orders(first, until):
    for serial in count(first):
        if serial % 1000 == 0 and time.monotonic() > until + 1:
            return
        yield Order(f"W{serial}", {PRODUCTS[serial % len(PRODUCTS)]: 1})


def flood_from(folder, number, start, until):
    with Client(folder, channel=f"flood{number}") as client:
        time.sleep(max(0, start - time.monotonic()))
        return Counter(str(result.status) for result in client.place_many(endless_orders(0, until)))


def flood(scale):
    pool = ProcessPoolExecutor(FLOODERS, multiprocessing.get_context("spawn"))
    with open_chain(PRODUCTS, stores=1) as shops, shops.operator() as chain, pool:
        start = time.monotonic() + 5
        until, waits_ms = start + 20 * scale, []
        floods = [pool.submit(flood_from, shops.folder, n, start, until) for n in range(FLOODERS)]
        time.sleep(max(0, start - time.monotonic()))
        while time.monotonic() < until:
            began = time.perf_counter()
            sale, _ = chain.write(0, Sell({PRODUCTS[0]: 1}), stamp(), object)
            waits_ms.append(1000 * (time.perf_counter() - began))
            assert sale.status == "sold"
            time.sleep(0.02)
        outcomes = [each.result() for each in floods]
        peak_mb = memory_mb(shops.processes[0].pid, "VmHWM")
    in_all, fewest = sum(outcomes, Counter()), min(each["confirmed"] for each in outcomes)
    work = f"eight ecommerces flood one store for {until - start:.0f} s: its peak memory"
    yield work, f"{peak_mb:.0f} MB", "under 200 MB", peak_mb < 200
    done = f"{in_all['confirmed']:,} of {in_all.total():,}; the fewest for one, {fewest:,}"
    yield "orders confirmed meanwhile", done, "some for each", fewest > 0
    waits = f"worst {max(waits_ms):.0f} ms, median {median(waits_ms):.0f} ms of {len(waits_ms)}"
    yield "counter sales meanwhile", waits, "each within 100 ms", max(waits_ms) <= 100


def main():
    cases = {case.__name__: case for case in (loss, cut, flood)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(cases)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="of the orders and seconds")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()!r}")
    markdown.head("work", "measured", "target", "met")
    for name in arguments.cases or cases:
        for *cells, met in cases[name](arguments.scale):
            markdown.row(*cells, "yes" if met else "**no**")


if __name__ == "__main__":
    main()
