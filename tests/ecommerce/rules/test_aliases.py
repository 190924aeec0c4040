"""Web orders and sales by other names, on the simulator's processes."""

import pytest

from ecommerce.model import Terms
from tests.scene import Scene
from tiendas.model.products import ProductEdit
from tiendas.model.values import Status
from tiendas.protocol.commands import Count, MarkPutBack, MarkReady, Pickup, Receive, Return, Sell
from tiendas.protocol.products import EditProduct, ProductsEdited

LATER = {"wish": Status.RESERVED, "hold_s": 3600}
UPC, EAN = "036000291452", "0036000291452"


def edit(scene, product, at=0, **changes):
    outcome = scene.at_counter(at, EditProduct(ProductEdit(product, **changes)))
    assert isinstance(outcome, ProductsEdited), outcome
    scene.wait(0.1)


def hats(*stocks):
    scene = Scene(*stocks)
    edit(scene, "HAT", barcodes=(UPC,))
    edit(scene, "HAT-S", parent="HAT")
    edit(scene, "HAT-M", parent="HAT")
    edit(scene, "GIFT", untracked=True)
    return scene


def test_names_of_one_stock_add_up_within_an_order():
    scene = hats({"HAT": 3}, {})
    assert scene.place("W1", {"HAT-S": 2, "HAT-M": 1, EAN: 1}).status == "out_of_stock"
    assert scene.place("W2", {"HAT-S": 1, UPC: 1, "GIFT": 200}).status == "confirmed"
    assert scene.place("W3", {"GIFT": 1}, entry=1).stores == (1,)
    assert [store.room.books.on_hand for store in scene.stores] == [{"HAT": 1}, {}]


def test_a_split_shares_out_a_parents_stock_among_its_variants():
    scene = hats({"HAT": 3}, {"HAT": 2})
    result = scene.place("W1", {"HAT-S": 2, "HAT-M": 3, "GIFT": 1}, split=True)
    assert (result.status, scene.on_hand("HAT")) == ("confirmed", [0, 0])


def test_an_open_order_keeps_its_units_when_its_barcode_goes_to_another_product():
    scene = hats({"HAT": 3, "CAP": 3}, {})
    scene.place("W1", {UPC: 2}, **LATER)
    edit(scene, "HAT", remove_barcodes=(UPC,))
    edit(scene, "CAP", barcodes=(UPC,))
    assert scene.place("W1", {UPC: 2}, **LATER).replayed
    scene.at_counter(0, Pickup("W1", only={"HAT": 1}))
    scene.at_counter(0, Pickup("W1"))
    assert scene.stores[0].room.books.on_hand == {"HAT": 1, "CAP": 3}
    assert scene.events() == [("picked_up", 0, {UPC: 1})] * 2


def test_a_variant_can_be_amended_to_its_sibling_with_nothing_to_spare():
    scene = hats({"HAT": 1}, {})
    scene.place("W1", {"HAT-S": 1}, **LATER)
    assert scene.play(scene.shop.amend("W1", {"HAT-M": 1}, 5)).results[0].amended
    assert not scene.play(scene.shop.amend("W1", {"HAT-M": 1, UPC: 1}, 5)).results[0].amended
    scene.at_counter(0, Count({"HAT": 0}, 0))
    assert scene.events() == [("short", 0, {"HAT-M": 1})]


@pytest.mark.parametrize("name", ["HAT-M", UPC])
def test_a_short_order_stays_short_under_another_name_for_that_stock(name):
    scene = hats({"HAT": 2}, {})
    scene.place("W1", {"HAT-S": 2}, **LATER)
    scene.at_counter(0, Count({"HAT": 1}, 0))
    assert scene.play(scene.shop.amend("W1", {name: 2}, 5)).results[0].short == {name: 1}
    assert scene.at_counter(0, Pickup("W1")).code == "short"
    assert scene.on_hand("HAT") == [1, 0]


def test_an_amendment_may_name_a_discontinued_product_by_its_new_id():
    scene = hats({"HAT": 5}, {})
    scene.place("W1", {"HAT": 3}, **LATER)
    edit(scene, "HAT", rename="CAP", discontinued=True)
    assert not scene.play(scene.shop.amend("W1", {"CAP": 4}, 5)).results[0].amended
    assert scene.play(scene.shop.amend("W1", {"CAP": 2}, 5)).results[0].amended


def test_letter_case_counts_at_the_counter_only_where_it_tells_two_orders_apart():
    scene = Scene({"A": 5})
    for order in ("Web-1", "twin", "TWIN"):
        scene.place(order, {"A": 1}, **LATER)
    assert scene.at_counter(0, Pickup("Twin")).code == "not_waiting"
    for typed, order in (("web-1", "Web-1"), ("TWIN", "TWIN")):
        assert scene.at_counter(0, Pickup(typed)).reservations[0].order == order
    assert scene.at_counter(0, MarkReady("Twin")).reservations[0].order == "twin"
    scene.play(scene.shop.wish(["twin"], Status.CANCELLED, 0, 2))
    assert scene.at_counter(0, MarkPutBack("Twin")).reservations[0].order == "twin"


