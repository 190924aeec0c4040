"""Follows one topic at every store, and so notices a silent one with no traffic."""

from collections.abc import Callable, Iterable
from math import inf

from ecommerce.rules.context import StepContext
from ecommerce.rules.store_health import StoreHealth
from tiendas.protocol.following import HEARTBEAT_S, News, Topic
from tiendas.transport.follower import Follower

OVERDUE_S = HEARTBEAT_S + 0.4  # then the store is asked, and the link finds out if it is there
SILENT_S = 5.0  # for one that takes our datagrams, and still sends nothing


class Following:
    def __init__(
        self,
        context: StepContext,
        health: StoreHealth,
        topic: Topic,
        on_page: Callable[[int, News], None],
    ) -> None:
        self._context = context
        self._health = health
        self._topic = topic
        self._on_page = on_page
        self.followers: dict[int, Follower] = {}
        self.deadline = inf
        self._began_at: dict[int, float] = {}
        self._chased_at: dict[int, float] = {}

    def begin(self, stores: Iterable[int]) -> None:
        for store in stores:
            self.followers[store] = Follower(self._topic, (), self._context.random.getrandbits(60))
            self._began_at[store] = self._chased_at[store] = self._context.now.steady
            self.deadline = -inf

    def end(self, stores: Iterable[int]) -> None:
        for store in list(stores):
            del self.followers[store]

    def is_silent(self, store: int) -> bool:
        if not self._health.is_reachable(store):
            return True
        if (follower := self.followers.get(store)) is None:
            return False
        return self._context.now.steady > max(follower.heard_at, self._began_at[store]) + SILENT_S

    def take(self, store: int, news: News) -> None:
        if (follower := self.followers.get(store)) and follower.owns(news):
            for in_turn in follower.take(news, self._context.now.steady):
                self._on_page(store, in_turn)
            self.deadline = min(self.deadline, follower.deadline)

    def tick(self) -> None:
        now, link = self._context.now.steady, self._context.link
        if now < self.deadline:
            return
        self.deadline = inf
        for store, follower in self.followers.items():
            patience_s = OVERDUE_S + 2 * (link.round_trip_s(store) or 0)
            if now >= max(follower.heard_at, self._chased_at[store]) + patience_s:
                self._chased_at[store] = now
                if self._health.is_reachable(store):
                    follower.ask_now()
                else:  # what it has sent meanwhile is lost
                    follower.start_over(follower.cursor)
            if follow := follower.due(now):
                link.send(store, follow)
            chase_at = max(follower.heard_at, self._chased_at[store]) + patience_s
            self.deadline = min(self.deadline, follower.deadline, chase_at)
