"""A second, a copied and an old journal, each on a machine of its own."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from ecommerce import Client, Order
from tests.operator.commands import Till
from tests.support import run
from tiendas.model.errors import Refused


def copy_of(folder, name, *left_out):
    return shutil.copytree(folder, folder.with_name(name), ignore=shutil.ignore_patterns(*left_out))


def fills(folder, ids):
    with Client(folder) as client:
        try:
            return sum(not it.replayed for it in client.place_many(Order(i, {"A": 1}) for i in ids))
        except Refused as refusal:
            return str(refusal)


def test_only_a_take_over_moves_a_channel_to_a_second_server(open_machines):
    machines = open_machines({"A": 9}, {})
    second = copy_of(machines.folder, "second", "data")
    with Client(machines.folder) as first:
        first.place(Order("W1", {"A": 1}))
        refusal = fills(second, ["W1"])
        assert str(machines.folder) in refusal
        assert "reconcile" not in refusal and "take-over" not in refusal
        assert (
            "nothing was changed" in run("ecommerce", "reconcile", config=second, status=1).stderr
        )
        assert first.place(Order("W2", {"A": 1})).status == "confirmed"

        taken = run("ecommerce", "reconcile", "--take-over", "--json", config=second)
        assert (taken.line["learnt"], fills(second, ["W1", "W2", "W3"])) == (2, 1)
        for act in (lambda: first.place(Order("W3", {"A": 1})), first.reconcile):
            with pytest.raises(Refused, match="another journal"):
                act()
    assert machines.level(0, "A")[0] == 6


def test_of_a_folder_and_its_copy_only_one_sells(open_machines):
    machines = open_machines({"A": 150}, {"A": 150})
    ids = [f"W{number}" for number in range(100)]
    with Client(machines.folder) as client:
        client.place(Order("first", {"A": 1}))
    copy = copy_of(machines.folder, "copy")
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(fills, (machines.folder, copy), (ids, ids)))
    assert 100 in outcomes and any("another journal" in str(each) for each in outcomes)
    assert machines.level(0, "A")[0] + machines.level(1, "A")[0] == 199
    Till(machines).audits_clean()


def test_an_old_journal_is_found_out_while_the_selling_store_is_cut(open_machines):
    machines = open_machines({"A": 1}, {"A": 9})
    with Client(machines.folder) as client:
        client.place(Order("W0", {"A": 1}), stores=[1])
        old = copy_of(machines.folder / "data", "old")  # of the same incarnation
        client.place(Order("W1", {"A": 1}), stores=[0])
    machines.wait_for_copy(0)
    machines.run("asesino", "-k", "--id", 0)
    shutil.rmtree(machines.folder / "data")
    old.rename(machines.folder / "data")
    for order in ("W1", "W2"):
        assert "Run `ecommerce reconcile`" in fills(machines.folder, [order])
    machines.run("asesino", "--id", 0)
    assert machines.run("ecommerce", "reconcile", "--json").line["learnt"] == 1
    machines.run("asesino", "-k", "--id", 0)
    assert fills(machines.folder, ["W1", "W2"]) == 1  # an ordinary restart, with a store cut
