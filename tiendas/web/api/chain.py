"""The API about the whole chain. An async route answers from memory, and waits for no store."""

import time
from datetime import UTC, datetime
from typing import Literal

from litestar import Response, Router
from litestar.params import FromQuery
from msgspec.structs import asdict

from tiendas.model.days import Days
from tiendas.monitor import metrics
from tiendas.monitor.sales import SPANS, CalendarSpan, SpanName, calendar_series, series
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.serving.log import log
from tiendas.settings.grants import ADMIN, VIEW
from tiendas.web.api import bodies
from tiendas.web.api.routing import (
    AtStore,
    TheCaller,
    TheStore,
    api_get,
    api_post,
    at_store,
    store_view,
)
from tiendas.web.api.way import way
from tiendas.web.console import TheConsole


@api_get("/me")
async def who_am_i(caller: TheCaller) -> bodies.CallerView:
    return bodies.CallerView(user=caller.user, grants=sorted(caller.held), csrf=caller.csrf)


@api_get("/stores")
async def list_stores(caller: TheCaller, console: TheConsole) -> list[bodies.StoreView]:
    """In ring order."""
    return [store_view(each, caller) for each in console.stores.vitals.values()]


@api_get("/ring")
async def ring(caller: TheCaller, console: TheConsole) -> list[bodies.TrafficView]:
    """The stores, with their traffic over the last few seconds."""
    caller.require([VIEW])
    return [
        bodies.TrafficView(
            **asdict(store_view(each, caller)),
            web=each.summary.web,
            remarks=each.remarks,
            reservations=each.status.reservations if each.status else None,
            orders_per_s=each.orders_per_s,
            delegated_per_s=each.delegated_per_s,
        )
        for each in console.stores.vitals.values()
    ]


@api_post("/stores/{store:str}/cut", dependencies={"at": at_store}, sync_to_thread=True)
def cut(at: TheStore) -> bodies.SwitchView:
    """Cuts the store's network. Its counter goes on trading."""
    return _switch(at, commands.Cut(), "cut")


@api_post("/stores/{store:str}/restore", dependencies={"at": at_store}, sync_to_thread=True)
def restore(at: TheStore) -> bodies.SwitchView:
    """Ends a cut, or a bad link."""
    return _switch(at, commands.Reconnect(), "restored")


@api_get("/sales")
async def sales(
    caller: TheCaller,
    console: TheConsole,
    span: FromQuery[Literal[SpanName, CalendarSpan]] = "hour",
    store: FromQuery[int | None] = None,
) -> bodies.SalesView:
    """Units sold in each step of the span, by one store or by all. Returns are not taken off."""
    caller.require([VIEW])
    stores, follower, now = console.stores, console.stores.follower(), time.time()
    wanted = (
        [*stores.vitals, *stores.retired()[0]] if store is None else [stores.known(store).store.id]
    )
    silent = [each for each in wanted if each in stores.vitals and each not in stores.answering]
    missing = stores.missing(silent, "sales", retired_too=store is None)
    days, sums = Days(stores.network.timezone), follower.sales(wanted)
    if span == "today" or span == "days":
        found = calendar_series(sums, span, days, now)
    else:
        found = series(sums, SPANS[span], now)
    steps = [
        bodies.SalesStepView(datetime.fromtimestamp(at, UTC).astimezone(days.zone), *sold)
        for at, sold in found.items()
    ]
    zone = stores.network.timezone or steps[0].at.tzname() or ""
    return bodies.SalesView(steps, follower.has_caught_up(wanted) and not missing, missing, zone)


@api_get("/metrics", include_in_schema=False)
async def scrape(caller: TheCaller, console: TheConsole) -> Response[bytes]:
    caller.require([VIEW])
    text = metrics.exposition(console.stores.vitals.values())
    return Response(text, headers={"content-type": metrics.MEDIA_TYPE})


def _switch(at: AtStore, action: commands.NetworkAction, done: str) -> bodies.SwitchView:
    user = at.caller.user
    with at.reach(ADMIN) as chain:
        switched, _ = chain.write(at.store, action, stamp(user), commands.Switched)
    log(done, f"{user} {done} store {at.store}", user=user, store=at.store)
    return bodies.SwitchView(changed=switched.changed)


router = Router(
    "/",
    tags=["chain"],
    route_handlers=[who_am_i, list_stores, ring, cut, restore, way, sales],
)
