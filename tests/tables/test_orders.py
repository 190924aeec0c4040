import json
import random
from collections import Counter

import pytest

from tiendas.model.errors import BadInput
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.tables import order_rows
from tiendas.tables.orders import read_orders


@pytest.fixture
def read(tmp_path):
    def read(text, name="pedidos0", **options):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return read_orders(path, **{"max_quantity": 256, **options})

    return read


def listed(orders, size=2):
    return [pair for chunk in orders.chunks(size) for pair in zip(*chunk, strict=True)]


def test_rows_of_one_order_gather_wherever_they_stand_and_repeats_add_up(read):
    orders = read("order,sku,qty\nW2,a,1\nW1,0042,2\nW3,42,1\n W2 ,A ,4\nW1,42,1\n")
    assert orders.named
    assert listed(orders) == [("W2", {"A": 5}), ("W1", {"0042": 2, "42": 1}), ("W3", {"42": 1})]


def test_without_ids_each_row_is_an_order(read):
    orders = read('[{"id_producto": 17, "cantidad": 2}, {"id_producto": "17", "cantidad": 2.0}]')
    assert not orders.named
    assert listed(orders) == [("", {"17": 2}), ("", {"17": 2})]


@pytest.mark.parametrize(
    "text",
    [
        '[{"order": "W1", "lines": {"A": 1, "b": 1, "A": 1}}]',
        '{"order": "W1", "lines": {"A": 2, "B": 1}}',
        '{"orders": [{"order": "W1", "lines": {"A": 2, "B": 1}}], "page": 1}',
        '{"order": "W1", "lines": {"A": 2}}\n\n{"pedido": "W1", "sku": "B", "qty": "1"}\n',
        '[{"id": "W1", "items": [{"id": 9, "sku": "A", "qty": 2}, {"sku": "B", "qty": 1}]}]',
    ],
)
def test_json_shapes(read, text):
    assert listed(read(text)) == [("W1", {"A": 2, "B": 1})]


def test_nested_orders_without_ids_keep_their_lines(read):
    orders = read('[{"lines": {"A": 1, "B": 2}}, {"lines": {"A": 3}}]')
    assert listed(orders) == [("", {"A": 1, "B": 2}), ("", {"A": 3})]


@pytest.mark.parametrize("text", ["", " \n", "\ufeff", "[]", "{}", "order;sku;qty\n;;\n"])
def test_an_empty_file_has_no_orders(read, text):
    orders = read(text)
    assert (len(orders), listed(orders)) == (0, [])


def test_bad_rows_stop_the_file_and_the_first_twenty_are_listed(read):
    with pytest.raises(BadInput) as error:
        read("sku,qty\nA,1\n" + "A,0\n" * 25, "day.csv")
    message = str(error.value)
    assert "day.csv has 25 bad rows" in message
    assert "row 3:" in message and "row 22:" in message and "row 23:" not in message
    assert "5 more" in message and "--skip-invalid" in message


def test_a_bad_row_rejects_its_whole_order_and_places_stay(read):
    orders = read("order,sku,qty\nW1,A,1\nW2,A,1\n,A,1\n,B,1\nW3,B,2\nW1,B,-1\n", skip_invalid=True)
    assert listed(orders) == [("W1", {}), ("W2", {}), ("", {}), ("", {}), ("W3", {"B": 2})]
    assert orders.rejected == {
        0: "row 7: the quantity -1 is negative",
        1: "row 4 has no clear order id, and may be part of this order",
        2: "row 4: the order id is blank",
        3: "row 5: the order id is blank",
    }


