"""The audit can fail: each test spoils a copy of the ledgers of one day's honest trade."""

import shutil
from contextlib import closing

import apsw
import pytest
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import Shops, wait_for
from tiendas.model.packing import pack, unpack
from tiendas.model.records import Changed, Entry, Kept, Moved, Returned, Shipped, Why
from tiendas.store.database import Database


@pytest.fixture(scope="module")
def traded(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("traded"), 2) as shops:
        till = Till(shops)
        for store in (0, 1):
            shops.write_stock(store, {"A": 20, "B": 2})
        shops.start()
        with Client(shops.folder) as client:
            client.place(Order("W0", {"A": 1}), stores=[0])
            client.place(Order("W1", {"A": 1}), stores=[1])
            client.place(Order("split", {"B": 3}), split=True, entry=0)
            client.place(Order("later", {"A": 2}), stores=[0], pickup="later")
        till.says("pickup", "--id", 0, "later", "--only", "A=1")
        till.says("sell", "--id", 0, "A", 3, "--ref", "sale")
        till.says("return", "--id", 1, "sale", "A=1")
        name = till.line("transfer", "send", "--id", 0, "--to", 1, "A=5")["transfer"]
        till.says("transfer", "receive", "--id", 1, name)
        with shops.operator() as chain:
            statuses = chain.statuses
            wait_for(lambda: not any(each.undelivered_notes for each in statuses().values()))
        shops.stop(0, 1)
        yield shops


class Copy:
    def __init__(self, folder):
        self.folder = folder

    def path(self, store):
        return self.folder / "data" / f"store{store}.db"

    def rewrite(self, store, kind, change):
        """Changes every record of a kind, and gives it a good checksum."""
        with closing(apsw.Connection(str(self.path(store)))) as sql:
            for position, packed in sql.execute("SELECT position, entry FROM ledger").fetchall():
                entry = unpack(Decoder(Entry), packed)
                if isinstance(entry.record, kind):
                    forged = pack(replace(entry, record=change(entry.record) or entry.record))
                    sql.execute("UPDATE ledger SET entry=? WHERE position=?", (forged, position))

    def faults(self):
        found = Till(self).line("audit", status=1)
        assert not found["ok"]
        return "\n".join(found["faults"])


@pytest.fixture
def copy(traded, tmp_path):
    return Copy(shutil.copytree(traded.folder, tmp_path / "copy"))


def test_the_honest_ledgers_pass(copy):
    found = Till(copy).line("audit")
    assert (found["ok"], found["orders"], found["notes"]) == (True, 4, [])
    assert [(each["on_hand"], each["reserved"]) for each in found["stores"]] == [(10, 1), (26, 0)]


def test_an_order_filled_twice(copy):
    copy.rewrite(1, Kept, lambda it: it.ids == ["W1"] and replace(it, ids=["W0"]))
    assert "order W0 of channel web is filled twice: at store 0 and at store 1" in copy.faults()
    assert "The audit failed, with 1 fault." in Till(copy).says("audit", status=1)


def test_a_split_order_whose_parts_exceed_it(copy):
    def two(it):
        return replace(it, lines={"B": 2}, handed={"B": 2}) if it.plan else it

    copy.rewrite(1, Changed, lambda it: replace(it, reservations=[*map(two, it.reservations)]))
    assert "add up to more than it asked for" in copy.faults()


@pytest.mark.parametrize(
    ("units", "said"), [(30, "A falls to -12"), (18, "units of A are promised twice")]
)
def test_a_sale_of_units_that_were_not_free(copy, units, said):
    copy.rewrite(0, Moved, lambda it: it.why is Why.SALE and replace(it, changes={"A": -units}))
    assert said in copy.faults()


def test_a_pickup_that_took_other_units(copy):
    copy.rewrite(0, Changed, lambda it: "A" in it.taken and replace(it, taken={"A": 2}))
    assert "order later took other units than it was handed" in copy.faults()


def test_stock_that_its_ledger_does_not_explain(copy):
    with closing(Database(copy.path(0), 0)) as database:
        books = database.load()
        books.on_hand["A"] += 7
        database.set_fact("snapshot", pack(books))
    assert "A shows 17 on hand; the ledger gives 10" in copy.faults()


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("DELETE FROM ledger WHERE position = 4", "entry 4 is missing"),
        ("UPDATE ledger SET entry = zeroblob(9) WHERE position = 4", "checksum"),
    ],
)
def test_a_tampered_ledger(copy, statement, said):
    with closing(apsw.Connection(str(copy.path(0)))) as sql:
        sql.execute(statement)
    assert said in copy.faults()


def test_a_transfer_that_the_two_ends_tell_differently(copy):
    def four(it):
        sent = replace(it.transfer, lines={"A": 4})
        return Shipped(sent, {"A": -4} if it.changes else {})

    copy.rewrite(0, Shipped, four)
    assert "store 0 did not send what store 1 expects" in copy.faults()


def test_a_transfer_that_moved_more_than_it_lists(copy):
    copy.rewrite(1, Shipped, lambda it: it.changes and replace(it, changes={"A": 6}))
    assert "moved other units than it lists" in copy.faults()


def test_a_return_of_more_than_was_sold(copy):
    copy.rewrite(0, Returned, lambda it: replace(it, lines={"A": 4}))
    faults = copy.faults()
    assert "more of A came back than was sold" in faults
    assert "store 1 has not booked the returns of A=3" in faults


def test_a_return_that_no_store_allowed(copy):
    copy.rewrite(1, Moved, lambda it: it.why is Why.RETURN and replace(it, changes={"A": 2}))
    assert "store 1 booked returns of A=1 that no ledger allows" in copy.faults()


def test_a_store_that_cannot_be_read_fails_the_audit(copy):
    copy.path(1).unlink()
    assert "store 1 (Norte) did not answer, so it was not audited" in copy.faults()
