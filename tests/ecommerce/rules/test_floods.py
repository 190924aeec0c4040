"""What a flood of orders costs beside the orders themselves, counted on simulated time."""

import pytest

from ecommerce.model import Terms
from ecommerce.rules.live_stock import BULK_WAIT_S
from ecommerce.rules.queue import BULK_LINES
from tests.scene import Scene
from tiendas.protocol.commands import Sell
from tiendas.store.copied_stock import GATHER_S

PLENTY = 10**6


def place(scene, name, products, count):
    ids = [f"{name}-{number:020}" for number in range(count)]
    baskets = [{products[number % len(products)]: 1} for number in range(count)]
    call = scene.play(scene.shop.place(ids, baskets, Terms()))
    assert [each.status for each in call.results] == ["confirmed"] * count
    return call


def follow(scene, after_s):
    scene.shop.tracker.live._starts_at = scene.world.now + after_s
    scene.shop.wake()


@pytest.fixture
def scene():
    scene = Scene(*[{product: PLENTY} for product in "ABC"])
    for process in (*scene.stores, scene.shop):
        process._turn_s = 0.0002
    return scene


def test_a_large_batch_waits_for_the_view_and_goes_straight_to_its_stores(scene):
    follow(scene, 60)
    call = place(scene, "W", "ABC", BULK_LINES)
    assert {each.visited for each in call.results} == {(0,), (1,), (2,)}


def test_a_view_that_does_not_load_holds_a_large_batch_only_for_a_moment(scene):
    follow(scene, 60)
    scene.stores[2].room.followers.sources.clear()
    call = place(scene, "W", "A", BULK_LINES)
    assert BULK_WAIT_S <= scene.world.now - call.at < 2 * BULK_WAIT_S
    assert not scene.shop.tracker.live.is_loaded


def test_a_counter_sale_does_not_wait_out_the_pause_that_a_flood_buys(scene):
    follow(scene, 0)
    scene.wait(1)
    view = scene.shop.tracker.live.view
    place(scene, "W", "A", 2_000)
    place(scene, "X", "A", 1)
    scene.wait(0.1)
    assert view.units(0, ["A"]) == [PLENTY - 2_000]
    scene.stores[0].submit(Sell({"A": 1}), "sale")
    scene.wait(0.05)
    assert view.units(0, ["A"]) == [PLENTY - 2_002]


def test_a_large_batch_is_copied_at_once(scene):
    store, sent_at_once = scene.stores[0], []

    def observe(_store, _requests, step):
        if step.writes.entries:
            is_sent = any(peer == 1 and getattr(it, "page", None) for peer, it in step.sends)
            sent_at_once.append(is_sent)

    scene.wait(2 * GATHER_S)
    store.observers.append(observe)
    for name, count in (("W", 1), ("X", 1), ("Y", 2_000)):
        place(scene, name, "A", count)
    assert sent_at_once == [True, False, True]
