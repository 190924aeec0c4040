import asyncio
import re
import resource
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import wait_for
from tests.web.harness import unique
from tiendas.cli.web import web
from tiendas.model.errors import TiendasError
from tiendas.monitor.sales import sold_in
from tiendas.operator import counter
from tiendas.operator.side_doors import stamp
from tiendas.serving.bodies import MAX_BODY_BYTES
from tiendas.web.api import way as way_api
from tiendas.web.app import make_app
from tiendas.web.console import Console
from tiendas.web.stores import Stores


def write(till, path, store=0, **body):
    return till.post(f"/api/stores/{store}/{path}", json={"ref": unique("ref")} | body)


def sold(site, store):
    sales = site.admin.get("/api/sales", params={"span": "week", "store": store}).json()
    totals = [sum(step[kind] for step in sales["steps"]) for kind in ("counter", "web")]
    return sales["complete"] and totals


def test_a_sale_sent_many_times_at_once_sells_once_under_the_users_name(site):
    till, product, ref = site.till("counter:0"), site.product(5), unique("sale")
    with ThreadPoolExecutor(6) as pool:
        tries = [pool.submit(write, till, "sales", ref=ref, lines={product: 2}) for _ in range(6)]
    answers = [each.result().json() for each in tries]
    assert {answer["status"] for answer in answers} == {"sold"}
    assert [answer["replayed"] for answer in answers].count(False) == 1
    assert site.shops.level(0, product) == (3, 0)
    with site.shops.operator() as chain:
        assert [entry.stamp.author for entry in chain.ledger(0, ref)] == [till.user]
    assert write(till, "sales", ref=ref, lines={product: 1}).status_code == 409


def test_spellings_of_one_product_add_up(site):
    product = site.product(3)
    answer = write(site.admin, "sales", lines={product: 2, f" {product.lower()}": 2}).json()
    assert (answer["status"], answer["available"]) == ("insufficient_stock", {product: 3})


@pytest.mark.parametrize(
    ("grant", "path", "body"),
    [
        ("counter:1", "sales", {"lines": {"A": 1}}),
        ("stockroom", "sales", {"lines": {"A": 1}}),
        ("counter", "sales", {"lines": {"A": 1}, "override": True, "reason": "in hand"}),
        ("override", "sales", {"lines": {"A": 1}, "override": True, "reason": "in hand"}),
        ("view", "ready", {"order": "W"}),
        ("view", "pickups", {"order": "W"}),
        ("view", "put-backs", {"order": "W"}),
        ("view", "returns", {"sale": "S"}),
        ("counter", "deliveries", {"lines": {"A": 1}}),
        ("stockroom:1", "counts", {"lines": {"A": 1}, "age_s": 0}),
        ("view", "cut", {}),
        ("counter", "restore", {}),
    ],
)
def test_a_write_needs_its_grant_at_that_store(site, grant, path, body):
    answer = write(site.till(grant), path, **body)
    assert answer.status_code == 403
    assert "lacks the grant" in answer.json()["error"]


def test_one_stores_staff_read_nothing_of_the_others(site):
    till = site.till("counter:1", "stockroom:1")
    others = "stores/0/stock?product=A", "stores/0/orders", "ring", "stock", "sales", "way?order=W"
    for path in ["/metrics", *[f"/api/{path}" for path in others]]:
        assert till.get(path).status_code == 403, path


@pytest.mark.parametrize(
    "body",
    [
        {"lines": {}},
        {"lines": {"A": 0}},
        {"lines": {"A": 1.5}},
        {"lines": {"A": True}},
        {"lines": {"A": "1"}},
        {"lines": {"A": 10**13}},
        {"lines": {" ": 1}},
        {"lines": {"A\x1b": 1}},
        {"lines": {"A": 1}, "ref": " "},
        {"lines": {"A": 1}, "override": True},
        {"lines": {"A": 1}, "overide": True},
    ],
)
def test_a_bad_sale_is_explained(site, body):
    answer = write(site.admin, "sales", **body)
    assert answer.status_code == 422
    assert answer.json()["error"]


def test_a_refusal_has_a_code_and_names_no_command(site):
    for path, body, status, code in (
        ("pickups", {"order": "nobody's"}, 409, "not_waiting"),
        ("returns", {"sale": "nobody's"}, 409, "not_sold"),
        ("sales", {"lines": {"A": 1}, "override": True}, 422, "needs_reason"),
    ):
        answer = write(site.admin, path, **body)
        assert (answer.status_code, answer.json()["reason_code"]) == (status, code)
        assert not re.search("`|--", answer.json()["error"])


def test_a_sales_answer_has_every_field_even_when_it_is_empty(site):
    ref = unique("sale")
    answer = write(site.admin, "sales", ref=ref, lines={site.product(1): 1})
    empty = {"available": {}, "short": [], "unknown": []}
    assert answer.json() == {"ref": ref, "replayed": False, "status": "sold"} | empty


def test_unreadable_and_oversized_bodies_are_refused(site):
    def status(content):
        headers = {"Content-Type": "application/json"}
        return site.admin.post("/api/stores/0/sales", content=content, headers=headers).status_code

    assert status(b" " * (MAX_BODY_BYTES + 1)) == 413
    assert status(b"[" * 100_000) in (400, 422)
    assert status(b'{"ref": "\\ud800", "lines": {"\\ud800": NaN}}') == 422
    assert write(site.admin, "sales", store=9, lines={"A": 1}).status_code == 404


