"""What travels through a store's side door: an operator's commands and their answers."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.records import Entry, Note, Remembered, Stamp
from tiendas.model.values import (
    Basket,
    Levels,
    Lines,
    Name,
    Number,
    Product,
    Reservation,
    Seconds,
    StoreId,
    Text,
    Token,
    Transfer,
    Utc,
    Value,
)
from tiendas.protocol.cards import CardPage, EditCards, GiveCards, ReadCards
from tiendas.protocol.mail import AskJobs, JobsAnswer

# The network


class Cut(Value, frozen=True, tag="Cut"):
    for_s: Seconds | None = None


class Reconnect(Value, frozen=True, tag="Reconnect"):
    """Ends a cut. The link that follows is good, unless it is given loss or delay."""

    loss: Annotated[float, Meta(ge=0, le=1)] = 0.0
    delay_s: Annotated[float, Meta(ge=0, le=10)] = 0.0
    for_s: Seconds | None = None


class Probe(Value, frozen=True, tag="Probe"):
    """Makes the store try its link to every other; `StoreStatus` then has the results."""


class Switched(Value, frozen=True, tag="Switched"):
    changed: bool


# Reads


class ReadStatus(Value, frozen=True, tag="ReadStatus"):
    pass


class Traffic(Value, frozen=True):
    """What the server knows of a running store. Counts are since it started."""

    cut: bool
    loss: float
    delay_s: float
    network_digest: str
    key_digests: dict[str, list[str]]
    suspects: list[int]
    round_trips_s: dict[int, float]
    delegated: dict[int, int]  # orders, by the store that they went to
    dropped: dict[str, int]
    counts: dict[str, int]


class StoreStatus(Value, frozen=True, tag="StoreStatus"):
    at: float
    position: int
    products: int
    reservations: int
    locked_orders: int
    awaiting: list[str]  # channels that must reconcile before it takes orders again
    unread: list[str]  # channels that may not have read its latest news
    undelivered_notes: int
    memos: dict[str, str]
    traffic: Traffic | None = None  # None when read from a stopped store's file


class ReadStock(Value, frozen=True, tag="ReadStock"):
    """The named products, or else a page of those whose id or name holds `search`."""

    products: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)] | None = None
    start: Number = 0
    search: Text = ""


class StockRow(Value, frozen=True):
    key: str
    product: str  # as it was first spelt
    name: str
    on_hand: int
    reserved: int  # held or reserved
    locked: int
    safety: int
    damaged: int
    in_transit: int  # sent from here, and not yet arrived

    @property
    def available(self) -> int:
        return max(0, self.on_hand - self.reserved - self.locked)

    @property
    def available_online(self) -> int:
        return max(0, self.available - self.safety)


class StockPage(Value, frozen=True, tag="StockPage"):
    rows: list[StockRow]
    position: int
    next: int | None


class ReadLedger(Value, frozen=True, tag="ReadLedger"):
    """A page of entries. With `mentioning`, those that cannot hold that text are left out."""

    after: Number = 0
    mentioning: Text = ""
    since_s: Seconds | None = None  # start no earlier than this long ago


class LedgerPage(Value, frozen=True, tag="LedgerPage"):
    entries: list[Entry]
    through: int
    more: bool


class ReadReservations(Value, frozen=True, tag="ReadReservations"):
    which: Literal["open", "to_pick", "to_put_back"]
    start: Number = 0  # the `next` of the page before
    order: Name | None = None  # an order id or a pickup code


class ReservationPage(Value, frozen=True, tag="Reservations"):
    reservations: list[Reservation]
    next: int | None = None


class ReadTransfers(Value, frozen=True, tag="ReadTransfers"):
    """One transfer in any state, or else all the open ones."""

    id: Name | None = None


class TransferList(Value, frozen=True, tag="Transfers"):
    transfers: list[Transfer]


# Writes


class Sell(Value, frozen=True, tag="Sell"):
    lines: Basket
    override: bool = False  # the goods are in the customer's hand, whatever the books say


class SaleStatus(StrEnum):
    SOLD = "sold"
    INSUFFICIENT_STOCK = "insufficient_stock"
    NO_PRODUCT = "no_product"


class Sale(Value, frozen=True, tag="Sale"):
    status: SaleStatus
    available: dict[str, int] = {}  # of the products that there were too few of


class Pickup(Value, frozen=True, tag="Pickup"):
    order: Name  # or its pickup code
    channel: Name | None = None
    only: Basket | None = None


class Ship(Pickup, frozen=True, tag="Ship"):
    """Hands an order to a carrier."""

    tracking: Text = ""


class MarkReady(Value, frozen=True, tag="MarkReady"):
    order: Name
    channel: Name | None = None


class MarkPutBack(Value, frozen=True, tag="MarkPutBack"):
    order: Name | None = None  # None clears the whole list
    channel: Name | None = None


class Return(Value, frozen=True, tag="Return"):
    """Goes to the store that sold the goods, which alone can tell that they come back once."""

    # Unconstrained text: msgspec 0.23 crashes on a constrained type in a union with a tuple.
    sale: str | tuple[Token, Number]  # a counter sale's ref, or a reservation's key
    lines: Basket | None  # None for all that has not come back yet
    damaged: bool
    store: StoreId  # where the goods are now


class ReturnTaken(Value, frozen=True, tag="ReturnTaken"):
    lines: dict[str, int]
    note: Note | None  # for the other store, if they came back at another


class Describe(Value, frozen=True, tag="Describe"):
    labels: dict[Product, Text] = {}
    names: dict[Product, Text] = {}
    safety: Levels = {}


class Receive(Value, frozen=True, tag="Receive"):
    lines: Levels
    describe: Describe = Describe()


class ReceiveGoodRows(Receive, frozen=True, tag="ReceiveGoodRows"):
    """From a file whose bad rows were skipped. A field on `Receive` would change its digest."""


class Since(Value, frozen=True):
    """What the ledger says of some counted products, from the count up to `position`."""

    counted_at: Utc  # by the store's clock
    position: Number = 0
    moves: dict[Product, Annotated[int, Meta(ge=-(2**62), le=2**62)]] = {}
    superseded: list[Product] = []  # counted again since


class Count(Value, frozen=True, tag="Count"):
    counted: Levels
    age_s: Seconds | None  # None is refused if these products have moved lately
    describe: Describe = Describe()
    dry_run: bool = False
    since: Since | None = None  # read beforehand in pages, so that no sale waits for that


class Adjusted(Value, frozen=True, tag="Adjusted"):
    levels: dict[str, tuple[int, int]]  # units on hand before and after, where they differ
    superseded: list[str] = []  # products that a later count has settled
    short: list[str] = []  # orders that can no longer be filled


class SendTransfer(Value, frozen=True, tag="SendTransfer"):
    target: StoreId
    lines: Lines


class ReceiveTransfer(Value, frozen=True, tag="ReceiveTransfer"):
    id: Name
    received: Lines | None = None  # None for all that is still missing and not damaged
    damaged: Lines = {}
    close: bool = False


class Deliver(Value, frozen=True, tag="Deliver"):
    """Brings a note by hand, without waiting for the network."""

    note: Note


class Done(Value, frozen=True, tag="Done"):
    pass


class Failure(Value, frozen=True, tag="Failure"):
    message: str
    code: ReasonCode = ReasonCode.REFUSED
    facts: Facts = Facts()

    @classmethod
    def of(cls, refusal: Refused) -> "Failure":
        return cls(str(refusal), refusal.code, refusal.facts)


NetworkAction = Cut | Reconnect | Probe
Read = ReadStatus | ReadStock | ReadLedger | ReadReservations | ReadTransfers
CounterAction = Sell | Pickup | Ship | Return | MarkReady | MarkPutBack
BackOfficeAction = (
    Receive
    | ReceiveGoodRows
    | Count
    | Describe
    | SendTransfer
    | ReceiveTransfer
    | Deliver
    | Remembered
)
Action = (
    NetworkAction
    | ReadCards
    | EditCards
    | GiveCards
    | Read
    | CounterAction
    | BackOfficeAction
    | AskJobs
)
Outcome = (
    Switched
    | StoreStatus
    | StockPage
    | LedgerPage
    | ReservationPage
    | TransferList
    | Sale
    | ReturnTaken
    | Adjusted
    | CardPage
    | JobsAnswer
    | Done
    | Failure
)


# The units that a screen showed as waiting, returnable or on their way. If they have changed, the
# store refuses. It is no part of the action, so a repeat of a ref is answered whatever it shows.
Shown = Lines | None


class Command(Value, frozen=True, tag="Command"):
    number: Number
    action: Action
    stamp: Stamp
    shown: Shown = None


class Answer(Value, frozen=True, tag="Answer"):
    number: Number
    outcome: Outcome
    replayed: bool = False  # the ref was known, and this is the answer that it got then
