"""The side door: the socket that stays open in a cut, and where its commands wait."""

import os
import selectors
import time
from collections import deque
from collections.abc import Callable

from tiendas.protocol.commands import Answer, Command, CounterAction, NetworkAction
from tiendas.protocol.drops import Drop
from tiendas.protocol.mail import AskJobs
from tiendas.protocol.peers import Peer, is_gate, side_door
from tiendas.settings.config import Config
from tiendas.stock.stockroom import Request
from tiendas.store.gates import Gates
from tiendas.store.log import Log
from tiendas.system import udp
from tiendas.transport.link import Link
from tiendas.transport.sealing import SESSION_BYTES, recipient_of

MAX_WAITING_COMMANDS = 1_000
MAX_WAITING_COMMAND_BYTES = 4 * 2**20  # as they came, before the one that is being added


class CommandQueue:
    """Commands that wait for an actor, up to a bound in number and in bytes."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Request, int]] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def admit(self, request: Request, size: int) -> bool:
        """False if there is no room. An operator that gets no answer asks again."""
        if len(self) >= MAX_WAITING_COMMANDS or self._bytes > MAX_WAITING_COMMAND_BYTES:
            return False
        self._waiting.append((request, size))
        self._bytes += size
        return True

    def leave(self) -> Request:
        """The one that has waited longest."""
        request, size = self._waiting.popleft()
        self._bytes -= size
        return request


class SideDoor:
    """Only the server's thread uses this."""

    def __init__(
        self, config: Config, store: int, selector: selectors.BaseSelector, log: Log
    ) -> None:
        self.socket = udp.bind(config.network.store(store).side_address)
        self.link = Link(side_door(store), os.urandom(SESSION_BYTES), config.keyring, {})
        self._gates = Gates(config, store, log)
        self.commands = CommandQueue()  # for the Guardian
        self.customers = CommandQueue()  # the Employee has them, and has not answered yet
        selector.register(self.socket, selectors.EVENT_READ)

    @property
    def deadline(self) -> float:
        return min(self.link.deadline, self._gates.deadline)

    def read(self, now: float, obey: Callable[[Peer, Command, float], None]) -> list[Request]:
        """Returns the customers who have come. What needs no actor is given to `obey`."""
        customers: list[Request] = []
        for datagram, source in udp.read(self.socket):
            if is_gate(gate := recipient_of(datagram)):
                self._gates.receive(gate, datagram, source, now)
                continue
            before = self.link.received_bytes
            for operator, command in self.link.receive(datagram, source, now):
                size = self.link.received_bytes - before
                assert isinstance(command, Command)
                at_the_counter = isinstance(command.action, CounterAction)
                queue = self.customers if at_the_counter else self.commands
                if isinstance(command.action, NetworkAction | AskJobs):
                    obey(operator, command, now)
                elif not queue.admit((operator, command), size):
                    self.link.dropped[Drop.OVERFLOW] += 1
                elif at_the_counter:
                    customers.append((operator, command))
        return customers

    def answer(self, operator: Peer, answer: Answer) -> None:
        self.link.send(operator, answer)

    def flush(self) -> None:
        now = time.monotonic()
        self.link.take_undelivered(now)  # an operator that gets no answer asks again
        udp.write(self.socket, self.link.flush(now) + self._gates.flush(now))

    def close(self) -> None:
        self.socket.close()
