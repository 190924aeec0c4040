"""The stockroom page, in Chromium."""

from playwright.sync_api import expect

from tests.web.gestures import (
    PHONE,
    at_work,
    by_hand,
    card,
    fits,
    open_tab,
    outcome,
    press,
    scan,
    units,
)
from tests.web.harness import unique


def press_and_decline(page, name):
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        press(page, name)
    return asked.value.message


def test_receive_count_and_write_off_on_a_phone(site, visit):
    product = unique("New")
    page = at_work(visit, "stockroom:0", tab="receive", viewport=PHONE)
    scan(page, product)
    expect(page.locator("#receive .lines")).to_contain_text("a new product")
    units(page, product).fill("24")
    page.get_by_label("Delivery note").click()
    scan(page, "NOTE-1")  # its Enter books nothing
    assert site.shops.level(0, product.upper()) == (0, 0)
    press(page, "Receive")
    expect(outcome(page)).to_contain_text("0 → 24")

    open_tab(page, "Write off")
    scan(page, product)
    page.get_by_label("Reason").fill("dropped")
    press(page, "Write off")
    expect(outcome(page)).to_contain_text("24 → 23")

    order = site.order({product: 2}).order
    open_tab(page, "Count")
    scan(page, product)
    page.get_by_label(f"One less of {product}").click()
    assert fits(page)
    press(page, "Record count")
    expect(outcome(page)).to_contain_text(f"23 → 0. These web orders are now short: {order}")


def test_a_new_product_is_named_and_then_sells_by_its_barcode_at_another_store(site, visit):
    product = unique("Fresh")
    page = at_work(visit, "admin", tab="receive")
    scan(page, product)
    press(page, "Receive")
    page.get_by_role("link", name=f"Name {product}").click()
    page.locator("#product").get_by_label("Name").fill("Turrón <b>duro</b>")
    page.get_by_label("Barcodes").click()
    scan(page, "036000291452")
    press(page, "Save")
    expect(outcome(page)).to_have_text("Turrón <b>duro</b> is saved for every store.")
    site.receive({product: 3}, store=1)
    page.goto("/counter")
    page.get_by_label("Store", exact=True).select_option("1")
    scan(page, "0036000291452", product)
    expect(page.locator("#sell .lines li")).to_contain_text(["Turrón <b>duro</b>"])
    expect(units(page, product)).to_have_value("2")
    press(page, "Sell")
    expect(outcome(page)).to_contain_text("Sold.")
    assert site.shops.level(1, product.upper()) == (1, 0)


def test_each_line_of_a_count_has_its_own_time(site, visit):
    first, second = site.product(11), site.product(11)
    page = at_work(visit, "stockroom:0", tab="count")
    scan(page, first)
    units(page, first).click()
    by_hand(page, "10")
    page.wait_for_timeout(300)
    site.write("sales", lines={first: 1, second: 2})
    page.wait_for_timeout(300)
    scan(page, second)
    units(page, second).fill("9")
    press(page, "Record count")
    expect(outcome(page)).to_contain_text("Counted.")
    assert (site.shops.level(0, first), site.shops.level(0, second)) == ((9, 0), (9, 0))


def test_a_quantity_beyond_all_reason_has_to_be_confirmed(site, visit):
    product = site.product(5, name="Rice")
    page = at_work(visit, "stockroom:0", tab="receive")
    scan(page, product)
    units(page, product).fill("999999")
    assert "999,999 of Rice" in press_and_decline(page, "Receive")
    assert site.shops.level(0, product) == (5, 0)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Receive")
    expect(outcome(page)).to_contain_text("5 → 1,000,004")


def test_a_transfer_is_sent_and_booked_in_once(site, visit):
    product = site.product(10)
    page = at_work(visit, "stockroom", tab="send")
    scan(page, product)
    units(page, product).fill("6")
    page.locator("[name=to]").select_option("1")
    press(page, "Send")
    slip = outcome(page).locator(".code").inner_text()

    page.get_by_label("Store", exact=True).select_option("1")
    open_tab(page, "Receive")
    scan(page, product)
    page.get_by_label("Transfer number").locator("visible=true").fill(slip.lower())
    press(page, "Receive")
    expect(outcome(page)).to_contain_text("5 more are on their way")
    open_tab(page, "Transfers")
    card(page, slip).get_by_label(f"One more of {product}, damaged").click()
    press(card(page, slip), "Book in")
    expect(outcome(page)).to_have_text(f"Transfer {slip} is booked in.")
    assert (site.shops.level(0, product), site.shops.level(1, product)) == ((4, 0), (5, 0))


def test_a_product_scanned_into_another_field_goes_to_the_basket(site, visit):
    product, new = site.product(5), unique("New")
    page = at_work(visit, "stockroom:0", tab="receive")
    note, minutes = page.get_by_label("Delivery note"), page.get_by_label("Came earlier?")
    note.click()
    by_hand(page, "DN 5")
    scan(page, product)
    expect(units(page, product)).to_have_value("1")
    expect(note).to_have_value("DN 5")
    minutes.click()
    scan(page, new)
    expect(units(page, new)).to_have_value("1")
    expect(minutes).to_have_value("0")
    note.fill("")
    scan(page, "SLIP-77")
    press(page, "Receive")
    expect(outcome(page)).to_contain_text("5 → 6")
    expect(outcome(page)).not_to_contain_text("SLIP-77")


def test_words_that_found_a_product_become_a_new_one_only_if_that_is_meant(site, visit):
    word = unique("Kettle")
    site.product(5, name=f"Steel {word}")
    page = at_work(visit, "stockroom:0", tab="count")
    by_hand(page, f"{word}\n")
    expect(page.locator("#count .suggestions")).to_contain_text("5 here")
    assert f"No product has the code {word}" in press_and_decline(page, "Record count")
    assert site.shops.level(0, word.upper()) == (0, 0)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Record count")
    expect(outcome(page)).to_contain_text("0 → 1")
