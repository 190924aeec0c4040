import asyncio
import socket
import stat
import sys
from itertools import count
from urllib.parse import quote

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ecommerce import AsyncClient, TiendasError
from ecommerce.api import shop
from ecommerce.api.app import make_app
from ecommerce.api.shapes import MAX_BATCH_BYTES, MAX_BATCH_ORDERS
from ecommerce.cli.main import COMMANDS
from ecommerce.cli.serve import serve
from tests.api_server import TOKEN, serving
from tests.support import wait_for
from tiendas.protocol import commands
from tiendas.serving.bodies import MAX_BODY_BYTES


@pytest.fixture(scope="module")
def api(four_stores):
    with serving(four_stores) as api:
        yield api


@pytest.fixture(scope="module")
def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    found = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    assert len(found) == 16
    return found


def answer(response, code=200):
    assert response.status_code == code, response.text
    return response.json()


def test_an_order_is_placed_once_and_other_lines_conflict(api, web_shop):
    product = web_shop.product(0, 0, 5)
    line = answer(api.place("W1", {product: 2.0}))
    assert line.keys() == {"order", "status", "stores", "visited", "skipped"}
    assert (line["order"], line["status"], line["stores"]) == ("W1", "confirmed", [2])
    assert answer(api.place("W1", {product.lower(): 2}))["replayed"]
    conflict = answer(api.place("W1", {product: 1}), 409)
    assert conflict["status"] == "rejected" and "other lines" in conflict["error"]
    assert conflict["reason_code"] == "other_lines"
    assert answer(api.place("W2", {product: 4}))["status"] == "out_of_stock"
    assert web_shop.on_hand(product) == [0, 0, 3, 0]


@pytest.mark.parametrize("order", ["#1001", "2027/01 a", "a/cancel", "a?b=%2F+", "/ñ/", "<b>"])
def test_a_checkout_works_whatever_the_id(api, web_shop, order):
    product = web_shop.product(3)
    assert answer(api.place(order, {product: 1}, pickup="checkout"))["status"] == "held"
    reserved = answer(api.wish(order, "reserve", hold="1h"))
    assert (reserved["order"], reserved["status"]) == (order, "reserved")
    assert answer(api.get(f"/orders/{quote(order, safe='')}"))["code"] == reserved["code"]
    assert answer(api.wish(order, "extend", hold=7200))["expires_at"] > reserved["expires_at"]
    assert answer(api.wish(order, "confirm"))["status"] == "confirmed"
    assert web_shop.levels(product)[0] == (2, 0)


def test_stores_split_and_cancel(api, web_shop):
    product = web_shop.product(2, 2)
    assert answer(api.place("S1", {product: 1}, stores=[2, 3]))["status"] == "out_of_stock"
    line = answer(api.place("S2", {product: 3}, split=True, hold="1h"))
    assert (line["status"], sorted(line["stores"])) == ("reserved", [0, 1])
    assert answer(api.wish("S2", "cancel"))["status"] == "cancelled"
    assert web_shop.levels(product)[:2] == [(2, 0), (2, 0)]


def test_a_batch_is_answered_in_its_own_order(api, web_shop):
    product = web_shop.product(3000)
    orders = [{"id": f"B{number}", "lines": {product: 1}} for number in range(2500)]
    orders[1]["lines"], orders[2]["lines"], orders[3]["id"] = {"NONE": 1}, {product: 0}, " B3 "
    results = answer(api.post("/orders", json={"orders": orders}))["results"]
    assert [each["order"] for each in results] == [f"B{number}" for number in range(2500)]
    assert [each["status"] for each in results[:3]] == ["confirmed", "out_of_stock", "rejected"]
    assert answer(api.post("/orders", json={"orders": []})) == {"results": []}
    fresh = {"id": "fresh", "lines": {product: 1}}
    for refused in (
        [fresh, fresh],
        [fresh, fresh | {"id": "\0"}],
        [fresh] * (MAX_BATCH_ORDERS + 1),
    ):
        answer(api.post("/orders", json={"orders": refused}), 422)
    assert web_shop.on_hand(product)[0] == 3000 - 2498


