"""The catalogue through the commands and the clients, on running stores."""

import pytest

from ecommerce import Order
from tests.formats.test_v1 import with_data
from tests.operator.commands import Till, tiendas
from tests.support import wait_for
from tiendas.model.cards import CardKind
from tiendas.model.products import ProductEdit
from tiendas.operator import back_room, products
from tiendas.operator.admin import doctor
from tiendas.operator.side_doors import stamp
from tiendas.operator.uploads import PART_LINES
from tiendas.protocol.cards import EditCards
from tiendas.tables.stock import StockTable


def ids(rows):
    return [row["product"] for row in rows]


def test_a_upc_barcode_sells_in_its_ean_form_even_at_a_cut_store(web_shop, till):
    product = web_shop.product(0, 0, 5)
    web_shop.cut(2)
    till.says("product", product, "--barcode", "036000291452")
    sale = "sell", "--id", 2, "0036000291452", 1, "--ref", f"scan {product}"
    assert till.line(*sale)["status"] == "sold"
    assert till.line(*sale)["replayed"]
    assert till.stock(2, "036000291452") == till.stock(2, product) == 4
    assert "already names" in till.refuses("product", "other", "--barcode", "0036000291452")
    assert "no product OTHER" in till.refuses("product", "other")


def test_a_discontinued_product_is_still_collected_and_is_never_low(web_shop, till):
    product, client = web_shop.product(2), web_shop.client()
    client.place(Order("W1", {product: 1}), pickup="later")
    till.says("sell", "--id", 0, product, 1)
    assert product in ids(till.lines("report", "reorder"))
    till.says("product", product, "--discontinue")
    assert product not in ids(till.lines("report", "reorder"))
    assert not next(web_shop.chain.stock(0, [product])).is_restocked
    till.says("receive", "--id", 0, product, 5)
    result = client.place(Order("W2", {product: 1}))
    assert (result.status, result.reason_code) == ("out_of_stock", "discontinued")
    assert client.availability([product]).stores[0] == {product: 0}
    assert till.line("pickup", "--id", 0, "W1", "--channel", client.core.channel)["handed"]
    till.says("product", product, "--reinstate")
    assert client.place(Order("W3", {product: 1})).status == "confirmed"


def test_a_renamed_product_is_shown_under_its_new_id_and_answers_to_both(web_shop, till):
    old, client = web_shop.product(9), web_shop.client()
    new, code = f"{old}-NEW", f"{old}-CODE"
    client.place(Order("W1", {old: 1}), pickup="later")
    *_, page = client.stock_pages()
    till.says("product", old, "--rename", new, "--barcode", code)

    def feed():
        return {(it.product, it.former_ids) for it in client.stock(page.cursor) if it.store == 0}

    wait_for(lambda: (new, (old,)) in feed(), "the new id in the feed")
    for max_age in (0, 5):
        for name in (old, new, code):
            assert client.availability([name], max_age=max_age).stores[0] == {name: 8}
    assert {new: 1} in [row["remaining"] for row in till.lines("picklist", "--id", 0)]
    assert till.lines("receive", "--id", 0, code, 1, "--dry-run")[0]["product"] == new
    till.says("count", "--id", 0, f"{old}=2", f"{new}=3", f"{code}=2", "--at", "now")
    sent = till.line("transfer", "send", "--id", 0, "--to", 1, f"{code}=2")
    assert sent["sent"] == {new: 2}
    till.says("transfer", "receive", "--id", 1, sent["transfer"], f"{old}=2")
    ref = till.line("sell", "--id", 1, new, 2)["ref"]
    assert till.line("return", "--id", 1, ref, f"{code}=1")["lines"] == {new: 1}
    assert [(row["product"], row["on_hand"]) for row in till.lines("stock", old)] == [
        (new, 5),
        (new, 1),
    ]
    assert set(ids(till.lines("history", code))) == {new}
    assert new in ids(till.lines("report", "sales"))
    client.cancel("W1")


