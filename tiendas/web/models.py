"""The shapes of the till API's requests and answers."""

from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from tiendas.model import limits
from tiendas.model.values import Status
from tiendas.monitor.sampler import State
from tiendas.protocol.commands import SaleStatus
from tiendas.stock.shelf import MAX_COUNT_AGE_S

StoreInPath = Annotated[int, Path(ge=0, le=limits.MAX_STORE_ID, examples=[0])]
Id = Annotated[str, Field(min_length=1, max_length=limits.MAX_ID_CHARS)]
Product = Annotated[str, Field(min_length=1, max_length=limits.MAX_PRODUCT_CHARS)]
_SOME = Field(min_length=1, max_length=limits.MAX_ORDER_LINES, examples=[{"A": 2}])
Lines = Annotated[dict[Product, Annotated[int, Field(ge=1, le=limits.MAX_UNITS)]], _SOME]
Counted = Annotated[dict[Product, Annotated[int, Field(ge=0, le=limits.MAX_UNITS)]], _SOME]
Names = Annotated[
    dict[str, str], Field(description="Each product's name, or else its id as typed.")
]


class Write(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    ref: Id = Field(description="Your key for this write. Sent again, it acts once.")
    reason: str = Field("", max_length=400)


class Sale(Write):
    lines: Lines
    override: bool = Field(False, description="Sell whatever the books say. It needs a reason.")


class AboutOrder(Write):
    order: Id = Field(description="An order id or a pickup code.")
    channel: Id | None = None


class Pickup(AboutOrder):
    only: Lines | None = Field(None, description="The rest stays reserved.")


class Return(Write):
    sale: Id = Field(description="A counter sale's ref, or a web order's id.")
    lines: Lines | None = Field(None, description="Default: all that has not come back yet.")
    damaged: bool = False
    sold_at: int | None = Field(None, ge=0, description="The store, if `sale` names several.")
    channel: Id | None = None


class Delivery(Write):
    lines: Lines


class Count(Write):
    lines: Counted
    age_s: float = Field(ge=0, le=MAX_COUNT_AGE_S, description="How long ago it was taken.")


class Written(BaseModel):
    ref: str
    replayed: bool = Field(description="The ref was known, and this is the answer that it got.")


class Sold(Written):
    status: SaleStatus
    available: dict[str, int] = Field(description="Of the products that there were too few of.")


class TakenBack(Written):
    lines: dict[str, int]
    sold_at: list[int]
    credited: bool = Field(description="False until the selling store's word has arrived here.")


class Booked(Written):
    levels: dict[str, list[int]] = Field(description="Units on hand, as [before, after].")
    superseded: list[str] = Field(description="Products that a later count has settled.")
    short: list[str] = Field(description="Orders that can no longer be filled.")


class Parcel(BaseModel):
    order: str
    status: Status
    channel: str
    code: str
    remaining: dict[str, int]
    handed: dict[str, int]
    short: dict[str, int]
    ready: bool
    expires_at: datetime | None


class Parcels(BaseModel):
    orders: list[Parcel]
    names: Names
    next: int | None = Field(description="The `start` of the next page.")


class Level(BaseModel):
    on_hand: int
    reserved: int = Field(description="Locked, held or reserved.")
    available: int


class ProductLevel(Level):
    product: str
    name: str


class Me(BaseModel):
    user: str
    grants: list[str]


class Store(BaseModel):
    id: int
    name: str
    state: State
    grants: list[str] = Field(description="Those that the caller holds here.")


class RingStore(Store):
    remarks: list[str]
    reservations: int | None
    orders_per_s: float
    delegated_per_s: dict[int, float] = Field(description="By the store that they went to.")


class Switched(BaseModel):
    changed: bool


class StockLine(BaseModel):
    product: str
    name: str
    levels: dict[int, Level] = Field(description="By store, for those that answer and know it.")


class Stock(BaseModel):
    stores: list[Store]
    products: list[StockLine]
    total: int
    complete: bool = Field(description="False while a store's products have not all been read.")


class Event(BaseModel):
    at: datetime
    store: int
    what: str
    channel: str
    lines: dict[str, int]
    author: str
    reason: str
    visited: list[int] = Field(description="Where the order was kept: the lap that led there.")
    skipped: list[int]


class Way(BaseModel):
    events: list[Event]
    names: Names
    silent: list[int] = Field(description="The stores that could not be asked.")


class SalesStep(BaseModel):
    at: datetime
    counter: int
    web: int


class Sales(BaseModel):
    steps: list[SalesStep]
    complete: bool = Field(description="False while a store's ledger has not all been read.")
