"""A database's ledger and refs as compressed pages: read from one file, and added to another.

Rows travel as they are stored. Nothing in them is decoded, so a web order costs almost nothing.
"""

from collections.abc import Iterable
from contextlib import closing
from itertools import takewhile
from typing import Any, TypeVar

import msgspec
import zstandard
from msgspec import Struct
from msgspec.msgpack import Decoder

from tiendas.copies.places import Place
from tiendas.model.packing import Damaged, is_sound, pack, unpack
from tiendas.protocol.copies import CopyEnd
from tiendas.protocol.following import CopyPage
from tiendas.stock.books import Binding
from tiendas.stock.followers import Portion
from tiendas.store.database import Database

R = TypeVar("R", bound=tuple[Any, ...])

PAGE_BYTES = 2**18  # before compression, and before the row that passes it
ROW_BYTES = 200  # a row costs something, however small
NEAR_BYTES = 2 * PAGE_BYTES  # a holder that is no further behind is worth a sale's wait

PARTED = (0,)  # the cursor after a `Parted`, which nothing follows

_WHOLE = "copy"  # the fact that only a copy has


class CopySummary(Struct, array_like=True):
    """How a store stood when its copy was last whole. The rows beyond that do not count."""

    end: CopyEnd
    channels: dict[str, Binding] = {}


class _Rows(Struct, array_like=True):
    entries: list[tuple[int, float, str | None, str | None, bytes]]
    receipts: list[tuple[int, str, int, bytes]]
    summary: CopySummary | None  # with a page that leaves the copy whole


_rows = Decoder(_Rows)
_summaries = Decoder(CopySummary)


class Pages:
    """Use it inside the database's `explained`."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._sql = database.sql
        self._head, self._changes = Place(), -1
        packed = database.fact(_WHOLE)
        self.summary = None if packed is None else unpack(_summaries, packed)

    def head(self) -> Place:
        if self._changes != self._sql.total_changes():
            self._changes = self._sql.total_changes()
            query = "SELECT (SELECT max(position) FROM ledger), (SELECT max(rowid) FROM receipts)"
            position, receipts = (each or 0 for each in self._sql.execute(query).get)
            head = Place(position, self._checksum(position) or 0, receipts, 1)
            is_whole = self.summary is None or Place.at(self.summary.end) == head
            self._head = head._replace(whole=int(is_whole))
        return self._head

    def end(self, era: int) -> CopyEnd:
        head = self.head()
        at = self._sql.execute("SELECT at FROM ledger WHERE position = ?", (head.position,)).get
        return CopyEnd(era, head.position, head.checksum, head.receipts, at or 0.0)

    def contains(self, place: Place) -> bool:
        if place[:3] == self.head()[:3]:
            return True
        query = "SELECT position FROM receipts WHERE rowid = ?"
        written_at = self._sql.execute(query, (place.receipts,)).get if place.receipts else 0
        is_in_step = written_at is not None and written_at <= place.position
        return is_in_step and self._checksum(place.position) == place.checksum

    def is_near(self, place: Place) -> bool:
        head = self.head()
        rows_bytes = ROW_BYTES * (head.position - place.position + head.receipts - place.receipts)
        query = "SELECT total(length(entry)) FROM ledger WHERE position > ?"
        return rows_bytes < NEAR_BYTES and bool(
            self._sql.execute(query, (place.position,)).get < NEAR_BYTES
        )

    def read(self, after: Place, summary: CopySummary) -> Portion:
        """What follows a place that this file contains, as far as the summary's end at most."""
        end = Place.at(summary.end)
        query = """
            SELECT position, at, subject, feed, CAST(entry AS BLOB) FROM ledger
            WHERE position > ? AND position <= ? ORDER BY position
        """
        with closing(self._sql.execute(query, (after.position, end.position))) as rows:
            entries = _a_page_of(rows)
        reached = after._replace(whole=0)
        if entries:
            reached = Place(entries[-1][0], int.from_bytes(entries[-1][-1][-4:]), after.receipts)
        query = """
            SELECT rowid, ref, position, CAST(receipt AS BLOB) FROM receipts
            WHERE rowid > ? AND rowid <= ? ORDER BY rowid
        """
        with closing(self._sql.execute(query, (after.receipts, end.receipts))) as rows:
            receipts = _a_page_of(takewhile(lambda row: row[2] <= reached.position, rows))
        if receipts:
            reached = reached._replace(receipts=receipts[-1][0])
        if not (entries or receipts or reached.covers(end)):
            raise Damaged(f"the ledger does not go on from entry {after.position}")
        is_whole = reached.covers(end)
        body = msgspec.msgpack.encode(_Rows(entries, receipts, summary if is_whole else None))
        page = CopyPage(zstandard.compress(body, 1))
        return Portion(page, tuple(end if is_whole else reached), more=not is_whole)

    def begin(self) -> None:
        """Makes this file a copy, so that pages can be added. From now on it is also a backup."""
        if self.summary is None:
            with self._sql:
                self._note(CopySummary(self.end(0)))
                self.database.set_fact("backup", True)

    def add(self, page: CopyPage, through: Place) -> None:
        """Checks the page, and commits it. Nothing that the file has is ever changed."""
        try:
            rows = _rows.decode(zstandard.decompress(page.rows))
        except (zstandard.ZstdError, msgspec.DecodeError) as error:
            raise Damaged(f"a page of the copy does not open: {error}") from error
        head, before = self.head(), self.summary
        _check(rows.entries, head.position, "ledger entry")
        _check(rows.receipts, head.receipts, "ref")
        try:
            with self._sql:
                self._sql.executemany("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", rows.entries)
                insert = "INSERT INTO receipts (rowid, ref, position, receipt) VALUES (?, ?, ?, ?)"
                self._sql.executemany(insert, rows.receipts)
                if rows.summary:
                    self._note(rows.summary)
                if self.head() != through:
                    raise Damaged("a page of the copy does not end where it says")
        except BaseException:
            self.summary, self._changes = before, -1
            raise
        self.database.check_in_place()

    def trim(self) -> None:
        """Drops the rows of a copy that have never been whole."""
        if self.summary and not self.head().whole:
            end = self.summary.end
            with self._sql:
                self._sql.execute("DELETE FROM ledger WHERE position > ?", (end.position,))
                self._sql.execute("DELETE FROM receipts WHERE rowid > ?", (end.receipts,))

    def finish(self) -> None:
        """Makes a copy an ordinary backup. Any other file stays as it is."""
        if self.summary:
            self.trim()
            self._sql.execute("DELETE FROM facts WHERE name = ?", (_WHOLE,))
            self.summary = None

    def _note(self, summary: CopySummary) -> None:
        self.database.set_fact(_WHOLE, pack(summary))
        self.summary = summary

    def _checksum(self, position: int) -> int | None:
        query = "SELECT substr(CAST(entry AS BLOB), -4) FROM ledger WHERE position = ?"
        ending = self._sql.execute(query, (position,)).get if position else b""
        return None if ending is None else int.from_bytes(ending)


def _a_page_of(rows: Iterable[R]) -> list[R]:
    taken, size = [], 0
    for row in rows:
        taken.append(row)
        size += len(row[-1]) + ROW_BYTES
        if size > PAGE_BYTES:
            break
    return taken


def _check(rows: list[R], last: int, what: str) -> None:
    for number, row in enumerate(rows, last + 1):
        if row[0] != number or not is_sound(row[-1]):
            raise Damaged(f"{what} {number} came damaged")
