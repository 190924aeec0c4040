"""A reservation's life: how it may change, when it expires, and when it is short."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf

from msgspec.structs import replace

from tiendas.model.records import Changed, Kept, Stamp
from tiendas.model.short_codes import as_typed, pickup_code
from tiendas.model.values import (
    CLOSED,
    LIVE,
    WISHES,
    Reservation,
    Status,
    Token,
    as_products,
    drawn,
    less,
    shelf_for,
    tally,
    total,
)
from tiendas.protocol.messages import DesiredState
from tiendas.stock.books import Key
from tiendas.stock.ledger import Ledger

EXPIRIES_A_STEP = 250  # so that a crowd of them does not hold up a sale
_EXPIRY = Stamp("store", "not picked up in time")
_SHORTAGE = Stamp("store", "the units on hand changed")

# Every legal change of status. A live reservation may also change and keep its status.
TRANSITIONS: dict[Status, frozenset[Status]] = {
    Status.HELD: CLOSED | {Status.RESERVED, Status.UNKNOWN},
    Status.RESERVED: CLOSED | {Status.UNKNOWN},
    Status.UNKNOWN: CLOSED | LIVE,
}


def ended(reservation: Reservation, how: Status) -> Reservation:
    return replace(reservation, status=Status.PARTIAL if reservation.handed else how, short={})


def handed_over(reservation: Reservation, lines: dict[str, int]) -> Reservation:
    handed = total(reservation.handed, lines)
    complete = not less(reservation.lines, handed)
    status = Status.CONFIRMED if complete else reservation.status
    return replace(reservation, handed=handed, status=status)


def granted(old: Reservation, desired: DesiredState, utc: float) -> Reservation:
    """A live reservation after an ecommerce's wish. A short one cannot be confirmed."""
    wish, expires_at = desired.wish, utc + desired.hold_s
    new = replace(old, sequence=desired.sequence, handling=desired.handling)
    if wish is Status.CANCELLED:
        return ended(new, Status.CANCELLED)
    if wish is Status.CONFIRMED:
        return new if old.short else handed_over(new, old.remaining)
    if WISHES.index(wish) > WISHES.index(old.status):
        return replace(new, status=wish, expires_at=expires_at)
    return replace(new, expires_at=max(old.expires_at, expires_at))


def meant_by(name: str, among: Collection[Reservation]) -> list[Reservation]:
    """An order id, a pickup code, or else the one id that differs only in letter case."""
    code, capitals = as_typed(name), name.upper()
    alike = [each for each in among if each.order.upper() == capitals]
    return (
        [each for each in alike if each.order == name]
        or [each for each in among if pickup_code(*each.key) == code]
        or (alike if len({each.order for each in alike}) == 1 else [])
    )


def _youth(reservation: Reservation) -> tuple[bool, int, int]:
    """With no sequence it was replayed before anybody had been promised it."""
    return not reservation.sequence, reservation.kept_at, reservation.place


