"""The connector against a running WooCommerce. docs/woocommerce.md says how to run it.

It installs plugins there, changes settings, and leaves products and orders: use a scratch site.
"""

import json
import os
import re
import time
from contextlib import suppress

import httpx
import pytest
from playwright.sync_api import TimeoutError as Timeout
from playwright.sync_api import expect

from ecommerce.woocommerce.signing import Signer
from tests.ecommerce.woocommerce.harness import Item, running
from tests.ecommerce.woocommerce.real_site import ADDRESS, EMAIL, RealSite, field, plain
from tests.ecommerce.woocommerce.scenarios import Scenarios
from tests.ecommerce.woocommerce.stand_in import StandIn
from tests.support import wait_for
from tiendas.protocol import commands
from tiendas.system.webhooks import signing_key

pytestmark = [pytest.mark.real_shop, pytest.mark.timeout(1500)]
PRODUCTS = 5_000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(tmp_path_factory.mktemp("woocommerce"), RealSite) as harness:
        yield harness


@pytest.fixture
def page(browser, shop):
    with browser.new_context(base_url=shop.site.url) as context:
        context.set_default_timeout(90_000)
        context.route(lambda url: not url.startswith(shop.site.url), lambda route: route.abort())
        yield context.new_page()


def sees(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible(timeout=90_000)


def place_order(page):
    """The block checkout drops a click that comes while it is saving an address."""

    def is_sent():
        with (
            suppress(Timeout),
            page.expect_request(re.compile(r"v1/checkout&_locale"), timeout=5000),
        ):
            page.get_by_role("button", name="Place Order").click()
            return True
        return False

    wait_for(is_sent, "the order to be sent")


def call(shop, url, action, signed_as=None, key=None, **question):
    body = json.dumps(question).encode()
    headers = Signer(signing_key(key or shop.key, "key")).call_headers(signed_as or action, body)
    headers["content-type"] = "application/json"
    query = {"rest_route": f"/tiendas/v1/{action}"}
    got = httpx.post(url, params=query, content=body, headers=headers, timeout=60, trust_env=False)
    return json.loads(got.json()["body"]) if got.is_success else got.status_code


class TestRealShop(Scenarios):
    pass


def test_the_stand_in_answers_as_the_real_shop_does(shop):
    def transcript(site):
        def ask(action, **question):
            return call(shop, site.url, action, **question)

        since = ask("changes", since=None)["now"]
        parent = site.add_product(f"{sku}P", 8, name="Shirt", kind="variable")
        size = site.add_product(f"{sku}S", None, parent=parent)
        tea = site.add_product(sku, 3, name="Tea & <b>cake</b>", barcode=str(int(sku[1:], 16)))
        shelves = [{"id": tea, "link": sku, "level": 7}]
        late = ask("levels", turn=-1, shelves=shelves)
        done = ask("levels", turn=late["turn"], shelves=shelves)
        said = [late["written"], done["written"], done["turn"] - late["turn"]]
        said += ask("products", ids=[parent, size, tea, 10**9])
        order = site.add_order(tea, "processing")
        site.set_quantity(order, 3)
        site.refund(order, 1)
        report = {"order": order, "seen_status": "processing", "seen_notes": 0}
        report |= {
            "status": "tiendas-ready",
            "notes": [{"key": "k", "text": "<i>", "for_customer": True}],
        }
        said += [ask("report", **report), ask("report", **report), "<i>" in site.notes(order)]
        said += [*ask("orders", ids=[order, tea]), site.level(tea)]
        said.append(order in ask("changes", since=None)["orders"])
        site.delete(order, for_good=False)
        changes = ask("changes", since=since)
        said += [order in changes["orders"], {parent, size, tea} <= set(changes["products"])]
        said += [order in ask("changes", since=None)["orders"], *ask("orders", ids=[order])]
        site.delete(order, for_good=True)
        said += [
            ask("orders", ids=[order]),
            ask("orders", key="A" * 40),
            ask("orders", signed_as="hold"),
        ]
        own = ("id", "parent", "tag", "url")  # each site has its own values for these
        return [
            {name: type(it) if name in own else it for name, it in each.items()}
            if isinstance(each, dict)
            else each
            for each in said
        ]

    sku = shop.sku()
    shop.kill()
    try:
        with StandIn(None, f"http://127.0.0.1:{shop.port}", shop.key) as stand_in:
            assert transcript(stand_in) == transcript(shop.site)
    finally:
        shop.start()


def test_a_counter_sale_shows_as_sold_out_within_two_seconds(shop, page, tmp_path):
    took_s = []
    with shop.site.new_client() as visitor:
        for _ in range(5):
            item = shop.item(1)
            path = f"/?rest_route=/wc/store/v1/products/{item.id}"
            assert visitor.get(path).json()["is_in_stock"]
            began_at = time.monotonic()
            assert shop.sell(0, item.sku)
            wait_for(lambda: not visitor.get(path).json()["is_in_stock"], "sold out")  # noqa: B023
            took_s.append(round(time.monotonic() - began_at, 2))
    print(f"sold out after {took_s} s, at a load of {os.getloadavg()[0]:.1f}")
    page.goto(f"/?p={item.id}&post_type=product")
    sees(page, "Out of stock")
    page.screenshot(path=tmp_path / "sold_out.png")
    assert max(took_s) < 2


def test_the_block_checkout_in_a_browser(shop, page, tmp_path):
    item = shop.item(0, 2, name="Mate imperial")
    page.goto(f"/?add-to-cart={item.id}")
    page.goto(shop.site.checkout_path)
    # A request that overlaps this one would save WooCommerce's session over the choice.
    with page.expect_response(lambda answer: "select-shipping-rate" in answer.url):
        page.get_by_role("radio", name="Pickup").first.click()
    expect(page.get_by_role("radio", name="Centro")).to_be_checked()
    page.get_by_label("Email address").fill(EMAIL)
    for name in ("first_name", "last_name", "address_1", "city", "postcode"):
        page.locator(f"#billing-{name}").fill(ADDRESS[name])
    page.get_by_role("radio", name="Cash on delivery").check()
    place_order(page)
    sees(page, "You can collect your order at: Norte")
    page.screenshot(path=tmp_path / "refused.png", full_page=True)
    with page.expect_response(lambda answer: "select-shipping-rate" in answer.url):
        page.get_by_role("radio", name="Norte").check()
    place_order(page)
    sees(page, "order has been received")
    page.screenshot(path=tmp_path / "received.png", full_page=True)
    shop.promised(item, 0, 1)


def test_the_classic_checkout_and_a_staff_edit_in_a_browser(shop, page, tmp_path):
    item = shop.item(0, 3, name="Yerba 1 kg")
    page.goto(f"/?add-to-cart={item.id}")
    page.goto(shop.site.classic_path)
    for name in ("first_name", "last_name", "address_1", "city", "postcode"):
        page.locator(f"#billing_{name}").fill(ADDRESS[name])
    page.locator("#billing_email").fill(EMAIL)
    page.get_by_label("Cash on delivery").check()
    for store, outcome in enumerate(("You can collect your order at", "order has been received")):
        page.get_by_label(f"Pickup at {shop.shops.config.network.names[store]}").check()
        page.locator("#place_order").click()
        sees(page, outcome)
        page.screenshot(path=tmp_path / f"classic{store}.png", full_page=True)
    order = shop.site.api("GET", "wc/v3/orders", product=item.id, status="processing")[0]["id"]
    shop.code(order)
    shop.site.set_status(order, "on-hold")  # WooCommerce lets only such an order be edited
    page.request.post("/wp-login.php", form={"log": shop.site.user, "pwd": shop.site.password})
    page.goto(call(shop, shop.site.url, "orders", ids=[order])[0]["url"])
    page.locator("tr.item").hover()
    page.locator("tr.item .edit-order-item").click()
    page.locator("tr.item input.quantity").fill("2")
    page.locator("button.save-action").click()
    shop.promised(item, 0, 2)
    shop.note(order, "now has")
    shop.shows(item, 1)
    page.reload()
    page.screenshot(path=tmp_path / "order.png", full_page=True)
    assert not [text for text in shop.site.notes(order) if "→" in text]  # WooCommerce's deductions


def test_the_classic_checkout_does_not_block_a_shopper_with_her_own_hold(shop):
    item, other = shop.item(1), shop.item(1)
    shopper = shop.site.shopper(classic=True)
    assert shopper.check_out({item: 1}, store=0, pay="later").order
    shop.shows(item, 0)
    assert "declined" in shopper.check_out({item: 1}, store=0, pay="declined").refusal
    assert shopper.check_out({item: 1}, store=0, pay="later").order
    shop.shows(item, 0)
    shop.code(shopper.check_out({item: 1, other: 1}, store=0).order)
    shop.promised(item, 1)


def test_the_page_that_pays_for_an_order_asks_for_a_hold_too(shop):
    item = shop.item(1)
    order = shop.site.add_order(item.id, "pending")
    url = shop.site.api("GET", f"wc/v3/orders/{order}")["payment_url"]
    assert shop.sell(0, item.sku)
    with shop.site.new_client() as payer:

        def pay():
            form = {"woocommerce-pay-nonce": field(payer.get(url), "woocommerce-pay-nonce")}
            return payer.post(url, data=form | {"woocommerce_pay": 1, "payment_method": "bacs"})

        assert "no longer have enough" in plain(pay().text)
        shop.stock(item.sku, 1)
        pay()
    shop.becomes(order, "on-hold")
    shop.promised(item, 1)


def test_the_owner_may_choose_to_sell_while_the_connector_is_away(shop):
    item = shop.item(1)
    shop.kill()
    try:
        assert "does not answer" in shop.site.set_plugin(sell_blind="1")
        orders = [shop.buy({item: 1}, store=0) for _ in range(2)]
    finally:
        shop.start()
        assert "The connector answers" in shop.site.set_plugin()
    wait_for(lambda: "on-hold" in map(shop.site.status, orders), "one to be flagged")
    shop.promised(item, 1)


def test_five_thousand_products_sync(shop):
    site, skus = shop.site, [f"BULK{number}" for number in range(PRODUCTS)]
    shop.kill()
    there = {}
    ids = call(shop, site.url, "changes", since=None)["products"]
    for start in range(0, len(ids), 500):
        there |= {
            it["sku"]: it["id"]
            for it in call(shop, site.url, "products", ids=ids[start : start + 500])
        }
    new = [
        {"sku": sku, "name": sku, "regular_price": "5", "manage_stock": True, "stock_quantity": 1}
        for sku in skus
        if sku not in there
    ]
    for start in range(0, len(new), 100):
        made = site.api("POST", "wc/v3/products/batch", create=new[start : start + 100])["create"]
        there |= {each["sku"]: each["id"] for each in made}
    first = site.level(there[skus[0]])  # an earlier run's levels must all change too
    levels = {sku: first + 1 + number % 7 for number, sku in enumerate(skus)}
    began_at = time.monotonic()
    shop.ecommerce("woocommerce", "import", "--site", site.url)
    import_s = time.monotonic() - began_at
    for start in range(0, PRODUCTS, 1000):
        shop.write(0, commands.Receive({sku: levels[sku] for sku in skus[start : start + 1000]}))
    shop.start()
    print(f"import {import_s:.1f} s, levels {shop.logged('in_step')[0]['took_s']} s")
    print(f"at a load of {os.getloadavg()[0]:.1f}")
    shown = call(shop, site.url, "products", ids=[there[sku] for sku in skus])
    assert {each["sku"]: each["level"] for each in shown} == levels
    shop.restart()
    print(f"a restart checks them in {shop.logged('in_step')[0]['took_s']} s")
    assert shop.sell(0, skus[-1])
    shop.shows(Item(there[skus[-1]], skus[-1]), levels[skus[-1]] - 1)
