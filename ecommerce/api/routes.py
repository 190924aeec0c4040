"""The API's routes. Litestar reads their signatures for its checks and its OpenAPI document."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import msgspec
from litestar import get, post, put
from litestar.handlers import HTTPRouteHandler
from litestar.openapi.spec import Example
from litestar.params import Body, JSONBody, PathParameter, QueryParameter
from litestar.types import ASGIApp, Receive, Scope, Send

from ecommerce.api.failures import failing
from ecommerce.api.metrics import TEXT_FORMAT
from ecommerce.api.reading import ShopRequest, check_url
from ecommerce.api.shapes import (
    MAX_AGE_S,
    MAX_BATCH_BYTES,
    MAX_WAIT_S,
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
from ecommerce.api.shop import ShopOperations
from ecommerce.client.operations import (
    EVENTS_A_PAGE,
    LEVELS_A_PAGE,
    MATCHES_A_PAGE,
    MAX_CURSOR,
    ORDERS_A_PAGE,
)
from ecommerce.model import EventPage, LevelPage, OrderPage, Result
from tiendas.model.limits import MAX_ID_CHARS, MAX_ORDER_LINES
from tiendas.model.products import Found
from tiendas.model.values import Status
from tiendas.protocol.products import PAGE_LISTINGS

ORDER = "/orders/{id:str}"

OrderId = Annotated[
    str,
    PathParameter(
        description="Your id for the order, percent-encoded. It may hold #, / and spaces.",
        examples=[Example(value="W1")],
        schema_extra={"minLength": 1, "maxLength": MAX_ID_CHARS},  # the client checks them
    ),
]
Products = Annotated[
    list[str],
    QueryParameter(
        min_items=1, max_items=MAX_ORDER_LINES, description="Repeat it for more products."
    ),
]
MaxAge = Annotated[
    float, QueryParameter(ge=0, le=MAX_AGE_S, description="Accept an answer this many seconds old.")
]
After = Annotated[int, QueryParameter(ge=0, le=MAX_CURSOR, description="The last cursor you saw.")]
PageSize = Annotated[
    int, QueryParameter(ge=1, le=EVENTS_A_PAGE, description="The most events to return.")
]
LevelsAPage = Annotated[
    int, QueryParameter(ge=1, le=LEVELS_A_PAGE, description="The most levels to return.")
]
Wait = Annotated[
    float, QueryParameter(ge=0, le=MAX_WAIT_S, description="Wait this many seconds for a change.")
]
OrdersAPage = Annotated[
    int, QueryParameter(ge=1, le=ORDERS_A_PAGE, description="The most orders to return.")
]
MatchesAPage = Annotated[
    int, QueryParameter(ge=1, le=PAGE_LISTINGS, description="The most products to return.")
]
Words = Annotated[str, QueryParameter(description="Parts of a name, an id or a barcode.")]
OnlyStatus = Annotated[Status | None, QueryParameter(description="Only orders in this status.")]
ONE_ORDER = Example(value={"lines": {"A": 2}, "pickup": "checkout"})
NEW_LINES = Example(value={"lines": {"A": 1, "B": 1}})
TWO_ORDERS = Example(
    value={"orders": [{"id": "W1", "lines": {"A": 2}}, {"id": "W2", "lines": {"B": 1}}]}
)


def routes(shop: ShopOperations) -> list[HTTPRouteHandler]:
    return [*_placing(shop), *_following(shop), *_looking(shop)]


def _placing(shop: ShopOperations) -> list[HTTPRouteHandler]:
    async def place(
        id: OrderId, data: Annotated[OrderPlacement, Body(examples=[ONE_ORDER])]
    ) -> Result:
        return await shop.place(id, data)

    one = put(
        ORDER,
        summary="Place an order. Repeating it is safe, and a business no is a 200 too: "
        "read `status`.",
        responses=failing(409, 413, 429, 503),
        middleware=[_called_directly(place)],
    )

    @post(
        "/orders",
        summary="Place many orders. Each has its own result, which is `rejected` for bad or "
        "other lines.",
        status_code=200,
        responses=failing(413, 429, 503),
        request_max_body_size=MAX_BATCH_BYTES,
    )
    async def place_batch(
        data: Annotated[BatchPlacement, Body(examples=[TWO_ORDERS])],
    ) -> BatchResults:
        return await shop.place_batch(data)

    return [one(place), place_batch]


def _called_directly(handler: Callable[[str, Any], Awaitable[Result]]) -> Callable[..., ASGIApp]:
    """A route's last middleware. Litestar's own call of a handler costs half as much as an order.

    It skips guards, dependencies and hooks, so it does the work of the API's one guard itself.
    """

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        request = ShopRequest(scope, receive, send)
        await check_url(request, request.route_handler)
        result = await handler(request.path_params["id"], await request.json())
        body = msgspec.json.encode(result)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    return lambda app: answer


def _following(shop: ShopOperations) -> list[HTTPRouteHandler]:
    def change(verb: str, summary: str) -> post:
        responses = failing(404, 413, 503)
        return post(f"{ORDER}/{verb}", summary=summary, status_code=200, responses=responses)

    @get(
        ORDER,
        summary="Where an order stands. An open one is checked with its store.",
        responses=failing(404, 503),
    )
    async def status(id: OrderId) -> Result:
        return await shop.status(id)

    @change("reserve", "Put a held order on the pick list, once it is paid.")
    async def reserve(id: OrderId, data: JSONBody[OrderReservation]) -> Result:
        return await shop.reserve(id, data)

    @change("amend", "Change an open order's lines, all or nothing: read `amended`.")
    async def amend(
        id: OrderId, data: Annotated[OrderAmendment, Body(examples=[NEW_LINES])]
    ) -> Result:
        return await shop.amend(id, data)

    @change("confirm", "Hand an order over. It may turn out to have expired.")
    async def confirm(id: OrderId, data: JSONBody[OrderChange]) -> Result:
        return await shop.confirm(id, data)

    @change("cancel", "Put the units back. It may turn out to be picked up.")
    async def cancel(id: OrderId, data: JSONBody[OrderChange]) -> Result:
        return await shop.cancel(id, data)

    @change("extend", "Make an order wait at least this long from now.")
    async def extend(id: OrderId, data: JSONBody[TimedOrderChange]) -> Result:
        return await shop.extend(id, data)

    return [status, reserve, amend, confirm, cancel, extend]


def _looking(shop: ShopOperations) -> list[HTTPRouteHandler]:
    @get(
        "/availability",
        summary="The units that each store could sell online, and how old that answer is.",
        responses=failing(503),
    )
    async def availability(product: Products, max_age: MaxAge = 0) -> OnlineStock:
        return await shop.availability(tuple(product), max_age)

    @get(
        "/stock",
        summary="What the web may take: every level, or those that changed after a cursor.",
        responses=failing(503),
    )
    async def stock(
        after: After = 0, limit: LevelsAPage = LEVELS_A_PAGE, wait: Wait = 0
    ) -> LevelPage:
        return await shop.stock(after, limit, wait)

    @get(
        "/events",
        summary="What has happened to orders at the stores, after a cursor.",
        responses=failing(503),
    )
    async def events(
        after: After = 0, limit: PageSize = EVENTS_A_PAGE, wait: Wait = 0
    ) -> EventPage:
        return await shop.events(after, limit, wait)

    @get(
        "/orders",
        summary="The channel's orders, oldest first, as the journal last heard of them.",
        responses=failing(503),
    )
    async def orders(
        after: After = 0, limit: OrdersAPage = ORDERS_A_PAGE, status: OnlyStatus = None
    ) -> OrderPage:
        return await shop.orders(after, limit, status)

    @get(
        "/products",
        summary="Search the catalogue. An exact id or barcode comes first.",
        responses=failing(503),
    )
    async def products(search: Words = "", limit: MatchesAPage = MATCHES_A_PAGE) -> Found:
        return await shop.search(search, limit)

    @get("/stores", summary="The ring, and which stores take orders.", responses=failing(503))
    async def stores() -> StoreList:
        return await shop.stores()

    @get("/health", summary="Whether an order could reach a store.", responses=failing(503))
    async def health() -> ApiHealth:
        return await shop.health()

    @get(
        "/metrics",
        summary="This process's metrics, for Prometheus.",
        media_type=TEXT_FORMAT,
        responses=failing(),
    )
    async def metrics() -> str:
        return shop.metrics()

    return [availability, stock, events, orders, products, stores, health, metrics]
