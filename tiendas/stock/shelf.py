"""What is on the shelf: deliveries, counts, and the promises that a loss breaks."""

from collections.abc import Collection
from itertools import takewhile

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.limits import MAX_UNITS
from tiendas.model.records import Caveat, Described, Moved, Stamp, Why
from tiendas.protocol import commands
from tiendas.protocol.commands import Adjusted
from tiendas.stock import counts
from tiendas.stock.ledger import Ledger, in_parts
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations

MAX_COUNT_AGE_S = 31 * 24 * 3600
MAX_ON_HAND = 1000 * MAX_UNITS


class Shelf:
    def __init__(self, ledger: Ledger, locks: Locks, reservations: Reservations) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._locks = locks
        self._reservations = reservations

    def too_few(self, lines: dict[str, int]) -> dict[str, int]:
        """What is available of each product that falls short. Safety stock is for sale here."""
        on_hand, reserved = self._books.on_hand.get, self._books.reserved.get
        locked = self._locks.locked
        available = {each: on_hand(each, 0) - reserved(each, 0) - locked(each) for each in lines}
        return {each: max(0, units) for each, units in available.items() if units < lines[each]}

    def mind_losses(self, products: Collection[str]) -> list[str]:
        """After promised units have vanished: frees locks, and returns the orders now short."""
        self._locks.free_uncovered(products)
        return [each.order for each in self._reservations.flag_shortages(products)]

    def describe(self, new: commands.Describe, stamp: Stamp) -> None:
        books = self._books
        # A product keeps the spelling that it came with.
        labels = {key: text for key, text in new.labels.items() if key not in books.on_hand}
        names = {key: text for key, text in new.names.items() if books.names.get(key, "") != text}
        safety = {key: n for key, n in new.safety.items() if books.safety.get(key, 0) != n}
        for label_part in in_parts(labels):
            self._ledger.write(stamp, Described(labels=label_part))
        for name_part in in_parts(names):
            self._ledger.write(stamp, Described(names=name_part))
        for safety_part in in_parts(safety):
            self._ledger.write(stamp, Described(safety=safety_part))

    def receive(self, delivery: commands.Receive, stamp: Stamp) -> Adjusted:
        before = self._books.on_hand.get
        levels = {
            product: (before(product, 0), before(product, 0) + units)
            for product, units in delivery.lines.items()
            if units
        }
        if over := {
            product: after for product, (_, after) in levels.items() if after > MAX_ON_HAND
        }:
            raise Refused(
                f"a store holds at most {MAX_ON_HAND:,} units of a product",
                ReasonCode.TOO_MANY_UNITS,
                Facts(lines=over),
            )
        self.add(Why.DELIVERY, delivery, stamp)
        return Adjusted(levels)

    def add(self, why: Why, delivery: commands.Receive, stamp: Stamp) -> None:
        self.describe(delivery.describe, stamp)
        skipped = isinstance(delivery, commands.ReceiveGoodRows)
        caveat = Caveat.ROWS_SKIPPED if skipped else Caveat.NONE
        for part in in_parts(delivery.lines):
            self._ledger.write(stamp, Moved(why, part, caveat=caveat))

    def count(self, count: commands.Count, stamp: Stamp) -> Adjusted:
        if self._books.awaiting:
            raise Refused(
                "run `ecommerce reconcile` first, or lost sales would be deducted twice",
                ReasonCode.NEEDS_RECONCILE,
            )
        if (count.age_s or 0) > MAX_COUNT_AGE_S:
            raise Refused(
                "that count is more than 31 days old: count again", ReasonCode.COUNT_TOO_OLD
            )
        since = count.since or commands.Since(self._ledger.now.utc - (count.age_s or 0))
        start, read = counts.start_of(count, since), since.position
        unread = takewhile(
            lambda entry: entry.at > start and entry.position > read, self._ledger.newest_first()
        )
        since = counts.follow(count, since, unread)
        moved, superseded = since.moves.get, set(since.superseded)
        on_hand = self._books.on_hand.get
        changes = {
            product: max(0, units + moved(product, 0)) - on_hand(product, 0)
            for product, units in count.counted.items()
            if product not in superseded
        }
        levels = {
            product: (on_hand(product, 0), on_hand(product, 0) + change)
            for product, change in changes.items()
            if change
        }
        if count.dry_run:
            return Adjusted(levels, sorted(superseded))
        self.describe(count.describe, stamp)
        for part in in_parts(changes):
            self._ledger.write(stamp, Moved(Why.COUNT, part, counted_at=since.counted_at))
        lost = [product for product, change in changes.items() if change < 0]
        return Adjusted(levels, sorted(superseded), self.mind_losses(lost))
