"""The ledgers of retired stores. No process serves them, so they are read from their files."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from tiendas import clock
from tiendas.errors import Refused
from tiendas.files.config import Config
from tiendas.protocol.messages import Feed, ReadFeed
from tiendas.protocol.values import Mark

if TYPE_CHECKING:
    from tiendas.store.keeper import Keeper


class RetiredLedgers(ExitStack):
    def __init__(self, config: Config, channel: str, *, may_be_missing: bool) -> None:
        super().__init__()
        self._config = config
        self._channel = channel
        self._may_be_missing = may_be_missing
        self._keepers: dict[int, Keeper] = {}

    def has(self, store: int) -> bool:
        path = self._config.database(store)
        if not path.exists() and not self._may_be_missing:
            raise Refused(
                f"the journal needs the ledger of the retired store {store}, or the orders that it "
                f"filled could be filled again. Copy its database to {path}. If that is gone for "
                "good, add --without-retired, and never send those orders again"
            )
        return path.exists()

    def page(self, store: int, after: int) -> tuple[Mark, Feed]:
        from tiendas.store.database import Database
        from tiendas.store.keeper import Keeper

        if store not in self._keepers:
            database = Database(self._config.database(store), store, read_only=True)
            self.callback(database.close)
            self._keepers[store] = Keeper(database, store, clock.now())
        keeper = self._keepers[store]
        with keeper.database.explained():
            feed = keeper.stockroom.reader.feed(self._channel, ReadFeed(after, everything=True))
        return keeper.stockroom.books.mark, feed
