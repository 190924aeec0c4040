"""What travels on the network socket: between an ecommerce and the stores, and store to store."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from tiendas.protocol.baskets import Baskets
from tiendas.protocol.commands import ReadStock, StockPage
from tiendas.protocol.mail import Mail
from tiendas.protocol.records import Entry, Note
from tiendas.protocol.values import (
    MAX_BATCH_ORDERS,
    Basket,
    Mark,
    Name,
    Number,
    Places,
    Plan,
    Reservation,
    Seconds,
    Status,
    StoreIds,
    Tagged,
    Text,
    Token,
    Utc,
    Value,
)

_Batch = Meta(min_length=1, max_length=MAX_BATCH_ORDERS)


class Origin(Value, frozen=True):
    """The ecommerce that placed an order, and where the entry store saw it."""

    peer: Number
    host: Annotated[str, Meta(max_length=15)]
    port: Annotated[int, Meta(ge=1, le=65535)]


class Order(Tagged, frozen=True):
    """A batch of orders on one lap of the ring. From a store, it is a delegation."""

    lap: Number
    channel: Name
    journal: Number
    ids: Annotated[list[Name], _Batch]
    baskets: Baskets
    route: StoreIds  # the stores still to ask, the recipient first
    partial: bool = False  # for a split: lock whatever part of the one basket there is
    slots: Places | None = None  # where these orders stood in the batch as it was first sent
    visited: StoreIds = ()
    skipped: StoreIds = ()
    busy: Places = []  # slots that only other orders' locks have stood in the way of
    origin: Origin | None = None
    shunned: StoreIds = ()  # on the route, but known to the ecommerce as silent or closed

    def all_slots(self) -> list[int]:
        return list(range(len(self.ids))) if self.slots is None else self.slots


class Offer(Tagged, frozen=True):
    lap: Number
    slots: Places | None
    token: Token
    places: Places | None  # of the same orders under the token
    visited: StoreIds
    part: Basket | None = None  # what a partial order locked
    busy: bool = False  # more of it might be free soon


class NoStock(Tagged, frozen=True):
    """The lap is over for these orders. The `busy` ones are worth another."""

    lap: Number
    slots: Places | None
    visited: StoreIds
    skipped: StoreIds
    busy: Places


class Release(Tagged, frozen=True):
    token: Token
    places: Places | None


class NoteTaken(Tagged, frozen=True):
    key: Name


class Hello(Tagged, frozen=True):
    bind: bool  # a new journal only looks
    unlock: bool = False  # so that no keep which is still on its way can outdate the greeting


class Keep(Tagged, frozen=True):
    """Keeps a batch of locks whole, or does nothing."""

    decision: Number
    token: Token
    places: Places | None
    wish: Status
    hold_s: Seconds


class Wish(Value, frozen=True):
    """The whole wanted state of one order's lock or reservation. A repeat only asks for news."""

    order: Name
    token: Token
    place: Annotated[int, Meta(ge=0, lt=MAX_BATCH_ORDERS)]
    wish: Status
    hold_s: Seconds
    sequence: Number
    decision: Number
    plan: Plan | None


class Want(Tagged, frozen=True):
    wishes: Annotated[list[Wish], _Batch]


class ReadFeed(Tagged, frozen=True):
    after: Number
    everything: bool = False  # also the keeps, which the journal that made them knows already


class Fence(Tagged, frozen=True):
    """Makes the asking journal the channel's, in place of `replaces`."""

    replaces: Number | None


class Settle(Tagged, frozen=True):
    """States what became of reservations that the store has forgotten or holds as unknown."""

    reservations: Annotated[list[Reservation], _Batch]
    hold_s: Seconds
    author: Name
    reason: Text


class Thaw(Tagged, frozen=True):
    pass


Question = Hello | Keep | Want | ReadFeed | ReadStock | Fence | Settle | Thaw


class Query(Tagged, frozen=True):
    """A question from a journal to one store, with what the journal knows of that store."""

    number: Number
    channel: Name
    journal: Number
    generation: Number
    mark: Mark | None
    question: Question


class Greeting(Tagged, frozen=True):
    journal: Number | None  # the one that the channel is bound to
    generation: Number
    decision: Number  # the highest that the store has kept from it
    awaited: bool  # the store needs this channel to reconcile
    closed: Text  # why it takes no orders, or nothing


class KeepResult(Tagged, frozen=True):
    kept: bool


class Reports(Tagged, frozen=True):
    reservations: list[Reservation]


class Feed(Tagged, frozen=True):
    entries: list[Entry]
    through: Number
    more: bool


class Denial(StrEnum):
    OTHER_JOURNAL = "other_journal"
    OTHER_GENERATION = "other_generation"
    FROZEN = "frozen"


class Denied(Tagged, frozen=True):
    why: Denial


Response = Greeting | KeepResult | Reports | Feed | StockPage | Denied


class Reply(Tagged, frozen=True):
    number: Number
    generation: Number  # the query's
    mark: Mark
    at: Utc  # the store's clock, to turn its deadlines into durations
    response: Response


FromEcommerce = Order | Release | Query
ToEcommerce = Offer | NoStock | Reply
BetweenStores = Order | Note | NoteTaken | Mail
