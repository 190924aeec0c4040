import pytest

from tiendas.model.errors import BadInput
from tiendas.tables.headings import ORDERS, STOCK, ColumnFinder, parse_map


def test_map_takes_repeated_and_comma_separated_pairs():
    assert parse_map(["product=Artículo", "Quantity=Uds, netas,store="]) == {
        "product": "Artículo",
        "quantity": "Uds, netas",
        "store": "",
    }


@pytest.mark.parametrize("pair", ["product", "colour=X", "product=", "name=A,name=B"])
def test_a_wrong_map_is_refused(pair):
    with pytest.raises(BadInput, match="--map"):
        parse_map([pair])


@pytest.mark.parametrize(
    "headings",
    [
        ["InvoiceNo", "StockCode", "Quantity", "Description"],
        ["Nº de pedido", " CÓDIGO ", "Uds.", "Artículo"],
        ["order_id", "productId", "QTY"],
    ],
)
def test_usual_headings(headings):
    assert ColumnFinder(ORDERS, {}).layout(headings).places == {
        "order": 0,
        "product": 1,
        "quantity": 2,
    }


def test_two_likely_columns_are_left_to_the_user():
    headings = ["sku", "Stock", "Qty"]
    assert "both 'Stock' and 'Qty' could be" in ColumnFinder(STOCK, {}).layout(headings).fault
    assert ColumnFinder(STOCK, {"quantity": "qty"}).layout(headings).places["quantity"] == 2


@pytest.mark.parametrize("mapped", [{"store": "Shop"}, {"product": "X", "quantity": "X"}])
def test_a_map_that_cannot_apply_is_refused(mapped):
    with pytest.raises(BadInput, match="--map"):
        ColumnFinder(ORDERS, mapped)
