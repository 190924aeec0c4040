"""A simulated process: it has a socket and a clock, takes turns, and can stall or crash."""

from abc import ABC, abstractmethod
from functools import partial
from math import inf

from killer.simulator.wire import Wire
from killer.simulator.world import Promise, Violation, World
from tiendas.model.values import Now
from tiendas.protocol.peers import Address, Datagram
from tiendas.transport.sealing import Keyring

KEYRING = Keyring((bytes(32),), (bytes(range(32)),))
FIRST_UTC = 1_800_000_000.0
DOWN_S = (0.01, 0.3, 1.5, 4.0)
MAX_RESTLESS_TURNS = 50
SOCKET_DATAGRAMS = 90  # what a default receive buffer holds


class Crash(BaseException):
    """Raised in the middle of a turn, to end the process there."""


class Process(ABC):
    def __init__(self, world: World, wire: Wire, name: str, address: Address) -> None:
        self.world = world
        self.wire = wire
        self.name = name
        self.address = address
        self.is_up = False
        self.is_doomed = False  # it crashes at its next commit, just before or just after
        self._is_frozen = False
        self.skew_s = world.random.choice((0, 1, 3600)) * world.random.uniform(-1, 1)
        self._turn_s = world.random.choice((0.0002, 0.001, 0.005))  # a batch gathers meanwhile
        self._inbox: list[Datagram] = []
        self._wake_at = inf
        self._stalled_until = 0.0
        self._restless_turns = 0
        self._is_in_turn = False

    @abstractmethod
    def boot(self) -> None:
        """Builds the rule objects from what is on disk."""

    @abstractmethod
    def step(self, datagrams: list[Datagram]) -> float:
        """Takes one turn, and returns the next deadline."""

    @abstractmethod
    def forget(self) -> None:
        """Drops whatever was not committed."""

    @property
    def now(self) -> Now:
        return Now(self.world.now, FIRST_UTC + self.world.now + self.skew_s, machine=1)

    @property
    def is_awake(self) -> bool:
        return self.is_up and not self._is_frozen and self.world.now >= self._stalled_until

    def start(self) -> None:
        if not self.is_up:
            self.world.log(self.name, "starts")
            self.is_up, self.is_doomed, self._stalled_until = True, False, 0.0
            self.boot()
            self.wire.listeners[self.address] = self._receive
            self.wake()

    def crash(self) -> None:
        """Ends the process now. It is started again a little later."""
        if self.is_up:
            self.world.log(self.name, "crashes")
            self.is_up, self._inbox, self._wake_at = False, [], inf
            del self.wire.listeners[self.address]
            self.forget()
            self.world.after(self.world.random.choice(DOWN_S), self.start)

    def crash_if_doomed(self, when: str, probability: float = 1.0) -> None:
        if self.is_doomed and self.world.chance(probability):
            self.world.counts[f"faults.crash_{when}"] += 1
            self.world.log(self.name, "is killed", when.replace("_", " "))
            raise Crash

    def stall(self, for_s: float) -> None:
        """As under SIGSTOP."""
        self._stalled_until, self._wake_at = self.world.now + for_s, inf
        self.wake()

    def freeze(self, frozen: bool) -> None:
        """A stall that neither a restart nor the end of the faults cuts short."""
        self._is_frozen = frozen
        self.stall(0)

    def heal(self) -> None:
        self.is_doomed = False
        self.start()
        self.stall(0)

    def wake(self, at: float = -inf) -> None:
        at = max(at, self.world.now + self._turn_s, self._stalled_until)
        if at < self._wake_at and self.is_up:
            self._wake_at = at
            self.world.at(at, partial(self._wake, at))

    def turn(self) -> None:
        if self._is_in_turn or not self.is_awake:
            return
        datagrams, self._inbox = self._inbox, []
        self._is_in_turn, self._wake_at = True, inf
        try:
            deadline = self.step(datagrams)
        except Crash:
            self.crash()
            return
        finally:
            self._is_in_turn = False
        self._restless_turns = self._restless_turns + 1 if deadline <= self.world.now else 0
        if self._restless_turns > MAX_RESTLESS_TURNS:
            raise Violation(Promise.SETTLES, f"{self.name} spins: its deadline never advances")
        self.wake(deadline)

    def _wake(self, at: float) -> None:
        if at == self._wake_at:
            self.turn()

    def _receive(self, datagram: bytes, source: Address) -> None:
        if len(self._inbox) < SOCKET_DATAGRAMS:
            self._inbox.append((datagram, source))
        self.wake()
