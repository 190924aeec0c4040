"""An ecommerce whose journal fails stops with a clear message, and sells nothing twice."""

import json
import subprocess
from contextlib import closing

import apsw
import pytest

from ecommerce import Client, Order
from tests.store.damage import DAMAGE, empty, on_small_disk
from tests.support import COMMANDS, Shops
from tiendas.model.errors import TiendasError

UNITS = 100_000


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("journals"), 1) as shops:
        products = ["LIMIT", "DISK", *[damage.__name__ for damage in ALL_DAMAGE]]
        shops.write_stock(0, dict.fromkeys(products, UNITS))
        shops.start()
        yield shops


def under_a_size_limit(shops, command):
    return ["prlimit", "--fsize=800000", *command]


def on_a_full_disk(shops, command):
    return on_small_disk(shops, command, size_kb=900)


@pytest.mark.parametrize(
    ("product", "confined", "message"),
    [
        ("LIMIT", under_a_size_limit, "cannot read or write"),
        pytest.param("DISK", on_a_full_disk, "is full: make room", marks=pytest.mark.namespaces),
    ],
)
def test_a_run_whose_commit_fails_stops_and_a_rerun_finishes_it(shops, product, confined, message):
    count = 40_000
    rows = "".join(f"W{number},{product},1\n" for number in range(count))
    words = [shops.file("orders.csv", "order,product,quantity\n" + rows), "--channel", product]
    command = [COMMANDS / "ecommerce", *words, "--json", "--config", shops.folder]
    failed = subprocess.run(confined(shops, command), capture_output=True, text=True, timeout=120)
    assert failed.returncode == 1 and "Traceback" not in failed.stderr
    assert message in failed.stderr and f"journal-{product}.db" in failed.stderr
    told = [json.loads(line) for line in failed.stdout.splitlines()]
    confirmed = {line["order"] for line in told if line["status"] == "confirmed"}
    assert 0 < len(confirmed) < count
    again = shops.run("ecommerce", *words, "--json").lines
    assert len(again) == count and {line["status"] for line in again} == {"confirmed"}
    assert confirmed <= {line["order"] for line in again if line.get("replayed")}
    assert shops.level(0, product)[0] == UNITS - count


def change_an_id(path):
    path.write_bytes(path.read_bytes().replace(b"\xa3W17", b"\xa3W71"))


def lose_the_last_decision(path):
    with closing(apsw.Connection(str(path))) as db:
        db.execute("DELETE FROM lots WHERE number = (SELECT max(number) FROM lots)")


ALL_DAMAGE = [*DAMAGE, change_an_id, lose_the_last_decision]


@pytest.mark.parametrize("damage", ALL_DAMAGE, ids=lambda damage: damage.__name__)
def test_a_damaged_journal_places_nothing_until_it_is_rebuilt(shops, damage):
    name = damage.__name__
    orders, path = [Order(f"W{n}", {name: 1}) for n in range(50)], shops.config.journal(name)

    def place():
        with Client(shops.folder, channel=name) as client:
            return list(client.place_many(orders))

    place()
    damage(path)
    with pytest.raises(TiendasError, match=r"A lost journal|ecommerce reconcile") as refusal:
        place()
    assert damage in (empty, lose_the_last_decision) or f"{path} is damaged" in str(refusal.value)
    path.rename(path.with_suffix(".aside"))
    with Client(shops.folder, channel=name) as client:
        client.reconcile(take_over=True)
    assert {(result.status, result.replayed) for result in place()} == {("confirmed", True)}
    assert shops.level(0, name.upper()) == (UNITS - 50, 0)
