"""A store's lasting state. It changes only by applying ledger entries, live or on a restart."""

from msgspec import Struct, field

from tiendas.model import records
from tiendas.model.records import Entry, Note
from tiendas.model.tenure import Holder, Incarnation, Loss
from tiendas.model.values import (
    CLOSED,
    Mark,
    Reservation,
    Status,
    Token,
    Transfer,
    tally,
)
from tiendas.stock.timeline import Timeline, postponed

Key = tuple[Token, int]

MAX_PUT_BACK = 20_000
MAX_UPLOADS = 8  # that are being staged; the oldest is dropped, as its sender has gone


class Binding(Struct, array_like=True):
    journal: int
    incarnation: Incarnation
    decision: int = 0  # the highest that was kept
    floor: int = 0  # a decision that is missing from the ledger has a higher number
    last_news: int = 0  # the position of the last entry in the channel's feed
    used: tuple[int, float] = (0, -1.0)  # the last entry that shows it selling, and its time

    @property
    def holder(self) -> Holder:
        return Holder(self.journal, self.incarnation, self.decision)


class Upload(Struct, array_like=True):
    """A long delivery or count that has been accepted."""

    stamp: records.Stamp
    parts: list[tuple[int, records.Staged]]  # still to be booked, each with its position
    booked: int = 0


