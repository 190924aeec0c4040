"""A journal in a SQLite file, shared by the processes of one machine."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import apsw

from ecommerce.journal.sql import FORMAT_VERSION, SCHEMA, Arguments
from tiendas.model.ids import printable
from tiendas.system import clock, storage

FORMAT = storage.Format(
    what="an ecommerce journal",
    application_id=0x546E644A,
    version=FORMAT_VERSION,
    schema=SCHEMA,
    remedy="move it aside, and read 'A lost journal' in docs/recovery.md",
    upgrade=lambda _: None,
)


class Sqlite:
    def __init__(self, path: Path | None) -> None:
        self.name = str(path)
        self._path = path
        self._connection: apsw.Connection | None = None
        self._synced = True

    def begin(self, *, synced: bool) -> None:
        if synced != self._synced:
            self.rows(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self._synced = synced
        self.rows("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self.rows("COMMIT")

    def rows(self, query: str, arguments: Arguments = ()) -> list[Any]:
        try:
            return self._connect().execute(query, arguments).fetchall()
        except apsw.Error as error:
            raise storage.explain(error, self._path, FORMAT) from error

    def write(self, statement: str, rows: Sequence[Arguments]) -> None:
        try:
            self._connect().executemany(statement, rows)
        except apsw.Error as error:
            raise storage.explain(error, self._path, FORMAT) from error

    def whereabouts(self) -> tuple[str, str]:
        assert self._path
        home, found = f"{platform.node()}:{self._path.resolve()}", self._path.stat()
        machine = clock.now().machine or platform.node()
        return printable(home), f"{machine} {found.st_dev} {found.st_ino}"

    def close(self) -> None:
        connection, self._connection, self._synced = self._connection, None, True
        if connection:
            with suppress(apsw.Error):  # what was committed is in the log either way
                connection.close()

    def _connect(self) -> apsw.Connection:
        if self._connection is None:
            self._connection = storage.connect(self._path, FORMAT)
        return self._connection
