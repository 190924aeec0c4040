"""The ledger as the rules see it: what is on disk, and the batch that is about to join it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, Protocol, TypeVar

from tiendas.cards.index import CardArchive, CardIndex, CardWrites
from tiendas.catalogue.products import Products
from tiendas.model.records import (
    Changed,
    ClockSet,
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
from tiendas.model.values import Now, Reservation, Token, drawn, tally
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
    def time_of(self, position: int) -> float | None: ...
    def recent_sales(self, most: int) -> list[str]: ...


class Writes(NamedTuple):
    entries: list[Entry]
    receipts: dict[str, Receipt]
    cards: CardWrites | None = None


class Ledger:
    def __init__(self, books: Books, archive: Archive, now: Now) -> None:
        self.books = books
        self.archive = archive
        self.cards = CardIndex(archive.cards)
        self.products = Products(self.cards, books)
        self.now = now
        # Unpromised less locked. Locking then costs one look-up a line, and keeping costs none.
        self.lockable = books.on_hand.copy()
        tally(self.lockable, [books.reserved, books.safety], -1)
        self.change_log = ChangeLog()
        self._writes = Writes([], {})

    @property
    def clock(self) -> ClockSet:
        return ClockSet(self.now.utc - self.now.uptime_s, self.now.machine)

    def keep_time(self, now: Now) -> bool:
        """Takes the time of a step. True if the wall clock has been moved, which is recorded."""
        self.now = now
        if (booted_at := self.books.timeline.booted_at(self.clock)) is None:
            self.write(THE_STORE, self.clock)
            return True
        self.now = Now(now.steady, booted_at + now.uptime_s, now.asleep_s, now.machine)
        return False

    def write(self, stamp: Stamp, record: Record) -> Entry:
        entry = Entry(self.books.position + 1, self.now.utc, stamp, record)
        unpromised = self.books.unpromised
        before = {product: unpromised(product) for product in _beyond_locks(record)}
        self.books.apply(entry)
        if before:
            tally(self.lockable, [{key: unpromised(key) - units for key, units in before.items()}])
            self.change_log.add(before)
        if isinstance(record, Kept):
            self.change_log.add(record.baskets.drawn(record.draws).products, from_the_web=True)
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
        entries = chain(reversed(self._writes.entries), self.archive.newest_first())
        return map(self.books.timeline.corrected, entries)

    def after(self, position: int) -> list[Entry]:
        """The next page of entries, committed or not."""
        uncommitted = (entry for entry in self._writes.entries if entry.position > position)
        entries = self.archive.page(position).entries or uncommitted
        return list(map(self.books.timeline.corrected, entries))

    def time_of(self, position: int) -> float:
        at = self.archive.time_of(position)
        return self.now.utc if at is None else self.books.timeline.read(position, at)

    def position_before(self, utc: float) -> int:
        committed = self.books.position - len(self._writes.entries)
        return bisect_left(range(1, committed + 1), utc, key=self.time_of)

    def counted_since(self, product: str, utc: float) -> bool:
        """If so, that count has seen whatever happened to the product at that time."""
        last = self.books.counted.get(product)
        return last is not None and self.books.timeline.read(*last) > utc

    def places_kept(self, token: Token) -> set[int]:
        places: set[int] = set()
        for entry in self.about(token_subject(token)):
            if isinstance(record := entry.record, Kept):
                places.update(record.all_places)
            elif isinstance(record, Changed):
                places.update(each.place for each in record.reservations)
        return places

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
            dropped = [drawn(it.amendment.before, it.draws) for it in changed if it.amendment]
            return set[str]().union(*[drawn(it.lines, it.draws) for it in changed], *dropped)
        case Described():
            return record.safety
        case Moved() | Shipped():
            return record.changes
    return ()


def in_parts(table: dict[str, T], most: int = MAX_ENTRY_LINES) -> Iterator[dict[str, T]]:
    rows = iter(table.items())
    while part := dict(islice(rows, most)):
        yield part