class Books(Struct, array_like=True):
    """Stored whole as a snapshot, so new fields go last."""

    position: int = 0
    boot: int = 0
    boot_ends: dict[int, int] = {}  # the last position of each earlier boot
    whole_boots: set[int] = set()  # those of which nothing is forgotten
    on_hand: dict[str, int] = {}
    reserved: dict[str, int] = {}
    damaged: dict[str, int] = {}
    safety: dict[str, int] = {}
    labels: dict[str, str] = {}
    names: dict[str, str] = {}
    open: dict[Key, Reservation] = {}
    to_put_back: dict[Key, Reservation] = {}
    transfers: dict[str, Transfer] = {}  # the open ones
    notes: dict[str, Note] = {}
    bindings: dict[str, Binding] = {}
    awaiting: set[str] = set()
    ever_frozen: bool = False
    memos: dict[str, str] = {}
    era: int = 0  # goes up each time that the store comes back
    doubted_era: int = 0  # the latest that began with a loss
    timeline: Timeline = field(default_factory=Timeline)
    counted: dict[str, tuple[int, float]] = {}  # each product's latest count: its entry and time
    most_held: int = 0  # of any one product
    staged: dict[str, list[tuple[int, records.Staged]]] = {}  # by upload, each with its position
    accepted: dict[str, Upload] = {}
    side_door: str = ""  # where the store last started
    losses: list[Loss] = []
    doubted: Loss | None = None  # until the stock has been counted or vouched for
    replayed: dict[str, int] = {}  # since the latest loss: the generation of each channel
    recalled: set[int] = set()  # and the stores that have told what they know
    relearnt: dict[str, Transfer] = {}  # from them
    sent_in_doubt: set[str] = set()  # transfers that may repeat one of those
    maybe_received: dict[str, int] = {}  # open transfers, each with the entry of the loss it spans
    recount: dict[str, tuple[int, float]] = {}  # products that one brought: its entry and time

    @property
    def loss_id(self) -> int:
        return self.losses[-1].id if self.losses else 0

    def is_uncounted(self, product: str) -> bool:
        """Whether it is off the web, as nobody knows how many a loss has left."""
        if product in self.recount:
            return True
        loss = self.doubted
        return loss is not None and not self._is_counted_after(product, loss.position, loss.at)

    @property
    def awaits_counts(self) -> bool:
        return bool(self.doubted or self.recount)

    @property
    def mark(self) -> Mark:
        return Mark(self.boot, self.position)

    def remembers(self, mark: Mark) -> bool:
        end = self.position if mark.boot == self.boot else self.boot_ends.get(mark.boot, -1)
        return mark.position <= end

    def unpromised(self, product: str) -> int:
        """What the web could take if nothing were locked. After a loss it can be negative."""
        withheld = self.reserved.get(product, 0) + self.safety.get(product, 0)
        return self.on_hand.get(product, 0) - withheld

    def apply(self, entry: Entry) -> None:
        tally(self.on_hand, *records.movements(entry.record))
        match record := entry.record:
            case records.Kept():
                binding = self.bindings[record.channel]
                binding.decision = max(binding.decision, record.decision)
                binding.floor = max(binding.floor, record.floor)
                binding.used = entry.position, entry.at
                if record.status is not Status.CONFIRMED:
                    self._replace(record.reservations(entry.position))
            case records.Changed():
                self._replace(record.reservations)
                self.bindings[record.reservations[0].channel].last_news = entry.position
            case records.Moved():
                self._add_damaged(record.damaged)
                if record.why is not records.Why.SALE:
                    self._note_levels(record.changes)
                if record.why is records.Why.COUNT:
                    moment = entry.position, record.happened_at
                    self.counted.update(dict.fromkeys(record.changes, moment))
                    for product in self.recount.keys() & record.changes.keys():
                        if self._is_counted_after(product, *self.recount[product]):
                            del self.recount[product]
            case records.Shipped(transfer=transfer):
                self._add_damaged(record.damaged)
                self._note_levels(record.changes)
                if entry.stamp.age_s:
                    self.relearnt[transfer.id] = transfer
                elif self.doubted and transfer.id not in self.transfers:
                    self.sent_in_doubt.add(transfer.id)
                self._doubt_receipt(record, entry)
                self.transfers[transfer.id] = transfer
                if transfer.closed or (transfer.lines and not transfer.missing):
                    del self.transfers[transfer.id]
                    self.maybe_received.pop(transfer.id, None)
            case records.Described():
                self.labels.update(record.labels)
                self.names.update(record.names)
                self.safety.update(record.safety)
                for product in (*record.names, *record.safety):
                    self.on_hand.setdefault(product, 0)
            case records.PutBack():
                for key in record.keys:
                    del self.to_put_back[key]
            case records.Note():
                self.notes[record.key] = record
            case records.NoteDelivered():
                del self.notes[record.key]
            case records.Started():
                self.boot_ends[self.boot] = self.position
                self.boot, self.side_door = record.boot, record.side_door
                self.whole_boots.add(record.boot)
                self.staged.clear()
                if record.clock:
                    self._postpone(self.timeline.restart(record.clock, entry.position, entry.at))
            case records.ClockSet():
                self._postpone(self.timeline.set(record, entry.position, entry.at))
            case records.Staged():
                self.staged.setdefault(record.upload, []).append((entry.position, record))
                if len(self.staged) > MAX_UPLOADS:
                    del self.staged[next(iter(self.staged))]
            case records.Accepted():
                self.accepted[record.upload] = Upload(entry.stamp, self.staged.pop(record.upload))
            case records.PartBooked():
                upload = self.accepted[record.upload]
                upload.parts, upload.booked = upload.parts[1:], upload.booked + 1
                if not upload.parts:
                    del self.accepted[record.upload]
            case records.CameBack():
                self.era = record.era
                self.doubted_era = self.doubted_era if record.complete else record.era
            case records.Bound():
                self._bind(record, entry)
            case records.Frozen():
                self.awaiting.update(filter(None, record.channels))  # format 1 had a blank one
                self.whole_boots &= {self.boot}
                self.ever_frozen = True
                if record.loss:
                    self._lose(record.loss)
            case records.Thawed():
                self.awaiting.discard(record.channel)
                self.replayed[record.channel] = record.generation
            case records.Vouched():
                self.doubted = None
                self.recount.clear()
            case records.Recalled():
                self.recalled.add(record.store)
            case records.Remembered():
                self.memos[record.key] = record.text
        self.position = entry.position
        self.timeline.extend(entry.at)

    def _bind(self, bound: records.Bound, entry: Entry) -> None:
        old, new = self.bindings.get(bound.channel), Binding(bound.journal, bound.incarnation)
        if old and (old.journal, old.incarnation.rank) == (new.journal, new.incarnation.rank):
            new.decision, new.floor = old.decision, old.floor  # or else they are numbered anew
        if old:
            new.last_news, new.used = old.last_news, old.used
        if bound.incarnation.id:  # in format 1 a mere question bound a channel
            new.used = entry.position, entry.at
        self.bindings[bound.channel] = new

    def _is_counted_after(self, product: str, position: int, at: float) -> bool:
        count, read = self.counted.get(product), self.timeline.read
        return count is not None and count[0] >= position and read(*count) >= read(position, at)

    def _doubt_receipt(self, shipped: records.Shipped, entry: Entry) -> None:
        """Goods whose first receipt was lost are in the count already, and nobody can tell."""
        it, loss = shipped.transfer, self.losses[-1] if self.losses else None
        if loss and not loss.complete and it.source not in self.recalled:
            self.maybe_received.setdefault(it.id, loss.position)
        lost_at = self.maybe_received.get(it.id)
        if lost_at is None or entry.stamp.age_s or it.cancelled:
            return
        for product, units in shipped.changes.items():
            if units > 0 and (self.doubted or self.counted.get(product, (0,))[0] > lost_at):
                self.recount[product] = entry.position, entry.at

    def _lose(self, loss: Loss) -> None:
        self.losses.append(loss)
        if not loss.complete:
            self.maybe_received = dict.fromkeys(self.transfers, loss.position)
        self.doubted = self.doubted if loss.complete else loss
        for since_the_last in (self.replayed, self.recalled, self.relearnt, self.sent_in_doubt):
            since_the_last.clear()
        for binding in self.bindings.values() if loss.forked else ():
            binding.floor = 0

    def _postpone(self, by_s: float) -> None:
        """The clock has been moved, and each hold keeps the time that it had left."""
        if by_s:
            self.open.update({key: postponed(each, by_s) for key, each in self.open.items()})

    def _note_levels(self, products: dict[str, int]) -> None:
        self.most_held = max(
            self.most_held, max(map(self.on_hand.__getitem__, products), default=0)
        )

    def _add_damaged(self, lines: dict[str, int]) -> None:
        tally(self.damaged, [lines])
        for product in lines:
            self.on_hand.setdefault(product, 0)

    def _replace(self, reservations: list[Reservation]) -> None:
        for new in reservations:
            key = new.key
            if old := self.open.get(key):
                tally(self.reserved, [old.set_aside], -1)
            if new.status not in CLOSED:
                self.open[key] = new
                tally(self.reserved, [new.set_aside])
            elif old:
                del self.open[key]
                no_show = old.status is Status.RESERVED and new.status is not Status.CANCELLED
                if new.remaining and (old.ready or old.repack or no_show):
                    self.to_put_back[key] = new
        excess = len(self.to_put_back) - MAX_PUT_BACK
        if excess > 0:
            for key in list(self.to_put_back)[: excess + MAX_PUT_BACK // 10]:
                del self.to_put_back[key]
