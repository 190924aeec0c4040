"""The jobs' SQLite file: every part's rows, and the event log."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import apsw
from msgspec.msgpack import Decoder

from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.rules.context import JobsWrites
from tiendas.model.packing import pack, unpack
from tiendas.system import storage


def _pad_with_spaces(sql: apsw.Connection) -> None:
    """Format 1 padded ids with zeros, which put run 0-10 before 0-9."""
    sql.execute(
        """
        UPDATE rows SET key = printf(
            '%24s', iif(ltrim(key, '0') LIKE '-%', '0', '') || ltrim(key, '0')
        ) WHERE kind IN ('runs', 'open', 'schedules')
        """
    )


FORMAT = storage.Format(
    what="a store's jobs database",
    application_id=int.from_bytes(b"TJob"),
    version=2,
    schema="""
        CREATE TABLE rows (
            kind TEXT, key TEXT, value BLOB NOT NULL, expires_at REAL, PRIMARY KEY (kind, key)
        ) WITHOUT ROWID;
        CREATE INDEX rows_by_expiry ON rows (expires_at) WHERE expires_at IS NOT NULL;
        CREATE TABLE events (
            position INTEGER PRIMARY KEY, run TEXT NOT NULL, at REAL NOT NULL, value BLOB NOT NULL
        );
        CREATE INDEX events_by_run ON events (run);
    """,
    remedy="stop the store and move the file aside; the stock is not in it",
    upgrade=_pad_with_spaces,
)
PRUNED_EVENTS = 5_000  # at one go

_events = Decoder(JobEvent)


class JobsDatabase:
    """With no path it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._sql = storage.connect(path, FORMAT)

    def explained(self) -> AbstractContextManager[None]:
        return storage.explained(self._path, FORMAT)

    def close(self) -> None:
        self._sql.close()

    def get(self, table: str, key: str) -> bytes | None:
        query = "SELECT value FROM rows WHERE kind = ? AND key = ?"
        value: bytes | None = self._sql.execute(query, (table, key)).get
        return value

    def scan(
        self, table: str, start: str, end: str, limit: int, *, backwards: bool
    ) -> list[tuple[str, bytes]]:
        query = "SELECT key, value FROM rows WHERE kind = ? AND key >= ? AND key < ? ORDER BY key"
        query += " DESC LIMIT ?" if backwards else " LIMIT ?"
        return list(self._sql.execute(query, (table, start, end, limit)))

    def events(self, after: int, run: str | None, limit: int) -> Iterator[JobEvent]:
        of_run = "?2 IS NULL" if run is None else "run = ?2"
        query = f"SELECT value FROM events WHERE position > ?1 AND {of_run} ORDER BY position"
        for (value,) in self._sql.execute(f"{query} LIMIT ?3", (after, run, limit)):
            yield unpack(_events, value)

    def last_position(self) -> int:
        return int(self._sql.execute("SELECT coalesce(max(position), 0) FROM events").get)

    def commit(self, writes: JobsWrites) -> None:
        if not any(writes):
            return
        rows = [(table, *row) for table, each in writes.rows.items() for row in each.items()]
        with self._sql as sql:
            sql.executemany(
                "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, NULL)",
                [(table, key, pack(value)) for table, key, value in rows if value is not None],
            )
            sql.executemany(
                "DELETE FROM rows WHERE kind = ? AND key = ?",
                [(table, key) for table, key, value in rows if value is None],
            )
            sql.executemany(
                "UPDATE rows SET expires_at = ?4 WHERE kind = ?1 AND key BETWEEN ?2 AND ?3",
                writes.expiries,
            )
            sql.executemany(
                "INSERT INTO events VALUES (?, ?, ?, ?)",
                [(each.position, each.run, each.at, pack(each)) for each in writes.events],
            )

    def prune(self, utc: float, sent_up_to: int) -> None:
        """Drops what has expired, but for events that a watcher has yet to send.

        The last event stays too, so that positions never start again.
        """
        with self._sql as sql:
            sql.execute("DELETE FROM rows WHERE expires_at < ?", (utc,))
            sql.execute(
                "DELETE FROM events WHERE at < ? AND position < "
                "min(?, ? + (SELECT min(position) FROM events))",
                (utc - KEEP_S, min(self.last_position(), sent_up_to + 1), PRUNED_EVENTS),
            )
