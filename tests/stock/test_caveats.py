"""The ledger says in a field, not in someone's words, what was unusual about a movement."""

import pytest

from tests.protocol.shapes import OPERATOR
from tests.stock.lone_store import LoneStore
from tiendas.model.records import Caveat, Entry, Moved, Stamp, Why, caveat_of
from tiendas.protocol.commands import Command, Receive, ReceiveGoodRows, Sell


@pytest.mark.parametrize(
    ("action", "reason", "caveat"),
    [
        (Sell({"A": 2}, override=True), "in her hand", Caveat.OVERRIDE),
        (Sell({"A": 1}), "override of the price", Caveat.NONE),
        (ReceiveGoodRows({"A": 1}), "a.csv", Caveat.ROWS_SKIPPED),
        (Receive({"A": 1}), "a.csv (bad rows skipped)", Caveat.NONE),
    ],
)
def test_a_caveat_does_not_depend_on_the_reason(action, reason, caveat):
    step = LoneStore({"A": 1}).step((OPERATOR, Command(1, action, Stamp("ana", reason, "ref"))))
    assert caveat_of(step.writes.entries[-1]) is caveat


@pytest.mark.parametrize(
    ("why", "reason", "caveat"),
    [
        (Why.SALE, "override: found", Caveat.OVERRIDE),
        (Why.SALE, "", Caveat.NONE),
        (Why.DELIVERY, "a.csv (bad rows skipped)", Caveat.ROWS_SKIPPED),
        (Why.DELIVERY, "a.csv", Caveat.NONE),
    ],
)
def test_the_first_release_stored_it_in_the_reason(why, reason, caveat):
    assert caveat_of(Entry(1, 0.0, Stamp("ana", reason), Moved(why, {"A": 1}))) is caveat


def test_the_same_rows_are_one_delivery_with_or_without_bad_ones():
    store = LoneStore({"A": 1})
    assert store.do(ReceiveGoodRows({"A": 1}), "file") == store.do(Receive({"A": 1}), "file")
    assert store.books.on_hand == {"A": 2}
