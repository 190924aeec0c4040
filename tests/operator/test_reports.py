"""The sales and reorder reports, and the ledger's export from a moment on."""

import json
import time
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from ecommerce import Client, Order
from tests.operator.commands import Till, tiendas
from tests.support import Shops
from tiendas.model.days import Days
from tiendas.model.errors import BadInput


@pytest.fixture(scope="module")
def till(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("reports"), 3) as shops:
        for store, stock in enumerate([{"A": 10, "b": 5}, {"A": 30}, {"A": 1}]):
            shops.write_stock(store, stock)
        shops.start()
        till = Till(shops)
        till.says("sell", "--id", 0, "A=2", "b=1", "--ref", "ticket")
        till.says("return", "--id", 0, "ticket", "A=1")
        till.says("sell", "--id", 2, "A=1")
        till.says("retire", "--id", 2)
        shops.stop(2)
        with Client(shops.folder) as client:
            client.place(Order("W1", {"A": 4}), stores=[0])
            client.place(Order("W2", {"A": 2}), stores=[0], pickup="later")
        till.says("pickup", "--id", 0, "W2", "--only", "A=1")
        till.says("transfer", "send", "--id", 1, "--to", 0, "A=6")
        yield till


SALES = [
    {"store": 0, "product": "A", "counter": 2, "web": 5, "returned": 1},
    {"store": 0, "product": "b", "counter": 1, "web": 0, "returned": 0},
    {"store": 2, "product": "A", "counter": 1, "web": 0, "returned": 0},
]


def test_sales_are_by_store_and_product_with_retired_stores(till, tmp_path):
    assert till.lines("report", "sales") == SALES
    assert till.lines("report", "sales", "--since", "yesterday", "--until", "today") == SALES
    assert till.lines("report", "sales", "--until", "1h") == []
    assert till.lines("report", "sales", "--id", 2) == SALES[2:]
    by_day = till.lines("report", "sales", "--by-day")
    assert sum(each["web"] for each in by_day) == 5 and date.fromisoformat(by_day[0]["day"])
    till.says("report", "sales", tmp_path / "sales.json")
    assert json.loads((tmp_path / "sales.json").read_text()) == [it | {"name": ""} for it in SALES]
    assert "ends before" in till.rejects("report", "sales", "--since", "1h", "--until", "2h")


def test_reorder_moves_what_others_can_spare_and_buys_the_rest(till):
    a, b = till.lines("report", "reorder", "--days", 10)
    assert a == {
        "store": 0,
        "product": "A",
        "per_day": 6,
        "days_of_cover": 0.5,
        "on_hand": 4,
        "available": 3,
        "on_the_way": 6,
        "move": 24,
        "move_from": "24 from store 1",
        "buy": 27,
    }
    assert (b["product"], b["move"], b["buy"]) == ("b", 0, 6)
    assert "24 from store 1" in till.says("report", "reorder")


def test_the_ledger_is_exported_from_a_moment_on(till, tmp_path):
    began = time.time()
    time.sleep(0.3)
    till.says("ready", "--id", 0, "W2")
    since = datetime.fromtimestamp(began + 0.1).astimezone().isoformat()
    till.says("export", tmp_path / "ledger.json", "--report", "ledger", "--since", since)
    assert [row["event"] for row in json.loads((tmp_path / "ledger.json").read_text())] == ["ready"]
    assert "--report ledger" in till.rejects("export", tmp_path / "stock.csv", "--since", "1h")


def test_the_export_of_reservations_says_which_are_to_ship(till, tmp_path):
    handling = {"note": "Gift wrap", "link": "https://shop.example/3"}
    with Client(till.shops.folder) as client:
        client.place(Order("P1", {"A": 1}), stores=[0], pickup="ship", **handling)
    till.says("export", tmp_path / "open.json", "--report", "reservations")
    rows = json.loads((tmp_path / "open.json").read_text())
    assert [(it["order"], it["ship"], it["note"], it["link"]) for it in rows] == [
        ("W2", False, "", ""),
        ("P1", True, *handling.values()),
    ]


def test_a_retired_store_whose_ledger_is_elsewhere_can_be_left_out(till, tmp_path):
    database, file = till.shops.config.database(2), tmp_path / "sales.json"
    elsewhere = database.rename(tmp_path / "elsewhere")
    assert "--without-retired" in till.refuses("report", "sales", file)
    assert (
        "store 2 (Sur)" in tiendas(till.shops, "report", "sales", file, "--without-retired").stderr
    )
    assert {row["store"] for row in json.loads(file.read_text())} == {0}
    elsewhere.rename(database)


def test_a_store_that_cannot_be_read_is_named(till, tmp_path):
    shops = till.shops
    shops.stop(1)
    for store in (1, 2):
        shops.config.database(store).rename(tmp_path / f"elsewhere{store}")
    ran = tiendas(shops, "report", "sales", "--json", status=1)
    assert ran.lines == SALES[:2]
    assert (
        "store 1 (Norte) did not answer" in ran.stderr and "store 2 (Sur) is retired" in ran.stderr
    )
    assert "store 1" in till.refuses("report", "reorder", tmp_path / "reorder.csv")
    assert not (tmp_path / "reorder.csv").exists()


def test_days_are_the_chains_own_across_a_change_of_the_clocks():
    days, sydney = Days("Australia/Sydney"), ZoneInfo("Australia/Sydney")
    now = datetime(2026, 10, 5, 0, 30, tzinfo=sydney).timestamp()
    start, end = (days.parse("2026-10-04", now, "--since", end=end) for end in (False, True))
    assert (end - start, end) == (23 * 3600, now - 1800)
    assert days.parse("yesterday", now, "--since") == start
    assert days.parse("00:10", now, "--since") == now - 1200
    assert days.between(start - 1, end) == [date(2026, 10, 3), date(2026, 10, 4)]
    with pytest.raises(BadInput, match="no day"):
        days.parse("2026-02-30", now, "--since")
