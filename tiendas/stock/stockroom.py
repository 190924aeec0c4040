"""The Guardian's rules as one object: requests and `now` go in, and a `Step` comes out."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from tiendas.cards.spread import Spread
from tiendas.catalogue.edits import Editor
from tiendas.catalogue.products import Trait
from tiendas.model.cards import CardKind
from tiendas.model.errors import Facts, ReasonCode, Refused
from tiendas.model.products import ProductEdit
from tiendas.model.records import CameBack, Note, Remembered, Stamp, Started
from tiendas.model.values import Now
from tiendas.protocol import commands
from tiendas.protocol.cards import BetweenIndexes, EditCards, GiveCards, ReadCards
from tiendas.protocol.commands import Answer, Command, Failure, Outcome
from tiendas.protocol.copies import CopyState
from tiendas.protocol.following import EventsOf, Follow
from tiendas.protocol.levels import WebLevels
from tiendas.protocol.messages import NoteTaken, OrderBatch, Query, Release, Reply
from tiendas.protocol.peers import Peer
from tiendas.protocol.products import EditProduct, LoadProducts
from tiendas.protocol.recall import Recall, Recollection
from tiendas.protocol.status import StoreStatus
from tiendas.stock import offers
from tiendas.stock.bookings import Bookings
from tiendas.stock.books import Binding, Books
from tiendas.stock.channels import Channels
from tiendas.stock.counter import Counter
from tiendas.stock.event_alerts import EventAlerts
from tiendas.stock.followers import Followers
from tiendas.stock.ledger import THE_STORE, Archive, Ledger, Receipt, Writes
from tiendas.stock.locks import Locks
from tiendas.stock.losses import Losses
from tiendas.stock.notes import Notes
from tiendas.stock.reads import Reader
from tiendas.stock.recall import Recalls
from tiendas.stock.refs import digest_of
from tiendas.stock.reservations import Reservations
from tiendas.stock.shelf import Shelf
from tiendas.stock.transfers import Transfers
from tiendas.stock.web_levels import LevelSource

Request = tuple[Peer, object]

MAX_SLEEP_S = 1.0  # with reservations open, since the machine may be suspended meanwhile


class Step(NamedTuple):
    """Commit `writes` first. Only then may anything else here leave the store."""

    writes: Writes
    sends: list[tuple[Peer, object]]  # on the network
    answers: list[tuple[Peer, Answer]]  # through the side door
    onward: list[OrderBatch]  # what this store could not fill
    deadline: float
    # Set where there are copies. An answer leaves when it is released, perhaps by a later step.
    released: Sequence[tuple[Peer, Answer]] = ()
    copy: CopyState | None = None


class Stockroom:
    def __init__(self, store: int, books: Books, archive: Archive, now: Now) -> None:
        self.store = store
        self.books = books
        self._ledger = ledger = Ledger(books, archive, now)
        self.cards = ledger.cards
        self.products = ledger.products
        self._editor = Editor(ledger.products)
        self.spread = Spread(self.cards, now.steady)
        self.followers = Followers()
        # How far another store's channels had got, if this one holds a copy of its ledger.
        self.copied_channels: Callable[[int], dict[str, Binding] | None] = lambda _: None
        self._opened_on = books.mark
        self.locks = Locks(ledger)
        self._reservations = Reservations(ledger)
        self.reader = Reader(store, ledger, self.locks, self._reservations)
        self._losses = losses = Losses(ledger, self.locks, self._reservations)
        self.channels = Channels(
            ledger, self.locks, self._reservations, self.reader, losses, self._copied_bindings
        )
        self.reader.free_for_web = self.channels.free_for_web
        self._others: list[int] = []
        self._is_starting = True
        self._shelf = Shelf(ledger, self.locks, self._reservations)
        self._bookings = Bookings(ledger, self._shelf)
        self._notes = Notes(store, ledger, self.reader, losses)
        self._recalls = Recalls(store, ledger, losses, self._notes)
        self._counter = Counter(ledger, self._reservations, self._shelf, self.reader, self._notes)
        self._transfers = Transfers(store, ledger, self._shelf, self.reader, self._notes)
        self.followers.sources[EventsOf] = EventAlerts(books)
        self.followers.sources[WebLevels] = LevelSource(ledger, self.channels, self.reader)

    def start(self, boot: int, side_door: str = "") -> None:
        """`boot` must be random. The next step's writes must be committed before any offer."""
        self._ledger.write(THE_STORE, Started(boot, self._ledger.clock, side_door))
        self._reservations.sort_expiries()
        self._bookings.finish()
        self._notes.ask_after_transfers()

    def adopt_clock(self) -> None:
        """For books that are only read: their times are then given by this machine's clock."""
        ledger = self._ledger
        self.books.timeline.restart(ledger.clock, self.books.position + 1, ledger.now.utc)

    def come_back(self, era: int, now: Now, *, complete: bool) -> None:
        """Records that the ledger, as this boot found it, may lack its end or another branch."""
        self._keep_time(now)
        through = self._opened_on
        through_at = self._ledger.archive.time_of(through.position) or 0.0
        self._ledger.write(THE_STORE, CameBack(complete, era, through, through_at))
        self._losses.record(complete=complete, forked=not self._is_starting)

    def _keep_time(self, now: Now) -> None:
        if self._ledger.keep_time(now):
            self._reservations.sort_expiries()

    def set_others(self, stores: Iterable[int]) -> None:
        self._others = sorted(stores)
        self.spread.set_others(self._others)
        self._recalls.set_others(self._others)

    def add_opening_stock(
        self,
        stock: commands.Receive,
        source: str,
        memo: Remembered,
        details: Iterable[ProductEdit] = (),
    ) -> list[str]:
        """Returns what it left out of the details."""
        stamp = Stamp("store", source)
        self._shelf.open_with(stock, stamp)
        self._ledger.write(stamp, memo)
        return self._editor.load(details, None).notes

    def step(self, requests: Iterable[Request], now: Now) -> Step:
        self._keep_time(now)
        now = self._ledger.now
        self._is_starting = False
        self.locks.lapse(now.steady)
        self._reservations.expire_due()
        sends: list[tuple[Peer, object]] = []
        answers: list[tuple[Peer, Answer]] = []
        onward: list[OrderBatch] = []
        idle, customers, orders = True, False, False
        for sender, message in requests:
            idle = False
            match message:
                case OrderBatch():
                    orders = True
                    onward += map(self._with_network, self._consider(message, sends))
                case Query():
                    response = self.channels.answer(message)
                    mark = self.books.mark
                    reply = Reply(
                        message.number,
                        message.generation,
                        mark,
                        now.utc,
                        response,
                        network=self.network_digest,
                    )
                    sends.append((sender, reply))
                case Follow():
                    self.followers.take(sender, message, now.steady)
                case Release():
                    self.locks.release(message.token, message.places)
                case Command():
                    customers |= isinstance(message.action, commands.CounterAction)
                    answer = self._obey(message)
                    if self.products.traits[Trait.ID]:
                        answer = replace(answer, has_renames=True)
                    answers.append((sender, answer))
                case Note() if self._notes.take(message):
                    sends.append((sender, NoteTaken(message.key)))
                case Recall():
                    sends.append((sender, self._recalls.answer(sender, message)))
                case Recollection():
                    self._recalls.take(sender, message)
                case NoteTaken():
                    self._notes.delivered(message.key, sender)
                case _ if isinstance(message, BetweenIndexes):
                    self.spread.take(sender, message, now.steady)
            self._reservations.flag_shortages()
        if not customers:
            self._bookings.advance()
        self.reader.catalogue.upkeep.tick(
            now.steady, busy=customers or orders or self._bookings.deadline < inf
        )
        if idle:
            self.reader.sales.index_orders()
        self._reservations.flag_shortages()
        self._losses.after_count()
        sends += [(note.to, note) for note in self._notes.due()]
        sends += self._recalls.due()
        sends += self.spread.due(now.steady)
        return Step(self._ledger.take_writes(), sends, answers, onward, self._deadline(now))

    def _deadline(self, now: Now) -> float:
        deadline = min(
            self.locks.deadline,
            self._notes.deadline,
            self._recalls.deadline,
            self.spread.deadline,
            self._bookings.deadline,
            self.reader.sales.deadline,
            self.reader.catalogue.upkeep.deadline,
        )
        if self.books.open:
            expiry_in_s = min(self._reservations.deadline_utc - now.utc, MAX_SLEEP_S)
            deadline = min(deadline, now.steady + expiry_in_s)
        return deadline

    @property
    def network_digest(self) -> int:
        return self.cards.digests.get(CardKind.NETWORK, 0)

    def _with_network(self, order: OrderBatch) -> OrderBatch:
        """So that the ecommerce finds out if this store knows of one that the route lacks."""
        if not self.network_digest or self.network_digest in order.networks:
            return order
        return replace(order, networks=order.networks | {self.network_digest: self.store})

    def _consider(self, order: OrderBatch, sends: list[tuple[Peer, object]]) -> list[OrderBatch]:
        assert order.origin
        if self.channels.closed or not self.channels.admits(order.channel, order.journal):
            return [replace(order, route=order.route[1:], skipped=(*order.skipped, self.store))]
        sure: OrderBatch | None = order
        onward: list[OrderBatch] = []
        if self.books.awaits_counts:
            sure, onward = offers.set_apart(
                order, self.store, self.products, self.books.is_uncounted
            )
        if sure is None:
            return onward
        made, rest = offers.consider(
            sure, self.store, self.locks, self.products, self._ledger.now.steady
        )
        sends += [(order.origin.peer, offer) for offer in made]
        return onward + rest

    def _copied_bindings(self) -> Iterable[dict[str, Binding]]:
        return filter(None, map(self.copied_channels, self._others))

    def _obey(self, command: Command) -> Answer:
        action, ref = command.action, command.stamp.ref
        if isinstance(action, commands.Read):
            outcome = self.reader.read(action)
            if isinstance(outcome, StoreStatus):
                outcome = replace(outcome, full=self.channels.full)
            return Answer(command.number, outcome)
        if isinstance(action, ReadCards):
            return Answer(command.number, self.cards.page(action))
        if isinstance(action, GiveCards):
            self.spread.take(self.store, action, self._ledger.now.steady)
            return Answer(command.number, commands.Done())
        if not ref:
            return Answer(command.number, Failure("a write needs a ref", ReasonCode.NEEDS_REF))
        digest = digest_of(action)
        if receipt := self._ledger.receipt(ref):
            if receipt.digest == digest:
                return Answer(command.number, receipt.outcome, replayed=True)
            return Answer(
                command.number,
                Failure(
                    f"the ref {ref} was used for something else",
                    ReasonCode.REF_REUSED,
                    Facts(ref=ref),
                ),
            )
        try:
            outcome = self._write(action, command.stamp, command.shown)
        except Refused as refusal:
            return Answer(command.number, Failure.of(refusal))
        if not (isinstance(action, commands.Count | commands.Receive) and action.dry_run):
            self._ledger.keep_receipt(ref, Receipt(digest, outcome))
        return Answer(command.number, outcome)

    def _write(self, action: commands.Action, stamp: Stamp, shown: commands.Shown) -> Outcome:
        if isinstance(action, commands.CounterAction):
            return self._counter.do(action, stamp, shown)
        match action:
            case commands.Receive():
                return self._shelf.receive(action, stamp)
            case commands.Count():
                return self._shelf.count(action, stamp)
            case commands.WriteOff():
                return self._shelf.write_off(action, stamp)
            case commands.Stage():
                self._bookings.stage(action, stamp)
            case commands.Book():
                return self._bookings.accept(action, stamp)
            case commands.CallBack():
                return self._transfers.call_back(action, stamp, shown)
            case commands.SendTransfer():
                return self._transfers.send(action, stamp)
            case commands.ReceiveTransfer():
                return self._transfers.receive(action, stamp, shown)
            case commands.Vouch():
                return self._losses.vouch(action, stamp)
            case commands.Describe():
                described = self._shelf.resolved(action)
                self._shelf.describe(described, stamp)
                self._editor.take_names(described.names, self._ledger.now.utc)  # even an old one
            case EditProduct():
                return self._editor.edit(action.edit, self._ledger.now.utc)
            case LoadProducts():
                return self._editor.load(action.edits, self._ledger.now.utc)
            case commands.Deliver():
                if not self._notes.take(action.note):
                    raise Refused(
                        f"that note is for store {action.note.to}", ReasonCode.MISDIRECTED
                    )
            case EditCards():
                self.cards.edit(action.kind, action.bodies, self._ledger.now.utc)
            case Remembered():
                self._ledger.write(stamp, action)
            case _:
                raise Refused("only a running store's server can do that", ReasonCode.MISDIRECTED)
        return commands.Done()
