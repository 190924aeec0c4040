"""Tiendas beside Redis and PostgreSQL: the table of docs/performance.md. Run it with `make bench`.

Each round runs every contender once, so that a slow minute of the machine falls on all of them.
A time for many orders runs until every store's copy has caught up.
"""

import argparse
import json
import shutil
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from ecommerce import Order
from tests.benchmarks import markdown, peers, ring, work

ORDERS = 300_000
SINGLES = 3_000


class Bench:
    def __init__(self, stack, scale):
        self.samples = defaultdict(list)
        self.scale = scale
        self.products, self.many_products = work.catalogue(), work.catalogue(100_000)
        self.firsts = count(0, 10**7)
        self.wide = stack.enter_context(ring.open_chain(self.products, 32, spread=True))

    def size(self, orders):
        return max(1, int(orders * self.scale))

    def orders(self, number=ORDERS, products=None, **options):
        first = next(self.firsts)
        products = products or self.products
        return work.one_liners(self.size(number), products, seed=first, first=first, **options)

    def note(self, name, value):
        self.samples[name].append(value)
        print(f"  {name}: {value:,.3f}", file=sys.stderr)

    def rate(self, name, shops, one_liners):
        self.note(name, len(one_liners) / ring.place_rows_s(shops, one_liners))

    def build_histories(self, stack, basket_files):
        self.baskets = work.baskets(self.size(2 * ORDERS), basket_files)
        self.old_journal = stack.enter_context(ring.open_chain(self.products))
        self.old_store = stack.enter_context(ring.open_chain(self.many_products))
        for _ in range(6):
            ring.place_rows_s(self.old_journal, self.orders(500_000, uuids=True))
        for _ in range(10):
            ring.place_rows_s(self.old_store, self.orders(500_000, self.many_products), stores=[0])

    def run_main_rows(self):
        products, orders, singles = self.products, self.orders(), self.orders(SINGLES)
        self.note("redis", peers.batch_rate(peers.redis_shop, products, orders, 1_000))
        self.note("postgres", peers.batch_rate(peers.postgres_shop, products, orders, 20_000))
        replicated = partial(peers.postgres_shop, with_standby=True)
        self.note("standby", peers.batch_rate(replicated, products, orders, 20_000))
        with ring.open_chain(products) as shops:
            self.rate("everywhere", shops, orders)
        with ring.open_chain(products, spread=True) as shops:
            self.rate("spread", shops, orders)
        with ring.open_chain(products) as shops:
            self.note("file", len(orders) / ring.file_run(shops, orders)[0])
        self.note("redis_ms", peers.single_latency_ms(peers.redis_shop, products, singles))
        with ring.open_chain(products) as shops:
            self.note("single_ms", ring.single_latency_ms(shops, singles))
            self.note("asesino_s", ring.command_s(shops, "asesino", "--id", 0))
            self.note("sell_s", ring.command_s(shops, "tiendas", "sell", "--id", 0, products[0], 1))
        self.rate("wide", self.wide, self.orders())

    def run_other_rows(self):
        in_baskets = sorted({product for basket in self.baskets for product in basket})
        with ring.open_chain(in_baskets, max_quantity=10**6) as shops:
            baskets = [Order(f"B{number}", lines) for number, lines in enumerate(self.baskets)]
            self.note("lines", sum(map(len, self.baskets)) / ring.place_many_s(shops, baskets))
        self.rate("uuids", self.old_journal, self.orders(uuids=True))
        with ring.open_chain(self.many_products) as shops:
            self.rate("young_store", shops, self.orders(products=self.many_products))
        self.rate("old_store", self.old_store, self.orders(products=self.many_products))
        self.note("old_store_mb", ring.memory_mb(self.old_store.processes[0].pid, "VmHWM"))
        self.note("open_s", ring.client_start_s(self.old_store))
        self.note("restart_s", ring.restart_s(self.old_store, 0))

    def run_once(self):
        with ring.open_chain(self.products) as shops:
            pid = shops.processes[0].pid
            time.sleep(1)
            before = ring.cpu_s(pid)
            time.sleep(10)
            self.note("idle_share", (ring.cpu_s(pid) - before) / 10)
            self.note("idle_mb", ring.memory_mb(pid))
            orders = self.orders(10 * ORDERS)
            seconds, peak_mb = ring.file_run(shops, orders)
            self.note("big_file", len(orders) / seconds)
            self.note("big_file_mb", peak_mb)


def ratio_row(m, work, name, base, base_name, target, unit="orders/s"):
    """A row is: the work, what was measured, the target, and whether it is met."""
    ratio = m[name] / base
    measured = f"{m[name]:,.0f} {unit}, {ratio:.2f}x {base_name}"
    return work, measured, f"{target:g}x", ratio >= target


