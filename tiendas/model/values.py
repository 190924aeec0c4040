"""The values that messages and ledger records are made of, each with its checked range."""

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import StrEnum
from operator import itemgetter
from typing import Annotated, NamedTuple, Protocol, TypeVar

from msgspec import Meta, Struct

from tiendas.model import limits

T = TypeVar("T")

Number = Annotated[int, Meta(ge=0, le=2**62)]
StoreId = Annotated[int, Meta(ge=0, le=limits.MAX_STORE_ID)]
StoreIds = Annotated[tuple[StoreId, ...], Meta(max_length=limits.MAX_STORES)]
Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_ID_CHARS)]
Text = Annotated[str, Meta(max_length=limits.MAX_TEXT_CHARS)]
Product = Annotated[str, Meta(min_length=1, max_length=limits.MAX_PRODUCT_CHARS)]
Units = Annotated[int, Meta(ge=1, le=limits.MAX_UNITS)]
Lines = Annotated[dict[Product, Units], Meta(max_length=limits.MAX_PRODUCTS)]
Levels = Annotated[
    dict[Product, Annotated[int, Meta(ge=0, le=limits.MAX_UNITS)]],
    Meta(max_length=limits.MAX_PRODUCTS),
]
Basket = Annotated[dict[Product, Units], Meta(min_length=1, max_length=limits.MAX_ORDER_LINES)]
Seconds = Annotated[float, Meta(ge=0, le=limits.MAX_HOLD_S)]
Utc = Annotated[float, Meta(ge=0, le=1e11)]

MAX_BATCH_ORDERS = 10_000
# Positions in a batch. None stands for all of them, which is the usual case and costs nothing.
Places = Annotated[
    list[Annotated[int, Meta(ge=0, lt=MAX_BATCH_ORDERS)]], Meta(max_length=MAX_BATCH_ORDERS)
]

# A store's random boot id and a counter. With a place in the batch, it names one lock for ever.
Token = tuple[Number, Number]


class Now(NamedTuple):
    steady: float  # for timeouts; never jumps
    utc: float  # for deadlines that outlive the process
    asleep_s: float = 0.0  # how long the machine has been suspended, which `steady` leaves out
    machine: int = 0  # names the machine's run since its last boot; 0 if that is not known

    @property
    def uptime_s(self) -> float:
        return self.steady + self.asleep_s


class Value(Struct, frozen=True, array_like=True, gc=False):
    """A fixed shape. New fields go last, with a default, so that stored values still open.

    One that is a choice among several has a `tag`, which never changes once it has been stored.
    """


def tag_of(shape: type[Value]) -> str:
    """The name under which a shape is stored and sent."""
    return str(shape.__struct_config__.tag)


class Status(StrEnum):
    PENDING = "pending"
    HELD = "held"
    RESERVED = "reserved"
    CONFIRMED = "confirmed"
    PARTIAL = "partial"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    GONE = "gone"
    UNKNOWN = "unknown"
    OUT_OF_STOCK = "out_of_stock"
    UNAVAILABLE = "unavailable"
    REJECTED = "rejected"


LIVE = frozenset({Status.HELD, Status.RESERVED})
CLOSED = frozenset({Status.CONFIRMED, Status.PARTIAL, Status.CANCELLED, Status.EXPIRED})
# What an ecommerce may ask of a reservation. It only ever moves to the right.
WISHES = (Status.HELD, Status.RESERVED, Status.CONFIRMED, Status.CANCELLED)


class Mark(Value, frozen=True):
    """A point in one store's ledger. A store that lost that point does not recognise it."""

    boot: Number
    position: Number


class Split(Value, frozen=True):
    """Ties together the parts of a split order."""

    id: Number
    lines: Basket


class Draw(Value, frozen=True):
    """What a line stands for, where that is not simply the stock of its own name."""

    product: Product  # the key that a barcode or a later id names
    shelf: Product | None  # the key whose units it takes: a variant's parent. None if untracked


# By a line's name. An order keeps its lines as they were given, and these as they were when it
# was offered, so that no later change to the catalogue moves its units.
Draws = dict[Product, Draw]


class Handling(Value, frozen=True):
    """What the web shop tells the staff about an order."""

    ship: bool = False  # it is to be posted, not collected
    note: Text = ""
    link: Text = ""  # to the shop's own page for the order

    def lets_expire(self, status: Status) -> bool:
        return status is Status.HELD or (status is Status.RESERVED and not self.ship)


PLAIN_PICKUP = Handling()


class Amendment(Value, frozen=True):
    """The latest change to a reservation's lines."""

    sequence: Number  # of the wish that made it
    first: Lines  # as the order was placed
    before: Lines

    @classmethod
    def of(cls, earlier: "Amendment | None", before: dict[str, int], sequence: int) -> "Amendment":
        return cls(sequence, earlier.first if earlier else before, before)


