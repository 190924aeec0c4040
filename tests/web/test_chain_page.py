"""The chain page, in Chromium."""

import re

from playwright.sync_api import expect

from ecommerce import Client, Order
from tests.support import wait_for
from tests.web.gestures import PHONE, fits, press
from tests.web.harness import unique


def trace(page, order):
    page.get_by_label("Order id").fill(order)
    press(page, "Trace")
    return page.locator(".ways")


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
    trace(page, order)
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
    assert fits(page)


def test_an_orders_way_keeps_channels_apart_and_says_how_each_stands(site, visit):
    product = site.product(20)
    order = site.order({product: 5}).order
    site.write("pickups", order=order, only={product: 2})
    with Client(site.shops.folder) as client:
        client.cancel(order)
    with Client(site.shops.folder, channel="market") as client:
        client.place(Order(order, {product: 1}), pickup="later")
    stories = trace(visit("/chain", "view"), order).locator("article")
    web, market = stories.first, stories.last
    expect(web).to_contain_text("ended. 2 of 5 collected.")
    expect(web).not_to_contain_text("partial")
    expect(market).to_contain_text(re.compile("Web shop market.*to be picked, until"))


def test_an_orders_way_tells_out_of_stock_undecided_and_never_placed_apart(site, visit):
    sold_out = site.order({site.product(1): 2}).order
    with site.cut(1):
        undecided = site.order({site.product(1, store=1): 1}, timeout=0.5).order
        page = visit("/chain", "view")
        expect(trace(page, undecided)).to_contain_text("Undecided")
    expect(trace(page, sold_out)).to_contain_text("Out of stock")
    expect(trace(page, "--never")).to_contain_text("Never placed")
