from functools import partial

import pytest

from ecommerce.recovery.reconcile import reconcile
from ecommerce.rules.store_health import Ring
from tests.scene import Scene
from tiendas.model.errors import Refused
from tiendas.model.records import Note, Shipment
from tiendas.model.values import Status, Transfer
from tiendas.protocol.commands import Count, Deliver, Pickup, ReceiveTransfer, SendTransfer, Vouch
from tiendas.protocol.messages import Claim, Keep, Want
from tiendas.protocol.status import ReadStatus

LATER = {"wish": Status.RESERVED, "hold_s": 3600}


def cut_power(scene):
    for shop in scene.channel.shops:
        shop.crash()
    assert scene.channel.disk.lose_power() is not None
    scene.shop.start()


def test_a_power_cut_loses_the_journals_note_of_a_sale_and_not_the_sale():
    scene = Scene({"A": 1}, {"A": 1})
    assert scene.place("W1", {"A": 1}, entry=0).status == "confirmed"
    cut_power(scene)
    scene.stores[0].router.cut()
    assert scene.place("W1", {"A": 1}, entry=1, timeout_s=15).status == "pending"
    scene.stores[0].reconnect()
    assert scene.place("W1", {"A": 1}, entry=1).status == "confirmed"
    assert scene.on_hand("A") == [0, 1]


def test_if_the_stores_disk_dies_too_the_sale_is_unknown_and_never_made_again():
    scene = Scene({"A": 1}, {"A": 1})
    scene.place("W1", {"A": 1}, entry=0)
    cut_power(scene)
    scene.replace_disk(0, None)
    assert scene.place("W1", {"A": 1}, entry=1).status == "unknown"
    assert scene.on_hand("A")[1] == 1


def test_an_old_copy_of_a_store_that_is_not_marked_as_a_backup_is_found_out():
    scene = Scene({"A": 1}, {})
    copy = scene.stores[0].durable_stock.database.sql.serialize("main")
    scene.place("W1", {"A": 1})
    scene.replace_disk(0, copy)
    scene.place("W2", {"A": 1})
    scene.reconcile()
    scene.wait(5)
    assert scene.status("W2").status != "confirmed"
    assert (scene.status("W1").status, scene.on_hand("A")) == ("confirmed", [0, 0])


def test_a_keep_that_arrives_after_an_old_journal_was_reconciled_keeps_nothing():
    scene = Scene({"A": 1}, {"A": 1})
    copy = scene.channel.disk.copy()
    let_through = scene.hold_back(0, Keep, Want)
    assert scene.place("W1", {"A": 1}, entry=0, timeout_s=1).status == "pending"
    scene.replace_journal(copy)
    scene.reconcile()
    assert scene.place("W1", {"A": 1}, entry=1).stores == (1,)
    let_through()
    scene.wait(1)
    assert scene.on_hand("A") == [1, 0]


def test_a_copy_with_more_decisions_than_a_store_has_seen_is_still_found_to_be_old():
    scene = Scene({"A": 1}, {"A": 1})
    older = scene.channel.disk.copy()
    for order in ("W1", "W2"):
        scene.place(order, {"B": 1})
    newer = scene.channel.disk.copy()
    scene.replace_journal(older)
    scene.reconcile()
    scene.place("W3", {"A": 1}, entry=0)
    scene.replace_journal(newer)
    assert scene.reconcile().learnt == 1
    assert scene.place("W3", {"A": 1}, entry=1).stores == (0,)


def test_two_rebuilds_at_once_learn_a_split_once():
    scene = Scene({"A": 1}, {"A": 1})
    scene.place("W1", {"A": 2}, wish=Status.HELD, hold_s=1, split=True)
    scene.wait(2)
    scene.replace_journal(None)
    calls = []

    def rebuild(shop):
        calls.append((yield from shop.run("reconcile", partial(reconcile, take_over=True))))

    for shop in scene.channel.shops:
        scene.world.spawn(rebuild(shop))
    scene.wait(5)
    assert sum(call.ending.learnt for call in calls if not call.has_failed) == 1
    assert scene.place("W1", {"A": 2}, split=True).status == "expired"


def test_a_split_is_short_of_the_part_that_was_lost_with_the_journal():
    scene = Scene({"A": 1}, {"B": 2})
    assert scene.place("W1", {"A": 1, "B": 2}, **LATER, split=True).status == "reserved"
    scene.wire.blocked["10.0.0.0", "10.0.0.1"] += 1  # so that its copy is out of reach
    scene.replace_journal(None)
    scene.replace_disk(1, None)
    scene.reconcile(take_over=True)
    scene.wait(3)
    result = scene.status("W1")
    assert (result.status, result.stores, result.short) == ("reserved", (0,), {"B": 2})


