"""Bad links and bad usage. tests/acceptance has cuts, and a store that does not answer."""

import time

import pytest

from ecommerce import Order
from killer.cli import _action
from tests.support import run, wait_for
from tiendas.model.errors import BadInput


def link_of(web_shop, store):
    traffic = web_shop.chain.statuses()[store].traffic
    return traffic.cut, traffic.loss, traffic.delay_s


def test_people_are_told_what_the_store_answered(web_shop):
    for words, said in [
        ("-k", "is cut"),
        ("-k --for 1h", "is already cut; it is restored in 1h"),
        ("--loss 7% --delay 70ms", "is on a bad link (7% loss, 70 ms delay)"),
        ("", "is restored"),
        ("", "is already connected"),
    ]:
        assert web_shop.run("asesino", "--id", 1, *words.split()).stdout.endswith(said + ".\n")
    assert link_of(web_shop, 1) == (False, 0, 0)


def test_a_link_that_loses_everything_carries_no_order_and_spares_the_counter(web_shop):
    order, client = Order("W1", {web_shop.product(0, 1): 1}), web_shop.client()
    said = web_shop.run("asesino", "--id", 1, "--loss", 100, "--json").line
    assert said == {"store": 1, "state": "up", "loss": 100, "delay_ms": 0, "changed": True}
    assert client.place(order, stores=[1]).status == "unavailable"
    assert link_of(web_shop, 1) == (False, 1, 0)
    assert web_shop.run("asesino", "--id", 1, "--loss", 20, "--for", "1s", "--json").line["for_s"]
    wait_for(lambda: client.place(order, stores=[1]).status == "confirmed")
    wait_for(lambda: link_of(web_shop, 1) == (False, 0, 0), "the link to mend by itself")


def test_a_delay_holds_up_each_way(web_shop):
    product, client = web_shop.product(0, 2), web_shop.client()
    wait_for(lambda: client.place(Order("W1", {product: 1})).status == "confirmed")
    web_shop.run("asesino", "--id", 1, "--delay", "100ms")
    began = time.monotonic()
    wait_for(lambda: client.place(Order("W2", {product: 1}), stores=[1]).status == "confirmed")
    assert time.monotonic() - began >= 0.4  # order, offer, keep, kept; load only adds to it


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[("loss", each) for each in ("-1", "101", "nan", "inf", "much", "")],
        *[("delay", each) for each in ("50", "11s", "-1s", "")],
        *[("for", each) for each in ("30", "999d", "soon", "")],
    ],
)
def test_a_bad_value_is_refused_by_its_name(option, value):
    given = {"for": None, "loss": "1", "delay": None} | {option: value}
    with pytest.raises(BadInput, match=f"^--{option}: "):
        _action(False, *given.values())


def test_a_fault_is_not_silently_dropped_before_a_command():
    assert "makes its own stores" in run("asesino", "--loss", 20, "drill", status=2).stderr
