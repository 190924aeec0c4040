"""Keeps callers' timeouts while the engine's thread waits for a journal that does not answer."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ecommerce.journal.sql import Arguments, Sql
from tiendas.model.errors import StorageError

T = TypeVar("T")

STUCK_S = 1.0  # no commit of a healthy journal takes this long
LOOK_S = 0.25
PROCEDURE_S = 10.0  # for a request that has no timeout of its own


class WatchedSql:
    """A journal's `Sql`, which any thread may ask whether it hangs."""

    def __init__(self, sql: Sql) -> None:
        self.name = sql.name
        self._sql = sql
        self._waiting_since: float | None = None

    def stuck(self, for_s: float = STUCK_S) -> StorageError | None:
        since = self._waiting_since
        if since is None or (waited_s := time.monotonic() - since) < for_s:
            return None
        return StorageError(
            f"the journal at {self.name} has not answered for {waited_s:.0f} s: a stopped process "
            "may hold its lock, or its server may wait for a standby. The call may yet be carried "
            "out, and is safe to repeat"
        )

    def begin(self, *, synced: bool) -> None:
        self._wait_for(lambda: self._sql.begin(synced=synced))

    def commit(self) -> None:
        self._wait_for(self._sql.commit)

    def rows(self, query: str, arguments: Arguments = ()) -> list[Any]:
        return self._wait_for(self._sql.rows, query, arguments)

    def write(self, statement: str, rows: Sequence[Arguments]) -> None:
        self._wait_for(self._sql.write, statement, rows)

    def __getattr__(self, name: str) -> Any:
        """What never waits for the database is passed on as it is."""
        return getattr(self._sql, name)

    def _wait_for(self, call: Callable[..., T], *arguments: object) -> T:
        self._waiting_since = time.monotonic()
        try:
            return call(*arguments)
        finally:
            self._waiting_since = None
