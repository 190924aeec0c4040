"""Orders that are posted, the stores that they come from, and the events that tell of them."""

from itertools import combinations
from random import Random

import pytest

from ecommerce.rules.parcels import fewest_stores
from ecommerce.rules.store_health import Ring
from tests.scene import Scene
from tiendas.model.values import Handling, Status, less, total
from tiendas.protocol.commands import MarkReady, Pickup, ReadReservations, Receive, Sell, Ship
from tiendas.protocol.messages import Keep, Want

LATER = {"wish": Status.RESERVED, "hold_s": 5}
SHIP = {**LATER, "handling": Handling(ship=True, note="Fragile")}


def wish(scene, status, hold_s=0, **handling):
    return scene.play(scene.shop.wish(["W1"], status, hold_s, 2, **handling)).results[0]


def to_pick(scene, store=0):
    return scene.at_counter(store, ReadReservations("to_pick")).reservations


def test_a_parcel_waits_on_the_pick_list_until_it_has_left():
    scene = Scene({"A": 3})
    scene.place("W1", {"A": 3}, **SHIP)
    scene.at_counter(0, MarkReady("W1"))
    scene.replace_journal(None)
    scene.reconcile(take_over=True)
    scene.wait(10)
    assert wish(scene, None, 1).expires_at is None
    assert [each.handling for each in to_pick(scene)] == [SHIP["handling"]]
    scene.at_counter(0, Ship("W1", only={"A": 1}, tracking="T1"))
    scene.at_counter(0, Ship("W1", tracking="T2"))
    assert (wish(scene, Status.CANCELLED).status, to_pick(scene)) == ("confirmed", [])
    assert [(it.kind, it.tracking, it.status) for it in scene.shop.journal.events(0, 9)] == [
        ("ready", None, "reserved"),
        ("shipped", "T1", "reserved"),
        ("shipped", "T2", "confirmed"),
    ]


def test_a_paid_order_can_go_from_pickup_to_shipping_and_back():
    scene = Scene({"A": 1})
    scene.place("W1", {"A": 1}, wish=Status.HELD, hold_s=5, handling=Handling(note="Gift"))
    wish(scene, Status.RESERVED, 5)
    assert scene.at_counter(0, Ship("W1")).code == "to_be_collected"
    assert wish(scene, Status.RESERVED, 5, ship=True).ship
    scene.wait(10)
    assert to_pick(scene)[0].handling == Handling(ship=True, note="Gift")
    assert wish(scene, Status.RESERVED, 5, ship=False).status == "reserved"
    scene.wait(10)
    assert scene.events() == [("expired", 0, {"A": 1})]


def test_a_restored_store_is_told_that_an_order_is_to_be_shipped():
    scene = Scene({"A": 1})
    backup = scene.stores[0].back_up()
    scene.place("W1", {"A": 1}, **SHIP)
    scene.replace_disk(0, backup)
    scene.reconcile()
    scene.settle("W1", Status.RESERVED)
    assert to_pick(scene)[0].handling == SHIP["handling"]


def test_the_route_goes_nearest_first_and_leaves_out_paused_stores():
    scene = Scene({"A": 1}, {}, {"A": 1}, {"A": 1})
    scene.set_ring(Ring((0, 1, 2, 3), paused=frozenset({2})))
    results = [scene.place(f"W{n}", {"A": 1}, nearest=(2, 1, 3, 0)) for n in range(3)]
    assert [each.visited for each in results] == [(1, 3), (1, 3, 0), (1, 3, 0)]
    assert results[2].status == "out_of_stock"


def test_a_split_passes_over_near_stores_to_make_fewer_parcels():
    scene = Scene({"A": 1}, {"B": 1}, {"A": 2}, {"B": 2}, {"B": 2})
    result = scene.place("W1", {"A": 2, "B": 2}, split=True, nearest=(0, 1, 2, 4, 3), **SHIP)
    assert (result.status, result.stores) == ("reserved", (2, 4))
    scene.at_counter(4, Ship("W1", tracking="T4"))
    assert [each.tracking for each in scene.status("W1").parts] == [None, "T4"]


def test_no_choice_of_stores_is_smaller_than_the_one_made():
    random = Random(0)
    for _ in range(300):
        lines = {key: random.randint(1, 4) for key in "ABCD"}
        shelves = {store: {key: random.choice((0, 0, 1, 3)) for key in lines} for store in range(7)}
        fitting = [
            stores
            for size in range(1, 8)
            for stores in combinations(shelves, size)
            if not less(lines, total(*map(shelves.get, stores)))
        ]
        assert fewest_stores(lines, shelves) == (fitting[0] if fitting else ())


def test_a_chain_too_large_to_try_every_choice_still_gets_one():
    shelves = {store: {"A": 5 if store >= 250 else 1} for store in range(256)}
    assert fewest_stores({"A": 30}, shelves) == tuple(range(250, 256))


@pytest.mark.parametrize("overtaken_by", ["nothing", "status", "a rebuilt journal"])
@pytest.mark.parametrize("ending", ["cancel", "expiry"])
def test_no_event_is_lost_while_the_feed_is_unread(overtaken_by, ending):
    scene = Scene({"A": 3})
    scene.place("W1", {"A": 3}, **LATER)
    scene.at_counter(0, MarkReady("W1"))
    scene.at_counter(0, Pickup("W1", only={"A": 1}))
    scene.at_counter(0, Pickup("W1", only={"A": 1}))
    if overtaken_by == "status":
        scene.status("W1")
    scene.wait(10 if ending == "expiry" else 0)
    assert wish(scene, Status.CANCELLED).status == "partial"
    if overtaken_by == "a rebuilt journal":
        scene.replace_journal(None)
        scene.reconcile(take_over=True)
    told = [("ready", 0, {"A": 3}), ("picked_up", 0, {"A": 1}), ("picked_up", 0, {"A": 1})]
    assert scene.events() == told + [("expired", 0, {"A": 1})] * (ending == "expiry")


def test_a_pickup_is_told_after_a_confirmation_that_met_a_shortage():
    scene = Scene({"A": 1})
    scene.place("W1", {"A": 1}, **LATER)
    scene.at_counter(0, Sell({"A": 1}, override=True))
    wish(scene, Status.CONFIRMED)
    scene.at_counter(0, Receive({"A": 1}))
    scene.at_counter(0, Pickup("W1"))
    assert [kind for kind, _, _ in scene.events()] == ["short", "picked_up"]


def test_a_pickup_is_told_when_the_feed_overtakes_the_answer_to_the_keep():
    scene = Scene({"A": 1})
    scene.hold_back(0, Want)
    let_through = scene.hold_back(0, Keep)
    assert scene.place("W1", {"A": 1}, timeout_s=0.3, **LATER).status == "pending"
    scene.wait(2)  # the ecommerce gives up on the answer
    let_through()
    scene.at_counter(0, Pickup("W1"))
    assert scene.events() == [("picked_up", 0, {"A": 1})]
