"""An order's way round four real stores, some of them cut."""

import socket

import pytest

from ecommerce import Order
from tests.support import wait_for
from tiendas.protocol.commands import Pickup, Sell


def test_the_first_store_has_it(web_shop):
    product = web_shop.product(5, 5, 5, 5)
    ran = web_shop.ecommerce(web_shop.orders(("W1", product, 2)), "--entry", 1)
    assert ran.line == {
        "order": "W1",
        "status": "confirmed",
        "stores": [1],
        "visited": [1],
        "skipped": [],
    }
    assert web_shop.levels(product) == [(5, 0), (3, 0), (5, 0), (5, 0)]


def test_an_order_is_delegated_round_to_the_store_that_has_all_of_it(web_shop):
    one, other = web_shop.product(5, 5, 5, 0), web_shop.product(0, 2, 1, 9)
    result = web_shop.client().place(Order("W1", {one: 1, other: 2}), entry=2)
    assert (result.status, result.stores, result.visited) == ("confirmed", (1,), (2, 3, 0, 1))
    assert (web_shop.on_hand(one), web_shop.on_hand(other)) == ([5, 4, 5, 0], [0, 0, 1, 9])


def test_nobody_has_it_and_that_is_an_answer(web_shop):
    product = web_shop.product(1, 1, 1, 1)
    line = web_shop.ecommerce(web_shop.orders(("W1", product, 2)), "--entry", 3, status=0).line
    assert (line["status"], line["visited"], line["skipped"]) == ("out_of_stock", [3, 0, 1, 2], [])
    assert web_shop.levels(product) == [(1, 0)] * 4


def test_a_cut_store_is_skipped(web_shop):
    product = web_shop.product(0, 0, 5, 5)
    web_shop.cut(2)
    line = web_shop.ecommerce(web_shop.orders(("W1", product, 1)), "--entry", 1).line
    assert (line["stores"], line["visited"], line["skipped"]) == ([3], [1, 3], [2])
    assert web_shop.on_hand(product) == [0, 0, 5, 4]


def test_the_entry_store_is_cut_under_a_client_that_trusted_it(web_shop):
    product, client = web_shop.product(5, 5), web_shop.client()
    assert client.place(Order("W1", {product: 1}), entry=0).stores == (0,)
    web_shop.cut(0)
    result = client.place(Order("W2", {product: 1}), entry=0)
    assert (result.status, result.stores, result.skipped) == ("confirmed", (1,), (0,))
    assert web_shop.on_hand(product) == [4, 4, 0, 0]


def test_unreachable_is_not_out_of_stock_and_a_rerun_sells_it(web_shop):
    product = web_shop.product(0, 0, 5)
    file = web_shop.orders(("W1", product, 1))
    web_shop.cut(2)
    ran = web_shop.ecommerce(file, status=1)
    assert (ran.line["status"], ran.line["reason"]) == ("unavailable", "store 2 did not answer")
    assert "`asesino --id 2`" in ran.stderr
    web_shop.restore()
    line = web_shop.ecommerce(file).line
    assert (line["status"], line["stores"], "replayed" in line) == ("confirmed", [2], False)


def test_a_cut_store_sells_hands_over_and_expires(web_shop):
    product, client = web_shop.product(0, 10), web_shop.client()
    client.place(Order("comes", {product: 2}), pickup="later")
    client.place(Order("stays away", {product: 3}), hold="2s")
    web_shop.cut(1)
    assert web_shop.write(1, Sell({product: 1})).status == "sold"
    web_shop.write(1, Pickup("comes", web_shop.channel))
    wait_for(lambda: web_shop.levels(product)[1] == (7, 0), "the reservation to expire")
    unheard = client.status("comes")
    assert (unheard.status, unheard.reason) == ("reserved", "as last heard: store 1 did not answer")
    web_shop.restore()
    wait_for(lambda: client.status("comes").status == "confirmed")
    assert client.status("stays away").status == "expired"


def test_a_cancellation_at_a_cut_store_is_pending_and_may_lose_to_the_pickup(web_shop):
    product, client = web_shop.product(4), web_shop.client()
    client.place(Order("W1", {product: 1}), pickup="later")
    web_shop.cut(0)
    ran = web_shop.ecommerce("cancel", "W1", "--timeout", "0.5s", status=1)
    assert ran.line["status"] == "pending"
    web_shop.run("tiendas", "pickup", "--id", 0, "W1", "--channel", web_shop.channel)
    web_shop.restore()
    wait_for(lambda: client.status("W1").status == "confirmed")
    assert web_shop.levels(product)[0] == (3, 0)


def test_asesino_frees_the_port_and_takes_it_back(web_shop):
    address = web_shop.shops.config.network.addresses[3]

    def asesino(*options, **expected):
        return web_shop.run("asesino", "--id", 3, "--json", *options, **expected)

    with socket.socket(type=socket.SOCK_DGRAM) as rival:
        with pytest.raises(OSError, match="in use"):
            rival.bind(address)
        assert asesino("-k").line == {"store": 3, "state": "cut", "changed": True}
        rival.bind(address)
        assert asesino("-k").line["changed"] is False
        assert "in use" in asesino(status=1).stderr
    assert asesino().line["state"] == "up"
    product = web_shop.product(0, 0, 0, 1)
    assert web_shop.client().place(Order("W1", {product: 1})).stores == (3,)


def test_a_cut_for_a_while_ends_by_itself(web_shop):
    assert web_shop.run("asesino", "--id", 0, "-k", "--for", "1s", "--json").line["changed"]
    wait_for(lambda: not web_shop.chain.statuses()[0].traffic.cut, "the cut to end")


@pytest.mark.parametrize("words", ["-k", "--id 9 -k", "--id 0 --for 1s", "--id 0 -k --loss 5"])
def test_asesino_refuses_bad_usage(web_shop, words):
    assert web_shop.run("asesino", *words.split(), status=2).stderr.startswith("asesino: ")
    assert not web_shop.chain.statuses()[0].traffic.cut
