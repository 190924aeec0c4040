"""A store that cannot go on stops with a clear message, and loses nothing that it reported."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import closing

import apsw
import pytest

from ecommerce import Client, Order
from tests.store.damage import DAMAGE, on_small_disk
from tests.support import Shops
from tiendas.operator.side_doors import SideDoors, stamp
from tiendas.protocol.commands import SaleStatus, Sell
from tiendas.protocol.status import ReadStatus
from tiendas.store.launcher import store_command

UNITS = 10_000

DOOMED_STORE = """
import os, sys
from tiendas.cli.main import main
from tiendas.store import employee, guardian, messenger

name, error, trigger = sys.argv[1:4]
del sys.argv[1:4]
actor = getattr(globals()[name.lower()], name)
healthy = actor.handle

def handle(self, message):
    if os.path.exists(trigger):
        raise getattr(__builtins__, error)("struck down")
    return healthy(self, message)

actor.handle = handle
main()
"""


def start_with(shops, command):
    with shops.log_file(0).open("ab") as log:
        shops.processes[0] = subprocess.Popen(command, stdout=log, stderr=log)
    shops.wait_until_up([0])


def sell(doors, ref):
    answer = doors.ask_each({0: Sell({"A": 1})}, stamp(ref=ref), silence_s=0.2).get(0)
    assert answer is None or answer.outcome.status is SaleStatus.SOLD
    return answer


def sell_until_it_stops(shops):
    """The refs of the sales that it reported, and of all that were tried."""
    reported, tried = [], []
    with SideDoors(shops.config) as doors:
        while shops.runs(0):
            tried.append(f"sale {len(tried)}")
            assert len(tried) < UNITS
            if sell(doors, tried[-1]):
                reported.append(tried[-1])
    return reported, tried


def last_words(shops):
    assert shops.processes.pop(0).wait(timeout=60) == 1
    assert "Traceback" not in shops.log(0)
    return shops.log(0).splitlines()[-1]


def assert_nothing_is_lost(shops, reported, tried):
    shops.start()
    with SideDoors(shops.config) as doors:
        again = {ref: doors.ask(0, Sell({"A": 1}), stamp(ref=ref)) for ref in tried}
        assert not doors.ask(0, ReadStatus()).outcome.awaiting
    assert reported and all(again[ref].replayed for ref in reported)
    assert shops.level(0, "A") == (UNITS - len(tried), 0)


@pytest.mark.parametrize(
    ("actor", "error"),
    [("Guardian", "SystemExit"), ("Employee", "KeyError"), ("Messenger", "MemoryError")],
)
def test_a_dead_actor_stops_the_store(open_shops, tmp_path, actor, error):
    shops, trigger = open_shops({"A": UNITS, "B": 5}, start=False), tmp_path / "trigger"
    doomed = [sys.executable, "-c", DOOMED_STORE, actor, error, trigger]
    start_with(shops, [*doomed, "local", "0", "--config", shops.folder])
    with SideDoors(shops.config) as doors, Client(shops.folder) as client:
        doors.ask(0, Sell({"A": 1}), stamp(ref="before"))
        assert client.place(Order("W1", {"B": 2})).status == "confirmed"
        trigger.touch()
        client.availability(["B"])  # work for the Guardian and the Messenger
        reported, tried = sell_until_it_stops(shops)
    assert f"stopped: the {actor} died ({error}('struck down'))" in last_words(shops)
    assert_nothing_is_lost(shops, ["before", *reported], ["before", *tried])
    assert shops.level(0, "B") == (3, 0)


@pytest.mark.parametrize("ending", ["", "-wal"])
def test_a_store_whose_database_is_deleted_under_it_reports_no_more_sales(open_shops, ending):
    shops = open_shops({"A": UNITS})
    database = shops.config.database(0)
    database.with_name(database.name + ending).unlink()
    reported, _ = sell_until_it_stops(shops)
    assert not reported
    said = last_words(shops)
    assert "was deleted" in said and "is on disk" not in said
    if not ending:
        assert "has no database here" in shops.run("tiendas", "local", 0, status=1).stderr


def test_a_failed_commit_stops_the_store(open_shops):
    shops = open_shops({"A": UNITS})
    resource.prlimit(shops.processes[0].pid, resource.RLIMIT_FSIZE, (400_000, 400_000))
    sales = sell_until_it_stops(shops)
    assert f"stopped: cannot read or write {shops.config.database(0)}" in last_words(shops)
    assert_nothing_is_lost(shops, *sales)


@pytest.mark.namespaces
def test_a_full_disk_stops_the_store(open_shops):
    shops = open_shops({"A": UNITS}, start=False)
    start_with(shops, on_small_disk(shops, store_command(shops.folder, 0), size_kb=500))
    sales = sell_until_it_stops(shops)
    assert f"the disk of {shops.config.database(0)} is full: make room" in last_words(shops)
    assert_nothing_is_lost(shops, *sales)


@pytest.mark.namespaces
def test_a_disk_too_full_for_a_first_start_leaves_nothing_in_the_way(open_shops):
    shops = open_shops({"A": UNITS}, start=False)
    command = on_small_disk(shops, store_command(shops.folder, 0), size_kb=8)
    ran = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1 and "is full: make room" in ran.stderr
    shops.start()
    assert shops.level(0, "A") == (UNITS, 0)


@pytest.fixture(scope="module")
def traded(tmp_path_factory):
    """A stopped store, with copies of its data from after a clean stop and after a kill."""
    with Shops(tmp_path_factory.mktemp("traded"), 1) as shops:
        shops.write_stock(0, {"A": UNITS})
        for name, end in (("stopped", shops.stop), ("killed", shops.kill)):
            shops.start()
            with SideDoors(shops.config) as doors:
                for number in range(30):
                    doors.ask(0, Sell({"A": 1}), stamp(ref=f"{name} {number}"))
            end(0)
            shutil.copytree(shops.config.data, shops.folder / name)
        yield shops


def database_as_it_was(shops, when):
    shops.stop(*shops.processes)
    shutil.rmtree(shops.config.data)
    shutil.copytree(shops.folder / when, shops.config.data)
    return shops.config.database(0)


def drop_an_entry(path):
    with closing(apsw.Connection(str(path))) as db:
        db.execute("DELETE FROM ledger WHERE position = 10")


def change_a_quantity(path):
    path.write_bytes(path.read_bytes().replace(b"\x81\xa1A\xff", b"\x81\xa1A\xfe"))


def change_a_ref_in_one_place(path):
    path.write_bytes(path.read_bytes().replace(b"sale stopped 17", b"sale stopped 71", 1))


@pytest.mark.parametrize(
    "damage",
    [*DAMAGE, drop_an_entry, change_a_quantity, change_a_ref_in_one_place],
    ids=lambda damage: damage.__name__,
)
def test_a_damaged_database_is_refused_and_left_as_it_is(traded, damage):
    path = database_as_it_was(traded, "stopped")
    damage(path)
    damaged = path.read_bytes()
    ran = traded.run("local", 0, status=1)
    assert f"{path} is damaged" in ran.stderr and "tiendas restore" in ran.stderr
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("damage", [None, os.unlink, lambda log: os.truncate(log, 100_000)])
def test_commits_that_a_damaged_write_ahead_log_drops_are_noticed(traded, damage):
    path = database_as_it_was(traded, "killed")
    if damage:
        damage(f"{path}-wal")
    traded.start()
    with SideDoors(traded.config) as doors:
        assert bool(doors.ask(0, ReadStatus()).outcome.doubts.uncounted) == bool(damage)
    assert (traded.level(0, "A") == (UNITS - 60, 0)) == (not damage)
