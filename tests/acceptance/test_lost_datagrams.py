"""Real stores, with a relay that loses or delays exactly the datagram that would hurt most."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ecommerce import Order
from tests.support import run, wait_for
from tiendas.protocol import messages
from tiendas.protocol.commands import Sell
from tiendas.protocol.messages import Keep, KeepResult, NoStock, Offer, Reports


@pytest.fixture
def relay(web_shop):
    return web_shop.relay()


@pytest.fixture
def place_meanwhile(web_shop, relay):
    """Places an order in the background, by a client that every store knows already."""
    client = web_shop.client(relay)
    assert client.place(Order("warm-up", {"NOBODY HAS THIS": 1})).status == "out_of_stock"
    relay.seen.clear()
    with ThreadPoolExecutor() as pool:
        yield lambda lines, **options: pool.submit(client.place, Order("W1", lines), **options)


@pytest.mark.parametrize("victim", [0, 1], ids=["the entry store", "a delegate"])
def test_a_store_is_cut_after_its_ack(web_shop, relay, place_meanwhile, victim):
    product = web_shop.product(1 - victim, victim, 1)
    relay.stops = lambda passing: passing.store == victim and passing.has(Offer)
    placed = place_meanwhile({product: 1}, entry=0)
    wait_for(lambda: relay.stopped, "its offer")
    web_shop.cut(victim)
    assert (placed.result().status, placed.result().stores) == ("confirmed", (2,))
    assert web_shop.on_hand(product) == [1 - victim, victim, 0, 0]


def test_a_lost_answer_to_keep_is_pending_and_sells_once(web_shop, relay):
    product = web_shop.product(5, 5, 5, 5)
    file = web_shop.orders(("W1", product, 2))
    words = "ecommerce", file, "--json", "--entry", 0, "--channel", web_shop.channel
    relay.stops = lambda passing: passing.has(KeepResult | Reports)
    line = run(*words, "--timeout", "4s", config=relay.folder, status=1).line
    assert (line["status"], line["reason"]) == ("pending", "decided, but store 0 did not answer")
    assert web_shop.on_hand(product) == [3, 5, 5, 5]
    relay.heal()
    line = run(*words, config=relay.folder).line
    assert (line["status"], line["stores"], line["replayed"]) == ("confirmed", [0], True)
    assert web_shop.levels(product) == [(3, 0), (5, 0), (5, 0), (5, 0)]


def test_a_lock_lost_in_a_restart_lets_the_order_go_elsewhere(web_shop, relay, place_meanwhile):
    product = web_shop.product(1, 1)
    relay.stops = lambda passing: passing.to_store and (passing.has(Keep) or relay.saw(Keep))
    placed = place_meanwhile({product: 1}, entry=0)
    wait_for(lambda: relay.saw(Keep), "the decision")
    web_shop.shops.kill(0)
    web_shop.restore()
    assert web_shop.write(0, Sell({product: 1})).status == "sold"
    relay.heal(deliver_late=True)
    assert (placed.result().status, placed.result().stores) == ("confirmed", (1,))
    assert web_shop.levels(product) == [(0, 0)] * 4


def test_an_answer_that_beats_its_ack_is_not_lost(web_shop, relay, place_meanwhile):
    product = web_shop.product(0, 3)
    relay.stops = lambda passing: passing.store == 0 and not passing.to_store
    result = place_meanwhile({product: 1}, entry=0).result()
    wait_for(lambda: relay.stopped, "the ACK")
    assert (result.status, result.stores, result.visited) == ("confirmed", (1,), (0, 1))
    relay.heal(deliver_late=True)
    assert web_shop.levels(product)[1] == (2, 0)


def test_an_order_that_arrives_again_after_its_sale_deducts_once(web_shop, relay, place_meanwhile):
    product = web_shop.product(5, 5)
    relay.stops = lambda passing: passing.store == 0 and passing.has(messages.OrderBatch)
    assert place_meanwhile({product: 1}, entry=0).result().stores == (1,)
    relay.heal(deliver_late=True)
    wait_for(lambda: relay.saw(Offer, store=0), "the late offer")
    wait_for(lambda: web_shop.levels(product)[:2] == [(5, 0), (4, 0)], "its release")


def test_an_ecommerce_that_only_hears_the_store_it_asked(web_shop, relay, place_meanwhile):
    """As behind a NAT: the offers of the stores further round never reach it."""
    product = web_shop.product(0, 0, 3)
    relay.stops = lambda passing: any(
        isinstance(each, Offer | NoStock) and len(each.visited) > 1 for each in passing.messages
    )
    result = place_meanwhile({product: 2}, entry=0).result()
    assert any(each.has(Offer) for each in relay.stopped)
    assert (result.status, result.stores) == ("confirmed", (2,))
    assert web_shop.levels(product)[2] == (1, 0)