class Reservations:
    """Writes reservations to the ledger, and keeps the indexes on the open ones."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self.open_lines = 0
        self._expiries: list[tuple[float, Key]] = []
        self._by_name: dict[str, tuple[Key, ...]] = {}  # by order id in capitals, and by code
        self._short: dict[str, tuple[int, int]] = {}  # on hand and reserved, when last looked at
        for reservation in self._books.open.values():
            self._index(None, reservation)
            self._short.update(dict.fromkeys(drawn(reservation.short, reservation.draws), (-1, -1)))

    @property
    def deadline_utc(self) -> float:
        return self._expiries[0][0] if self._expiries else inf

    def named(self, name: str) -> list[Reservation]:
        """The open reservations that a person means by an order id or a pickup code."""
        names = name.upper(), f"\0{as_typed(name)}"
        keys = dict.fromkeys(key for each in names for key in self._by_name.get(each, ()))
        return meant_by(name, [self._books.open[key] for key in keys])

    def keep(self, stamp: Stamp, kept: Kept) -> None:
        self._ledger.write(stamp, kept)
        if kept.status is not Status.CONFIRMED:
            for place in kept.all_places:
                self._index(None, self._books.open[kept.token, place])

    def change(self, stamp: Stamp, changed: Iterable[Reservation]) -> list[Reservation]:
        """Records new states, and takes from the shelf whatever they newly hand over."""
        by_token: defaultdict[tuple[Token, str], list[Reservation]] = defaultdict(list)
        for reservation in changed:
            by_token[reservation.token, reservation.channel].append(reservation)
        written = []
        for group in by_token.values():
            position = self._books.position + 1
            group = [replace(new, position=position) for new in group]
            olds = [self._books.open.get(new.key) for new in group]
            taken: dict[str, int] = {}
            goods: dict[str, int] = {}
            for old, new in zip(olds, group, strict=True):
                assert not old or new.status in TRANSITIONS[old.status] or new.status is old.status
                if handed := less(new.handed, old.handed) if old else new.handed:
                    tally(taken, [drawn(handed, new.draws)])
                    tally(goods, [as_products(handed, new.draws)])
                self._index(old, new)
            self._ledger.write(stamp, Changed(group, taken, {} if goods == taken else goods))
            written += group
        return written

    def sort_expiries(self) -> None:
        self._expiries = sorted(
            (each.expires_at, key) for key, each in self._books.open.items() if each.can_expire
        )

    def expire_due(self) -> None:
        live = self._books.open
        if len(self._expiries) > 2 * len(live) + 20_000:  # closed and extended ones leave litter
            self.sort_expiries()
        due: dict[Key, Reservation] = {}
        for _ in range(EXPIRIES_A_STEP):
            if self.deadline_utc > self._ledger.now.utc:
                break
            _, key = heapq.heappop(self._expiries)
            if reservation := live.get(key):
                due[key] = reservation
        if due:
            self.expire(due.values())

    def expire(self, reservations: Iterable[Reservation]) -> list[Reservation]:
        """Expires those whose time is up, and returns them. Call it before acting on any."""
        now = self._ledger.now.utc
        late = [each for each in reservations if each.can_expire and each.expires_at <= now]
        # What the store has lost may be the very wish that gave it more time.
        late = [each for each in late if each.channel not in self._books.awaiting]
        return self.change(_EXPIRY, [ended(each, Status.EXPIRED) for each in late])

    def flag_shortages(self, products: Collection[str] = ()) -> list[Reservation]:
        """Marks the newest reservations short where these products, or short ones, do not reach."""
        if not products and not self._short:
            return []
        on_hand, reserved = self._books.on_hand.get, self._books.reserved.get
        missing: dict[str, int] = {}
        for product in {*products, *self._short}:
            seen = have, owed = on_hand(product, 0), reserved(product, 0)
            if seen != self._short.get(product) and (have < owed or product in self._short):
                missing[product] = max(0, owed - have)
                self._short[product] = seen
                if have >= owed:
                    del self._short[product]
        if not missing:
            return []
        untouched = missing.keys().isdisjoint
        touched = [
            each
            for each in self._books.open.values()
            if not untouched(drawn(each.lines, each.draws))
        ]
        changed = []
        for old in sorted(touched, key=_youth, reverse=True):
            shelves = {name: shelf_for(name, old.draws) or "" for name in old.lines}
            short = {name: n for name, n in old.short.items() if shelves[name] not in missing}
            for name, units in old.remaining.items():
                if missing.get(shelf := shelves[name]):
                    short[name] = min(units, missing[shelf])
                    missing[shelf] -= short[name]
            if short != old.short:
                changed.append(replace(old, short=short))
        return [each for each in self.change(_SHORTAGE, changed) if each.short]

    def _index(self, old: Reservation | None, new: Reservation) -> None:
        key = new.key
        self.open_lines -= len(old.lines) if old else 0
        self.open_lines += 0 if new.status in CLOSED else len(new.lines)
        was_timed = old and old.can_expire and old.expires_at == new.expires_at
        if new.can_expire and not was_timed:
            heapq.heappush(self._expiries, (new.expires_at, key))
        if (old is None) == (new.status in CLOSED):
            return
        for name in (new.order.upper(), f"\0{pickup_code(*key)}"):
            keys = self._by_name.pop(name, ())
            keys = tuple(each for each in keys if each != key) if old else (*keys, key)
            if keys:
                self._by_name[name] = keys
