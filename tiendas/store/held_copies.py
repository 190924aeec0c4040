"""What a store keeps for the others: how far it has seen their ledgers, and its copies of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from math import inf
from typing import NamedTuple, Protocol

import apsw
from msgspec.msgpack import Decoder
from msgspec.structs import replace

from tiendas.copies.places import Place
from tiendas.model.errors import StorageError
from tiendas.model.packing import Damaged, pack, unpack
from tiendas.protocol.copies import Known, Sighting
from tiendas.protocol.following import LEASE_S, CopyPage, Cursor, LedgerOf, News, Parted
from tiendas.protocol.peers import Peer
from tiendas.stock.books import Binding
from tiendas.stock.followers import Portion
from tiendas.store.copy_pages import PARTED, CopySummary, Pages
from tiendas.store.database import Database
from tiendas.transport.follower import Follower

Warn = Callable[[str], None]

_known = Decoder(Known)


class CopyFiles(Protocol):
    """Where one store's copies of the others are."""

    def has(self, store: int) -> bool: ...
    def open(self, store: int) -> Database: ...
    def set_aside(self, store: int) -> str: ...


class _Following(NamedTuple):
    follower: Follower
    asked_at: float

    @property
    def ends_at(self) -> float:
        return max(self.asked_at, self.follower.heard_at) + LEASE_S


class HeldCopies:
    """A copy that fails is given up until its store asks again. It never stops this store."""

    def __init__(self, own: Database, files: CopyFiles, boot: int, warn: Warn) -> None:
        self._own = own
        self._files = files
        self._warn = warn
        self._leases = count(boot >> 2, 2**20)
        self._open: dict[int, Pages] = {}
        self._following: dict[int, _Following] = {}

    @property
    def deadline(self) -> float:
        return min([inf, *[each.follower.deadline for each in self._following.values()]])

    def known(self, store: int) -> Known:
        known = self._heard(store)
        with self._guarded(store):
            if (summary := self._whole(store)) and summary.end.position:
                return replace(known, copy=summary.end)
        return known

    def channels(self, store: int) -> dict[str, Binding] | None:
        with self._guarded(store):
            if (summary := self._whole(store)) and summary.end.position:
                return summary.channels
        return None

    def answer(self, store: int, sighting: Sighting) -> Known:
        return replace(self.known(store), boot=sighting.boot)

    def take_sighting(self, store: int, sighting: Sighting, now: float) -> Known:
        # A new lease, so that no late page of an earlier boot outdates this answer.
        self._following.pop(store, None)
        self._record(store, sighting)
        if sighting.hold:
            with self._guarded(store):
                cursor = tuple(self._pages(store).head())
                follower = Follower(LedgerOf(store), cursor, next(self._leases))
                self._following[store] = _Following(follower, now)
        return self.answer(store, sighting)

    def take_news(self, store: int, news: News, now: float) -> None:
        if store not in self._following:
            return
        follower = self._following[store].follower
        if not follower.owns(news):  # a late `Follow` may have put an old lease in its place
            follower.ask_now()
        with self._guarded(store):
            for it in follower.take(news, now):
                if isinstance(it.page, CopyPage):
                    self._pages(store).add(it.page, Place.of(it.through))
                elif isinstance(it.page, Parted):
                    self._part_ways(store, follower, it.page)

    def page(self, store: int, cursor: Cursor) -> Portion | None:
        """For a store that has fallen behind its own copy, and for `tiendas restore`."""
        place = Place.of(cursor)
        with self._guarded(store):
            summary = self._whole(store)
            if summary and place == Place.at(summary.end):
                return None
            if (
                summary
                and Place.at(summary.end).covers(place)
                and self._pages(store).contains(place)
            ):
                return self._pages(store).read(place, summary)
        return Portion(Parted(0), PARTED)

    def due(self, now: float) -> list[tuple[Peer, object]]:
        sends: list[tuple[Peer, object]] = []
        for store, following in list(self._following.items()):
            if now >= following.ends_at:
                del self._following[store]
            elif follow := following.follower.due(now):
                sends.append((store, follow))
        return sends

    def close(self) -> None:
        for store in list(self._open):
            self._close(store)

    def _heard(self, store: int) -> Known:
        packed = self._own.fact(f"store {store}")
        return Known(0) if packed is None else unpack(_known, packed)

    def _record(self, store: int, sighting: Sighting) -> None:
        """Evidence of a lost boot is kept until its store has shown that it knows of it."""
        before, point, alone = self._heard(store), sighting.point, sighting.alone
        seen = before.seen
        if point is None:
            return
        if seen and seen.mark.boot == point.mark.boot:
            point = max(seen, point, key=lambda each: each.mark.position)
        elif seen not in (None, sighting.replaces):
            return
        if alone and before.alone and before.alone.mark.boot == alone.mark.boot:
            alone = max(before.alone, alone, key=lambda each: each.mark.position)
        after = Known(0, point, alone or before.alone, released=not sighting.hold)
        if after != before:
            self._own.set_fact(f"store {store}", pack(after))

    def _part_ways(self, store: int, follower: Follower, parted: Parted) -> None:
        """The store's ledger does not go on from this copy, which is never written over."""
        pages = self._pages(store)
        assert pages.summary
        if not pages.head().whole:
            pages.trim()
        elif parted.doubted_era > pages.summary.end.era:
            self._set_aside(store, "the store has gone on without part of it")
        else:  # it learns of its loss from the answer to its next `Sighting`
            del self._following[store]
            follower.start_over(())
            return
        follower.start_over(tuple(self._pages(store).head()))

    def _whole(self, store: int) -> CopySummary | None:
        return self._pages(store).summary if store in self._open or self._files.has(store) else None

    def _pages(self, store: int) -> Pages:
        if store not in self._open:
            try:
                self._open_file(store)
            except StorageError as error:
                if not self._files.has(store):
                    raise
                self._set_aside(store, str(error))
                self._open_file(store)
        return self._open[store]

    def _open_file(self, store: int) -> None:
        database = self._files.open(store)
        try:
            with database.explained():
                database.check()
                self._open[store] = pages = Pages(database)
                pages.begin()
        except StorageError:
            self._open.pop(store, None)
            database.close()
            raise

    def _set_aside(self, store: int, why: str) -> None:
        self._close(store)
        where = self._files.set_aside(store)
        self._warn(f"the copy of store {store} is begun again, as {why}. The old one is {where}")

    def _close(self, store: int) -> None:
        if pages := self._open.pop(store, None):
            with suppress(StorageError):
                pages.database.close()

    @contextmanager
    def _guarded(self, store: int) -> Iterator[None]:
        try:
            yield
        except (StorageError, Damaged, apsw.Error, OSError, UnicodeDecodeError) as error:
            self._following.pop(store, None)
            self._close(store)
            self._warn(f"the copy of store {store} cannot be kept: {error}")
