"""Dead disks, old folders and twins, on real processes with a folder for each machine."""

import os
import pty
import shutil
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import apsw
import pytest
from msgspec.structs import astuple
from prometheus_client.parser import text_string_to_metric_families

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import run, wait_for
from tiendas.model.errors import Refused
from tiendas.monitor.metrics import exposition
from tiendas.monitor.sampler import Vitals
from tiendas.operator.admin import doctor, restoring
from tiendas.protocol.commands import ReadStock
from tiendas.protocol.copies import ReadKnown
from tiendas.store.stopped import StoppedStore


def at(machines, store):
    """The commands, as they are run on that store's machine."""
    return Till(SimpleNamespace(folder=machines.home(store)))


def sells_online(client, order, lines, store=0):
    placed = partial(client.place, Order(order, lines), stores=[store])
    return wait_for(lambda: (it := placed()).status != "unavailable" and it, order).status


def test_a_store_that_is_killed_after_its_last_answer_comes_back_whole(open_machines):
    machines = open_machines({"A": 100}, {"A": 10}, {})
    till = Till(machines)
    with Client(machines.folder) as client:
        client.place(Order("sold", {"A": 5}), stores=[0])
        for order in ("waiting", "collected"):
            client.place(Order(order, {"A": 2}), stores=[0], pickup="later")
        till.says("pickup", "--id", 0, "collected")
        till.says("receive", "--id", 0, "A=7")
        incoming = till.line("transfer", "send", "--id", 1, "--to", 0, "A=4")["transfer"]
        wait_for(lambda: machines.status(1).undelivered_notes == 0)
        till.says("transfer", "receive", "--id", 0, incoming)
        till.says("transfer", "send", "--id", 0, "--to", 2, "A=10")
        for ref in ("returned", "kept"):
            till.says("sell", "--id", 0, "A", 3, "--ref", ref)
        till.says("return", "--id", 0, "returned")
        till.says("sell", "--id", 0, "A", 53, "--ref", "last")
        machines.lose_disk(0)

        restored = at(machines, 0).line("restore", "--id", 0, "--complete")
        assert (restored["holder"], restored["complete"]) == (1, True)
        machines.start()
        assert till.stock(0, "A", "on_hand", "reserved") == (38, 2)
        assert till.line("sell", "--id", 0, "A", 53, "--ref", "last")["replayed"]
        assert "returned already" in till.refuses("return", "--id", 0, "returned")
        assert "received already" in till.refuses("transfer", "receive", "--id", 0, incoming)
        assert sells_online(client, "too many", {"A": 80}) == "out_of_stock"
        assert sells_online(client, "all", {"A": 36}) == "confirmed"
        till.says("return", "--id", 0, "kept")
        till.says("pickup", "--id", 0, "waiting")
    assert till.stock(0, "A", "on_hand", "reserved") == (3, 0)
    machines.wait_for_copy(0)
    till.audits_clean()


def test_a_store_without_its_copy_says_so_and_cannot_come_back_as_complete(open_machines):
    machines = open_machines({"A": 20}, {}, {})
    till = Till(machines)
    machines.wait_for_copy(0)
    assert till.lines("status")[0]["copied"] is True
    machines.kill(1)
    till.says("sell", "--id", 0, "A", 15)
    assert machines.status(0).copy.copied is False
    with machines.operator() as chain:
        wait_for(lambda: chain.doors.ask(2, ReadKnown(0)).outcome.alone, "store 2 to hear")
    machines.lose_disk(0)
    machines.start([1])

    refusal = at(machines, 0).refuses("restore", "--id", 0, "--complete")
    assert "answered without its copy" in refusal and not list(machines.data(0).glob("store0.db"))
    assert "not complete" in at(machines, 0).says("restore", "--id", 0)
    machines.start()
    assert till.line("sell", "--id", 0, "A", 1)["status"] == "sold"
    with Client(machines.folder) as client:
        assert client.place(Order("W1", {"A": 10})).status == "unavailable"
    machines.wait_for_copy(0)
    machines.lose_disk(0)
    assert "an earlier loss" in at(machines, 0).says("restore", "--id", 0, "--complete")


