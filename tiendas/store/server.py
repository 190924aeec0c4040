"""The server: reads both sockets, hands work to the actors, and owns the timers."""

import os
import selectors
import time
from collections import Counter, deque
from contextlib import suppress
from functools import partial
from math import inf

import pykka
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.protocol import commands
from tiendas.protocol.commands import Answer, Command
from tiendas.protocol.drops import Drop
from tiendas.protocol.mail import AskJobs
from tiendas.protocol.peers import Peer, side_door
from tiendas.settings.config import Config
from tiendas.settings.keys import key_digest
from tiendas.stock.stockroom import Request, Step
from tiendas.store.employee import Employee, Serve
from tiendas.store.guardian import Guardian, Pause, Work
from tiendas.store.jobs_supervisor import JobsSupervisor
from tiendas.store.log import Log
from tiendas.store.messenger import Messenger
from tiendas.store.network_socket import NetworkSocket
from tiendas.store.side_door import CommandQueue
from tiendas.store.step_log import log_step
from tiendas.system import udp
from tiendas.transport.link import Link
from tiendas.transport.sealing import SESSION_BYTES

HOUSEKEEPING_S = 0.5
DROP_REPORT_S = 10.0
COUNTER_FIRST_S = 0.1  # how long orders wait for the Employee, who may be reading a long file


class ServerInbox:
    """How other threads, and signal handlers, reach the server."""

    def __init__(self) -> None:
        self.waker = udp.Waker()
        self.steps: deque[Step] = deque()
        self.stopping = False
        self.failure: BaseException | None = None

    def deliver(self, step: Step) -> None:
        self.steps.append(step)
        self.waker.ring()

    def stop(self, failure: BaseException | None = None) -> None:
        if not self.stopping:
            self.failure, self.stopping = failure, True
        self.waker.ring()


