"""Who may speak for a channel, and what a store that has come back is told."""

from functools import partial

import pytest

from ecommerce.recovery.reconcile import reconcile
from ecommerce.rules.procedures import read_news
from ecommerce.rules.tenure import PRESENT_S
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.store import Disk
from tests.scene import Scene
from tiendas.model.values import Status
from tiendas.protocol.commands import Count, MarkReady, Pickup, Sell, Vouch
from tiendas.protocol.messages import Claim, Keep, Query, Settle, Want
from tiendas.stock import channels, losses, recall

LATER = {"wish": Status.RESERVED, "hold_s": 3600}


def another(scene, image=None, name="web"):
    channel = Channel(name, "another machine")
    channel.disk.replace(image)
    shop = SimulatedShop(scene.world, scene.wire, channel, "10.3.0.1", scene.chain)
    shop.start()
    return shop


def silence(scene, for_s=1e9):
    for shop in scene.channel.shops:
        shop.stall(for_s)


def restore(scene, backup):
    """Store 0's disk dies, and its copy with it."""
    holder = scene.stores[1]
    scene.stores[0].crash()
    holder.mount(Disk(holder.snapshot().database), can_ask=False)
    holder.start()
    scene.replace_disk(0, backup)


def heard(scene, store, kind):
    questions = []
    scene.stores[store].observers.append(
        lambda _, requests, step: questions.extend(
            it.question for _, it in requests if isinstance(it, Query) and type(it.question) is kind
        )
    )
    return questions


def test_a_clone_is_refused_while_the_original_answers_though_it_lacks_nothing():
    scene = Scene({"A": 5}, {"A": 5})
    clone = another(scene, scene.channel.disk.copy())
    assert "another journal at its server" in str(scene.place("W1", {"A": 1}, clone))
    assert scene.place("W1", {"A": 1}).status == "confirmed"


def test_a_journal_that_was_moved_sells_with_a_store_cut_and_shuts_out_what_it_left():
    scene = Scene({"A": 5}, {"A": 5})
    scene.place("W1", {"A": 1})
    scene.stores[0].router.cut()
    silence(scene, 2 * PRESENT_S)
    moved = another(scene, scene.channel.disk.copy())
    assert scene.place("W2", {"A": 1}, moved).stores == (1,)
    scene.stores[0].reconnect()
    scene.wait(2 * PRESENT_S)
    assert "another journal" in str(scene.place("W2", {"A": 1}))
    assert sum(scene.on_hand("A")) == 8


def test_a_copy_that_only_reads_takes_nothing():
    scene = Scene({"A": 5})
    scene.place("W1", {"A": 1}, **LATER)
    silence(scene, 3 * PRESENT_S)
    reader = another(scene, scene.channel.disk.copy())
    scene.wait(2 * PRESENT_S)
    assert scene.play(reader.look_up(["W1"], 2)).results[0].status == "reserved"
    assert scene.place("W2", {"A": 1}).status == "confirmed"


def test_an_old_copy_stays_old_however_many_orders_it_turns_down():
    scene = Scene({"A": 1}, {"A": 1})
    old = scene.channel.disk.copy()
    scene.place("W1", {"A": 1}, entry=0)
    scene.replace_journal(old)
    for store in scene.stores:
        store.router.cut()
    for number in range(5):
        assert scene.place(f"other {number}", {"A": 1}).status == "unavailable"
    for store in scene.stores:
        store.reconnect()
    scene.wait(3)
    assert "ecommerce reconcile" in str(scene.place("W1", {"A": 1}, entry=1))


def test_a_restart_waits_for_no_timer():
    scene = Scene({"A": 5}, {}, {})
    scene.place("W1", {"A": 1})
    scene.shop.crash()
    scene.shop.start()
    began = scene.world.now
    assert scene.place("W2", {"A": 1}).status == "confirmed"
    assert scene.world.now - began < 0.2


def test_a_replay_reads_only_what_the_store_may_lack():
    scene = Scene({"A": 100}, {})
    for number in range(30):
        scene.place(f"W{number}", {"A": 1})
    backup = scene.stores[0].back_up(complete=True)
    scene.place("lost", {"A": 1})
    told = heard(scene, 0, Settle)
    restore(scene, backup)
    scene.wait(3)
    assert {it for each in told for sale in each.sales for it in sale.ids} == {"W29", "lost"}
    assert scene.on_hand("A")[0] == 69


@pytest.mark.parametrize("unheard", [False, True])
def test_an_order_in_flight_when_the_disk_died_carries_on(unheard):
    scene = Scene({"A": 2}, {})
    backup = scene.stores[0].back_up(complete=True)
    if unheard:
        store, shop = scene.stores[0], scene.shop
        store.observers.append(lambda *_: store.room.books.on_hand["A"] < 2 and shop.crash())
    else:
        scene.hold_back(0, Keep, Want)
    scene.place("W1", {"A": 1}, timeout_s=1)
    scene.stores[0].observers.clear()
    restore(scene, backup)
    scene.wait(5)
    assert (scene.status("W1").status, scene.on_hand("A")) == ("confirmed", [1, 0])


