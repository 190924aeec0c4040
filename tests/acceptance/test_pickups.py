"""Pickup modes and click and collect, through the `ecommerce` command."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from ecommerce import Order
from tests.support import wait_for
from tests.web_shop import statuses
from tiendas.model.errors import Refused
from tiendas.protocol.commands import MarkReady, Pickup


def hours_left(line):
    left = datetime.fromisoformat(line["expires_at"]) - datetime.now(UTC)
    return pytest.approx(left.total_seconds() / 3600, abs=0.05)


def test_reserved_orders_are_confirmed_or_cancelled_once(web_shop):
    product = web_shop.product(10)
    file = web_shop.orders(("W1", product, 2), ("W2", product, 3))
    ran = web_shop.ecommerce(file, "--pickup", "later")
    assert statuses(ran) == {"W1": "reserved", "W2": "reserved"}
    assert hours_left(ran.lines[0]) == 48
    assert web_shop.levels(product)[0] == (10, 5)
    assert web_shop.ecommerce("status", "W1").line["status"] == "reserved"
    assert web_shop.ecommerce("confirm", "W1").line["status"] == "confirmed"
    assert web_shop.ecommerce("cancel", "W2").line["status"] == "cancelled"
    assert web_shop.client().cancel("W1").status == "confirmed"
    assert web_shop.client().confirm("W2").status == "cancelled"
    assert web_shop.levels(product)[0] == (8, 0)
    assert "W9" in web_shop.ecommerce("status", "W9", status=1).stderr


def test_a_reservation_that_is_not_picked_up_in_time_goes_back_on_sale(web_shop):
    product = web_shop.product(0, 1)
    line = web_shop.ecommerce(web_shop.orders(("W1", product, 1)), "--hold", "1s").line
    assert line["status"] == "reserved"
    wait_for(lambda: web_shop.levels(product)[1] == (1, 0), "the reservation to expire")
    web_shop.run("tiendas", "pickup", "--id", 1, "W1", "--channel", web_shop.channel, status=1)
    assert web_shop.client().status("W1").status == "expired"
    assert web_shop.client().place(Order("W2", {product: 1})).status == "confirmed"


def test_simulated_customers_come_in_time_or_too_late(web_shop):
    product = web_shop.product(300)
    file = web_shop.orders(*[(f"W{number}", product, 1) for number in range(300)])
    ran = web_shop.ecommerce(file, "--pickup", "simulated")
    outcomes = Counter(statuses(ran).values())
    assert outcomes.keys() == {"confirmed", "expired"}
    assert "came too late" in ran.stderr
    assert web_shop.levels(product)[0] == (outcomes["expired"], 0)


@pytest.mark.parametrize("stores", ["--store 3 2 --store 0", "--store 3,2,0 --timeout 30s"])
def test_only_the_listed_stores_are_asked_in_their_order(web_shop, stores):
    product = web_shop.product(5, 5, 5, 0)
    file = web_shop.orders(("W1", product, 5), ("W2", product, 5), ("W3", product, 5))
    ran = web_shop.ecommerce(file, *stores.split())
    found = {line["order"]: (line["status"], line["visited"]) for line in ran.lines}
    assert found == {
        "W1": ("confirmed", [3, 2]),
        "W2": ("confirmed", [3, 2, 0]),
        "W3": ("out_of_stock", [3, 2, 0]),
    }
    assert web_shop.on_hand(product) == [0, 5, 0, 0]


def test_a_split_order_is_collected_at_each_of_its_stores(web_shop):
    one, other = web_shop.product(2, 0, 1), web_shop.product(0, 0, 4)
    file = web_shop.orders(("W1", one, 3), ("W1", other, 1), ("W2", other, 9))
    ran = web_shop.ecommerce(file, "--split", "--pickup", "later")
    assert statuses(ran) == {"W1": "reserved", "W2": "out_of_stock"}
    (parts,) = [line["parts"] for line in ran.lines if line["order"] == "W1"]
    assert {part["store"]: part["lines"] for part in parts} == {0: {one: 2}, 2: {one: 1, other: 1}}
    client = web_shop.client()
    for part, status in zip(parts, ("reserved", "confirmed"), strict=True):
        web_shop.write(part["store"], Pickup(part["code"]))
        assert client.status("W1").status == status
    assert web_shop.on_hand(one) == [0] * 4
    wait_for(lambda: web_shop.levels(other)[2] == (3, 0))


def test_a_checkout_is_held_then_reserved_extended_picked_and_collected(web_shop):
    product = web_shop.product(0, 5)
    held = web_shop.ecommerce(web_shop.orders(("W1", product, 2)), "--pickup", "checkout").line
    assert (held["status"], hours_left(held), held.get("code")) == ("held", 0.25, None)
    with pytest.raises(Refused, match="only held"):
        web_shop.write(1, Pickup("W1", web_shop.channel))

    paid = web_shop.ecommerce("reserve", "W1", "--hold", "2h").line
    assert (paid["status"], hours_left(paid)) == ("reserved", 2)
    assert hours_left(web_shop.ecommerce("extend", "W1", "--hold", "72h").line) == 72
    web_shop.write(1, MarkReady("W1", web_shop.channel))
    assert web_shop.ecommerce("status", "W1").line["ready"] is True
    web_shop.write(1, Pickup(paid["code"].lower()))

    ready, picked_up = web_shop.ecommerce("events").lines
    assert (ready["kind"], picked_up["kind"]) == ("ready", "picked_up")
    assert (picked_up["status"], picked_up["lines"]) == ("confirmed", {product: 2})
    assert web_shop.ecommerce("events", "--after", ready["cursor"]).lines == [picked_up]
    assert web_shop.levels(product)[1] == (3, 0)


def test_two_channels_may_use_the_same_order_id(web_shop):
    product = web_shop.product(5)
    file = web_shop.orders(("W1", product, 2))
    for channel in (web_shop.channel, "marketplace"):
        assert "1 new" in web_shop.ecommerce(file, "--channel", channel).stderr
    assert web_shop.on_hand(product)[0] == 1