def test_an_old_folder_catches_up_and_a_missing_one_starts_nothing(open_machines, tmp_path):
    machines = open_machines({"A": 20}, {})
    till, data = Till(machines), machines.data(0)
    with Client(machines.folder) as client:
        client.place(Order("W1", {"A": 2}), pickup="later")
        machines.stop(0)
        shutil.copytree(data, tmp_path / "old")
        machines.start()
        till.says("pickup", "--id", 0, "W1")
        till.says("sell", "--id", 0, "A", 8)
        till.says("transfer", "send", "--id", 0, "--to", 1, "A=10")

        machines.lose_disk(0)
        assert "store 1 knows it" in machines.on(0, "local", 0, status=1).stderr
        assert not (data / "store0.db").exists()

        shutil.rmtree(data)
        shutil.copytree(tmp_path / "old", data)
        machines.start()
        assert "was behind its copy" in machines.log(0)
        assert till.stock(0, "A", "on_hand", "reserved") == (0, 0)
        assert "no order W1 is waiting" in till.refuses("pickup", "--id", 0, "W1")
        assert sells_online(client, "W2", {"A": 18}) == "out_of_stock"
    till.audits_clean()

    machines.stop(0, 1)
    data.rename(tmp_path / "unmounted")
    data.mkdir()
    assert "has run here before" in machines.on(0, "local", 0, status=1).stderr
    for store in (0, 1):
        at(machines, store).says("reset", "--yes")
    machines.start()
    assert till.stock(0, "A") == 20


def test_a_fork_that_is_found_late_closes_the_web_and_spares_the_copy(open_machines, tmp_path):
    machines = open_machines({"A": 20}, {})
    till, data = Till(machines), machines.data(0)
    machines.stop(0)
    shutil.copytree(data, tmp_path / "old")
    machines.start()
    till.says("sell", "--id", 0, "A", 15)
    machines.stop(1)
    machines.lose_disk(0)
    shutil.copytree(tmp_path / "old", data)
    machines.start([0])
    till.says("sell", "--id", 0, "A", 1)
    machines.start([1])
    machines.wait_for_copy(0)
    assert "lost here" in machines.log(0)
    with Client(machines.folder) as client:
        assert client.place(Order("W1", {"A": 10})).status == "unavailable"
    (spared,) = machines.data(1).glob("copies/old-store0-*.db")
    with StoppedStore(spared, 0) as old_branch:
        assert old_branch.read(ReadStock(["A"])).rows[0].on_hand == 5


@pytest.mark.parametrize("memory", ["its ledger", "the other stores"])
def test_a_copy_of_a_folder_does_not_start_beside_its_store(open_machines, tmp_path, memory):
    machines = open_machines({"A": 20}, {})
    twin = tmp_path / "twin"
    machines.stop(0)
    left_out = shutil.ignore_patterns(*["data"] * (memory != "its ledger"))
    shutil.copytree(machines.home(0), twin, ignore=left_out)
    machines.start()
    network, port = twin / "network.toml", machines.base_port
    network.write_text(network.read_text().replace(f":{port}", f":{port + 2}"))
    assert "already running" in run("tiendas", "local", 0, config=twin, status=1).stderr
    assert Till(machines).line("sell", "--id", 0, "A", 20)["status"] == "sold"


def test_restore_asks_at_a_terminal_and_takes_the_furthest_that_is_sound(open_machines):
    machines = open_machines({"A": 20}, {})
    till, there = Till(machines), at(machines, 0)
    backup = there.line("backup", machines.home(0) / "backups")["file"]
    till.says("sell", "--id", 0, "A", 1)
    assert "is running" in till.refuses("restore", "--id", 0)
    machines.lose_disk(0)
    assert "leave out --empty" in there.refuses("restore", "--id", 0, "--empty")
    assert there.line("restore", "--id", 0, backup)["further_at"] == 1
    for typed, is_complete in [(b"\n", False), (b"no\n", True)]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed)
        ran = machines.on(0, "restore", "--id", 0, stdin=terminal, typed=None)
        os.close(keyboard), os.close(terminal)
        assert "the copy at store 1, which ends at" in ran.stderr
        assert ("everything carries on" in ran.stdout) == is_complete

    machines.stop(1)
    with closing(apsw.Connection(str(machines.data(1) / "copies/store0-at1.db"))) as copy:
        copy.execute("UPDATE ledger SET entry = x'00' || entry WHERE position = 2")
    machines.start([1])
    assert "could not be read" in there.refuses("restore", "--id", 0, "--complete")
    restored = there.line("restore", "--id", 0)
    assert restored["file"] == backup and "store 1" in restored["passed_over"][0]


