"""A store's SQLite file: the ledger, the refs that were used, and a snapshot of the books."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path

import apsw
from msgspec.msgpack import Decoder

from tiendas.model.errors import StorageError
from tiendas.model.packing import Damaged, pack, unpack
from tiendas.model.records import Entry, feed_of, subject_of
from tiendas.stock.books import Books
from tiendas.stock.ledger import EntryPage, Receipt, Writes
from tiendas.store import card_table
from tiendas.store.high_water_mark import forget
from tiendas.system import storage


def _upgrade(sql: apsw.Connection) -> None:
    """From format 1, whose snapshot lacks what the books now keep."""
    sql.execute("ALTER TABLE receipts ADD COLUMN position INTEGER NOT NULL DEFAULT 0")
    sql.execute("DELETE FROM facts WHERE name = 'snapshot'")
    sql.execute(card_table.SCHEMA)


FORMAT = storage.Format(
    what="a store's database",
    application_id=0x546E6453,
    version=2,
    schema=f"""
        CREATE TABLE ledger (
            position INTEGER PRIMARY KEY, at REAL NOT NULL, subject TEXT, feed TEXT,
            entry BLOB NOT NULL);
        CREATE INDEX ledger_by_subject ON ledger (subject) WHERE subject IS NOT NULL;
        CREATE INDEX ledger_by_feed ON ledger (feed) WHERE feed IS NOT NULL;
        CREATE TABLE receipts (
            ref TEXT PRIMARY KEY, receipt BLOB NOT NULL, position INTEGER NOT NULL DEFAULT 0);
        CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
        {card_table.SCHEMA}
    """,
    remedy="bring it back with `tiendas restore`",
    upgrade=_upgrade,
)

PAGE_ENTRIES = 1_000
PAGE_BYTES = 128 * 2**10
SEARCH_BYTES = 4 * 2**20  # looked through for one page
RECENT_ENTRIES = 20_000  # looked through for the last sales
SNAPSHOT_AFTER_BYTES = 8 * 2**20  # of ledger, which is what a restart then has to replay

CHECKED_BYTES = 32 * 2**20  # a larger file would hold up the start; its entries have checksums

COMPLETE = "complete"

_entries = Decoder(Entry)
_receipts = Decoder(Receipt)
_books = Decoder(Books)


class Vanished(StorageError):
    pass


class Database:
    """The `Archive` of the rules. Use it inside `explained`, for errors that a person can read."""

    def __init__(self, path: Path | None, store: int, *, read_only: bool = False) -> None:
        self.path = path
        self.refs_added = self.bytes_added = 0  # by `commit`, since the file was opened
        self._explained = storage.explained(path, FORMAT)
        if path and path.is_file() and not path.stat().st_size:  # SQLite would take it for new
            raise storage.explain(Damaged("it is empty"), path, FORMAT)
        if path and not read_only and not path.exists():
            forget(path)
            storage.create(path, FORMAT)
        self.sql = storage.connect(path, FORMAT, read_only=read_only)
        self.cards = card_table.CardTable(self.sql)
        self._unsnapped_bytes = 0
        self._snapshot_bytes = 0
        with self.explained():
            owner = self.fact("store")
            if owner is None and not read_only:
                self.set_fact("store", store)
            elif owner not in (None, store):
                raise StorageError(f"{path} is the database of store {owner}, not of store {store}")
        self._files = [str(path), f"{path}-wal"] if path and not read_only else []
        self._inodes = self._find_inodes()

    def explained(self) -> AbstractContextManager[None]:
        return self._explained

    def close(self) -> None:
        with self.explained():
            self.sql.close()

    def check(self) -> None:
        """A damaged index would hide a ref or a token, and no checksum covers it."""
        if self.sql.pragma("page_count") * self.sql.pragma("page_size") <= CHECKED_BYTES:
            verdict = self.sql.execute("PRAGMA integrity_check(1)").get
            if verdict != "ok":
                raise Damaged(verdict.splitlines()[-1])

    def fact(self, name: str) -> object:
        return self.sql.execute("SELECT value FROM facts WHERE name = ?", (name,)).get

    def set_fact(self, name: str, value: int | float | str | bytes) -> None:
        self.sql.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    @property
    def is_backup(self) -> bool:
        """True for a backup, and for a copy of one until a store has started on it."""
        return bool(self.fact("backup"))

    @property
    def is_complete(self) -> bool:
        """True for a restored file, if a person has said that the shop did not trade after it."""
        return self.fact("backup") == COMPLETE

    def load(self, *, from_the_start: bool = False) -> Books:
        snapshot = None if from_the_start else self.fact("snapshot")
        books = unpack(_books, snapshot) if snapshot else Books()
        self._snapshot_bytes = len(snapshot) if isinstance(snapshot, bytes) else 0
        query = "SELECT entry FROM ledger WHERE position > ? ORDER BY position"
        for (packed,) in self.sql.execute(query, (books.position,)):
            entry = unpack(_entries, packed)
            if entry.position != books.position + 1:
                raise Damaged(f"ledger entry {books.position + 1} is missing")
            books.apply(entry)
            self._unsnapped_bytes += len(packed)
        if books.position != self._last_position():
            raise Damaged("the ledger is shorter than its snapshot")
        return books

    def commit(self, writes: Writes, books: Books, *, starting: bool = False) -> None:
        if not any(writes):
            return
        rows = [
            (entry.position, entry.at, subject_of(entry), feed_of(entry.record), pack(entry))
            for entry in writes.entries
        ]
        size = sum([len(row[-1]) for row in rows])
        self.bytes_added += size
        self._unsnapped_bytes += size
        with self.sql:
            self.sql.executemany("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", rows)
            if writes.receipts:
                receipts = [(ref, pack(it), books.position) for ref, it in writes.receipts.items()]
                self.sql.executemany("INSERT INTO receipts VALUES (?, ?, ?)", receipts)
                self.refs_added += len(receipts)
            if writes.cards:
                self.cards.write(writes.cards)
            if starting:
                self.set_fact("backup", False)
            if self._unsnapped_bytes > max(SNAPSHOT_AFTER_BYTES, 2 * self._snapshot_bytes):
                self.save_snapshot(books)
        self.check_in_place()

    def save_snapshot(self, books: Books) -> None:
        snapshot = pack(books)
        self.set_fact("snapshot", snapshot)
        self._unsnapped_bytes, self._snapshot_bytes = 0, len(snapshot)

    def check_in_place(self) -> None:
        """The system goes on writing a deleted file, and drops it when the store stops."""
        if self._find_inodes() != self._inodes:
            raise Vanished(
                f"{self.path} was deleted, moved or replaced while the store ran: put it back, "
                f"or {FORMAT.remedy}"
            )

    def about(self, subject: str) -> list[Entry]:
        query = "SELECT entry FROM ledger WHERE subject = ? ORDER BY position"
        return [unpack(_entries, packed) for (packed,) in self.sql.execute(query, (subject,))]

    def receipt(self, ref: str) -> Receipt | None:
        packed = self.sql.execute("SELECT receipt FROM receipts WHERE ref = ?", (ref,)).get
        return None if packed is None else unpack(_receipts, packed)

    def page(self, after: int, mentioning: str = "") -> EntryPage:
        query = "SELECT position, entry FROM ledger WHERE position > ? ORDER BY position"
        return self._page(query, (after,), after, mentioning.encode())

    def feed(self, channel: str, after: int) -> list[Entry]:
        query = "SELECT position, entry FROM ledger WHERE feed = ? AND position > ? ORDER BY 1"
        return self._page(query, (channel, after), after).entries

    def newest_first(self) -> Iterator[Entry]:
        with closing(self.sql.execute("SELECT entry FROM ledger ORDER BY position DESC")) as rows:
            for (packed,) in rows:
                yield unpack(_entries, packed)

    def time_of(self, position: int) -> float | None:
        query = "SELECT at FROM ledger WHERE position = ?"
        at: float | None = self.sql.execute(query, (position,)).get
        return at

    def recent_sales(self, most: int) -> list[str]:
        """The refs of the counter's last sales, newest first."""
        query = """
            SELECT substr(subject, 6) FROM ledger
            WHERE position > ? AND +subject GLOB 'sale *' AND position = (
                SELECT min(position) FROM ledger AS same WHERE same.subject = ledger.subject)
            ORDER BY position DESC LIMIT ?
        """
        rows = self.sql.execute(query, (self._last_position() - RECENT_ENTRIES, most))
        return [ref for (ref,) in rows]

    def _find_inodes(self) -> list[int] | None:
        try:
            return [os.stat(file).st_ino for file in self._files]
        except FileNotFoundError:
            return None

    def _last_position(self) -> int:
        return self.sql.execute("SELECT max(position) FROM ledger").get or 0

    def _page(
        self, query: str, arguments: tuple[str | int, ...], through: int, needle: bytes = b""
    ) -> EntryPage:
        entries: list[Entry] = []
        taken_bytes = seen_bytes = 0
        with closing(self.sql.execute(query, arguments)) as rows:
            for position, packed in rows:
                through = position
                seen_bytes += len(packed) + 500  # a row costs something, however small
                if needle in packed:
                    entries.append(unpack(_entries, packed))
                    taken_bytes += len(packed)
                full = taken_bytes > PAGE_BYTES or len(entries) == PAGE_ENTRIES
                if full or seen_bytes > SEARCH_BYTES:
                    break
        return EntryPage(entries, through)
