"""A stockroom on its database: apply, commit once, and only then let anything out."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tiendas.model.errors import StorageError
from tiendas.model.values import Now
from tiendas.stock.stockroom import Request, Step, Stockroom
from tiendas.store.database import Database
from tiendas.store.high_water_mark import HighWaterMark


class Comeback(NamedTuple):
    era: int
    complete: bool


class DurableStock:
    def __init__(self, database: Database, store: int, now: Now) -> None:
        self.database = database
        self._failure: BaseException | None = None
        self._witness: HighWaterMark | None = None
        with database.explained():
            self.stockroom = Stockroom(store, database.load(), database, now)

    def start(
        self,
        boot: int,
        now: Now,
        furnish: Callable[[Stockroom], None],
        comeback: Comeback | None = None,
        side_door: str = "",
    ) -> Step:
        """Begins a boot. A new database is first given to `furnish`, for its opening stock."""
        room = self.stockroom
        with self.database.explained():
            self.database.check()
            is_new = room.books.position == 0
            room.start(boot, side_door)
            if comeback:
                room.come_back(comeback.era, now, complete=comeback.complete)
            elif is_new:
                furnish(room)
            step = room.step((), now)
            self.database.commit(step.writes, room.books, starting=True)
        self._bear_witness()
        return step

    def step(self, requests: Iterable[Request], now: Now) -> Step:
        if self._failure:  # memory is ahead of the disk, so nothing in it may be told
            raise StorageError(str(self._failure)) from self._failure
        room = self.stockroom
        try:
            with self.database.explained():
                step = room.step(requests, now)
                self.database.commit(step.writes, room.books)
                mark = room.books.mark
                step.sends.extend(room.followers.serve(mark, room.network_digest, now.steady))
        except BaseException as error:
            self._failure = error
            raise
        if step.writes.entries:
            self._bear_witness()
        return Step(*step[:4], min(step.deadline, room.followers.deadline))

    def close(self) -> None:
        if self._witness:
            self._witness.close()
        self.database.close()

    def has_forgotten(self) -> bool:
        """Whether the ledger once went further. Ask before the start, which moves the mark on."""
        if self.database.path is None:
            return False
        self._witness = HighWaterMark(self.database.path)
        seen = self._witness.last_seen
        return seen is not None and not self.stockroom.books.remembers(seen)

    def _bear_witness(self) -> None:
        if self._witness:
            self._witness.see(self.stockroom.books.mark)