def test_availability_states_its_age_and_the_silent_stores(api, web_shop):
    product = web_shop.product(4, 1)

    def glance(**query):
        return answer(api.get("/availability", params={"product": [product, "none"], **query}))

    wait_for(lambda: not glance()["silent"], "every store")
    first = glance()
    assert first["stores"]["0"] == {product: 4, "none": 0}
    api.place("A1", {product: 3})
    wait_for(lambda: glance(max_age=300)["stores"]["0"][product] == 1, "the live stock")
    known = {"product": product, "max_age": 300}  # only the stores can tell what "none" stands for
    wait_for(lambda: glance(**known)["age_s"] > 0.2, "an answer for which no store was asked")
    web_shop.cut(1)
    now = glance()
    assert now["stores"]["0"][product] == 1 and now["silent"] == [1] and "1" not in now["stores"]
    assert answer(api.place("A2", {product: 2}))["status"] == "unavailable"


def test_events_resume_from_a_cursor(api, web_shop):
    product = web_shop.product(9)
    api.place("E1", {product: 1}, pickup="later")
    api.place("E2", {product: 2}, pickup="later")
    web_shop.write(0, commands.Pickup("E1", "web"))
    web_shop.write(0, commands.Count({product: 1}, 0))
    api.place("E3", {web_shop.product(1): 1}, hold="50ms")
    seen, cursor = [], 0

    def read_on():
        nonlocal cursor
        page = answer(api.get("/events", params={"after": cursor, "limit": 1}))
        seen.extend((each["order"], each["kind"]) for each in page["events"])
        cursor = page["cursor"]
        return len(seen) == 3

    wait_for(read_on, "three events")
    assert seen == [("E1", "picked_up"), ("E2", "short"), ("E3", "expired")]


@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", b"Bearer \xff"]
)
def test_every_route_needs_the_token(api, routes, header):
    headers = {"authorization": header} if header else {}
    with httpx.Client(base_url=api.url, headers=headers, trust_env=False) as stranger:
        for method, path in routes:
            response = stranger.request(method, path, json={"lines": {"A": 2}})
            assert "token" in answer(response, 401)["error"]
            assert response.headers["www-authenticate"] == "Bearer"


def test_large_bodies_are_refused_even_in_chunks(api):
    chunks = (b" " * 2**16 for _ in range(MAX_BODY_BYTES // 2**16 + 1))
    assert "1,048,576" in answer(api.put("/orders/L", content=chunks), 413)["error"]
    answer(api.put("/orders/L", content=b" " * (MAX_BODY_BYTES + 1)), 413)
    answer(api.post("/orders", content=b" " * (MAX_BATCH_BYTES + 1)), 413)
    answer(api.post("/orders", content=b'{"orders": []}'.ljust(MAX_BATCH_BYTES)))


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("X", b"", "lines"),
        ("X", b"[" * 100_000, "object"),
        ("X", b'{"lines": {"\xff": 1}}', "UTF-8"),
        ("X", b'{"lines": {"A": 0.5}}', "int"),
        ("X", b'{"lines": {"A": true}}', "int"),
        ("X", b'{"lines": {"A": 257}}', "limit"),
        ("X", b'{"lines": {}}', "at least one line"),
        ("X", b'{"lines": {"A": 1}, "pikup": "later"}', "pikup"),
        ("X", b'{"lines": {"A": 1}, "hold": "48"}', "length of time"),
        ("X", b'{"lines": {"A": 1}, "stores": [9]}', "no store 9"),
        ("X", b'{"lines": {"A": 1}, "timeout": "1h"}', "120"),
        ("X?pickup=later", b'{"lines": {"A": 1}}', "no query"),
        ("%F1", b'{"lines": {"A": 1}}', "UTF-8"),
        ("a%0Ab", b'{"lines": {"A": 1}}', "control"),
        ("x" * 201, b'{"lines": {"A": 1}}', "longer"),
        ("X", b'{"lines": {"A:": 1, "A\\u003a": 2}}', "'A:' twice"),
        ("X", b'{"lines": {"A": 1, "A": 2}}', "'A' twice"),
        ("X", b'{"lines": {"A": 1}, "lines": {"B": 1}}', "'lines' twice"),
    ],
    ids=map(str, count()),
)
def test_bad_input_is_explained(api, path, body, said):
    assert said in answer(api.put(f"/orders/{path}", content=body), 422)["error"]


