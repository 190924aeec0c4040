"""Measures a chain under loss, with a store cut, and under a flood. It prints JSON Lines.

python -m tests.benchmarks.faults [loss] [cut] [flood] [--scale 0.1]
"""

import argparse
import json
import multiprocessing
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count

from ecommerce import Client, Order
from tests.benchmarks.ring import as_orders, memory_mb, open_chain, selling, units_in
from tests.benchmarks.work import catalogue, one_liners
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Cut, Reconnect, Sell

PRODUCTS = catalogue(1_000)
ROUNDS = 3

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
                statuses = Counter(result.status for result in client.place_many(orders))
                elapsed_s = time.perf_counter() - began
                assert statuses == {"confirmed": len(orders)}, statuses
            shops.run("tiendas", "audit")
        stock = "each product in one store" if spread else "every product in every store"
        yield {"stock": stock, "confirmed": len(orders), "seconds": elapsed_s}


def orders_a_second(shops, size, *, cut_after=None):
    """For a new client, from its first order to its last answer."""
    orders, confirmed = new_orders(size), 0
    with Client(shops.folder) as client:
        began = time.perf_counter()
        for results in client.place_batches(orders, timeout=3):
            confirmed += sum(result.status == "confirmed" for result in results)
            if cut_after is not None and confirmed >= cut_after:
                tell(shops, 3, Cut())
                cut_after = None
            if confirmed >= 0.97 * len(orders):  # those decided at the cut store wait for it
                return confirmed / (time.perf_counter() - began)
    raise AssertionError(f"only {confirmed} of {len(orders)} were confirmed")


def restore_s(shops, client):
    """From the command to the store's first order, for a client that knows it as silent."""
    assert client.place(new_orders(1)[0], stores=[3]).status == "unavailable"
    began = time.perf_counter()
    tell(shops, 3, Reconnect())
    while client.place(new_orders(1)[0], stores=[3]).status != "confirmed":
        pass
    return time.perf_counter() - began


def cut(scale):
    size, rates, restores = 500_000 * scale, {"whole": [], "running": [], "started_after": []}, []
    for _ in range(ROUNDS):
        for case, figures in rates.items():
            with open_chain(PRODUCTS) as shops:
                orders_a_second(shops, 1_000)  # the journal is not a new one
                if case == "started_after":
                    tell(shops, 3, Cut())
                cut_after = size / 10 if case == "running" else None
                figures.append(orders_a_second(shops, size, cut_after=cut_after))
                if case == "started_after":
                    with Client(shops.folder) as client:
                        restores.append(restore_s(shops, client))
    whole = statistics.median(rates["whole"])
    for case, figures in rates.items():
        rate = statistics.median(figures)
        yield {"client": case, "orders": int(size), "orders_a_second": rate, "share": rate / whole}
    yield {"worst_restore_s": max(restores)}


def flood_from(folder, number, from_s, until_s):
    def orders():
        for serial in count():
            if serial % 1000 == 0 and time.monotonic() > until_s:
                return
            yield Order(f"W{serial}", {PRODUCTS[serial % len(PRODUCTS)]: 1})

    with Client(folder, channel=f"flood{number}") as client:
        time.sleep(max(0, from_s - time.monotonic()))
        return Counter(str(result.status) for result in client.place_many(orders()))


def flood(scale):
    pool = ProcessPoolExecutor(8, multiprocessing.get_context("spawn"))
    with open_chain(PRODUCTS, stores=1) as shops, shops.operator() as chain, pool:
        from_s = time.monotonic() + 5
        until_s, waits_ms = from_s + 20 * scale, []
        floods = [pool.submit(flood_from, shops.folder, n, from_s, until_s) for n in range(8)]
        time.sleep(from_s - time.monotonic())
        while time.monotonic() < until_s:
            began = time.perf_counter()
            sale, _ = chain.write(0, Sell({PRODUCTS[0]: 1}), stamp(), object)
            waits_ms.append(1000 * (time.perf_counter() - began))
            assert sale.status == "sold"
            time.sleep(0.02)
        outcomes = [each.result() for each in floods]
        yield {
            "seconds": until_s - from_s,
            "peak_mb": memory_mb(shops.processes[0].pid, "VmHWM"),
            **sum(outcomes, Counter()),
            "fewest_confirmed_for_one": min(each["confirmed"] for each in outcomes),
            "counter_sales": len(waits_ms),
            "median_sale_ms": statistics.median(waits_ms),
            "p99_sale_ms": statistics.quantiles(waits_ms, n=100, method="inclusive")[-1],
            "worst_sale_ms": max(waits_ms),
        }


def main():
    cases = {case.__name__: case for case in (loss, cut, flood)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(cases)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="of the orders and seconds")
    arguments = parser.parse_args()
    for name in arguments.cases or cases:
        for line in cases[name](arguments.scale):
            line = {key: round(x, 3) if isinstance(x, float) else x for key, x in line.items()}
            print(json.dumps({"case": name, **line}), flush=True)


if __name__ == "__main__":
    main()
