"""Logging in and out, in Chromium."""

from playwright.sync_api import expect

from tests.web.gestures import at_work, log_in, outcome, press, scan


def test_the_page_that_was_asked_for_opens_even_from_a_stale_form(site, visit):
    page, user = visit("/stockroom#count"), site.user("counter:1", "stockroom:1")
    log_in(page, user, "not the password")
    expect(page.get_by_role("alert")).to_have_text("Wrong user or password.")
    page.context.clear_cookies()
    log_in(page, user)
    expect(page).to_have_url("/stockroom#count")
    expect(page.locator("#store option")).to_have_count(1)
    expect(page.locator("#store")).to_have_value("1")
    page.goto("/chain")
    expect(page.locator(".narrow")).to_contain_text("lacks the grant view")
    press(page, "Log out")
    page.goto("/login?next=//127.0.0.1:1/")
    log_in(page, user)
    expect(page).to_have_url("/counter#sell")


def test_a_basket_outlives_its_session_but_not_a_log_out(site, visit):
    product = site.product(5)
    page = at_work(visit, "counter:0")
    scan(page, product)
    page.context.clear_cookies()
    log_in(page, page.user)
    expect(page.locator("#sell .total")).to_have_text("1 unit")
    press(page, "Log out")
    log_in(page, page.user)
    expect(page.locator("#sell [data-scan]")).to_be_focused()
    expect(page.locator("#sell .total")).to_have_text("0 units")


def test_a_tab_carries_on_after_its_user_logs_in_again_but_never_as_another(site, visit):
    def log_in_elsewhere(user):
        cookies = site.session(user).cookies.items()
        page.context.add_cookies([{"name": n, "value": v, "url": site.url} for n, v in cookies])

    product, other = site.product(5), site.user("counter:0")
    page = at_work(visit, "counter:0")
    log_in_elsewhere(page.user)
    scan(page, product)
    press(page, "Sell")
    expect(outcome(page)).to_contain_text("Sold.")
    log_in_elsewhere(other)
    scan(page, product)
    press(page, "Sell")
    expect(page.locator(".who span")).to_have_text(other)
    expect(page.locator("#sell .total")).to_have_text("0 units")
    assert site.shops.level(0, product) == (4, 0)
    log_in_elsewhere(other)
    press(page, "Log out")
    expect(page).to_have_url("/login")
