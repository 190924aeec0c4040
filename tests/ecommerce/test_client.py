import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from subprocess import check_output

import pytest

from ecommerce import BadInput, Client, Order, TiendasError, UnknownOrder
from tests.ecommerce.ledgers import batches_kept, times_filled
from tests.support import wait_for
from tiendas.protocol import commands


@pytest.fixture(autouse=True)
def on_either_journal(location, monkeypatch):
    monkeypatch.setenv("TIENDAS_JOURNAL", location)


def ones(product, numbers):
    return (Order(f"W{number}", {product: 1}) for number in numbers)


def test_an_order_goes_from_hold_to_pickup(web_shop):
    product, client = web_shop.product(0, 5), web_shop.client()
    held = client.hold(Order("#1", {product: 2}))
    assert (held.status, held.stores, held.code) == ("held", (1,), None)
    assert client.availability([product.lower()]).stores[1] == {product.lower(): 3}
    reserved = client.reserve("#1", "1h")
    assert reserved.status == "reserved" and reserved.code
    assert client.extend("#1", "3h").expires_at > reserved.expires_at
    assert client.confirm("#1").status == client.cancel("#1").status == "confirmed"
    assert web_shop.levels(product)[1] == (3, 0)


def test_threads_share_batches(web_shop):
    product, client = web_shop.product(1000), web_shop.client()
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(client.place, ones(product, range(1000))))
    assert [(each.order, each.status) for each in results] == [
        (f"W{number}", "confirmed") for number in range(1000)
    ]
    assert len(batches_kept(web_shop)) < 400


def test_threads_that_race_for_one_id_fill_it_once(web_shop):
    product, client = web_shop.product(50, 50, 50, 50), web_shop.client()
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(client.place, ones(product, [n // 8 for n in range(80)])))
    assert {each.status for each in results} == {"confirmed"}
    assert sum(not each.replayed for each in results) == 10
    assert sum(web_shop.on_hand(product)) == 190


@pytest.mark.parametrize("way", ["fork", "multiprocessing"])
def test_children_share_the_work_of_a_parent_with_orders_in_flight(web_shop, way):
    product = web_shop.product(10**6)
    script = Path(__file__).with_name("forking.py")
    words = sys.executable, script, way, web_shop.shops.folder, web_shop.channel, product
    placed = int(check_output(words, timeout=150))
    filled = times_filled(web_shop)
    assert len(filled) == placed and set(filled.values()) == {1}


def test_an_abandoned_stream_stops_and_leaves_no_lock(web_shop):
    product, client = web_shop.product(10**6), web_shop.client()
    taken = count()
    results = client.place_many(ones(product, taken))
    assert next(results).status == "confirmed"
    results.close()
    pulled = next(taken)
    assert not [each for each in threading.enumerate() if each.name == "ecommerce stream"]
    again = list(client.place_many(ones(product, range(pulled))))
    assert {each.status for each in again} == {"confirmed"}
    wait_for(lambda: web_shop.levels(product)[0] == (10**6 - pulled, 0), "each to be sold once")


def test_a_failing_iterable_has_its_orders_answered_first(web_shop):
    product, client = web_shop.product(10), web_shop.client()

    def orders():
        yield from ones(product, range(3))
        raise OSError("the feed broke")

    answered = []
    with pytest.raises(OSError, match="the feed broke"):
        answered.extend(client.place_many(orders()))
    assert [each.status for each in answered] == ["confirmed"] * 3


def test_a_stalled_iterable_does_not_hold_back_what_it_gave(web_shop):
    product, client = web_shop.product(10), web_shop.client()

    def orders():
        yield Order("W1", {product: 1})
        wait_for(lambda: web_shop.on_hand(product)[0] == 9, "the first order")
        yield Order("W2", {product: 1})

    assert [each.status for each in client.place_many(orders())] == ["confirmed"] * 2


def test_an_unknown_id_spoils_only_its_own_status(web_shop):
    product, client = web_shop.product(10), web_shop.client()
    client.place(Order("W1", {product: 1}))
    found = sorted((each.order, each.status) for each in client.statuses(["W9", "W1", "W9", ""]))
    assert found == [("", "rejected"), ("W1", "confirmed"), *[("W9", "rejected")] * 2]
    for call in (client.status, client.confirm, client.cancel, client.reserve, client.extend):
        with pytest.raises(UnknownOrder, match="W9"):
            call("W9")


def test_closing_ends_the_calls_in_flight(web_shop):
    product, client = web_shop.product(5), web_shop.client()
    client.hold(Order("W1", {product: 1}))
    web_shop.cut(0)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.confirm, "W1", timeout="2m")
        wait_for(lambda: client.status("W1", timeout=0.05).status == "pending", "the wish")
        client.close()
        with pytest.raises(TiendasError, match="closed during this call"):
            waiting.result(30)
    with pytest.raises(TiendasError, match="is closed"):
        client.status("W1")
    web_shop.restore()
    assert web_shop.client().status("W1", timeout="1m").status == "confirmed"


def test_a_dropped_client_takes_its_threads_along(web_shop):
    before = set(threading.enumerate())
    client = Client(web_shop.shops.folder, channel=web_shop.channel)
    its_own = set(threading.enumerate()) - before
    assert its_own
    del client
    gc.collect()
    wait_for(lambda: not any(each.is_alive() for each in its_own), "the engine to stop")


def test_a_silent_stores_events_are_named_and_come_later(web_shop):
    first, second, client = web_shop.product(1), web_shop.product(0, 1), web_shop.client()
    client.place(Order("cut off", {first: 1}), pickup="later")
    client.place(Order("heard", {second: 1}), pickup="later")
    web_shop.cut(0)
    web_shop.write(0, commands.Pickup("cut off", web_shop.channel))
    web_shop.write(1, commands.Pickup("heard", web_shop.channel))
    wait_for(lambda: list(client.events()), "store 1's event")
    page = client.event_page()
    assert [each.order for each in page.events] == ["heard"] and 0 in page.silent
    assert "No answer from store" in web_shop.ecommerce("events").stderr
    web_shop.restore()
    event = next(client.events(page.cursor, follow=True))
    assert (event.order, event.kind, event.lines) == ("cut off", "picked_up", {first: 1})
    assert client.event_page(0, 1).more


def test_bad_arguments_are_refused_and_stop_nobody_else(web_shop):
    product, client = web_shop.product(5), web_shop.client()
    order, engine = Order("W1", {product: 1}), client.core.engine()
    for error, call in [
        (BadInput, lambda: client.event_page(2**70)),
        (BadInput, lambda: client.event_page(0, 0)),
        (BadInput, lambda: client.place(order, stores=[])),
        (BadInput, lambda: client.place(order, stores=[9])),
        (BadInput, lambda: client.place(order, pickup="now", hold="1h")),
        (BadInput, lambda: client.cancel("W1", timeout=0)),
        (BadInput, lambda: client.settle("W1", "reserved", author="a", hold=0)),
        (TypeError, lambda: client.place(order, pikup="later")),
        (TypeError, lambda: client.place("W1")),
        (TypeError, lambda: list(client.place_many(iter(["W1"])))),
        (TypeError, lambda: client.availability("AB")),
        (TypeError, lambda: client.statuses("W1")),
    ]:
        with pytest.raises(error):
            call()
    assert client.place(Order("W1", {product: 0})).status == "rejected"
    assert client.place(order).status == "confirmed" and client.core.engine() is engine