def test_cheese_sells_by_the_gram_and_other_products_keep_the_limit(web_shop, till):
    cheese, other = web_shop.product(9_000), web_shop.product(9_000)
    assert till.line("product", cheese, "--unit", "g", "--max-quantity", 2_000)["unit"] == "g"
    till.says("sell", "--id", 0, cheese, 350)
    assert "2000" in till.rejects("sell", "--id", 0, cheese, 2_001)
    assert "256" in till.rejects("sell", "--id", 0, other, 350)
    client = web_shop.client()
    orders = [Order("W1", {cheese: 350}), Order("W2", {other: 350})]
    told = {each.order: each.status for each in client.place_many(orders)}
    assert told == {"W1": "confirmed", "W2": "rejected"}
    file = web_shop.orders(("W3", cheese, 350), ("W3", cheese, 350))
    assert web_shop.ecommerce(file, "--pickup", "now").line["status"] == "confirmed"
    bad = web_shop.orders(("W4", cheese, 350), ("W5", other, 350), name="bad.csv")
    assert "row 3" in web_shop.ecommerce(bad, status=2).stderr
    assert till.stock(0, cheese) == 9_000 - 4 * 350


def test_a_shop_export_brings_variants_barcodes_and_untracked_products(web_shop, till):
    hat, client = web_shop.product(), web_shop.client()
    rows = [
        'ID,Type,SKU,"GTIN, UPC, EAN, or ISBN",Name,In stock?,Stock,Parent',
        f"1,variable,{hat},,Hat,1,12,",
        f"2,variation,{hat}-S,8412345678905,Hat S,1,parent,{hat}",
        f"3,simple,{hat}-GIFT,,Gift card,1,,",
    ]
    file = web_shop.file("export.csv", "\n".join(rows))
    assert till.line("receive", "--id", 0, file)["new"] == [hat]
    small, gift = f"{hat}-S", f"{hat}-GIFT"
    assert client.place(Order("W1", {"8412345678905": 2, gift: 1}), pickup="later").stores == (0,)
    assert {small: 2, gift: 1} in [row["remaining"] for row in till.lines("picklist", "--id", 0)]

    def levels():
        return {it.product: it.available for it in client.stock() if it.store == 0}

    wait_for(lambda: [levels().get(it) for it in (hat, small, gift)] == [10, 10, 256], "the feed")
    till.says("pickup", "--id", 0, "W1", "--channel", client.core.channel)
    till.says("sell", "--id", 0, f"{small}=1", f"{gift}=1")
    wait_for(lambda: levels()[small] == 9, "the variant to follow its parent")
    sold = {row["product"]: (row["counter"], row["web"]) for row in till.lines("report", "sales")}
    assert (sold[small], sold[gift], hat in sold) == ((1, 2), (1, 1), False)
    last = till.lines("history", hat)[-1]
    assert (last["product"], last["change"], last["on_hand"]) == (small, -1, 9)
    assert till.line("receive", "--id", 1, hat, 1)["new"] == []


def test_a_loaded_export_is_found_by_the_command_and_the_client_alike(web_shop, till):
    stem = web_shop.product()
    rows = [
        "sku,name,barcode",
        f"{stem}-10,Café de Ñuñoa molido,{stem}-777",
        f'{stem}-9,"CAFE\u0301 nunoa, en grano",',
        f"{stem}-1,Té de Ñuñoa,",
    ]
    file = web_shop.file("products.csv", "\n".join(rows))
    assert len(till.line("products", "--load", file)["new"]) == 3
    assert till.line("products", "--load", file)["new"] == []
    assert ids(till.lines("products", "ÑUÑOA", "café")) == [f"{stem}-9", f"{stem}-10"]
    assert ids(till.lines("products", f"{stem}-777")) == [f"{stem}-10"]
    assert till.lines("stock", f"{stem}-10") == []
    client = web_shop.client()
    found = client.search("nunoa", limit=1)
    assert ([each.name for each in found.listings], found.total) == (["Té de Ñuñoa"], 3)
    assert client.products([f"{stem}-777", "nothing"])[f"{stem}-777"].product == f"{stem}-10"