def test_an_old_journal_does_not_tell_of_a_pickup_twice():
    scene = Scene({"A": 3}, {})
    scene.place("W1", {"A": 2}, **LATER)
    scene.at_counter(0, Pickup("W1", "web", {"A": 1}))
    assert scene.events() == [("picked_up", 0, {"A": 1})]
    copy = scene.channel.disk.copy()
    scene.place("W2", {"A": 1})
    scene.replace_journal(copy)
    assert scene.reconcile().learnt == 1
    assert scene.events() == [("picked_up", 0, {"A": 1})]


def test_an_old_journal_gives_up_a_decision_that_was_made_anew():
    scene = Scene({"A": 1}, {"A": 1})
    let_through = scene.hold_back(0, Keep, Want)
    scene.place("W1", {"A": 1}, entry=0, timeout_s=11)
    copy = scene.channel.disk.copy()
    let_through()
    assert scene.place("W1", {"A": 1}, entry=1, **LATER).stores == (1,)
    scene.hold_back(0, Want)
    scene.replace_journal(copy)
    scene.reconcile()
    scene.wait(5)
    assert scene.reconcile().unfinished == []
    assert scene.status("W1").stores == (1,)


@pytest.mark.parametrize("wish", [Status.HELD, Status.RESERVED])
def test_an_old_journal_does_not_fill_a_split_that_was_told_as_expired(wish):
    scene = Scene({"A": 1}, {"A": 1})
    let_through = scene.hold_back(1, Want)
    scene.place("W1", {"A": 2}, wish=wish, hold_s=5, split=True, timeout_s=1)
    copy = scene.channel.disk.copy()
    let_through()
    scene.wait(15)
    assert scene.status("W1").status == "expired"
    scene.replace_journal(copy)
    scene.reconcile()
    assert scene.place("W1", {"A": 2}, split=True).status == "expired"


def test_a_greeting_from_before_the_rebuild_does_not_bar_the_rebuilt_journal():
    scene = Scene({"A": 2}, {})
    scene.place("W1", {"A": 1})
    scene.replace_journal(None)
    let_through = scene.hold_back(0, Claim)
    scene.world.spawn(scene.shop.run("reconcile", partial(reconcile, take_over=True)))
    scene.wait(0.2)
    late = scene.other_shop
    late.crash()
    late.start()
    greetings, let_in = [], late.tracker.context.settle_query
    late.tracker.context.settle_query = lambda *reply: greetings.append(reply)
    scene.wait(0.2)
    let_through()
    scene.wait(0.5)
    late.tracker.context.settle_query = let_in
    assert any(reply.response.holder.journal != late.journal.id for _, _, reply in greetings)
    for reply in greetings:
        let_in(*reply)
    assert late.tracker.health.bar is None
    assert scene.place("W2", {"A": 1}, late).status == "confirmed"


def test_a_new_journal_does_not_call_off_an_order_that_a_store_may_have_filled():
    scene = Scene({"A": 1})
    scene.place("W1", {"A": 1})
    scene.stores[0].router.cut()
    scene.replace_journal(None)
    assert scene.place("W1", {"A": 1}).status == "unavailable"

    def cancel():
        return scene.play(scene.shop.wish(["W1"], Status.CANCELLED, 0, 2))

    assert "no store has answered" in str(cancel().ending)
    scene.stores[0].reconnect()
    scene.wait(2)
    assert "another journal" in str(cancel().ending)
    scene.reconcile(take_over=True)
    assert cancel().results[0].status == "confirmed"


def lose_the_stores_of(scene, lines, **terms):
    backups = [store.back_up() for store in scene.stores]
    scene.place("W1", lines, **LATER, **terms)
    for store, backup in enumerate(backups):
        scene.replace_disk(store, backup)
    assert scene.reconcile().unfinished == ["W1"]


@pytest.mark.parametrize(
    ("finding", "handed", "status"),
    [
        (Status.RESERVED, 1, "reserved"),
        (Status.CANCELLED, 1, "partial"),
        (Status.CANCELLED, 3, "confirmed"),
    ],
)
def test_a_person_can_say_how_much_was_collected(finding, handed, status):
    scene = Scene({"A": 5}, {})
    lose_the_stores_of(scene, {"A": 3})
    assert scene.settle("W1", finding, handed={"A": handed}).status == status
    assert scene.on_hand("A") == [5 - handed, 0]


def test_the_parts_of_a_split_are_settled_one_by_one():
    scene = Scene({"A": 2}, {"A": 2})
    lose_the_stores_of(scene, {"A": 4}, split=True)
    for said, status, details in [
        ("say which with --store", Status.CANCELLED, {"handed": {"A": 1}}),
        ("say which with --store", Status.CANCELLED, {"store": 7}),
        ("had only this at store 0: A=2", Status.CANCELLED, {"store": 0, "handed": {"A": 3}}),
        ("use reserved or cancelled", Status.CONFIRMED, {"store": 0, "handed": {"A": 1}}),
    ]:
        refusal = scene.settle("W1", status, **details)
        assert isinstance(refusal, Refused) and said in str(refusal)
    assert scene.settle("W1", Status.CONFIRMED, store=0).status == "unknown"
    result = scene.settle("W1", Status.CANCELLED)
    assert (result.status, result.handed, scene.on_hand("A")) == ("partial", {"A": 2}, [0, 2])


