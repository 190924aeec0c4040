"""The counter page, in Chromium, with the slips that a hurried clerk makes."""

import re

from playwright.sync_api import expect

from ecommerce import Client
from tests.web.gestures import (
    PHONE,
    TIMES,
    at_work,
    button,
    by_hand,
    card,
    fits,
    freeze,
    open_tab,
    outcome,
    press,
    scan,
    units,
)


def test_scan_sell_and_pick_a_return_from_the_receipt(site, visit):
    first, second = site.product(5), site.product(5)
    page = at_work(visit, "counter:0")
    scan(page, first, second)
    page.get_by_role("heading").click()  # the scanner still reaches its field
    scan(page, first.lower())
    expect(page.locator("#sell .total")).to_have_text("3 units")
    press(page, "Sell")
    expect(outcome(page)).to_contain_text("Sold.")
    receipt = page.locator("#sell .code").inner_text()

    open_tab(page, "Return")
    expect(page.locator(".recent").first).to_contain_text(receipt)
    scan(page, receipt.lower())
    expect(card(page, receipt)).to_contain_text("2 sold")
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_have_text("Scan or choose what comes back.")
    assert (site.shops.level(0, first), site.shops.level(0, second)) == ((3, 0), (4, 0))
    scan(page, first)
    expect(units(page, first)).to_have_value("1")
    by_hand(page, second)
    press(page, "Take back")
    expect(outcome(page)).to_contain_text("Nothing is booked yet")
    expect(units(page, second)).to_have_value("1")
    scan(page, second)
    expect(outcome(page)).to_contain_text(f"No more {second} can come back")
    page.get_by_label(f"One less of {second}").locator("visible=true").click()
    press(page, "Take back")
    expect(outcome(page)).to_have_text(f"Taken back: 1 {TIMES} {first}.")
    assert (site.shops.level(0, first), site.shops.level(0, second)) == ((4, 0), (4, 0))


def test_a_scan_that_lands_in_a_lines_units_loses_neither(site, visit):
    first, barcode, lettered = site.product(9), "8410000120017", site.product(9)
    site.receive({"17": 9, barcode: 9})
    page = at_work(visit, "counter:0")
    scan(page, first)
    for typed, code in (("73", barcode), ("3", "17"), ("", lettered)):
        units(page, first).click()
        by_hand(page, typed)
        scan(page, code)
        expect(units(page, code)).to_have_value("1")
        expect(units(page, first)).to_have_value(typed or "3")
    units(page, first).click()
    by_hand(page, "17\n")  # the same keys at a hand's pace are units
    expect(page.locator("#sell .total")).to_have_text("20 units")
    units(page, first).click()
    by_hand(page, f"2{barcode}\n")  # a scanner that stalls
    expect(units(page, barcode)).to_have_value("2")
    units(page, first).fill("1.5")
    press(page, "Sell")
    expect(units(page, first)).to_be_focused()
    assert site.shops.level(0, first) == (9, 0)


def test_a_code_without_enter_is_entered_and_nothing_is_booked_unseen(site, visit):
    first, second = site.product(9), site.product(9)
    previous, typed = site.order({first: 1}), site.order({first: 1})
    page = at_work(visit, "counter:0")
    scan(page, first)
    by_hand(page, second)
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("Nothing is booked yet")
    expect(page.locator("#sell .total")).to_have_text("2 units")

    page.keyboard.press("Alt+3")
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("Scan or type an order first")
    scan(page, previous.code)
    expect(page.locator(".order:visible")).to_have_text([re.compile(previous.order)])
    by_hand(page, typed.code.lower())
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("Nothing is booked yet")
    assert site.shops.level(0, first) == (9, 2)
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_have_text(f"Order {typed.order} is handed over.")


def test_a_part_whose_answer_is_lost_stays_that_part(site, visit):
    product = site.product(9)
    order = site.order({product: 7})
    page = at_work(visit, "counter:0", tab="hand-over")
    scan(page, order.code)
    units(page, product).fill("2")
    page.route("**/pickups", lambda route: (route.fetch(), route.abort()), times=1)
    press(card(page, order.order), "Hand over")
    expect(outcome(page)).to_contain_text(
        f"not known yet whether this went through: hand over 2 {TIMES}"
    )
    expect(button(card(page, order.order), "Hand over")).to_be_disabled()
    scan(page, "another")
    expect(outcome(page)).to_contain_text("another was not looked up")
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("in part")
    assert site.shops.level(0, product) == (7, 5)


def test_the_second_of_two_tabs_is_told_by_the_store(site, visit):
    product = site.product(9, name="Saffron")
    order = site.order({product: 4})
    first = at_work(visit, "counter:0", tab="hand-over")
    second = first.context.new_page()
    freeze(second, "**/orders?*")
    second.goto(first.url)
    for page in (first, second):
        card(page, order.order).get_by_label("Units of").fill("2")
    for page in (first, second):
        press(card(page, order.order), "Hand over")
        expect(outcome(page)).to_be_visible()
    expect(outcome(second)).to_contain_text(f"changed meanwhile. What is left: 2 {TIMES} Saffron")
    assert site.shops.level(0, product) == (7, 2)


