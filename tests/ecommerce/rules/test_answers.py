from ecommerce.model import Terms
from ecommerce.rules.store_health import Ring
from tests.scene import Scene
from tiendas.model.values import Status
from tiendas.protocol.commands import Receive, Sell
from tiendas.protocol.messages import Hello, Keep, Want


def test_a_paused_store_that_is_silent_is_said_to_be_silent():
    scene = Scene({"A": 1}, {})
    scene.place("W1", {"A": 1}, wish=Status.RESERVED, hold_s=60)
    scene.set_ring(Ring((0, 1), paused=frozenset({0})))
    scene.stores[0].router.cut()
    assert scene.status("W1").reason == "as last heard: store 0 did not answer"


def test_a_resumed_store_is_asked_before_it_has_answered_a_greeting():
    scene = Scene({"A": 1}, {})
    scene.set_ring(Ring((0, 1), paused=frozenset({0})))
    assert scene.place("W1", {"A": 1}, stores=(0,)).reason == "store 0 is paused"
    scene.hold_back(0, Hello)
    scene.set_ring(Ring((0, 1)))
    assert scene.place("W1", {"A": 1}).status == "confirmed"


def test_with_every_store_paused_an_order_is_answered():
    scene = Scene({}, {"A": 2})
    scene.place("W1", {"A": 1}, entry=0)  # from now on, orders for A enter at store 1
    scene.set_ring(Ring((0, 1), paused=frozenset({0, 1})))
    result = scene.place("W2", {"A": 1})
    assert (result.status, result.reason) == ("unavailable", "every store is paused")


def test_a_caller_whose_offer_lapsed_is_not_told_its_own_lap_for_anothers_decision():
    scene = Scene({"A": 1}, {"A": 1})
    told = []
    scene.shop.observers.append(lambda call, result: told.append(result))
    let_through = scene.hold_back(0, Keep, Want)
    scene.world.spawn(scene.shop.place(["W1"], [{"A": 1}], Terms(entry=0)))
    scene.wait(1)
    scene.shop.stall(15)
    scene.wait(10)
    let_through()
    assert scene.place("W1", {"A": 1}, scene.other_shop, entry=1).stores == (1,)
    scene.wait(10)
    assert [(r.status, r.stores, r.visited, r.replayed) for r in told] == [
        ("confirmed", (1,), (), True)
    ]
    assert scene.on_hand("A") == [1, 0]


def test_a_confirmation_follows_its_order_to_a_new_decision():
    scene = Scene({"A": 1}, {"A": 1})
    told, later = [], {"wish": Status.RESERVED, "hold_s": 60}
    let_through = scene.hold_back(0, Keep, Want)
    scene.place("W1", {"A": 1}, entry=0, timeout_s=11, **later)
    scene.shop.observers.append(lambda call, result: told.append(result.status))
    scene.world.spawn(scene.shop.wish(["W1"], Status.CONFIRMED, 0, 30))
    scene.wait(0.1)
    scene.shop.stall(5)
    let_through()
    assert scene.place("W1", {"A": 1}, scene.other_shop, entry=1, **later).status == "reserved"
    scene.wait(10)
    assert (told, scene.on_hand("A")) == (["confirmed"], [1, 0])


def test_a_confirmation_that_met_a_shortage_says_so_after_the_shortage_too():
    scene = Scene({"A": 1})
    scene.place("W1", {"A": 1}, wish=Status.RESERVED, hold_s=60)
    scene.at_counter(0, Sell({"A": 1}, override=True))

    def confirm():
        return scene.play(scene.shop.wish(["W1"], Status.CONFIRMED, 0, 2)).results[0]

    assert "is short" in confirm().reason
    scene.at_counter(0, Receive({"A": 1}))
    assert "confirm it again" in scene.status("W1").reason
    assert confirm().status == "confirmed"


def test_a_lost_greeting_does_not_use_up_a_stores_last_chance():
    scene = Scene({}, {"A": 1})
    scene.stores[1].router.cut()
    scene.place("W1", {"A": 1}, entry=0)
    scene.wait(2)
    scene.hold_back(1, Hello)
    scene.wire.blocked["10.0.0.0", "10.0.0.1"] = 1  # so store 0 goes on skipping it
    scene.stores[1].reconnect()
    scene.shop.tracker.health.ask_after([1])
    scene.shop.wake()
    scene.wait(0.2)
    del scene.stores[1].router.take_work  # the greeting that was asked for never comes
    assert scene.place("W1", {"A": 1}, entry=0).status == "confirmed"


def test_a_split_that_never_formed_is_not_said_to_have_expired():
    scene = Scene({"A": 1}, {"A": 1})
    let_through = scene.hold_back(1, Want)
    terms = {"wish": Status.HELD, "hold_s": 1, "split": True}
    assert scene.place("W1", {"A": 2}, timeout_s=11, **terms).status == "pending"
    let_through()  # by now one part has expired, and the other's lock has lapsed
    scene.wait(3)
    assert scene.place("W1", {"A": 2}, split=True).status == "confirmed"
    assert scene.events() == []


def test_a_split_expires_if_a_part_does_so_before_the_last_is_kept():
    scene = Scene({"A": 1}, {"A": 2})
    let_through = scene.hold_back(1, Want)
    terms = {"wish": Status.HELD, "hold_s": 1, "split": True, "entry": 0}
    assert scene.place("W1", {"A": 3}, timeout_s=2, **terms).status == "pending"
    assert scene.events() == []
    let_through()
    scene.wait(5)
    assert scene.status("W1").status == "expired"
    assert ("expired", 0, {"A": 1}) in scene.events()


def test_a_greeting_from_a_store_that_does_not_hear_us_yet_is_not_its_last_word():
    class Lasting(set):
        def discard(self, store):
            if scene.world.now > heard_at:
                super().discard(store)

    scene = Scene({}, {"A": 1})
    heard_at = scene.world.now + 0.3
    scene.shop.tracker.context.link.suspects = Lasting({1})
    assert scene.place("W1", {"A": 1}, entry=0).status == "confirmed"


def test_the_ledger_names_the_stores_that_the_ecommerce_passed_over():
    scene = Scene({}, {"A": 1}, {}, {"A": 1}, {"A": 1})
    scene.shop.tracker.context.link.suspects.update({1, 4})
    for silent in (1, 4):
        scene.stores[silent].router.cut()
    result = scene.place("W1", {"A": 1}, entry=0)
    kept = next(scene.stores[3].durable_stock.database.newest_first()).record
    assert (result.visited, result.skipped) == (kept.visited, kept.skipped) == ((0, 2, 3), (1,))
