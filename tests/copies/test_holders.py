"""Who holds a copy and when an answer waits for it, on the simulator's processes."""

import pytest

from ecommerce.model import Terms
from tests.scene import Scene
from tiendas.copies.holders import MOVE_ON_S, holders_in_order
from tiendas.copies.waiting_room import PATIENCE_S
from tiendas.model.records import CameBack
from tiendas.model.values import Status
from tiendas.protocol.commands import Receive, Sell
from tiendas.protocol.copies import ReadKnown
from tiendas.protocol.following import Follow, LedgerOf
from tiendas.protocol.messages import Keep, Want
from tiendas.store import copy_pages
from tiendas.store.copy_pages import Pages


def copy_state(scene, store=0):
    return scene.stores[store].stock.step([], scene.stores[store].now).copy


def time_sale(scene, ref):
    store, answered_at = scene.stores[0], []
    store.listeners[:] = [lambda _: answered_at.append(scene.world.now)]
    asked_at = scene.world.now
    store.submit(Sell({"A": 1}), ref)
    scene.wait(0.5)
    return answered_at[0] - asked_at


def test_a_store_at_another_address_is_preferred():
    ring = {4: ("a", 1), 0: ("b", 1), 1: ("b", 2), 2: ("c", 1)}
    assert holders_in_order(0, ring) == [2, 4, 1]


def test_only_the_first_sale_waits_for_a_silent_holder_and_the_copy_moves_on_and_back():
    scene = Scene({"A": 9}, {}, {})
    assert time_sale(scene, "copied") < 0.1 and scene.stores[1].copy_of(0).receipt("copied")
    scene.stores[1].stall(2 * MOVE_ON_S)
    assert time_sale(scene, "first") == pytest.approx(PATIENCE_S, abs=0.02)
    assert time_sale(scene, "second") < 0.01 and not copy_state(scene).copied
    scene.wait(MOVE_ON_S - 5)
    assert scene.stores[2].copy_of(0) is None
    scene.wait(6)
    assert (copy_state(scene).copied, copy_state(scene).holder) == (True, 2)
    scene.stores[0].crash()
    scene.wait(8)
    assert (copy_state(scene).copied, copy_state(scene).holder) == (True, 2)
    scene.wait(MOVE_ON_S)
    assert (copy_state(scene).copied, copy_state(scene).holder) == (True, 1)
    time_sale(scene, "back")
    assert [scene.at_counter(each, ReadKnown(0)).released for each in (1, 2)] == [False, True]
    assert [bool(scene.stores[each].copy_of(0).receipt("back")) for each in (1, 2)] == [True, False]


def test_a_repeat_waits_for_the_copy_as_the_write_does():
    scene = Scene({"A": 9}, {})
    store, answers = scene.stores[0], []
    store.listeners.append(answers.append)
    scene.stores[1].stall(0.2)
    for _ in range(2):
        store.submit(Sell({"A": 1}), "r")
        scene.wait(0.05)
    assert answers == []
    scene.wait(0.14)
    assert [each.replayed for each in answers] == [False, True] and copy_state(scene).copied


def test_a_cut_store_waits_for_nobody_and_catches_up_afterwards():
    scene = Scene({"A": 9}, {})
    scene.stores[0].router.cut()
    assert time_sale(scene, "cut") < 0.01 and not copy_state(scene).copied
    scene.stores[0].reconnect()
    scene.wait(0.5)
    assert copy_state(scene).copied and scene.stores[1].copy_of(0).receipt("cut")


def test_an_old_folder_is_not_complete_if_the_store_was_heard_to_answer_alone():
    scene = Scene({"A": 9}, {}, {})
    store, old = scene.stores[0], scene.stores[0].snapshot()
    time_sale(scene, "copied")
    scene.wire.blocked["10.0.0.0", "10.0.0.1"] += 1
    time_sale(scene, "alone")
    store.mount(old)
    scene.wire.heal()
    scene.wait(6)
    assert scene.on_hand("A")[0] == 8 and store.room.books.is_uncounted("A")


def test_half_a_commit_is_no_part_of_a_copy(monkeypatch):
    monkeypatch.setattr(copy_pages, "PAGE_BYTES", 1)
    scene = Scene({"A": 9}, {})
    store, holder, old = *scene.stores, scene.stores[0].snapshot()
    whole = Pages(holder.copy_of(0)).head()
    store.submit(Receive({f"P{number}": 1 for number in range(30_000)}), "long")
    while Pages(holder.copy_of(0)).head() == whole:
        scene.wait(0.001)
    store.mount(old)
    assert not Pages(holder.copy_of(0)).head().whole
    scene.wait(6)
    assert scene.on_hand("P0") == [0, 0] and not store.room.books.losses
    assert Pages(holder.copy_of(0)).head() == Pages(store.stock.database).head()


def test_an_offer_that_is_taken_after_a_complete_restore_is_looked_for_again():
    scene = Scene({"A": 9}, {})
    store, slow = scene.stores[0], scene.other_shop
    for order, shop in (("W1", scene.shop), ("W2", slow)):
        scene.place(order, {"A": 1}, shop)
    old = store.snapshot()
    time_sale(scene, "copied")
    store.observers.append(lambda *_: len(store.room.locks) and slow.stall(8))
    scene.world.spawn(slow.place(["W3"], [{"A": 1}], Terms(timeout_s=30, entry=0)))
    scene.wait(0.5)
    store.observers.clear()
    store.mount(old)
    scene.wait(15)
    assert scene.status("W3").status == "confirmed" and scene.on_hand("A") == [5, 0]


def test_a_checkout_that_is_replayed_before_it_was_kept_ends_on_time():
    scene = Scene({"A": 9}, {})
    scene.place("W1", {"A": 1})
    store, old = scene.stores[0], scene.stores[0].snapshot()
    time_sale(scene, "copied")
    scene.hold_back(0, Keep, Want)
    assert scene.place("W2", {"A": 1}, wish=Status.HELD, hold_s=2, timeout_s=1).status == "pending"
    store.mount(old)
    scene.wait(15)
    assert scene.status("W2").status == "expired"


@pytest.mark.parametrize("can_ask", [True, False])
def test_a_loss_is_dated_when_it_is_found(can_ask):
    """Only a count from after that moment puts a product back on the web."""
    scene = Scene({"A": 9}, {}, {})
    store, old = scene.stores[0], scene.stores[0].snapshot()
    scene.wire.blocked["10.0.0.0", "10.0.0.1"] += 1
    time_sale(scene, "alone")
    store.mount(old, can_ask=can_ask)
    scene.wire.heal()
    lags_s = []
    store.observers.append(
        lambda _, requests, step: lags_s.extend(
            store.now.utc - it.at for it in step.writes.entries if isinstance(it.record, CameBack)
        )
    )
    scene.wait(8)
    assert lags_s == [pytest.approx(0, abs=1e-4)]


def test_a_late_follow_of_an_old_lease_leaves_no_sale_uncopied():
    scene = Scene({"A": 9}, {})
    store, holder = scene.stores
    cursor = tuple(Pages(holder.copy_of(0)).head())
    holder.router.link.send(0, Follow(1, LedgerOf(0), cursor))
    holder.wake()
    scene.wait(0.02)
    assert time_sale(scene, "next") < PATIENCE_S
    assert copy_state(scene).copied and holder.copy_of(store.id).receipt("next")
