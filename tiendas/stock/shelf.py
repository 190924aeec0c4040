"""What is on the shelf: deliveries, counts, and the promises that a loss breaks."""

from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice

from tiendas.errors import Refused
from tiendas.limits import MAX_UNITS
from tiendas.protocol import commands
from tiendas.protocol.commands import Adjusted
from tiendas.protocol.records import Described, Entry, Moved, Stamp, Why, movements
from tiendas.protocol.values import HasLines, tally
from tiendas.stock.ledger import Ledger, in_parts
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations

UNDATED_COUNT_S = 24 * 3600  # how old a count might be that does not say when it was taken
MAX_COUNT_AGE_S = 31 * 24 * 3600
MAX_ON_HAND = 1000 * MAX_UNITS


def in_words(lines: dict[str, int], most: int = 8) -> str:
    shown = ", ".join(f"{product}={units}" for product, units in islice(lines.items(), most))
    return shown + (f" and {len(lines) - most:,} more" if len(lines) > most else "")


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
        if any(after > MAX_ON_HAND for _, after in levels.values()):
            raise Refused(f"a store holds at most {MAX_ON_HAND:,} units of a product")
        self.add(Why.DELIVERY, delivery, stamp)
        return Adjusted(levels)

    def add(self, why: Why, delivery: commands.Receive, stamp: Stamp) -> None:
        self.describe(delivery.describe, stamp)
        for part in in_parts(delivery.lines):
            self._ledger.write(stamp, Moved(why, part))

    def count(self, count: commands.Count, stamp: Stamp) -> Adjusted:
        if self._books.awaiting:
            raise Refused("run `ecommerce reconcile` first, or lost sales would be deducted twice")
        if (count.age_s or 0) > MAX_COUNT_AGE_S:
            raise Refused("that count is more than 31 days old: count again")
        counted_at = self._ledger.now.utc - (count.age_s or 0)
        since, superseded = self._moves_since(count, counted_at)
        on_hand = self._books.on_hand.get
        changes = {
            product: max(0, units + since.get(product, 0)) - on_hand(product, 0)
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
            self._ledger.write(stamp, Moved(Why.COUNT, part, counted_at=counted_at))
        lost = [product for product, change in changes.items() if change < 0]
        return Adjusted(levels, sorted(superseded), self.mind_losses(lost))

    def _moves_since(
        self, count: commands.Count, counted_at: float
    ) -> tuple[dict[str, int], set[str]]:
        """What came and went after the count, and the products that were counted again since."""
        undated = count.age_s is None
        moves: dict[str, int] = {}
        superseded: set[str] = set()
        for entry in self._ledger.newest_first():
            if entry.at <= counted_at - undated * UNDATED_COUNT_S:
                break
            record = entry.record
            if isinstance(record, Moved) and record.why is Why.COUNT:
                if record.counted_at > counted_at and not undated:
                    superseded.update(record.changes.keys() & count.counted.keys())
            # Opening stock and a found unit were on the shelf already, so the count saw them.
            elif not (isinstance(record, Moved) and record.why in (Why.OPENING, Why.FOUND)):
                baskets, sign = movements(record)
                if undated:
                    _refuse_if_moved(entry, baskets, sign, count.counted)
                else:
                    tally(moves, baskets, sign)
        return moves, superseded


def _refuse_if_moved(
    entry: Entry, baskets: list[HasLines], sign: int, counted: dict[str, int]
) -> None:
    for lines in baskets:
        for product, units in lines.items():
            if units and product in counted:
                what = entry.record.why if isinstance(entry.record, Moved) else "movement"
                when = f"{datetime.fromtimestamp(entry.at, UTC):%Y-%m-%d %H:%M:%S} UTC"
                raise Refused(
                    f"a {what} changed {product} by {sign * units:+} at {when}. Say when the count "
                    "was taken, so that it comes before or after: --at 09:30, --at 20m or --at now"
                )
