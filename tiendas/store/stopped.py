"""A stopped or retired store, read from its file with the rules that a running one uses."""

from contextlib import ExitStack, closing
from pathlib import Path

from tiendas.model.values import Mark
from tiendas.protocol.commands import Outcome, Read
from tiendas.protocol.messages import Feed, ReadFeed
from tiendas.store.database import Database
from tiendas.store.durable_stock import DurableStock
from tiendas.system import clock


class StoppedStore(ExitStack):
    """It writes nothing, and sees the file as it was when opened, even if the store starts."""

    def __init__(self, path: Path, store: int) -> None:
        super().__init__()
        with ExitStack() as opening:
            self._database = opening.enter_context(closing(Database(path, store, read_only=True)))
            with self._database.explained():
                self._database.sql.execute("BEGIN")
            self._stockroom = DurableStock(self._database, store, clock.now()).stockroom
            self._stockroom.adopt_clock()
            self.push(opening.pop_all())

    @property
    def mark(self) -> Mark:
        return self._stockroom.books.mark

    def read(self, question: Read) -> Outcome:
        with self._database.explained():
            return self._stockroom.reader.read(question)

    def feed(self, channel: str, question: ReadFeed) -> Feed:
        with self._database.explained():
            return self._stockroom.reader.feed(channel, question)
