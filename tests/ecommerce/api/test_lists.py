"""What the API tells of the chain: its stores, its orders and its health."""

import pytest

from tests.api_server import serving
from tests.operator.commands import Till
from tests.support import wait_for


@pytest.fixture
def api(web_shop):
    with serving(web_shop.shops, "--channel", web_shop.channel) as api:
        yield api


def test_stores_and_health_follow_the_chain_with_no_traffic(api, web_shop):
    def states():
        return [each["state"] for each in api.get("/stores").json()["stores"]]

    wait_for(lambda: states() == ["open"] * 4, "every store")
    assert api.get("/stores").json()["stores"][1]["name"] == web_shop.shops.config.network.names[1]
    wait_for(lambda: api.get("/events").json()["silent"] == [], "a new channel's empty feed")
    web_shop.cut(0, 1, 3)
    wait_for(lambda: api.get("/health").json().get("silent") == [0, 1, 3], "three silent stores")
    assert states() == ["silent", "silent", "open", "silent"]
    web_shop.cut(2)
    wait_for(lambda: api.get("/health").status_code == 503, "bad health")
    assert api.get("/health").json()["reason_code"] == "no_answer"
    web_shop.restore()
    wait_for(lambda: api.get("/health").json().get("silent") == [], "good health")


def test_orders_are_listed_once_each_in_pages(api, web_shop):
    def listed(**query):
        page, found = {"cursor": 0, "more": True}, []
        while page["more"]:
            page = api.get("/orders", params={"after": page["cursor"], **query}).json()
            found += [(each["order"], each["status"]) for each in page["orders"]]
        return found

    product = web_shop.product(7)
    batch = [{"id": f"B{number}", "lines": {product: 1}} for number in range(5)]
    api.post("/orders", json={"orders": batch})
    web_shop.cut(0)
    assert api.place("late", {product: 1}).json()["status"] == "unavailable"
    web_shop.restore()
    wait_for(lambda: api.place("late", {product: 1}, pickup="later").json()["stores"], "a store")
    everything = [*[(each["id"], "confirmed") for each in batch], ("late", "reserved")]
    assert listed(limit=2) == listed() == everything
    assert listed(status="confirmed", limit=2) == everything[:5]
    assert listed(status="unavailable") == []
    assert api.get("/orders", params={"status": "lost"}).status_code == 422


def test_products_are_searched_with_an_exact_barcode_first(api, web_shop):
    till, (other, exact) = Till(web_shop.shops), (web_shop.product(1) for _ in range(2))
    till.says("product", other, "--name", "Ñandú lid for 96385074")
    till.says("product", exact, "--name", "Ñandú jar", "--barcode", "96385074")

    def found(**query):
        page = api.get("/products", params=query).json()
        return [each["product"] for each in page["listings"]], page["total"]

    assert found(search="JAR nandu") == ([exact], 1)
    assert found(search="96385074") == ([exact, other], 2)
    assert found(search="96385074", limit=1) == ([exact], 2)
    assert found(search="nandu teapot") == ([], 0)
    assert api.get("/products", params={"limit": 0}).status_code == 422
