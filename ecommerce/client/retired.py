"""The ledgers of retired stores. No process serves them, so they are read from their files."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from tiendas.model.errors import Refused
from tiendas.model.values import Mark
from tiendas.protocol.messages import Feed, ReadFeed
from tiendas.settings.config import Config

if TYPE_CHECKING:
    from tiendas.store.stopped import StoppedStore


class RetiredLedgers(ExitStack):
    def __init__(self, config: Config, channel: str, *, may_be_missing: bool) -> None:
        super().__init__()
        self._config = config
        self._channel = channel
        self._may_be_missing = may_be_missing
        self._opened: dict[int, StoppedStore] = {}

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
        from tiendas.store.stopped import StoppedStore  # so that placing orders does not pay for it

        if store not in self._opened:
            stopped = StoppedStore(self._config.database(store), store)
            self._opened[store] = self.enter_context(stopped)
        stopped = self._opened[store]
        return stopped.mark, stopped.feed(self._channel, ReadFeed(after, everything=True))
