"""What the plugin and the connector say to each other."""

from collections import Counter
from enum import Enum, auto
from math import ceil
from typing import Literal

from msgspec import Struct

READY = "tiendas-ready"  # the status that the plugin adds


class Intent(Enum):
    """What an order's status asks of the stores."""

    UNPAID = auto()  # only its checkout holds units, but it keeps what it has
    ON_HOLD = auto()  # for a bank transfer, or while the staff edit it
    PAID = auto()
    COMPLETED = auto()
    VOID = auto()


class WooItem(Struct, frozen=True):
    name: str
    link: str  # the chain's name for it; blank if WooCommerce counts it
    sku: str
    virtual: bool
    quantity: float  # less what has been refunded


class WooOrder(Struct, frozen=True):
    id: int
    tag: str  # tells it from an order that had its id before a backup was restored
    status: str
    paid: bool
    items: list[WooItem]
    ship: bool
    store: int | None  # for a pickup; None is any
    url: str
    told: list[str]  # the keys of our notes, oldest first
    to_pay: str = ""  # the sum, if it is cash on delivery

    @property
    def name(self) -> str:
        return f"{self.id}-{self.tag}"

    @property
    def lines(self) -> dict[str, int]:
        units = Counter[str]()
        for item in self.items:
            if item.link:
                units[item.link] += ceil(item.quantity)
        return dict(+units)

    @property
    def intent(self) -> Intent:
        if self.status in ("cancelled", "failed", "refunded", "trash", "checkout-draft"):
            return Intent.VOID
        # Staff who swap an order's only item leave it empty for a moment.
        if not self.lines and (self.paid or any(item.link for item in self.items)):
            return Intent.VOID
        if self.status == "completed":
            return Intent.COMPLETED
        if self.status == "on-hold":
            return Intent.ON_HOLD
        return Intent.PAID if self.paid else Intent.UNPAID


class WooProduct(Struct, frozen=True):
    id: int
    kind: str  # simple, variable, variation, and others
    parent: int | None
    name: str
    attributes: str  # those of a variation that its name leaves out
    sku: str
    barcode: str
    level: float | None  # None if it has no count of its own
    backorders: bool
    link: str


class WooChanges(Struct, frozen=True):
    now: int  # by the shop's clock
    orders: list[int]
    products: list[int]
    turn: int  # how many writes of levels it has had


class WooShelf(Struct, frozen=True):
    """What a product of the storefront is to be."""

    id: int
    link: str
    level: int | None  # None leaves its count alone


class Turn(Struct, frozen=True):
    written: bool
    turn: int


class OrderNote(Struct, frozen=True):
    key: str
    text: str  # blank, to record the key alone
    for_customer: bool = False  # WooCommerce then mails it


class OrderReport(Struct, frozen=True):
    order: int
    seen_status: str
    seen_notes: int
    status: str | None
    notes: list[OrderNote]


class HoldRequest(Struct, frozen=True):
    order: WooOrder
    replaces: list[WooOrder]  # the same shopper's earlier tries


class HoldAnswer(Struct, frozen=True):
    verdict: Literal["held", "lacking", "not_sold", "unsure"]
    items: list[str] = []  # the names of those that are lacking
    at_store: bool = False
    elsewhere: list[str] = []  # stores that have the whole order


class Mention(Struct, frozen=True):
    """The ids of what has just changed."""

    orders: list[int] = []
    products: list[int] = []
