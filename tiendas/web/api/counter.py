"""The till API for work at one store. These routes wait for a store, so they run in threads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Annotated, Any, Literal

from litestar import Router
from litestar.dto import DTOConfig, MsgspecDTO
from litestar.params import JSONBody, QueryParameter

from tiendas.model.ids import product_key
from tiendas.model.records import Stamp
from tiendas.operator import back_room, counter, returns
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import StockRow
from tiendas.settings.grants import COUNTER, OVERRIDE, STOCKROOM, VIEW
from tiendas.web.api import bodies
from tiendas.web.api.routing import AtStore, TheStore, api_get, api_post, at_store

PAGE_ORDERS = 100
MOST_PRODUCTS_ASKED = 200


def _without(answer: Any, *fields: str) -> Any:
    """Sends one of the operator's structs, less the fields that only repeat the request."""
    return MsgspecDTO[Annotated[answer, DTOConfig(exclude=set(fields))]]


_SOLD = _without(counter.Sold, "store", "lines")
_PARCEL = _without(counter.Parcel, "store", "replayed")
_PARCELS = _without(bodies.ParcelPage, "orders.0.store", "orders.0.replayed")
_TAKEN_BACK = _without(returns.TakenBack, "store", "sale", "damaged")
_BOOKED = _without(back_room.Booked, "store", "products", "units")


@contextmanager
def _writing(at: AtStore, grant: str, write: bodies.StoreWrite) -> Iterator[tuple[Chain, Stamp]]:
    with at.reach(grant) as chain:
        yield chain, stamp(at.caller.user, write.reason, write.ref)


def level_of(row: StockRow) -> dict[str, int]:
    return {
        "on_hand": row.on_hand,
        "reserved": row.reserved + row.locked,
        "available": row.available,
    }


def names_at(chain: Chain, store: int, keys: set[str]) -> dict[str, str]:
    return {row.key: row.name or row.product for row in chain.stock(store, sorted(keys))}


@api_get("/stock", sync_to_thread=True)
def look_up(
    at: TheStore, product: Annotated[list[str], QueryParameter(max_items=MOST_PRODUCTS_ASKED)]
) -> list[bodies.ProductView]:
    """Those of these products that the store knows."""
    with at.reach(COUNTER, STOCKROOM, VIEW) as chain:
        rows = chain.stock(at.store, list(map(product_key, product)))
        return [
            bodies.ProductView(product=row.product, name=row.name, **level_of(row)) for row in rows
        ]


@api_post("/sales", return_dto=_SOLD, sync_to_thread=True)
def sell(at: TheStore, data: JSONBody[bodies.SaleBody]) -> counter.Sold:
    """All of the basket or none of it. "Too few" is an answer, with status 200.

    `available` then has the units of the products that there were too few of.
    """
    if data.override:
        at.caller.require([OVERRIDE], store=at.store)
    with _writing(at, COUNTER, data) as (chain, by):
        return counter.sell(chain, at.store, data.lines, by, override=data.override)


@api_get("/orders", return_dto=_PARCELS, sync_to_thread=True)
def list_orders(
    at: TheStore,
    which: Annotated[
        Literal["open", "to_pick", "to_put_back"], QueryParameter(name="list")
    ] = "open",
    order: Annotated[
        str | None, QueryParameter(description="An order id or a pickup code.")
    ] = None,
    start: Annotated[int, QueryParameter(ge=0, le=10**9)] = 0,
) -> bodies.ParcelPage:
    """The web orders that wait at the store, oldest first."""
    end = start + PAGE_ORDERS
    with at.reach(COUNTER) as chain:
        found = list(islice(counter.parcels(chain, at.store, which, order), start, end + 1))
        names = names_at(chain, at.store, {key for parcel in found for key in parcel.remaining})
    more = len(found) > PAGE_ORDERS
    return bodies.ParcelPage(found[:PAGE_ORDERS], names, next=end if more else None)


@api_post("/ready", return_dto=_PARCEL, sync_to_thread=True)
def mark_ready(at: TheStore, data: JSONBody[bodies.OrderWrite]) -> counter.Parcel:
    """Takes an order off the pick list, and tells the web shop."""
    with _writing(at, COUNTER, data) as (chain, by):
        return counter.mark_ready(chain, at.store, data.order, by, channel=data.channel)


@api_post("/pickups", return_dto=_PARCEL, sync_to_thread=True)
def hand_over(at: TheStore, data: JSONBody[bodies.PickupBody]) -> counter.Parcel:
    """Hands a reserved order to its customer."""
    with _writing(at, COUNTER, data) as (chain, by):
        return counter.pickup(chain, at.store, data.order, by, only=data.only, channel=data.channel)


@api_post("/put-backs", return_dto=_PARCEL, sync_to_thread=True)
def put_back(at: TheStore, data: JSONBody[bodies.OrderWrite]) -> counter.Parcel:
    """Ticks an expired or cancelled order off the put-back list."""
    with _writing(at, COUNTER, data) as (chain, by):
        return counter.put_back(chain, at.store, data.order, by, channel=data.channel)[0]


@api_post("/returns", return_dto=_TAKEN_BACK, sync_to_thread=True)
def take_back(at: TheStore, data: JSONBody[bodies.ReturnBody]) -> returns.TakenBack:
    """Takes back goods that any store of the chain sold.

    `credited` is false until the selling store's word has arrived here.
    """
    with _writing(at, COUNTER, data) as (chain, by):
        return returns.take_return(
            chain,
            at.store,
            data.sale,
            by,
            lines=data.lines,
            damaged=data.damaged,
            sold_at=data.sold_at,
            channel=data.channel,
        )


@api_post("/deliveries", return_dto=_BOOKED, sync_to_thread=True)
def receive(at: TheStore, data: JSONBody[bodies.DeliveryBody]) -> back_room.Booked:
    """Adds units to the stock. `levels` has the units on hand, as [before, after]."""
    with _writing(at, STOCKROOM, data) as (chain, by):
        return back_room.receive(chain, at.store, data.lines, by)


@api_post("/counts", return_dto=_BOOKED, sync_to_thread=True)
def count(at: TheStore, data: JSONBody[bodies.CountBody]) -> back_room.Booked:
    """Sets the units on hand. What has moved since the count was taken still applies.

    `superseded` has the products that a later count has settled, and `short` the orders that can
    no longer be filled.
    """
    taken_at = time.time() - data.age_s
    with _writing(at, STOCKROOM, data) as (chain, by):
        return back_room.count(chain, at.store, data.lines, by, taken_at=taken_at)


router = Router(
    "/stores/{store:str}",
    tags=["counter"],
    dependencies={"at": at_store},
    route_handlers=[
        look_up,
        sell,
        list_orders,
        mark_ready,
        hand_over,
        put_back,
        take_back,
        receive,
        count,
    ],
)
