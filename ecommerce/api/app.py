"""Puts the API together: its routes, behind the token, with its timings and its webhooks."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hmac import compare_digest
from time import perf_counter
from typing import Any

import msgspec
from litestar import Litestar
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Message, Receive, Send

from ecommerce.api.failures import FailureAnswers
from ecommerce.api.metrics import Metrics, route_name
from ecommerce.api.order_paths import hide_order_id, restore_order_id
from ecommerce.api.reading import ShopRequest, check_url
from ecommerce.api.routes import routes
from ecommerce.api.shop import ShopOperations
from ecommerce.api.webhooks import Notice, StockNotice, Webhook, deliver
from ecommerce.client.asynchronous import AsyncClient
from tiendas.serving.app import build_app
from tiendas.serving.failures import ErrorBody

PUBLIC = frozenset({"/docs", "/openapi.json"})  # they describe the API and hold no data

ABOUT = (
    "Sells a chain's stock from a web shop. Every route needs the header `Authorization: Bearer "
    "TOKEN`. Every request is safe to repeat. An order that is `unavailable` or `pending` is not "
    "finished: send the same request again."
)
ABOUT_WEBHOOK = "An event, signed as Standard Webhooks describes, and sent until it gets a 2xx."
ABOUT_STOCK_WEBHOOK = "Stock levels that have changed, for a `--stock-webhook`. It is signed alike."


def make_app(client: AsyncClient, token: str, webhooks: Sequence[Webhook] = ()) -> ASGIApp:
    metrics = Metrics()

    @asynccontextmanager
    async def delivering(_: Litestar) -> AsyncIterator[None]:
        couriers = [asyncio.create_task(deliver(client, each, metrics)) for each in webhooks]
        yield
        for courier in couriers:
            courier.cancel()
        await asyncio.gather(*couriers, return_exceptions=True)

    app = build_app(
        routes(ShopOperations(client, metrics)),
        title="tiendas web shop API",
        about=ABOUT,
        explain=FailureAnswers().explain,
        request_class=ShopRequest,
        webhooks={"event": (Notice, ABOUT_WEBHOOK), "stock": (StockNotice, ABOUT_STOCK_WEBHOOK)},
        middleware=[restore_order_id],
        guards=[check_url],
        lifespan=[delivering],
    )
    return _in_front_of(app, token.encode(), metrics)


def _in_front_of(app: ASGIApp, token: bytes, metrics: Metrics) -> ASGIApp:
    """What has to come before the router, as Litestar's middleware runs after it."""
    refusal = ASGIResponse(
        body=msgspec.json.encode(
            ErrorBody("send the API's token, as in `Authorization: Bearer TOKEN`")
        ),
        status_code=401,
        headers={"www-authenticate": "Bearer"},
    )

    async def admit(scope: Any, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
        elif scope["path"] in PUBLIC or _bears(token, scope):
            await answer(dict(scope), receive, send)  # a copy: uvicorn reads its own again
        else:
            metrics.requests["any", 401].add(0)
            await refusal(scope, receive, send)

    async def answer(scope: Any, receive: Receive, send: Send) -> None:
        began, is_public = perf_counter(), scope["path"] in PUBLIC
        if scope["method"] == "HEAD":
            scope["method"] = "GET"  # uvicorn leaves the body out
        hide_order_id(scope)

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start" and "route_handler" in scope:
                metrics.requests[route_name(scope), message["status"]].add(perf_counter() - began)
            await send(message)

        await app(scope, receive, send if is_public else send_timed)

    return admit


def _bears(token: bytes, scope: Any) -> bool:
    scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    return compare_digest(given.strip(), token) and scheme.lower() == b"bearer"
