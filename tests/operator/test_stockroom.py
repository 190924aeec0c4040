"""Deliveries, counts and exports, through the commands."""

import time
from unittest.mock import patch

import pytest

from ecommerce import Order
from tests.support import wait_for
from tiendas.operator import back_room
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.stock.ledger import MAX_ENTRY_LINES
from tiendas.stock.reads import PAGE_PRODUCTS


def positions(web_shop):
    return [each.position for each in web_shop.chain.statuses().values()]


def test_one_file_delivers_to_many_stores_once(web_shop, till):
    product = web_shop.product(1)
    rows = f"Albarán 7\n\nTienda;Artículo;Bultos\nCentro;{product};2\n1;{product};3,0\n"
    file = web_shop.file(f"{product}.csv", rows)
    delivery = "receive", file, "--map", "quantity=Bultos"
    web_shop.cut(1)
    before = positions(web_shop)
    changes = till.lines(*delivery, "--dry-run")[:2]
    assert [(each["store"], each["before"], each["after"]) for each in changes] == [
        *[(0, 1, 3), (1, 0, 3)]
    ]
    assert positions(web_shop) == before
    assert [each["replayed"] for each in till.lines(*delivery)] == [False, False]
    assert "Already received" in till.says(*delivery, "--dry-run")
    file.write_text(rows.replace("3,0", "4"), "utf-8")
    assert [each["replayed"] for each in till.lines(*delivery)] == [True, False]
    till.says(*delivery, "--again", "--id", 0)
    assert web_shop.on_hand(product) == [5, 7, 0, 0]


def test_a_delivery_that_is_sorted_or_has_a_name_corrected_is_the_same_delivery(web_shop, till):
    one, other = web_shop.product(), web_shop.product()
    for rows in (f"{one},1,Mte\n{other},2,", f"{other},2,\n{one},1,Mate"):
        till.says("receive", "--id", 0, web_shop.file(f"{one}.csv", f"sku,qty,name\n{rows}"))
    assert (till.stock(0, one), till.stock(0, other)) == (1, 2)


def test_a_count_file_with_another_safety_stock_is_applied(web_shop, till):
    product = web_shop.product(5)
    for safety in (1, 2):
        file = web_shop.file("count.csv", f"sku,qty,safety\n{product},5,{safety}")
        till.says("count", "--id", 0, file, "--at", "now")
    assert till.stock(0, product, "safety") == 2


def test_a_mended_file_does_not_deliver_its_good_rows_twice(web_shop, till):
    one, other = web_shop.product(), web_shop.product()
    file = web_shop.file(f"{one}.csv", f"sku,qty\n{one},1\n{other},1.200")
    till.says("receive", "--id", 0, file, "--skip-invalid")
    file.write_text(f"sku,qty\n{one},1\n{other},1200")
    said = till.refuses("receive", "--id", 0, file)
    assert "a file of their own" in said and "run this again" not in said
    assert (till.stock(0, one), till.stock(0, other)) == (1, 0)


@pytest.mark.parametrize("command", [["receive"], ["count", "--at", "now"]])
@pytest.mark.parametrize("place", [0, MAX_ENTRY_LINES, 12_000])
def test_a_bad_row_anywhere_changes_no_store(web_shop, till, command, place):
    rows = [f"{number % 2},BULK{number},1" for number in range(12_000)]
    rows.insert(place, "1,BAD,1.200")
    before = positions(web_shop)
    said = till.rejects(*command, web_shop.file("big.csv", "\n".join(["store,sku,qty", *rows])))
    assert f"row {place + 2}" in said and "1.200" in said
    assert positions(web_shop) == before


def test_a_count_keeps_what_moved_since_it_was_taken(web_shop):
    product, chain, client = web_shop.product(12), web_shop.chain, web_shop.client()
    web_shop.write(0, commands.Sell({product: 1}))
    taken_at = time.time()
    time.sleep(1)  # a count's time is as exact as one way to the store
    web_shop.write(0, commands.Sell({product: 2}))
    client.place(Order("W1", {product: 1}))
    web_shop.write(0, commands.Receive({product: 10}))
    for dry_run in (True, False):
        done = back_room.count(chain, 0, {product: 9}, stamp(), taken_at=taken_at, dry_run=dry_run)
        assert done.levels == {product: (18, 16)}
    earlier = back_room.count(chain, 0, {product: 1}, stamp(), taken_at=taken_at - 60)
    assert (earlier.superseded, web_shop.on_hand(product)[0]) == ([product], 16)


def test_a_sale_while_a_count_is_on_its_way_still_applies(web_shop):
    product = web_shop.product(12)
    with web_shop.shops.operator() as chain:

        def late(*arguments, write=chain.write):
            web_shop.write(0, commands.Sell({product: 2}))
            time.sleep(0.1)
            return write(*arguments)

        with patch.object(chain, "write", late):
            back_room.count(chain, 0, {product: 10}, stamp(), taken_at=time.time())
    assert web_shop.on_hand(product)[0] == 8


