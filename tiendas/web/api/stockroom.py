"""The till API for a store's stockroom. These routes wait for a store, so they run in threads."""

import time

from litestar import Router
from litestar.params import FromQuery, JSONBody

from tiendas.operator import back_room, losses, transfers
from tiendas.operator.transfers import Consignment
from tiendas.protocol.commands import Vouching
from tiendas.settings.grants import STOCKROOM, VIEW
from tiendas.web.api import bodies
from tiendas.web.api.routing import (
    LONG_READ,
    TheStore,
    api_get,
    api_post,
    at_store,
    names_at,
    without,
)

UNCOUNTED_LISTED = 30

_BOOKED = without(back_room.Booked, "store", "products", "units")


@api_post("/deliveries", return_dto=_BOOKED, sync_to_thread=True)
def receive(at: TheStore, data: JSONBody[bodies.DeliveryBody]) -> back_room.Booked:
    """Adds units to the stock. `levels` has the units on hand, as [before, after]."""
    arrived_at = None if data.age_s is None else time.time() - data.age_s
    with at.writing(STOCKROOM, data) as (chain, by):
        return back_room.receive(
            chain, at.store, data.lines, by, arrived_at=arrived_at, confirmed=data.confirmed
        )


@api_post("/counts", return_dto=_BOOKED, sync_to_thread=True)
def count(at: TheStore, data: JSONBody[bodies.CountBody]) -> back_room.Booked:
    """Sets the units on hand. What has moved since a line was counted still applies.

    `superseded` has the products that a later count has settled, and `short` the orders that can
    no longer be filled.
    """
    now, age_s = time.time(), data.age_s
    taken_at = (
        {product: now - age for product, age in age_s.items()}
        if isinstance(age_s, dict)
        else now - age_s
    )
    with at.writing(STOCKROOM, data) as (chain, by):
        return back_room.count(
            chain, at.store, data.lines, by, taken_at=taken_at, confirmed=data.confirmed
        )


@api_get("/uncounted", middleware=[LONG_READ], sync_to_thread=True)
def list_uncounted(at: TheStore) -> bodies.UncountedView:
    """The products that are off the web until they are counted, as the store lost data."""
    with at.reach(STOCKROOM, VIEW) as chain:
        found = losses.uncounted(chain, at.store)
        names = names_at(chain, at.store, found[:UNCOUNTED_LISTED])
    return bodies.UncountedView(list(names.values()), len(found))


@api_post("/vouchings", sync_to_thread=True)
def vouch(at: TheStore, data: JSONBody[bodies.StoreWrite]) -> Vouching:
    """Says that the books are right for every product that still awaits a count."""
    with at.writing(STOCKROOM, data) as (chain, by):
        return losses.vouch(chain, at.store, by)


@api_post("/write-offs", return_dto=_BOOKED, sync_to_thread=True)
def write_off(at: TheStore, data: JSONBody[bodies.GoodsBody]) -> back_room.Booked:
    """Takes units off the shelf for good, or with `damaged` those that were set apart."""
    with at.writing(STOCKROOM, data) as (chain, by):
        return back_room.write_off(chain, at.store, data.lines, by, damaged=data.damaged)


@api_get("/transfers", sync_to_thread=True)
def list_transfers(at: TheStore, transfer: FromQuery[str | None] = None) -> bodies.ConsignmentList:
    """Those that the store knows to be on their way, to it or from it."""
    wanted = None if transfer is None else transfers.transfer_name(transfer)
    with at.reach(STOCKROOM) as chain:
        found = transfers.open_transfers(chain, [at.store])
        found = [each for each in found if each.in_transit and wanted in (None, each.transfer)]
        names = names_at(chain, at.store, {key for each in found for key in each.in_transit})
    silent = [store for store in at.stores.vitals if store not in at.stores.answering]
    return bodies.ConsignmentList(found, names, at.stores.missing(silent, "new transfers"))


@api_post("/transfers", sync_to_thread=True)
def send(at: TheStore, data: JSONBody[bodies.TransferBody]) -> Consignment:
    """Sends goods to another store. `transfer` is the number for their slip."""
    with at.writing(STOCKROOM, data) as (chain, by):
        return transfers.send_transfer(chain, at.store, data.to, data.lines, by)


@api_post("/arrivals", sync_to_thread=True)
def book_in(at: TheStore, data: JSONBody[bodies.ArrivalBody]) -> Consignment:
    """Books in a transfer, or a part of it."""
    with at.writing(STOCKROOM, data) as (chain, by):
        return transfers.receive_transfer(
            chain,
            at.store,
            data.transfer,
            by,
            received=data.received,
            damaged=data.damaged,
            close=data.close,
            shown=data.shown,
        )


@api_post("/call-backs", sync_to_thread=True)
def call_back(at: TheStore, data: JSONBody[bodies.CallBackBody]) -> Consignment:
    """Calls back a transfer whose goods have not left."""
    with at.writing(STOCKROOM, data) as (chain, by):
        return transfers.cancel_transfer(chain, at.store, data.transfer, by, shown=data.shown)


router = Router(
    "/stores/{store:str}",
    tags=["stockroom"],
    dependencies={"at": at_store},
    route_handlers=[
        *(receive, count, list_uncounted, vouch, write_off),
        *(list_transfers, send, book_in, call_back),
    ],
)
