"""One store's ledger, added up again from the start with none of the store's own arithmetic."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from tiendas.model import records
from tiendas.model.records import Entry, Why, order_subject, sale_subject, token_subject
from tiendas.model.values import Draws, Reservation, Status, Token, Transfer
from tiendas.protocol.commands import StockPage

MAX_FAULTS = 100  # for each store; one wrong figure can spoil every later entry
_OPEN = (Status.HELD, Status.RESERVED, Status.UNKNOWN)

Units = Counter[str]


class Fills:
    """The orders that a store has filled or is holding, at 8 bytes each."""

    def __init__(self, wanted: Collection[int] = ()) -> None:
        self.hashes: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))  # by channel
        self.parts: list[Reservation] = []  # of split orders, which only add up across stores
        self.named: list[tuple[str, str]] = []  # the channel and id of those with a wanted hash
        self._wanted = wanted

    def add(self, channel: str, orders: list[str]) -> None:
        self.hashes[channel].extend(map(hash, orders))
        if self._wanted:
            self.named += [(channel, order) for order in orders if hash(order) in self._wanted]

    def add_if_filling(self, it: Reservation) -> None:
        # The held part of a split may belong to a plan that fell apart, and is on its way out.
        if it.handed or it.status is Status.RESERVED or (it.status is Status.HELD and not it.plan):
            if it.plan:
                self.parts.append(it)
            else:
                self.add(it.channel, [it.order])


class Replay:
    def __init__(
        self, store: int, returned_sales: Iterable[str] = (), wanted: Collection[int] = ()
    ):
        self.store = store
        self.position = 0
        self.faults: list[str] = []
        self.lost_data = False
        self.on_hand: Units = Counter()
        self.reserved: Units = Counter()
        self.damaged: Units = Counter()
        self.open: dict[tuple[Token, int], Reservation] = {}
        self.fills = Fills(wanted)
        self.transfers: dict[str, Transfer] = {}
        self.unchecked: dict[str, set[str]] = {}  # booked before the news, and not counted since
        self.notes: dict[str, records.Note] = {}  # not yet delivered
        self.returns_allowed: defaultdict[int, Units] = defaultdict(Counter)  # by where they went
        self.returns_booked: Units = Counter()
        self._parts: Counter[str] = Counter()  # staged and not booked, by upload
        # Only the sales that have a return are remembered, as there are millions of the others.
        self._returnable: dict[str, Units] = {sale: Counter() for sale in returned_sales}
        self._returned_tokens = {sale.rpartition(" ")[0] for sale in self._returnable}

    def apply(self, entry: Entry) -> None:
        expected, self.position = self.position + 1, entry.position
        if entry.position != expected:
            self._fault(f"entry {expected} is missing")
        match record := entry.record:
            case records.Kept():
                self._keep(record, is_late=entry.stamp.age_s > 0)
            case records.Changed():
                self._change(record)
            case records.Moved():
                self._move(record, entry)
            case records.Shipped():
                self._ship(record, is_late=entry.stamp.age_s > 0)
            case records.Returned():
                self._allow_return(record, is_late=entry.stamp.age_s > 0)
            case records.Staged():
                self._parts[record.upload] += 1
            case records.PartBooked():
                self._parts[record.upload] -= 1
                if self._parts[record.upload] < 0:
                    self._fault("a long delivery or count has more parts booked than were sent")
            case records.Note():
                self.notes[record.key] = record
            case records.NoteDelivered():
                self.notes.pop(record.key, None)
            case records.Frozen():
                self.lost_data = True

    def compare(self, page: StockPage) -> None:
        """With what the store showed when its ledger ended here."""
        tables = {"on hand": self.on_hand, "reserved": self.reserved, "damaged": self.damaged}
        on_hand, reserved, damaged = (table.get for table in tables.values())
        for row in page.rows:
            key, shown = row.key, (row.on_hand, row.reserved, row.damaged)
            if shown != (on_hand(key, 0), reserved(key, 0), damaged(key, 0)):
                for (what, table), units in zip(tables.items(), shown, strict=True):
                    if units != table[key]:
                        self._fault(f"{key} shows {units} {what}; the ledger gives {table[key]}")

    def expect_listed(self, pages: list[StockPage]) -> None:
        listed = {row.key for page in pages for row in page.rows}
        for key in self.on_hand.keys() - listed:
            if self.on_hand[key]:
                self._fault(f"{key} is not in the stock; the ledger gives {self.on_hand[key]}")

    def finish(self) -> None:
        for reservation in self.open.values():
            self.fills.add_if_filling(reservation)

    def _keep(self, kept: records.Kept, *, is_late: bool) -> None:
        if kept.status is Status.CONFIRMED and not kept.plan:
            self._sell_batch(kept, is_late=is_late)
            return
        for new in kept.reservations(self.position):
            if new.key in self.open:
                self._fault(f"order {new.order} is kept twice")
            self._take(_stock_of(self._replace(new), new.draws))
            self._expect_covered(_stock_of(new.lines, new.draws))

    def _sell_batch(self, kept: records.Kept, *, is_late: bool) -> None:
        sold: dict[str, int] = {}
        so_far = sold.get
        for key, units in kept.baskets.items():
            sold[key] = so_far(key, 0) + units
        sold = _stock_of(sold, kept.draws) if kept.draws else sold
        self._take(sold)
        self._expect_covered({} if is_late else sold)
        self.fills.add(kept.channel, kept.ids)
        if token_subject(kept.token) in self._returned_tokens:
            for each in kept.reservations(self.position):
                self._note_sale(order_subject(*each.key), each.lines, each.draws)

    def _change(self, changed: records.Changed) -> None:
        handed: Units = Counter()
        for new in changed.reservations:
            old = self.open.get(new.key)
            handed.update(_stock_of(self._replace(new), new.draws))
            if old and old.lines != new.lines:
                self._check_amendment(old, new)
        if self.lost_data:  # the delivery that these came from may be among what was forgotten
            handed &= self.on_hand
        if +handed != +Counter(changed.taken):
            self._fault(
                f"order {changed.reservations[0].order} took other units than it was handed"
            )
        self._take(handed)

    def _check_amendment(self, old: Reservation, new: Reservation) -> None:
        if not new.amendment or new.amendment.before != old.lines:
            self._fault(f"order {new.order} changed its lines with no amendment")
        if old.status is not Status.UNKNOWN:  # or else a journal only says what was promised
            self._expect_covered(_stock_of(new.lines, new.draws) - _stock_of(old.lines, old.draws))

    def _replace(self, new: Reservation) -> Units:
        """Returns what is newly handed over."""
        handed = Counter(new.handed)
        if handed - Counter(new.lines):
            self._fault(f"order {new.order} was handed more than it asked for")
        if old := self.open.pop(new.key, None):
            self.reserved.subtract(_stock_of(old.lines, old.draws))
            self.reserved.update(_stock_of(old.handed, old.draws))
            handed.subtract(old.handed)
        if new.status in _OPEN:
            self.open[new.key] = new
            self.reserved.update(_stock_of(new.lines, new.draws))
            self.reserved.subtract(_stock_of(new.handed, new.draws))
        else:
            self.fills.add_if_filling(new)
        if self._returnable:
            self._note_sale(order_subject(*new.key), handed, new.draws)
        return handed

    def _move(self, moved: records.Moved, entry: Entry) -> None:
        self._add(moved.changes, moved.damaged)
        if moved.why is Why.SALE:
            sold = {key: -units for key, units in moved.changes.items()}
            if moved.goods and _stock_of(moved.goods, moved.draws) != Counter(sold):
                self._fault("a sale took other units than it lists")
            self._note_sale(sale_subject(entry.stamp.ref), moved.goods or sold, {})
            if records.caveat_of(entry) is not records.Caveat.OVERRIDE:
                self._expect_covered(moved.changes)
        elif moved.why is Why.RETURN and moved.caveat is not records.Caveat.OVERRIDE:
            self.returns_booked.update(moved.changes)
            self.returns_booked.update(moved.damaged)
            self.returns_booked.update(moved.counted)
        elif moved.why is Why.COUNT:
            for products in self.unchecked.values():
                products -= products & moved.changes.keys()

    def _ship(self, shipped: records.Shipped, *, is_late: bool) -> None:
        new = shipped.transfer
        old = self.transfers.get(new.id) or Transfer(new.id, new.source, new.target, {})
        self.transfers[new.id] = new
        self._add(shipped.changes, shipped.damaged)
        due: tuple[dict[str, int], dict[str, int]]
        if new.source == self.store:
            if new.cancelled and not old.cancelled and old.lines:
                due = dict(Counter(new.lines) - Counter(new.received) - Counter(new.damaged)), {}
            else:
                self._expect_covered({} if is_late else shipped.changes)
                due = _difference(old.lines, new.lines), {}
        else:
            due = _difference(new.received, old.received), _difference(new.damaged, old.damaged)
            if not new.lines:
                self.unchecked.setdefault(new.id, set()).update(shipped.changes, shipped.damaged)
        # Of a forgotten transfer, a count may have seen some. In format 1 it moved nothing.
        relearnt = self.lost_data and (is_late or not (shipped.changes or shipped.damaged))
        if due != (shipped.changes, shipped.damaged) and not relearnt:
            self._fault(f"transfer {new.id} moved other units than it lists")

    def _allow_return(self, returned: records.Returned, *, is_late: bool) -> None:
        self.returns_allowed[returned.store].update(_stock_of(returned.lines, returned.draws))
        if is_late and not self._returnable.get(returned.sale):
            return  # the sale was lost too
        if (left := self._returnable.get(returned.sale)) is not None:
            left.subtract(returned.lines)
            for key in -left:
                self._fault(f"more of {key} came back than was sold ({returned.sale})")

    def _note_sale(self, sale: str, lines: Mapping[str, int], draws: Draws) -> None:
        if sale in self._returnable:
            for name, units in lines.items():
                self._returnable[sale][draws[name].product if name in draws else name] += units

    def _take(self, lines: Mapping[str, int]) -> None:
        self._add({key: -units for key, units in lines.items()}, {})

    def _add(self, changes: dict[str, int], damaged: dict[str, int]) -> None:
        on_hand = self.on_hand
        for key, change in changes.items():
            on_hand[key] = units = on_hand.get(key, 0) + change
            if units < 0 and change < 0:
                self._fault(f"{key} falls to {units}")
        if damaged:
            self.damaged.update(damaged)
            for key in damaged:
                if self.damaged[key] < 0:
                    self._fault(f"more damaged units of {key} are written off than there were")

    def _expect_covered(self, products: Mapping[str, int]) -> None:
        for key in products.keys() & self.reserved.keys():
            if 0 <= self.on_hand[key] < self.reserved[key]:
                figures = f"{self.reserved[key]} reserved, {self.on_hand[key]} on hand"
                self._fault(f"units of {key} are promised twice: {figures}")

    def _fault(self, text: str) -> None:
        if len(self.faults) < MAX_FAULTS:
            self.faults.append(f"store {self.store}, entry {self.position}: {text}")


def _stock_of(lines: Mapping[str, int], draws: Draws) -> Units:
    stock: Units = Counter()
    for name, units in lines.items():
        if key := draws[name].shelf if name in draws else name:
            stock[key] += units
    return stock


def _difference(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    changes = {key: one.get(key, 0) - other.get(key, 0) for key in one | other}
    return {key: change for key, change in changes.items() if change}
