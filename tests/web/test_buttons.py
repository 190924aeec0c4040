"""A double press, a lost answer and a stale tab, against every button that writes.

A case sets its scene on the page, and returns the button with a test that it has acted just once.
"""

import re

import pytest
from playwright.sync_api import expect

from ecommerce import Client
from tests.support import wait_for
from tests.web.gestures import button, card, choose, outcome, press, scan, units
from tests.web.harness import unique
from tests.web.office import schedule, scheduled, started

CASES = []


def case(address, route, *, stale="refused", chain="office"):
    """A second tab is `refused`, is `harmless`, or is a `copy` that has the same ref."""

    def register(scene):
        CASES.append(pytest.param(scene, address, route, stale, chain, id=scene.__name__))
        return scene

    return register


def in_basket(page, site, label, on_hand, **fields):
    product = site.product(5)
    page.locator("[data-scan]:visible").click()
    scan(page, product, product)
    for name, value in fields.items():
        field = page.locator(f"[name={name}]:visible")
        field.select_option(value) if name == "to" else field.fill(value)
    return button(page, label), lambda: site.shops.level(0, product)[0] == on_hand


def on_card(page, name, label):
    """The whole list shows, so that another card is there to slide under a second click."""
    page.get_by_role("tab", selected=True).click()
    return button(card(page, name), label)


def two_orders(site, **options):
    product = site.product(9)
    first, _ = (site.order({product: 4}, **options).order for _ in "12")
    return product, first


def listed(site, which, order):
    return site.admin.get("/api/stores/0/orders", params={"list": which, "order": order}).json()[
        "orders"
    ]


@case("/counter#sell", "sales", stale="copy")
def sell(page, site):
    return in_basket(page, site, "Sell", 3)


@case("/counter#no-receipt", "unreceipted-returns", stale="copy")
def take_back_with_no_receipt(page, site):
    return in_basket(page, site, "Take back", 7, reason="a gift")


@case("/stockroom#receive", "deliveries", stale="copy")
def receive(page, site):
    return in_basket(page, site, "Receive", 7)


@case("/stockroom#count", "counts", stale="copy")
def count(page, site):
    return in_basket(page, site, "Record count", 2)


@case("/stockroom#write-off", "write-offs", stale="copy")
def write_off(page, site):
    return in_basket(page, site, "Write off", 3, reason="broken")


@case("/stockroom#send", "transfers", stale="copy")
def send(page, site):
    return in_basket(page, site, "Send", 3, to="2")


@case("/counter#pick", "ready")
def ready(page, site):
    _, order = two_orders(site)
    return on_card(page, order, "Ready"), lambda: not listed(site, "to_pick", order)


@case("/counter#hand-over", "pickups")
def hand_over(page, site):
    product, order = two_orders(site)
    found = on_card(page, order, "Hand over")
    card(page, order).get_by_label("Units of").fill("1")
    return found, lambda: site.shops.level(0, product) == (8, 7)


@case("/counter#pick", "shipments")
def ship(page, site):
    product, order = two_orders(site, pickup="ship")
    return on_card(page, order, "Ship"), lambda: site.shops.level(0, product) == (5, 4)


@case("/counter#put-back", "put-backs")
def put_back(page, site):
    orders = [site.order({site.product(1): 1}).order for _ in "12"]
    with Client(site.shops.folder) as client:
        for order in orders:
            site.write("ready", order=order)
            client.cancel(order)
    found = on_card(page, orders[0], "Back on the shelf")
    return found, lambda: [len(listed(site, "to_put_back", each)) for each in orders] == [0, 1]


@case("/counter#return", "returns")
def take_back(page, site):
    product = site.product(5)
    page.locator("[data-scan]:visible").click()
    scan(page, site.write("sales", lines={product: 4})["ref"])
    units(page, product).fill("1")
    return button(page, "Take back"), lambda: site.shops.level(0, product) == (2, 0)


