"""Goods between stores: a debit into transit at one end, then a credit at the other."""

from msgspec.structs import replace

from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.lines import check_shown, in_words
from tiendas.model.records import Shipment, Shipped, Stamp
from tiendas.model.short_codes import transfer_id, transfer_source
from tiendas.model.values import Transfer, less, regrouped, total
from tiendas.protocol import commands
from tiendas.stock.ledger import Ledger
from tiendas.stock.notes import Notes
from tiendas.stock.reads import Reader
from tiendas.stock.shelf import Shelf


class Transfers:
    def __init__(
        self, store: int, ledger: Ledger, shelf: Shelf, reader: Reader, notes: Notes
    ) -> None:
        self._store = store
        self._ledger = ledger
        self._shelf = shelf
        self._reader = reader
        self._notes = notes

    def send(self, action: commands.SendTransfer, stamp: Stamp) -> commands.TransferList:
        if action.target == self._store or not action.lines:
            raise Refused(
                "a transfer needs some units, and another store to go to", ReasonCode.EMPTY_TRANSFER
            )
        lines = self._ledger.products.by_shelf(action.lines)
        if too_few := self._shelf.too_few(lines):
            raise Refused(
                f"there is not enough to send; available: {in_words(too_few)}",
                ReasonCode.TOO_FEW_TO_SEND,
                Facts(lines=too_few),
            )
        books = self._ledger.books
        name = transfer_id(self._store, action.target, f"{books.boot} {books.position}")
        transfer = Transfer(name, self._store, action.target, lines)
        changes = {product: -units for product, units in lines.items()}
        return self._record(Shipped(transfer, changes), action.target, stamp)

    def receive(
        self, action: commands.ReceiveTransfer, stamp: Stamp, shown: commands.Shown
    ) -> commands.TransferList:
        source = transfer_source(action.id, self._store)
        if source is None:
            raise Refused(
                f"{action.id} is not a transfer to this store: check the id on the slip",
                ReasonCode.UNKNOWN_TRANSFER,
                Facts(transfer=action.id),
            )
        old = self._reader.transfer(action.id) or Transfer(action.id, source, self._store, {})
        _refuse_if_over(old)
        check_shown(shown and self._as_in(old, shown), old.missing)
        received = action.received and self._as_in(old, action.received)
        damaged = self._as_in(old, action.damaged)
        if received is None and not old.lines:
            raise Refused(
                f"store {source} has not yet said what is in {old.id}: list what came, "
                "as PRODUCT=QTY",
                ReasonCode.CONTENTS_UNKNOWN,
                Facts(transfer=old.id),
            )
        if received is None:
            received = less(old.missing, damaged)
        if old.lines and less(total(received, damaged), old.missing):
            raise Refused(
                f"only this is still on its way in {old.id}: {in_words(old.missing)}",
                ReasonCode.MORE_THAN_SENT,
                Facts(transfer=old.id, lines=old.missing),
            )
        if not old.lines:
            wait = f"receive it once store {source} has said what it sent"
            self._shelf.refuse_the_unusual(total(received, damaged), remedy=wait)
        new = replace(
            old,
            received=total(old.received, received),
            damaged=total(old.damaged, damaged),
            closed=action.close,
        )
        return self._record(Shipped(new, received, damaged), source, stamp)

    def call_back(
        self, action: commands.CallBack, stamp: Stamp, shown: commands.Shown
    ) -> commands.TransferList:
        """Only asks. The goods are this store's again once the receiver has said what it lacks."""
        old = self._reader.transfer(action.id)
        if old is None or old.source != self._store:
            raise Refused(
                f"{action.id} is not a transfer from this store: check the id on the slip",
                ReasonCode.UNKNOWN_TRANSFER,
                Facts(transfer=action.id),
            )
        _refuse_if_over(old)
        check_shown(shown and self._as_in(old, shown), old.missing)
        return self._record(Shipped(replace(old, called_back=True)), old.target, stamp)

    def _as_in(self, transfer: Transfer, lines: dict[str, int]) -> dict[str, int]:
        """The sender may have had units of a variant's own, or a product of that very id."""
        products = self._ledger.products

        def key_of(name: str) -> str:
            listed = filter(transfer.lines.__contains__, (name, products.key_of(name)))
            return next(listed, None) or products.shelf_named(name)

        return regrouped(lines, key_of)

    def _record(self, shipped: Shipped, other: int, stamp: Stamp) -> commands.TransferList:
        self._ledger.write(stamp, shipped)
        self._notes.tell(other, Shipment(shipped.transfer), stamp)
        return commands.TransferList([shipped.transfer])


def _refuse_if_over(it: Transfer) -> None:
    facts = Facts(transfer=it.id)
    if it.cancelled:
        text = f"transfer {it.id} was called back, and store {it.source} has those goods again"
        raise Refused(text, ReasonCode.CALLED_BACK, facts)
    if it.closed or (it.lines and not it.missing):
        text = f"transfer {it.id} has been received already"
        raise Refused(text, ReasonCode.ALREADY_RECEIVED, facts)
