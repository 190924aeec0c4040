"""`ecommerce FILE`: what it takes, what it refuses, and what a second run does."""

import csv

import pytest

from tests.web_shop import statuses
from tiendas.protocol.commands import Receive


def unnamed(web_shop, product, *quantities):
    rows = [{"id_producto": product, "cantidad": units} for units in quantities]
    return web_shop.file("pedidos.json", rows)


def test_a_duplicate_order_deducts_once_and_other_lines_are_rejected(web_shop):
    product = web_shop.product(10)
    assert statuses(web_shop.ecommerce(web_shop.orders(("W1", product, 2), ("W2", product, 1))))
    ran = web_shop.ecommerce(web_shop.orders(("W1", product, 2), ("W2", product, 3), name="b.csv"))
    lines = {line["order"]: line for line in ran.lines}
    assert (lines["W1"]["status"], lines["W1"]["replayed"]) == ("confirmed", True)
    assert lines["W2"]["status"] == "rejected" and "other lines" in lines["W2"]["reason"]
    assert "0 new, 1 already placed" in ran.stderr
    assert web_shop.on_hand(product)[0] == 7


def test_a_file_without_ids_may_grow_but_not_change(web_shop):
    product = web_shop.product(100)
    web_shop.ecommerce(unnamed(web_shop, product, 1, 2))
    grown = web_shop.ecommerce(unnamed(web_shop, product, 1, 2, 4))
    assert "1 new, 2 already placed" in grown.stderr
    assert web_shop.on_hand(product)[0] == 93

    file = unnamed(web_shop, product, 1, 10, 4)
    refused = web_shop.ecommerce(file, status=1)
    assert "--again" in refused.stderr and not refused.lines
    assert web_shop.on_hand(product)[0] == 93
    assert "3 new, 0 already placed" in web_shop.ecommerce(file, "--again").stderr
    assert "0 new, 3 already placed" in web_shop.ecommerce(file).stderr
    assert web_shop.on_hand(product)[0] == 78


def test_a_file_without_ids_keeps_its_round_through_a_lost_journal(web_shop):
    def lose_the_journal():
        journal = web_shop.shops.config.journal(web_shop.channel)
        for path in journal.parent.glob(f"{journal.name}*"):
            path.unlink()
        web_shop.ecommerce("reconcile", "--take-over")

    product = web_shop.product(100)
    web_shop.ecommerce(unnamed(web_shop, product, 1))
    lose_the_journal()
    assert "2 new" in web_shop.ecommerce(unnamed(web_shop, product, 1, 2), "--again").stderr
    lose_the_journal()
    assert "--again" in web_shop.ecommerce(unnamed(web_shop, product, 1, 9, 4), status=1).stderr
    grown = web_shop.ecommerce(unnamed(web_shop, product, 1, 2, 4))
    assert "1 new, 2 already placed" in grown.stderr
    assert web_shop.on_hand(product)[0] == 92


def test_an_unfinished_run_with_again_is_not_told_to_repeat_again(web_shop):
    product = web_shop.product(10)
    file = unnamed(web_shop, product, 1)
    web_shop.cut(0)
    assert "without --again" in web_shop.ecommerce(file, "--again", status=1).stderr


def test_quantities_0_256_and_257(web_shop):
    product = web_shop.product(1_000)
    file = web_shop.orders(*[(f"Q{units}", product, units) for units in (0, 256, 257)])
    refused = web_shop.ecommerce(file, status=2)
    assert "row 2" in refused.stderr and "row 4" in refused.stderr and not refused.lines
    assert web_shop.on_hand(product)[0] == 1_000

    ran = web_shop.ecommerce(file, "--skip-invalid")
    assert statuses(ran) == {"Q0": "rejected", "Q256": "confirmed", "Q257": "rejected"}
    assert "row 4: the quantity 257 is over the limit of 256" in ran.stdout
    assert web_shop.on_hand(product)[0] == 744


