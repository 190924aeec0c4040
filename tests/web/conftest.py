"""Fixtures for any page's tests: `site`, and `visit` for a logged-in browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import Shops
from tests.web.harness import PASSWORD, Site
from tests.web.office import install_jobs

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Three stores and a console, shared: use products of your own, and leave every store up."""
    with Shops(tmp_path_factory.mktemp("web") / "chain", 3) as shops:
        shops.start()
        with Site(shops) as site:
            yield site
            assert site.logged("http") + site.logged("monitor") == []
            faults = [each["message"] for each in site.logged("fault")]
            assert [each for each in faults if "access.key is damaged" not in each] == []


@pytest.fixture(scope="session")
def office(site):
    """The same site, with the sample jobs installed."""
    install_jobs(site)
    return site


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def visit(browser, site):
    """Opens a path as a new user with these grants. A script or policy error fails the test."""
    contexts, faults = [], []

    def open_page(path, *grants, **options):
        contexts.append(browser.new_context(base_url=site.url, locale="en-US", **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("request", lambda sent: sent.url.startswith(site.url) or faults.append(sent.url))
        if grants:
            page.user = site.user(*grants)
            cookies = site.session(page.user, PASSWORD).cookies.items()
            page.context.add_cookies([{"name": n, "value": v, "url": site.url} for n, v in cookies])
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
