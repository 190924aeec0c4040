"""Answers those who wait for an event. A store is read only when it says that it has news."""

from math import inf
from typing import NamedTuple

from ecommerce.rules import procedures
from ecommerce.rules.context import Caller, StepContext
from ecommerce.rules.following import Following
from ecommerce.rules.requests import AwaitEvents
from ecommerce.rules.store_health import StoreHealth
from tiendas.protocol.following import EventsOf

LOOK_S = 0.25  # at the journal, where another process may have put an event


class _EventReader(NamedTuple):
    caller: Caller
    asked: AwaitEvents
    until: float
    silent: tuple[int, ...]  # when it came


class EventWatch:
    def __init__(self, context: StepContext, health: StoreHealth) -> None:
        self._context = context
        self._health = health
        self._stirred: set[int] = set()  # stores with news
        self._failed: set[int] = set()  # those whose news could not be read
        self.following = Following(
            context, health, EventsOf(context.channel), lambda store, _: self._stirred.add(store)
        )
        self._readers: list[_EventReader] = []
        self._is_reading = False
        self._look_at = inf

    @property
    def deadline(self) -> float:
        return min([self._look_at, self.following.deadline, *[e.until for e in self._readers]])

    def wait(self, caller: Caller, asked: AwaitEvents) -> None:
        ring, followed = self._health.ring.stores, self.following.followers
        self.following.end(followed.keys() - set(ring))
        self.following.begin([store for store in ring if store not in followed])
        until = self._context.now.steady + asked.wait_s
        self._readers.append(_EventReader(caller, asked, until, self._silent()))
        self._look_at = -inf

    def tick(self) -> None:
        self.following.tick()
        if not self._readers:
            self._look_at = inf
            return
        now = self._context.now.steady
        if now >= min(self._look_at, *[each.until for each in self._readers]):
            silent = self._silent()
            self._readers = [each for each in self._readers if not self._answer(each, silent)]
            self._stirred |= self._failed
            self._look_at = now + LOOK_S
        if self._stirred and not self._is_reading:
            procedures.run(self._context, None, self._read())

    def _read(self) -> procedures.Procedure[None]:
        stores, self._stirred, self._is_reading = self._stirred, set(), True
        unread = yield from procedures.read_news(self._context, self._health, stores)
        self._failed, self._is_reading = (self._failed - stores) | set(unread), False
        if len(unread) < len(stores):
            self._look_at = -inf

    def _silent(self) -> tuple[int, ...]:
        ring = self._health.ring.stores
        return tuple(sorted(s for s in ring if s in self._failed or self.following.is_silent(s)))

    def _answer(self, reader: _EventReader, silent: tuple[int, ...]) -> bool:
        asked = reader.asked
        page = procedures.page_of_events(self._context, asked.after, asked.limit, silent)
        if page.events or silent != reader.silent or self._context.now.steady >= reader.until:
            self._context.endings.append((reader.caller, page))
            return True
        return False
