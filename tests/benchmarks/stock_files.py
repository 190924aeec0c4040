"""How long large files take: stock through the real commands, and orders through the reader."""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from subprocess import check_output

from tests.benchmarks import markdown, work
from tests.benchmarks.ring import command_s, memory_mb
from tests.support import ROOT, Shops
from tiendas.tables.writer import write_table

PRODUCTS = 100_000
TARGET_S = 3.0
ABOUT_TEN_TIMES = 12
READ_ORDERS = """
import sys, time
from pathlib import Path
began = time.perf_counter()
from tiendas.tables.orders import read_orders
read_orders(Path(sys.argv[1]), max_quantity=256)
peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(time.perf_counter() - began, peak_kb)
"""


def load(folder, size, ending):
    """The seconds of each way to load a file, each checked by the units that the store then has."""
    with Shops(folder / f"{size}{ending}", 1) as shops:
        products = work.catalogue(size)

        def file(name, units):
            rows = ((each, units, f"Article {each[3:]}") for each in products)
            write_table(path := shops.folder / f"{name}.{ending}", ("sku", "qty", "name"), rows)
            return path

        def check(units):
            with shops.operator() as chain:
                assert sum(row.on_hand for row in chain.stock(0)) == units * size

        file("stock0", 5)
        began = time.perf_counter()
        shops.start()
        seconds = {"opening stock": time.perf_counter() - began}
        check(5)
        seconds["`receive`"] = command_s(shops, "tiendas", "receive", "--id", 0, file("box", 2))
        check(7)
        count = "tiendas", "count", "--id", 0, "--at", "now", file("count", 6)
        seconds["`count`"] = command_s(shops, *count)
        check(6)
        return seconds, memory_mb(shops.processes[0].pid, "VmHWM")


def judged(measure, seconds, target_s):
    markdown.row(
        measure, f"{seconds:.2f} s", f"{target_s:.1f} s", markdown.verdict(seconds < target_s)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="0.1 for a quick look")
    size = int(PRODUCTS * parser.parse_args().scale)
    markdown.head("measure", "measured", "target", "result")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for ending in ("xlsx", "json", "csv"):
            usual, _ = load(folder, size, ending)
            for way, seconds in usual.items():
                judged(f"{way}, {size:,} products, {ending}", seconds, TARGET_S)
        large, peak_mb = load(folder, 10 * size, "csv")
        for way, seconds in large.items():
            judged(f"{way}, {10 * size:,} products, csv", seconds, ABOUT_TEN_TIMES * usual[way])
        markdown.row("that store's peak memory", f"{peak_mb:,.0f} MB", "", "")
        for ending, orders in (("json", 3 * size), ("csv", 3 * size), ("csv", 30 * size)):
            path, rows = folder / f"orders.{ending}", work.one_liners(orders, work.catalogue())
            write_table(path, ("order", "product", "quantity"), rows)
            reading = [sys.executable, "-c", READ_ORDERS, path]
            seconds, peak_kb = map(float, check_output(reading, cwd=ROOT).split())
            markdown.row(
                f"reading {orders:,} orders, {ending}",
                f"{seconds:.2f} s, {peak_kb / 1024:.0f} MB",
                "",
                "",
            )


if __name__ == "__main__":
    main()