@case("/stockroom#transfers", "arrivals")
def book_in(page, site):
    product = site.product(5, store=1)
    slip = site.write("transfers", 1, to=0, lines={product: 4})["transfer"]
    found = on_card(page, slip, "Book in")
    units(page, product).fill("1")
    return found, lambda: site.shops.level(0, product) == (1, 0)


@case("/stockroom#transfers", "call-backs")
def call_back(page, site):
    product = site.product(5)
    slip = site.write("transfers", to=1, lines={product: 4})["transfer"]
    return on_card(page, slip, "Call back"), lambda: site.shops.level(0, product) == (5, 0)


@case("/chain", "vouchings", stale="harmless", chain="machines")
def vouch(page, site):
    def is_done():
        return not site.admin.get("/api/stores").json()[1]["awaits_count"]

    site.product(1, store=1)
    site.lose_records(1)
    return button(page, "The rest is right"), is_done


def switch(page, site, label, before, after):
    def is_done():
        site.wait_for_state(2, after)
        return site.admin.post("/api/stores/2/restore").json()["changed"] == (after == "cut")

    site.admin.post(f"/api/stores/2/{'cut' if before == 'cut' else 'restore'}")
    site.wait_for_state(2, before)
    return page.locator("#stores [data-store='2']").get_by_role("button", name=label), is_done


@case("/chain", "cut", stale="harmless")
def cut(page, site):
    return switch(page, site, "Cut", "up", "cut")


@case("/chain", "restore", stale="harmless")
def restore(page, site):
    return switch(page, site, "Restore", "cut", "up")


def start(page, site, when, label, things):
    def mine():
        return [
            it
            for it in site.admin.get(f"/api/{things}").json()[things]
            if it["author"] == page.user
        ]

    before = len(mine())
    page.get_by_role("link", name="New run").click()
    choose(page, "general", "ship")
    page.locator("#places input").first.check()
    choose(page, when)
    return button(page, label), lambda: len(mine()) == before + 1


@case("/jobs", "/runs", stale="copy")
def run_now(page, site):
    return start(page, site, "Now", "Run now", "runs")


@case("/jobs", "/schedules", stale="copy")
def add_schedule(page, site):
    return start(page, site, "Repeatedly", "Add schedule", "schedules")


@case("/jobs#runs", "cancel", stale="harmless")
def cancel_run(page, site):
    run = started(site.admin, "linger")
    page.evaluate("run => location.hash = `runs/${run}`", run)
    expect(page.locator("#run .about")).to_contain_text(f"Run {run} ")
    return button(
        page, "Cancel run"
    ), lambda: site.admin.get(f"/api/runs/{run}").json()["status"] == "cancelled"


def change_schedule(page, site, label, **expected):
    name = schedule(site.admin, "ship").json()[0]["id"]
    if label == "Resume":
        site.admin.post(f"/api/schedules/{name}/pause")

    def is_done():
        found = scheduled(site.admin, name)
        return expected.items() <= found.items() if found else not expected

    return button(page.locator(f"[data-schedule={name}]"), label), is_done


@case("/jobs#schedules", "skip")
def skip(page, site):
    return change_schedule(page, site, "Skip", skip=1, revision=2)


@case("/jobs#schedules", "{change}")
def pause(page, site):
    return change_schedule(page, site, "Pause", state="paused", revision=2)


@case("/jobs#schedules", "{change}")
def resume(page, site):
    return change_schedule(page, site, "Resume", state="active", revision=3)


@case("/jobs#schedules", "{change}")
def remove_schedule(page, site):
    return change_schedule(page, site, "Remove")


@case("/jobs#schedules", "edit")
def edit_schedule(page, site):
    edit, is_done = change_schedule(page, site, "Edit", revision=2)
    edit.dispatch_event("click")
    page.locator("#edit").get_by_label("Repeat").select_option(label="Every hour")
    return button(page, "Save"), is_done


@case("/products", "/products")
def save_product(page, site):
    product = site.product(1)
    page.get_by_label("Search products").fill(product)
    press(page, f"Edit {product}")
    page.get_by_label("Barcodes").fill(f"code-{product}")

    def is_done():
        return site.admin.get("/api/stores/1/stock", params={"product": f"code-{product}"}).json()

    return button(page, "Save"), is_done