def test_a_part_of_a_split_that_fell_through_is_not_made_collectable():
    scene = Scene({"A": 1}, {"A": 1})
    let_through = [scene.hold_back(store, Want) for store in (0, 1)]
    scene.place("W1", {"A": 2}, **LATER, split=True, timeout_s=11)
    scene.wire.blocked["10.0.0.1", "10.0.0.0"] += 1  # so that only the journal tells of the loss
    scene.replace_disk(0, None)
    let_through[1]()
    scene.wait(3)
    scene.reconcile()
    scene.wait(3)
    assert scene.status("W1").status == "unknown"
    assert scene.settle("W1", Status.RESERVED).status == "unavailable"
    assert scene.stores[0].room.books.open == {}


def test_the_orders_of_a_retired_store_are_settled_in_the_journal():
    scene = Scene({"A": 5}, {})
    scene.place("W1", {"A": 3}, **LATER)
    scene.set_ring(Ring((1,), retired=frozenset({0})))
    assert scene.status("W1").status == "unknown"
    assert "nothing can stay reserved" in str(scene.settle("W1", Status.RESERVED))
    result = scene.settle("W1", Status.CANCELLED, handed={"A": 1})
    assert (result.status, result.handed) == ("partial", {"A": 1})


def test_a_restored_sender_learns_that_its_transfer_has_arrived():
    scene = Scene({"A": 2}, {})
    (sent,) = scene.at_counter(0, SendTransfer(1, {"A": 2})).transfers
    scene.wait(1)
    backup = scene.stores[0].back_up()
    scene.at_counter(1, ReceiveTransfer(sent.id))
    scene.wait(1)
    scene.replace_disk(0, backup)
    scene.wait(3)
    assert (scene.stores[0].room.books.transfers, scene.on_hand("A")) == ({}, [0, 2])


@pytest.mark.parametrize("sent_before_the_backup", [True, False])
def test_a_transfer_that_a_count_may_have_seen_is_not_sold_twice(sent_before_the_backup):
    scene = Scene({"A": 1}, {"A": 6})
    store, early = scene.stores[0], scene.stores[0].back_up()
    (sent,) = scene.at_counter(1, SendTransfer(0, {"A": 4})).transfers
    scene.wait(1)
    backup = store.back_up() if sent_before_the_backup else early
    store.router.cut()
    scene.at_counter(0, ReceiveTransfer(sent.id))
    scene.replace_disk(0, backup)
    store.reconnect()
    scene.wait(5)
    scene.at_counter(0, Count({"A": 5}, 0.0))
    scene.at_counter(0, ReceiveTransfer(sent.id))
    assert scene.place("W1", {"A": 9}).status == "unavailable"
    assert store.room.channels.for_web(["A"]) == [0]
    assert scene.at_counter(0, ReadStatus()).doubts.uncounted == 1
    scene.at_counter(0, Count({"A": 5}, 0.0))
    assert scene.place("W1", {"A": 9}).status == "out_of_stock"

    (later,) = scene.at_counter(1, SendTransfer(0, {"A": 2})).transfers
    scene.wait(1)
    scene.at_counter(0, ReceiveTransfer(later.id))
    assert scene.place("W2", {"A": 7}).status == "confirmed"


def test_a_transfer_is_on_sale_at_once_where_the_books_were_vouched_for():
    scene = Scene({"A": 1}, {"A": 4})
    (sent,) = scene.at_counter(1, SendTransfer(0, {"A": 4})).transfers
    scene.wait(1)
    scene.replace_disk(0, scene.stores[0].back_up())
    scene.wait(5)
    scene.at_counter(0, Vouch())
    scene.at_counter(0, ReceiveTransfer(sent.id))
    assert scene.place("W1", {"A": 5}).status == "confirmed"


def test_old_news_of_a_forgotten_transfer_does_not_leave_it_open():
    scene = Scene({"A": 2}, {})
    backup = scene.stores[0].back_up()
    (sent,) = scene.at_counter(0, SendTransfer(1, {"A": 2})).transfers
    scene.wait(1)
    scene.at_counter(1, ReceiveTransfer(sent.id))
    scene.wait(1)
    scene.replace_disk(0, backup)
    old_news = Shipment(Transfer(sent.id, 0, 1, sent.lines, received={"A": 1}))
    scene.at_counter(0, Deliver(Note("late", 0, old_news)))
    scene.wait(3)
    assert scene.stores[0].room.books.transfers == {}
