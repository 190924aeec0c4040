"""The pages, in Chromium."""

import re

from playwright.sync_api import expect

from ecommerce import Client
from tests.support import wait_for
from tests.web.harness import PASSWORD, unique

PHONE = {"width": 360, "height": 740}


def at_counter(visit, *grants, tab="sell", **options):
    page = visit(f"/counter#{tab}", *grants, **options)
    expect(page.locator(f"#{tab} [data-scan]")).to_be_focused()
    return page


def scan(page, *codes):
    for code in codes:
        page.keyboard.type(code)
        page.keyboard.press("Enter")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def outcome(page):
    return page.locator(".outcome:visible")


def test_logging_in_and_out(site, visit):
    page = visit("/chain")
    expect(page).to_have_url("/login")
    page.get_by_label("User").fill(site.user("counter:1"))
    page.get_by_label("Password").fill("not the password")
    press(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("Wrong user or password.")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")
    expect(page.locator("#store option")).to_have_count(1)
    expect(page.locator("#store")).to_have_value("1")
    expect(page.get_by_role("tab")).to_have_count(5)
    expect(page.get_by_role("navigation")).to_have_text("Counter")
    page.goto("/chain")
    expect(page.get_by_role("alert")).to_contain_text("lacks the grant view")
    press(page, "Log out")
    expect(page).to_have_url("/login")


def test_scan_sell_and_return(site, visit):
    first, second = site.product(5), site.product(5)
    page = at_counter(visit, "counter:0")
    scan(page, first, second)
    page.get_by_role("heading").click()  # the scanner still reaches its field
    scan(page, first.lower())
    expect(page.locator("#sell .total")).to_have_text("3 units")
    page.get_by_role("button", name="Sell").dblclick()
    expect(outcome(page)).to_contain_text("Sold.")
    assert (site.shops.level(0, first), site.shops.level(0, second)) == ((3, 0), (4, 0))

    receipt = page.locator("#sell .code").inner_text()
    open_tab(page, "Return")
    scan(page, first)
    page.get_by_label("Receipt or order").fill(receipt)
    press(page, "Take back")
    expect(outcome(page)).to_contain_text(f"Taken back: 1 \N{MULTIPLICATION SIGN} {first}")
    assert site.shops.level(0, first) == (4, 0)


def test_a_sale_whose_answer_is_lost_sells_once_even_across_a_reload(site, visit):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    product = site.product(5)
    page = at_counter(visit, "counter:0")
    page.route("**/sales", lose_the_answer, times=1)
    scan(page, product)
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("not known yet")
    assert site.shops.level(0, product) == (4, 0)
    scan(page, product)
    expect(outcome(page)).to_contain_text("was not added")
    page.reload()
    press(page, "Try again")
    expect(outcome(page)).to_contain_text("Sold.")
    assert site.shops.level(0, product) == (4, 0)


def test_an_override_takes_a_reason_and_works_while_the_store_is_cut(site, visit):
    product = site.product(1)
    page = at_counter(visit, "counter:0", "override:0")
    with site.cut(0):
        expect(page.locator("#banner")).to_contain_text("is cut off")
        scan(page, product, product)
        press(page, "Sell")
        expect(outcome(page)).to_contain_text(f"only 1 of {product}")
        page.get_by_label("Reason to sell anyway").fill("two were on the shelf")
        press(page, "Sell anyway")
        expect(outcome(page)).to_contain_text("Sold.")
    expect(page.locator("#banner")).to_be_hidden()
    with site.shops.operator() as chain:
        stamp = list(chain.ledger(0, product))[-1].stamp
    assert (stamp.author, stamp.reason) == (page.user, "override: two were on the shelf")


def test_pick_hand_over_in_part_and_put_back(site, visit):
    product = site.product(9)
    collected, dropped = site.order({product: 3}), site.order({product: 1})
    page = at_counter(visit, "counter:0", tab="pick")
    for result in (collected, dropped):
        press(page.locator(".order", has_text=result.order), "Ready")
        expect(outcome(page)).to_have_text(f"Order {result.order} is ready.")

    open_tab(page, "Hand over")
    scan(page, collected.code.lower())
    card = page.locator("#hand-over .order")
    expect(card).to_have_text([re.compile(collected.order)])
    card.get_by_label(f"Units of {product}").fill("2")
    press(card, "Hand over")
    expect(outcome(page)).to_contain_text("in part")
    assert site.shops.level(0, product) == (7, 2)
    card = card.filter(has_text=collected.order)
    expect(card).to_contain_text("1 waiting")
    press(card, "Hand over")
    expect(outcome(page)).to_have_text(f"Order {collected.order} is handed over.")

    with Client(site.shops.folder) as client:
        client.cancel(dropped.order)
    open_tab(page, "Put back")
    card = page.locator("#put-back .order", has_text=dropped.order)
    press(card, "Back on the shelf")
    expect(card).to_have_count(0)
    assert site.shops.level(0, product) == (6, 0)


def test_receive_and_count_on_a_phone(site, visit):
    product = unique("New")
    page = at_counter(visit, "stockroom:0", tab="receive", viewport=PHONE)
    scan(page, product)
    expect(page.locator("#receive .lines")).to_contain_text("new to this store")
    page.get_by_label(f"Units of {product}").fill("24")
    press(page, "Receive")
    expect(outcome(page)).to_contain_text("0 → 24")
    order = site.order({product: 2}).order
    open_tab(page, "Count")
    scan(page, product)
    page.get_by_label(f"One less of {product}").click()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    press(page, "Record count")
    expect(outcome(page)).to_contain_text(f"24 → 0. These orders are now short: {order}")


def test_a_sale_and_a_pickup_need_no_pointer(site, visit):
    product = site.product(9)
    order = site.order({product: 1})
    page = at_counter(visit, "counter:0")
    scan(page, product)
    for key in ("ArrowUp", "ArrowUp", "ArrowDown", "Control+Enter"):
        page.keyboard.press(key)
    expect(outcome(page)).to_contain_text("Sold.")
    page.keyboard.press("Alt+3")
    expect(page.locator("#hand-over .order", has_text=order.order)).to_be_visible()
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_contain_text("Scan or type an order first")
    scan(page, order.code)
    page.keyboard.press("Control+Enter")
    expect(outcome(page)).to_have_text(f"Order {order.order} is handed over.")
    assert site.shops.level(0, product) == (6, 0)


def test_a_long_basket_on_a_phone_keeps_its_button_and_answer_in_view(site, visit):
    page = at_counter(visit, "counter:0", viewport=PHONE)
    scan(page, *[unique("Stray") for _ in range(9)])
    expect(page.get_by_role("button", name="Sell")).to_be_in_viewport()
    page.keyboard.press("Control+Enter")
    expect(outcome(page).get_by_text("Not sold")).to_be_in_viewport()


def test_a_sale_during_a_count_is_not_counted_back_in(site, visit):
    product = site.product(12)
    page = at_counter(visit, "stockroom:0", tab="count")
    scan(page, product)
    page.get_by_label(f"Units of {product}").fill("10")
    site.order({product: 2}, pickup="now")
    site.admin.post("/api/stores/0/sales", json={"ref": unique("sale"), "lines": {product: 1}})
    press(page, "Record count")
    expect(outcome(page)).to_contain_text("Counted.")
    assert site.shops.level(0, product) == (7, 0)


def test_markup_in_a_product_or_an_order_stays_text(site, visit):
    product, order = "<script>alert(1)</script>", "<img src=x onerror=alert(2)>"
    site.receive({product: 5, "__proto__": 1})
    site.order({product: 1, "__proto__": 1}, order)
    page = at_counter(visit, "admin")
    scan(page, product)
    expect(page.locator("#sell .what")).to_have_text(f"{product}4 available")
    open_tab(page, "Hand over")
    card = page.locator(".order", has_text=order)
    expect(card.locator("li .what")).to_have_text([f"{product}1 waiting", "__proto__1 waiting"])
    assert page.locator("main script, main img").count() == 0
    press(card, "Hand over")
    expect(outcome(page)).to_have_text(f"Order {order} is handed over.")

    page.goto("/chain")
    page.get_by_label("Search products").fill("<script>")
    expect(page.locator("#stock tbody th")).to_have_text([product])
    page.get_by_label("Order id").fill(order)
    press(page, "Trace")
    expect(page.locator(".story")).to_contain_text(product)
    assert page.locator("main script, main img").count() == 0


def test_a_write_without_the_pages_token_is_refused(site, visit):
    page = visit("/chain", "admin")
    status = page.evaluate("fetch('/api/stores/1/cut', {method: 'POST'}).then(r => r.status)")
    assert status == 403
    with site.shops.operator() as chain:
        assert not chain.statuses()[1].traffic.cut


def test_the_ring_shows_a_cut_and_the_orders_that_go_round_it(site, visit):
    product = site.product(500, store=2)
    page = visit("/chain", "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    row, node = page.locator("#stores [data-store='1']"), page.locator(".node[data-store='1']")
    row.get_by_role("button", name="Cut").click()
    try:
        expect(node).to_have_class("node cut")
        expect(page.locator("#ring .headline")).to_have_text("2 of 3")
        order = site.order({product: 1}, entry=0).order
        flow = page.locator(".flow[data-way='0-2']")
        wait_for(lambda: flow.count() or not site.order({product: 1}, entry=0), "the flow")
        row.get_by_role("button", name="Restore").click()
        expect(node).to_have_class("node up")
    finally:
        site.admin.post("/api/stores/1/restore")
    page.get_by_label("Order id").fill(order)
    press(page, "Trace")
    steps = [re.compile(each) for each in ("passed it on", "was skipped", "reserved")]
    expect(page.locator(".story li")).to_have_text(steps)


def test_stock_and_sales_for_a_viewer_on_a_phone(site, visit):
    stem = unique("Shelf")
    site.receive({f"{stem}/{number}": number for number in range(1, 16)}, store=1)
    site.order({f"{stem}/13": 3}, pickup="now")
    page = visit("/chain", "view", viewport=PHONE)
    page.get_by_label("Search products").fill(stem.lower())
    expect(page.locator(".pager span")).to_have_text("1\N{EN DASH}10 of 15")
    press(page, "Next")
    expect(page.locator("#stock tbody .sum")).to_have_text(["11", "12", "10", "14", "15"])
    expect(page.locator("#sales rect.web").first).to_be_visible()
    expect(page.locator("#stores tbody tr")).to_have_count(3)
    expect(page.locator("#stores button:visible")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
