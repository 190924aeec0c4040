"""What a person at a page does: scanning, typing, pressing, and reading the outcome."""

import time

from playwright.sync_api import expect

from tests.web.harness import PASSWORD

PHONE = {"width": 360, "height": 740}
TIMES = "\N{MULTIPLICATION SIGN}"
STOCKROOM_TABS = "receive", "count", "write-off", "send", "transfers"


def at_work(visit, *grants, tab="sell", **options):
    page = visit(
        f"/{'stockroom' if tab in STOCKROOM_TABS else 'counter'}#{tab}", *grants, **options
    )
    expect(page.locator(f"#{tab} [data-scan]")).to_be_focused()
    return page


def keys(page, text, gap_s):
    """Each key carries its own time, so that a busy machine makes no scanner look like a hand."""
    if not hasattr(page, "devtools"):
        page.devtools, page.key_at = page.context.new_cdp_session(page), 0
    page.key_at = max(time.time(), page.key_at + 0.5)
    for letter in text:
        page.key_at += gap_s
        key = {"key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}
        key = key if letter == "\n" else {"key": letter, "text": letter}
        page.devtools.send(
            "Input.dispatchKeyEvent", {"type": "keyDown", "timestamp": page.key_at} | key
        )


def scan(page, *codes):
    for code in codes:
        keys(page, f"{code}\n", 0.005)


def by_hand(page, text):
    keys(page, text, 0.15)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name):
    button(within, name).click()


def log_in(page, user, password=PASSWORD):
    page.get_by_label("User").fill(user)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def outcome(page):
    return page.locator(".outcome:visible")


def card(page, text):
    return page.locator(".order:visible", has_text=text)


def units(page, product):
    return page.get_by_label(f"Units of {product}", exact=True).locator("visible=true")


def choose(page, *labels):
    for label in labels:
        page.locator(".choices label", has_text=label).first.click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def freeze(page, pattern):
    """The page goes on showing what it has, as a tab does whose next look is not yet due."""
    seen = {}

    def answer(route):
        if route.request.method != "GET":
            return route.fallback()
        if route.request.url not in seen:
            seen[route.request.url] = route.fetch().text()
        return route.fulfill(body=seen[route.request.url], content_type="application/json")

    page.route(pattern, answer)
