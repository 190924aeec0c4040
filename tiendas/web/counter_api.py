"""The till API for work at one store. These routes wait for a store, so they run in threads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query

from tiendas.model.ids import product_key
from tiendas.model.records import Stamp
from tiendas.operator import back_room, counter, returns
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol.commands import StockRow
from tiendas.settings.grants import COUNTER, OVERRIDE, STOCKROOM, VIEW
from tiendas.web import models
from tiendas.web.context import AtStore, TheStore

PAGE_ORDERS = 100
MOST_PRODUCTS_ASKED = 200

router = APIRouter(prefix="/stores/{store}", tags=["counter"])


@contextmanager
def _writing(at: AtStore, grant: str, write: models.Write) -> Iterator[tuple[Chain, Stamp]]:
    with at.reach(grant) as chain:
        yield chain, stamp(at.caller.name, write.reason, write.ref)


def level_of(row: StockRow) -> dict[str, int]:
    return {
        "on_hand": row.on_hand,
        "reserved": row.reserved + row.locked,
        "available": row.available,
    }


def names_at(chain: Chain, store: int, keys: set[str]) -> dict[str, str]:
    return {row.key: row.name or row.product for row in chain.stock(store, sorted(keys))}


@router.get("/stock", response_model=list[models.ProductLevel])
def look_up(
    at: TheStore, product: Annotated[list[models.Product], Query(max_length=MOST_PRODUCTS_ASKED)]
) -> list[dict[str, object]]:
    """Those of these products that the store knows."""
    with at.reach(COUNTER, STOCKROOM, VIEW) as chain:
        rows = chain.stock(at.store, list(map(product_key, product)))
        return [{"product": row.product, "name": row.name, **level_of(row)} for row in rows]


@router.post("/sales", response_model=models.Sold)
def sell(at: TheStore, sale: models.Sale) -> counter.Sold:
    """All of the basket or none of it. "Too few" is an answer, with status 200."""
    if sale.override:
        at.caller.require(OVERRIDE, store=at.store)
    with _writing(at, COUNTER, sale) as (chain, by):
        return counter.sell(chain, at.store, sale.lines, by, override=sale.override)


@router.get("/orders", response_model=models.Parcels)
def list_orders(
    at: TheStore,
    which: Annotated[Literal["open", "to_pick", "to_put_back"], Query(alias="list")] = "open",
    order: Annotated[str | None, Query(description="An order id or a pickup code.")] = None,
    start: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> dict[str, object]:
    """The web orders that wait at the store, oldest first."""
    end = start + PAGE_ORDERS
    with at.reach(COUNTER) as chain:
        found = list(islice(counter.parcels(chain, at.store, which, order), start, end + 1))
        names = names_at(chain, at.store, {key for parcel in found for key in parcel.remaining})
    more = len(found) > PAGE_ORDERS
    return {"orders": found[:PAGE_ORDERS], "names": names, "next": end if more else None}


@router.post("/ready", response_model=models.Parcel)
def mark_ready(at: TheStore, picked: models.AboutOrder) -> counter.Parcel:
    """Takes an order off the pick list, and tells the web shop."""
    with _writing(at, COUNTER, picked) as (chain, by):
        return counter.mark_ready(chain, at.store, picked.order, by, channel=picked.channel)


@router.post("/pickups", response_model=models.Parcel)
def hand_over(at: TheStore, pickup: models.Pickup) -> counter.Parcel:
    """Hands a reserved order to its customer."""
    with _writing(at, COUNTER, pickup) as (chain, by):
        return counter.pickup(
            chain, at.store, pickup.order, by, only=pickup.only, channel=pickup.channel
        )


@router.post("/put-backs", response_model=models.Parcel)
def put_back(at: TheStore, shelved: models.AboutOrder) -> counter.Parcel:
    """Ticks an expired or cancelled order off the put-back list."""
    with _writing(at, COUNTER, shelved) as (chain, by):
        return counter.put_back(chain, at.store, shelved.order, by, channel=shelved.channel)[0]


@router.post("/returns", response_model=models.TakenBack)
def take_back(at: TheStore, back: models.Return) -> returns.TakenBack:
    """Takes back goods that any store of the chain sold."""
    with _writing(at, COUNTER, back) as (chain, by):
        options = back.model_dump(include={"lines", "damaged", "sold_at", "channel"})
        return returns.take_return(chain, at.store, back.sale, by, **options)


@router.post("/deliveries", response_model=models.Booked)
def receive(at: TheStore, delivery: models.Delivery) -> back_room.Booked:
    """Adds units to the stock."""
    with _writing(at, STOCKROOM, delivery) as (chain, by):
        return back_room.receive(chain, at.store, delivery.lines, by)


@router.post("/counts", response_model=models.Booked)
def count(at: TheStore, counted: models.Count) -> back_room.Booked:
    """Sets the units on hand. What has moved since the count was taken still applies."""
    taken_at = time.time() - counted.age_s
    with _writing(at, STOCKROOM, counted) as (chain, by):
        return back_room.count(chain, at.store, counted.lines, by, taken_at=taken_at)
