"""Redis and PostgreSQL doing the same job, each in the fastest correct form that we know.

An order first holds its units, with a deadline, under its id, so that a repeat is harmless. A
second request turns the hold into a sale, which is on disk before it is answered. Afterwards the
units gone must equal the units ordered.
"""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain
from statistics import median

import psycopg
import redis

from tests.benchmarks.work import PLENTY
from tests.postgres import postgres
from tests.support import free_port, wait_for

HOLD_S = 600

HOLD_SCRIPT = """
local deadline, call = ARGV[1], redis.call
for at = 2, #ARGV, 3 do
  local order, sku, wanted = ARGV[at], ARGV[at + 1], ARGV[at + 2]
  local enough = tonumber(call('HGET', 'shelf', sku)) >= tonumber(wanted)
  if enough and call('HEXISTS', 'sold', order) == 0
      and call('HSETNX', 'held', order, wanted .. ' ' .. sku) == 1 then
    call('HINCRBY', 'shelf', sku, '-' .. wanted)
    call('ZADD', 'deadlines', deadline, order)
  end
end
"""
SELL_SCRIPT = """
local sales, count = {}, 0
for at, hold in ipairs(redis.call('HMGET', 'held', unpack(ARGV))) do
  if hold then
    count = count + 1
    sales[2 * count - 1], sales[2 * count] = ARGV[at], hold
  end
end
redis.call('HSET', 'sold', unpack(sales))
redis.call('ZREM', 'deadlines', unpack(ARGV))
return redis.call('HDEL', 'held', unpack(ARGV))
"""

# Half-empty pages let an update stay in its page. The check fails a batch that would oversell.
TABLES = """
CREATE TABLE shelf (sku text PRIMARY KEY, units bigint CHECK (units >= 0)) WITH (fillfactor = 50);
CREATE TABLE sales (id text PRIMARY KEY, sku text, units int, deadline timestamptz, sold bool)
    WITH (fillfactor = 50)
"""
HOLD_STATEMENT = f"""
WITH held AS (
    INSERT INTO sales
    SELECT id, sku, units, now() + interval '{HOLD_S} seconds', false
    FROM unnest(%s::text[], %s::text[], %s::int[]) AS batch (id, sku, units)
    ON CONFLICT (id) DO NOTHING RETURNING sku, units),
sums AS (SELECT sku, sum(units) AS units FROM held GROUP BY sku)
UPDATE shelf SET units = shelf.units - sums.units FROM sums WHERE sums.sku = shelf.sku
"""
SELL_STATEMENT = "UPDATE sales SET sold = true WHERE NOT sold AND id = ANY (%s::text[])"
POSTGRES_SETTINGS = {
    "shared_buffers": "1GB",
    "max_wal_size": "4GB",
    "enable_seqscan": "off",
    "jit": "off",
    "fsync": "on",
    "synchronous_commit": "on",
}


@contextmanager
def redis_shop(products):
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = f"bind 127.0.0.1\nport {port}\ndir {folder}\nsave ''\nappendonly yes\n"
        settings += "appendfsync always\nauto-aof-rewrite-percentage 0\n"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(["redis-server", "-"], text=True, **pipes) as server:
            try:
                server.stdin.write(settings)
                server.stdin.close()
                yield _redis_calls(redis.Redis("127.0.0.1", port), products)
            finally:
                server.terminate()


def _redis_calls(db, products):
    def answers():
        with suppress(redis.ConnectionError):
            return db.ping()

    def place(orders):
        db.evalsha(hold, 0, int(time.time()) + HOLD_S, *chain.from_iterable(orders))
        assert db.evalsha(sell, 0, *[order for order, _, _ in orders]) == len(orders)

    wait_for(answers, "Redis to start")
    db.hset("shelf", mapping=dict.fromkeys(products, PLENTY))
    hold, sell = db.script_load(HOLD_SCRIPT), db.script_load(SELL_SCRIPT)
    return place, lambda: sum(map(int, db.hvals("shelf")))


@contextmanager
def postgres_shop(products, *, with_standby=False):
    def place(orders):
        ids, skus, units = (list(column) for column in zip(*orders, strict=True))
        holding.execute(HOLD_STATEMENT, (ids, skus, units))
        assert selling.execute(SELL_STATEMENT, (ids,)).rowcount == len(orders)

    with (
        postgres(**POSTGRES_SETTINGS) as server,
        postgres(server, **POSTGRES_SETTINGS) if with_standby else nullcontext(),
        psycopg.connect(server.url, autocommit=True) as holding,
        psycopg.connect(server.url, autocommit=True) as selling,
    ):
        server.require_standby(with_standby)
        holding.execute(TABLES)
        holding.execute("INSERT INTO shelf SELECT unnest(%s::text[]), %s", (products, PLENTY))
        holding.execute("ANALYZE")
        yield place, lambda: holding.execute("SELECT sum(units) FROM shelf").fetchone()[0]


@contextmanager
def _checked(shop, products, orders):
    with shop(products) as (place, units_left):
        yield place
        assert PLENTY * len(products) - units_left() == sum(units for _, _, units in orders)


def batch_rate(shop, products, orders, batch):
    """Orders a second, with three batches in flight."""
    batches = [orders[start : start + batch] for start in range(0, len(orders), batch)]
    with _checked(shop, products, orders) as place, ThreadPoolExecutor(3) as pool:
        began = time.perf_counter()
        list(pool.map(place, batches))
        return len(orders) / (time.perf_counter() - began)


def single_latency_ms(shop, products, orders):
    with _checked(shop, products, orders) as place:
        return median_latency_ms(lambda order: place([order]), orders)


def median_latency_ms(call, arguments):
    waits = []
    for argument in arguments:
        began = time.perf_counter()
        call(argument)
        waits.append(time.perf_counter() - began)
    return median(waits) * 1000