class Server:
    def __init__(
        self,
        config: Config,
        store: int,
        mailbox: ServerInbox,
        messenger: pykka.ActorRef[Messenger],
        log: Log,
    ) -> None:
        self._config = config
        self._store = store
        self._mailbox = mailbox
        self._log = log
        self._selector = selectors.DefaultSelector()
        self._network = NetworkSocket(config, store, self._selector, messenger, log)
        self._router = self._network.router
        self._side_socket = udp.bind(config.network.store(store).side_address)
        self._side = Link(side_door(store), os.urandom(SESSION_BYTES), config.keyring, {})
        self._selector.register(self._side_socket, selectors.EVENT_READ)
        self._selector.register(mailbox.waker, selectors.EVENT_READ)
        self._office = JobsSupervisor(config, self._router, self._selector, self._side.send, log)
        self._commands = CommandQueue()  # for the Guardian
        self._customers = CommandQueue()  # the Employee has them, and has not answered yet
        self._guardian_at = inf
        self._housekeeping_at = 0.0
        self._drop_report_at = 0.0
        self._reported_drops: Counter[Drop] = Counter()
        self._reported_suspects: set[int] = set()

    def serve(self, guardian: pykka.ActorRef[Guardian], employee: pykka.ActorRef[Employee]) -> None:
        mailbox, attend = self._mailbox, partial(self._attend_side_door, employee)
        while not mailbox.stopping:
            readable = self._wait()
            if self._side_socket in readable:
                attend()
            now = time.monotonic()
            self._network.read(now, attend, readable=self._network.socket in readable)
            self._office.turn(readable, now)
            if mailbox.waker in readable:
                mailbox.waker.silence()
            self._take_employees_steps()
            if now >= self._housekeeping_at:
                self._keep_house(guardian, now)
            work = self._router.take_work()
            if self._commands:  # one at a time: any of them may be a long read
                work.append(self._commands.leave())
            if work or now >= self._guardian_at:
                # Waiting here is the back-pressure: meanwhile the next batch gathers in the socket.
                self._guardian_at = inf
                self._dispatch(guardian.ask(Work(work), block=True))
            self._network.flush(time.monotonic())
            self._flush_side_door()

    def close(self) -> None:
        self._office.close()
        self._side_socket.close()
        self._selector.close()
        if self._network.socket:
            self._network.socket.close()

    def _wait(self) -> list[object]:
        deadline = min(self._network.deadline, self._side.deadline, self._guardian_at)
        deadline = min(deadline, self._housekeeping_at, self._office.deadline)
        deadline = 0 if self._commands else deadline
        events = self._selector.select(udp.timeout(deadline, time.monotonic()))
        return [key.fileobj for key, _ in events]

    def _flush_side_door(self) -> None:
        now = time.monotonic()
        self._side.take_undelivered(now)  # an operator that gets no answer asks again
        udp.write(self._side_socket, self._side.flush(now))

    def _dispatch(self, step: Step) -> None:
        self._guardian_at = min(self._guardian_at, step.deadline)
        self._router.dispatch(step)
        for operator, answer in step.answers:
            if isinstance(answer.outcome, commands.StoreStatus):
                answer = replace(answer, outcome=replace(answer.outcome, traffic=self._traffic()))
            self._side.send(operator, answer)
        log_step(step, self._log)

    def _take_employees_steps(self) -> None:
        while self._mailbox.steps:
            step = self._mailbox.steps.popleft()
            for _ in step.answers:
                self._customers.leave()
            self._dispatch(step)

    def _attend_side_door(self, employee: pykka.ActorRef[Employee]) -> None:
        """Customers at the counter have their answers before any more orders are looked at."""
        if customers := self._read_side_door(time.monotonic()):
            with suppress(pykka.Timeout):
                employee.ask(Serve(customers), block=True, timeout=COUNTER_FIRST_S)
            self._take_employees_steps()
        self._flush_side_door()

    def _read_side_door(self, now: float) -> list[Request]:
        """Returns the customers who have come."""
        customers: list[Request] = []
        for datagram, source in udp.read(self._side_socket):
            before = self._side.received_bytes
            for operator, command in self._side.receive(datagram, source, now):
                size = self._side.received_bytes - before
                assert isinstance(command, Command)
                at_the_counter = isinstance(command.action, commands.CounterAction)
                queue = self._customers if at_the_counter else self._commands
                if isinstance(command.action, commands.NetworkAction):
                    self._answer(operator, command, self._work_the_network(command.action, now))
                elif isinstance(command.action, AskJobs):
                    self._office.ask(operator, command.number, command.action, now)
                elif not queue.admit((operator, command), size):
                    self._side.dropped[Drop.OVERFLOW] += 1
                elif at_the_counter:
                    customers.append((operator, command))
        return customers

    def _answer(self, operator: Peer, command: Command, outcome: commands.Outcome) -> None:
        self._side.send(operator, Answer(command.number, outcome))

    def _work_the_network(self, action: commands.NetworkAction, now: float) -> commands.Outcome:
        if isinstance(action, commands.Probe):
            self._router.announce()
            return commands.Done()
        try:
            return commands.Switched(self._network.switch(action, now))
        except Refused as refusal:
            return commands.Failure(str(refusal))

    def _keep_house(self, guardian: pykka.ActorRef[Guardian], now: float) -> None:
        self._housekeeping_at = now + HOUSEKEEPING_S
        self._log.sum_up()
        self._follow_config(guardian)
        suspects = set(self._router.link.suspects)
        for store in sorted(suspects ^ self._reported_suspects):
            news = "does not answer, and is skipped" if store in suspects else "answers again"
            self._log.tell("neighbour", f"store {store} {news}")
        self._reported_suspects = suspects
        if now >= self._drop_report_at and (fresh := self._drops() - self._reported_drops):
            self._drop_report_at = now + DROP_REPORT_S
            self._reported_drops += fresh
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in fresh.items())
            self._log.warn("dropped", f"datagrams dropped: {reasons}")

    def _follow_config(self, guardian: pykka.ActorRef[Guardian]) -> None:
        config = self._config
        try:
            if not config.reload():
                return
            me = config.network.store(self._store, retired_too=True)
        except BadInput as error:
            self._log.warn("config", f"{error}. The earlier settings stay in force")
            return
        if me.retired:
            self._log.say("config", "network.toml says that this store is retired")
            self._mailbox.stop()
            return
        self._router.configure(config.keyring, config.network.addresses)
        self._side.configure(config.keyring, {})
        guardian.tell(Pause(me.paused))
        self._router.announce()
        self._log.say("config", "took up the changed network file or keys")
        if me.network_address != self._network.address:
            self._log.warn("config", "this store's new address takes a restart")

    def _drops(self) -> Counter[Drop]:
        return self._router.link.dropped + self._side.dropped

    def _traffic(self) -> commands.Traffic:
        router, link = self._router, self._router.link
        trips = {store: link.round_trip_s(store) for store in self._config.network.addresses}
        keys = self._config.keyring._asdict()
        return commands.Traffic(
            cut=router.is_cut,
            loss=self._network.inward.loss,
            delay_s=self._network.inward.delay_s,
            network_digest=self._config.network.digest,
            key_digests={kind: list(map(key_digest, each)) for kind, each in keys.items()},
            suspects=sorted(link.suspects),
            round_trips_s={store: trip for store, trip in trips.items() if trip is not None},
            delegated=dict(router.delegated),
            dropped={str(reason): count for reason, count in self._drops().items()},
            counts={str(key): n for key, n in (self._log.totals() | router.counts).items()},
        )
