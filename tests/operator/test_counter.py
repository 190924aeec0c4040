"""Sales, click and collect, and returns, through the commands."""

import pytest

from ecommerce import Order
from tests.support import wait_for
from tiendas.protocol.commands import Pickup, ReadReservations
from tiendas.stock.reads import PAGE_RESERVATIONS


def test_a_basket_is_sold_whole_or_not_at_all(web_shop, till):
    one, other = web_shop.product(5), web_shop.product(1)
    short = till.line("sell", "--id", 0, f"{one}=2", f"{other}=2")
    assert (short["status"], short["available"]) == ("insufficient_stock", {other: 1})
    assert till.line("sell", "--id", 0, f"{one}=1", "never-stocked=1")["status"] == "no_product"
    sold = till.line("sell", "--id", 0, f"{one}=2", f"{other}=1", f" {one.lower()} =1")
    assert (sold["status"], sold["lines"]) == ("sold", {one: 3, other: 1})
    assert (till.stock(0, one), till.stock(0, other)) == (2, 0)


def test_a_ref_sells_once_and_only_for_the_same_basket(web_shop, till):
    product = web_shop.product(5)
    sale = "sell", "--id", 0, "--ref", f"till {product}", product
    assert "replayed" not in till.line(*sale, 2)
    assert "nothing changed now" in till.says(*sale, 2)
    assert "used for something else" in till.refuses(*sale, 1)
    assert till.stock(0, product) == 3


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["sell", "--id", 0, "A", 0], "from 1 up"),
        (["sell", "--id", 0, "A", 257], "limit of 256"),
        (["sell", "--id", 0, "A", "0.5"], "0.5"),
        (["sell", "--id", 0, "A", "1.200"], "1.200"),
        (["sell", "--id", 0, "A"], "PRODUCT=QTY"),
        (["sell", "--id", 0, "=1"], "blank"),
        (["sell", "--id", 0, "A\x1b[2J", 1], "control character"),
        (["sell", "--id", 9, "A", 1], "no store 9"),
        (["sell", "--id", 0, "A", 1, "--ref", " "], "ref is blank"),
        (["sell", "--id", 0, "A", 1, "--override"], "needs a reason"),
        (["pickup", "--id", 0, "W1", "--only", "A"], "PRODUCT=QTY"),
        (["putback", "--id", 0, "W1", "--all"], "not both"),
        (["return", "--id", 9, "W1"], "no store 9"),
        (["receive", "A=1"], "--id"),
        (["receive", "--id", 0, "A=-1"], "negative"),
        (["receive", "--id", 0, "missing.csv"], "missing.csv"),
        (["count", "--id", 0, "A=1", "--at", "tuesday"], "--at"),
        (["count", "--id", 0, "A=1", "--at", "40d"], "31 days"),
        (["product", "A", "--safety", 1], "--id"),
        (["product", "--id", 0, "A", "--safety", 10**13], "over the limit"),
        (["transfer", "send", "--id", 0, "--to", 0, "A=1"], "another store"),
        (["transfer", "send", "--id", 0, "--to", 1], "what goes"),
        (["history"], "name one thing"),
        (["stock", "--id", 9], "no store 9"),
        (["export", "stock.pdf"], "ending"),
    ],
)
def test_bad_input_is_named(till, words, said):
    assert said in till.rejects(*words)


def test_an_override_is_recorded_and_flags_the_order_that_it_robs(web_shop, till):
    product, client = web_shop.product(1), web_shop.client()
    client.place(Order("W1", {product: 1}), pickup="later")
    by = "--override", "--reason", "in her hand", "--author", "till 2"
    assert till.line("sell", "--id", 0, product, 2, *by)["status"] == "sold"
    assert till.stock(0, product, "on_hand", "available") == (0, 0)
    found, sale, short = till.lines("history", product)[-3:]
    assert [(each["event"], each["change"]) for each in (found, sale, short)] == [
        *[("found", 1), ("sale", -2), ("short", 0)]
    ]
    assert (sale["author"], sale["reason"]) == ("till 2", "override: in her hand")
    assert "is short of" in till.refuses("pickup", "--id", 0, "W1", "--channel", web_shop.channel)
    till.says("receive", "--id", 0, product, 1)
    till.says("pickup", "--id", 0, "W1", "--channel", web_shop.channel)


def test_safety_stock_is_for_the_counter_only(web_shop, till):
    product, client = web_shop.product(3), web_shop.client()
    row = till.line("product", "--id", 0, product, "--safety", 2, "--name", f"[red]Té {product}")
    assert (row["safety"], row["name"]) == (2, f"[red]Té {product}")
    assert f"[red]Té {product}" in till.says("stock", "--search", f"té {product}")
    assert client.place(Order("two", {product: 2})).status == "out_of_stock"
    assert client.place(Order("one", {product: 1})).status == "confirmed"
    assert till.line("sell", "--id", 0, product, 2)["status"] == "sold"