def test_a_count_with_no_time_is_refused_after_a_movement_unless_it_is_a_repeat(web_shop, till):
    product = web_shop.product()
    count = "count", "--id", 0, product, 10
    till.says(*count, "--ref", product)
    till.says("sell", "--id", 0, product, 2)
    assert till.line(*count, "--ref", product)["replayed"]
    for options in ([], ["--dry-run"]):
        assert f"a sale changed {product} by -2" in till.refuses(*count, *options)
    assert till.stock(0, product) == 8


def test_a_low_count_flags_the_newest_reservations_until_more_arrives(web_shop, till):
    product, client = web_shop.product(6), web_shop.client()
    for order in ("old", "middle", "new"):
        client.place(Order(order, {product: 2}), pickup="later")
    web_shop.cut(0)
    assert till.line("count", "--id", 0, product, 3, "--at", "now")["short"] == ["new", "middle"]
    assert till.stock(0, product, "on_hand", "reserved", "available") == (3, 6, 0)
    web_shop.restore()
    told = wait_for(lambda: {each.order: each.lines for each in client.events()}, "the news")
    assert told == {"new": {product: 2}, "middle": {product: 1}}
    till.says("receive", "--id", 0, product, 1)
    assert [client.status(order).short for order in ("middle", "new")] == [None, {product: 2}]


def test_a_long_file_is_tried_counted_and_searched_in_pages(web_shop, till):
    stem, size = web_shop.product(), MAX_ENTRY_LINES + PAGE_PRODUCTS
    file = web_shop.file("long.json", {f"{stem}-{number}": 2 for number in range(size)})
    assert till.lines("count", "--id", 2, file, "--dry-run")[-1]["changed"] == size
    assert till.line("count", "--id", 2, file)["changed"] == size
    found = [row["product"] for row in till.lines("stock", "--id", 2, "--search", f"{stem}-")]
    assert found == [f"{stem}-{number}" for number in range(size)]


def test_a_shop_export_reads_by_location(web_shop, till):
    product = web_shop.product()
    rows = [
        "Handle,Title,SKU,Location,Available (not editable),On hand (current),On hand (new)",
        f"mate,Mate,{product},Centro,10,12,",
        f"mate,Mate,{product},Norte,3,3,",
        f"mate,Mate,{product},Sur,not stocked,not stocked,",
    ]
    till.says("count", web_shop.file("inventory.csv", "\n".join(rows)))
    assert web_shop.on_hand(product) == [10, 3, 0, 0]


def test_exports_import_again_unchanged(open_shops, tmp_path, till):
    awkward = {"0042": 1, "42": 2, "=1+1": 3, "-x": 4, "Té; 'a'": 1200, "1e5": 0, "Total": 7}
    endings = "csv", "tsv", "json", "jsonl", "xlsx"
    till.shops = shops = open_shops(awkward)
    till.says("product", "--id", 0, "42", "--name", '@SUM(1), "b"', "--safety", 1)
    before = till.lines("stock")
    for ending in endings:
        assert till.line("export", tmp_path / f"stock.{ending}")["rows"] == len(awkward)
        assert till.line("count", tmp_path / f"stock.{ending}")["changed"] == 0
        assert till.lines("stock") == before
    assert "\n0,'=1+1," in (tmp_path / "stock.csv").read_text("utf-8-sig")
    shops.stop(0)
    (shops.folder / "stock0.json").unlink()
    (tmp_path / "stock.xlsx").rename(shops.folder / "stock0.xlsx")
    till.says("reset", "--yes")
    shops.start()
    assert sorted(till.lines("stock"), key=str) == sorted(before, key=str)


def test_the_ledger_and_what_is_open_are_exported(web_shop, till, tmp_path):
    product = web_shop.product(0, 9)
    web_shop.client().place(Order("W1", {product: 2}), pickup="later")
    till.says("transfer", "send", "--id", 1, "--to", 0, product, 3, "--reason", "=restock")

    def exported(report):
        till.says("export", tmp_path / "it.csv", "--report", report, "--id", 1)
        return [
            row for row in (tmp_path / "it.csv").read_text().split("\n") if f",{product}," in row
        ]

    delivery, reserved, sent = exported("ledger")
    assert f"delivery,{product},9,9," in delivery and f"reserved,{product},2,0,0,W1" in reserved
    assert f"transfer_sent,{product},3,-3" in sent and ",'=restock," in sent
    assert f",{product},2,reserved," in exported("reservations")[0]
    assert exported("transfers")[0].endswith(f",1,0,{product},3,0,0,3")


def test_one_opening_file_serves_many_stores_only_if_it_names_them(open_shops):
    shops = open_shops({}, {}, start=False)
    for path in shops.folder.glob("stock*"):
        path.unlink()
    shops.file("stock.csv", "sku,qty\nA,5")
    assert "no store column" in shops.run("tiendas", "local", 0, status=2).stderr
    shops.file("stock.csv", "store,sku,qty\nNorte,A,5")
    shops.start()
    assert [shops.level(store, "A") for store in (0, 1)] == [(0, 0), (5, 0)]
