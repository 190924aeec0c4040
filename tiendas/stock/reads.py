"""Answers to questions about the books. Each is a page, small enough not to hold up a sale."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import islice
from operator import attrgetter

from tiendas.catalogue.reader import CatalogueReader
from tiendas.model.records import Kept, Shipped, feed_of, transfer_subject
from tiendas.model.values import Reservation, Status, Transfer
from tiendas.protocol import commands
from tiendas.protocol.commands import StockRow
from tiendas.protocol.messages import Feed, ReadFeed
from tiendas.protocol.products import CatalogueQuestion, ReadRenames
from tiendas.protocol.sales import FindSale, ReadRecentSales, ReadSales
from tiendas.protocol.status import Doubts, ReadStatus, StoreStatus
from tiendas.stock.ledger import Ledger
from tiendas.stock.locks import Locks
from tiendas.stock.reservations import Reservations, meant_by
from tiendas.stock.sales import SalesReader

PAGE_PRODUCTS = 2_000
PAGE_RESERVATIONS = 500


class Reader:
    free_for_web: Callable[[list[str]], list[int]]  # set by the stockroom, from its channels

    def __init__(self, store: int, ledger: Ledger, locks: Locks, open_: Reservations) -> None:
        self._store = store
        self._ledger = ledger
        self._books = ledger.books
        self._locks = locks
        self._reservations = open_
        self.sales = SalesReader(ledger)
        self._stocked: list[str] = []  # products are only ever added, so pages are stable
        self.catalogue = CatalogueReader(ledger.products, self.stocked)
        self._read_through: dict[str, int] = {}

    def read(self, question: commands.Read) -> commands.Outcome:
        match question:
            case ReadStatus():
                return self._status()
            case commands.ReadStock():
                return self.stock(question)
            case commands.ReadLedger():
                return self._ledger_page(question)
            case commands.ReadReservations():
                return self.reservation_page(question)
            case commands.ReadRef():
                receipt = self._ledger.receipt(question.ref)
                outcome = receipt.outcome if receipt else None
                adjusted = outcome if isinstance(outcome, commands.Adjusted) else None
                return commands.RefUse(receipt is not None, adjusted)
            case FindSale():
                return self.sales.find(question.name)
            case ReadRecentSales():
                return self.sales.recent(question.most)
            case ReadSales():
                return self.sales.sums(question)
            case ReadRenames():
                return self.catalogue.renames(question)
            case _ if isinstance(question, CatalogueQuestion):
                return self.catalogue.answer(question)
            case commands.ReadTransfers(id=None):
                return commands.TransferList(list(self._books.transfers.values()))
        transfer = self.transfer(question.id or "")
        return commands.TransferList([transfer] if transfer else [])

    def stocked(self) -> list[str]:
        if len(self._stocked) < len(self._books.on_hand):
            self._stocked += islice(self._books.on_hand, len(self._stocked), None)
        return self._stocked

    def stock(self, question: commands.ReadStock) -> commands.StockPage:
        books, products, after = self._books, self._ledger.products, None
        if question.products is None:
            end = question.start + PAGE_PRODUCTS
            shelves = keys = self.stocked()[question.start : end]
            asked, after = [""] * len(keys), end if end < len(books.on_hand) else None
        else:
            draws = {name: products.draw(name) for name in question.products}
            draws = {
                name: it for name, it in draws.items() if not it.shelf or it.shelf in books.on_hand
            }
            keys = [it.product for it in draws.values()]
            shelves = [it.shelf or it.product for it in draws.values()]
            asked = ["" if name == it.product else name for name, it in draws.items()]
        in_transit = self._in_transit(set(shelves))
        locked = {key: self._locks.locked(key) for key in shelves}
        figures = books.on_hand, books.reserved, locked, books.safety, books.damaged
        columns = [[table.get(key, 0) for key in shelves] for table in (*figures, in_transit)]
        listings = list(map(products.listing, keys))
        labels, names = [it.product for it in listings], [it.name for it in listings]
        details = [it if products.has_details(it.key) else None for it in listings]
        online = map(books.is_uncounted, shelves), self.free_for_web(keys)
        rows = list(map(StockRow, keys, labels, names, *columns, *online, details, asked))
        return commands.StockPage(rows, books.position, after)

    def feed(self, channel: str, question: ReadFeed) -> Feed:
        archive, after = self._ledger.archive, question.after
        self._read_through[channel] = after
        if not question.everything:
            entries = list(map(self._books.timeline.corrected, archive.feed(channel, after)))
            return Feed(entries, entries[-1].position if entries else after, bool(entries))
        entries, through = archive.page(after, channel)
        entries = [
            self._books.timeline.corrected(entry)
            for entry in entries
            if feed_of(entry.record) == channel
            or (isinstance(entry.record, Kept) and entry.record.channel == channel)
        ]
        return Feed(entries, through, through > after)

    def transfer(self, transfer: str) -> Transfer | None:
        if transfer in self._books.transfers:
            return self._books.transfers[transfer]
        past = [entry.record for entry in self._ledger.about(transfer_subject(transfer))]
        return past[-1].transfer if past and isinstance(past[-1], Shipped) else None

    def to_put_back(self, name: str | None) -> list[Reservation]:
        listed = self._books.to_put_back.values()
        return list(listed) if name is None else meant_by(name, listed)

    def _in_transit(self, products: set[str]) -> dict[str, int]:
        """A transfer may hold a whole store's stock, so only the products asked for are read."""
        units = dict.fromkeys(products, 0)
        for it in self._books.transfers.values():
            if it.source == self._store:
                for key in it.lines.keys() & products:
                    arrived = it.received.get(key, 0) + it.damaged.get(key, 0)
                    units[key] += max(0, it.lines[key] - arrived)
        return units

    def _status(self) -> StoreStatus:
        books = self._books
        unread = [
            channel
            for channel, binding in books.bindings.items()
            if binding.last_news > self._read_through.get(channel, 0)
        ]
        return StoreStatus(
            at=self._ledger.now.utc,
            position=books.position,
            products=len(books.on_hand),
            reservations=len(books.open),
            locked_orders=len(self._locks),
            awaiting=sorted(books.awaiting),
            unread=unread,
            undelivered_notes=len(books.notes),
            memos=dict(books.memos),
            doubts=self._doubts(),
        )

    def _doubts(self) -> Doubts:
        books = self._books
        if not books.ever_frozen:
            return Doubts()
        lost = {(it.target, *it.lines.items()): it.id for it in books.relearnt.values()}
        again = [books.transfers.get(name) for name in sorted(books.sent_in_doubt)]
        doubled = {
            it.id: lost.get((it.target, *it.lines.items()), it.id)
            for it in again
            if it and it.source == self._store and not it.called_back
        }
        return Doubts(
            uncounted=sum(map(books.is_uncounted, books.on_hand)) if books.awaits_counts else None,
            unknown=sum(each.status is Status.UNKNOWN for each in books.open.values()),
            doubled={new: old for new, old in doubled.items() if new != old},
        )

    def _ledger_page(self, question: commands.ReadLedger) -> commands.LedgerPage:
        ledger, after = self._ledger, question.after
        if question.since_s is not None:
            after = max(after, ledger.position_before(ledger.now.utc - question.since_s))
        entries, through = ledger.archive.page(after, question.mentioning)
        entries = list(map(self._books.timeline.corrected, entries))
        return commands.LedgerPage(entries, through, through < self._books.position)

    def reservation_page(self, question: commands.ReadReservations) -> commands.ReservationPage:
        if question.which == "to_put_back":
            listed = self.to_put_back(question.order)
        elif question.order:
            listed = self._reservations.named(question.order)
        else:
            listed = list(self._books.open.values())
        # Pages end at ledger positions: an index would shift when an earlier order is collected.
        joined_at = attrgetter("position" if question.which == "to_put_back" else "kept_at")
        first = bisect_left(listed, question.start, key=joined_at)
        end = first + PAGE_RESERVATIONS
        if end < len(listed):
            end = bisect_right(listed, joined_at(listed[end - 1]), key=joined_at)
        page = listed[first:end]
        if question.which == "to_pick":
            page = [each for each in page if each.is_to_pick]
        return commands.ReservationPage(page, joined_at(listed[end]) if end < len(listed) else None)
