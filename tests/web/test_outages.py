"""With a store or the console away, no page gives a believable wrong answer."""

from playwright.sync_api import expect

from tests.web.gestures import PHONE, at_work, button, by_hand, card, open_tab, press, scan


def test_with_a_store_down_the_pages_say_what_they_could_not_ask(site, visit):
    product = site.product(5, name="Marcona almonds")
    site.receive({product: 7}, store=2)
    order = site.order({product: 1}, stores=[2]).order
    there = at_work(visit, "counter:2", tab="pick", viewport=PHONE)
    expect(card(there, order)).to_be_visible()
    with site.down(2):
        expect(there.locator("#pick .cards")).to_have_attribute("data-state", "stale")
        expect(there.locator("#pick .trouble")).to_contain_text("out of date")
        there.evaluate("scrollTo(0, 9999)")
        expect(there.locator("#banner")).to_be_in_viewport()
        there.reload()
        expect(there.locator("#pick .cards")).to_have_attribute("data-state", "stale")
        said = "getComputedStyle(document.querySelector('#pick .cards'), '::before').content"
        assert "Nothing to pick" not in there.evaluate(said)

        here = at_work(visit, "counter:0", "view")
        by_hand(here, "marcona")
        expect(here.locator("#sell .trouble")).to_contain_text("lacks the stock of Sur")
        open_tab(here, "Return")
        scan(here, "MISTYPED")
        expect(here.locator("#return .trouble")).to_contain_text("lacks the receipts of")
        expect(button(here, "Try again")).to_have_count(0)
        answer = site.admin.post("/api/stores/0/returns", json={"ref": "typo", "sale": "MISTYPED"})
        assert answer.status_code == 503

        here.goto("/chain")
        here.get_by_label("Search products").fill(product)
        expect(here.locator("#stock .sum")).to_have_text(["5 + ?"])
        expect(here.locator("#sales .legend")).to_contain_text("+ ? counter")
        here.goto("/reports")
        expect(here.locator(".trouble:visible")).to_contain_text("did not answer")
        with here.expect_download() as download:
            here.get_by_role("link", name="CSV").click()
        assert download.value.suggested_filename.endswith("-incomplete.csv")
    expect(card(there, order)).to_be_visible()
    expect(there.locator("#banner")).to_be_hidden()


def test_with_the_console_away_rows_are_marked_and_take_no_press(site, visit):
    order = site.order({site.product(1): 1}).order
    page = at_work(visit, "counter:0", tab="pick", viewport=PHONE)
    expect(card(page, order)).to_be_visible()
    page.route("**/api/**", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
    expect(page.locator("#pick .cards")).to_have_attribute("data-state", "stale")
    card(page, order).scroll_into_view_if_needed()
    expect(page.locator("#banner")).to_be_in_viewport()
    expect(button(card(page, order), "Ready")).to_have_css("pointer-events", "none")
    page.unroute("**/api/**")
    press(card(page, order), "Ready")
    expect(card(page, order)).to_have_count(0)
