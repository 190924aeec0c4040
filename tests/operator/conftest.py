import pytest

from tests.operator.commands import Till
from tests.support import Shops, wait_for


@pytest.fixture(scope="package")
def four_stores(tmp_path_factory):
    """Whatever the tests do to it must pass the audit."""
    with Shops(tmp_path_factory.mktemp("four_stores")) as shops:
        shops.start()
        yield shops
        Till(shops).audits_clean()


@pytest.fixture
def till(web_shop):
    statuses = web_shop.chain.statuses
    wait_for(lambda: not any(it.undelivered_notes for it in statuses().values()), "earlier news")
    return Till(web_shop.shops)