def test_a_hold_that_was_paid_for_does_not_expire_while_its_store_is_down():
    scene = Scene({"A": 1}, {})
    scene.place("W1", {"A": 1}, wish=Status.HELD, hold_s=2)
    backup = scene.stores[0].back_up(complete=True)
    scene.play(scene.shop.wish(["W1"], Status.RESERVED, 3600, 2))
    silence(scene, 5)
    scene.wait(3)
    restore(scene, backup)
    scene.wait(6)
    assert scene.at_counter(0, Pickup("W1")).reservations[0].status == "confirmed"


def test_a_long_idle_channel_is_not_waited_for_until_it_sells_again(monkeypatch):
    for module in (channels, losses, recall):
        monkeypatch.setattr(module, "IDLE_S", 5.0)
    scene = Scene({"A": 9}, {})
    app, store = another(scene, name="app"), scene.stores[0]
    scene.place("W1", {"A": 1}, app)
    for order, shop, awaited in (("W2", scene.shop, "web"), ("W3", app, "app")):
        scene.wait(10)
        scene.place(order, {"B": 1}, shop)
        backup = store.back_up(complete=True)
        for each in (app, *scene.channel.shops):
            each.stall(2)
        restore(scene, backup)
        scene.wait(1)
        assert store.room.books.awaiting == {awaited}


def test_a_channel_that_began_after_the_backup_is_waited_for_on_another_stores_word():
    scene = Scene({"A": 3}, {})
    backup = scene.stores[0].back_up(complete=True)
    app = another(scene, name="app")
    scene.place("W1", {"A": 3}, app)
    app.stall(1e9)
    restore(scene, backup)
    scene.wait(3)
    assert "channel app" in scene.place("W2", {"A": 1}).reason
    scene.at_counter(0, Vouch(without=["app"]))
    scene.wait(3)
    assert not scene.stores[0].room.books.awaiting


def test_a_displaced_journal_replays_what_only_it_knows():
    scene = Scene({"A": 9}, {})
    backup = scene.stores[0].back_up(complete=True)
    scene.place("sold", {"A": 2})
    scene.place("waiting", {"A": 3}, **LATER)
    silence(scene, 10)
    restore(scene, backup)
    successor = another(scene)
    assert scene.reconcile(successor, take_over=True).untold == (0,)
    assert scene.place("W1", {"A": 1}, successor).status == "unavailable"
    scene.at_counter(0, Vouch())
    scene.wait(20)
    books = scene.stores[0].room.books
    assert (books.on_hand, books.reserved) == ({"A": 7}, {"A": 3})
    assert "ecommerce reconcile" in str(scene.place("sold", {"A": 2}, successor))
    assert scene.reconcile(successor).unfinished == ["waiting"]
    assert scene.place("sold", {"A": 2}, successor).replayed


def test_a_count_that_is_entered_after_the_replay_is_still_the_truth():
    scene = Scene({"A": 9, "B": 1}, {})
    backup = scene.stores[0].back_up()
    scene.place("W1", {"A": 2})
    scene.at_counter(0, Sell({"A": 3}))
    silence(scene, 3)
    restore(scene, backup)
    scene.wait(1)
    counted_at = scene.world.now
    scene.wait(6)
    assert scene.on_hand("A")[0] == 7
    scene.at_counter(0, Count({"A": 4}, scene.world.now - counted_at))
    assert scene.on_hand("A")[0] == 4
    assert scene.place("W2", {"A": 1, "B": 1}).status == "unavailable"
    scene.at_counter(0, Count({"B": 1}, 0))
    assert scene.place("W3", {"C": 1}).status == "out_of_stock"


def test_news_that_is_read_during_a_rebuild_hides_no_event():
    scene = Scene({"A": 1}, {})
    scene.place("W1", {"A": 1}, **LATER)
    scene.at_counter(0, MarkReady("W1"))
    let_through = scene.hold_back(1, Claim)
    scene.world.spawn(scene.shop.run("reconcile", partial(reconcile, take_over=True)))
    scene.wait(0.3)
    scene.at_counter(0, Pickup("W1"))
    assert 0 in scene.play(scene.other_shop.run("read the news", read_news)).ending
    let_through()
    scene.wait(3)
    assert [kind for kind, *_ in scene.events()] == ["ready", "picked_up"]


@pytest.mark.parametrize(("heard_for_s", "is_taken_up"), [(0, True), (5, False)])
def test_a_refusal_lasts_only_if_the_original_is_heard_once_more(heard_for_s, is_taken_up):
    """To a store, a late datagram of a dead process looks like a last beat."""
    scene = Scene({"A": 5}, {"A": 5})
    moved = another(scene, scene.channel.disk.copy())
    assert "another journal at its server" in str(scene.place("W1", {"A": 1}, moved))
    scene.wait(heard_for_s)
    for shop in scene.channel.shops:
        shop.freeze(True)
    scene.wait(15)
    assert ("confirmed" in str(scene.place("W1", {"A": 1}, moved))) == is_taken_up
