"""A store's stock with its copies: checked before it opens, and copied before it answers."""

from collections.abc import Callable
from typing import NamedTuple

import apsw
from msgspec.structs import replace

from tiendas.copies.holders import Holders, holders_in_order
from tiendas.copies.places import Place, lacks_a_boot, lacks_answers, next_era
from tiendas.copies.waiting_room import Outgoing, WaitingRoom
from tiendas.model.packing import Damaged
from tiendas.model.records import Note
from tiendas.model.values import Now
from tiendas.protocol.commands import Answer, Command, Outcome
from tiendas.protocol.copies import CopyPart, Known, Point, ReadCopy, ReadKnown, Sighting
from tiendas.protocol.following import Cursor, LedgerOf, News, Parted
from tiendas.protocol.messages import NoteTaken
from tiendas.protocol.peers import Address, Peer
from tiendas.stock.followers import Portion, Source
from tiendas.stock.ledger import Writes
from tiendas.stock.stockroom import Request, Step, Stockroom
from tiendas.store.copy_pages import PARTED, CopySummary, Pages
from tiendas.store.database import Database
from tiendas.store.durable_stock import DurableStock
from tiendas.store.held_copies import CopyFiles, HeldCopies, Warn
from tiendas.store.start_check import StartCheck

GATHER_S = 0.1  # web orders wait for no copy, so they go in few pages
GATHERED_BYTES = 2**15  # of ledger, which is worth a page at once
CUT_LOOK_S = 0.2
MAX_PUT_OFF = 200  # requests that come before the store has opened; the rest are asked again


class Surroundings(NamedTuple):
    files: CopyFiles
    is_cut: Callable[[], bool]
    warn: Warn


