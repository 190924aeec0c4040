"""Carries an order's id past Litestar's router, which would split it at slashes and drop some."""

from typing import Any

from litestar.exceptions import NotFoundException
from litestar.types import ASGIApp, Receive, Send

ORDERS = "/orders/"


def hide_order_id(scope: Any) -> None:
    """Before the router. The method tells `/orders/a/cancel` from the id `a/cancel`."""
    if not scope["path"].startswith(ORDERS):
        return
    rest = scope["path"].removeprefix(ORDERS)
    order, slash, verb = rest.rpartition("/")
    if scope["method"] == "POST" and slash:
        scope["order_id"], scope["path"] = order, f"{ORDERS}id/{verb}"
    else:
        scope["order_id"], scope["path"] = rest, f"{ORDERS}id"


def restore_order_id(app: ASGIApp) -> ASGIApp:
    """Middleware, for after the router."""

    async def restore(scope: Any, receive: Receive, send: Send) -> None:
        if "order_id" in scope:
            scope["path_params"] = {"id": scope["order_id"]}
        elif scope["path_params"]:  # such as //orders/a, which only the router takes for an order
            raise NotFoundException
        await app(scope, receive, send)

    return restore
