"""The HTTP API and the PostgreSQL journal, each beside its yardstick. It needs wrk.

    python -m tests.benchmarks.web [--scale 0.1] [--rounds 5]

Each round measures every figure once, so that a slow minute falls on both sides of a ratio.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from statistics import median

import msgspec

from ecommerce import Client
from tests.api_server import TOKEN, serving
from tests.benchmarks import markdown, ring, work
from tests.postgres import postgres

ORDERS = 300_000
SECONDS = 5
CONNECTIONS = 64
BATCH, BATCH_CONNECTIONS = 2_000, 8

EMPTY, SINGLES = "GET /health, 64 connections", "PUT /orders/ID, 64 connections"
MANY, BATCHES = "place_many, SQLite journal", "POST /orders, 2,000 a request"
SHARED = "place_many, PostgreSQL journal"
RATIOS = ((SINGLES, EMPTY, 1 / 2), (BATCHES, MANY, 1 / 3), (SHARED, MANY, 1 / 4))

# Both routes' requests are built by the same code, so wrk takes the same share of the processors.
SCRIPT = """
local sent, method, path = 0
function init(arguments) method, path = arguments[1], arguments[2] end
function request()
  sent = sent + 1
  local body = string.format('{"lines":{"SKU%05d":1}}', sent * 7919 % 10000)
  return wrk.format(method, string.format(path, sent), nil, method == "PUT" and body or nil)
end
function done(summary)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(string.format("[%d, %d, %d]", summary.requests, summary.duration, failed))
end
"""


def hammer(api, script, seconds, method, path):
    """The requests that were answered, and their rate."""
    load = f"-t1 -c{CONNECTIONS} -d{seconds}s --timeout 30s".split()
    header = f"Authorization: Bearer {TOKEN}"
    command = ["wrk", *load, "-H", header, "-s", script, api.url, "--", method, path]
    said = subprocess.run(command, check=True, capture_output=True).stdout
    requests, microseconds, failed = json.loads(said.splitlines()[-1])
    assert not failed, said
    return requests, requests / microseconds * 1e6


def on_hand(shops):
    with shops.operator() as chain:
        return sum(row.on_hand for store in shops.processes for row in chain.stock(store))


def singles_rate(shops, api, script, seconds, prefix):
    before = on_hand(shops)
    requests, rate = hammer(api, script, seconds, "PUT", f"/orders/{prefix}-%d")
    time.sleep(0.5)  # wrk leaves its last requests in flight
    assert requests <= before - on_hand(shops) <= requests + CONNECTIONS, "units lost or doubled"
    return rate


def batches_rate(shops, api, orders):
    def post(chunks):
        connection, confirmed = HTTPConnection(api.base_url.host, api.base_url.port), 0
        for chunk in chunks:
            body = msgspec.json.encode({"orders": chunk})
            connection.request("POST", "/orders", body, {"Authorization": f"Bearer {TOKEN}"})
            confirmed += connection.getresponse().read().count(b'"status":"confirmed"')
        connection.close()
        return confirmed

    chunks = [orders[start : start + BATCH] for start in range(0, len(orders), BATCH)]
    shares = [chunks[first::BATCH_CONNECTIONS] for first in range(BATCH_CONNECTIONS)]
    with ring.selling(shops, ring.units_in(orders)), ThreadPoolExecutor(len(shares)) as pool:
        began = time.perf_counter()
        assert sum(pool.map(post, shares)) == len(orders)
        return len(orders) / (time.perf_counter() - began)


def many_rate(shops, orders, channel, journal):
    with (
        ring.selling(shops, ring.units_in(orders)),
        Client(shops.folder, channel=channel, journal=journal) as client,
    ):
        began = time.perf_counter()
        confirmed = sum(result.status == "confirmed" for result in client.place_many(orders))
        assert confirmed == len(orders)
        return len(orders) / (time.perf_counter() - began)


def measure(scale, rounds):
    products, firsts, samples = work.catalogue(), count(0, 10**7), defaultdict(list)
    seconds = max(1, round(SECONDS * scale))

    def orders():
        first = next(firsts)
        return ring.as_orders(work.one_liners(int(ORDERS * scale), products, first=first))

    with ring.open_chain(products) as shops, postgres() as server, serving(shops) as api:
        script = shops.file("load.lua", SCRIPT)
        for number in range(rounds):
            rates = {
                EMPTY: hammer(api, script, seconds, "GET", "/health")[1],
                SINGLES: singles_rate(shops, api, script, seconds, f"S{number}"),
                MANY: many_rate(shops, orders(), "sqlite", "sqlite"),
                BATCHES: batches_rate(shops, api, orders()),
                SHARED: many_rate(shops, orders(), "postgres", server.url),
            }
            print(*(f"{rate:,.0f}" for rate in rates.values()), sep="  ", file=sys.stderr)
            for name, rate in rates.items():
                samples[name].append(rate)
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the usual work")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    samples = measure(options.scale, options.rounds)
    markdown.head("what", "a second", "yardstick", "a second", "ratio (range)", "target", "result")
    for name, yardstick, target in RATIOS:
        ratios = [a / b for a, b in zip(samples[name], samples[yardstick], strict=True)]
        markdown.row(
            *(name, f"{median(samples[name]):,.0f}"),
            *(yardstick, f"{median(samples[yardstick]):,.0f}"),
            f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
            *(f"{target:.2f}", markdown.verdict(median(ratios) >= target)),
        )


if __name__ == "__main__":
    main()
