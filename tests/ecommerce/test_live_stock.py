"""Live stock on real stores: in both clients, the command, the API and its webhooks."""

import asyncio
import json

import pytest

from ecommerce import AsyncClient, BadInput, Client, Order
from tests.api_server import serving
from tests.support import wait_for
from tests.webhook_receiver import receiving
from tiendas.protocol import commands
from tiendas.protocol.following import Follow


def levels_of(product, levels):
    return {each.store: each.available for each in levels if each.product == product}


def test_the_feed_resumes_and_merges_for_a_slow_reader(web_shop):
    product, client = web_shop.product(9, 0, 4), web_shop.client()
    web_shop.write(0, commands.Describe(safety={product: 2}))
    everything = list(client.stock())
    assert levels_of(product, everything) == {0: 7, 2: 4}
    for _ in range(3):
        web_shop.write(0, commands.Sell({product: 1}))
    wait_for(lambda: levels_of(product, client.stock(everything[-1].cursor)) == {0: 4}, "the sales")
    page = client.stock_page(everything[-1].cursor)
    assert (len(page.levels), page.more, page.silent, page.from_start) == (1, False, (), False)
    anew = web_shop.client().stock_page(page.cursor)
    assert anew.from_start and levels_of(product, anew.levels) == {0: 4, 2: 4}
    for bad in ({"after": -1}, {"after": "7"}, {"limit": 0}, {"wait": "soon"}):
        with pytest.raises(BadInput):
            client.stock_page(**bad)


def test_the_async_client_follows_holds_and_cancels(web_shop):
    product = web_shop.product(0, 3)

    async def story():
        async with AsyncClient(web_shop.shops.folder, channel=web_shop.channel) as client:
            seen = []
            async for level in client.stock(follow=True):
                if level.product == product:
                    seen.append(level.available)
                    if len(seen) == 1:
                        assert (await client.hold(Order("W1", {product: 2}))).visited == (1,)
                    elif len(seen) == 2:
                        await client.cancel("W1")
                    else:
                        break
            return seen

    assert asyncio.run(asyncio.wait_for(story(), 60)) == [3, 1, 3]


def test_a_client_follows_unasked_and_a_command_never_does(web_shop):
    relay, orders = web_shop.relay(), web_shop.orders(("W1", "nothing", 1))
    web_shop.cut(3)  # which keeps the command waiting for longer than a client takes to begin
    web_shop.ecommerce(orders, "--config", relay.folder, status=1)
    assert relay.seen and not relay.saw(Follow)
    with Client(relay.folder, channel=web_shop.channel):
        wait_for(lambda: relay.saw(Follow), "the client to follow")


def test_the_command_prints_every_level_and_then_each_change(web_shop):
    product = web_shop.product(5)
    line = {"store": 0, "product": product, "available": 5}
    assert product in web_shop.run("ecommerce", "stock").stdout
    lines = map(json.loads, web_shop.spawn("stock", "--follow").stdout)
    assert line in lines
    web_shop.write(0, commands.Sell({product: 2}))
    assert line | {"available": 3} in lines
    web_shop.cut(2)
    ran = web_shop.ecommerce("stock", status=1)
    assert line | {"available": 3} in ran.lines and "store 2" in ran.stderr


def test_the_api_serves_the_feed_and_posts_it_to_a_receiver_that_was_down(web_shop):
    product = web_shop.product(5)

    def posted():
        bodies = [json.loads(body) for code, *_, body in receiver.posts if code == 204]
        return [each["data"] for each in bodies if each["type"] == "stock.changed"]

    def units(pages):
        levels = [each for page in pages for each in page["levels"]]
        return [each["available"] for each in levels if each["product"] == product]

    with (
        receiving() as receiver,
        serving(web_shop.shops, "--stock-webhook", receiver.url) as api,
    ):
        first = api.get("/stock").json()
        wait_for(lambda: units(posted()) == units([first]) == [5], "every level")
        receiver.usual_code = 500
        web_shop.write(0, commands.Sell({product: 1}))
        assert units([api.get("/stock", params={"after": first["cursor"], "wait": 8}).json()]) == [
            4
        ]
        wait_for(lambda: "answered 500" in str(api.log), "a failed post")
        web_shop.write(0, commands.Sell({product: 1}))
        wait_for(lambda: units([api.get("/stock").json()]) == [3], "the second sale")
        receiver.usual_code = 204
        wait_for(lambda: units(posted()) == [5, 3], "the merged changes")
        web_shop.cut(1)
        wait_for(lambda: posted()[-1]["silent"] == [1], "word of the silent store")