def test_click_and_collect_at_a_cut_store(web_shop, till):
    product, client = web_shop.product(0, 5), web_shop.client()
    code = client.place(Order("W1", {product: 3}), pickup="later").code
    web_shop.cut(1)
    assert [each["state"] for each in till.lines("status", status=1)] == ["up", "cut", "up", "up"]

    def listed(*options):
        return code in [each["code"] for each in till.lines("picklist", "--id", 1, *options)]

    assert listed() and code in till.says("picklist", "--id", 1)
    assert till.line("ready", "--id", 1, code)["ready"]
    assert not listed() and listed("--all")
    assert "no order" in till.refuses("pickup", "--id", 0, code)
    assert "only this waiting" in till.refuses("pickup", "--id", 1, code, "--only", f"{product}=4")
    some = "pickup", "--id", 1, code.lower(), "--only", f"{product}=1", "--ref", code
    assert [till.line(*some)["remaining"] for _ in range(2)] == [{product: 2}] * 2
    assert till.stock(1, product, "on_hand", "reserved", "available") == (4, 2, 2)
    assert till.line("pickup", "--id", 1, code)["status"] == "confirmed"
    assert "no order" in till.refuses("pickup", "--id", 1, code)
    web_shop.restore()
    wait_for(lambda: client.status("W1").status == "confirmed", "the web shop to hear")
    story = till.lines("history", "--order", "W1", "--channel", web_shop.channel)
    assert [(each["event"], each["units"]) for each in story] == [
        *[("reserved", 3), ("ready", 3), ("handed_over", 1), ("handed_over", 2)]
    ]


def test_no_shows_and_picked_cancellations_are_listed_until_they_are_put_back(web_shop, till):
    product, client = web_shop.product(9), web_shop.client()
    mine = "--id", 0, "--channel", web_shop.channel
    client.hold(Order("abandoned", {product: 1}), hold="100ms")
    client.place(Order("no-show", {product: 2}), hold="200ms", pickup="later")
    for order in ("picked", "unpicked"):
        client.place(Order(order, {product: 1}), pickup="later")
    till.says("ready", *mine, "picked")
    wait_for(lambda: till.stock(0, product, "reserved") == 2, "the expiries")
    assert [client.cancel(order).status for order in ("picked", "unpicked")] == ["cancelled"] * 2
    assert [each["order"] for each in till.lines("putback", *mine)] == ["no-show", "picked"]
    assert till.line("putback", *mine, "no-show")["remaining"] == {product: 2}
    assert "not on the put-back list" in till.refuses("putback", *mine, "no-show")
    assert "1 order" in till.says("putback", *mine, "--all")
    assert "Nothing to put back" in till.says("putback", *mine)
    assert till.stock(0, product, "available") == 9


def test_a_long_pick_list_skips_nothing_while_orders_are_collected(web_shop):
    size = PAGE_RESERVATIONS // 2
    product, client = web_shop.product(0, 0, 0, 4 * size), web_shop.client()
    for batch in "ABCD":
        orders = [Order(f"{batch}{number}", {product: 1}) for number in range(size)]
        list(client.place_many(orders, pickup="later", stores=[3]))
    listing = web_shop.chain.reservations(3, ReadReservations("to_pick"))
    seen = [next(listing)]
    web_shop.write(3, Pickup("A0", web_shop.channel))
    mine = [each.order for each in (*seen, *listing) if each.channel == web_shop.channel]
    assert len(mine) == len(set(mine)) == 4 * size


def test_a_sale_comes_back_at_any_store_and_only_once(web_shop, till):
    product = web_shop.product(5)
    ref = till.line("sell", "--id", 0, product, 3)["ref"]
    web_shop.cut(0, 1)
    first = "return", "--id", 1, ref, f"{product}=1", "--ref", f"back {ref}"
    assert [till.line(*first)["replayed"] for _ in range(2)] == [False, True]
    assert f"{product}=2" in till.refuses("return", "--id", 2, ref, f"{product}=3")
    assert till.line("return", "--id", 0, ref, "--damaged")["lines"] == {product: 2}
    assert "returned already" in till.refuses("return", "--id", 2, ref)
    web_shop.restore()
    wait_for(lambda: not web_shop.chain.statuses()[0].undelivered_notes, "the store's own note")
    assert [till.stock(store, product, "on_hand", "damaged") for store in (0, 1)] == [
        *[(2, 2), (1, 0)]
    ]
    events = [each["event"] for each in till.lines("history", "--sale", ref)]
    assert events == ["sale", "return_accepted", "return_accepted"]
    assert "nothing was handed over" in till.refuses("return", "--id", 0, "no such sale")


def test_a_split_order_comes_back_across_its_parts(web_shop, till):
    product, client = web_shop.product(2, 2), web_shop.client()
    order = f"split {product}"
    assert client.place(Order(order, {product: 4}), split=True).status == "confirmed"
    three = "return", "--id", 2, order, f"{product}=3", "--ref", order + " back"
    assert [sorted(till.line(*three)["sold_at"]) for _ in range(2)] == [[0, 1]] * 2
    assert f"{product}=1" in till.refuses("return", "--id", 2, order, f"{product}=2")
    assert web_shop.on_hand(product) == [0, 0, 3, 0]


def test_one_order_of_a_batch_has_its_own_history_and_return(web_shop, till):
    product, other, client = web_shop.product(9), web_shop.product(9), web_shop.client()
    orders = [Order(f"{product}-{n}", {(other, product)[n % 2]: n}) for n in (1, 2, 3)]
    list(client.place_many(orders, stores=[0]))
    assert till.line("return", "--id", 0, f"{product}-3")["lines"] == {product: 3}
    story = till.lines("history", "--order", f"{product}-3")
    assert [(each["event"], each["units"]) for each in story] == [
        *[("confirmed", 3), ("return_accepted", 3)]
    ]
    assert [each["on_hand"] for each in till.lines("history", product)] == [9, 8, 5, 5, 8]
