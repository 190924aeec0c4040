"""Units set aside for offers. Locks live in memory only, and lapse by themselves."""

from collections import OrderedDict
from collections.abc import Collection
from itertools import islice, repeat
from math import inf
from typing import NamedTuple

from tiendas.model.baskets import Baskets
from tiendas.model.values import Draws, Token, others, pick, tally
from tiendas.stock.ledger import Ledger

LOCK_S = 10.0
MAX_LOCKED_LINES = 150_000


class Lock:
    """The orders of one batch that were locked together, under one token."""

    def __init__(
        self,
        token: Token,
        channel: str,
        ids: list[str],
        baskets: Baskets,
        draws: Draws,
        lapses_at: float,
    ) -> None:
        self.token = token
        self.channel = channel
        self.ids = ids
        self.baskets = baskets
        self.draws = draws
        self.lapses_at = lapses_at
        # Its weight in memory, for which long ids and the lock itself count as lines too.
        self.lines = baskets.lines + len("".join(ids)) // 32 + 4
        self.visited: tuple[int, ...] = ()
        self.skipped: tuple[int, ...] = ()
        self.freed: set[int] = set()
        self.floor = 0  # the channel's highest kept decision when this was made

    def holds(self, places: Collection[int] | None) -> bool:
        if places is None:
            return not self.freed
        return self.freed.isdisjoint(places) and all(place < len(self.ids) for place in places)


class Shortfall(NamedTuple):
    """The orders that were not locked, by their index."""

    refused: list[int]
    busy: list[int]  # those of them that other locks alone stood in the way of


class Locks:
    def __init__(self, ledger: Ledger) -> None:
        self._books = ledger.books
        self._lockable = ledger.lockable
        self._locks: OrderedDict[Token, Lock] = OrderedDict()  # oldest first
        self._by_order: dict[str, dict[str, Lock]] = {}
        self._last_number = 0
        self._lines = 0

    def __len__(self) -> int:
        return sum(len(lock.ids) - len(lock.freed) for lock in self._locks.values())

    @property
    def full(self) -> bool:
        return self._lines >= MAX_LOCKED_LINES

    @property
    def deadline(self) -> float:
        return next(iter(self._locks.values())).lapses_at if self._locks else inf

    def get(self, token: Token, channel: str) -> Lock | None:
        lock = self._locks.get(token)
        return lock if lock and lock.channel == channel else None

    def floor(self, lock: Lock) -> int:
        """Every decision of its channel that is still to be kept has a higher number."""
        return next(each.floor for each in self._locks.values() if each.channel == lock.channel)

    def unpromised(self, product: str) -> int:
        return self._books.unpromised(product)

    def locked(self, product: str) -> int:
        return self.unpromised(product) - self._lockable.get(product, 0)

    def lock(
        self, channel: str, ids: list[str], baskets: Baskets, draws: Draws, now: float
    ) -> tuple[Lock | None, Shortfall]:
        """Locks each basket that is there whole, first come first served."""
        shortfall = self._set_aside(baskets.drawn(draws))
        if len(shortfall.refused) == len(ids):
            return None, shortfall
        taken = others(shortfall.refused, len(ids))
        self._last_number += 1
        token = self._books.boot, self._last_number
        lock = Lock(token, channel, pick(ids, taken), baskets.pick(taken), draws, now + LOCK_S)
        if binding := self._books.bindings.get(channel):
            lock.floor = binding.decision
        self._locks[token] = lock
        self._by_order.setdefault(channel, {}).update(zip(lock.ids, repeat(lock)))
        self._lines += lock.lines
        return lock, shortfall

    def held_for(self, channel: str, ids: list[str]) -> dict[int, tuple[Lock, int]]:
        """The lock and place of each order that has one already, by the order's index."""
        by_order = self._by_order.get(channel)
        if not by_order or by_order.keys().isdisjoint(ids):
            return {}
        locks = {index: by_order[order] for index, order in enumerate(ids) if order in by_order}
        places = {
            lock: {order: place for place, order in enumerate(lock.ids)}
            for lock in set(locks.values())
        }
        return {index: (lock, places[lock][ids[index]]) for index, lock in locks.items()}

    def free(self, lock: Lock, places: Collection[int] | None = None) -> None:
        """Frees those of the places that are still locked."""
        tally(self._lockable, [self.take(lock, places).drawn(lock.draws)])

    def take(self, lock: Lock, places: Collection[int] | None) -> Baskets:
        """Ends the lock on these places without freeing their units, and returns their baskets."""
        if places is None and not lock.freed:
            freeing = None
        else:
            wanted = range(len(lock.ids)) if places is None else sorted(set(places))
            freeing = [each for each in wanted if each < len(lock.ids) and each not in lock.freed]
            lock.freed.update(freeing)
        by_order, ids = self._by_order[lock.channel], pick(lock.ids, freeing)
        owners = list(map(by_order.pop, ids, repeat(lock)))
        if owners.count(lock) < len(ids):  # the same id with other lines has a lock of its own
            by_order.update(each for each in zip(ids, owners, strict=True) if each[1] is not lock)
        if freeing is None or len(lock.freed) == len(lock.ids):
            del self._locks[lock.token]
            self._lines -= lock.lines
            if not by_order:
                by_order.clear()  # gives back the room that it has grown to
        return lock.baskets.pick(freeing)

    def release(self, token: Token, places: Collection[int] | None) -> None:
        if token in self._locks:
            self.free(self._locks[token], places)

    def lapse(self, now: float) -> None:
        while self.deadline <= now:
            self.free(next(iter(self._locks.values())))

    def free_channel(self, channel: str | None) -> None:
        """Frees every lock of a channel, or of them all."""
        for lock in list(self._locks.values()):
            if channel in (None, lock.channel):
                self.free(lock)

    def free_uncovered(self, products: Collection[str]) -> None:
        """After units have vanished, frees the locks on those products that are now overdrawn."""
        overdrawn = {each for each in products if self._lockable.get(each, 0) < 0}
        for lock in list(self._locks.values()) if overdrawn else ():
            baskets = lock.baskets.drawn(lock.draws)
            hit = [place for place, lines in enumerate(baskets) if overdrawn & lines.keys()]
            self.free(lock, hit)

    def _set_aside(self, baskets: Baskets) -> Shortfall:
        """One flat loop over the lines, as most baskets fit. One that does not is undone."""
        lockable, shortfall = self._lockable, Shortfall([], [])
        lines = enumerate(baskets.items())
        for line, (product, units) in lines:
            if (left := lockable.get(product, 0) - units) >= 0:
                lockable[product] = left
                continue
            index = baskets.holding(line)
            shortfall.refused.append(index)
            if baskets.ends:
                start, end = baskets.start(index), baskets.ends[index]
                for taken in range(start, line):
                    lockable[baskets.products[taken]] += baskets.units[taken]
                next(islice(lines, end - line - 1, end - line - 1), None)
            if product in lockable and self._would_fit(baskets[index]):
                shortfall.busy.append(index)
        return shortfall

    def _would_fit(self, lines: dict[str, int]) -> bool:
        return all(self.unpromised(product) >= units for product, units in lines.items())
