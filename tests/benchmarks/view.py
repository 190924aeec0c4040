"""What live stock costs on a large chain: make bench NAME=view"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle

from ecommerce import Client
from tests.benchmarks import markdown, work
from tests.benchmarks.ring import cpu_s, memory_mb, open_chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands

IDLE_S = 10


def load_view(folder, product):
    """In a process of its own: the seconds, its megabytes before, and those at the peak."""
    with Client(folder, live=False) as client:
        before_mb, began = memory_mb(os.getpid()), time.perf_counter()
        while not (page := client.stock_page(limit=1)).levels or page.silent:
            time.sleep(0.05)
        took_s = time.perf_counter() - began
        found = client.availability([product], max_age=60)
        assert page.levels and all(each[product] for each in found.stores.values())
        return took_s, before_mb, memory_mb(os.getpid(), "VmHWM")


def idle_share(shops):
    pids = [process.pid for process in shops.processes.values()]
    before = list(map(cpu_s, pids))
    time.sleep(IDLE_S)
    return max(cpu_s(pid) - used_s for pid, used_s in zip(pids, before, strict=True)) / IDLE_S


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", type=int, default=32)
    parser.add_argument("--products", type=int, default=100_000)
    options = parser.parse_args()
    products = work.catalogue(options.products)
    markdown.head(f"{options.products:,} products in each of {options.stores} stores", "", "target")

    def row(what, figure, is_met):
        markdown.row(what, figure, markdown.verdict(is_met))

    with (
        open_chain(products, options.stores) as shops,
        shops.operator() as chain,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        stores, waits_s = cycle(shops.processes), []

        def sell():
            began = time.perf_counter()
            chain.write(next(stores), commands.Sell({products[0]: 1}), stamp(), commands.Sale)
            return time.perf_counter() - began

        while not all(sell() < 0.03 for _ in shops.processes):  # the first copies are being made
            time.sleep(1)
        loading = pool.submit(load_view, shops.folder, products[-1])
        while not loading.done():
            waits_s.append(sell())
            time.sleep(0.01)
        took_s, before_mb, peak_mb = loading.result()
        row("loading the view", f"{took_s:.1f} s", took_s < 10)
        memory = f"{peak_mb - before_mb:.0f} MB, in a process of {peak_mb:.0f} MB"
        row("its memory at the peak", memory, peak_mb - before_mb < 150)
        slowest = f"the slowest of {len(waits_s)} sales meanwhile"
        row(slowest, f"{max(waits_s) * 1000:.0f} ms", max(waits_s) < 0.05)
        with Client(shops.folder) as client:
            client.stock_page(limit=1)
            share = idle_share(shops)
        row("the busiest idle store, with a follower", f"{share:.2%} of a core", share < 0.01)


if __name__ == "__main__":
    main()
