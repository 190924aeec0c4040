"""The ledger as the rules see it: what is on disk, and the batch that is about to join it."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from tiendas.cards.index import CardArchive, CardIndex, CardWrites
from tiendas.model.records import (
    Changed,
    Described,
    Entry,
    Kept,
    Moved,
    Record,
    Shipped,
    Stamp,
    all_states,
    last_states,
    subject_of,
    token_subject,
)
from tiendas.model.values import Now, Reservation, Token, tally
from tiendas.protocol.commands import Outcome
from tiendas.stock.books import Books
from tiendas.stock.change_log import ChangeLog

T = TypeVar("T")

MAX_ENTRY_LINES = 5_000  # a larger movement is several entries, so that a page stays small
THE_STORE = Stamp("store")


class Receipt(NamedTuple):
    """What a ref was used for, and how that ended."""

    digest: bytes
    outcome: Outcome


class EntryPage(NamedTuple):
    entries: list[Entry]
    through: int


class Archive(Protocol):
    """Read-only access to what is committed."""

    @property
    def cards(self) -> CardArchive: ...
    def about(self, subject: str) -> list[Entry]: ...
    def receipt(self, ref: str) -> Receipt | None: ...
    def page(self, after: int, mentioning: str = "") -> EntryPage: ...
    def feed(self, channel: str, after: int) -> list[Entry]: ...
    def newest_first(self) -> Iterator[Entry]: ...
    def position_before(self, utc: float) -> int: ...


class Writes(NamedTuple):
    entries: list[Entry]
    receipts: dict[str, Receipt]
    cards: CardWrites | None = None


class Ledger:
    def __init__(self, books: Books, archive: Archive, now: Now) -> None:
        self.books = books
        self.archive = archive
        self.cards = CardIndex(archive.cards)
        self.now = now
        # Unpromised less locked. Locking then costs one look-up a line, and keeping costs none.
        self.lockable = books.on_hand.copy()
        tally(self.lockable, [books.reserved, books.safety], -1)
        self.change_log = ChangeLog()
        self._writes = Writes([], {})

    def write(self, stamp: Stamp, record: Record) -> Entry:
        entry = Entry(self.books.position + 1, self.now.utc, stamp, record)
        unpromised = self.books.unpromised
        before = {product: unpromised(product) for product in _beyond_locks(record)}
        self.books.apply(entry)
        tally(self.lockable, [{key: unpromised(key) - units for key, units in before.items()}])
        if isinstance(record, Kept):
            self.change_log.add(record.baskets.products, from_the_web=True)
        self.change_log.add(before)
        self._writes.entries.append(entry)
        return entry

    def take_writes(self) -> Writes:
        writes, self._writes = self._writes, Writes([], {})
        cards = self.cards.take_writes()
        return writes._replace(cards=cards) if cards else writes

    def receipt(self, ref: str) -> Receipt | None:
        return self._writes.receipts.get(ref) or self.archive.receipt(ref)

    def keep_receipt(self, ref: str, receipt: Receipt) -> None:
        self._writes.receipts[ref] = receipt

    def about(self, subject: str) -> list[Entry]:
        uncommitted = [entry for entry in self._writes.entries if subject_of(entry) == subject]
        return self.archive.about(subject) + uncommitted

    def newest_first(self) -> Iterator[Entry]:
        yield from reversed(self._writes.entries)
        yield from self.archive.newest_first()

    def reservations(self, token: Token, places: Iterable[int]) -> dict[int, Reservation]:
        """The present state of those of these places that were ever kept."""
        live = self.books.open
        found = {place: live.get((token, place)) for place in places}
        closed = {place for place, reservation in found.items() if reservation is None}
        if closed:
            past = last_states(self.about(token_subject(token)), closed)
            found.update({each.place: each for each in past})
        return {place: reservation for place, reservation in found.items() if reservation}

    def unheard(
        self, token: Token, present: dict[int, Reservation], heard: dict[int, int]
    ) -> list[Reservation]:
        """Each state after the position that a journal has `heard`, by place, oldest first.

        An answer that gave only the present state would overtake the feed, and hide its events.
        """
        places = {at for at, it in present.items() if it.position > max(heard[at], it.kept_at)}
        past = all_states(self.about(token_subject(token)), places) if places else ()
        return [each for each in past if each.position > heard[each.place]]


def _beyond_locks(record: Record) -> Iterable[str]:
    """The products whose unpromised units a record may change, other than by keeping a lock."""
    match record:
        case Changed():
            changed = record.reservations
            dropped = [each.amendment.before for each in changed if each.amendment]
            return set[str]().union(*[each.lines for each in changed], *dropped)
        case Described():
            return record.safety
        case Moved() | Shipped():
            return record.changes
    return ()


def in_parts(table: dict[str, T]) -> Iterator[dict[str, T]]:
    rows = iter(table.items())
    while part := dict(islice(rows, MAX_ENTRY_LINES)):
        yield part