def test_a_web_order_comes_back_at_another_store_and_only_once(site):
    product = site.product(4)
    order = site.order({product: 3}, pickup="now").order
    ref = unique("return")
    for _ in range(2):
        answer = write(site.admin, "returns", 1, ref=ref, sale=order, lines={product: 2})
        assert answer.json()["lines"] == {product: 2}
    assert site.shops.level(1, product) == (2, 0)
    assert write(site.admin, "returns", 1, sale=order, lines={product: 2}).status_code == 409


def test_a_store_that_is_down_is_named_and_holds_up_nothing(site):
    product = site.product(5)
    order, ref = site.order({product: 1}, stores=[0]).order, unique("sale")
    write(site.admin, "sales", ref=ref, lines={product: 1})
    with site.down(2):
        answer = write(site.admin, "sales", 2, lines={product: 1})
        assert answer.status_code == 503
        assert "nothing was sent" in answer.json()["error"]
        way = site.admin.get("/api/way", params={"order": order}).json()
        assert ([event["what"] for event in way["events"]], way["silent"]) == (["reserved"], [2])
        assert write(site.admin, "returns", sale=ref).json()["lines"] == {product: 1}
        found = wait_for(lambda: site.admin.get(f"/api/stock?search={product}").json()["products"])
        assert found[0]["levels"] == {"0": {"on_hand": 5, "reserved": 1, "available": 4}}
        assert 'state="down",store="2"} 1.0' in site.admin.get("/metrics").text
    assert write(site.admin, "sales", 2, lines={product: 1}).json()["status"] == "no_product"


def test_a_store_that_freezes_leaves_a_sale_that_is_safe_to_repeat(site):
    product, ref = site.product(5, store=2), unique("sale")
    site.shops.processes[2].send_signal(signal.SIGSTOP)
    try:
        assert write(site.admin, "sales", 2, ref=ref, lines={product: 1}).status_code in (503, 504)
    finally:
        site.shops.processes[2].send_signal(signal.SIGCONT)
    wait_for(lambda: write(site.admin, "sales", 2, ref=ref, lines={product: 1}).is_success)
    assert site.shops.level(2, product) == (4, 0)


def test_many_slow_reads_leave_a_thread_for_a_sale(site, monkeypatch):
    product, sold = site.product(1), threading.Event()
    monkeypatch.setattr(way_api, "history", lambda *_: sold.wait(30) and ([], []))
    monkeypatch.setattr(way_api, "ask_web_shops", lambda *_: [])
    transport = httpx.ASGITransport(make_app(Console(site.shops.config)))

    async def read_and_sell():
        till = httpx.AsyncClient(transport=transport, base_url=site.url, headers=site.admin.headers)
        reads = asyncio.gather(*[till.get("/api/way?order=W") for _ in range(60)])
        await till.get("/api/stores/0/stock?product=A")  # by now every read has begun, or queues
        sale = await write(till, "sales", lines={product: 1})
        sold.set()
        return {each.status_code for each in (sale, *await reads)}

    assert asyncio.run(read_and_sell()) == {200}


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "litestar", None)
    with pytest.raises(TiendasError, match=r"install .\.\[web\]"):
        web()


def test_sales_count_the_counter_and_the_web_but_not_what_only_waits(site):
    product = site.product(50, store=1)
    site.order({product: 1}, pickup="now")
    with site.shops.operator() as chain:
        before = [
            sum(each) for each in zip(*[sold_in(e.record) for e in chain.ledger(1)], strict=True)
        ]
    write(site.admin, "sales", 1, lines={product: 3})
    site.order({product: 5}, pickup="now")
    write(site.admin, "pickups", 1, order=site.order({product: 9}).order, only={product: 2})
    wait_for(lambda: sold(site, 1) == [before[0] + 3, before[1] + 7], "the sales")


def test_metrics_follow_the_stores(site):
    def samples():
        families = text_string_to_metric_families(site.admin.get("/metrics").text)
        return {(s.name, *sorted(s.labels.items())): s.value for f in families for s in f.samples}

    assert site.admin.get("/metrics").headers["Content-Type"].count("charset") == 1
    delegated = "tiendas_delegated_orders_total", ("store", "0"), ("to", "1")
    before = samples().get(delegated, 0)
    site.order({site.product(1, store=1): 1}, stores=[0, 1])
    wait_for(lambda: samples().get(delegated, 0) > before, "the delegation")
    wait_for(lambda: samples()["tiendas_open_reservations", ("store", "1")] > 0)


def test_the_manual_lists_the_routes_and_their_fields(site):
    page = site.client().get("/api/docs").raise_for_status()
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    for word in ("/api/stores/{store}/sales", "/api/schedules", "replayed", "age_s"):
        assert word in page.text


def test_a_sale_works_with_descriptors_past_the_limit_of_select(site):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        while stack.enter_context(socket.socket()).fileno() < 1050:
            pass
        with Stores(site.shops.config).reach(0) as chain:
            assert counter.sell(chain, 0, {site.product(1): 1}, stamp()).status == "sold"


def test_a_client_that_broke_is_not_used_again(site):
    stores = Stores(site.shops.config)
    with pytest.raises(ValueError, match="broken"), stores.reach(0) as broken:
        raise ValueError("broken")
    with pytest.raises(TiendasError), stores.reach(0) as refused:
        counter.pickup(refused, 0, "nobody's", stamp())
    with stores.reach(0) as third:
        assert broken is not refused is third
