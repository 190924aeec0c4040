"""Reads what is new at each store, a page at a time, into the sales."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from tiendas.model.errors import TiendasError
from tiendas.monitor.sales import LONGEST_S, Sales
from tiendas.operator.chain import Chain
from tiendas.protocol.commands import LedgerPage, ReadLedger
from tiendas.protocol.status import StoreStatus


class _Bookmark:
    def __init__(self) -> None:
        self.sales = Sales()
        self.position = 0
        self.written_at: float | None = None  # of the entry at that position, if it was read


class LedgerReader:
    """One thread advances it, and any may read."""

    def __init__(self) -> None:
        self._bookmarks: dict[int, _Bookmark] = {}
        self._caught_up: set[int] = set()

    def sales(self, stores: Iterable[int]) -> list[Sales]:
        return [mark.sales for mark in map(self._bookmarks.get, stores) if mark]

    def position(self, store: int) -> int:
        return self._bookmarks.get(store, _Bookmark()).position

    def has_caught_up(self, stores: Iterable[int]) -> bool:
        return self._caught_up.issuperset(stores)

    def advance(self, chain: Chain, statuses: Mapping[int, StoreStatus]) -> bool:
        """Reads up to a page of each ledger. True if there is more."""
        behind = False
        for store, status in statuses.items():
            with suppress(TiendasError):  # it has just gone down, and the next round goes on
                if self._read_ledger(chain, store, status):
                    self._caught_up.discard(store)
                    behind = True
                else:
                    self._caught_up.add(store)
        return behind

    def _read_ledger(self, chain: Chain, store: int, status: StoreStatus) -> bool:
        mark = self._bookmarks.setdefault(store, _Bookmark())
        if mark.position == status.position:
            return False
        if mark.written_at is None:
            page = chain.read(store, ReadLedger(since_s=LONGEST_S), LedgerPage)
            entries = page.entries
        else:
            # The last entry is read again: a store that was restored or reset has another there.
            page = chain.read(store, ReadLedger(mark.position - 1), LedgerPage)
            if not page.entries or page.entries[0].at != mark.written_at:
                self._bookmarks[store] = _Bookmark()
                return True
            if len(page.entries) == 1 and page.more:  # that entry filled the page
                page = chain.read(store, ReadLedger(mark.position), LedgerPage)
            entries = [entry for entry in page.entries if entry.position > mark.position]
        for entry in entries:
            mark.sales.add(entry)
            mark.written_at = entry.at
        mark.position = page.through
        return page.through < status.position
