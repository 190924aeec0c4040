"""The API's one table of routes. The router, the OpenAPI document and the manual read it."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ecommerce.api import shapes
from ecommerce.api.shop import Shop
from ecommerce.model import EventPage, Result

ORDER = "{id}"


class Endpoint(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[object]]  # of the shop, the order's id, the query, the body
    summary: str
    answer: type
    body: type[shapes.Input] | None = None
    query: type[shapes.Input] | None = None
    failures: tuple[int, ...] = ()  # beyond those that its inputs imply
    example: object = None
    max_bytes: int = shapes.MAX_BODY_BYTES


def _wish(
    handler: Callable[..., Awaitable[Result]], body: type[shapes.Input], summary: str
) -> Endpoint:
    path = f"/orders/{ORDER}/{handler.__name__}"
    return Endpoint("POST", path, handler, summary, Result, body, failures=(404, 503))


ENDPOINTS = (
    Endpoint("GET", "/health", Shop.health, "Whether this process answers.", shapes.Health),
    Endpoint(
        *("PUT", f"/orders/{ORDER}", Shop.place),
        "Place an order. Repeating it is safe, and a business no is a 200 too: read `status`.",
        Result,
        shapes.Placement,
        failures=(409, 429, 503),
        example={"lines": {"A": 2}, "pickup": "checkout"},
    ),
    Endpoint(
        *("GET", f"/orders/{ORDER}", Shop.status),
        "Where an order stands. An open one is checked with its store.",
        Result,
        failures=(404, 503),
    ),
    _wish(Shop.reserve, shapes.TimedWish, "Make a held order collectable, once it is paid."),
    _wish(Shop.confirm, shapes.Wish, "Hand an order over. It may turn out to have expired."),
    _wish(Shop.cancel, shapes.Wish, "Put the units back. It may turn out to be picked up."),
    _wish(Shop.extend, shapes.TimedWish, "Make an order wait at least this long from now."),
    Endpoint(
        *("POST", "/orders", Shop.place_batch),
        "Place many orders. Each has its own result, which is `rejected` for bad or other lines.",
        shapes.BatchResults,
        shapes.Batch,
        failures=(429, 503),
        example={"orders": [{"id": "W1", "lines": {"A": 2}}, {"id": "W2", "lines": {"B": 1}}]},
        max_bytes=shapes.MAX_BATCH_BYTES,
    ),
    Endpoint(
        *("GET", "/availability", Shop.availability),
        "The units that each store could sell online, and how old that answer is.",
        shapes.Stock,
        query=shapes.ProductQuery,
        failures=(503,),
    ),
    Endpoint(
        *("GET", "/events", Shop.events),
        "What has happened to orders at the stores, after a cursor.",
        EventPage,
        query=shapes.EventQuery,
        failures=(503,),
    ),
    Endpoint("GET", "/metrics", Shop.metrics, "This process's metrics, for Prometheus.", bytes),
)
