"""The drill's verdict finds each kind of broken promise, and nothing in a sound story."""

import pytest

from ecommerce.model import Order, Result
from killer.drill import observations
from killer.drill.verdict import Evidence, violations
from tiendas.model.values import Reservation, Status
from tiendas.protocol.commands import StockRow

LINES = {"A": 2}


def told(status, *stores):
    return Result("W1", Status(status), stores, (), ())


def kept(status="confirmed", order="W1"):
    handed = LINES if status == "confirmed" else {}
    return Reservation((1, 1), 0, "web", order, LINES, Status(status), handed=handed)


def store(*reservations, opening=5, vanished=0, locked=0):
    on_hand = opening - vanished - sum(each.handed.get("A", 0) for each in reservations)
    row = StockRow("A", "A", "", on_hand, 0, locked, 0, 0, 0)
    return Evidence({"A": opening}, list(reservations), [row])


def verdict(results, *stores, picked_up=False):
    heard = observations.Observations()
    heard.expect([Order("W1", LINES)])
    heard.hear(results)
    if picked_up:
        heard.hear_pickup("W1")
    return list(violations(heard, stores))


SOLD = told("confirmed", 0)


def test_sound_stories_pass():
    assert not verdict([told("reserved", 0), SOLD, SOLD], store(kept()), store(), picked_up=True)
    assert not verdict([told("out_of_stock")], store(opening=1), store(opening=1))
    assert not verdict([told("expired", 0)], store(kept("expired")))


@pytest.mark.parametrize(
    ("finding", "results", "stores"),
    [
        ("was filled twice", [SOLD], [store(kept()), store(kept())]),
        ("gave out 1 more of A than it had", [SOLD], [store(kept(), opening=1)]),
        ("nothing was handed over", [SOLD], [store()]),
        ("stores [1] handed over", [SOLD], [store(), store(kept())]),
        ("stores [0] handed over", [told("cancelled", 0)], [store(kept())]),
        ("and also cancelled", [SOLD, told("cancelled", 0)], [store(kept())]),
        ("whose ledger does not have it", [told("held", 1), SOLD], [store(kept()), store()]),
        ("had it all along", [told("out_of_stock")], [store()]),
        ("never settled", [told("pending", 0)], [store()]),
        ("was unknown", [told("unknown", 0), SOLD], [store(kept())]),
        ("is still reserved", [told("expired", 0)], [store(kept("reserved"))]),
        ("which nobody placed", [SOLD], [store(kept()), store(kept(order="W2"))]),
        ("it should have 3", [SOLD], [store(kept(), vanished=1)]),
        ("still has 1 of A set aside", [SOLD], [store(kept(), locked=1)]),
    ],
)
def test_a_broken_promise_is_found(finding, results, stores):
    (found,) = verdict(results, *stores)
    assert finding in found


def test_a_pickup_that_the_ledger_forgot_is_found():
    (found,) = verdict([told("expired", 0)], store(kept("expired")), picked_up=True)
    assert "was picked up at a counter" in found
