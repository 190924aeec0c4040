"""A store's dealings with the others about its own ledger: who holds the copy, and who is told."""

from collections.abc import Sequence
from math import inf

from tiendas.copies.places import OwnLedger, Place
from tiendas.model.backoff import backoff_s
from tiendas.model.values import Mark
from tiendas.protocol.copies import CopyState, Known, Point, Sighting
from tiendas.protocol.peers import Address, Peer
from tiendas.transport.follower import RENEW_S

MOVE_ON_S = 60.0
FOLLOWING_S = RENEW_S + 1.5  # a holder that has not renewed its lease by then is silent
TELL_AGAIN_S = (1.0, 8.0)  # the first pause and the longest


def holders_in_order(store: int, ring: dict[int, Address]) -> list[int]:
    """Round the ring from the next store. Those at the same address come last."""
    ids = list(ring)
    after = ids[ids.index(store) + 1 :] + ids[: ids.index(store)]
    return sorted(after, key=lambda other: ring[other][0] == ring[store][0])


class _Other:
    def __init__(self) -> None:
        self.known: Known | None = None  # its latest answer in this boot
        self.life: tuple[int, bool] | None = None  # its boot, and whether it had opened
        self.has: Place | None = None  # the end of its copy
        self.follows_until = -inf
        self.near_until = -inf  # it is one round trip behind at most, so worth waiting for
        self.tell_at = -inf
        self.tries = 0

    def expect(self, now: float) -> None:
        """It is about to follow, so a write waits for it unless it proves to be far behind."""
        self.follows_until, self.near_until = -inf, now + FOLLOWING_S


