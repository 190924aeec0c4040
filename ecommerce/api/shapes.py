"""What the API takes and gives. The checks and the OpenAPI document both come from these."""

from datetime import datetime
from typing import Annotated, Literal, cast

from msgspec import Meta, Struct

from ecommerce.client.core import Options
from ecommerce.model import Order, Result, StoreSummary
from tiendas.model.limits import MAX_STORES
from tiendas.model.values import Status
from tiendas.serving.failures import ErrorBody

MAX_BATCH_BYTES = 4 * 2**20
MAX_BATCH_ORDERS = 10_000
MAX_TIMEOUT_S = 120
MAX_AGE_S = 300
MAX_WAIT_S = 8  # less than a server that is stopping waits for its requests

Lines = Annotated[dict[str, int], Meta(description="The units of each product.")]
Hold = Annotated[
    float | str | None,
    Meta(description="How long the units wait: seconds, or text such as 15m or 48h."),
]
Timeout = Annotated[
    float | str | None,
    Meta(description=f"How long to wait for the stores: seconds or text, up to {MAX_TIMEOUT_S} s."),
]
Note = Annotated[str | None, Meta(description="A few words for the pick list. No addresses.")]
Link = Annotated[str | None, Meta(description="Your page for the order, for the pick list.")]
StoreIds = Annotated[list[int], Meta(min_length=1, max_length=MAX_STORES)]


class RequestShape(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """A misspelt field is refused, as leaving it out would sell what was meant to be held."""


class _PlacementOptions(RequestShape, frozen=True, kw_only=True):
    pickup: Annotated[
        Literal["now", "later", "ship", "checkout"] | None,
        Meta(
            description="now: sell. later: reserve for pickup. ship: reserve until the store "
            "ships it. checkout: hold until reserve."
        ),
    ] = None
    hold: Hold = None
    stores: Annotated[StoreIds | None, Meta(description="Only these stores, best first.")] = None
    split: Annotated[
        bool | None, Meta(description="Fill from several stores if no one store can.")
    ] = None
    timeout: Timeout = None
    near: Annotated[
        Annotated[list[float], Meta(min_length=2, max_length=2)] | None,
        Meta(
            description="The customer's latitude and longitude. The nearest store is asked first."
        ),
    ] = None
    note: Note = None
    link: Link = None

    @property
    def options(self) -> Options:
        given = {name: getattr(self, name) for name in _PlacementOptions.__struct_fields__}
        return cast(Options, {name: value for name, value in given.items() if value is not None})


class OrderPlacement(_PlacementOptions, frozen=True):
    """One order."""

    lines: Lines


class BatchOrder(Order, frozen=True, forbid_unknown_fields=True):
    """One order of a batch."""

    lines: Lines


class BatchPlacement(_PlacementOptions, frozen=True):
    """Orders with distinct ids, on the same terms."""

    orders: Annotated[list[BatchOrder], Meta(max_length=MAX_BATCH_ORDERS)]


class OrderChange(RequestShape, frozen=True):
    """May be left out."""

    timeout: Timeout = None


class TimedOrderChange(OrderChange, frozen=True):
    """May be left out. The hold then is network.toml's."""

    hold: Hold = None


class OrderReservation(TimedOrderChange, frozen=True):
    """May be left out. So may any field, and the order then keeps what it has."""

    ship: Annotated[bool | None, Meta(description="Post it, or keep it for a pickup.")] = None
    note: Note = None
    link: Link = None


class OrderAmendment(OrderChange, frozen=True, kw_only=True):
    """The order's whole new lines."""

    lines: Lines


class BatchResults(Struct, gc=False):
    """One result for each order, in the order of the request."""

    results: list[Result]


class OnlineStock(Struct, gc=False):
    """What the web could take, by store and product. It is a glance, and promises nothing."""

    stores: dict[int, dict[str, int]]
    silent: Annotated[tuple[int, ...], Meta(description="Stores that did not answer.")]
    at: datetime
    age_s: Annotated[float, Meta(description="Seconds since the stores said so.")]


class ApiHealth(Struct, gc=False):
    """The process, its journal and at least one store answer."""

    channel: str
    silent: Annotated[tuple[int, ...], Meta(description="Stores that do not answer.")]


class StoreList(Struct, gc=False):
    """In ring order, without the retired stores."""

    stores: list[StoreSummary]


class OrderErrorBody(ErrorBody):
    """Why a request failed. For a rejected order it is also that order's line."""

    order: str | None = None
    status: Status | None = None
    reason: str | None = None
    stores: tuple[int, ...] | None = None
    visited: tuple[int, ...] | None = None
    skipped: tuple[int, ...] | None = None
