"""Write-offs, dated and mistaken deliveries, called-back transfers, overrides and long files."""

import time

import pytest

from ecommerce import Order
from tests.operator.commands import Till
from tests.support import wait_for
from tiendas.model.errors import ReasonCode, Refused
from tiendas.operator import back_room, products, receipts, uploads
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import ReadTransfers, ReceiveTransfer, TransferList


def events(till, product):
    return [(each["event"], each["change"]) for each in till.lines("history", product)]


def test_a_write_off_takes_from_the_shelf_or_from_the_damaged(till, web_shop):
    product = web_shop.product(5)
    web_shop.client().place(Order("W1", {product: 3}), pickup="later")
    line = till.line("write-off", "--id", 0, f"{product}=3", "--ref", product)
    assert (line["lines"], line["short"]) == ({product: 3}, ["W1"])
    assert till.line("write-off", "--id", 0, f"{product}=3", "--ref", product)["replayed"]
    assert f"only this on hand: {product}=2" in till.refuses("write-off", "--id", 0, product, 3)
    till.says("return", "--id", 0, f"{product}=2", "--override", "--damaged", "--reason", "gift")
    till.says("write-off", "--id", 0, product, 1, "--damaged")
    assert till.stock(0, product, "on_hand", "damaged") == (2, 1)
    assert ("write_off", -3) in events(till, product)


def test_an_override_names_the_orders_that_it_leaves_short(till, web_shop):
    product = web_shop.product(2)
    web_shop.client().place(Order("W2", {product: 2}), pickup="later")
    sale = "sell", "--id", 0, product, 1, "--override", "--reason", "in hand", "--ref", product
    assert "now short, whose web shop is told: W2." in till.says(*sale)
    assert till.line(*sale)["short"] == ["W2"]


def test_a_return_with_no_receipt_needs_a_reason_and_a_known_product(till, web_shop):
    product = web_shop.product(1)
    wait_for(lambda: products.look_up(web_shop.chain, [product], 1), "store 1 to know the product")
    back = "return", "--id", 1, "--override"
    assert "needs a reason" in till.rejects(*back, f"{product}=1")
    assert "has no product TYPO" in till.refuses(*back, "TYPO=1", "--reason", "gift")
    till.says(*back, product, 2, "--reason", "gift")
    assert web_shop.on_hand(product)[:2] == [1, 2]
    assert till.lines("history", product, "--id", 1)[0]["detail"] == "no receipt"


def test_a_receipt_is_found_in_any_case_with_what_can_still_come_back(till, web_shop, monkeypatch):
    product, chain = web_shop.product(9), web_shop.chain
    till.says("sell", "--id", 0, product, 3, "--ref", f"ticket-{product.lower()}")
    web_shop.client().place(Order(f"Web-{product}", {product: 2}))
    monkeypatch.delattr(type(chain), "ledger")  # a return reads no ledger through
    till.says("return", "--id", 1, f"TICKET-{product}", f"{product}=1")
    till.says("return", "--id", 1, f"web-{product}", f"{product}=1")
    (ticket,), silent = receipts.look_up(chain, f"Ticket-{product}")
    assert (ticket.sold, ticket.returnable, silent) == ({product: 3}, {product: 2}, [])
    assert receipts.recent_sales(chain, 0, 1) == [ticket]
    (order,), _ = receipts.look_up(chain, f"WEB-{product}")
    assert (order.sale, order.returnable) == (f"Web-{product}", {product: 1})


def test_a_delivery_dated_before_a_count_is_not_added_to_it(till, web_shop):
    counted, other, late = web_shop.product(), web_shop.product(), web_shop.product()
    till.says("count", "--id", 0, f"{counted}=12", "--at", "now")
    line = till.line("receive", "--id", 0, f"{counted}=12", f"{other}=4", f"{late}=6", "--at", "1h")
    assert line["superseded"] == [counted]
    till.says("count", "--id", 0, f"{late}=6", "--at", "30m")
    assert [till.stock(0, each) for each in (counted, other, late)] == [12, 4, 6]
    assert events(till, counted) == [("count", 12), ("delivery", 0)]


def test_each_line_of_a_count_has_its_own_time(till, web_shop):
    first, second = web_shop.product(11), web_shop.product(11)
    times = {first: time.time() + 0.1}
    time.sleep(0.2)
    till.says("sell", "--id", 0, f"{first}=2", f"{second}=2")
    time.sleep(0.1)
    times[second] = time.time()
    back_room.count(web_shop.chain, 0, {first: 11, second: 9}, stamp(), taken_at=times)
    assert [till.stock(0, each) for each in times] == [9, 9]