def test_an_override_of_an_unknown_name_says_so(web_shop, till):
    words = "sell", "--id", 0, "4006381333931", 1, "--override", "--reason", "in hand"
    assert "the chain has no product 4006381333931" in till.says(*words)
    assert till.lines("products", "4006381333931") == []


def test_doctor_names_a_barcode_that_two_products_were_given(web_shop, till, monkeypatch):
    monkeypatch.setattr(doctor, "PROBE_S", 0)
    first, second = web_shop.product(1), web_shop.product(1)
    code = f"{first}-TWICE"
    products.edit(web_shop.chain, ProductEdit(first, barcodes=(code,)), stamp())
    web_shop.write(0, EditCards(CardKind.ALIAS, {f"barcode\t{code}\t{second}": code.encode()}))

    def clashes():
        return [it.message for it in doctor.diagnose(web_shop.chain) if it.check == "clash"]

    (message,) = clashes()
    assert f"It names {first}, and not {second}" in message
    till.says("product", second, "--remove-barcode", code)
    assert clashes() == []


@pytest.mark.parametrize(
    "words",
    [
        ["--barcode", ""],
        ["--barcode", "9" * 101],
        ["--rename", " "],
        ["--name", "a\x1b[2J"],
        ["--unit", "g" * 21],
        ["--max-quantity", 10**13],
        ["--parent", "SELF"],
        ["--name", "Kept out", "--remove-barcode", "123"],
    ],
)
def test_a_bad_edit_changes_nothing(web_shop, till, words):
    product = web_shop.product(1)
    before = till.line("product", product)
    till.rejects("product", product, *[product if each == "SELF" else each for each in words])
    assert till.line("product", product) == before


def test_opening_stock_fills_the_catalogue_and_a_late_store_undoes_nothing(open_shops):
    shops = open_shops({}, {}, start=False)
    for store in (0, 1):
        (shops.folder / f"stock{store}.json").unlink()
        (shops.folder / f"stock{store}.csv").write_text("sku,qty,name,ean\nMug,2,Mug,8412345678905")
    till = Till(shops)
    shops.start([0])
    till.says("product", "8412345678905", "--name", "Big mug", "--remove-barcode", "8412345678905")
    shops.start([1])

    def at_the_late_store():
        row = till.line("product", "mug", "--id", 1)
        return row["product"], row["name"], row["barcodes"]

    wait_for(lambda: at_the_late_store() == ("Mug", "Big mug", []), "the edit to win")
    shops.stop(0, 1)
    assert ids(tiendas(shops, "products", "big", "--json").lines) == ["Mug"]


def test_a_long_delivery_renames_every_product(web_shop):
    stem, chain = web_shop.product(), web_shop.chain
    keys = [f"{stem}-{number}" for number in range(PART_LINES + 1)]
    for word, new in (("before", keys), ("after", [])):
        table = StockTable(dict.fromkeys(keys, 1), names=dict.fromkeys(keys, word))
        assert back_room.receive(chain, 3, table, stamp()).new == new
        assert products.search(chain, f"{stem}- {word}", 3, size=1).total == len(keys)
    assert products.search(chain, f"{stem}-", 3, start=2_000).listings[0].key == keys[2_000]


def test_the_names_of_format_1_reach_the_other_stores(open_shops):
    shops = with_data(open_shops({}, {}, start=False))
    shops.start()
    with shops.operator() as chain:
        wait_for(lambda: products.search(chain, "yerba", 1).total == 1, "store 0's name")
        assert [each.key for each in products.search(chain, "nandu", 0).listings] == ["ÑANDÚ"]


def test_a_dry_run_also_lists_the_new_products_that_get_no_stock(web_shop, till):
    rows = "1,variable,BERET,Beret,1,12,\n2,variation,Beret-S,Beret S,1,parent,BERET\n"
    file = web_shop.file("berets.csv", "ID,Type,SKU,Name,In stock?,Stock,Parent\n" + rows)
    ran = tiendas(web_shop.shops, "receive", "--id", 0, file, "--dry-run")
    assert "New to the chain: Beret-S." in ran.stdout + ran.stderr
    assert till.lines("products", "beret") == []
