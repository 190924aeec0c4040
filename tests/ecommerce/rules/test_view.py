"""Live stock on simulated time, where no load can blur a count of round trips."""

import statistics
from functools import partial
from random import Random

import pytest

from ecommerce.model import Terms
from ecommerce.rules.requests import AwaitEvents, ReadAvailability, ReadView
from ecommerce.rules.store_health import Ring
from ecommerce.rules.view import StockView
from killer.simulator.storefronts import SimulatedStorefront
from tests.scene import Scene
from tiendas.model.baskets import Baskets
from tiendas.model.values import Status
from tiendas.protocol import commands
from tiendas.protocol.following import News
from tiendas.protocol.levels import PART_PRODUCTS
from tiendas.protocol.messages import ReadFeed
from tiendas.stock.change_log import MAX_LINES

HOLD = Terms(Status.HELD, 900)
TURN_S = 0.0002


def mirror(scene, front=None):
    front = front or SimulatedStorefront(scene.shop)
    while scene.play(front.read(10_000, 0)).more:
        pass
    return front


class Wan:
    """Each product is in one store, and each store is 30 to 80 ms from everybody."""

    def __init__(self, stores, loss=0.0):
        self.scene = scene = Scene(*[{f"{s}-{n}": 9 for n in range(10)} for s in range(stores)])
        self._chance, self._loss = Random(stores), loss
        self.trips_s = [self._chance.uniform(0.03, 0.08) for _ in scene.stores]
        self._trip_to = {each.address: self.trips_s[each.id] for each in scene.stores}
        scene.wire.send = self._send
        for process in (*scene.stores, scene.shop):
            process._turn_s = TURN_S
        self.front = mirror(scene)
        scene.wait(3)

    def _send(self, source, datagrams):
        for datagram, target in datagrams:
            trip_s = self._trip_to.get(target) or self._trip_to[source]
            listener = self.scene.wire.listeners.get(target)
            if listener and self._chance.random() >= self._loss:
                self.scene.world.after(trip_s / 2, partial(listener, datagram, source))

    def checkout(self, store, number):
        """In round trips to that store."""
        scene, product, told = self.scene, f"{store}-{number}", []
        scene.shop.observers[:] = [lambda *_: told.append(scene.world.now)]
        call = scene.play(scene.shop.place([product], [{product: 1}], HOLD))
        assert [(each.status, each.stores) for each in call.results] == [("held", (store,))]
        return (told[0] - call.at) / self.trips_s[store]


