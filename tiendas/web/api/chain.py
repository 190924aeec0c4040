"""The API about the whole chain. An async route answers from memory, and waits for no store."""

import time
from datetime import UTC, datetime
from itertools import groupby
from typing import Annotated

from litestar import Response, Router
from litestar.params import FromQuery, QueryParameter
from msgspec.structs import asdict

from tiendas.model.limits import MAX_PRODUCT_CHARS
from tiendas.model.records import Kept
from tiendas.monitor import metrics
from tiendas.monitor.sales import SPANS, SpanName, series
from tiendas.monitor.sampler import Vitals
from tiendas.operator.chain import Chain
from tiendas.operator.history import HistoryRow, history
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.serving.log import log
from tiendas.settings.grants import ADMIN, KINDS, VIEW
from tiendas.web.api import bodies
from tiendas.web.api.counter import level_of, names_at
from tiendas.web.api.routing import (
    AtStore,
    TheCaller,
    TheStore,
    api_get,
    api_post,
    at_store,
    in_turn,
)
from tiendas.web.console import Caller, TheConsole

STOCK_SILENCE_S = 1.0

_LONG_READ = in_turn(lambda console: console.long_reads)


@api_get("/me")
async def who_am_i(caller: TheCaller) -> bodies.CallerView:
    return bodies.CallerView(user=caller.user, grants=sorted(caller.held))


@api_get("/stores")
async def list_stores(caller: TheCaller, console: TheConsole) -> list[bodies.StoreView]:
    """In ring order."""
    return [_store(each, caller) for each in console.stores.vitals.values()]


@api_get("/ring")
async def ring(caller: TheCaller, console: TheConsole) -> list[bodies.TrafficView]:
    """The stores, with their traffic over the last few seconds."""
    caller.require([VIEW])
    return [
        bodies.TrafficView(
            **asdict(_store(each, caller)),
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


@api_get("/stock", middleware=[_LONG_READ], sync_to_thread=True)
def stock(
    caller: TheCaller,
    console: TheConsole,
    search: Annotated[str, QueryParameter(max_length=MAX_PRODUCT_CHARS)] = "",
    start: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0,
    size: Annotated[int, QueryParameter(ge=1, le=200)] = 50,
) -> bodies.ChainStockView:
    """A page of the products whose id or name holds `search`, with their stock by store."""
    caller.require([VIEW])
    stores, follower = console.stores, console.stores.follower()
    complete = follower.has_caught_up(stores.answering)
    listings, total = follower.catalogue.page(search, start, size)
    levels: dict[str, dict[int, bodies.LevelView]] = {each.key: {} for each in listings}
    asks = dict.fromkeys(stores.answering if levels else (), commands.ReadStock(list(levels)))
    with stores.reach() as chain:
        answers = chain.doors.ask_each(asks, silence_s=STOCK_SILENCE_S)
    for store, answer in answers.items():
        for row in answer.outcome.rows if isinstance(answer.outcome, commands.StockPage) else ():
            levels[row.key][store] = bodies.LevelView(**level_of(row))
    listed = [_store(each, caller) for each in stores.vitals.values()]
    for each in listed:
        if each.id in asks.keys() - answers.keys():
            each.state = "down"  # or its silence would read as "none here"
    products = [
        bodies.StockLineView(product=each.product, name=each.name, levels=levels[each.key])
        for each in listings
    ]
    return bodies.ChainStockView(stores=listed, products=products, total=total, complete=complete)


@api_get("/way", middleware=[_LONG_READ], sync_to_thread=True)
def way(caller: TheCaller, console: TheConsole, order: FromQuery[str]) -> bodies.WayView:
    """What the ledgers hold about an order, oldest first."""
    caller.require([VIEW])
    events, kept, names = [], set(), dict[str, str]()
    with console.stores.reach() as chain:
        rows, silent = history(chain, "order", order)
        for _, group in groupby(rows, lambda row: (row.store, row.position, row.event)):
            event = list(group)
            where = event[0].store, event[0].channel
            events.append(_event(event, None if where in kept else _keeping(chain, event[0])))
            kept.add(where)
        for store in {row.store for row in rows}:
            names |= names_at(chain, store, {row.product for row in rows})
    return bodies.WayView(events=events, names=names, silent=silent)


@api_get("/sales")
async def sales(
    caller: TheCaller,
    console: TheConsole,
    span: FromQuery[SpanName] = "hour",
    store: FromQuery[int | None] = None,
) -> bodies.SalesView:
    """Units sold in each step of the span, by one store or by all. Returns are not taken off."""
    caller.require([VIEW])
    stores, follower = console.stores, console.stores.follower()
    wanted = list(stores.vitals) if store is None else [stores.known(store).store.id]
    complete = follower.has_caught_up(wanted) and stores.answering.keys() >= set(wanted)
    found = series(follower.sales(wanted), SPANS[span], time.time())
    steps = [
        bodies.SalesStepView(at=datetime.fromtimestamp(at, UTC), counter=sold.counter, web=sold.web)
        for at, sold in found.items()
    ]
    return bodies.SalesView(steps=steps, complete=complete)


@api_get("/metrics", include_in_schema=False)
async def scrape(caller: TheCaller, console: TheConsole) -> Response[bytes]:
    caller.require([VIEW])
    text = metrics.exposition(console.stores.vitals.values())
    return Response(text, headers={"content-type": metrics.MEDIA_TYPE})


def _store(vitals: Vitals, caller: Caller) -> bodies.StoreView:
    store = vitals.store
    grants = [grant for grant in KINDS if caller.has([grant], store.id)]
    return bodies.StoreView(id=store.id, name=store.name, state=vitals.state, grants=grants)


def _switch(at: AtStore, action: commands.NetworkAction, done: str) -> bodies.SwitchView:
    user = at.caller.user
    with at.reach(ADMIN) as chain:
        switched, _ = chain.write(at.store, action, stamp(user), commands.Switched)
    log(done, f"{user} {done} store {at.store}", user=user, store=at.store)
    return bodies.SwitchView(changed=switched.changed)


def _keeping(chain: Chain, row: HistoryRow) -> Kept | None:
    """A store's first entry about an order tells which lap brought it there."""
    entry = next(chain.ledger(row.store, row.order, after=row.position - 1), None)
    return entry.record if entry and isinstance(entry.record, Kept) else None


def _event(rows: list[HistoryRow], kept: Kept | None) -> bodies.WayEventView:
    first = rows[0]
    return bodies.WayEventView(
        at=first.at,
        store=first.store,
        what=first.event,
        channel=first.channel,
        lines={row.product: row.units for row in rows},
        author=first.author,
        reason=first.reason,
        visited=list(kept.visited) if kept else [],
        skipped=list(kept.skipped) if kept else [],
    )


router = Router(
    "/",
    tags=["chain"],
    route_handlers=[who_am_i, list_stores, ring, cut, restore, stock, way, sales],
)
