"""Fixtures for any page's tests: `site`, and `visit` for a logged-in browser."""

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.machines import Machines
from tests.stock.lone_store import LoneStore
from tests.support import Shops
from tests.web.harness import PASSWORD, Site
from tests.web.office import install_jobs
from tiendas.model.days import Days
from tiendas.protocol.commands import Sell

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


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """A console, and four stores in folders of their own. Store 0 sold 40 units a minute before
    the chain's last midnight, and 3 just after it. Store 3 is there to be retired.
    """
    hours = (12 - datetime.now(UTC).hour) or 1  # so that it is about noon, but not in UTC
    zone = f"Etc/GMT{-hours:+}"
    with Machines(tmp_path_factory.mktemp("machines") / "chain", 4) as shops:
        network = shops.folder / "network.toml"
        network.write_text(f'timezone = "{zone}"\n{network.read_text()}')
        midnight = Days(zone).start(Days(zone).of(time.time()))
        shops.data(0).mkdir()
        store = LoneStore({"MIDNIGHT": 45}, shops.data(0) / "store0.db", midnight - 60)
        store.do(Sell({"MIDNIGHT": 40}))
        store.wait(61)
        store.do(Sell({"MIDNIGHT": 3}))
        store.durable_stock.close()
        shops.start()
        with Site(shops) as site:
            yield site
            assert site.logged("fault") == []


@pytest.fixture
def visit(browser, request):
    """Opens a path as a new user with these grants. A script or policy error fails the test."""
    contexts, faults = [], []

    def open_page(path, *grants, on=None, through=None, **options):
        site = on or request.getfixturevalue("site")
        url = through or site.url
        contexts.append(browser.new_context(base_url=url, locale="en-US", **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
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