def test_a_card_that_changes_under_what_was_typed_says_so(site, visit):
    product = site.product(9)
    order = site.order({product: 4}).order
    page = at_work(visit, "counter:0", tab="hand-over")
    units(page, product).fill("1")
    site.write("pickups", order=order, only={product: 1})
    expect(outcome(page)).to_contain_text("has changed meanwhile")
    expect(card(page, order)).to_contain_text("3 waiting")


def test_selling_anyway_takes_a_reason_and_names_the_order_that_it_leaves_short(site, visit):
    product = site.product(1)
    order = site.order({product: 1}).order
    page = at_work(visit, "counter:0", "override:0")
    with site.cut(0):
        expect(page.locator("#banner")).to_contain_text("is cut off")
        scan(page, product)
        expect(page.locator("#sell .lines")).to_contain_text("1 set aside for web orders")
        press(page, "Sell")
        page.get_by_label("Reason to sell anyway").fill("it was on the shelf")
        press(page, "Sell anyway")
        expect(outcome(page)).to_contain_text(f"These web orders are now short: {order}")
    expect(page.locator("#banner")).to_be_hidden()
    with site.shops.operator() as chain:
        stamps = [(each.stamp.author, each.stamp.reason) for each in chain.ledger(0, product)]
    assert (page.user, "override: it was on the shelf") in stamps


def test_an_order_is_shipped_with_its_tracking_number_and_a_cancelled_one_put_back(site, visit):
    product = site.product(9)
    posted = site.order({product: 3}, pickup="ship")
    dropped = site.order({product: 1})
    page = at_work(visit, "counter:0", tab="pick")
    press(card(page, dropped.order), "Ready")
    expect(outcome(page)).to_have_text(f"Order {dropped.order} is ready.")
    card(page, posted.order).get_by_label("Tracking number").click()
    scan(page, "PQ123ES")
    assert site.shops.level(0, product) == (9, 4)
    press(card(page, posted.order), "Ship")
    expect(outcome(page)).to_have_text(f"Order {posted.order} is shipped.")
    with Client(site.shops.folder) as client:
        assert client.status(posted.order).tracking == "PQ123ES"
        client.cancel(dropped.order)
    open_tab(page, "Put back")
    press(card(page, dropped.order), "Back on the shelf")
    expect(card(page, dropped.order)).to_have_count(0)
    assert site.shops.level(0, product) == (6, 0)


def test_a_product_is_found_by_name_with_the_stores_that_have_it(site, visit):
    product = site.product(2, name="Quince paste 400 g")
    site.receive({product: 7}, store=2)
    page = at_work(visit, "counter:0")
    by_hand(page, "quince\n")
    found = page.locator("#sell .suggestions button")
    expect(found).to_have_text([re.compile("Quince paste 400 g.*: 7.*2 here")])
    found.click()
    expect(page.locator("#sell .lines li")).to_have_text([re.compile("Quince paste")])
    for key in ("ArrowUp", "ArrowUp", "Control+Enter"):
        page.keyboard.press(key)
    expect(outcome(page)).to_have_text("Not sold: there is only 2 of Quince paste 400 g.")


def test_a_long_basket_on_a_phone_keeps_its_button_and_answer_in_view(site, visit):
    page = at_work(visit, "counter:0", viewport=PHONE)
    scan(page, *range(90_001, 90_010))
    expect(button(page, "Sell")).to_be_in_viewport()
    page.keyboard.press("Control+Enter")
    expect(outcome(page).get_by_text("Not sold")).to_be_in_viewport()
    page.evaluate("scrollTo(0, 0)")
    expect(outcome(page).get_by_text("Not sold")).to_be_in_viewport()
    assert fits(page)


def test_markup_in_a_product_or_an_order_stays_text(site, visit):
    product, order = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>"
    site.receive({product: 5, "__proto__": 1})
    site.order({product: 1, "__proto__": 1}, order)
    page = at_work(visit, "admin")
    scan(page, product)
    expect(page.locator("#sell .lines .what")).to_have_text(f"{product}4 available")
    open_tab(page, "Hand over")
    expect(card(page, order).locator("li .what")).to_have_text(
        [f"{product}1 waiting", "__proto__1 waiting"]
    )
    assert page.locator("main script, main img").count() == 0
    press(card(page, order), "Hand over")
    expect(outcome(page)).to_have_text(f"Order {order} is handed over.")

    page.goto("/chain")
    page.get_by_label("Search products").fill("<script>")
    expect(page.locator("#stock tbody th")).to_have_text([product])
    page.get_by_label("Order id").fill(order)
    press(page, "Trace")
    expect(page.locator(".story")).to_contain_text(product)
    assert page.locator("main script, main img").count() == 0


def test_a_product_scanned_before_its_receipt_shows_comes_back_on_it(site, visit):
    product, held = site.product(5), []
    receipt = site.write("sales", lines={product: 2})["ref"]
    page = at_work(visit, "counter:0", tab="return")
    page.route("**/receipts?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/receipts?*"):
        scan(page, receipt)
    scan(page, product)
    held[0].continue_()
    expect(units(page, product)).to_have_value("1")


def test_a_sale_over_the_limit_is_refused_in_a_clerks_words(site, visit):
    product = site.product(400, name="Straws")
    page = at_work(visit, "counter:0")
    scan(page, product)
    expect(page.locator("#sell .lines")).to_contain_text("Straws")
    units(page, product).fill("300")
    press(page, "Sell")
    expect(outcome(page)).to_have_text("Not sold: one sale takes at most 256 of Straws.")