class Holders:
    def __init__(self, ledger: OwnLedger, now: float) -> None:
        self._point = Point(0, Mark(0, 0))  # what every other store is to have seen
        self._ledger = ledger
        self._others: dict[int, _Other] = {}  # the likeliest holder first
        self._wanted: set[int] = set()  # asked to hold the copy
        self._owed = Place()  # until the copy has this, the store is not copied
        self._alone: Point | None = None
        self._last_heard_at = now
        self._review_at = -inf

    @property
    def deadline(self) -> float:
        return self._review_at

    @property
    def is_heard(self) -> bool:
        return any(other.known for other in self._others.values())

    def set_others(self, in_order: Sequence[int]) -> None:
        self._others = {store: self._others.get(store) or _Other() for store in in_order}
        self._wanted = self._wanted.intersection(in_order).union(in_order[:1])
        self._review_at = -inf

    def begin(self, point: Point, answers: dict[int, Known], now: float) -> None:
        """Takes what the check at the start found. A copy that had moved on stays there."""
        self._point, self._owed, self._last_heard_at = point, self._ledger.head(), now
        for store, known in answers.items():
            self.take_known(store, known)
        if self._wanted.isdisjoint(answers):
            holding = [store for store in self._others if store in answers and answers[store].copy]
            self._wanted.update(holding[:1])
        for store in self._wanted.intersection(answers):
            self._others[store].expect(now)

    def take_known(self, store: int, known: Known) -> None:
        """Call it once the books have taken account of what it says."""
        if other := self._others.get(store):
            is_first = other.known is None or other.known.seen != known.seen
            if is_first and known.seen != self._point:
                other.tell_at = -inf
            other.known, self._review_at = known, -inf

    def take_sighting(self, store: int, sighting: Sighting, now: float) -> None:
        """A store that has just started follows nobody, and may have lost what it was told."""
        other, life = self._others.get(store), (sighting.boot, sighting.point is not None)
        if other and other.life != life:
            is_restart = other.life is not None and other.life[0] != sighting.boot
            other.life, other.tell_at, other.tries, self._review_at = life, -inf, 0, -inf
            if is_restart:
                other.known, other.has, other.follows_until = None, None, -inf
            if sighting.point and store in self._wanted and now >= other.follows_until:
                other.expect(now)

    def take_place(self, store: Peer, place: Place, now: float) -> None:
        """A holder says how far its copy goes."""
        if (other := self._others.get(store)) is None:
            return
        is_ours = self._ledger.contains(place)
        if is_ours and place.whole:
            other.has = place
        elif not (is_ours and other.has and place.covers(other.has)):
            other.has = None
        was_near = now < min(other.near_until, other.follows_until)
        if now >= other.follows_until or (len(self._wanted) > 1 and self._is_copied_at(other, now)):
            self._review_at = -inf
        is_near = is_ours and (was_near or self._ledger.is_near(place))
        other.follows_until = now + FOLLOWING_S
        other.near_until = other.follows_until if is_near else -inf
        self._last_heard_at = now if is_ours else self._last_heard_at

    def reconnect(self, now: float) -> None:
        self._last_heard_at, self._review_at = now, -inf
        for store, other in self._others.items():
            other.tell_at, other.tries = -inf, 0
            if store in self._wanted and other.known:
                other.expect(now)

    def move_point(self, point: Point) -> None:
        self._point, self._review_at = point, -inf

    def receipts_copied(self) -> int:
        """How many of the store's refs are on a second disk."""
        return max((other.has.receipts for other in self._others.values() if other.has), default=0)

    def is_worth_waiting(self, now: float) -> bool:
        return any(now < other.near_until for other in self._others.values())

    def stop_waiting(self) -> None:
        """Until a holder is heard again."""
        for other in self._others.values():
            other.near_until = -inf

    def answered_alone(self, point: Point, receipts: int) -> None:
        if self._alone is None:
            for other in self._others.values():
                other.tell_at, other.tries = -inf, 0
        self._owed = self._owed._replace(receipts=max(self._owed.receipts, receipts))
        self._alone, self._review_at = point, -inf

    def state(self, now: float) -> CopyState:
        for store, other in self._others.items():
            if other.has and self._is_copied_at(other, now):
                return CopyState(True, store, other.has.position)
        asked = [store for store in self._others if store in self._wanted]
        has = self._others[asked[-1]].has if asked else None
        return CopyState(False, asked[-1] if asked else None, has.position if has else 0)

    def due(self, now: float) -> list[tuple[Peer, object]]:
        if now < self._review_at:
            return []
        self._choose(now)
        sends: list[tuple[Peer, object]] = []
        self._review_at = self._last_heard_at + MOVE_ON_S
        for store, other in self._others.items():
            hold, follows = store in self._wanted, now < other.follows_until
            if follows:
                self._review_at = min(self._review_at, other.follows_until)
            if hold == follows and self._is_told(other.known):
                other.tries = 0
                continue
            if now >= other.tell_at:
                other.tell_at = now + backoff_s(other.tries, *TELL_AGAIN_S)
                other.tries += 1
                replaces = other.known.seen if other.known else None
                boot = self._point.mark.boot
                sends.append((store, Sighting(boot, self._point, replaces, self._alone, hold)))
                if not hold:
                    other.follows_until, other.near_until, other.has = -inf, -inf, None
            self._review_at = min(self._review_at, other.tell_at)
        return sends

    def _choose(self, now: float) -> None:
        """The copy moves on from a silent store, and back once a nearer one has caught up."""
        state = self.state(now)
        if state.copied:
            self._alone, order = None, list(self._others)
            self._wanted &= set(order[: order.index(state.holder or 0) + 1])
        if now >= self._last_heard_at + MOVE_ON_S:
            self._last_heard_at = now
            unasked = [store for store in self._others if store not in self._wanted]
            self._wanted.update(sorted(unasked, key=lambda it: not self._others[it].known)[:1])

    def _is_copied_at(self, other: _Other, now: float) -> bool:
        in_touch = now < min(other.follows_until, other.near_until)
        return in_touch and other.has is not None and other.has.covers(self._owed)

    def _is_told(self, known: Known | None) -> bool:
        return (
            known is not None and known.seen == self._point and self._alone in (None, known.alone)
        )