def is_as_late(one: Amendment | None, other: Amendment | None) -> bool:
    return other is None or (one is not None and one.sequence >= other.sequence)


class Reservation(Value, frozen=True):
    token: Token
    place: Annotated[int, Meta(ge=0, lt=MAX_BATCH_ORDERS)]
    channel: Name
    order: Name
    lines: Lines
    status: Status
    expires_at: Utc = 0.0
    sequence: Number = 0  # of the last wish that was carried out
    position: Number = 0  # in the ledger, of the last change
    handed: Lines = {}
    short: Lines = {}  # units that are promised but not on the shelf
    ready: bool = False
    plan: Split | None = None
    kept_at: Number = 0  # in the ledger: it ranks reservations by age
    handling: Handling = PLAIN_PICKUP
    tracking: Text = ""  # of the latest parcel
    amendment: Amendment | None = None
    repack: bool = False  # it was amended after it had been picked
    draws: Draws = {}

    @property
    def key(self) -> tuple[Token, int]:
        return self.token, self.place

    @property
    def can_expire(self) -> bool:
        """If not, `expires_at` means nothing."""
        return self.handling.lets_expire(self.status)

    @property
    def is_to_pick(self) -> bool:
        """Nobody will come to ask for a parcel, so it stays on the list until it is shipped."""
        return self.status is Status.RESERVED and (self.handling.ship or not self.ready)

    @property
    def remaining(self) -> dict[str, int]:
        return less(self.lines, self.handed) if self.handed else self.lines

    @property
    def set_aside(self) -> dict[str, int]:
        """The stock that is kept for what remains."""
        return drawn(self.remaining, self.draws)


class Transfer(Value, frozen=True):
    """Both ends keep a copy. The receiver's figures only grow, so copies merge in any order."""

    id: Name
    source: StoreId
    target: StoreId
    lines: Lines  # empty at a receiver that got the goods before the news
    received: Lines = {}
    damaged: Lines = {}
    closed: bool = False  # what had not come by then is lost
    called_back: bool = False  # the sender asks for it, and the receiver decides
    cancelled: bool = False  # it was closed for that, so what had not come is the sender's again

    @property
    def missing(self) -> dict[str, int]:
        return less(less(self.lines, self.received), self.damaged)

    @property
    def in_transit(self) -> dict[str, int]:
        return {} if self.closed else self.missing

    @property
    def lost(self) -> dict[str, int]:
        return self.missing if self.closed and not self.cancelled else {}


class HasLines(Protocol):
    """One basket, or many as columns."""

    def items(self) -> Iterable[tuple[str, int]]: ...


def pick(column: list[T], places: Sequence[int] | None) -> list[T]:
    if places is None:
        return column
    # Twice as fast as a loop, but for fewer than two places it gives no tuple.
    return list(itemgetter(*places)(column)) if len(places) > 1 else [column[at] for at in places]


def others(indexes: Collection[int], count: int) -> list[int] | None:
    """The indexes below `count` that are not among these; None if that is all of them."""
    if not indexes:
        return None
    left_out = set(indexes)
    return [index for index in range(count) if index not in left_out]


def less(lines: dict[str, int], taken: dict[str, int]) -> dict[str, int]:
    """What is left of `lines`, without the products that are used up."""
    left = {product: units - taken.get(product, 0) for product, units in lines.items()}
    return {product: units for product, units in left.items() if units > 0}


def drawn(lines: dict[str, int], draws: Draws) -> dict[str, int]:
    """The stock that these lines take."""
    if not draws:
        return lines
    return regrouped(lines, lambda name: shelf_for(name, draws))


def as_products(lines: dict[str, int], draws: Draws) -> dict[str, int]:
    """Under the keys of the products that they name."""
    if not draws:
        return lines
    return regrouped(lines, lambda name: product_for(name, draws))


def shelf_for(name: str, draws: Draws) -> str | None:
    return draws[name].shelf if name in draws else name


def product_for(name: str, draws: Draws) -> str:
    return draws[name].product if name in draws else name


def draws_for(names: Iterable[str], draws: Draws) -> Draws:
    return {name: draws[name] for name in names if name in draws} if draws else draws


def regrouped(lines: HasLines, key_of: Callable[[str], str | None]) -> dict[str, int]:
    """Lines that get the same key add up, and those that get none are left out."""
    sums: dict[str, int] = {}
    for name, units in lines.items():
        if key := key_of(name):
            sums[key] = sums.get(key, 0) + units
    return sums


def tally(totals: dict[str, int], baskets: Iterable[HasLines], sign: int = 1) -> None:
    """Adds every line to `totals`, or with a sign of -1 takes it away."""
    so_far = totals.get
    for lines in baskets:
        for product, units in lines.items():
            totals[product] = so_far(product, 0) + sign * units


def total(*baskets: HasLines) -> dict[str, int]:
    totals: dict[str, int] = {}
    tally(totals, baskets)
    return totals
