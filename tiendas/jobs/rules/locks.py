"""Locks: the queues that this store keeps, and the claims that it has on any store's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from tiendas.jobs.model.peer_messages import PULSE_S, Free, Granted, Take
from tiendas.jobs.model.specs import LockSpec, Shape
from tiendas.jobs.planning.graph import lock_name
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable


class LockPlace(Shape):
    lock: str
    holder: str
    store: int
    shared: bool
    number: int  # it orders the queue
    granted: bool = False


class LockKeeper(EnginePart):
    """First come, first served. All the readers of a lock together use one of its places."""

    def __init__(self, context: EngineContext) -> None:
        super().__init__(context)
        self.letters = {Take: self._take, Free: self._free}
        self._table = RowTable(context, "locks", LockPlace)
        self._queues: dict[str, dict[str, LockPlace]] = {}
        self._last_number = 0

    def resume(self) -> None:
        for place in sorted((each for _, each in self._table.scan()), key=lambda p: p.number):
            self._queues.setdefault(place.lock, {})[place.holder] = place
            self._last_number = place.number
            self._renew(place)
            if place.granted:
                self._tell(place)

    @property
    def busy(self) -> bool:
        return bool(self._queues)

    def _take(self, store: int, take: Take) -> None:
        queue = self._queues.setdefault(take.lock, {})
        if take.holder not in queue:
            self._last_number += 1
            place = LockPlace(take.lock, take.holder, store, take.shared, self._last_number)
            queue[take.holder] = place
            self._table.put(f"{place.lock} {place.holder}", place)
            self._grant(take.lock)
        self._renew(queue[take.holder])

    def _free(self, _: int, free: Free) -> None:
        queue = self._queues.get(free.lock, {})
        if queue.pop(free.holder, None):
            self._table.delete(f"{free.lock} {free.holder}")
            self.context.timers.cancel(("lease", free.lock, free.holder))
            self.context.timers.cancel(("grant", free.lock, free.holder))
            self._grant(free.lock)
            if not queue:
                del self._queues[free.lock]

    def _grant(self, lock: str) -> None:
        room, has_readers = self._spec(lock).count, False
        for place in self._queues[lock].values():
            room -= not (place.shared and has_readers)
            has_readers |= place.shared
            if room < 0:
                return
            if not place.granted:
                place.granted = True
                self._table.put(f"{place.lock} {place.holder}", place)
                self._tell(place)

    def _tell(self, place: LockPlace) -> None:
        """Again and again: the holder answers by renewing the lease, or by freeing the lock."""
        lease_s = self._spec(place.lock).lease_s
        self.context.post(place.store, Granted(place.lock, place.holder, lease_s))
        again = partial(self._tell, place)
        self.context.after(min(PULSE_S, lease_s / 4), ("grant", place.lock, place.holder), again)

    def _renew(self, place: LockPlace) -> None:
        if place.store != self.context.store:
            lapse = partial(self._free, place.store, Free(place.lock, place.holder))
            lease_s = self._spec(place.lock).lease_s
            self.context.after(lease_s, ("lease", place.lock, place.holder), lapse)

    def _spec(self, lock: str) -> LockSpec:
        return self.context.catalogue.locks.get(lock) or LockSpec()


@dataclass
class _Claim:
    holder: str
    wanted: dict[str, tuple[int, Take]]  # by lock, with its keeper
    then: Callable[[], None] | None  # None once it has them all
    sure_until: dict[str, float] = field(default_factory=dict)


class LockClaims(EnginePart):
    """Takes a holder's locks one by one, in order of name, so that two cannot block each other.

    Claims are not stored: their owners make them again after a restart.
    """

    def __init__(self, context: EngineContext) -> None:
        super().__init__(context)
        self.letters = {Granted: self._granted}
        self._claims: dict[str, _Claim] = {}

    def claim(self, holder: str, uses: list[str], then: Callable[[], None] | None) -> None:
        """Calls `then` once it has them all. With None, it had them before a restart."""
        wanted = {}
        for use in sorted(uses, key=lock_name):
            lock = lock_name(use)
            wanted[lock] = self._keeper(lock), Take(lock, holder, use.endswith("#read"))
        if wanted:
            self._claims[holder] = _Claim(holder, wanted, then)
            self._go_on(self._claims[holder])
        elif then:
            then()

    def why_queued(self, uses: list[str]) -> str:
        keepers = {lock: self._keeper(lock) for lock in sorted(map(lock_name, uses))}
        locks = [f"the lock {lock} at store {keeper}" for lock, keeper in keepers.items()]
        return f"it waits for {' and '.join(locks)}" if locks else ""

    def _keeper(self, lock: str) -> int:
        spec = self.context.catalogue.locks.get(lock)
        return self.context.store if spec is None or spec.store is None else spec.store

    def release(self, holder: str) -> None:
        if claim := self._claims.pop(holder, None):
            self.context.timers.cancel(("claim", holder))
            for lock, (keeper, _) in claim.wanted.items():
                self.context.post(keeper, Free(lock, holder))

    def _granted(self, keeper: int, granted: Granted) -> None:
        claim = self._claims.get(granted.holder)
        if claim is None or granted.lock not in claim.wanted:
            self.context.post(keeper, Free(granted.lock, granted.holder))
            return
        is_new = granted.lock not in claim.sure_until
        claim.sure_until[granted.lock] = self.context.now.steady + granted.lease_s / 2
        self.context.post(*claim.wanted[granted.lock])
        if is_new:
            self._go_on(claim)

    def _go_on(self, claim: _Claim) -> None:
        if claim.then is None:
            return
        lacking = [
            lock
            for lock in claim.wanted
            if claim.sure_until.get(lock, -1) < self.context.now.steady
        ]
        if not lacking:
            self.context.timers.cancel(("claim", claim.holder))
            then, claim.then = claim.then, None
            then()
            return
        # A lease may have lapsed during the wait. Then the later locks go back, to keep the order.
        for lock in [each for each in claim.sure_until if each >= lacking[0]]:
            del claim.sure_until[lock]
            if lock > lacking[0]:
                self.context.post(claim.wanted[lock][0], Free(lock, claim.holder))
        self.context.post(*claim.wanted[lacking[0]])
        self.context.after(PULSE_S / 2, ("claim", claim.holder), partial(self._go_on, claim))
