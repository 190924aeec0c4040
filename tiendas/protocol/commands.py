"""What travels through a store's side door: an operator's commands and their answers."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.limits import MAX_ORDER_LINES
from tiendas.model.products import Listing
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
from tiendas.protocol import products
from tiendas.protocol.cards import CardPage, EditCards, GiveCards, ReadCards
from tiendas.protocol.copies import CopyPart, Known, ReadCopy, ReadKnown
from tiendas.protocol.mail import AskJobs, JobsAnswer
from tiendas.protocol.sales import (
    FindSale,
    PastSales,
    ReadRecentSales,
    ReadSales,
    SalesPage,
)
from tiendas.protocol.status import ReadStatus, StoreStatus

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


class ReadStock(Value, frozen=True, tag="ReadStock"):
    """The named products, by any of their names, or else a page of all."""

    products: Annotated[list[Product], Meta(max_length=MAX_ORDER_LINES)] | None = None
    start: Number = 0


class StockRow(Value, frozen=True):
    key: str
    product: str  # its present id
    name: str
    on_hand: int
    reserved: int  # held or reserved
    locked: int
    safety: int
    damaged: int
    in_transit: int  # sent from here, and not yet arrived
    uncounted: bool = False  # off the web since the store lost data
    available_online: int = 0  # what the web may take
    listing: Listing | None = None  # if the catalogue has more on it than its name
    asked: str = ""  # the name that it was asked for by, if not its key

    @property
    def is_restocked(self) -> bool:
        """If not, it is never low."""
        it = self.listing
        return it is None or not (it.discontinued or it.untracked or it.parent)

    @property
    def available(self) -> int:
        return max(0, self.on_hand - self.reserved - self.locked)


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


class ReadRef(Value, frozen=True, tag="ReadRef"):
    ref: Text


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
    short: list[str] = []  # orders that an override has left short
    unknown: list[str] = []  # names that the catalogue does not have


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


class ReturnUnreceipted(Value, frozen=True, tag="ReturnUnreceipted"):
    lines: Basket
    damaged: bool


class WriteOff(Value, frozen=True, tag="WriteOff"):
    lines: Basket
    damaged: bool = False  # from the units that are set apart as damaged, not from the shelf


class Describe(Value, frozen=True, tag="Describe"):
    labels: dict[Product, Text] = {}
    names: dict[Product, Text] = {}
    safety: Levels = {}


class Receive(Value, frozen=True, tag="Receive"):
    lines: Levels
    describe: Describe = Describe()
    age_s: Seconds | None = None  # since the goods arrived; None for just now
    confirmed: bool = False  # however large its quantities are
    dry_run: bool = False


class ReceiveGoodRows(Receive, frozen=True, tag="ReceiveGoodRows"):
    """From a file whose bad rows were skipped."""


class Since(Value, frozen=True):
    """What the ledger says of some counted products, from the count up to `position`."""

    counted_at: Utc  # by the store's clock
    position: Number = 0
    moves: dict[Product, Annotated[int, Meta(ge=-(2**62), le=2**62)]] = {}


class Count(Value, frozen=True, tag="Count"):
    counted: Levels
    age_s: Seconds | None  # None is refused if these products have moved lately
    describe: Describe = Describe()
    dry_run: bool = False
    since: Since | None = None  # read beforehand in pages, so that no sale waits for that
    earlier_s: dict[Product, Seconds] = {}  # for the lines that were counted before `age_s`
    confirmed: bool = False  # however large its quantities are


class Adjusted(Value, frozen=True, tag="Adjusted"):
    levels: dict[str, tuple[int, int]]  # units on hand before and after, where they differ
    superseded: list[str] = []  # products that a later count has settled
    short: list[str] = []  # orders that can no longer be filled
    new: list[str] = []  # products that the chain did not have


class RefUse(Value, frozen=True, tag="RefUse"):
    used: bool
    adjusted: Adjusted | None  # its outcome, if it was that


class Stage(Value, frozen=True, tag="Stage"):
    """One part of a delivery or a count that is too long to book between two sales."""

    upload: Name
    part: Receive | ReceiveGoodRows | Count


class Book(Value, frozen=True, tag="Book"):
    """Accepts every staged part, or none."""

    upload: Name
    parts: Annotated[int, Meta(ge=1)]
    digest: Annotated[bytes, Meta(max_length=32)]  # of the whole, as if it were one command


class Booking(Value, frozen=True, tag="Booking"):
    upload: str
    parts: int


class CallBack(Value, frozen=True, tag="CallBack"):
    id: Name  # of a transfer from this store


class SendTransfer(Value, frozen=True, tag="SendTransfer"):
    target: StoreId
    lines: Lines


class ReceiveTransfer(Value, frozen=True, tag="ReceiveTransfer"):
    id: Name
    received: Lines | None = None  # None for all that is still missing and not damaged
    damaged: Lines = {}
    close: bool = False


class Vouch(Value, frozen=True, tag="Vouch"):
    """After a loss: the books are right about whatever has not been counted."""

    without: Annotated[list[Name], Meta(max_length=1_000)] = []  # channels to wait for no longer


class Vouching(Value, frozen=True, tag="Vouching"):
    products: int  # that were off the web
    awaiting: list[str]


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
Read = (
    ReadStatus
    | ReadStock
    | ReadLedger
    | ReadReservations
    | ReadTransfers
    | ReadRef
    | FindSale
    | ReadRecentSales
    | ReadSales
    | products.CatalogueQuestion
    | products.ReadRenames
)
CounterAction = Sell | Pickup | Ship | Return | MarkReady | MarkPutBack | ReturnUnreceipted
BackOfficeAction = (
    Receive
    | ReceiveGoodRows
    | Count
    | Describe
    | products.EditProduct
    | products.LoadProducts
    | WriteOff
    | Stage
    | Book
    | CallBack
    | SendTransfer
    | ReceiveTransfer
    | Deliver
    | Vouch
    | Remembered
)
Action = (
    NetworkAction
    | ReadKnown
    | ReadCopy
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
    | Vouching
    | Booking
    | RefUse
    | PastSales
    | SalesPage
    | products.CatalogueAnswer
    | products.Renames
    | products.ProductsEdited
    | CardPage
    | Known
    | CopyPart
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
    has_renames: bool = False  # so its keys may not be the ids to show
