"""What each request does, in terms of the client. Nothing here knows of HTTP."""

import time
from collections import Counter
from collections.abc import Awaitable
from operator import attrgetter

from ecommerce.api.metrics import Metrics
from ecommerce.api.shapes import (
    MAX_TIMEOUT_S,
    ApiHealth,
    BatchPlacement,
    BatchResults,
    OnlineStock,
    OrderAmendment,
    OrderChange,
    OrderPlacement,
    OrderReservation,
    StoreList,
    TimedOrderChange,
)
from ecommerce.client.asynchronous import AsyncClient
from ecommerce.client.core import Duration, seconds
from ecommerce.model import EventPage, LevelPage, Order, OrderPage, Result
from ecommerce.rules.store_health import silence
from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, TiendasError
from tiendas.model.ids import clean_id
from tiendas.model.products import Found
from tiendas.model.values import Status

MAX_ORDERS_IN_FLIGHT = 100_000
HEALTH_AGE_S = 3.0  # a store that was heard this lately is not asked


class OrderRejected(BadInput):
    def __init__(self, result: Result) -> None:
        super().__init__(result.reason, result.reason_code)
        self.result = result


class Overloaded(TiendasError):
    """Nothing was sent."""

    code = ReasonCode.OVERLOADED


class ShopOperations:
    def __init__(self, client: AsyncClient, metrics: Metrics) -> None:
        self._client = client
        self._metrics = metrics

    async def place(self, order: str, body: OrderPlacement) -> Result:
        _bounded(body.timeout)
        self._admit(1)
        try:
            result = await self._client.place(Order(order, body.lines), **body.options)
        finally:
            self._metrics.in_flight -= 1
        self._metrics.orders[result.status] += 1
        if result.status is Status.REJECTED:
            raise OrderRejected(result)
        return result

    async def place_batch(self, body: BatchPlacement) -> BatchResults:
        _bounded(body.timeout)
        ids, results = _distinct_ids(body), list[Result]()
        self._admit(len(ids))
        try:
            async for settled in self._client.place_batches(body.orders, **body.options):
                results += settled
        finally:
            self._metrics.in_flight -= len(ids)
        self._metrics.orders.update(map(attrgetter("status"), results))
        by_id = dict(zip(map(attrgetter("order"), results), results, strict=True))
        return BatchResults(list(map(by_id.__getitem__, ids)))

    def status(self, order: str) -> Awaitable[Result]:
        return self._client.status(order)

    def confirm(self, order: str, body: OrderChange) -> Awaitable[Result]:
        return self._client.confirm(order, timeout=_bounded(body.timeout))

    def cancel(self, order: str, body: OrderChange) -> Awaitable[Result]:
        return self._client.cancel(order, timeout=_bounded(body.timeout))

    def reserve(self, order: str, body: OrderReservation) -> Awaitable[Result]:
        timeout = _bounded(body.timeout)
        return self._client.reserve(
            order, body.hold, ship=body.ship, note=body.note, link=body.link, timeout=timeout
        )

    def amend(self, order: str, body: OrderAmendment) -> Awaitable[Result]:
        return self._client.amend(order, body.lines, timeout=_bounded(body.timeout))

    def extend(self, order: str, body: TimedOrderChange) -> Awaitable[Result]:
        return self._client.extend(order, body.hold, timeout=_bounded(body.timeout))

    async def availability(self, products: tuple[str, ...], max_age_s: float) -> OnlineStock:
        found = await self._client.availability(products, max_age=max_age_s)
        age_s = max(0.0, time.time() - found.at.timestamp())
        return OnlineStock(found.stores, found.silent, found.at, round(age_s, 3))

    def stock(self, after: int, limit: int, wait_s: float) -> Awaitable[LevelPage]:
        return self._client.stock_page(after, limit, wait=wait_s)

    def events(self, after: int, limit: int, wait_s: float) -> Awaitable[EventPage]:
        return self._client.event_page(after, limit, wait=wait_s)

    def orders(self, after: int, limit: int, status: Status | None) -> Awaitable[OrderPage]:
        return self._client.order_page(after, limit, status=status)

    async def search(self, words: str, limit: int) -> Found:
        return await self._client.search(words, limit)

    async def stores(self) -> StoreList:
        return StoreList(await self._client.stores())

    async def health(self) -> ApiHealth:
        if engine := self._client.core.running_engine:
            engine.check_journal()
        found = await self._client.availability([], max_age=HEALTH_AGE_S)
        if found.silent and not found.stores:
            raise NoAnswer(silence(found.silent), facts=Facts(stores=found.silent))
        return ApiHealth(self._client.core.channel, found.silent)

    def metrics(self) -> str:
        return self._metrics.as_text()

    def _admit(self, orders: int) -> None:
        if self._metrics.in_flight + orders > MAX_ORDERS_IN_FLIGHT:
            raise Overloaded(
                f"{MAX_ORDERS_IN_FLIGHT:,} orders are in flight: send these again soon"
            )
        self._metrics.in_flight += orders


def _bounded(timeout: Duration | None) -> Duration | None:
    if timeout is not None and seconds(timeout, "timeout") > MAX_TIMEOUT_S:
        raise BadInput(f"timeout: a request waits at most {MAX_TIMEOUT_S} s")
    return timeout


def _distinct_ids(body: BatchPlacement) -> list[str]:
    """Results are matched to orders by id, so a bad or repeated id refuses the whole request."""
    ids = [clean_id(order.id) for order in body.orders]
    if len(set(ids)) < len(ids):
        ((twin, _),) = Counter(ids).most_common(1)
        raise BadInput(f"the order id {twin!r} is in the request more than once")
    return ids