class CopiedStock(Source[LedgerOf]):
    """Call `set_ring`, then `check` until it is over, then `start`, and from then on `step`."""

    def __init__(
        self, database: Database, store: int, boot: int, around: Surroundings, now: Now
    ) -> None:
        self.database = database
        self.put_off: list[Request] = []
        self._store, self.boot, self._around = store, boot, around
        self._held = HeldCopies(database, around.files, boot, around.warn)
        self._order: list[int] = []
        self._side_doors: dict[int, Address] = {}
        self._was_cut = self._is_damaged = False
        self._receipts_seen = -1, 0
        self._bytes_paged = 0
        with database.explained():
            self._pages = Pages(database)
            self._pages.finish()
            self.checking = StartCheck(store, self._pages, boot)
        self._holders = Holders(self._pages, now.steady)
        self._waiting_room = WaitingRoom(self._holders)
        self.durable_stock = DurableStock(database, store, now)

    @property
    def room(self) -> Stockroom:
        return self.durable_stock.stockroom

    @property
    def is_heard(self) -> bool:
        """Whether any other store has answered this process."""
        return self._holders.is_heard

    def has_met(self, store: int) -> bool:
        with self.database.explained():
            return self._held.known(store).seen is not None

    def set_ring(self, side_doors: dict[int, Address]) -> None:
        """Of the active stores, in ring order."""
        self._side_doors = side_doors
        self._order = holders_in_order(self._store, side_doors) if self._store in side_doors else []
        self._holders.set_others(self._order)

    def check(self, requests: list[Request], now: Now) -> Step:
        """Other stores may be starting too, so their questions are answered meanwhile."""
        sends: Outgoing = []
        with self.database.explained():
            for sender, message in requests:
                if isinstance(message, Sighting):
                    sends.append((sender, self._held.answer(sender, message)))
                if isinstance(message, Known | News):
                    self.checking.take(sender, message, now.steady)
                elif len(self.put_off) < MAX_PUT_OFF:
                    self.put_off.append((sender, message))
            sends += self.checking.due(self._order, self.room.books, now.steady)
        if self.checking.is_over and self.checking.caught_up_from is not None:
            self.durable_stock = DurableStock(self.database, self._store, now)
        return Step(Writes([], {}), sends, [], [], self.checking.deadline)

    def start(self, now: Now, furnish: Callable[[Stockroom], None]) -> Step:
        room, (host, port) = self.room, self._side_doors[self._store]
        room.followers.sources[LedgerOf] = self
        room.copied_channels = self._held.channels
        with self.database.explained():
            has_forgotten = self.durable_stock.has_forgotten()
            comeback = self.checking.verdict(room.books, has_forgotten=has_forgotten)
            step = self.durable_stock.start(self.boot, now, furnish, comeback, f"{host}:{port}")
            self._holders.begin(self._point(), self.checking.answers, now.steady)
            return self._let_out(step, [], now.steady)

    def step(self, requests: list[Request], now: Now) -> Step:
        if self._around.is_cut():
            self._holders.stop_waiting()
        elif self._was_cut:
            self._holders.reconnect(now.steady)
        self._was_cut = self._around.is_cut()
        sends: Outgoing = []
        answers: list[tuple[Peer, Answer]] = []
        rest: list[Request] = []
        with self.database.explained():
            for sender, message in requests:
                match message:
                    case Sighting():
                        sends.append(
                            (sender, self._held.take_sighting(sender, message, now.steady))
                        )
                        self._holders.take_sighting(sender, message, now.steady)
                    case Known():
                        self._take_known(sender, message, now)
                    case News():
                        self._held.take_news(sender, message, now.steady)
                    case Command(action=ReadKnown() | ReadCopy() as question):
                        answers.append((sender, Answer(message.number, self._read(question))))
                    case _:
                        rest.append((sender, message))
            step = self.durable_stock.step(rest, now)
            step = self._let_out(step, rest, now.steady)
        step.sends.extend(sends)
        return step._replace(released=[*step.released, *answers]) if answers else step

    def close(self) -> None:
        self._held.close()
        self.durable_stock.close()

    def page(self, topic: LedgerOf, cursor: Cursor) -> Portion | None:
        if cursor == PARTED:
            return None
        if topic.store != self._store:
            return self._held.page(topic.store, cursor)
        place, books = Place.of(cursor), self.room.books
        self._bytes_paged = self.database.bytes_added
        if place == self._pages.head() or self._is_damaged:
            return None
        try:
            if not self._pages.contains(place):
                return Portion(Parted(books.doubted_era), PARTED)
            return self._pages.read(place, CopySummary(self._pages.end(books.era), books.bindings))
        except (
            Damaged,
            apsw.CorruptError,
            UnicodeDecodeError,
        ) as error:  # selling may never read it
            self._is_damaged = True
            self._around.warn(f"the ledger cannot be copied, as it is damaged ({error})")
            return None

    def gather_s(self, topic: LedgerOf, cursor: Cursor) -> float:
        is_awaited = Place.of(cursor).receipts < self._receipts()
        is_full = self.database.bytes_added - self._bytes_paged >= GATHERED_BYTES
        return 0.0 if is_awaited or is_full else GATHER_S

    def reached(self, follower: Peer, topic: LedgerOf, cursor: Cursor, now: float) -> None:
        if topic.store == self._store:
            self._holders.take_place(follower, Place.of(cursor), now)

    def _receipts(self) -> int:
        """Web orders have no refs, so their commits cost no look at the file."""
        if self._receipts_seen[0] != self.database.refs_added:
            self._receipts_seen = self.database.refs_added, self._pages.head().receipts
        return self._receipts_seen[1]

    def _point(self) -> Point:
        return Point(self.room.books.era, self.room.books.mark)

    def _take_known(self, sender: Peer, known: Known, now: Now) -> None:
        """The check of a store that could not ask this one before it opened."""
        books = self.room.books
        if known.boot != self.boot:
            return
        if lacks_answers(books, self._pages, known) or lacks_a_boot(books, known):
            self._around.warn(f"store {sender} has seen a part of this ledger that is lost here")
            self.room.come_back(next_era(books, known), now, complete=False)
            self._holders.move_point(self._point())
        self._holders.take_known(sender, known)

    def _read(self, question: ReadKnown | ReadCopy) -> Outcome:
        if isinstance(question, ReadKnown):
            host, port = self._side_doors.get(question.store, ("", 0))
            side_door = f"{host}:{port}" if host else ""
            return replace(self._held.known(question.store), boot=self.boot, side_door=side_door)
        part = self._held.page(question.store, question.after)
        return CopyPart(part.page, part.cursor) if part else CopyPart(None, question.after)

    def _let_out(self, step: Step, requests: list[Request], now: float) -> Step:
        """Keeps back whatever tells of a write, and adds what the copies have to say."""
        sends: Outgoing = []
        waiting: Outgoing = []
        released: list[tuple[Peer, Answer]] = []
        for each in step.sends:
            (waiting if isinstance(each[1], Note | NoteTaken) else sends).append(each)
        refs = [each.stamp.ref for _, each in requests if isinstance(each, Command)]
        for ref, (operator, answer) in zip(refs, step.answers, strict=True):
            is_write = answer.replayed or ref in step.writes.receipts
            (waiting if is_write else released).append((operator, answer))
        if waiting:
            self._waiting_room.admit(waiting, self._receipts(), self._point(), now)
        for peer, message in self._waiting_room.release(now):
            if isinstance(message, Answer):
                released.append((peer, message))
            else:
                sends.append((peer, message))
        sends += self._held.due(now)
        if self._was_cut:
            look_at = now + CUT_LOOK_S
        else:
            sends += self._holders.due(now)
            look_at = min(self._holders.deadline, self._waiting_room.deadline)
        deadline = min(step.deadline, look_at, self._held.deadline)
        state = self._holders.state(now)
        return Step(step.writes, sends, step.answers, step.onward, deadline, released, state)
