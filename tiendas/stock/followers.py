"""A store's end of being followed. It keeps a cursor for each follower, and never a queue."""

from abc import ABC, abstractmethod
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from tiendas.model.values import Mark
from tiendas.protocol.following import HEARTBEAT_S, LEASE_S, Cursor, Follow, News, Page, Topic
from tiendas.protocol.peers import Peer, is_store

T = TypeVar("T")

MAX_LEASES = 1_000  # past this, only stores may begin to follow
PAGES_IN_FLIGHT = 16
LONG_PAGES_IN_FLIGHT = 2  # to a follower that is behind, so that orders still get through the link


class Portion(NamedTuple):
    page: Page
    cursor: Cursor  # where the page ends
    more: bool = False


class Source(ABC, Generic[T]):
    """Serves one kind of topic, from what is committed."""

    @abstractmethod
    def page(self, topic: T, cursor: Cursor) -> Portion | None:
        """What follows the cursor, if anything does. It is asked at every step."""

    def gather_s(self, topic: T, cursor: Cursor) -> float:
        """How long after a page the next one may wait, to carry more at once."""
        return 0.0

    def reached(self, follower: Peer, topic: T, cursor: Cursor, now: float) -> None:
        """Hears how far a follower says that it has got."""
        return


class _Lease:
    def __init__(self, follow: Follow) -> None:
        self.number = follow.lease
        self.sent = follow.cursor
        self.in_flight: list[Cursor] = []  # where each unacknowledged page ends
        self.more = False
        self.lapses_at = self.paged_at = self.beat_at = -inf

    @property
    def has_room(self) -> bool:
        return len(self.in_flight) < (LONG_PAGES_IN_FLIGHT if self.more else PAGES_IN_FLIGHT)


class Followers:
    def __init__(self) -> None:
        self.sources: dict[type, Source[Any]] = {}  # by the topic's class
        self.deadline = inf
        self._leases: dict[tuple[Peer, Topic], _Lease] = {}

    def take(self, follower: Peer, follow: Follow, now: float) -> None:
        lease = self._leases.get((follower, follow.topic))
        if lease is None and len(self._leases) >= MAX_LEASES and not is_store(follower):
            return
        if lease is None or lease.number != follow.lease:
            lease = self._leases[follower, follow.topic] = _Lease(follow)
        elif follow.cursor in lease.in_flight:
            del lease.in_flight[: lease.in_flight.index(follow.cursor) + 1]
        lease.lapses_at = now + LEASE_S
        if source := self.sources.get(type(follow.topic)):
            source.reached(follower, follow.topic, follow.cursor, now)

    def serve(self, mark: Mark, network: int, now: float) -> list[tuple[Peer, object]]:
        """Call it after each commit. Those who are behind take turns, one page a step."""
        sends: list[tuple[Peer, object]] = []
        self.deadline, has_read_long = inf, False
        for key, lease in list(self._leases.items()):
            follower, topic = key
            if now >= lease.lapses_at:
                del self._leases[key]
                continue
            after, part = lease.sent, None
            if not (has_read_long and lease.more):
                part = self._next_part(topic, lease, now)
            if part or now >= lease.beat_at:
                lease.beat_at = now + HEARTBEAT_S
                page = part.page if part else None
                sends.append(
                    (
                        follower,
                        News(lease.number, after, lease.sent, mark, page, lease.more, network),
                    )
                )
            if part and part.more:
                has_read_long = True
                self._leases[key] = self._leases.pop(key)
            is_owed = lease.more and lease.has_room
            self.deadline = min(self.deadline, now if is_owed else lease.beat_at)
        return sends

    def _next_part(self, topic: Topic, lease: _Lease, now: float) -> Portion | None:
        source = self.sources.get(type(topic))
        if source is None or not lease.has_room:
            return None
        ready_at = now if lease.more else lease.paged_at + source.gather_s(topic, lease.sent)
        if now < ready_at:
            self.deadline = min(self.deadline, ready_at)
            return None
        part = source.page(topic, lease.sent)
        lease.more = bool(part and part.more)
        if part:
            lease.sent, lease.paged_at = part.cursor, now
            lease.in_flight.append(part.cursor)
        return part