def below(work, value, unit, target):
    return work, f"{value:,.3g} {unit}", f"under {target:g}", value < target


def main_rows(m):
    times, peer, latency = partial(ratio_row, m), m["peer"], m["single_ms"] / m["redis_ms"]
    return [
        times("`place_many`, every store has the product", "everywhere", peer, "the peer", 2.5),
        times("the same, each product in one store", "spread", peer, "the peer", 2),
        times("`ecommerce FILE --json`, the whole process", "file", peer, "the peer", 1.5),
        times("32 stores, each product in one", "wide", m["spread"], "the second row", 0.5),
        (
            "one `place` at a time, median",
            f"{m['single_ms']:.2f} ms, {latency:.2f}x Redis's {m['redis_ms']:.2f} ms",
            "under 4x",
            latency < 4,
        ),
    ]


def other_rows(m, old_store_mb):
    times = partial(ratio_row, m)
    return [
        times("baskets", "lines", m["peer"], "the peer's orders", 3, "lines/s"),
        times("UUID ids, 3 million in the journal", "uuids", m["everywhere"], "the first row", 0.5),
        times("5 million orders behind a store", "old_store", m["young_store"], "a new one", 0.8),
        below("that store's peak memory", old_store_mb, "MB", 200),
        below("that store's restart after `kill -9`", m["restart_s"], "s", 2),
        below("opening a client on that journal", m["open_s"], "s", 2),
        times("`ecommerce FILE`, 3 million orders", "big_file", m["file"], "the third row", 0.9),
        below("its peak memory", m["big_file_mb"], "MB", 500),
        below("`asesino`, the whole process", m["asesino_s"], "s", 0.3),
        below("`tiendas sell`, the whole process", m["sell_s"], "s", 0.3),
        below("an idle store's share of a core", 100 * m["idle_share"], "%", 1),
        below("an idle store's memory", m["idle_mb"], "MB", 60),
    ]


def draw(medians, path):
    import matplotlib

    matplotlib.use("svg")
    from matplotlib import pyplot

    bars = {
        "tiendas: every store has the product": medians["everywhere"],
        "tiendas: each product in one store": medians["spread"],
        "tiendas: a CSV file, the whole process": medians["file"],
        "PostgreSQL, in batches": medians["postgres"],
        "Redis, in batches": medians["redis"],
        "PostgreSQL with a synchronous standby": medians["standby"],
    }
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 2.6), layout="constrained")
    colours = ["#0f766e" if name.startswith("tiendas") else "#94a3b8" for name in bars]
    axes.bar_label(axes.barh(*zip(*bars.items(), strict=True), color=colours), fmt=" {:,.0f}")
    axes.invert_yaxis()
    axes.set(title="Durable orders a second", xticks=[], xlim=(0, 1.15 * max(bars.values())))
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="default: 5, or 3 with --main")
    parser.add_argument("--main", action="store_true", help="only the first five rows")
    parser.add_argument("--scale", type=float, default=1, help="0.1 for a quick look")
    parser.add_argument("--baskets", type=Path, nargs="*", default=(), help="real order files")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    parser.add_argument("--samples", type=Path, help="a JSON file for every measurement")
    options = parser.parse_args()
    rounds = options.rounds or (3 if options.main else 5)
    if not shutil.which("redis-server"):
        sys.exit("The peers are missing. On Debian: apt-get install redis-server postgresql")
    with ExitStack() as stack:
        bench = Bench(stack, options.scale)
        if not options.main:
            bench.build_histories(stack, options.baskets)
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", file=sys.stderr)
            bench.run_main_rows()
            if not options.main:
                bench.run_other_rows()
    if not options.main:
        bench.run_once()
    medians = {name: median(values) for name, values in bench.samples.items()}
    medians["peer"] = max(medians["redis"], medians["postgres"])
    rows = main_rows(medians)
    if not options.main:
        rows += other_rows(medians, max(bench.samples["old_store_mb"]))
    print(f"Redis: {medians['redis']:,.0f} orders/s. PostgreSQL: {medians['postgres']:,.0f}.")
    print(f"PostgreSQL with a synchronous standby: {medians['standby']:,.0f}.\n")
    markdown.head("work", "measured", "target", "met")
    for *cells, met in rows:
        markdown.row(*cells, "yes" if met else "**no**")
    if options.chart:
        draw(medians, options.chart)
    if options.samples:
        options.samples.write_text(json.dumps(bench.samples, indent=1))


if __name__ == "__main__":
    main()