@pytest.mark.parametrize("command", [["receive"], ["count", "--at", "now"]])
def test_a_barcode_in_a_quantity_is_refused_until_it_is_confirmed(open_shops, command):
    till = Till(open_shops({"A": 0, "B": 5_000}))
    till.says(*command, "--id", 0, "B=400000")
    assert "--yes" in till.refuses(*command, "--id", 0, "A=036000291452")
    assert till.stock(0, "A") == 0
    till.says(*command, "--id", 0, "A=036000291452", "--yes")
    assert till.stock(0, "A") == 36000291452


def test_a_file_that_was_renamed_or_gained_a_row_is_not_booked_twice(till, web_shop):
    a, b, c = (web_shop.product() for _ in range(3))

    def receive(name, *rows):
        lines = ["product,quantity", *[f"{key},{units}" for key, units in rows]]
        return "receive", "--id", 2, web_shop.file(name, "\n".join(lines))

    till.says(*receive("monday.csv", (a, 5), (b, 6)))
    renamed = receive("monday (1).csv", (b, 6), (a, 5))
    assert "2 of these 2 rows" in till.refuses(*renamed)
    assert "--again" in till.refuses(*receive("monday.csv", (a, 5), (b, 6), (c, 1)))
    assert [till.stock(2, each) for each in (a, b, c)] == [5, 6, 0]
    till.says(*renamed, "--again")
    till.says(*receive("tuesday.csv", (a, 5), (b, 1), (c, 1)))
    assert [till.stock(2, each) for each in (a, b, c)] == [15, 13, 1]


def test_a_transfer_that_is_called_back_stands_at_one_store(till, web_shop):
    product = web_shop.product(10)
    send = "transfer", "send", "--id", 0, "--to", 1, f"{product}=5"
    unsent, racing = (till.line(*send)["transfer"] for _ in range(2))
    assert till.line("transfer", "cancel", "--id", 0, unsent)["returned"] == {product: 5}
    assert "called back" in till.refuses("transfer", "receive", "--id", 1, unsent)
    assert "called back" in till.refuses("transfer", "cancel", unsent)
    wait_for(lambda: web_shop.chain.read(1, ReadTransfers(racing), TransferList).transfers)
    web_shop.cut(1)
    web_shop.write(1, ReceiveTransfer(racing, {product: 3}))
    assert till.line("transfer", "cancel", racing)["returned"] == {product: 2}
    assert web_shop.on_hand(product)[:2] == [7, 3]
    assert events(till, product).count(("transfer_cancelled", 2)) == 1


def test_a_call_back_waits_for_a_receiver_that_is_down(till, web_shop):
    product = web_shop.product(5)
    web_shop.shops.stop(3)
    sent = till.line("transfer", "send", "--id", 0, "--to", 3, f"{product}=5")["transfer"]
    assert till.line("transfer", "cancel", sent)["status"] == "called_back"
    assert till.stock(0, product) == 0
    web_shop.shops.start()
    wait_for(lambda: till.stock(0, product) == 5, "the goods to be back")


def test_a_long_file_goes_in_parts_and_is_booked_once_and_whole(till, web_shop, monkeypatch):
    monkeypatch.setattr(uploads, "PART_LINES", 2)
    chain, lines, by = web_shop.chain, {web_shop.product(): 4 for _ in range(5)}, stamp()
    with pytest.raises(Refused) as refusal:
        back_room.receive(chain, 0, lines | {"LAST": 8412345678905 // 10}, by)
    assert refusal.value.code is ReasonCode.UNUSUAL_QUANTITY
    assert not list(chain.stock(0, list(lines)))
    first, again = (back_room.receive(chain, 0, lines, by) for _ in range(2))
    assert first.levels == again.levels == dict.fromkeys(lines, (0, 4))
    assert (first.replayed, again.replayed) == (False, True)
    with pytest.raises(Refused, match="when the count was taken"):
        back_room.count(chain, 0, lines, stamp())
    time.sleep(0.1)
    counted_at, last = time.time(), list(lines)[-1]
    time.sleep(0.2)
    till.says("sell", "--id", 0, last, 1)
    back_room.count(chain, 0, dict.fromkeys(lines, 3), stamp(), taken_at=counted_at)
    assert [row.on_hand for row in chain.stock(0, list(lines))] == [3, 3, 3, 3, 2]
