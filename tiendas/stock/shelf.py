"""What is on the shelf: deliveries, counts, write-offs, and the promises that a loss breaks."""

from collections import defaultdict
from collections.abc import Collection
from itertools import islice, takewhile, zip_longest

from msgspec.structs import astuple

from tiendas.catalogue.edits import Editor
from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.limits import MAX_UNITS
from tiendas.model.lines import in_words
from tiendas.model.records import Caveat, Described, Moved, Sheet, Stamp, Why
from tiendas.model.values import less, total
from tiendas.protocol import commands
from tiendas.protocol.commands import Adjusted
from tiendas.protocol.products import EDITS_A_WRITE
from tiendas.stock import counts
from tiendas.stock.ledger import Ledger, in_parts
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations

MAX_COUNT_AGE_S = 31 * 24 * 3600
MAX_ON_HAND = 1000 * MAX_UNITS
# A line past both of these must be confirmed. The shortest barcodes have more digits.
USUAL_UNITS = 1_000_000  # a tonne, in grams
USUAL_GROWTH = 100  # times the most that the store has held of any product


class Shelf:
    def __init__(self, ledger: Ledger, locks: Locks, reservations: Reservations) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._products = ledger.products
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

    def resolved(self, given: commands.Describe) -> Described:
        """Under the keys that its names stand for."""
        products = self._products
        if all(map(products.are_plain, astuple(given))):
            return Described(*astuple(given))
        return Described(
            {key: text for key, text in given.labels.items() if products.key_of(key) == key},
            {products.key_of(name): text for name, text in given.names.items()},
            {products.shelf_named(name): units for name, units in given.safety.items()},
        )

    def describe(self, new: Described, stamp: Stamp) -> None:
        books = self._books
        # A product keeps the spelling that it came with.
        labels = {key: text for key, text in new.labels.items() if key not in books.on_hand}
        names = self._new_names(new)
        safety = {key: n for key, n in new.safety.items() if books.safety.get(key, 0) != n}
        Editor(self._products).take_names(names, self._ledger.now.utc)
        for label_part in in_parts(labels):
            self._ledger.write(stamp, Described(labels=label_part))
        for name_part in in_parts(names):
            self._ledger.write(stamp, Described(names=name_part))
        for safety_part in in_parts(safety):
            self._ledger.write(stamp, Described(safety=safety_part))

    def name_some(self, new: Described) -> bool:
        """Rewriting a whole part's cards would hold up a sale. False once few are left."""
        products, names = self._products, self._new_names(new).items()
        listed = ((key, text) for key, text in names if key in products.loaded)
        changed = (each for each in listed if products.described(each[0])[0] != each[1])
        if len(some := dict(islice(changed, EDITS_A_WRITE))) < EDITS_A_WRITE:
            return False
        Editor(products).take_names(some, self._ledger.now.utc)
        return True

    def open_with(self, stock: commands.Receive, stamp: Stamp) -> None:
        self.describe(Described(*astuple(stock.describe)), stamp)
        for part in in_parts(stock.lines):
            self._ledger.write(stamp, Moved(Why.OPENING, part, caveat=Caveat.NONE))

    def receive(self, delivery: commands.Receive, stamp: Stamp) -> Adjusted:
        return self.deliver(self.delivery_sheet(delivery), stamp, dry_run=delivery.dry_run)

    def delivery_sheet(self, delivery: commands.Receive) -> Sheet:
        """Makes every check, so that booking the sheet cannot fail."""
        lines, on_hand = self._products.by_shelf(delivery.lines), self._books.on_hand.get
        after = {product: on_hand(product, 0) + units for product, units in lines.items()}
        if over := {product: units for product, units in after.items() if units > MAX_ON_HAND}:
            raise Refused(
                f"a store holds at most {MAX_ON_HAND:,} units of a product",
                ReasonCode.TOO_MANY_UNITS,
                Facts(lines=over),
            )
        self.refuse_the_unusual(lines, delivery.confirmed)
        at = 0.0 if delivery.age_s is None else self._ledger.now.utc - delivery.age_s
        skipped = isinstance(delivery, commands.ReceiveGoodRows)
        caveat = Caveat.ROWS_SKIPPED if skipped else Caveat.NONE
        return Sheet(Why.DELIVERY, lines, self.resolved(delivery.describe), at, {}, caveat)

    def deliver(self, sheet: Sheet, stamp: Stamp, *, dry_run: bool = False) -> Adjusted:
        """Goods that came before a count are in that count, and are not added again."""
        at, counted_since = sheet.happened_at, self._ledger.counted_since
        seen = [product for product in sheet.lines if counted_since(product, at)] if at else []
        changes = dict(sheet.lines)
        counted = {product: changes.pop(product) for product in seen}
        adjusted = Adjusted(self._levels(changes), seen, new=self._new_in(sheet))
        if not dry_run:
            self.describe(sheet.described, stamp)
            for part, known in zip_longest(in_parts(changes), in_parts(counted)):
                moved = Moved(Why.DELIVERY, part or {}, {}, at, sheet.caveat, known or {})
                self._ledger.write(stamp, moved)
        return adjusted

    def count(self, count: commands.Count, stamp: Stamp) -> Adjusted:
        sheet, since = self.count_sheet(count), count.since or commands.Since(0)
        moments = counts.Moments(
            sheet.lines, sheet.happened_at, sheet.earlier_s, undated=count.age_s is None
        )
        start, moves = moments.start, dict(since.moves)
        unread = takewhile(
            lambda entry: entry.at > start and entry.position > since.position,
            self._ledger.newest_first(),
        )
        counts.follow(moments, unread, moves)
        return self.recount(sheet, moves, stamp, dry_run=count.dry_run)

    def count_sheet(self, count: commands.Count) -> Sheet:
        """Makes every check but that of an undated count, which takes a reading of the ledger."""
        if (count.age_s or 0) + max(count.earlier_s.values(), default=0) > MAX_COUNT_AGE_S:
            raise Refused(
                "that count is more than 31 days old: count again", ReasonCode.COUNT_TOO_OLD
            )
        self.refuse_the_unusual(count.counted, count.confirmed)
        at = self._ledger.now.utc - (count.age_s or 0)
        if count.since:
            at = self._books.timeline.read(count.since.position, count.since.counted_at)
        products, described = self._products, self.resolved(count.describe)
        earlier_s = {products.shelf_named(name): each for name, each in count.earlier_s.items()}
        return Sheet(Why.COUNT, products.by_shelf(count.counted), described, at, earlier_s)

    def recount(
        self, sheet: Sheet, moves: dict[str, int], stamp: Stamp, *, dry_run: bool = False
    ) -> Adjusted:
        """`moves` is what has come and gone since each product was counted."""
        on_hand, counted_since = self._books.on_hand.get, self._ledger.counted_since
        by_moment: defaultdict[float, dict[str, int]] = defaultdict(dict)
        superseded = []
        for product, units in sheet.lines.items():
            at = sheet.happened_at - sheet.earlier_s.get(product, 0)
            if counted_since(product, at):
                superseded.append(product)
            else:
                by_moment[at][product] = max(0, units + moves.get(product, 0)) - on_hand(product, 0)
        levels, new = self._levels(total(*by_moment.values())), self._new_in(sheet)
        if dry_run:
            return Adjusted(levels, sorted(superseded), new=new)
        self.describe(sheet.described, stamp)
        for at, changes in by_moment.items():
            for part in in_parts(changes):
                self._ledger.write(stamp, Moved(Why.COUNT, part, happened_at=at))
        lost = [product for product, (before, after) in levels.items() if after < before]
        return Adjusted(levels, sorted(superseded), self.mind_losses(lost), new)

    def write_off(self, action: commands.WriteOff, stamp: Stamp) -> Adjusted:
        """What is broken is broken, so reserved units can be written off too."""
        had = self._books.damaged if action.damaged else self._books.on_hand
        lines = self._products.by_shelf(action.lines)
        if over := less(lines, had):
            there = {product: had.get(product, 0) for product in over}
            where = "set apart as damaged" if action.damaged else "on hand"
            raise Refused(
                f"there is only this {where}: {in_words(there)}",
                ReasonCode.TOO_FEW_TO_WRITE_OFF,
                Facts(lines=there),
            )
        gone = {product: -units for product, units in lines.items()}
        levels = {key: (had[key], had[key] + change) for key, change in gone.items()}
        changes, damaged = ({}, gone) if action.damaged else (gone, {})
        self._ledger.write(stamp, Moved(Why.WRITE_OFF, changes, damaged))
        return Adjusted(levels, [], self.mind_losses(changes))

    def _new_names(self, new: Described) -> dict[str, str]:
        """A file that repeats its last name does not undo a change made since."""
        known = self._books.names.get
        return {key: text for key, text in new.names.items() if known(key, "") != text}

    def _new_in(self, sheet: Sheet) -> list[str]:
        return list(filter(self._products.unknown(sheet.lines).__contains__, sheet.lines))

    def _levels(self, changes: dict[str, int]) -> dict[str, tuple[int, int]]:
        on_hand = self._books.on_hand.get
        return {
            product: (before := on_hand(product, 0), before + change)
            for product, change in changes.items()
            if change
        }

    def refuse_the_unusual(
        self, lines: dict[str, int], confirmed: bool = False, remedy: str = "add --yes"
    ) -> None:
        most = max(USUAL_UNITS, USUAL_GROWTH * self._books.most_held)
        if not confirmed and max(lines.values(), default=0) > most:
            unusual = {product: units for product, units in lines.items() if units > most}
            raise Refused(
                f"{in_words(unusual)} is far more than this store has ever held of a product. Was "
                f"a barcode scanned as the quantity? If it is right, {remedy}",
                ReasonCode.UNUSUAL_QUANTITY,
                Facts(lines=unusual),
            )
