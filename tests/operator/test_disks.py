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
    with pytest.raises(TiendasError, match="A lost journal"):
        place_all()
    assert web_shop.ecommerce("reconcile", "--take-over").line["learnt"] == 3
    assert (place_all(), web_shop.levels(product)) == (first, levels)
