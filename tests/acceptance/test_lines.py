"""Every way in takes the same lines, and refuses the same."""

import json
from contextlib import suppress
from itertools import count

import pytest

from ecommerce import BadInput, Order
from tests.api_server import serving
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.operator import counter
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import Receive
from tiendas.tables.orders import read_orders
from tiendas.tables.pairs import parse_pairs

CASES = {  # the lines, and the units of A that they take; None if they are refused
    "whole": ({"A": 2}, 2),
    "float": ({"A": 2.0}, 2),
    "spellings": ({"a": 1, " A": 2}, 3),
    "the most": ({"A": 256}, 256),
    "too many": ({"A": 257}, None),
    "too many together": ({"A": 200, "a": 57}, None),
    "zero": ({"A": 0}, None),
    "negative": ({"A": -1}, None),
    "fraction": ({"A": 2.5}, None),
    "truth": ({"A": True}, None),
    "blank product": ({" ": 1}, None),
    "long product": ({"A" * 101: 1}, None),
    "no lines": ({}, None),
    "too many lines": ({f"B{n}": 1 for n in range(MAX_ORDER_LINES + 1)}, None),
}


@pytest.fixture(scope="module")
def api(four_stores):
    with serving(four_stores) as api:
        yield api


@pytest.fixture
def ways(web_shop, api):
    """Each way sells the lines, and says whether it took them."""
    client, ids = web_shop.client(), (f"{web_shop.channel}-{n}" for n in count())

    def program(lines):
        return client.place(Order(next(ids), lines)).status != "rejected"

    def http(lines):
        return {200: True, 422: False}[api.place(next(ids), lines).status_code]

    def till(lines):
        return bool(counter.sell(web_shop.chain, 0, lines, stamp()))

    def typed(lines):
        return till(parse_pairs([f"{product}={units}" for product, units in lines.items()]))

    def file(lines):
        rows = [{"order": "W", "product": key, "quantity": units} for key, units in lines.items()]
        orders = read_orders(web_shop.file("orders.json", json.dumps(rows)), max_quantity=256)
        return any(program(basket) for _, baskets in orders.chunks(1) for basket in baskets)

    return program, http, till, typed, file


def test_every_way_in_agrees(web_shop, ways):
    web_shop.write(0, Receive({"A": 10**6}, confirmed=True))
    for way in ways:
        for case, (lines, units) in CASES.items():
            before, taken = web_shop.shops.level(0, "A")[0], False
            with suppress(BadInput):
                taken = way(lines)
            sold = before - web_shop.shops.level(0, "A")[0]
            assert (taken, sold) == (units is not None, units or 0), (way.__name__, case)