def test_a_variant_comes_back_to_its_parent_once():
    scene = hats({"HAT": 3}, {})
    scene.play(scene.stores[0].ask(Sell({"HAT-S": 1, "GIFT": 1}), "sale"))
    assert scene.at_counter(0, Return("sale", {"HAT-M": 1}, False, 1)).code == "more_than_sold"
    assert scene.at_counter(0, Return("sale", None, False, 1)).lines == {"HAT-S": 1, "GIFT": 1}
    assert scene.at_counter(0, Return("sale", None, False, 1)).code == "already_returned"
    scene.wait(0.1)
    assert [store.room.books.on_hand for store in scene.stores] == [{"HAT": 2}, {"HAT": 1}]


def test_units_that_a_product_had_before_it_became_a_variant_are_still_sold():
    scene = hats({"HAT": 1, "HAT-S": 1}, {})
    for order in ("W1", "W2"):
        assert scene.place(order, {"HAT-S": 1}).status == "confirmed"
    assert scene.stores[0].room.books.on_hand == {"HAT": 0, "HAT-S": 0}


def test_a_rebuilt_journal_replays_an_order_by_its_alias():
    scene = hats({"HAT": 5}, {})
    orders = {"W1": {EAN: 1}, "W2": {"HAT-S": 2, "GIFT": 1}}
    for order, lines in orders.items():
        scene.place(order, lines)
    scene.replace_journal(None)
    scene.wait(10)
    scene.reconcile(take_over=True)
    assert all(scene.place(order, lines).replayed for order, lines in orders.items())
    assert scene.on_hand("HAT") == [2, 0]


def test_a_store_that_lost_its_catalogue_is_replayed_onto_the_right_stock():
    scene = Scene({"HAT": 5}, {})
    backup = scene.stores[0].durable_stock.database.sql.serialize("main")
    edit(scene, "HAT-S", parent="HAT")
    scene.place("W1", {"HAT-S": 2})
    scene.place("W2", {"HAT-S": 1}, wish=Status.HELD, hold_s=3600)
    scene.stores[1].router.cut()  # so it cannot give the catalogue back
    scene.replace_disk(0, backup)
    scene.wait(10)
    scene.status("W1")
    scene.wait(10)
    room = scene.stores[0].room
    assert not room.products.exists("HAT-S")
    assert (room.books.on_hand, room.books.reserved) == ({"HAT": 3}, {"HAT": 1})


@pytest.mark.parametrize("split", [False, True])
def test_an_order_says_which_product_nobody_knows(split):
    scene = Scene({"A": 0}, {"B": 1})
    baskets = [{"A": 1}, {"B": 1, "TYPO": 1}]
    call = scene.play(scene.shop.place(["W1", "W2"], baskets, Terms(split=split)))
    told = {each.order: (each.status, each.reason_code) for each in call.results}
    assert told == {"W1": ("out_of_stock", None), "W2": ("out_of_stock", "unknown_product")}
    assert "TYPO" in scene.place("W2", baskets[1]).reason


def test_a_product_that_one_store_has_not_heard_of_is_not_called_unknown():
    scene = Scene({}, {})
    scene.stores[1].room.spread.take = lambda *_: None
    scene.at_counter(0, Receive({"NEW": 1}))
    result = scene.place("W1", {"NEW": 2}, entry=0)
    assert (result.status, result.reason) == ("out_of_stock", None)


def test_a_products_own_limit_holds_for_all_its_names_and_leaves_the_id_free():
    scene = hats({"HAT": 9}, {})
    edit(scene, "HAT", max_quantity=2)
    assert scene.place("W1", {"HAT": 2, UPC: 1}).status == "rejected"
    assert scene.place("W1", {"HAT": 2}).status == "confirmed"


def test_an_override_never_makes_a_product():
    scene = Scene({}, {"B": 1})
    assert scene.at_counter(0, Sell({"B": 1, UPC: 1}, override=True)).unknown == [UPC]
    assert scene.at_counter(0, Sell({"B": 1}, override=True)).status == "sold"
    assert scene.stores[0].room.books.on_hand == {"B": 0}


def test_a_barcode_given_twice_names_one_product_everywhere_and_other_edits_merge():
    scene = Scene({"A": 1, "B": 1}, {"A": 1, "B": 1})
    scene.stores[1].router.cut()
    edit(scene, "B", at=1, barcodes=(UPC,))
    edit(scene, "A", at=0, barcodes=(EAN,), name="Apple")
    edit(scene, "A", at=1, discontinued=True)
    scene.stores[1].reconnect()
    scene.wait(8)
    winner, loser = scene.stores[0].room.products.aliases.rivals[EAN]
    for store in scene.stores:
        products = store.room.products
        assert [products.key_of(code) for code in (UPC, EAN)] == [winner, winner]
        assert (products.listing("A").name, products.listing("A").discontinued) == ("Apple", True)
    edit(scene, winner, remove_barcodes=(EAN,))
    assert [store.room.products.key_of(UPC) for store in scene.stores] == [loser, loser]
