"""Keeps the view in step with the stores, and answers those who read it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from ecommerce.model import Availability, LevelPage
from ecommerce.rules.context import Caller, StepContext
from ecommerce.rules.following import Following
from ecommerce.rules.requests import ReadView
from ecommerce.rules.store_health import StoreHealth
from ecommerce.rules.view import StockView
from tiendas.model.errors import BadInput
from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.protocol.following import News
from tiendas.protocol.levels import LevelsPart, WebLevels

LOADS_AT_ONCE = 6  # more would overflow a socket's usual buffer
BULK_WAIT_S = 0.4
LOAD_WAIT_S = 5.0  # then a reader gets an empty page, and asks again


class _FeedReader(NamedTuple):
    caller: Caller
    asked: ReadView
    since: float
    silent: tuple[int, ...]  # when it came


class LiveStock:
    def __init__(self, context: StepContext, health: StoreHealth, starts_at: float) -> None:
        self._context = context
        self._health = health
        self._starts_at = starts_at  # or at the first read of the feed
        self.view = StockView(context.random.getrandbits(52) + 1)  # JSON's numbers are exact there
        self.following = Following(context, health, WebLevels(), self._take_part)
        self._true_at: dict[int, float] = {}  # of the loaded stores
        self._sweep_began_at: dict[int, float] = {}  # of the unfinished sweeps
        self._readers: list[_FeedReader] = []
        self._loaded_ring: tuple[int, ...] | None = None

    @property
    def is_loaded(self) -> bool:
        """Each store has told its levels, or was silent."""
        return self._loaded_ring == self._health.ring.stores

    @property
    def silent(self) -> tuple[int, ...]:
        is_silent, known = self.following.is_silent, self._true_at
        return tuple(
            each for each in self._health.open_ring if is_silent(each) or each not in known
        )

    @property
    def deadline(self) -> float:
        starts_at = self._starts_at if self._starts_at > self._context.now.steady else inf
        return min([starts_at, self.following.deadline, *map(self._due, self._readers)])

    def hasten(self) -> float:
        """Loads the view now, if it was to be loaded at all. Returns when to stop waiting."""
        if self._starts_at == inf:
            return -inf
        self._starts_at = min(self._starts_at, self._context.now.steady)
        return self._starts_at + BULK_WAIT_S

    def stop(self) -> None:
        self._starts_at, self._loaded_ring = inf, None
        self.following.end(self.following.followers)

    def take(self, store: int, news: News) -> None:
        self.following.take(store, news)
        follower = self.following.followers.get(store)
        is_heartbeat = news.page is None and follower and follower.cursor == news.through
        if is_heartbeat and store in self._true_at and store not in self._sweep_began_at:
            self._true_at[store] = self._sent_at(store)

    def read(self, caller: Caller, asked: ReadView) -> None:
        now = self._context.now.steady
        self._starts_at = min(self._starts_at, now)
        self._readers.append(_FeedReader(caller, asked, now, self.silent))

    def glance(self, keys: Mapping[str, str], max_age_s: float) -> Availability | None:
        """None if the view is not as fresh as that, or lacks one of them."""
        if not (self.is_loaded and max_age_s and self.view.has(list(keys.values()))):
            return None
        now, silent = self._context.now, self.silent
        stores = [store for store in self._health.open_ring if store not in silent]
        age_s = now.steady - min(map(self._true_at.__getitem__, stores), default=now.steady)
        if age_s > max_age_s or not all(map(self.following.is_silent, silent)):
            return None
        wanted, units = list(keys.values()), self.view.units
        found = {store: dict(zip(keys, units(store, wanted), strict=True)) for store in stores}
        return Availability(found, silent, datetime.fromtimestamp(now.utc - age_s, UTC))

    def tick(self) -> None:
        if self._context.now.steady >= self._starts_at and not self.is_loaded:
            self._load()
        self.following.tick()
        if self._readers:
            silent = self.silent
            self._readers = [each for each in self._readers if not self._answer(each, silent)]

    def _load(self) -> None:
        ring, following = self._health.ring.stores, self.following
        for retired in sorted(following.followers.keys() - set(ring)):
            following.end([retired])
            self._true_at.pop(retired, None)
            self.view.start_over(retired)
            self.view.finish(retired)
        awaited = [store for store in following.followers if store not in self._true_at]
        loading = sum(not following.is_silent(store) for store in awaited)
        waiting = [store for store in ring if store not in following.followers]
        for store in waiting:
            if loading < LOADS_AT_ONCE:
                following.begin([store])
                loading += not following.is_silent(store)
        if not loading:
            self._loaded_ring = ring

    def _take_part(self, store: int, news: News) -> None:
        if not isinstance(part := news.page, LevelsPart):
            return
        if part.begins_sweep:
            self._sweep_began_at[store] = self._sent_at(store)
            self.view.start_over(store)
        try:
            self.view.rename(part.former_ids)
            self.view.take(store, *part.columns())
        except (BadDatagram, BadInput):
            self._context.link.dropped[Drop.MALFORMED] += 1
        if part.is_last:
            self._true_at[store] = self._sweep_began_at.pop(store, self._sent_at(store))
            self.view.finish(store)

    def _sent_at(self, store: int) -> float:
        return self._context.now.steady - (self._context.link.round_trip_s(store) or 0) / 2

    def _due(self, reader: _FeedReader) -> float:
        return reader.since + (reader.asked.wait_s if self.is_loaded else LOAD_WAIT_S)

    def _answer(self, reader: _FeedReader, silent: tuple[int, ...]) -> bool:
        """A half-loaded view tells nothing, as its reader would take missing levels for 0."""
        view, after = self.view, reader.asked.after
        is_due = self._context.now.steady >= self._due(reader)
        if self.is_loaded and (is_due or after != view.cursor or silent != reader.silent):
            levels, cursor = view.changes(after, reader.asked.limit)
            more = cursor < view.cursor
            page = LevelPage(levels, cursor, more, silent, from_start=not view.knows(after))
        elif is_due:
            page = LevelPage([], after, more=True, silent=(), from_start=False)
        else:
            return False
        self._context.endings.append((reader.caller, page))
        return True
