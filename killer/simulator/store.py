"""A store's own `Router` and `CopiedStock`, driven as its server drives them."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple

from killer.simulator.process import KEYRING, Crash, Process
from killer.simulator.wire import Wire
from killer.simulator.world import Script, World
from tiendas.model.records import Remembered, Stamp
from tiendas.protocol.commands import Action, Answer, Command, Outcome, Pickup, Receive
from tiendas.protocol.peers import Address, Datagram, operator_peer
from tiendas.ring.router import Router
from tiendas.stock.ledger import Writes
from tiendas.stock.stockroom import Request, Step, Stockroom
from tiendas.store.copied_stock import CopiedStock, Surroundings
from tiendas.store.database import COMPLETE, Database
from tiendas.store.durable_stock import DurableStock
from tiendas.transport.sealing import SESSION_BYTES

ASK_AGAIN_S = 0.3
_CLERK = operator_peer(bytes(SESSION_BYTES))

Observer = Callable[["SimulatedStore", list[Request], Step], None]


class _MortalDatabase(Database):
    def __init__(self, process: "SimulatedStore", image: bytes | None) -> None:
        super().__init__(None, process.id)
        self._process = process
        if image:
            self.sql.deserialize("main", image)

    def commit(self, writes: Writes, *arguments: Any, **options: Any) -> None:
        if writes.entries:
            self._process.crash_if_doomed("before_commit", 0.5)
        super().commit(writes, *arguments, **options)


class SimulatedCopies:
    """The `CopyFiles` of one disk."""

    def __init__(self, images: Mapping[int, bytes]) -> None:
        self._images = dict(images)
        self._open: dict[int, Database] = {}

    def has(self, store: int) -> bool:
        return store in self._images or store in self._open

    def open(self, store: int) -> Database:
        if store not in self._open:
            self._open[store] = Database(None, store)
            if store in self._images:
                self._open[store].sql.deserialize("main", self._images.pop(store))
        return self._open[store]

    def set_aside(self, store: int) -> str:
        del self._open[store]
        return "set aside"

    def images(self) -> dict[int, bytes]:
        return self._images | {store: it.sql.serialize("main") for store, it in self._open.items()}


class Disk(NamedTuple):
    database: bytes | None = None
    copies: Mapping[int, bytes] = {}


class SimulatedStore(Process):
    def __init__(
        self, world: World, wire: Wire, store: int, ring: Mapping[int, Address], opening: Receive
    ) -> None:
        super().__init__(world, wire, f"store {store}", ring[store])
        self.id = store
        self.opening = opening
        self.observers: list[Observer] = []  # told of each step once it is committed
        self.on_mail: Callable[[], None] = lambda: None  # for its jobs process
        self.disks = 0  # how many it has lost
        self.is_paused = False
        self.ring = ring
        self._disk = Disk()  # while the store is down
        self._copies = SimulatedCopies({})
        self._can_ask = False  # whether its next start waits for the other stores
        self.before_opening: Callable[[], None] = lambda: None
        self.is_deaf_to_shops = False
        self._is_gone = False
        self.is_open = False  # it is up, and past the check at its start
        self.listeners: list[Callable[[Answer], None]] = []  # told of each answer as it leaves
        self._commands: list[Request] = []
        self._answers: dict[int, Answer] = {}
        self._last_command = 0
        self._guardian_at = inf

    @property
    def room(self) -> Stockroom:
        return self.stock.room

    @property
    def durable_stock(self) -> DurableStock:
        return self.stock.durable_stock

    def boot(self) -> None:
        random = self.world.random
        session = random.randbytes(SESSION_BYTES)
        self.router = Router(self.id, session, KEYRING, self.ring)
        around = Surroundings(self._copies, lambda: self.router.is_cut, self._warn)
        database = _MortalDatabase(self, self._disk.database)
        self.stock = CopiedStock(database, self.id, random.getrandbits(62), around, self.now)
        self.stock.set_ring(dict(self.ring))
        self.stock.checking.absent.update(() if self._can_ask else self.ring)
        self._check([])

    def step(self, datagrams: list[Datagram]) -> float:
        now = self.now
        for datagram, source in datagrams:
            self.router.receive(datagram, source, now.steady)
        self.on_mail()
        work = self.router.take_work() + self._commands
        self._commands = []
        if not self.is_open:
            self._check(work)
        elif work or now.steady >= self._guardian_at:
            self._finish(work, self.stock.step(work, now))
        outgoing = self.router.flush(now.steady)
        self.wire.send(self.address, () if self.router.is_cut else outgoing)
        return min(self.router.deadline, self._guardian_at)

    def forget(self) -> None:
        self._disk = self._image_disk()
        self.stock.close()
        self._copies = SimulatedCopies(self._disk.copies)
        self._commands, self.is_open = [], False

    def start(self) -> None:
        if not self._is_gone:
            try:
                super().start()
            except Crash:
                self.wire.listeners[self.address] = self._receive
                self.crash()

    def switch_off(self) -> None:
        self._is_gone = True
        self.crash()

    def set_ring(self, ring: Mapping[int, Address]) -> None:
        self.ring = ring
        if self.is_up:
            self.router.configure(KEYRING, ring)
            self.stock.set_ring(dict(ring))
            self.room.set_others(store for store in ring if store != self.id)
            self._guardian_at = -inf
            self.wake()

    def copy_of(self, store: int) -> Database | None:
        return self._copies.open(store) if self._copies.has(store) else None

    def snapshot(self) -> Disk:
        return self._image_disk() if self.is_up else self._disk

    def heal(self) -> None:
        super().heal()
        self.reconnect()

    def reconnect(self) -> None:
        if self.is_up and self.router.is_cut:
            self.world.log(self.name, "is reconnected")
            self.router.reconnect()
            self.wake()

    def pause(self, paused: bool) -> None:
        self.is_paused = self.room.channels.paused = paused

    def back_up(self, *, complete: bool = False) -> bytes:
        copy = _MortalDatabase(self, self.durable_stock.database.sql.serialize("main"))
        copy.set_fact("backup", COMPLETE if complete else True)
        return copy.sql.serialize("main")

    def replace_disk(self, backup: bytes | None) -> None:
        """It then starts before it can ask the others, so it does not catch up with its copy."""
        self.mount(Disk(backup), can_ask=False)

    def mount(self, disk: Disk, *, can_ask: bool = True) -> None:
        self.crash()
        self._disk, self._can_ask = disk, can_ask
        self._copies = SimulatedCopies(disk.copies)
        self.disks += 1

    def submit(self, action: Action, ref: str) -> int:
        """Hands in a command at the side door, and returns its number."""
        self._last_command += 1
        # A stated limit: until the replay, an order that was just cancelled can be handed over.
        if self.is_open and not (isinstance(action, Pickup) and self.room.books.awaiting):
            command = Command(self._last_command, action, Stamp("clerk", "", ref))
            self._commands.append((_CLERK, command))
            self.wake()
        return self._last_command

    def ask(self, action: Action, ref: str) -> Script[Outcome | None]:
        """Repeats a command until it is answered. None if the store loses its disk meanwhile."""
        disks = self.disks
        while disks == self.disks:
            number = self.submit(action, ref)
            for wait_s in (0.01, 0.02, ASK_AGAIN_S):
                yield wait_s
                if answer := self._answers.pop(number, None):
                    return answer.outcome
        return None

    def _receive(self, datagram: bytes, source: Address) -> None:
        if not self.is_deaf_to_shops or source in self.ring.values():
            super()._receive(datagram, source)

    def _image_disk(self) -> Disk:
        return Disk(self.stock.database.sql.serialize("main"), self._copies.images())

    def _warn(self, text: str) -> None:
        self.world.log(self.name, "warns:", text)

    def _check(self, requests: list[Request]) -> None:
        stock = self.stock
        step = stock.check(requests, self.now)
        self.router.dispatch(step)
        self._guardian_at = step.deadline
        if stock.checking.is_over:
            self.before_opening()
            self.pause(self.is_paused)
            self.set_ring(self.ring)
            started = stock.start(self.now, self._furnish)
            self.is_open = self._can_ask = True
            self._finish([], started)
            self._finish(stock.put_off, stock.step(stock.put_off, self.now))

    def _furnish(self, room: Stockroom) -> None:
        room.add_opening_stock(self.opening, "", Remembered("opening stock", ""))

    def _finish(self, requests: list[Request], step: Step) -> None:
        log = self.world.log
        for _, message in requests:
            log(self.name, "gets", message)
        for entry in step.writes.entries:
            log(self.name, "commits", entry.record)
        for observer in self.observers:
            observer(self, requests, step)
        if step.writes.entries:
            self.crash_if_doomed("after_commit")
        self._guardian_at = step.deadline
        self.router.dispatch(step)
        for _, message in (*step.sends, *step.released):
            log(self.name, "says", message)
        for _, answer in step.released:
            self._answers[answer.number] = answer
            for listener in self.listeners:
                listener(answer)
