"""A follower's end of following a store: it keeps the lease alive, and puts pages in order."""

from collections.abc import Iterator
from math import inf

from tiendas.model.values import Mark
from tiendas.protocol.following import Cursor, Follow, News, Topic

RENEW_S = 3.0
ASK_AGAIN_S = 1.3  # with no heartbeat, as the store may have restarted
SILENT_S = 2.3
GAP_S = 0.9  # a page that is still missing after this long was lost
LIVE_GAP_S = 0.12  # the same, once the newest page is here, for which a sale may be waiting
MAX_EARLY_PAGES = 32


class Follower:
    def __init__(self, topic: Topic, cursor: Cursor, lease: int) -> None:
        """`lease` must be random and below 2**61: leases count up from it."""
        self.topic = topic
        self.heard_at = -inf
        self.mark: Mark | None = None  # the store's, when it was last heard
        self._lease = lease
        self.start_over(cursor)

    def start_over(self, cursor: Cursor) -> None:
        """Takes a new lease, from this cursor."""
        self.cursor = cursor
        self.is_current = False  # it had all that the store had, when that was last heard
        self._lease += 1
        self._early: dict[Cursor, News] = {}  # by the cursor that each follows
        self._gap_until = inf
        self._asked_at = -inf

    def is_silent(self, now: float) -> bool:
        return now >= self.heard_at + SILENT_S

    def owns(self, news: News) -> bool:
        return news.lease == self._lease

    def take(self, news: News, now: float) -> Iterator[News]:
        """The pages that are now in turn. The cursor passes each when the next is asked for."""
        if not self.owns(news):
            return
        self.heard_at, self.mark = now, news.mark
        if news.after != self.cursor:
            is_live = news.page is not None and not news.more
            self._gap_until = min(self._gap_until, now + (LIVE_GAP_S if is_live else GAP_S))
            if news.page is not None and len(self._early) < MAX_EARLY_PAGES:
                self._early[news.after] = news
            return
        self._gap_until = inf
        in_turn: News | None = news
        while in_turn:
            if in_turn.page is not None:
                yield in_turn
                if not self.owns(in_turn):  # the caller has started over
                    return
                self.cursor, self._asked_at = in_turn.through, -inf
            self.is_current = not in_turn.more
            in_turn = self._early.pop(self.cursor, None)

    def due(self, now: float) -> Follow | None:
        """What to send to the store. It acknowledges the pages taken, so store them first."""
        if now >= self._gap_until:
            self.start_over(self.cursor)
        if now < self._ask_at:
            return None
        self._asked_at = now
        return Follow(self._lease, self.topic, self.cursor)

    def ask_now(self) -> None:
        """For when the store may have forgotten the lease, as after a silence."""
        self._asked_at = -inf

    @property
    def deadline(self) -> float:
        return min(self._ask_at, self._gap_until)

    @property
    def _ask_at(self) -> float:
        return min(self._asked_at + RENEW_S, max(self._asked_at, self.heard_at) + ASK_AGAIN_S)
