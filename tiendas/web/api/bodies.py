"""What the till API reads (`…Body`), and those of its answers that the operator has no type for."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from tiendas.model.products import Barcodes, Listing
from tiendas.model.values import Lines as StoredLines
from tiendas.model.values import Name, Product, StoreId, Text
from tiendas.monitor.sampler import State
from tiendas.monitor.web_shops import ShopAnswer
from tiendas.operator.counter import Parcel
from tiendas.operator.receipts import SaleRecord
from tiendas.operator.transfers import Consignment
from tiendas.stock.shelf import MAX_COUNT_AGE_S

# The operator checks lines, as it does those of a command.
Lines = Annotated[
    dict[str, int | float], Meta(description="Whole units, by product.", examples=[{"A": 2}])
]
Names = Annotated[dict[str, str], Meta(description="Each product's name, or else its id as typed.")]
Age = Annotated[float, Meta(ge=0, le=MAX_COUNT_AGE_S)]
Confirmed = Annotated[bool, Meta(description="Book it even with an `unusual_quantity`.")]
Missing = Annotated[str, Meta(description="In words, what the answer lacks; empty if it is whole.")]
Shown = Annotated[
    StoredLines | None,
    Meta(description="The units that you saw as waiting. If they have changed, it gets 409."),
]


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


class PickedBody(OrderWrite):
    shown: Shown = None


class ShipmentBody(PickedBody):
    tracking: Annotated[str, Meta(max_length=200)] = ""


class PickupBody(PickedBody):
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
    shown: Shown = None


class GoodsBody(StoreWrite):
    lines: Lines
    damaged: bool = False


class LinesBody(StoreWrite):
    lines: Lines


class DeliveryBody(LinesBody):
    age_s: Annotated[Age | None, Meta(description="How long ago it came.")] = None
    confirmed: Confirmed = False


class CountBody(LinesBody):
    age_s: Annotated[
        Age | dict[str, Age], Meta(description="How long ago it was taken, or each line of it.")
    ]
    confirmed: Confirmed = False


class TransferBody(LinesBody):
    to: StoreId


class CallBackBody(StoreWrite):
    transfer: Name
    shown: Shown = None


class ArrivalBody(CallBackBody):
    received: Annotated[Lines | None, Meta(description="Default: all that is not damaged.")] = None
    damaged: Lines = {}
    close: Annotated[bool, Meta(description="What has not come by now is lost.")] = False


class ProductBody(StoreWrite):
    product: Annotated[Product, Meta(description="Its id or a barcode.")]
    revision: Annotated[Name | None, Meta(description="The one that you saw; none if new.")] = None
    name: Text | None = None
    barcodes: Annotated[Barcodes, Meta(description="To add.")] = ()
    remove_barcodes: Barcodes = ()
    rename: Product | None = None
    unit: Text | None = None
    max_quantity: int | None = None
    parent: Text | None = None
    discontinued: bool | None = None
    untracked: bool | None = None


class SaleList(Struct):
    sales: list[SaleRecord]
    names: Names
    missing: Missing


class ConsignmentList(Struct):
    transfers: list[Consignment]
    names: Names
    missing: Missing


class UncountedView(Struct):
    products: Annotated[list[str], Meta(description="The names of the first few.")]
    total: int


class ParcelPage(Struct):
    orders: list[Parcel]
    names: Names
    next: Annotated[int | None, Meta(description="The `start` of the next page.")]


class LevelView(Struct):
    on_hand: int
    reserved: Annotated[int, Meta(description="Locked, held or reserved.")]
    available: int


class ProductView(LevelView):
    key: Annotated[str, Meta(description="How the lines of answers spell it.")]
    product: str
    name: str
    unit: str
    damaged: Annotated[int, Meta(description="Set apart, and not among those on hand.")]
    max_quantity: int
    untracked: Annotated[bool, Meta(description="It always sells, and its figures are 0.")]


class ListingView(Struct):
    listing: Listing
    revision: str


class CataloguePage(Struct):
    products: list[ListingView]
    total: int


class CallerView(Struct):
    user: str
    grants: list[str]
    csrf: Annotated[str, Meta(description="A browser's token for writes. A till has none.")]


class StoreView(Struct):
    id: int
    name: str
    state: State
    grants: Annotated[list[str], Meta(description="Those that the caller holds here.")]
    copied: Annotated[bool | None, Meta(description="A neighbour has all that it has answered.")]
    awaits_count: Annotated[bool, Meta(description="It lost data: see `uncounted`.")]


class TrafficView(StoreView):
    web: Annotated[str, Meta(description="`open`, or why it is not.")]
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
    untracked: bool
    levels: Annotated[
        dict[int, LevelView], Meta(description="By store, for those that answer and know it.")
    ]


class ChainStockView(Struct):
    stores: list[StoreView]
    products: list[StockLineView]
    total: int
    complete: Annotated[bool, Meta(description="False if a store did not answer.")]
    missing: Missing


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
    parts: Annotated[list[Parcel], Meta(description="How it stands now, by channel and store.")]
    unfilled: Annotated[
        list[ShopAnswer],
        Meta(description="If no ledger has it: what each journal on the console's machine says."),
    ]
    names: Names
    silent: Annotated[list[int], Meta(description="The stores that could not be asked.")]
    missing: Missing


class SalesStepView(Struct):
    at: datetime
    counter: int
    web: int


class SalesView(Struct):
    steps: list[SalesStepView]
    complete: Annotated[
        bool, Meta(description="False while a store's ledger has not all been read.")
    ]
    missing: Missing
    timezone: Annotated[str, Meta(description="The chain's, in which days begin.")]
