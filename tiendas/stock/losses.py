"""What follows when a store has lost part of its ledger, until it can vouch for its stock again."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.records import Frozen, Moved, Stamp, Thawed, Vouched, Why
from tiendas.model.tenure import Loss
from tiendas.model.values import LIVE, Status
from tiendas.protocol.commands import Vouch, Vouching
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations

IDLE_S = 24 * 3600.0  # a channel that takes up selling is noted in the ledger before it sells
_FORGOT = Stamp("store", "the store has lost part of its ledger")
_COUNTED = Stamp("store", "every product has been counted")


class Losses:
    def __init__(self, ledger: Ledger, locks: Locks, reservations: Reservations) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._locks = locks
        self._reservations = reservations
        self._uncounted: str | None = None  # one such product, so that a step need not look
        self._opened_at = ledger.books.position

    def record(self, *, complete: bool, forked: bool, also: Collection[str] = ()) -> None:
        books, position = self._books, self._books.position + 1
        name, utc = (books.boot + position) % 2**62, self._ledger.now.utc
        loss = Loss(name, self._opened_at, forked, complete, position, utc, not books.on_hand)
        channels = {*self.in_use_since(self.ended_at(loss) - IDLE_S), *also}
        self._locks.free_channel(None)
        self._ledger.write(_FORGOT, Frozen(sorted(channels), loss))
        self._ledger.change_log.add_everything()
        if not complete:
            live = [each for each in books.open.values() if each.status in LIVE]
            self._reservations.change(_FORGOT, [replace(r, status=Status.UNKNOWN) for r in live])

    def ended_at(self, loss: Loss) -> float:
        """The time of the last entry before what is missing, or 0 if that is not known."""
        at = self._ledger.archive.time_of(loss.through)
        return 0.0 if at is None else self._books.timeline.read(loss.through, at)

    def in_use_since(self, utc: float) -> list[str]:
        read, utc = self._books.timeline.read, max(utc, 0.0)
        return [name for name, it in self._books.bindings.items() if read(*it.used) >= utc]

    def wait_for(self, channels: Iterable[str]) -> None:
        """Closes the web until these have replayed their orders, unless they have done so."""
        if late := set(channels) - self._books.awaiting - self._books.replayed.keys():
            self._locks.free_channel(None)
            self._ledger.write(_FORGOT, Frozen(sorted(late)))

    def thaw(self, channel: str, stamp: Stamp, generation: int = 0) -> None:
        if channel in self._books.awaiting or self._books.replayed.get(channel) != generation:
            self._ledger.write(stamp, Thawed(channel, generation))
            self._reservations.sort_expiries()
            self._reservations.expire_due()

    def vouch(self, action: Vouch, stamp: Stamp) -> Vouching:
        books = self._books
        if strangers := sorted(set(action.without) - books.awaiting):
            awaited = ", ".join(sorted(books.awaiting)) or "none"
            raise Refused(
                f"it does not wait for channel {strangers[0]}; it waits for: {awaited}",
                ReasonCode.NOT_AWAITED,
                Facts(channels=tuple(sorted(books.awaiting))),
            )
        products = 0
        for channel in action.without:
            self.thaw(channel, stamp)
        if books.awaits_counts and not action.without:
            products = sum(map(books.is_uncounted, books.on_hand))
            self._end_doubt(stamp)
        return Vouching(products, sorted(books.awaiting))

    def after_count(self) -> None:
        """Ends the doubt once every product has been counted."""
        books = self._books
        if not books.doubted or books.doubted.empty:
            return
        if self._uncounted is None or not books.is_uncounted(self._uncounted):
            self._uncounted = next(filter(books.is_uncounted, reversed(books.on_hand)), None)
            if self._uncounted is None:
                self._end_doubt(_COUNTED)

    def dated(self, stamp: Stamp, *, was_unknown: bool = False) -> Stamp:
        """For an entry about a time before the store came back."""
        losses = self._books.losses
        losses = [each for each in losses if not (was_unknown and each.complete)] or losses
        if not losses:
            return stamp
        came_back_at = self._books.timeline.read(losses[-1].position, losses[-1].at)
        return replace(stamp, age_s=max(self._ledger.now.utc - came_back_at, 0.0) + 1e-5)

    def forgotten(self, stamp: Stamp) -> Stamp:
        """For this store's own work, of which it hears from another: so more may be missing."""
        if not self._books.losses or self._books.losses[-1].complete:
            self.record(complete=False, forked=True)
        return self.dated(stamp)

    def make_up_for(self, leaving: dict[str, int], stamp: Stamp) -> None:
        """Books what a dated entry is about to take, where that has left the books already.

        A count has seen it gone, or else it came with a delivery that was lost too.
        """
        ledger, at = self._ledger, self._ledger.now.utc - stamp.age_s
        found = {
            product: units
            if ledger.counted_since(product, at)
            else units - self._books.on_hand.get(product, 0)
            for product, units in leaving.items()
        }
        if found := {product: units for product, units in found.items() if units > 0}:
            why = replace(stamp, reason="these had left the books already", ref="")
            ledger.write(why, Moved(Why.FOUND, found))

    def unseen(self, changes: dict[str, int], stamp: Stamp) -> dict[str, int]:
        """What a dated entry may still change: no count has seen it, and the books have it."""
        at, on_hand = self._ledger.now.utc - stamp.age_s, self._books.on_hand.get
        return {
            product: max(change, -on_hand(product, 0))
            for product, change in changes.items()
            if change and not self._ledger.counted_since(product, at)
        }

    def mind(self, products: Collection[str]) -> None:
        """Frees the locks, and flags the reservations, that these no longer cover."""
        self._locks.free_uncovered(products)
        self._reservations.flag_shortages(products)

    def _end_doubt(self, stamp: Stamp) -> None:
        self._ledger.write(stamp, Vouched())
        self._ledger.change_log.add_everything()
