"""A console as it is deployed: behind a TLS proxy, with each store in a folder of its own."""

import csv
import re
import shutil

from playwright.sync_api import expect

from tests.web.gestures import at_work, card, log_in, open_tab, outcome, press, scan
from tests.web.tls_proxy import tls_proxy
from tiendas.operator.admin import membership


def test_a_clerk_logs_in_sells_and_takes_back_through_a_tls_proxy(machines, visit, tmp_path):
    product = machines.product(5, store=1, name="Saffron")
    with tls_proxy(machines.url, tmp_path) as url:
        page = visit("/counter#return", on=machines, through=url, ignore_https_errors=True)
        log_in(page, machines.user("counter"))
        expect(page).to_have_url(f"{url}/counter#return")
        assert all(cookie["secure"] for cookie in page.context.cookies())
        assert machines.logged("login")[-1]["address"] == "192.0.2.7"
        page.get_by_label("Store", exact=True).select_option("1")
        open_tab(page, "Sell")
        scan(page, product)
        press(page, "Sell")
        receipt = outcome(page).locator(".code").inner_text()
        page.get_by_label("Store", exact=True).select_option("2")
        open_tab(page, "Return")
        scan(page, receipt)
        press(card(page, "Saffron"), "All of it")
        page.get_by_label("Damaged").locator("visible=true").check()
        press(page, "Take back")
        expect(outcome(page)).to_contain_text("Taken back as damaged")
        press(page, "Log out")
        expect(page).to_have_url(f"{url}/login")
    assert (machines.shops.level(1, product), machines.shops.level(2, product)) == ((4, 0), (0, 0))


def test_today_begins_at_the_chains_midnight_wherever_the_browser_is(machines, visit):
    page = visit("/chain", "view", on=machines, timezone_id="Pacific/Kiritimati")
    page.get_by_label("Sales of").select_option("0")
    expect(page.locator("#sales .legend")).to_contain_text(re.compile(r"3 counter.*12:00\sAM"))
    press(page, "7 days")
    expect(page.locator("#sales .legend")).to_contain_text("43 counter")
    page.goto("/reports")
    page.get_by_label("Store").select_option("0")
    sold = page.locator(".totals strong").first
    expect(sold).to_have_text("3")
    page.get_by_label("Period").select_option("yesterday")
    expect(sold).to_have_text("40")
    page.get_by_label("Period").select_option("week")
    page.get_by_label("Day by day").check()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["counter"] for row in rows] == ["40", "3"]
    press(page, "Reorder")
    expect(page.locator(".figures tbody tr")).to_contain_text(["MIDNIGHT"])


def test_what_awaits_a_count_is_listed_until_it_is_counted(machines, visit):
    product = machines.product(5, store=1, name="Anchovies")
    machines.lose_records(1)
    manager = visit("/chain", "view", on=machines)
    expect(manager.locator("#uncounted")).to_contain_text("Anchovies")
    expect(manager.locator("#stores [data-store='1']")).to_contain_text("closed")
    page = at_work(visit, "stockroom:1", tab="count", on=machines)
    expect(page.locator("#uncounted")).to_contain_text("Anchovies")
    scan(page, product)
    press(page, "Record count")
    expect(page.locator("#uncounted li:visible", has_text="Anchovies")).to_have_count(0)
    machines.write("vouchings", 1)


def test_a_retired_stores_sales_and_orders_stay_or_are_said_to_be_missing(machines, visit):
    shops, product = machines.shops, machines.product(900, store=3)
    order = machines.order({product: 200}, channel="outlet", pickup="now", stores=[3]).order
    machines.write("write-offs", 3, lines={product: 700}, reason="closing")
    with shops.operator() as chain:
        membership.change_store(chain, 3, retired=True)
    shops.stop(3)
    page = visit("/chain", "view", on=machines)
    page.get_by_label("Order id").fill(order)
    expect(page.locator("#sales .trouble")).to_contain_text("records are on another machine")
    press(page, "Trace")
    expect(page.locator("#way .trouble")).to_contain_text("records are on another machine")

    shutil.copy(shops.data(3) / "store3.db", shops.config.database(3))
    expect(page.locator("#sales .legend")).to_contain_text("200 web")
    press(page, "Trace")
    expect(page.locator(".ways")).to_contain_text(re.compile("Now at .*: collected"))
