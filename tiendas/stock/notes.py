"""News that must reach another store: transfers and returned goods. Either end may be offline."""

from math import inf

from msgspec.structs import replace

from tiendas.model.records import (
    Credit,
    Credited,
    Moved,
    Note,
    NoteDelivered,
    Shipment,
    Shipped,
    Stamp,
    Why,
)
from tiendas.model.values import Transfer, less, tally
from tiendas.protocol.commands import Done
from tiendas.stock.ledger import THE_STORE, Ledger, Receipt
from tiendas.stock.losses import Losses
from tiendas.stock.reads import Reader

RESEND_S = 1.0
NOTES_A_ROUND = 50  # for each store


def lost_memo(store: int) -> str:
    """With a memo of this name, notes for that store are given up."""
    return f"store {store} is lost"


class Notes:
    def __init__(self, store: int, ledger: Ledger, reader: Reader, losses: Losses) -> None:
        self.store = store
        self._ledger = ledger
        self._books = ledger.books
        self._reader = reader
        self._losses = losses
        self._resend_at = -inf
        self._fresh: list[Note] = []

    @property
    def deadline(self) -> float:
        return self._resend_at if self._books.notes else inf

    def tell(self, store: int, news: Credit | Shipment, stamp: Stamp) -> Note | None:
        """Returns the note, unless the news is for this store and has been acted on."""
        if store == self.store:
            self.act_on(news)
            return None
        note = Note(f"{self._books.boot:x} {self._books.position + 1}", store, news)
        if not self._books.notes:
            self._resend_at = self._ledger.now.steady + RESEND_S
        self._ledger.write(stamp, note)
        self._fresh.append(note)
        return note

    def take(self, note: Note) -> bool:
        """Acts on another store's note, once. False if it is not meant for this one."""
        ref = f"\0note {note.key}"  # no person can type this ref
        if note.to == self.store and not self._ledger.receipt(ref):
            self.act_on(note.news)
            self._ledger.keep_receipt(ref, Receipt(b"", Done()))
        return note.to == self.store

    def delivered(self, key: str, by: int) -> None:
        if key in self._books.notes and self._books.notes[key].to == by:
            self._ledger.write(THE_STORE, NoteDelivered(key))

    def ask_after_transfers(self) -> None:
        """Tells again of what is in transit from here: a backup may predate its receipt."""
        for transfer in list(self._books.transfers.values()):
            if transfer.source == self.store:
                self.tell(transfer.target, Shipment(transfer), THE_STORE)

    def due(self) -> list[Note]:
        due, self._fresh = self._fresh, []
        if self.deadline <= self._ledger.now.steady:
            self._resend_at = self._ledger.now.steady + RESEND_S
            by_store: dict[int, list[Note]] = {}
            for note in self._books.notes.values():
                by_store.setdefault(note.to, []).append(note)
            for store in [each for each in by_store if lost_memo(each) in self._books.memos]:
                for note in by_store.pop(store):
                    self._ledger.write(Stamp("store", "its store is lost"), NoteDelivered(note.key))
            due = [note for notes in by_store.values() for note in notes[:NOTES_A_ROUND]]
        return due

    def act_on(self, news: Credit | Shipment, *, recalled: bool = False) -> None:
        if isinstance(news, Credit):
            self._take_in(news)
            return
        told = news.transfer
        known = self._reader.transfer(told.id)
        merged = _merge(known, told) if known else told
        if merged.target == self.store and merged.called_back and merged.in_transit:
            merged = replace(merged, closed=True, cancelled=True)
        if merged != known:
            self._update(known or Transfer(told.id, told.source, told.target, {}), merged, recalled)
        if merged != told and told.target == self.store:  # the sender is behind
            self.tell(told.source, Shipment(merged), THE_STORE)
        elif known is None and told.source == self.store:  # we forgot it, and this may be old news
            self.tell(told.target, Shipment(merged), THE_STORE)

    def _take_in(self, credit: Credit) -> None:
        fit, damaged = ({}, credit.stock) if credit.damaged else (credit.stock, {})
        changes = self._losses.unseen(fit, credit.stamp) if credit.stamp.age_s else fit
        moved = Moved(Why.RETURN, changes, damaged, counted=less(fit, changes))
        if credit.draws:
            moved = replace(moved, goods=credit.lines, draws=credit.draws)
        self._ledger.write(credit.stamp, moved)
        if credit.seller not in (None, self.store):
            self._ledger.write(credit.stamp, Credited(credit))

    def _update(self, old: Transfer, new: Transfer, recalled: bool) -> None:
        """News of what this store itself sent or took in moves the stock: it had forgotten that."""
        if new.source == self.store:
            stamp, damaged = Stamp(f"store {new.target}"), {}
            changes = dict(new.missing) if new.cancelled and not old.cancelled else {}
            tally(changes, [less(new.lines, old.lines)], -1)
            was_forgotten = not old.lines or (recalled and changes)
        else:
            stamp, damaged = Stamp(f"store {new.source}"), less(new.damaged, old.damaged)
            changes = less(new.received, old.received)
            was_forgotten = bool(changes or damaged)
        if was_forgotten:
            stamp = self._losses.forgotten(stamp)
            changes = self._losses.unseen(changes, stamp)
        self._ledger.write(stamp, Shipped(new, changes, damaged))
        self._losses.mind([product for product, change in changes.items() if change < 0])


def _merge(known: Transfer, told: Transfer) -> Transfer:
    def most(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
        return {key: max(one.get(key, 0), other.get(key, 0)) for key in one | other}

    return replace(
        known,
        lines=known.lines or told.lines,
        received=most(known.received, told.received),
        damaged=most(known.damaged, told.damaged),
        closed=known.closed or told.closed,
        called_back=known.called_back or told.called_back,
        cancelled=known.cancelled or told.cancelled,
    )
