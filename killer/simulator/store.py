"""A store's own `Router` and `DurableStock`, driven as its server drives them."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

from killer.simulator.process import KEYRING, Process
from killer.simulator.wire import Wire
from killer.simulator.world import Script, World
from tiendas.model.records import Remembered, Stamp
from tiendas.protocol.commands import Action, Answer, Command, Outcome, Receive
from tiendas.protocol.peers import Address, Datagram, operator_peer
from tiendas.ring.router import Router
from tiendas.stock.ledger import Writes
from tiendas.stock.stockroom import Request, Step, Stockroom
from tiendas.store.database import Database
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
        self._ring = ring
        self._image: bytes | None = None  # the disk, while the store is down
        self._commands: list[Request] = []
        self._answers: dict[int, Answer] = {}
        self._last_command = 0
        self._guardian_at = inf

    @property
    def room(self) -> Stockroom:
        return self.durable_stock.stockroom

    def boot(self) -> None:
        random = self.world.random
        session = random.randbytes(SESSION_BYTES)
        self.router = Router(self.id, session, KEYRING, self._ring)
        self.durable_stock = DurableStock(_MortalDatabase(self, self._image), self.id, self.now)
        self.pause(self.is_paused)
        self.room.spread.set_others(store for store in self._ring if store != self.id)
        self._finish([], self.durable_stock.start(random.getrandbits(62), self.now, self._furnish))

    def step(self, datagrams: list[Datagram]) -> float:
        now = self.now
        for datagram, source in datagrams:
            self.router.receive(datagram, source, now.steady)
        self.on_mail()
        work = self.router.take_work() + self._commands
        self._commands = []
        if work or now.steady >= self._guardian_at:
            self._finish(work, self.durable_stock.step(work, now))
        outgoing = self.router.flush(now.steady)
        self.wire.send(self.address, () if self.router.is_cut else outgoing)
        return min(self.router.deadline, self._guardian_at)

    def forget(self) -> None:
        self._image = self.durable_stock.database.sql.serialize("main")
        self.durable_stock.database.close()
        self._commands = []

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

    def back_up(self) -> bytes:
        copy = _MortalDatabase(self, self.durable_stock.database.sql.serialize("main"))
        copy.set_fact("backup", True)
        return copy.sql.serialize("main")

    def replace_disk(self, backup: bytes | None) -> None:
        self.crash()
        self._image = backup
        self.disks += 1

    def submit(self, action: Action, ref: str) -> int:
        """Hands in a command at the side door, and returns its number."""
        self._last_command += 1
        if self.is_up:
            command = Command(self._last_command, action, Stamp("clerk", "", ref))
            self._commands.append((_CLERK, command))
            self.wake()
        return self._last_command

    def ask(self, action: Action, ref: str) -> Script[Outcome | None]:
        """Repeats a command until it is answered. None if the store loses its disk meanwhile."""
        disks = self.disks
        while disks == self.disks:
            number = self.submit(action, ref)
            for wait_s in (0.01, ASK_AGAIN_S):
                yield wait_s
                if answer := self._answers.pop(number, None):
                    return answer.outcome
        return None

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
        for _, message in (*step.sends, *step.answers):
            log(self.name, "says", message)
        self._answers.update({answer.number: answer for _, answer in step.answers})
