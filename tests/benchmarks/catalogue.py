"""How fast a large catalogue loads, reaches a new store and is searched, and what a sale waits."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks import markdown, work
from tests.benchmarks.ring import command_s, memory_mb
from tests.support import Shops
from tiendas.operator import counter, products
from tiendas.operator.side_doors import stamp
from tiendas.tables.writer import write_table

PRODUCTS = 100_000
ABOUT_TEN_TIMES = 12
COLOURS = "Rojo", "Azul", "Marrón", "Verde", "Añil"
SEARCHES = "", "articulo", "marron 77", "8400000000042", "nothing"


def export(folder, size, name):
    rows = (
        (sku, 2, f"Artículo {number} ({COLOURS[number % 5]})", f"84{number:011}")
        for number, sku in enumerate(work.catalogue(size))
    )
    write_table(path := folder / name, ("sku", "qty", "name", "barcode"), rows)
    return path


def search_s(chain, words):
    began = time.perf_counter()
    products.search(chain, words, 0, size=50)
    return time.perf_counter() - began


def load_and_spread(folder, size):
    """Each product has a name and a barcode."""
    with Shops(folder / f"spread{size}", 2) as shops, shops.operator() as chain:
        shops.start([0])
        file = export(folder, size, "products.csv")
        seconds = {"`products --load`": command_s(shops, "tiendas", "products", "--load", file)}
        seconds["the slowest search"] = max(
            median(search_s(chain, words) for _ in range(5)) for words in SEARCHES
        )
        began = time.perf_counter()
        shops.start([1])
        while products.search(chain, "articulo 84", 1, size=1).total < size:
            time.sleep(size / 10**6 * 2)
        seconds["reaching a new store"] = time.perf_counter() - began
        return seconds, memory_mb(shops.processes[1].pid, "VmHWM")


def longest_sale_s(folder, size):
    """While a delivery of new products is booked, and until all are in the catalogue."""
    with Shops(folder / "delivery", 1) as shops, shops.operator() as chain:
        shops.write_stock(0, {"till": 10**5})
        shops.start()
        file, longest_s = export(folder, size, "delivery.csv"), 0.0
        with shops.spawn("tiendas", "receive", "--id", 0, file) as delivery:
            while delivery.poll() is None:
                began = time.perf_counter()
                assert counter.sell(chain, 0, {"till": 1}, stamp()).status == "sold"
                longest_s = max(longest_s, time.perf_counter() - began)
                time.sleep(0.01)
        assert products.search(chain, "articulo 84", 0, size=1).total == size
        return longest_s


def judged(measure, seconds, target_s=None):
    verdict = markdown.verdict(seconds < target_s) if target_s else ""
    markdown.row(measure, f"{seconds:.3f} s", f"{target_s:.3f} s" if target_s else "", verdict)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="0.1 for a quick look")
    parser.add_argument("--million", action="store_true", help="Ten times the size too: minutes")
    options = parser.parse_args()
    size = int(PRODUCTS * options.scale)
    targets_s = {"the slowest search": 0.05, "reaching a new store": 10}
    markdown.head("measure", "measured", "target", "result")
    with tempfile.TemporaryDirectory() as scratch:
        usual, peak_mb = load_and_spread(folder := Path(scratch), size)
        for way, seconds in usual.items():
            judged(f"{way}, {size:,} products", seconds, targets_s.get(way))
        markdown.row("the new store's peak memory", f"{peak_mb:,.0f} MB", "", "")
        judged(f"the longest sale during {size:,} new lines", longest_sale_s(folder, size), 0.1)
        if options.million:
            large, peak_mb = load_and_spread(folder, 10 * size)
            for way, seconds in large.items():
                judged(f"{way}, {10 * size:,} products", seconds, ABOUT_TEN_TIMES * usual[way])
            markdown.row("the new store's peak memory", f"{peak_mb:,.0f} MB", "", "")


if __name__ == "__main__":
    main()
