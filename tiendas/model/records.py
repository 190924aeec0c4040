"""What a ledger is made of. These are stored, and also sent to whoever reads a ledger."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum

from tiendas.model.baskets import Baskets
from tiendas.model.tenure import Incarnation, Loss
from tiendas.model.values import (
    PLAIN_PICKUP,
    Draws,
    Handling,
    HasLines,
    Lines,
    Mark,
    Name,
    Number,
    Reservation,
    Split,
    Status,
    StoreId,
    Text,
    Token,
    Transfer,
    Value,
    as_products,
    drawn,
    draws_for,
    total,
)


class Why(StrEnum):
    OPENING = "opening"
    DELIVERY = "delivery"
    SALE = "sale"
    FOUND = "found"  # by an override at the counter
    COUNT = "count"
    RETURN = "return"
    WRITE_OFF = "write_off"


class Caveat(StrEnum):
    """What is unusual about a sale or a delivery. Read it with `caveat_of`."""

    NONE = "none"
    OVERRIDE = "override"  # sold although the books had too few, or taken back with no receipt
    ROWS_SKIPPED = "rows_skipped"  # from a file whose bad rows were left out


class Stamp(Value, frozen=True):
    """Who writes and why. A second write under the same ref changes nothing."""

    author: Name
    reason: Text = ""
    ref: Text = ""
    age_s: float = 0.0  # for what is learnt after a loss: it happened at least this long before


class ClockSet(Value, frozen=True, tag="ClockSet"):
    """How the wall clock stands from here on. As a record, it was moved while the store ran."""

    booted_at: float  # the time of the machine's boot, by that clock
    machine: int


class Started(Value, frozen=True, tag="Started"):
    boot: int
    clock: ClockSet | None = None  # format 1 has none
    side_door: str = ""  # its address


class CameBack(Value, frozen=True, tag="CameBack"):
    """The ledger was restored, caught up with its copy, or found to have lost a part."""

    complete: bool  # no answered write is missing, though web orders may be
    era: Number  # it outranks every branch of the ledger from an earlier era
    through: Mark  # what is missing came after this entry
    through_at: float


class Moved(Value, frozen=True, tag="Moved"):
    why: Why
    changes: dict[str, int]  # to the units on hand
    damaged: dict[str, int] = {}
    happened_at: float = 0.0  # if that was before it was written
    caveat: Caveat | None = None
    counted: dict[str, int] = {}  # units that change nothing, as a later count has seen them
    goods: dict[str, int] = {}  # what was sold or returned, if any of that has `draws`
    draws: Draws = {}


class Described(Value, frozen=True, tag="Described"):
    labels: dict[str, str] = {}  # a product's spelling, where that is not its key
    names: dict[str, str] = {}
    safety: dict[str, int] = {}


class Sheet(Value, frozen=True):
    """Lines of a delivery or of a count that have passed the store's checks."""

    why: Why
    lines: dict[str, int]
    described: Described
    happened_at: float  # 0 for a delivery that does not say
    earlier_s: dict[str, float] = {}  # for the lines that were counted before that
    caveat: Caveat = Caveat.NONE


class Staged(Value, frozen=True, tag="Staged"):
    """A part of a long delivery or count. It changes nothing until its upload is accepted."""

    upload: str
    sheet: Sheet
    read_through: int = 0  # for a count: `moves` is what moved after it, up to this position
    moves: dict[str, int] = {}


class Accepted(Value, frozen=True, tag="Accepted"):
    """Every part of the upload is to be booked, whatever happens next."""

    upload: str


class PartBooked(Value, frozen=True, tag="PartBooked"):
    upload: str


class Kept(Value, frozen=True, tag="Kept"):
    """Locked orders that an ecommerce chose, packed as columns."""

    channel: str
    token: Token
    places: list[int] | None
    ids: list[str]
    baskets: Baskets
    status: Status
    expires_at: float
    sequence: int
    decision: int  # its number in the channel's journal
    plan: Split | None = None
    visited: tuple[int, ...] = ()  # the stores that the batch came through, this one last
    skipped: tuple[int, ...] = ()
    handling: Handling = PLAIN_PICKUP
    floor: int = 0  # whatever is kept after this has a higher decision
    draws: Draws = {}

    @property
    def all_places(self) -> Sequence[int]:
        return self.places or range(len(self.ids))

    def reservations(self, position: int, wanted: Iterable[int] | None = None) -> list[Reservation]:
        """Unpacks the orders at the `wanted` places, or all of them."""
        places = self.all_places
        chosen = set(places if wanted is None else wanted)
        sold = self.status is Status.CONFIRMED
        return [
            Reservation(
                *(self.token, place, self.channel, self.ids[index]),
                lines=(lines := self.baskets[index]),
                status=self.status,
                expires_at=self.expires_at,
                sequence=self.sequence,
                position=position,
                handed=lines if sold else {},
                plan=self.plan,
                kept_at=position,
                handling=self.handling,
                draws=draws_for(lines, self.draws),
            )
            for index, place in enumerate(places)
            if place in chosen
        ]


class Changed(Value, frozen=True, tag="Changed"):
    """The whole new state of some reservations that share a token."""

    reservations: list[Reservation]
    taken: dict[str, int] = {}  # the units that left the store with this change
    goods: dict[str, int] = {}  # and what they were sold as, if that differs


class PutBack(Value, frozen=True, tag="PutBack"):
    keys: list[tuple[Token, int]]


class Returned(Value, frozen=True, tag="Returned"):
    """Uses up the right to return some units. The store that takes them in records a `Moved`."""

    sale: str  # see `sale_subject` and `order_subject`
    lines: dict[str, int]
    store: int
    draws: Draws = {}