def test_skipping_bad_rows_places_no_order_in_part_and_a_corrected_one_later(web_shop):
    product = web_shop.product(100)
    rows = [("W1", product, 1), ("", product, 2), ("W2", product, 4), ("W3", product, 8)]
    ran = web_shop.ecommerce(web_shop.orders(*rows, ("W2", product, "x")), "--skip-invalid")
    assert [order for order, status in statuses(ran).items() if status != "rejected"] == ["W3"]
    assert web_shop.on_hand(product)[0] == 92
    rows[1] = ("W1", product, 2)
    assert "2 new, 1 already placed" in web_shop.ecommerce(web_shop.orders(*rows)).stderr
    assert web_shop.on_hand(product)[0] == 85


@pytest.mark.parametrize(("name", "text"), [("a.csv", ""), ("a.json", "[]")])
def test_an_empty_file_is_done_at_once_even_with_no_store_up(web_shop, name, text):
    web_shop.cut(0, 1, 2, 3)
    ran = web_shop.ecommerce(web_shop.file(name, text))
    assert not ran.lines and "0 orders" in ran.stderr


def test_an_order_of_5000_lines_goes_round_whole_and_5001_is_refused(web_shop):
    stock = {f"LONG-ORDER-{number}": 2 for number in range(5_000)}
    web_shop.write(0, Receive(stock | {"LONG-ORDER-4999": 0}))
    web_shop.write(2, Receive(stock))
    rows = [("W1", product, 1) for product in stock]
    line = web_shop.ecommerce(web_shop.orders(*rows), "--entry", 0).line
    assert (line["status"], line["stores"]) == ("confirmed", [2])
    assert {row.on_hand for row in web_shop.chain.stock(2, list(stock))} == {1}
    assert not any(row.locked for row in web_shop.chain.stock(0, list(stock)))
    too_long = web_shop.orders(*rows, ("W1", "ONE MORE", 1))
    assert "row 5002" in web_shop.ecommerce(too_long, status=2).stderr


def test_a_dry_run_tells_what_would_happen_and_changes_nothing(web_shop):
    product = web_shop.product(10)
    web_shop.ecommerce(unnamed(web_shop, product, 1))
    file = unnamed(web_shop, product, 1, 2, 0)
    ran = web_shop.ecommerce(file, "--dry-run", "--skip-invalid")
    assert [line["would_be"] for line in ran.lines] == ["already placed", "new", "rejected"]
    assert ran.lines[1]["lines"] == {product: 2}
    assert web_shop.levels(product)[0] == (9, 0)
    assert "1 new, 1 already placed" in web_shop.ecommerce(unnamed(web_shop, product, 1, 5)).stderr


def test_other_headings_are_mapped_and_outcomes_reported(web_shop):
    product = web_shop.product(0, 3)
    file = web_shop.file("a.csv", f"Ref;Cosa;Cuantos\n=W1;{product.lower()};2\nW2;{product};9\n")
    assert "--map" in web_shop.ecommerce(file, status=2).stderr
    report = web_shop.folder / "report.csv"
    names = "--map", "order=Ref,product=Cosa", "--map", "quantity=Cuantos"
    shown = web_shop.run("ecommerce", file, *names, "--report", report).stdout
    assert "=W1" in shown and "2 new, 0 already placed" in shown
    rows = csv.DictReader(report.read_text().splitlines())
    found = {row["order"]: (row["status"], row["stores"]) for row in rows}
    assert found == {"'=W1": ("confirmed", "1"), "W2": ("out_of_stock", "")}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--report orders.csv", "would replace the orders"),
        ("--report report.pdf", ".xlsx"),
        ("--again", "has order ids"),
        ("--store 7", "no store 7"),
        ("--pickup now --hold 1h", "a hold needs a later pickup"),
    ],
)
def test_bad_usage_exits_2_and_sells_nothing(web_shop, options, said):
    product = web_shop.product(1)
    file = web_shop.orders(("W1", product, 1))
    ran = web_shop.ecommerce(file, *options.split(), status=2, cwd=web_shop.folder)
    assert said in ran.stderr and not ran.lines
    assert product in file.read_text() and web_shop.levels(product)[0] == (1, 0)


def test_reasons_past_the_first_few_are_counted(web_shop):
    file = web_shop.orders(*[(f"W{number}", "A", -1) for number in range(25)])
    assert "15 more rejected" in web_shop.ecommerce(file, "--skip-invalid").stderr
