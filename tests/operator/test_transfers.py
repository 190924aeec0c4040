"""Goods between stores, with either end out of reach."""

from tests.operator.commands import Till
from tests.support import wait_for
from tiendas.model.short_codes import transfer_id


def test_a_transfer_arrives_in_parts_and_the_rest_is_written_off(web_shop, till):
    product = web_shop.product(10)
    till.says("product", "--id", 0, product, "--name", "Mate")
    send = "transfer", "send", "--id", 0, "--to", 1, f"{product}=6", "--ref", product
    (name,) = {till.line(*send)["transfer"] for _ in range(2)}
    assert till.stock(0, product, "on_hand", "in_transit") == (4, 6)
    assert f"{product}=4" in till.refuses("transfer", "send", "--id", 0, "--to", 1, product, 5)
    assert "not a transfer to this store" in till.refuses("transfer", "receive", "--id", 2, name)
    receive = "transfer", "receive", "--id", 1, name.lower()
    assert f"{product}=6" in till.refuses(*receive, f"{product}=7")
    some = *receive, f"{product}=3", "--damaged", f"{product}=1", "--ref", name
    assert [till.line(*some)["in_transit"] for _ in range(2)] == [{product: 2}] * 2
    assert till.stock(1, product, "on_hand", "damaged", "name") == (3, 1, "Mate")
    wait_for(lambda: till.stock(0, product, "in_transit") == 2, "the sender to hear")
    assert name in till.says("transfer", "list")
    assert till.line("transfer", "close", "--id", 1, name)["lost"] == {product: 2}
    assert "received already" in till.refuses(*receive)
    wait_for(lambda: name not in till.says("transfer", "list"), "the sender to hear")
    story = till.lines("history", "--transfer", name, "--id", 1)
    assert [(each["event"], each["units"]) for each in story] == [
        *[("transfer_received", 4), ("transfer_lost", 2)]
    ]


def test_a_file_is_sent_and_received_with_both_ends_cut(web_shop, till):
    product = web_shop.product(10)
    web_shop.cut(0, 1)
    file = web_shop.file("box.csv", f"sku,qty\n{product},4\nnone,0")
    name = till.line("transfer", "send", "--id", 0, "--to", 1, file)["transfer"]
    assert till.line("transfer", "receive", "--id", 1, name)["status"] == "received"
    assert web_shop.on_hand(product)[:2] == [6, 4]
    web_shop.restore()
    wait_for(lambda: till.stock(0, product, "in_transit") == 0, "the sender to hear")
    assert web_shop.on_hand(product)[:2] == [6, 4]


def test_goods_that_beat_the_news_are_booked_and_a_surplus_fails_the_audit(open_shops, tmp_path):
    shops = open_shops({"A": 10}, {}, start=False)
    till = Till(shops)
    shops.start([0])
    name = till.line("transfer", "send", "--id", 0, "--to", 1, "A=4")["transfer"]
    shops.stop(0)
    far_away = shops.config.data.rename(tmp_path / "far away")
    shops.start([1])
    assert "barcode" in till.refuses("transfer", "receive", "--id", 1, name, "A=40063813")
    booked = till.line("transfer", "receive", "--id", 1, name, "A=5")
    assert (booked["status"], till.stock(1, "A")) == ("unannounced", 5)
    for path in far_away.glob("store0.*"):
        path.rename(shops.config.data / path.name)
    shops.start([0])
    wait_for(lambda: not till.lines("transfer", "list"), "the two to compare")
    (fault,) = till.line("audit", status=1)["faults"]
    assert f"transfer {name}: store 1 booked A=1 more than store 0 sent" in fault
    till.says("count", "--id", 1, "A=4", "--at", "now")
    till.audits_clean()


def test_a_slip_that_its_sender_never_wrote_needs_confirming(open_shops):
    shops = open_shops({"A": 10}, {})
    till, name = Till(shops), transfer_id(0, 1, "another chain")
    receive = "transfer", "receive", "--id", 1, name, "A=5"
    assert "has sent no transfer" in till.refuses(*receive)
    assert "has sent no transfer" in till.refuses("transfer", "close", "--id", 1, name)
    assert (till.stock(0, "A", "for_web"), till.stock(1, "A")) == (10, 0)
    assert till.line(*receive, "--yes")["received"] == {"A": 5}
