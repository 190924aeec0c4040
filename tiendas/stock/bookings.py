"""A long delivery or count, booked whole without holding up a sale.

Its parts are staged in the ledger, where they change nothing. One small entry then accepts them
all. From there the store books a part each step, and goes on after a crash.
"""

from math import inf

from msgspec.structs import replace

from tiendas.model.errors import ReasonCode, Refused
from tiendas.model.records import Accepted, PartBooked, Staged, Stamp, Why
from tiendas.protocol import commands
from tiendas.stock import counts
from tiendas.stock.books import Upload
from tiendas.stock.ledger import Ledger, Receipt
from tiendas.stock.shelf import Shelf

PAGES_A_STEP = 4  # of the ledger, read for what has moved since a count


def part_ref(upload: str, number: int) -> str:
    """The outcome of booking a part is kept under this ref, which no person can type."""
    return f"\0part {upload} {number}"


class Bookings:
    def __init__(self, ledger: Ledger, shelf: Shelf) -> None:
        self._ledger = ledger
        self._books = ledger.books
        self._shelf = shelf
        # For the count that is being booked: what has moved since it was staged, and up to where.
        self._moves: dict[str, int] = {}
        self._read_through: int | None = None

    @property
    def deadline(self) -> float:
        return self._ledger.now.steady if self._books.accepted else inf

    def stage(self, stage: commands.Stage, stamp: Stamp) -> None:
        part = stage.part
        if isinstance(part, commands.Receive):
            staged = Staged(stage.upload, self._shelf.delivery_sheet(part))
        else:
            sheet = self._shelf.count_sheet(part)
            if part.since:
                staged = Staged(stage.upload, sheet, part.since.position, part.since.moves)
            else:
                start = sheet.happened_at - max(sheet.earlier_s.values(), default=0)
                staged = Staged(stage.upload, sheet, self._ledger.position_before(start))
        self._ledger.write(stamp, staged)

    def accept(self, book: commands.Book, stamp: Stamp) -> commands.Booking:
        if len(self._books.staged.get(book.upload, ())) != book.parts:
            raise Refused(
                "the store restarted, or took in other long files, while this one was being sent. "
                "Nothing was booked: run it again",
                ReasonCode.UPLOAD_LOST,
            )
        self._ledger.write(stamp, Accepted(book.upload))
        return commands.Booking(book.upload, book.parts)

    def finish(self) -> None:
        while self._books.accepted:
            self.advance()

    def advance(self) -> None:
        if not self._books.accepted:
            return
        name, upload = next(iter(self._books.accepted.items()))
        position, staged = upload.parts[0]
        sheet = staged.sheet
        if self._shelf.name_some(sheet.described):
            return
        if at := sheet.happened_at:
            sheet = replace(sheet, happened_at=self._books.timeline.read(position, at))
        if sheet.why is not Why.COUNT:
            outcome = self._shelf.deliver(sheet, upload.stamp)
        elif self._catch_up(upload, sheet.happened_at):
            later = self._moves
            moves = {key: staged.moves.get(key, 0) + later.get(key, 0) for key in sheet.lines}
            outcome = self._shelf.recount(sheet, moves, upload.stamp)
        else:
            return
        self._ledger.keep_receipt(part_ref(name, upload.booked), Receipt(b"", outcome))
        self._ledger.write(upload.stamp, PartBooked(name))
        if name not in self._books.accepted:
            self._moves, self._read_through = {}, None
        elif self._read_through is not None:
            self._read_through = self._books.position

    def _catch_up(self, upload: Upload, counted_at: float) -> bool:
        if self._read_through is None:
            self._read_through = upload.parts[0][1].read_through
        earlier = {k: s for _, part in upload.parts for k, s in part.sheet.earlier_s.items()}
        moments = counts.Moments(self._books.on_hand, counted_at, earlier)
        for _ in range(PAGES_A_STEP):
            if self._read_through < self._books.position:
                entries = self._ledger.after(self._read_through)
                counts.follow(moments, entries, self._moves)
                self._read_through = entries[-1].position
        return self._read_through == self._books.position
