import shutil
from contextlib import ExitStack
from functools import partial
from itertools import count

import pytest

from tests.machines import Machines
from tests.support import Shops
from tests.web_shop import WebShop

pytest_plugins = ["tests.needs"]

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def open_shops(tmp_path):
    """Call it with each store's opening stock, to get a running chain of that many stores."""
    with ExitStack() as stack:
        numbers = count()

        def open_them(*stocks, start=True, max_quantity=256, kind=Shops):
            folder = tmp_path / f"chain{next(numbers)}"
            shops = stack.enter_context(kind(folder, len(stocks), max_quantity))
            for store, stock in enumerate(stocks):
                shops.write_stock(store, stock)
            if start:
                shops.start()
            return shops

        yield open_them


@pytest.fixture
def open_machines(open_shops):
    """As `open_shops`, with a folder for each store."""
    return partial(open_shops, kind=Machines)


@pytest.fixture(scope="module")
def four_stores(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("four_stores")) as shops:
        shops.start()
        yield shops


@pytest.fixture(scope="session")
def database_server():
    from tests.postgres import postgres  # only these tests pay for importing psycopg

    with postgres() as server:
        yield server


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # only these tests pay for importing it

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def web_shop(four_stores, tmp_path):
    with WebShop(four_stores, tmp_path) as shop:
        yield shop