@pytest.mark.parametrize(("stores", "loss"), [(12, 0), (12, 0.01), (32, 0), (32, 0.01)])
def test_a_checkout_takes_two_round_trips(stores, loss):
    wan = Wan(stores, loss)
    trips = [wan.checkout(store, n) for n in range(96 // stores) for store in range(stores)]
    assert 2 <= statistics.median(trips) <= 2.1
    assert loss or max(trips) <= 2.1


def test_silent_stores_are_known_before_an_order_comes():
    wan = Wan(12)
    for store in (1, 2, 3):
        wan.scene.stores[store].router.cut()
    wan.scene.wait(3)
    assert wan.scene.shop.tracker.live.silent == (1, 2, 3)
    assert wan.checkout(4, 0) <= 2.1
    assert wan.scene.place("W1", {"2-0": 1}).status == "unavailable"
    wan.scene.at_counter(2, commands.Sell({"2-0": 4}))
    wan.scene.stores[2].reconnect()
    wan.scene.wait(3)
    assert mirror(wan.scene, wan.front).levels[2, "2-0"] == 5
    assert wan.checkout(2, 1) <= 2.1


def test_lines_that_no_store_holds_together_get_the_right_answer():
    scene, lines = Wan(12).scene, {"3-0": 1, "8-0": 1}
    whole = scene.place("W1", lines)
    assert (whole.status, sorted(whole.visited)) == ("out_of_stock", list(range(12)))
    assert sorted(scene.place("W2", lines, split=True).stores) == [3, 8]


def test_a_counter_sale_is_in_the_view_within_a_round_trip():
    wan = Wan(4)
    for sold in range(1, 6):  # one on the heels of another
        wan.scene.stores[2].submit(commands.Sell({"2-0": 1}), f"sale {sold}")
        wan.scene.wait(wan.trips_s[2] / 2 + 0.045)
        assert wan.scene.shop.tracker.live.view.units(2, ["2-0"]) == [9 - sold]


def test_a_wrong_view_changes_no_answer():
    scene = Scene({"A": 0}, {"A": 1}, {"A": 0})
    mirror(scene)
    view = scene.shop.tracker.live.view
    view.take(0, ["A"], [50])
    view.take(1, ["A"], [0])
    assert scene.place("W1", {"A": 1}).stores == (1,)
    assert scene.place("W2", {"A": 1}).status == "out_of_stock"


def test_availability_asks_nobody_if_the_view_is_fresh_enough():
    scene = Scene({"A": 5}, {"A": 1})
    mirror(scene)
    scene.wait(2.5)

    def ask(max_age_s):
        before = scene.shop.tracker.context.last_query
        call = scene.play(scene.shop.ask("glance", ReadAvailability({"a": "A"}, max_age_s)))
        return call.ending.stores, scene.shop.tracker.context.last_query - before >= 2

    assert ask(2) == ({0: {"a": 5}, 1: {"a": 1}}, False)
    assert ask(0) == ask(0.0001) == ({0: {"a": 5}, 1: {"a": 1}}, True)


def test_a_paused_or_retired_store_offers_nothing():
    scene = Scene({"A": 5}, {"A": 1})
    front = mirror(scene)
    for ring, units in [
        (Ring((0, 1), paused=frozenset({0})), [0, 1]),
        (Ring((0, 1)), [5, 1]),
        (Ring((0,), retired=frozenset({1})), [5, 0]),
    ]:
        scene.set_ring(ring)
        scene.wait(2)
        assert [mirror(scene, front).levels[store, "A"] for store in (0, 1)] == units
        assert scene.at_counter(0, commands.ReadStock()).rows[0].available_online == units[0]


def test_a_half_loaded_view_tells_nothing_and_a_large_one_comes_whole():
    products = [f"P{number}" for number in range(2 * PART_PRODUCTS + 7)]
    scene = Scene(dict.fromkeys(products, 3), {"P0": 1})
    page = scene.play(scene.shop.ask("read", ReadView(0, 1, 0))).ending
    assert page.more and scene.shop.tracker.live.view.units(0, products[-1:]) == [3]
    front = mirror(scene)
    scene.at_counter(0, commands.Receive(dict.fromkeys(products[1:], 1)))
    scene.wait(1)
    expected = {(0, each): 4 for each in products} | {(0, "P0"): 3, (1, "P0"): 1}
    assert mirror(scene, front).levels == expected


def test_a_flood_of_orders_is_merged_into_few_pages():
    products, pages = [f"P{number}" for number in range(2_000)], []
    scene = Scene(dict.fromkeys(products, 100))
    front, began, rounds = mirror(scene), scene.world.now, MAX_LINES // len(products) + 1
    scene.stores[0].observers.append(
        lambda _, __, step: pages.extend(m for _, m in step.sends if isinstance(m, News) and m.page)
    )
    for number in range(rounds):
        scene.play(scene.shop.place([f"W{number}"], [dict.fromkeys(products, 1)], Terms()))
    assert 0 < len(pages) <= 1 + (scene.world.now - began) / 0.2 < rounds / 2
    scene.wait(1)
    assert set(mirror(scene, front).levels.values()) == {100 - rounds}


def test_each_basket_is_dealt_to_the_first_store_that_holds_it_whole():
    view = StockView(1)
    view.take(0, ["A"], [1])
    view.take(1, ["a", "B"], [5, 1])
    view.take(2, ["A", "B"], [5, 5])
    baskets = [{"A": 1}, {"A": 2}, {"A": 1, "B": 2}, {"C": 1}, {"B": 1, "A": 5}]
    assert view.deal(Baskets.of(baskets), [0, 1, 2]) == {0: [0, 3], 1: [1, 4], 2: [2]}
    assert view.deal(Baskets.of(baskets), [2, 0, 1]) == {}
    assert view.deal(Baskets.of([{"B": 1}] * 600), [0, 2]) == {2: list(range(600))}


@pytest.mark.parametrize("most", [1, 7, 1_000])
def test_pages_of_any_size_give_each_level_once(most):
    view, chance, expected = StockView(5), Random(most), {}
    for _ in range(300):
        store, product, units = chance.randrange(3), f"P{chance.randrange(9)}", chance.randrange(50)
        view.take(store, [product], [units])
        expected[store, product] = units
    cursor, read = 0, []
    while cursor != view.cursor:
        levels, cursor = view.changes(cursor, most)
        assert len(levels) <= most
        read += [((each.store, each.product), each.available) for each in levels]
    assert sorted(read) == sorted(expected.items())


def test_an_event_is_awaited_with_no_polling_and_comes_through_a_cut():
    scene, reads = Scene({"A": 5}, {"A": 5}), []

    def wait(after):
        call = scene.play(scene.shop.ask("wait", AwaitEvents(after, 10, 30)))
        return call.ending, scene.world.now - call.at

    for order in ("W1", "W2"):
        scene.place(order, {"A": 1}, wish=Status.RESERVED, hold_s=900, stores=(1,))
    scene.stores[0].observers.append(
        lambda _, requests, __: reads.extend(
            m for _, m in requests if isinstance(getattr(m, "question", None), ReadFeed)
        )
    )
    scene.world.after(10, partial(scene.stores[1].submit, commands.Pickup("W1"), "first"))
    first, took_s = wait(0)
    assert [each.order for each in first.events] == ["W1"] and took_s < 10.1 and len(reads) == 1
    scene.stores[1].router.cut()
    scene.at_counter(1, commands.Pickup("W2"))
    page, took_s = wait(first.cursor)
    assert (page.events, page.silent) == ([], (1,)) and took_s < 3
    scene.stores[1].reconnect()
    pages = [wait(first.cursor)[0] for _ in range(2)]  # the first may only say that it is back
    assert [each.order for each in pages[-1].events] == ["W2"]
