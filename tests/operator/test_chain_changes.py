"""Stores come and go and keys change, while orders flow and no other store stops."""

import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event
from types import SimpleNamespace

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import run, wait_for
from tiendas.settings.keys import read_keys


@contextmanager
def orders_flowing(shops):
    """Every order for FLOW must be confirmed, and must take one unit."""
    till, done = Till(shops), Event()

    def units():
        return sum(each["on_hand"] for each in till.lines("stock", "FLOW"))

    def flow(client):
        for number in count(1):
            result = client.place(Order(f"flow {number}", {"FLOW": 1}))
            assert result.status == "confirmed", result
            if done.wait(0.05):
                return number
        return None

    before = units()
    with Client(shops.folder) as client, ThreadPoolExecutor(1) as pool:
        flowing = pool.submit(flow, client)
        try:
            yield client
        finally:
            done.set()
        assert flowing.result() == before - units()
    till.audits_clean()


def test_a_store_is_added_paused_and_retired(open_shops, tmp_path):
    shops = open_shops({"FLOW": 10**6}, {})
    till = Till(shops)
    with orders_flowing(shops) as client:
        assert till.line("add-store", "Puerto")["store"] == 2
        assert "already" in till.refuses("add-store", "puerto")
        assert "# units a line" in shops.config.network_file.read_text()
        shops.write_stock(2, {"A": 9})
        shops.start([2])
        wait_for(lambda: 2 in client.availability(["A"]).stores, "the web shop to see it")
        assert client.place(Order("W1", {"A": 1}), entry=0).visited == (0, 1, 2)
        client.place(Order("W2", {"A": 1}), pickup="later")

        till.says("pause", "--id", 2)
        assert till.lines("status")[2]["paused"]
        assert client.place(Order("W3", {"A": 1}), stores=[2]).status == "unavailable"
        assert till.line("sell", "--id", 2, "A", 1)["status"] == "sold"
        till.says("resume", "--id", 2)
        wait_for(lambda: client.place(Order("W3", {"A": 1}), stores=[2]).stores, "the resume")

        said = till.refuses("retire", "--id", 2)
        assert "units on hand: 6" in said and "open orders: 1" in said
        assert "is running" in till.refuses("retire", "--id", 2, "--lost", "--yes")
        till.says("pickup", "--id", 2, "W2")
        send = "transfer", "send", "--id", 2, "--to", 1, "--everything", "--ref", "closing"
        (name,) = {till.line(*send)["transfer"] for _ in range(2)}
        assert name in till.refuses("retire", "--id", 2)
        till.says("transfer", "receive", "--id", 1, name)
        client.reconcile()
        wait_for(lambda: "retired" in till.says("retire", "--id", 2, status=None), "the last news")
        assert shops.processes[2].wait(60) == 0

        assert [each["store"] for each in till.lines("status")] == [0, 1]
        assert client.status("W2").status == "confirmed"
        assert client.place(Order("W4", {"A": 5})).stores == (1,)
        assert "never used again" in till.rejects("add-store", "Otra", "--id", 2)
        assert till.line("history", "--order", "W1")["store"] == 2
        elsewhere = shutil.copytree(shops.folder, tmp_path / "shop", ignore=lambda *_: ["data"])
        told = run("tiendas", "history", "--order", "W1", config=elsewhere)
        assert "Left out, as retired with no ledger here: store 2" in told.stderr
        assert till.line("export", tmp_path / "2.csv", "--report", "ledger", "--id", 2)["rows"] == 7
        assert "retired store" in till.refuses("return", "--id", 0, "W1")
        advice = till.refuses("return", "--id", 0, "W1", "A=1", "--from", 2)
        for _ in range(2):
            till.says(*shlex.split(advice.split("`")[-2])[1:])
        assert till.stock(0, "A") == 1

    def lose_the_journal():
        for path in shops.config.data.glob("journal-*"):
            path.unlink()

    lose_the_journal()
    with Client(shops.folder) as client:
        client.reconcile(take_over=True)
        for order in ("W1", "W2"):  # sold at once, and picked up; store 1 could fill them now
            again = client.place(Order(order, {"A": 1}))
            assert (again.status, again.stores, again.replayed) == ("confirmed", (2,), True)
    lose_the_journal()
    shops.config.database(2).unlink()
    assert "retired store 2" in shops.run("ecommerce", "reconcile", "--take-over", status=1).stderr
    shops.run("ecommerce", "reconcile", "--take-over", "--without-retired")


def test_a_lost_stores_open_orders_are_unknown_and_goods_on_their_way_are_written_off(open_shops):
    shops = open_shops({"B": 3}, {"A": 5})
    till = Till(shops)
    with Client(shops.folder) as client:
        client.place(Order("W1", {"A": 1}), pickup="later")
    shops.kill(1)
    till.says("transfer", "send", "--id", 0, "--to", 1, "B=2")
    assert "nothing was changed" in till.refuses("retire", "--id", 1, "--lost")
    till.says("retire", "--id", 1, "--lost", typed="y\n")
    assert till.stock(0, "B", "on_hand", "in_transit") == (1, 0)
    with Client(shops.folder) as client:
        assert client.reconcile().unfinished == ["W1"]
        assert client.status("W1").status == "unknown"
        assert client.settle("W1", "cancelled", author="manager").status == "cancelled"
    with shops.operator() as chain:
        wait_for(lambda: not chain.statuses()[0].undelivered_notes, "the notes to be dropped")
    till.audits_clean()


def test_keys_are_rotated_and_the_old_ones_stop_working(open_shops, tmp_path):
    shops = open_shops({"FLOW": 10**6}, {})
    till, files = Till(shops), [shops.config.key_file(kind) for kind in ("orders", "admin")]
    stale = SimpleNamespace(folder=tmp_path / "stale")
    shutil.copytree(shops.folder, stale.folder, ignore=shutil.ignore_patterns("data"))
    old = list(map(read_keys, files))
    with orders_flowing(shops):
        assert "keys add" in till.refuses("keys", "promote")
        assert till.line("keys", "add", "--only", "admin")["next_step"] == "promote"
        assert "keys promote" in till.refuses("keys", "drop", "--only", "admin")
        assert "locked out" in Till(stale).refuses("keys", "add")
        till.says("keys", "rotate")
    for path, keys in zip(files, old, strict=True):
        (new,) = read_keys(path)
        assert new not in keys and path.stat().st_mode & 0o777 == 0o600
    found = Till(stale).lines("doctor", status=1)[:-1]
    assert [(each["check"], each["store"]) for each in found] == [("key", 0), ("key", 1)]
