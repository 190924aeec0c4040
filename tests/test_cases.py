"""Faults that other inventory systems have had. A is store 0 and B is store 1."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier

import pytest

from ecommerce import Order
from tests.support import wait_for
from tiendas.model import records
from tiendas.model.baskets import Baskets
from tiendas.model.errors import Refused
from tiendas.model.tenure import Incarnation
from tiendas.model.values import Now, Status
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands, messages
from tiendas.protocol.commands import Count, Pickup, ReadReservations, Return, Sale, Sell
from tiendas.protocol.peers import ecommerce_peer
from tiendas.store.database import Database
from tiendas.store.durable_stock import DurableStock

A, B = 0, 1


@pytest.fixture(scope="module", autouse=True)
def audited(four_stores):
    yield
    four_stores.run("tiendas", "audit")


def at_once(*calls):
    start = Barrier(len(calls))

    def when_all_are_ready(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(when_all_are_ready, calls))


def test_two_orders_and_a_counter_sale_race_for_one_unit(web_shop):
    one, other = web_shop.client(), web_shop.client()
    for head_start_s in (0, 0.001, 0.002, 0.004, 0.008, 0.05):
        lines = {(product := web_shop.product(1)): 1}

        def sell(lines=lines, wait_s=head_start_s):
            time.sleep(wait_s)
            return web_shop.write(A, Sell(lines))

        results = at_once(
            lambda lines=lines: one.place(Order(f"one {lines}", lines)),
            lambda lines=lines: other.place(Order(f"other {lines}", lines)),
            sell,
        )
        losers = [each.status for each in results if each.status not in ("confirmed", "sold")]
        assert len(losers) == 2 and set(losers) <= {"out_of_stock", "no_product"}
        assert web_shop.levels(product)[A] == (0, 0)


def test_two_confirmations_at_once_deduct_once(web_shop):
    product, one, other = web_shop.product(5), web_shop.client(), web_shop.client()
    one.place(Order("W1", {product: 2}), pickup="later")
    results = at_once(lambda: one.confirm("W1"), lambda: other.confirm("W1"))
    assert [each.status for each in results] == ["confirmed"] * 2
    assert web_shop.levels(product)[A] == (3, 0)
    moves = [records.movements(entry.record) for entry in web_shop.chain.ledger(A)]
    assert [each for each in moves if each[1] < 0 and product in each[0][0]] == [
        ([{product: 2}], -1)
    ]


def test_an_offer_is_lost_and_the_retry_sells_the_other_stores_unit(web_shop):
    product, relay = web_shop.product(1, 1), web_shop.relay()
    relay.stops = lambda passing: passing.store == A and passing.has(messages.Offer)
    result = web_shop.client(relay).place(Order("W1", {product: 1}), entry=A)
    assert relay.stopped and (result.status, result.stores) == ("confirmed", (B,))
    wait_for(lambda: web_shop.levels(product)[:2] == [(1, 0), (0, 0)], "the stray lock to lapse")


def test_an_orders_own_lock_does_not_make_it_out_of_stock(web_shop):
    product, relay = web_shop.product(1, 0), web_shop.relay()
    relay.stops = lambda passing: (
        passing.has(messages.Offer) and not relay.saw(messages.OrderBatch, B)
    )
    result = web_shop.client(relay).place(Order("W1", {product: 1}), entry=A)
    assert relay.stopped and (result.status, result.stores) == ("confirmed", (A,))
    assert web_shop.levels(product)[A] == (0, 0)


def test_a_returned_order_that_is_cancelled_twice_comes_back_once(web_shop):
    product, client = web_shop.product(10), web_shop.client()
    client.place(Order("W1", {product: 1}), pickup="later")
    (collected,) = web_shop.write(A, Pickup("W1", web_shop.channel)).reservations
    web_shop.write(A, Return(collected.key, None, False, A))
    assert [client.cancel("W1").status for _ in range(2)] == ["confirmed"] * 2
    with pytest.raises(Refused, match="returned already"):
        web_shop.write(A, Return(collected.key, None, False, A))
    assert web_shop.levels(product)[A] == (10, 0)


def test_cancelling_a_half_collected_order_frees_only_the_rest(web_shop):
    product, client = web_shop.product(10), web_shop.client()
    client.place(Order("W1", {product: 5}), pickup="later")
    web_shop.write(A, Pickup("W1", web_shop.channel, {product: 3}))
    result = client.cancel("W1")
    assert (result.status, result.handed) == ("partial", {product: 3})
    assert web_shop.levels(product)[A] == (7, 0)


def test_a_count_that_is_entered_late_keeps_the_sales_since(web_shop):
    product = web_shop.product(12)
    time.sleep(1)  # the count reaches the store a little older than it says
    counted_at = time.time()
    time.sleep(1)
    web_shop.write(A, Sell({product: 2}))
    with pytest.raises(Refused, match=f"a sale changed {product} by -2"):
        web_shop.write(A, Count({product: 10}, None))
    web_shop.write(A, Count({product: 10}, time.time() - counted_at))
    assert web_shop.levels(product)[A] == (8, 0)


def test_a_count_below_what_is_reserved_stands_and_the_ecommerce_is_told(web_shop):
    product, client = web_shop.product(2), web_shop.client()
    client.place(Order("W1", {product: 2}), pickup="later")
    assert web_shop.write(A, Count({product: 0}, 0)).short == ["W1"]
    (row,) = web_shop.chain.stock(A, [product])
    assert (row.on_hand, row.available) == (0, 0)
    assert [(each.kind, each.lines) for each in client.events()] == [("short", {product: 2})]
    assert client.status("W1").short == {product: 2}
    assert client.cancel("W1").status == "cancelled"
    assert web_shop.levels(product)[A] == (0, 0)


@pytest.fixture
def in_sydney():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "AEST-10AEDT,M10.1.0,M4.1.0/3")
        time.tzset()
        yield
    time.tzset()


def test_an_hours_reservation_lasts_an_hour_across_a_clock_change_and_restarts(tmp_path, in_sydney):
    began = datetime(2026, 10, 3, 15, 30, tzinfo=UTC).timestamp()
    assert [time.localtime(began + s).tm_hour for s in (0, 3600)] == [1, 3]

    def furnish(room):
        room.add_opening_stock(commands.Receive({"X": 1}), "", records.Remembered("stock", ""))

    def restart(minute):
        now = Now(0.0, began + 60 * minute)  # the steady clock starts again with the machine
        durable_stock = DurableStock(Database(tmp_path / "store.db", A), A, now)
        durable_stock.start(minute + 1, now, furnish)
        return durable_stock, now

    durable_stock, now = restart(0)
    shop = ecommerce_peer(bytes(16))
    origin = messages.Origin(shop, "127.0.0.1", 1)
    hello = messages.Query(1, "web", 7, 0, None, messages.Claim(None, 0, Incarnation()))
    order = messages.OrderBatch(1, "web", 7, ["W1"], Baskets.of([{"X": 1}]), (A,), origin=origin)
    _, offer = durable_stock.step([(shop, hello), (shop, order)], now).sends[-1]
    keep = messages.Keep(1, offer.token, None, Status.RESERVED, 3600)
    durable_stock.step([(shop, messages.Query(2, "web", 7, 0, None, keep))], now)
    durable_stock.database.close()

    for minute, live in ((59, ["W1"]), (61, [])):
        durable_stock, _ = restart(minute)
        found = durable_stock.stockroom.reader.read(ReadReservations("open")).reservations
        assert [each.order for each in found] == live
        durable_stock.database.close()


def test_a_till_that_sends_its_sales_again_sells_them_once(web_shop):
    product = web_shop.product(10)
    answers = [
        web_shop.chain.write(A, Sell({product: 1}), stamp(ref=f"till-{number}"), Sale)
        for number in (1, 2, 3, 1, 2, 3)
    ]
    told = [(sale.status, replayed) for sale, replayed in answers]
    assert told == [("sold", False)] * 3 + [("sold", True)] * 3
    assert web_shop.levels(product)[A] == (7, 0)


def test_two_stores_with_one_each_fill_an_order_for_two_only_if_it_may_split(web_shop):
    product, client = web_shop.product(1, 1), web_shop.client()
    assert client.place(Order("whole", {product: 2})).status == "out_of_stock"
    assert web_shop.levels(product)[:2] == [(1, 0), (1, 0)]
    result = client.place(Order("split", {product: 2}), split=True)
    assert (result.status, sorted(result.stores)) == ("confirmed", [A, B])
    assert web_shop.levels(product)[:2] == [(0, 0), (0, 0)]


def test_an_order_never_moves_from_the_store_that_the_customer_chose(web_shop):
    product = web_shop.product(0, 5)
    result = web_shop.client().place(Order("W1", {product: 1}), stores=[A], split=True)
    assert (result.status, result.visited) == ("out_of_stock", (A,))
    assert web_shop.levels(product)[B] == (5, 0)


def test_a_confirmation_after_expiry_and_a_counter_sale_is_expired(web_shop):
    product, client = web_shop.product(1), web_shop.client()
    client.place(Order("W1", {product: 1}), hold="1s")
    wait_for(lambda: web_shop.write(A, Sell({product: 1})).status == "sold", "the expiry")
    assert client.confirm("W1").status == "expired"
    assert [(each.kind, each.order, each.lines) for each in client.events()] == [
        ("expired", "W1", {product: 1})
    ]
    assert web_shop.levels(product)[A] == (0, 0)


def test_a_transfer_with_damaged_units_leaves_nothing_in_transit(web_shop):
    product = web_shop.product(10)

    def figures(store):
        (row,) = web_shop.chain.stock(store, [product])
        return row.on_hand, row.damaged, row.in_transit

    (transfer,) = web_shop.write(A, commands.SendTransfer(B, {product: 5})).transfers
    assert figures(A) == (5, 0, 5)
    web_shop.write(B, commands.ReceiveTransfer(transfer.id, {product: 3}, {product: 2}))
    assert figures(B) == (3, 2, 0)
    wait_for(lambda: figures(A) == (5, 0, 0), "the news to reach the sender")


def test_half_a_unit_in_a_stock_file_is_refused_by_its_row(open_shops):
    shops = open_shops({"X": 3, "Y": 0.5}, start=False)
    said = shops.run("tiendas", "local", A, status=2).stderr
    assert "stock0.json" in said and "row 2" in said and "0.5" in said
    assert "--skip-invalid" in said
    shops.write_stock(A, {"X": 4, "Y": 1})
    shops.start()
    assert (shops.level(A, "X"), shops.level(A, "Y")) == ((4, 0), (1, 0))