def test_unknown_orders_routes_and_methods(api):
    assert "no order never" in answer(api.get("/orders/never"), 404)["error"]
    assert answer(api.wish("never", "cancel"), 404)["reason_code"] == "unknown_order"
    answer(api.get("/nothing"), 404)
    assert api.delete("/orders/W1").headers["allow"] == "GET, HEAD, PUT"


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("/availability", "product"),
        ("/availability?product=A&maxage=1", "maxage"),
        ("/availability?product=%F1", "UTF-8"),
        ("/availability?product=A&max_age=301", "300"),
        ("/availability?product=A&max_age=nan", "max_age"),
        ("/events?after=1&after=2", "more than once"),
        ("/events?after=", "after"),
        ("/events?limit=0", "limit"),
        ("/orders/a?b", "no query"),
    ],
)
def test_a_bad_query_is_explained(api, url, said):
    assert said in answer(api.get(url), 422)["error"]


def test_ids_that_differ_only_in_slashes_are_different_orders(api, web_shop):
    product, orders = web_shop.product(4), ["s/t", "s//t", "s/t/", "/s/t"]
    for order in orders:
        assert answer(api.put(f"/orders/{order}", json={"lines": {product: 1}}))["order"] == order
    assert web_shop.on_hand(product)[0] == 0
    answer(api.put(f"{api.url}//orders/s", json={"lines": {product: 1}}), 404)


def test_head_is_answered_like_get(api):
    head, whole = api.head("/health"), api.get("/health")
    assert (head.status_code, head.content) == (200, b"")
    assert int(head.headers["content-length"]) == len(whole.content)


def test_metrics_count_orders_and_requests(api):
    def count_of(name, **labels):
        families = text_string_to_metric_families(api.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(each.value for each in samples if (each.name, each.labels) == (name, labels))

    def counts():
        return (
            count_of("tiendas_api_orders_total", status="rejected"),
            count_of("tiendas_api_request_seconds_count", route="PUT /orders/{id}", code="422"),
        )

    before = counts()
    api.place("M1", {"A": 0})
    assert counts() == (before[0] + 1, before[1] + 1)


def test_the_manual_lists_every_route_and_loads_nothing(api, routes):
    page = httpx.get(f"{api.url}/docs", trust_env=False)
    assert all(f"<b>{method}</b> {path}<" in page.text for method, path in routes)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "<code>status</code>" in page.text and "&lt;code" not in page.text
    assert "<script" not in page.text and "//" not in page.text


def test_too_many_orders_in_flight_are_refused(web_shop, monkeypatch):
    monkeypatch.setattr(shop, "MAX_ORDERS_IN_FLIGHT", 2)
    product = web_shop.product(9)

    async def codes():
        async with AsyncClient(web_shop.shops.folder, channel=web_shop.channel) as client:
            transport = httpx.ASGITransport(make_app(client, "t"))
            http = httpx.AsyncClient(transport=transport, headers={"authorization": "Bearer t"})
            puts = (
                http.put(f"http://api/orders/{n}", json={"lines": {product: 1}}) for n in "1233"
            )
            together = await asyncio.gather(next(puts), next(puts), next(puts))
            return [each.status_code for each in (*together, await next(puts))]

    assert asyncio.run(codes()) == [200, 200, 429, 200]


def test_a_token_is_made_at_first_start_and_kept(four_stores):
    tokens = []
    for _ in range(2):
        with serving(four_stores, TIENDAS_API_TOKEN="") as api:
            path = four_stores.folder / "api.key"
            tokens.append(path.read_text().strip())
            assert api.url.startswith("http://127.0.0.1:") and tokens[-1] not in str(api.log)
            answer(api.get("/health"), 401)
            answer(api.get("/health", headers={"authorization": f"Bearer {tokens[0]}"}))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_port_in_use_is_explained(four_stores):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = four_stores.run("ecommerce", "serve", "--port", taken.getsockname()[1], status=1)
    assert "is in use" in ran.stderr and "--port" in ran.stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(TiendasError, match=r"\[web\]"):
        serve()


def test_every_command_takes_a_journal():
    assert [each.__name__ for each in COMMANDS if "journal" not in each.__annotations__] == []