class Shipped(Value, frozen=True, tag="Shipped"):
    """The whole new state of a transfer, at either end."""

    transfer: Transfer
    changes: dict[str, int] = {}
    damaged: dict[str, int] = {}


class Credit(Value, frozen=True, tag="Credit"):
    """Returned goods, for the store that took them in."""

    lines: Lines
    damaged: bool
    stamp: Stamp
    sale: str = ""  # as in `Returned`
    seller: StoreId | None = None
    draws: Draws = {}

    @property
    def stock(self) -> dict[str, int]:
        return drawn(self.lines, self.draws)


class Credited(Value, frozen=True, tag="Credited"):
    """Goes with the `Moved` of a return, so that a seller that loses its ledger can be told."""

    credit: Credit


class Shipment(Value, frozen=True, tag="Shipment"):
    transfer: Transfer


class Note(Value, frozen=True, tag="Note"):
    """Something that another store must learn. It is resent until that store has it on disk."""

    key: Name
    to: StoreId
    news: Credit | Shipment


class NoteDelivered(Value, frozen=True, tag="NoteDelivered"):
    key: Name


class Bound(Value, frozen=True, tag="Bound"):
    """The one journal that speaks for a channel, and in which incarnation."""

    channel: Name
    journal: Number
    unused: Number = 0  # format 1 counted reconciliations here
    incarnation: Incarnation = Incarnation()


class Frozen(Value, frozen=True, tag="Frozen"):
    """The store has forgotten part of its past, and waits for these channels' orders."""

    channels: list[str]
    loss: Loss | None = None  # None adds channels to the latest


class Thawed(Value, frozen=True, tag="Thawed"):
    channel: str
    generation: int = 0  # of the journal that has replayed its orders


class Vouched(Value, frozen=True, tag="Vouched"):
    """The products that were not counted after a loss go back on the web."""


class Recalled(Value, frozen=True, tag="Recalled"):
    """That store has told again of the transfers and returns that it knows."""

    store: int


class Remembered(Value, frozen=True, tag="Remembered"):
    key: Name
    text: Text


Record = (
    Started
    | CameBack
    | Moved
    | Described
    | Kept
    | Changed
    | PutBack
    | Returned
    | Shipped
    | Note
    | NoteDelivered
    | Bound
    | Frozen
    | Thawed
    | Vouched
    | Recalled
    | Credited
    | Remembered
    | ClockSet
    | Staged
    | Accepted
    | PartBooked
)


class Entry(Value, frozen=True):
    position: int
    at: float
    stamp: Stamp
    record: Record


def movements(record: Record) -> tuple[list[HasLines], int]:
    """What a record does to the units on hand, as the arguments of `tally`."""
    match record:
        case Kept(status=Status.CONFIRMED):
            return [record.baskets.drawn(record.draws)], -1
        case Changed():
            return [record.taken], -1
        case Moved() | Shipped():
            return [record.changes], 1
    return [], 1


def goods_sold(record: Record) -> HasLines:
    """What left with a customer, under the keys of the products that were asked for."""
    match record:
        case Moved(why=Why.SALE):
            return record.goods or {product: -units for product, units in record.changes.items()}
        case Kept(status=Status.CONFIRMED):
            return (
                as_products(total(record.baskets), record.draws) if record.draws else record.baskets
            )
        case Changed():
            return record.goods or record.taken
    return {}


def all_states(
    entries: Iterable[Entry], places: Collection[int] | None = None
) -> Iterator[Reservation]:
    """Every state of each reservation in these entries, or of those at some `places`."""
    for entry in entries:
        if isinstance(record := entry.record, Kept):
            yield from record.reservations(entry.position, places)
        elif isinstance(record, Changed):
            yield from (it for it in record.reservations if places is None or it.place in places)


def happened_at(entry: Entry) -> float:
    dated = isinstance(entry.record, Moved) and entry.record.happened_at
    return dated or entry.at - entry.stamp.age_s


def last_states(
    entries: Iterable[Entry], places: Collection[int] | None = None
) -> list[Reservation]:
    return list({each.key: each for each in all_states(entries, places)}.values())


def caveat_of(entry: Entry) -> Caveat:
    if not isinstance(moved := entry.record, Moved):
        return Caveat.NONE
    if moved.caveat is not None:
        return moved.caveat
    # The first release had no such field. It stored these marks in the reason instead.
    if moved.why is Why.SALE and entry.stamp.reason.startswith("override"):
        return Caveat.OVERRIDE
    if moved.why is Why.DELIVERY and entry.stamp.reason.endswith(" (bad rows skipped)"):
        return Caveat.ROWS_SKIPPED
    return Caveat.NONE


def token_subject(token: Token) -> str:
    # Zero-padded, so that one boot's tokens land at the end of the index.
    return f"token {token[0]:x} {token[1]:010x}"


def order_subject(token: Token, place: int) -> str:
    return f"{token_subject(token)} {place}"


def sale_subject(ref: str) -> str:
    return f"sale {ref}"


def transfer_subject(transfer: str) -> str:
    return f"transfer {transfer}"


def subject_of(entry: Entry) -> str | None:
    """The name under which an entry can be looked up."""
    match record := entry.record:
        case Kept():
            return token_subject(record.token)
        case Changed():
            return token_subject(record.reservations[0].token)
        case Moved(why=Why.SALE):
            return sale_subject(entry.stamp.ref)
        case Returned():
            return record.sale
        case Shipped():
            return transfer_subject(record.transfer.id)
    return None


def feed_of(record: Record) -> str | None:
    """The channel that has yet to hear of this record."""
    return record.reservations[0].channel if isinstance(record, Changed) else None
