"""What travels on the network socket: between an ecommerce and the stores, and store to store."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from tiendas.model.baskets import Baskets
from tiendas.model.limits import MAX_STORES
from tiendas.model.products import Objection
from tiendas.model.records import Entry, Kept, Note
from tiendas.model.tenure import Holder, Incarnation, Loss
from tiendas.model.values import (
    MAX_BATCH_ORDERS,
    PLAIN_PICKUP,
    Basket,
    Draws,
    Handling,
    Mark,
    Name,
    Number,
    Places,
    Reservation,
    Seconds,
    Split,
    Status,
    StoreId,
    StoreIds,
    Text,
    Token,
    Utc,
    Value,
)
from tiendas.protocol.cards import BetweenIndexes, CardPage, ReadCards
from tiendas.protocol.copies import Known, Sighting
from tiendas.protocol.following import Follow, News
from tiendas.protocol.levels import LevelsNow, ReadLevels
from tiendas.protocol.mail import Mail
from tiendas.protocol.products import CatalogueAnswer, CatalogueQuestion
from tiendas.protocol.recall import Recall, Recollection

_Batch = Meta(min_length=1, max_length=MAX_BATCH_ORDERS)
Objections = Annotated[dict[Number, Objection], Meta(max_length=MAX_BATCH_ORDERS)]  # by slot
# The digests of the network, as the stores on a lap knew it, and one store that had each.
Networks = Annotated[dict[Number, StoreId], Meta(max_length=MAX_STORES)]


class Origin(Value, frozen=True):
    """The ecommerce that placed an order, and where the entry store saw it."""

    peer: Number
    host: Annotated[str, Meta(max_length=15)]
    port: Annotated[int, Meta(ge=1, le=65535)]


class OrderBatch(Value, frozen=True, tag="Order"):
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
    unsure: StoreIds = ()  # visited, but with no count of these products since they lost data
    networks: Networks = {}
    objections: Objections = {}

    def all_slots(self) -> list[int]:
        return list(range(len(self.ids))) if self.slots is None else self.slots


class Offer(Value, frozen=True, tag="Offer"):
    lap: Number
    slots: Places | None
    token: Token
    places: Places | None  # of the same orders under the token
    visited: StoreIds
    part: Basket | None = None  # what a partial order locked
    busy: bool = False  # more of it might be free soon
    draws: Draws = {}


class NoStock(Value, frozen=True, tag="NoStock"):
    """The lap is over for these orders. The `busy` ones are worth another."""

    lap: Number
    slots: Places | None
    visited: StoreIds
    skipped: StoreIds
    busy: Places
    unsure: StoreIds = ()
    networks: Networks = {}
    objections: Objections = {}


class Release(Value, frozen=True, tag="Release"):
    token: Token
    places: Places | None


class NoteTaken(Value, frozen=True, tag="NoteTaken"):
    key: Name


class Hello(Value, frozen=True, tag="Hello"):
    present: bool = False  # from the very journal that began its incarnation, and not from a copy


class Claim(Value, frozen=True, tag="Claim"):
    """A compare-and-set, answered with a greeting. A higher rank needs no compare."""

    replaces: Holder | None
    through: Number  # the journal has that one's decisions up to here
    incarnation: Incarnation
    rebuilding: bool = False


class Keep(Value, frozen=True, tag="Keep"):
    """Keeps a batch of locks whole, or does nothing."""

    decision: Number
    token: Token
    places: Places | None
    wish: Status
    hold_s: Seconds
    handling: Handling = PLAIN_PICKUP


class DesiredState(Value, frozen=True):
    """The whole wanted state of one order's lock or reservation. A repeat only asks for news."""

    order: Name
    token: Token
    place: Annotated[int, Meta(ge=0, lt=MAX_BATCH_ORDERS)]
    wish: Status
    hold_s: Seconds
    sequence: Number
    decision: Number
    plan: Split | None
    handling: Handling = PLAIN_PICKUP
    lines: Basket | None = None  # to amend it to
    heard: Number = 0  # the ledger position of the last report: the answer has every later one


class Want(Value, frozen=True, tag="Want"):
    wishes: Annotated[list[DesiredState], _Batch]


class ReadFeed(Value, frozen=True, tag="ReadFeed"):
    after: Number
    everything: bool = False  # also the keeps, which the journal that made them knows already


class ReadOpen(Value, frozen=True, tag="ReadOpen"):
    start: Number  # the `next` of the page before


class Settle(Value, frozen=True, tag="Settle"):
    """States what became of orders that the store has forgotten or holds as unknown."""

    loss: Number
    # Each `expires_at` is the time that it has left.
    reservations: Annotated[list[Reservation], Meta(max_length=MAX_BATCH_ORDERS)]
    author: Name
    reason: Text
    sales: Annotated[list[Kept], Meta(max_length=MAX_BATCH_ORDERS)] = []  # whole batches
    displaced: bool = False  # from a journal that no longer has the channel


class Thaw(Value, frozen=True, tag="Thaw"):
    """The journal has told all that it knows."""

    loss: Number


Question = (
    Hello
    | Keep
    | Want
    | ReadFeed
    | ReadLevels
    | ReadCards
    | CatalogueQuestion
    | Claim
    | ReadOpen
    | Settle
    | Thaw
)


class Query(Value, frozen=True, tag="Query"):
    """A question from a journal to one store, with what the journal knows of that store."""

    number: Number
    channel: Name
    journal: Number
    generation: Number
    mark: Mark | None
    question: Question
    incarnation: Number = 0
    loss: Number = 0  # the latest that it has heard of
    replaying: bool = False


class Greeting(Value, frozen=True, tag="Greeting"):
    holder: Holder | None
    silent_s: float  # since the holder was last heard
    copied: list[Holder]  # at the stores whose ledgers are copied here
    losses: list[Loss]  # after the one that the query names
    floor: Number  # the store lacks no decision up to this one
    awaiting: list[str]  # the channels that have yet to replay their orders
    closed: Text  # why it takes no orders, or nothing


class OpenOrders(Value, frozen=True, tag="OpenOrders"):
    ids: list[str]
    next: Number | None


class KeepResult(Value, frozen=True, tag="KeepResult"):
    kept: bool


class Reports(Value, frozen=True, tag="Reports"):
    reservations: list[Reservation]


class Feed(Value, frozen=True, tag="Feed"):
    entries: list[Entry]
    through: Number
    more: bool


class Denial(StrEnum):
    OTHER_JOURNAL = "other_journal"
    OTHER_INCARNATION = "other_incarnation"
    LOST_DATA = "lost_data"
    TOO_MANY_CHANNELS = "too_many_channels"


class Denied(Value, frozen=True, tag="Denied"):
    why: Denial


Response = (
    Greeting
    | OpenOrders
    | KeepResult
    | Reports
    | Feed
    | LevelsNow
    | CardPage
    | CatalogueAnswer
    | Denied
)


class Reply(Value, frozen=True, tag="Reply"):
    number: Number
    generation: Number  # the query's
    mark: Mark
    at: Utc  # the store's clock, to turn its deadlines into durations
    response: Response
    network: Number = 0  # the digest of the store's cards of that kind


FromEcommerce = Follow | OrderBatch | Release | Query
ToEcommerce = News | Offer | NoStock | Reply
BetweenStores = (
    Follow
    | News
    | Sighting
    | Known
    | OrderBatch
    | Note
    | NoteTaken
    | Recall
    | Recollection
    | Mail
    | BetweenIndexes
)