def add(page, site, kind):
    name = unique(kind)
    press(page, f"Add {kind}")
    page.locator("#person").get_by_label("Name").fill(name)
    return button(page, "Save"), lambda: name in getattr(site.access.read(), f"{kind}s")


@case("/admin", "/users")
def add_user(page, site):
    return add(page, site, "user")


@case("/admin", "/groups")
def add_group(page, site):
    return add(page, site, "group")


@case("/admin", "/users")
def new_password(page, site):
    name = site.user("view")
    old = site.access.read().users[name].password
    return button(
        page, f"New password: {name}"
    ), lambda: site.access.read().users[name].password != old


@case("/admin", "/users/remove")
def remove_user(page, site):
    name, _ = site.user("view"), site.user("view")
    return button(page, f"Remove: {name}"), lambda: name not in site.access.read().users


@case("/admin", "/groups/remove")
def remove_group(page, site):
    name = unique("group")
    site.admin.post("/api/groups", json={"ref": name, "name": name}).raise_for_status()
    return button(page, f"Remove: {name}"), lambda: name not in site.access.read().groups


@case("/admin", "/invitations", stale="copy")
def invite(page, site):
    before = len(site.logged("invited"))
    choose(page, "A web server")
    return button(page, "Make a code"), lambda: len(site.logged("invited")) == before + 1


def next_write(page, handle):
    def once(route):
        if route.request.method == "GET":
            return route.fallback()
        handle(route)
        return page.unroute("**/api/**", once)

    page.route("**/api/**", once)


def wait_until_calm(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


@pytest.mark.parametrize(("scene", "address", "route", "stale", "chain"), CASES)
def test_a_button_acts_once(request, visit, scene, address, route, stale, chain):
    site = request.getfixturevalue(chain)
    page, writes = visit(address, "admin", on=site, viewport={"width": 1280, "height": 900}), []
    page.on("dialog", lambda dialog: dialog.accept())
    page.on("request", lambda sent: sent.method == "POST" and writes.append(sent))

    def set_scene():
        made = scene(page, site)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")  # it looks again
        return made

    found, is_done = set_scene()
    found.hover()
    for pause_ms in (200, 50):
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(pause_ms)
    wait_until_calm(page)
    assert len(writes) == 1
    wait_for(is_done, "a double press to act once", 10)

    found, is_done = set_scene()
    next_write(page, lambda route: (route.fetch(), route.abort()))
    found.dispatch_event("click")  # a pointer would have to wait for the page to settle
    expect(button(page, "Try again")).to_be_visible()
    page.reload()
    press(page, "Try again")
    expect(button(page, "Try again")).to_have_count(0)
    wait_until_calm(page)
    expect(page.locator(".outcome :is(.bad, .choice)")).to_have_count(0)
    assert writes[-1].post_data_json["ref"] == writes[-2].post_data_json["ref"]
    wait_for(is_done, "a repeat to act once", 10)

    def let_another_tab_go_first(route):
        body = route.request.post_data_json | ({} if stale == "copy" else {"ref": unique("tab")})
        assert route.fetch(post_data=body).ok
        route.fallback()

    found, is_done = set_scene()
    next_write(page, let_another_tab_go_first)
    with page.expect_response(lambda answer: answer.request.method == "POST") as second:
        found.dispatch_event("click")
    assert second.value.status == (409 if stale == "refused" else 200)
    if stale == "refused":
        expect(outcome(page).locator(".bad")).to_be_in_viewport()
        expect(outcome(page).locator(".bad")).not_to_contain_text(re.compile("`| --"))
    wait_for(is_done, "two tabs to act once", 10)


def test_every_route_that_writes_has_a_case(site):
    paths = site.client().get("/api/openapi.json").json()["paths"]
    routes = {each.values[2] for each in CASES}
    writing = [path for path, methods in paths.items() if "post" in methods]
    assert [path for path in writing if not path.endswith(tuple(routes))] == []
