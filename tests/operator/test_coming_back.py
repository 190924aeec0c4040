"""What follows a restore, with a folder for each machine."""

import shutil
from types import SimpleNamespace

import pytest

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import run, wait_for
from tiendas.operator.admin import doctor


def at(machines, store):
    return Till(SimpleNamespace(folder=machines.home(store)))


def back_to_the_backup(machines, backups, *options):
    """Store 0's disk dies, and its copy with it."""
    machines.lose_disk(0)
    machines.stop(1)
    shutil.rmtree(machines.data(1) / "copies")
    at(machines, 0).says("restore", "--id", 0, backups, *options)
    machines.start()


def web(till):
    return till.lines("status")[0]["web"]


@pytest.fixture
def faults(monkeypatch):
    """The checks that `doctor` fails at store 0."""
    monkeypatch.setattr(doctor, "PROBE_S", 0)

    def find(till):
        found = [each for each in till.lines("doctor", status=None) if each.get("store") == 0]
        return {each["check"] for each in found} & {"frozen", "uncounted", "unknown", "doubled"}

    return find


def test_a_day_that_only_others_remember(open_machines, tmp_path, faults):
    machines = open_machines({"A": 100, "B": 9, "C": 5}, {"A": 7})
    till = Till(machines)
    till.says("sell", "--id", 0, "A", 2, "--ref", "receipt")
    at(machines, 0).says("backup", tmp_path / "backups", "--id", 0)
    with Client(machines.folder) as client:
        client.place(Order("sold", {"A": 3}), stores=[0])
        client.place(Order("collected", {"A": 1}), stores=[0], pickup="later")
        client.hold(Order("unpaid", {"C": 1}))
    till.says("pickup", "--id", 0, "collected")
    till.says("sell", "--id", 0, "A", 60)
    till.says("return", "--id", 1, "receipt")
    came = till.line("transfer", "send", "--id", 1, "--to", 0, "A=4")["transfer"]
    till.says("transfer", "receive", "--id", 0, came, "A=4")
    till.says("transfer", "send", "--id", 0, "--to", 1, "B=2")
    wait_for(lambda: not any(machines.status(each).undelivered_notes for each in (0, 1)))
    back_to_the_backup(machines, tmp_path / "backups")

    wait_for(lambda: till.stock(0, "A") == 98 + 4 and till.stock(0, "B") == 7, "the transfers")
    assert "received already" in till.refuses("transfer", "receive", "--id", 0, came)
    wait_for(lambda: "tiendas count" in till.says("audit", status=1))
    assert "returned already" in till.refuses("return", "--id", 0, "receipt")
    assert web(till) == "waits for the orders of channel web; products that await a count: 3"
    again = till.line("transfer", "send", "--id", 0, "--to", 1, "B=2")["transfer"]
    assert faults(till) == {"frozen", "uncounted", "doubled"}
    assert f"transfer {again} may be doubled" in till.says("audit", status=1)
    till.says("transfer", "cancel", "--id", 0, again)

    till.says("count", "--id", 0, "A=38", "--at", "now")  # before anything is replayed
    with Client(machines.folder) as client:
        assert client.hold(Order("big", {"A": 80})).status == "out_of_stock"
        refused = client.place(Order("uncounted", {"C": 1}))
        assert (refused.status, refused.reason_code) == ("unavailable", "stores_closed")
        assert client.availability(["A", "C"]).stores[0] == {"A": 37, "C": 0}
        assert [client.status(it).status for it in ("collected", "unpaid")] == ["unknown", "held"]
        assert faults(till) == {"uncounted", "unknown"}
        client.settle("collected", "confirmed", author="manager")
        assert till.stock(0, "A", "on_hand", "reserved") == (38, 0)
        assert [it["product"] for it in till.lines("vouch", "--id", 0, "--dry-run")] == ["B", "C"]
        assert till.line("vouch", "--id", 0)["vouched"] == 2
        assert client.place(Order("uncounted", {"C": 1})).status == "confirmed"
    assert (web(till), faults(till)) == ("open", set())
    till.audits_clean()


def test_a_complete_restore_carries_on_and_waits_only_for_the_real_journal(open_machines, tmp_path):
    machines = open_machines({"A": 12}, {})
    till, folder = Till(machines), machines.folder
    with Client(folder) as client:
        client.place(Order("waiting", {"A": 1}), pickup="later")
        at(machines, 0).says("backup", tmp_path / "backups", "--id", 0)
        client.place(Order("sold", {"A": 5}))
        code = client.place(Order("later", {"A": 4}), pickup="later").code
    machines.run("ecommerce", "status", "W0", "--channel", "wbe", status=1)
    back_to_the_backup(machines, tmp_path / "backups", "--complete")
    till.says("pickup", "--id", 0, "waiting")

    wrong_machine = run("ecommerce", "reconcile", config=machines.home(0), status=1)
    assert "another journal" in wrong_machine.stderr and "take-over" not in wrong_machine.stderr
    assert web(till) == "waits for the orders of channel web"
    assert machines.run("ecommerce", "status", "sold", "--json").line["status"] == "confirmed"
    assert web(till) == "open"
    assert till.stock(0, "A", "on_hand", "reserved") == (6, 4)
    till.says("pickup", "--id", 0, code)
    with Client(folder) as client:
        assert client.place(Order("three", {"A": 3})).status == "out_of_stock"
        assert client.place(Order("two", {"A": 2})).status == "confirmed"
        till.audits_clean()

        till.says("receive", "--id", 0, "A=1")
        at(machines, 0).says("backup", tmp_path / "backups", "--id", 0)
        client.place(Order("last", {"A": 1}))
        back_to_the_backup(machines, tmp_path / "backups", "--complete")
        wait_for(lambda: web(till) == "open", "an idle client to replay")
    assert till.stock(0, "A") == 0
