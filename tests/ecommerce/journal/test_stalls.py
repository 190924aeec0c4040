"""A journal that does not answer holds no caller past its timeout, and loses nothing."""

import asyncio
from contextlib import closing

import apsw
import pytest

from ecommerce import AsyncClient, Client, Order, StorageError
from ecommerce.client.engine import _patience_s
from ecommerce.rules.requests import AmendOrder
from tests.api_server import serving
from tests.postgres import postgres
from tests.support import wait_for


def test_a_process_that_holds_the_lock_is_named_in_every_way_of_calling(web_shop):
    product, client = web_shop.product(9), web_shop.client()
    orders = [Order(f"W{number}", {product: 1}) for number in range(4)]
    client.place(orders[0])

    async def place_awaited(other):
        await other.place(orders[3], timeout=1)

    awaited = AsyncClient(web_shop.shops.folder, channel=web_shop.channel)
    awaited.core.engine()
    path = web_shop.shops.config.journal(web_shop.channel)
    with closing(awaited.core), closing(apsw.Connection(str(path))) as stopped:
        stopped.set_busy_timeout(30_000)
        stopped.execute("BEGIN IMMEDIATE")
        for call in (
            lambda: client.place(orders[1], timeout=1),
            lambda: list(client.place_many(orders[2:3], timeout=1)),
            lambda: client.cancel("W0", timeout=1),
            lambda: asyncio.run(place_awaited(awaited)),
        ):
            with pytest.raises(StorageError, match="a stopped process may hold its lock"):
                call()
        stopped.execute("ROLLBACK")
    assert {result.status for result in client.place_many(orders)} == {"confirmed"}
    assert web_shop.on_hand(product)[0] == 5


def test_an_amendment_waits_for_a_hung_journal_as_long_as_its_timeout():
    assert _patience_s(AmendOrder("W1", {"A": 1}, timeout_s=1.5)) == 1.5


def test_a_standby_is_passed_over_and_a_missing_one_fails_calls_and_health(web_shop):
    product = web_shop.product(9)
    with postgres() as primary:
        with postgres(standby_of=primary) as standby:
            both = primary.url.replace("@", f"@127.0.0.1:{standby.port},")
            with Client(web_shop.shops.folder, channel=web_shop.channel, journal=both) as client:
                assert client.place(Order("W1", {product: 1})).status == "confirmed"
        with serving(web_shop.shops, "--channel", web_shop.channel, TIENDAS_JOURNAL=both) as api:
            assert api.place("W2", {product: 1}).status_code == 200
            primary.require_standby()
            refused = api.place("W3", {product: 1}, timeout=1)
            assert refused.status_code == 503 and "standby" in refused.json()["error"]
            wait_for(lambda: api.get("/health").status_code == 503, "the health to fail")
            primary.require_standby(False)
            wait_for(lambda: api.get("/health").status_code == 200, "the health to return")
            assert api.place("W3", {product: 1}).json()["status"] == "confirmed"
    assert web_shop.on_hand(product)[0] == 6
