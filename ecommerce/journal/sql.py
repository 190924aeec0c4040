"""All that a journal needs of a database, and the tables that it keeps there."""

from collections.abc import Sequence
from typing import Any, Protocol

FORMAT_VERSION = 2  # its tables are format 1's; the older program would pass over its incarnations

# In SQLite's types: INTEGER has 64 bits and REAL is a double. Other databases translate them.
SCHEMA = """
    CREATE TABLE lots (number INTEGER PRIMARY KEY, ids BLOB NOT NULL, lot BLOB NOT NULL);
    CREATE TABLE pending (lot INTEGER PRIMARY KEY, store INTEGER NOT NULL, at REAL NOT NULL);
    CREATE TABLE fates (
        lot INTEGER NOT NULL, slot INTEGER NOT NULL, waits_for INTEGER, fate BLOB NOT NULL,
        PRIMARY KEY (lot, slot));
    CREATE INDEX fates_waiting ON fates (waits_for) WHERE waits_for IS NOT NULL;
    CREATE TABLE runs (through INTEGER PRIMARY KEY, run BLOB NOT NULL);
    CREATE TABLE events (number INTEGER PRIMARY KEY, event BLOB NOT NULL);
    CREATE TABLE memos (name TEXT PRIMARY KEY, memo BLOB NOT NULL);
"""

Arguments = Sequence[int | float | str | bytes | None]


class Sql(Protocol):
    """Statements use `?` for arguments. Failures are raised as `StorageError`."""

    name: str  # for messages

    def begin(self, *, synced: bool) -> None:
        """Takes the journal's one write lock, waiting for other processes."""

    def commit(self) -> None: ...

    def rows(self, query: str, arguments: Arguments = ()) -> list[Any]: ...

    def write(self, statement: str, rows: Sequence[Arguments]) -> None: ...

    def whereabouts(self) -> tuple[str, str]:
        """Where it is, in words; and a text that no copy of it shares, nor it after a reboot."""

    def close(self) -> None:
        """Drops whatever is not committed. A later call connects again."""
