"""Shipping, nearness and amendments, through the commands, both clients and the HTTP API."""

import asyncio
import re

import pytest

from ecommerce import AsyncClient, BadInput, Client, Order
from tests.api_server import serving
from tests.support import Shops

MADRID, BILBAO, CADIZ = (40.42, -3.70), (43.26, -2.93), (36.53, -6.29)
LINK = "https://shop.example/orders?id=7&x=[b]"


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("shipping"), 3) as shops:
        network = shops.folder / "network.toml"
        places = iter((MADRID, BILBAO, CADIZ))
        located = re.sub(
            r"(?m)^\[\[stores\]\]$",
            lambda found: f"{found[0]}\nlocation = {list(next(places))}",
            network.read_text(),
        )
        network.write_text(located)
        for store in range(3):
            shops.write_stock(store, {"A": 50, "B": 50, "LAST": 1})
        shops.start()
        yield shops


def test_an_order_is_shipped_from_the_nearest_store_and_can_come_back(shops):
    def run(command, *words, **options):
        return shops.run(command, *words, "--json", env={"TIENDAS_CHANNEL": "cli"}, **options)

    file = shops.file("post.csv", "order,product,quantity\nS1,A,2\n")
    how = "--near", "37.39,-5.99", "--note", "Gift wrap", "--link", LINK
    placed = run("ecommerce", file, "--pickup", "ship", *how).line
    assert (placed["status"], placed["stores"], placed["ship"]) == ("reserved", [2], True)
    assert "expires_at" not in placed
    amended = run("ecommerce", "amend", "S1", "a=1", "B=2").line
    assert (amended["amended"], amended["code"]) == (True, placed["code"])
    refused = run("ecommerce", "amend", "S1", "A=2", "LAST=2", status=1).line
    assert (refused["reason_code"], refused["lines"]) == ("too_few_to_add", {"A": 1, "B": 2})
    listed = shops.run("tiendas", "picklist", "--id", 2).stdout
    assert all(words in listed for words in ("to ship", "A=1, B=2", "Gift wrap", LINK))
    assert "tiendas ship" in run("tiendas", "pickup", "--id", 2, "S1", status=1).stderr

    shipped = run("tiendas", "ship", "--id", 2, "S1", "--tracking", "1Z 999").line
    assert (shipped["status"], shipped["tracking"]) == ("confirmed", "1Z 999")
    event = run("ecommerce", "events").line
    assert (event["kind"], event["tracking"], event["status"]) == ("shipped", "1Z 999", "confirmed")
    again = run("ecommerce", file, "--pickup", "ship").line
    assert (again["status"], again["replayed"], again["tracking"]) == ("confirmed", True, "1Z 999")

    assert run("tiendas", "return", "--id", 0, "S1").line["lines"] == {"A": 1, "B": 2}
    story = run("tiendas", "history", "--order", "S1").lines
    assert [(row["event"], row["product"], row["units"], row["change"]) for row in story[:5]] == [
        ("reserved", "A", 2, 0),
        ("amended", "A", 1, 0),
        ("amended", "B", 2, 0),
        ("shipped", "A", 1, -1),
        ("shipped", "B", 2, -2),
    ]
    shops.run("tiendas", "audit")


def test_a_checkout_over_http_is_amended_and_then_reserved_for_shipping(shops):
    with serving(shops, "--channel", "http") as api:
        held = api.place("H/1", {"A": 1}, pickup="checkout", near=[43.3, -2]).json()
        assert (held["status"], held["stores"]) == ("held", [1])
        amended = api.wish("H/1", "amend", lines={"B": 1}).json()
        assert (amended["amended"], amended["expires_at"]) == (True, held["expires_at"])
        assert api.wish("H/1", "amend", lines={"LAST": 2}).json()["amended"] is False
        assert api.wish("H/1", "amend", lines={}).status_code == 422
        assert api.wish("H/2", "amend", lines={"A": 1}).status_code == 404
        assert api.wish("H/1", "reserve", link="javascript:alert(1)").status_code == 422
        reserved = api.wish("H/1", "reserve", ship=True, link=LINK).json()
        assert (reserved["status"], reserved["ship"]) == ("reserved", True)
        parcel = shops.run("tiendas", "picklist", "--id", 1, "--json").line
        assert (parcel["link"], parcel["expires_at"]) == (LINK, None)
        assert api.wish("H/1", "cancel").json()["status"] == "cancelled"


def test_amendments_from_many_tasks_race_for_the_last_unit(shops):
    async def race():
        async with AsyncClient(shops.folder, channel="tasks") as client:
            ids = [f"T{number}" for number in range(10)]
            await asyncio.gather(*[client.hold(Order(it, {"A": 1}), near=MADRID) for it in ids])
            return await asyncio.gather(*[client.amend(it, {"LAST": 1}) for it in ids])

    results = asyncio.run(race())
    assert sorted(list(each.lines) for each in results) == [["A"]] * 9 + [["LAST"]]
    assert [each.amended for each in results].count(True) == 1
    assert shops.level(0, "LAST") == (1, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"link": "javascript://shop.example/%0aalert(1)"}, "https://"),
        ({"link": "shop.example/7"}, "https://"),
        ({"link": "https://ana:secret@shop.example/7"}, "password"),
        ({"note": "x" * 501}, "longer than 500"),
        ({"note": "\x1b[2J"}, "control character"),
        ({"near": "40,42,-3,70"}, "decimal points"),
        ({"near": (91, 0)}, "latitude"),
        ({"near": (float("nan"), 0)}, "latitude"),
        ({"near": MADRID, "entry": 1}, "not both"),
        ({"pickup": "ship", "hold": "1h"}, "takes no hold"),
    ],
)
def test_bad_options_are_refused(shops, options, words):
    with Client(shops.folder, channel="bad") as client, pytest.raises(BadInput, match=words):
        client.place(Order("W1", {"A": 1}), **options)


def test_near_needs_a_store_with_a_location(open_shops):
    folder = open_shops({}, start=False).folder
    with Client(folder) as client, pytest.raises(BadInput, match="no store has a location"):
        client.place(Order("W1", {"A": 1}), near=MADRID)
