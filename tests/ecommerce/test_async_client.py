import asyncio
from contextlib import aclosing
from inspect import signature
from itertools import count

import pytest

from ecommerce import AsyncClient, Client, Order, TiendasError, UnknownOrder
from tests.ecommerce.ledgers import batches_kept, times_filled
from tiendas.protocol import commands


@pytest.fixture
def client(web_shop):
    """Each `asyncio.run` of a test is another loop, which the client must take in its stride."""
    client = AsyncClient(web_shop.shops.folder, channel=web_shop.channel)
    yield client
    asyncio.run(client.close())


async def listed(results):
    return [each async for each in results]


async def together(*calls):
    return await asyncio.gather(*calls, return_exceptions=True)


def test_both_clients_have_the_same_methods():
    sync, later = ({name for name in dir(each) if name[0] != "_"} for each in (Client, AsyncClient))
    assert sync == later
    for name in sync:
        first, second = (
            (
                method.__doc__,
                [(p.name, p.kind, p.default) for p in signature(method).parameters.values()],
            )
            for method in (getattr(Client, name), getattr(AsyncClient, name))
        )
        assert first[0] and first == second, name


def test_an_order_goes_from_hold_to_event(web_shop, client):
    product = web_shop.product(5)
    assert asyncio.run(client.hold(Order("W1", {product: 2}))).status == "held"
    assert asyncio.run(client.availability([product])).stores[0] == {product: 3}
    code = asyncio.run(client.reserve("W1")).code
    web_shop.write(0, commands.Pickup(code))

    async def first_event():
        async with aclosing(client.events(follow=True)) as events:
            return await anext(events)

    assert asyncio.run(first_event()).kind == "picked_up"
    found = asyncio.run(listed(client.statuses(["W1", "W2"])))
    assert {each.order: each.status for each in found} == {"W1": "confirmed", "W2": "rejected"}
    with pytest.raises(UnknownOrder):
        asyncio.run(client.cancel("W2"))


def test_tasks_share_batches(web_shop, client):
    product = web_shop.product(2000)
    asyncio.run(client.place(Order("first", {product: 1})))
    orders = [Order(f"W{number}", {product: 1}) for number in range(1000)]
    results = asyncio.run(together(*map(client.place, orders)))
    assert [(each.order, each.status) for each in results] == [(o.id, "confirmed") for o in orders]
    assert len(batches_kept(web_shop)) < 10


def test_tasks_that_come_together_each_get_their_own_answer(web_shop, client):
    product = web_shop.product(20)
    asyncio.run(client.place(Order("first", {product: 1})))
    *results, wrong_type = asyncio.run(
        together(
            client.place(Order("W1", {product: 1})),
            client.place(Order(" W1 ", {product: 2})),
            client.place(Order(7, {product: 1}), pickup="later"),
            client.place(Order(" W3", {product: 0})),
            client.place(Order("\n", {product: 1})),
            client.place(Order("W4", {product: 99})),
            client.place("W5"),
        )
    )
    statuses = [each.status for each in results]
    assert sorted(statuses[:2]) == ["confirmed", "rejected"]
    assert statuses[2:] == ["reserved", "rejected", "rejected", "out_of_stock"]
    assert isinstance(wrong_type, TypeError)


def test_cancelled_calls_are_filled_once_and_disturb_nobody(web_shop, client):
    product = web_shop.product(200, 200)
    orders = [Order(f"W{number}", {product: 1}) for number in range(300)]

    async def cancel_some():
        async with client:
            tasks = [asyncio.create_task(client.place(order)) for order in orders]
            for task in tasks[::3]:
                await asyncio.sleep(0)
                task.cancel()
            results = await together(*tasks)
            assert isinstance(results[0], asyncio.CancelledError)
            assert {each.status for each in results[1::3]} == {"confirmed"}
            return await listed(client.place_many(orders))

    assert {each.status for each in asyncio.run(cancel_some())} == {"confirmed"}
    assert times_filled(web_shop) == {order.id: 1 for order in orders}


def test_an_async_iterable_may_wait_for_its_own_results_and_fail(web_shop, client):
    product, answered = web_shop.product(5), []

    async def converse():
        heard = asyncio.Queue()

        async def orders():
            for number in range(3):
                yield Order(f"W{number}", {product: 1})
                await heard.get()
            yield Order("last", {product: 1})
            raise OSError("the feed broke")

        async for result in client.place_many(orders()):
            answered.append(result.order)
            heard.put_nowait(None)

    with pytest.raises(OSError, match="the feed broke"):
        asyncio.run(converse())
    assert answered == ["W0", "W1", "W2", "last"]


def test_an_endless_stream_is_read_only_so_far_ahead(web_shop, client):
    product, taken = web_shop.product(10**6), count()

    async def take_one():
        orders = (Order(f"W{number}", {product: 1}) for number in taken)
        async with aclosing(client.place_many(orders, pickup="later")) as results:
            await anext(results)
            for _ in range(100):
                await asyncio.sleep(0)
        await asyncio.sleep(0)
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(take_one())
    assert next(taken) <= 10_000


def test_closing_ends_the_calls_in_flight(web_shop, client):
    product = web_shop.product(5)
    asyncio.run(client.place(Order("first", {product: 1})))
    web_shop.cut(0)

    async def place_and_close():
        order = Order("W1", {product: 1})
        return await together(client.place(order), client.place(order), client.close())

    for answer in asyncio.run(place_and_close())[:2]:
        assert isinstance(answer, TiendasError) or answer.status == "unavailable"