@pytest.mark.parametrize(
    ("text", "placed"),
    [
        ("order,sku,qty\nW1,A,1\n,B,1\nW2,A,1\nW3,A,1\n\n ,C,2\n", ["W2"]),
        ("order,sku,qty\n,A,1\nW1,B,1\nW2,A,1\nW3,A,1\n,C,1\nW4,D,1\n", ["W2"]),
        (
            "order,sku,qty\n" + "W2,A,1\n" * 111 + "W1,A,1\nW1,B,1\n" * 200 + "W3,A,1\n,B,1",
            ["W2", "W1"],
        ),
        ("sku,qty,order\nA,1,W1\nA,1,W2\nB,1,200,W1\n", ["W2"]),
        ("sku,order,qty\nA,W1,1\nA,W2,1\nW1,4\n", ["W2"]),
        ('[{"order": "W1", "sku": "A", "qty": 1}, {"sku": "B", "qty": 1}]', []),
        ('[{"order": "W1", "lines": {"A": 1}}, {"lines": {"B": 1}}]', ["W1"]),
    ],
    ids=["merged", "id last", "next batch", "spilled", "short", "JSON line", "JSON whole order"],
)
def test_no_order_goes_through_without_a_row_that_may_be_its_own(read, text, placed):
    assert [order for order, lines in listed(read(text, skip_invalid=True)) if lines] == placed


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ('{"sku": "A", "qty": true}', "not true"),
        ('{"sku": ["A"], "qty": 1}', "not a list"),
        ('{"sku": "A", "qty": null}', "blank"),
        ('{"sku": "A", "qty": NaN}', "blank"),
        ('{"sku": "A", "qty": 1, "qty": 2}', "could be the quantity"),
        ('{"sku": "\\ud800", "qty": 1}', "control character"),
        ('{"sku": "A"}', "no quantity"),
        ('{"lines": {}}', "no lines"),
        ("7", "not an object"),
    ],
)
def test_a_bad_json_entry_is_a_bad_row(read, entry, reason):
    orders = read(f'[{{"sku": "A", "qty": 1}}, {entry}]', skip_invalid=True)
    assert listed(orders) == [("", {"A": 1}), ("", {})]
    assert orders.rejected[1].startswith("row 2: ") and reason in orders.rejected[1]


def test_ids_that_start_late_in_a_json_file_are_refused(read):
    entries = [{"sku": "A", "qty": 1}] * 600 + [{"order": "W1", "sku": "A", "qty": 1}]
    with pytest.raises(BadInput, match="row 601 names its order"):
        read(json.dumps(entries))


def test_the_limit_is_on_a_products_sum(read):
    text = "order,sku,qty\nW1,A,6\nW2,A,10\nW2,B,10\nW1,a,5\nW3,A,11\n"
    orders = read(text, max_quantity=10, skip_invalid=True)
    assert listed(orders) == [("W1", {}), ("W2", {"A": 10, "B": 10}), ("W3", {})]
    assert "row 5: the order's rows for A add up to 11" in orders.rejected[0]
    assert "max_quantity" in orders.rejected[2]


def test_an_order_has_a_limit_of_lines(read):
    text = "order,sku,qty\n" + "".join(f"W1,P{n},1\n" for n in range(MAX_ORDER_LINES))
    assert len(listed(read(text + "W1,P0,1\n"))[0][1]) == MAX_ORDER_LINES
    with pytest.raises(BadInput, match=f"more than {MAX_ORDER_LINES} lines"):
        read(text + "W1,EXTRA,1\n")


def test_shopify_orders_go_by_name_and_cancelled_ones_are_left_out_whole(read):
    orders = read(
        "Name,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,Location,Id\n"
        "#7,1,Cup,C1,2025-02-01 09:00:00 +0100,,901\n"
        "#7,1,Tip,,,,\n"
        "#8,2,Cup,C1,,,902\n"
        "#8,1,Lid,'007,,,\n"
    )
    assert listed(orders) == [("#8", {"C1": 2, "007": 1})]
    assert orders.notes[1:] == ["Cancelled orders were left out: #7."]


def test_a_name_column_is_not_an_order_id_elsewhere(read):
    assert not read("Name,sku,qty\nCup,C1,1\n").named


def test_an_unknown_order_heading_is_pointed_out_and_can_be_mapped(read):
    text = "Web order code,sku,qty\nX,A,1\nX,B,1\n"
    assert "'Web order code'" in read(text).notes[1]
    assert listed(read(text, columns={"order": "web order code"})) == [("X", {"A": 1, "B": 1})]


@pytest.mark.parametrize("hash_id", [hash, len], ids=["real hash", "colliding hash"])
def test_a_long_shuffled_file_matches_a_plain_tally(read, monkeypatch, hash_id):
    monkeypatch.setattr(order_rows, "hash", hash_id, raising=False)
    pick = random.Random(5).randint
    rows = [(f"W{pick(1, 2500)}", f"P{pick(1, 4)}", pick(1, 3)) for _ in range(9000)]
    expected = {}
    for order, product, units in rows:
        expected.setdefault(order, Counter())[product] += units
    text = "order,sku,qty\r\n" + "".join("{},{},{}\r\n".format(*row) for row in rows)
    assert listed(read(text), size=700) == list(expected.items())


@pytest.mark.parametrize("last", ["Total,40,3", "W3,total,3"])
def test_a_total_row_is_not_placed(read, last):
    text = f"order,sku,qty\nW1,17,1\nW2,23,2\n{last}"
    with pytest.raises(BadInput, match="row 4: it looks like the total"):
        read(text)
    assert len(read(text.replace(",3", ",4"))) == 3
