"""Backups, and what follows when a store or a journal forgets."""

import shutil
from pathlib import Path

import pytest

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.store.damage import DAMAGE
from tiendas.model.errors import TiendasError


def lose(shops, pattern):
    for path in shops.config.data.glob(pattern):
        path.unlink()


def test_backups_are_private_pruned_and_never_overwritten(till, tmp_path):
    taken = [till.line("backup", tmp_path, "--id", 0, "--keep", 2) for _ in range(3)]
    files = [Path(each["file"]) for each in taken]
    assert sorted(tmp_path.iterdir()) == files[1:] and taken[2]["removed"] == [str(files[0])]
    assert files[2].stat().st_mode & 0o077 == 0
    assert "exists already" in till.refuses("backup", files[2], "--id", 0)
    assert "one store" in till.rejects("backup", tmp_path / "all.db")
    assert "is running" in till.refuses("restore", "--id", 0, files[2])
    assert "still running" in till.refuses("reset", "--yes")


def test_a_bad_backup_replaces_nothing_and_reset_only_moves_data(open_shops, tmp_path):
    shops = open_shops({"A": 5}, {"A": 6})
    till = Till(shops)
    own, others = (each["file"] for each in till.lines("backup"))
    till.says("sell", "--id", 0, "A", 1)
    shops.stop(0, 1)
    assert "not of store 0" in till.refuses("restore", "--id", 0, others)
    for damage in DAMAGE:
        damage(Path(shutil.copy(own, tmp_path / "bad.db")))
        assert "damaged" in till.refuses("restore", "--id", 0, tmp_path / "bad.db")
    assert "no backup of store 0" in till.rejects("restore", "--id", 0, tmp_path)
    assert "nothing was changed" in till.refuses("reset", typed="n\n")
    assert till.stock(0, "A") == 4
    aside = Path(till.line("reset", typed="y\n")["set_aside"])
    assert (aside / "store0.db").exists() and Path(own).exists()
    assert not shops.config.database(0).exists()


def test_a_restored_store_is_frozen_until_the_journal_has_spoken(open_shops, tmp_path):
    shops = open_shops({"A": 20}, {"B": 5})
    till = Till(shops)
    with Client(shops.folder) as client:
        for order in ("collected", "waiting", "cancelled"):
            client.place(Order(order, {"A": 1}), pickup="later")
        till.says("backup", tmp_path, "--id", 0)
        client.place(Order("sold", {"A": 2}))
        client.place(Order("new", {"A": 3}), pickup="later")
        client.hold(Order("unpaid", {"A": 1}))
        client.cancel("cancelled")
    till.says("pickup", "--id", 0, "collected")
    till.says("sell", "--id", 0, "A", 4)
    shops.kill(0)
    shops.stop(1)
    lose(shops, "**/store0*")
    till.says("restore", "--id", 0, tmp_path)
    shops.start()

    assert till.lines("status")[0]["frozen"]
    assert "may lack web orders" in till.says("audit")
    assert till.line("sell", "--id", 0, "A", 1)["status"] == "sold"
    assert "frozen" in till.refuses("pickup", "--id", 0, "waiting")
    assert "reconcile" in till.refuses("count", "--id", 0, "A=1", "--at", "now")
    with Client(shops.folder) as client:
        assert client.place(Order("meanwhile", {"A": 1})).status == "unavailable"
        assert client.place(Order("elsewhere", {"B": 1})).status == "confirmed"
        assert client.reconcile().reopened == (0,)
        expected = dict.fromkeys(("collected", "waiting", "new"), "unknown")
        expected |= {"cancelled": "cancelled", "sold": "confirmed", "unpaid": "held"}
        assert {order: client.status(order).status for order in expected} == expected
        assert client.place(Order("new", {"A": 3})).status == "unknown"
        assert "unknown orders to settle: 3" in till.says("audit")
        findings = {"collected": "confirmed", "waiting": "reserved", "new": "cancelled"}
        for order, finding in findings.items():
            assert client.settle(order, finding, author="manager").status == finding
        assert client.place(Order("meanwhile", {"A": 1})).status == "confirmed"
    till.says("pickup", "--id", 0, "waiting")
    assert till.stock(0, "A", "on_hand", "reserved") == (14, 1)  # it cannot know of the lost sale
    till.says("count", "--id", 0, "A=10", "--at", "now")
    till.audits_clean()


def test_a_store_that_starts_on_an_empty_disk_is_told_what_the_journal_knows(open_shops):
    shops = open_shops({"A": 5})
    till = Till(shops)
    with Client(shops.folder) as client:
        client.place(Order("W1", {"A": 4}))
    shops.kill(0)
    lose(shops, "store0.db*")
    shops.config.forget_starts()
    shops.start()
    with Client(shops.folder) as client:
        assert client.place(Order("W2", {"A": 4})).status == "unavailable"
        client.reconcile()
        assert client.place(Order("W2", {"A": 4})).status == "out_of_stock"
    assert till.stock(0, "A") == 1
    till.audits_clean()


def test_a_lost_journal_places_nothing_until_it_is_rebuilt_from_the_ledgers(web_shop):
    product = web_shop.product(3, 3)
    orders = {
        "sold": ({product: 1}, {}),
        "waiting": ({product: 1}, {"pickup": "later"}),
        "split": ({product: 4}, {"split": True}),
    }

    def place_all():
        with Client(web_shop.shops.folder, channel=web_shop.channel) as client:
            placed = [
                client.place(Order(o, lines), **terms) for o, (lines, terms) in orders.items()
            ]
        return [(each.status, sorted(each.stores), each.code) for each in placed]

    first, levels = place_all(), web_shop.levels(product)
    lose(web_shop.shops, f"journal-{web_shop.channel}.db*")
    with pytest.raises(TiendasError, match="ecommerce reconcile"):
        place_all()
    assert web_shop.ecommerce("reconcile").line["learnt"] == 3
    assert (place_all(), web_shop.levels(product)) == (first, levels)
