"""Places in a ledger that is being copied, and what a store makes of the others' knowledge."""

from typing import NamedTuple, Protocol, Self

from tiendas.protocol.copies import CopyEnd, Known
from tiendas.protocol.following import Cursor
from tiendas.stock.books import Books


class Place(NamedTuple):
    """The cursor of the topic `LedgerOf`."""

    position: int = 0
    checksum: int = 0
    receipts: int = 0
    whole: int = 0  # 1 between two commits. A copy counts only as far as such a place

    @classmethod
    def of(cls, cursor: Cursor) -> Self:
        return cls(*cursor[:4])

    @classmethod
    def at(cls, end: CopyEnd) -> Self:
        return cls(end.position, end.checksum, end.receipts, 1)

    def covers(self, other: "Place") -> bool:
        return self.position >= other.position and self.receipts >= other.receipts


class OwnLedger(Protocol):
    """What is committed of a store's own ledger."""

    def head(self) -> Place: ...
    def contains(self, place: Place) -> bool: ...
    def is_near(self, place: Place) -> bool: ...


def lacks_answers(books: Books, ledger: OwnLedger, known: Known) -> bool:
    """Whether another store knows of writes that this ledger lacks, in no loss that it admits."""
    alone, copy = known.alone, known.copy
    if alone and alone.era >= books.doubted_era and not books.remembers(alone.mark):
        return True
    return bool(copy and copy.era >= books.doubted_era and not ledger.contains(Place.at(copy)))


def lacks_a_boot(books: Books, known: Known) -> bool:
    """Whether the store ran, and so may have traded, beyond what this ledger tells."""
    seen = known.seen
    return bool(seen and seen.era >= books.era and not books.remembers(seen.mark))


def next_era(books: Books, *known: Known) -> int:
    heard = [it.era for each in known for it in (each.seen, each.alone, each.copy) if it]
    return 1 + max([books.era, *heard])
