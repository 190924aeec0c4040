"""A small chain and a large one, running, for whatever is to be timed on both."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ecommerce import Client, Order
from tests.benchmarks import work
from tests.support import Shops
from tiendas.tables.writer import write_table

BUSIEST = 0  # the store that holds every reservation


class Size(NamedTuple):
    products: int
    orders: int
    reservations: int

    def scaled(self, factor):
        return Size(*[max(20, int(each * factor)) for each in self])


SMALL = Size(100, 1_000, 50)
LARGE = Size(100_000, 1_000_000, 50_000)


@contextmanager
def trading_chain(size):
    """Four stores that each have every product of `work.catalogue`.

    The default channel has sold orders W00000000 and up, and has reserved R0 and up for two days.
    """
    products = work.catalogue(size.products)
    with tempfile.TemporaryDirectory() as folder, Shops(Path(folder) / "chain") as shops:
        rows = [(each, work.PLENTY, f"Article {each[3:]}") for each in products]
        for store in shops.config.network.names:
            write_table(shops.folder / f"stock{store}.csv", ("product", "quantity", "name"), rows)
        shops.start()
        with Client(shops.folder) as client:
            sold = work.one_liners(size.orders, products)
            _place(client, sold, "confirmed")
        reserve(shops, size, "R", time.time() + 48 * 3600)
        yield shops


def reserve(shops, size, prefix, until):
    """Reserves `size.reservations` orders that all expire at about the time `until`."""
    wanted = work.one_liners(size.reservations, work.catalogue(size.products), seed=1)
    rows = [(f"{prefix}{number}", *line) for number, (_, *line) in enumerate(wanted)]
    with Client(shops.folder) as client:
        for start in range(0, len(rows), 2_000):
            terms = {"pickup": "later", "hold": max(1, until - time.time()), "stores": [BUSIEST]}
            _place(client, rows[start : start + 2_000], "reserved", **terms)


def _place(client, rows, expected, **terms):
    orders = (Order(order, {product: units}) for order, product, units in rows)
    found = {result.status for result in client.place_many(orders, timeout="5m", **terms)}
    assert found == {expected}, found
