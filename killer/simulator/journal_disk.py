"""A journal's disk, shared by the ecommerce processes of one channel."""

from collections.abc import Callable, Sequence
from typing import Any

from ecommerce.journal.sql import Arguments
from ecommerce.journal.sqlite import FORMAT
from killer.simulator.process import Process
from tiendas.system import storage


class JournalDisk:
    def __init__(self, home: str = "") -> None:
        self.home = home
        self.files = 0  # a file that is put back, or a reboot, makes it another
        self.replace(None)

    def replace(self, image: bytes | None) -> None:
        self.files += 1
        self.db = storage.connect(None, FORMAT)
        if image:
            self.db.deserialize("main", image)
        self.synced_image: bytes | None = None  # None while every commit has reached the platter
        self.unsynced_since = 0.0

    def copy(self) -> bytes:
        return self.db.serialize("main")

    def has_decisions(self) -> bool:
        return bool(self.db.execute("SELECT count(*) FROM lots").get)

    def lose_power(self) -> float | None:
        """Undoes the commits that were not synced. Returns the time of the first, if any."""
        if self.synced_image is None:
            return None
        since = self.unsynced_since
        self.replace(self.synced_image)
        return since


class JournalConnection:
    """One process's `Sql`."""

    def __init__(self, disk: JournalDisk, process: Process, give_way: Callable[[], None]) -> None:
        self.name = f"the journal of {process.name}"
        self._disk = disk
        self._process = process
        self._give_way = give_way
        self._is_open = self._is_synced = self._has_written = False

    def begin(self, *, synced: bool) -> None:
        self._give_way()  # whatever this process read before the lock may now be stale
        disk = self._disk
        if not synced and disk.synced_image is None:
            disk.synced_image, disk.unsynced_since = disk.copy(), self._process.world.now
        disk.db.execute("BEGIN IMMEDIATE")
        self._is_open, self._is_synced, self._has_written = True, synced, False

    def commit(self) -> None:
        self._process.crash_if_doomed("before_commit", 0.5)
        self._disk.db.execute("COMMIT")
        self._is_open = False
        if self._is_synced and self._has_written:  # SQLite does not sync for an empty commit
            self._disk.synced_image = None
        self._process.crash_if_doomed("after_commit")

    def rows(self, query: str, arguments: Arguments = ()) -> list[Any]:
        return self._disk.db.execute(query, arguments).fetchall()

    def write(self, statement: str, rows: Sequence[Arguments]) -> None:
        db = self._disk.db
        before = db.total_changes()
        db.executemany(statement, rows)
        self._has_written |= db.total_changes() > before

    def whereabouts(self) -> tuple[str, str]:
        return self._disk.home, f"{self._disk.home} {self._disk.files}"

    def close(self) -> None:
        if self._is_open:
            self._disk.db.execute("ROLLBACK")
        self._is_open = False
