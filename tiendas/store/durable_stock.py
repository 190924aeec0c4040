"""A stockroom on its database: apply, commit once, and only then let anything out."""

from collections.abc import Callable, Iterable

from tiendas.model.errors import StorageError
from tiendas.model.values import Now
from tiendas.stock.stockroom import Request, Step, Stockroom
from tiendas.store.database import Database
from tiendas.store.high_water_mark import HighWaterMark


class DurableStock:
    def __init__(self, database: Database, store: int, now: Now) -> None:
        self.database = database
        self._failure: BaseException | None = None
        self._witness: HighWaterMark | None = None
        with database.explained():
            self.stockroom = Stockroom(store, database.load(), database, now)

    def start(self, boot: int, now: Now, furnish: Callable[[Stockroom], None]) -> Step:
        """Begins a boot. A new database is first given to `furnish`, for its opening stock."""
        room = self.stockroom
        with self.database.explained():
            self.database.check()
            is_new = room.books.position == 0
            room.start(boot, restored=self._has_forgotten() or self.database.is_backup)
            if is_new:
                furnish(room)
            step = room.step((), now)
            self.database.commit(step.writes, room.books, starting=True)
        self._bear_witness()
        return step

    def step(self, requests: Iterable[Request], now: Now) -> Step:
        if self._failure:  # memory is ahead of the disk, so nothing in it may be told
            raise StorageError(str(self._failure)) from self._failure
        followers = self.stockroom.followers
        try:
            with self.database.explained():
                step = self.stockroom.step(requests, now)
                self.database.commit(step.writes, self.stockroom.books)
                step.sends.extend(followers.serve(self.stockroom.books.mark, now.steady))
        except BaseException as error:
            self._failure = error
            raise
        self._bear_witness()
        return step._replace(deadline=min(step.deadline, followers.deadline))

    def close(self) -> None:
        if self._witness:
            self._witness.close()
        self.database.close()

    def _has_forgotten(self) -> bool:
        if self.database.path is None:
            return False
        self._witness = HighWaterMark(self.database.path)
        seen = self._witness.last_seen
        return seen is not None and not self.stockroom.books.remembers(seen)

    def _bear_witness(self) -> None:
        if self._witness:
            self._witness.see(self.stockroom.books.mark)
