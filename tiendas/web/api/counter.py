"""The till API for work at a counter. These routes wait for a store, so they run in threads."""

from itertools import islice
from typing import Annotated, Literal

from litestar import Router
from litestar.params import FromQuery, JSONBody, QueryParameter

from tiendas.operator import counter, receipts, returns
from tiendas.operator.chain import Chain
from tiendas.settings.grants import COUNTER, OVERRIDE
from tiendas.web.api import bodies
from tiendas.web.api.routing import TheStore, api_get, api_post, at_store, names_at, without

PAGE_ORDERS = 100
RECENT_SALES = 12

_SOLD = without(counter.Sold, "store", "lines")
_PARCEL = without(counter.Parcel, "store", "replayed")
_PARCELS = without(bodies.ParcelPage, "orders.0.store", "orders.0.replayed")
_TAKEN_BACK = without(returns.TakenBack, "store", "sale", "damaged")


@api_post("/sales", return_dto=_SOLD, sync_to_thread=True)
def sell(at: TheStore, data: JSONBody[bodies.SaleBody]) -> counter.Sold:
    """All of the basket or none of it. "Too few" is an answer, with status 200.

    `available` then has the units of the products that there were too few of.
    """
    if data.override:
        at.caller.require([OVERRIDE], store=at.store)
    with at.writing(COUNTER, data) as (chain, by):
        return counter.sell(chain, at.store, data.lines, by, override=data.override)


@api_get("/sales", sync_to_thread=True)
def recent_sales(at: TheStore) -> bodies.SaleList:
    """The latest at this store's counter, newest first."""
    with at.reach(COUNTER) as chain:
        found = receipts.recent_sales(chain, at.store, RECENT_SALES)
        return bodies.SaleList(found, _names_in(chain, found), missing="")


@api_get("/receipts", sync_to_thread=True)
def find_receipt(at: TheStore, sale: FromQuery[str]) -> bodies.SaleList:
    """What any store sold under this ref or order id, in any letter case."""
    with at.reach(COUNTER) as chain:
        found, silent = receipts.look_up(chain, sale)
        missing = "" if found else at.stores.missing(silent, "receipts")
        return bodies.SaleList(found, _names_in(chain, found), missing)


def _names_in(chain: Chain, sales: list[receipts.SaleRecord]) -> dict[str, str]:
    names: dict[str, str] = {}
    for store in {each.store for each in sales}:
        names |= names_at(chain, store, {key for each in sales for key in each.sold})
    return names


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
def mark_ready(at: TheStore, data: JSONBody[bodies.PickedBody]) -> counter.Parcel:
    """Takes an order off the pick list, and tells the web shop."""
    with at.writing(COUNTER, data) as (chain, by):
        return counter.mark_ready(
            chain, at.store, data.order, by, channel=data.channel, shown=data.shown
        )


@api_post("/pickups", return_dto=_PARCEL, sync_to_thread=True)
def hand_over(at: TheStore, data: JSONBody[bodies.PickupBody]) -> counter.Parcel:
    """Hands a reserved order to its customer."""
    with at.writing(COUNTER, data) as (chain, by):
        return counter.pickup(
            chain, at.store, data.order, by, only=data.only, channel=data.channel, shown=data.shown
        )


@api_post("/shipments", return_dto=_PARCEL, sync_to_thread=True)
def ship(at: TheStore, data: JSONBody[bodies.ShipmentBody]) -> counter.Parcel:
    """Posts an order that is to be shipped, and tells the web shop its tracking number."""
    with at.writing(COUNTER, data) as (chain, by):
        return counter.ship(
            chain,
            at.store,
            data.order,
            by,
            tracking=data.tracking,
            channel=data.channel,
            shown=data.shown,
        )


@api_post("/put-backs", return_dto=_PARCEL, sync_to_thread=True)
def put_back(at: TheStore, data: JSONBody[bodies.OrderWrite]) -> counter.Parcel:
    """Ticks an expired or cancelled order off the put-back list."""
    with at.writing(COUNTER, data) as (chain, by):
        return counter.put_back(chain, at.store, data.order, by, channel=data.channel)[0]


@api_post("/returns", return_dto=_TAKEN_BACK, sync_to_thread=True)
def take_back(at: TheStore, data: JSONBody[bodies.ReturnBody]) -> returns.TakenBack:
    """Takes back goods that any store of the chain sold.

    `credited` is false until the selling store's word has arrived here.
    """
    with at.writing(COUNTER, data) as (chain, by):
        return returns.take_return(
            chain,
            at.store,
            data.sale,
            by,
            lines=data.lines,
            damaged=data.damaged,
            sold_at=data.sold_at,
            channel=data.channel,
            shown=data.shown,
        )


@api_post("/unreceipted-returns", return_dto=_TAKEN_BACK, sync_to_thread=True)
def take_back_unreceipted(at: TheStore, data: JSONBody[bodies.GoodsBody]) -> returns.TakenBack:
    """Takes back goods that come with no receipt. It is an override, and needs a reason."""
    at.caller.require([OVERRIDE], store=at.store)
    with at.writing(COUNTER, data) as (chain, by):
        return returns.take_unreceipted(chain, at.store, data.lines, by, damaged=data.damaged)


router = Router(
    "/stores/{store:str}",
    tags=["counter"],
    dependencies={"at": at_store},
    route_handlers=[
        *(sell, recent_sales, find_receipt, take_back, take_back_unreceipted),
        *(list_orders, mark_ready, hand_over, ship, put_back),
    ],
)
