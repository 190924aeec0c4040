"""What the till API reads (`…Body`), and those of its answers that the operator has no type for."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from tiendas.model.values import Name
from tiendas.monitor.sampler import State
from tiendas.operator.counter import Parcel
from tiendas.stock.shelf import MAX_COUNT_AGE_S

# The operator checks lines, as it does those of a command.
Lines = Annotated[
    dict[str, int | float], Meta(description="Whole units, by product.", examples=[{"A": 2}])
]
Names = Annotated[dict[str, str], Meta(description="Each product's name, or else its id as typed.")]


class StoreWrite(Struct, kw_only=True, forbid_unknown_fields=True):
    ref: Annotated[Name, Meta(description="Your key for this write. Sent again, it acts once.")]
    reason: Annotated[str, Meta(max_length=400)] = ""


class SaleBody(StoreWrite):
    lines: Lines
    override: Annotated[
        bool, Meta(description="Sell whatever the books say. It needs a reason.")
    ] = False


class OrderWrite(StoreWrite):
    order: Annotated[Name, Meta(description="An order id or a pickup code.")]
    channel: Name | None = None


class PickupBody(OrderWrite):
    only: Annotated[Lines | None, Meta(description="The rest stays reserved.")] = None


class ReturnBody(StoreWrite):
    sale: Annotated[Name, Meta(description="A counter sale's ref, or a web order's id.")]
    lines: Annotated[Lines | None, Meta(description="Default: all that has not come back yet.")] = (
        None
    )
    damaged: bool = False
    sold_at: (
        Annotated[int, Meta(ge=0, description="The store, if `sale` names several.")] | None
    ) = None
    channel: Name | None = None


class DeliveryBody(StoreWrite):
    lines: Lines


class CountBody(StoreWrite):
    lines: Lines
    age_s: Annotated[
        float, Meta(ge=0, le=MAX_COUNT_AGE_S, description="How long ago it was taken.")
    ]


class ParcelPage(Struct):
    orders: list[Parcel]
    names: Names
    next: Annotated[int | None, Meta(description="The `start` of the next page.")]


class LevelView(Struct):
    on_hand: int
    reserved: Annotated[int, Meta(description="Locked, held or reserved.")]
    available: int


class ProductView(LevelView):
    product: str
    name: str


class CallerView(Struct):
    user: str
    grants: list[str]


class StoreView(Struct):
    id: int
    name: str
    state: State
    grants: Annotated[list[str], Meta(description="Those that the caller holds here.")]


class TrafficView(StoreView):
    remarks: list[str]
    reservations: int | None
    orders_per_s: float
    delegated_per_s: Annotated[
        dict[int, float], Meta(description="By the store that they went to.")
    ]


class SwitchView(Struct):
    changed: bool


class StockLineView(Struct):
    product: str
    name: str
    levels: Annotated[
        dict[int, LevelView], Meta(description="By store, for those that answer and know it.")
    ]


class ChainStockView(Struct):
    stores: list[StoreView]
    products: list[StockLineView]
    total: int
    complete: Annotated[
        bool, Meta(description="False while a store's products have not all been read.")
    ]


class WayEventView(Struct):
    at: datetime
    store: int
    what: str
    channel: str
    lines: dict[str, int]
    author: str
    reason: str
    visited: Annotated[
        list[int], Meta(description="Where the order was kept: the lap that led there.")
    ]
    skipped: list[int]


class WayView(Struct):
    events: list[WayEventView]
    names: Names
    silent: Annotated[list[int], Meta(description="The stores that could not be asked.")]


class SalesStepView(Struct):
    at: datetime
    counter: int
    web: int


class SalesView(Struct):
    steps: list[SalesStepView]
    complete: Annotated[
        bool, Meta(description="False while a store's ledger has not all been read.")
    ]
