"""A long delivery or count is booked in parts, and still whole or not at all."""

import pytest

from tests.protocol.shapes import OPERATOR
from tests.stock.lone_store import LoneStore
from tiendas.model.errors import ReasonCode
from tiendas.model.records import Stamp
from tiendas.protocol.commands import Book, Command, Count, Receive, Sell, Stage

STOCK = {"A": 10, "B": 10, "C": 10}


@pytest.mark.parametrize("steps", range(7))
def test_a_crash_at_any_step_leaves_all_of_it_or_none(steps):
    store = LoneStore(STOCK)
    work = [*[Stage("box", Receive({key: 5})) for key in STOCK], Book("box", 3, b""), None, None]
    for action in work[:steps]:
        store.do(action) if action else store.step()
    store.restart()
    assert store.books.on_hand == dict.fromkeys(STOCK, 15 if steps > 3 else 10)
    if steps <= 3:
        assert store.do(Book("box", 3, b"")).code is ReasonCode.UPLOAD_LOST
    store.check()


@pytest.mark.parametrize("restart", [False, True])
def test_sales_between_the_parts_of_a_count_still_apply(restart):
    store = LoneStore(STOCK)
    store.wait(1)
    for key in STOCK:
        store.do(Stage("count", Count({key: 7}, 0)))
    store.wait(1)
    store.do(Sell({"A": 1, "C": 1}))
    store.do(Book("count", 3, b""))
    sale = Command(1, Sell({"A": 1, "C": 1}), Stamp("ana", ref="between"))
    assert len(store.step((OPERATOR, sale)).writes.entries) == 1  # it waited for no part
    store.restart() if restart else [store.step(), store.step()]
    assert store.books.on_hand == {"A": 5, "B": 7, "C": 5}
    store.check()