def test_last_nights_backup_is_not_complete_because_the_holder_is_down(open_machines):
    machines = open_machines({"A": 95}, {})
    till, there = Till(machines), at(machines, 0)
    backup = there.line("backup", machines.home(0) / "backups")["file"]
    till.says("sell", "--id", 0, "A", 57)
    machines.kill(1)
    machines.lose_disk(0)
    refusal = there.refuses("restore", "--id", 0, "--complete")
    assert "store 1 (Norte) did not answer" in refusal and backup in refusal
    assert not (machines.data(0) / "store0.db").exists()
    machines.start([1])
    there.says("restore", "--id", 0, "--complete")
    machines.start()
    assert till.stock(0, "A") == 38


def test_a_copy_is_not_complete_while_a_store_that_may_have_a_later_one_is_down(open_machines):
    machines = open_machines({"A": 95}, {}, {})
    till, there = Till(machines), at(machines, 0)
    till.says("sell", "--id", 0, "A", 57)
    machines.wait_for_copy(0)
    machines.lose_disk(0)
    machines.kill(2)
    assert "a later copy may be there" in there.refuses("restore", "--id", 0, "--complete")
    machines.start([2])
    assert there.line("restore", "--id", 0, "--complete")["holder"] == 1
    machines.start()
    assert till.stock(0, "A") == 38


def test_a_store_is_not_restored_on_another_machine(open_machines, monkeypatch):
    machines = open_machines({"A": 20}, {})
    machines.wait_for_copy(0)
    machines.lose_disk(0)
    monkeypatch.setattr(restoring, "is_this_machine", lambda host: False)
    with machines.operator() as chain, pytest.raises(Refused, match="Restore it there"):
        restoring.restore(chain, 0, complete=True)


def test_a_store_with_no_copy_or_backup_begins_empty(open_machines):
    machines = open_machines({"A": 20}, {})
    machines.lose_disk(0)
    machines.stop(1)
    assert "did not answer" in at(machines, 0).refuses("restore", "--id", 0)
    shutil.rmtree(machines.data(1) / "copies")
    machines.start([1])
    assert "--empty" in at(machines, 0).rejects("restore", "--id", 0)
    at(machines, 0).says("restore", "--id", 0, "--empty")
    machines.start()
    assert Till(machines).stock(0, "A") == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_root_restores_belongs_to_the_stores_user(open_machines):
    machines = open_machines({"A": 20}, {})
    machines.wait_for_copy(0)
    machines.lose_disk(0)
    for path in (machines.home(0), *machines.home(0).iterdir()):
        os.chown(path, 12345, 12345)
    for _ in range(2):  # the second sets the first aside
        at(machines, 0).says("restore", "--id", 0)
    at(machines, 0).says("backup")
    made = [machines.data(0), *machines.data(0).rglob("*")]
    assert machines.data(0) / "store0.db" in made
    assert [path for path in made if path.stat().st_uid != 12345] == []


def test_every_view_of_a_store_says_when_it_is_not_copied(open_shops, monkeypatch):
    monkeypatch.setattr(doctor, "PROBE_S", 0)
    shops = open_shops({}, {}, start=False)
    shops.file("watchers0.toml", '[watchers.diary]\nto = "log"\nevents = ["store_uncopied"]')
    shops.start()
    till = Till(shops)
    shops.wait_for_copy(0)
    shops.run("asesino", "--id", 0, "-k")
    assert till.lines("status", status=1)[0]["copied"] is False
    assert "store 0 (Centro) is not copied, as it is cut" in till.line("audit")["notes"]
    with shops.operator() as chain:
        assert ("fault", "copy", 0) in [astuple(each)[:3] for each in doctor.diagnose(chain)]
    alerts = shops.config.data / "watchers0.log"
    wait_for(
        lambda: alerts.exists() and "no up-to-date copy" in alerts.read_text(), "the alert", 20
    )


def test_the_metrics_say_how_far_the_copy_is_behind(open_shops):
    shops = open_shops({"A": 9}, {})

    def figures():
        vitals = Vitals(shops.config.network.store(0), shops.status(0), 0, {})
        families = text_string_to_metric_families(exposition([vitals]).decode())
        found = {each.name: each.value for family in families for each in family.samples}
        return found["tiendas_copied"], found["tiendas_uncopied_entries"]

    wait_for(lambda: figures() == (1, 0), "the copy")
    shops.run("asesino", "--id", 0, "-k")
    for _ in range(2):
        Till(shops).says("sell", "--id", 0, "A", 1)
    assert figures() == (0, 2)
    shops.run("asesino", "--id", 0)
    wait_for(lambda: figures() == (1, 0), "the copy to catch up")
