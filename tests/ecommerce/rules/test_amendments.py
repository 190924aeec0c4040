"""An amendment is all or nothing, whatever it races with and whichever disk is lost."""

import pytest

from tests.scene import Scene
from tiendas.model.values import Status
from tiendas.protocol.commands import MarkReady, Pickup, ReadReservations, Sell
from tiendas.protocol.messages import Want

LATER = {"wish": Status.RESERVED, "hold_s": 600}


def amend(scene, lines, order="W1", timeout_s=2.0):
    return scene.play(scene.shop.amend(order, lines, timeout_s)).results[0]


def reserved(scene, store=0):
    return {key: units for key, units in scene.stores[store].room.books.reserved.items() if units}


@pytest.mark.parametrize("wish", [Status.HELD, Status.RESERVED])
def test_it_keeps_its_code_and_deadline_and_frees_what_it_dropped(wish):
    scene = Scene({"A": 2, "B": 1})
    placed = scene.place("W1", {"A": 2}, wish=wish, hold_s=600)
    scene.wait(30)
    for _ in range(2):
        result = amend(scene, {"B": 1})
        assert (result.amended, result.status, result.lines) == (True, wish, {"B": 1})
        assert (result.code, result.expires_at) == (placed.code, placed.expires_at)
    assert scene.place("W2", {"A": 2}).status == "confirmed"
    assert scene.place("W3", {"B": 1}).status == "out_of_stock"


def test_one_that_cannot_be_filled_changes_nothing_then_or_later():
    scene = Scene({"A": 2, "B": 1}, {"B": 9})
    scene.place("W1", {"A": 2}, **LATER)
    scene.place("W2", {"B": 1}, stores=(0,), **LATER)
    result = amend(scene, {"A": 1, "B": 1})
    assert (result.amended, result.reason_code) == (False, "too_few_to_add")
    assert (result.reason, result.lines) == ("not amended: store 0 cannot add B=1", {"A": 2})
    scene.play(scene.shop.wish(["W2"], Status.CANCELLED, 0, 2))
    scene.play(scene.shop.wish(["W1"], None, 900, 2))
    assert reserved(scene) == {"A": 2}
    assert amend(scene, {"A": 1, "B": 1}).amended


def test_what_was_collected_stays_and_dropping_the_rest_ends_the_order():
    scene = Scene({"A": 3, "B": 1})
    scene.place("W1", {"A": 3}, **LATER)
    scene.at_counter(0, Pickup("W1", only={"A": 2}))
    assert amend(scene, {"A": 1, "B": 1}).reason_code == "already_handed"
    result = amend(scene, {"A": 2})
    assert (result.amended, result.status, reserved(scene)) == (True, "confirmed", {})
    assert amend(scene, {"A": 2}).amended
    assert amend(scene, {"A": 3}).reason_code == "not_open"
    assert scene.events() == [("picked_up", 0, {"A": 2})]


def test_a_picked_order_is_picked_again_or_put_back():
    scene = Scene({"A": 3})
    scene.place("W1", {"A": 2}, **LATER)
    scene.at_counter(0, MarkReady("W1"))
    assert not amend(scene, {"A": 1}).ready
    assert scene.at_counter(0, ReadReservations("to_pick")).reservations[0].repack
    scene.play(scene.shop.wish(["W1"], Status.CANCELLED, 0, 2))
    assert scene.at_counter(0, ReadReservations("to_put_back")).reservations


def test_a_short_order_is_mended_by_dropping_what_is_missing():
    scene = Scene({"A": 2})
    scene.place("W1", {"A": 2}, **LATER)
    scene.at_counter(0, Sell({"A": 1}, override=True))
    assert scene.play(scene.shop.wish(["W1"], Status.CONFIRMED, 0, 2)).results[0].short
    assert amend(scene, {"A": 1}).status == "reserved"
    assert scene.status("W1").short is None


def test_a_split_order_is_left_as_it_is():
    scene = Scene({"A": 2}, {"A": 2})
    scene.place("W1", {"A": 3}, split=True, **LATER)
    assert amend(scene, {"A": 2}).reason_code == "split_order"
    assert amend(scene, {"A": 3}).amended


def test_a_pickup_that_overtakes_it_wins():
    scene = Scene({"A": 3})
    scene.place("W1", {"A": 1}, **LATER)
    let_through = scene.hold_back(0, Want)
    waiting = amend(scene, {"A": 3}, timeout_s=0.3)
    assert (waiting.status, waiting.amended) == ("pending", None)
    scene.at_counter(0, Pickup("W1"))
    let_through()
    result = amend(scene, {"A": 3})
    assert (result.status, result.amended, result.lines) == ("confirmed", False, {"A": 1})
    assert scene.on_hand("A") == [2]


def test_of_two_that_wait_for_a_cut_store_the_later_stands():
    scene = Scene({"A": 3})
    scene.place("W1", {"A": 1}, **LATER)
    scene.stores[0].router.cut()
    amend(scene, {"A": 3}, timeout_s=0.3)
    amend(scene, {"A": 2}, timeout_s=0.3)
    scene.stores[0].reconnect()
    scene.wait(5)
    assert reserved(scene) == {"A": 2}


@pytest.mark.parametrize("lost", ["nothing", "journal", "store", "backup", "store, then journal"])
def test_it_outlives_a_lost_disk_and_answers_to_its_first_and_present_lines(lost):
    scene = Scene({"A": 5, "B": 5})
    backup = scene.stores[0].back_up()
    code = scene.place("W1", {"A": 1}, **LATER).code
    backup = scene.stores[0].back_up() if lost == "backup" else backup
    amend(scene, {"A": 2})
    amend(scene, {"B": 3})
    if lost == "backup" or "store" in lost:
        scene.replace_disk(0, backup)
        scene.reconcile()
        scene.settle("W1", Status.RESERVED)
    if "journal" in lost:
        scene.replace_journal(None)
        scene.reconcile(take_over=True)
    for lines in ({"A": 1}, {"B": 3}):
        again = scene.place("W1", lines, **LATER)
        assert (again.replayed, again.code, again.lines) == (True, code, {"B": 3})
    assert scene.place("W1", {"A": 2}, **LATER).reason_code == "other_lines"
    assert reserved(scene) == {"B": 3}


def test_one_whose_answer_was_lost_with_its_store_is_settled_by_what_was_handed_over():
    scene = Scene({"A": 5})
    scene.place("W1", {"A": 1}, **LATER)
    backup = scene.stores[0].back_up()
    scene.hold_back(0, Want)
    amend(scene, {"A": 3}, timeout_s=0.3)
    scene.replace_disk(0, backup)
    scene.reconcile()
    assert "--handed" in str(scene.settle("W1", Status.CONFIRMED))
    result = scene.settle("W1", Status.CONFIRMED, handed={"A": 3})
    assert (result.status, result.lines, scene.on_hand("A")) == ("confirmed", {"A": 3}, [2])
