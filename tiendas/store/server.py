"""The server: reads both sockets, hands work to the actors, and owns the timers."""

import selectors
import time
from collections import deque
from contextlib import suppress
from functools import partial
from math import inf
from queue import SimpleQueue

import pykka
from msgspec.structs import replace

from tiendas.model.errors import BadInput, Refused
from tiendas.protocol import commands
from tiendas.protocol.cards import GiveCards, bundle
from tiendas.protocol.commands import Answer, Command
from tiendas.protocol.copies import CopyState
from tiendas.protocol.mail import AskJobs
from tiendas.protocol.peers import Peer, is_operator
from tiendas.protocol.status import StoreStatus
from tiendas.settings.config import Config
from tiendas.stock.stockroom import Request, Step
from tiendas.store.copied_stock import CopiedStock
from tiendas.store.employee import Employee, Serve
from tiendas.store.folder_keeper import FolderKeeper
from tiendas.store.guardian import Guardian, ReadFolderCards, Work
from tiendas.store.jobs_supervisor import JobsSupervisor
from tiendas.store.log import Log
from tiendas.store.messenger import Messenger
from tiendas.store.network_socket import NetworkSocket
from tiendas.store.side_door import SideDoor
from tiendas.store.step_log import log_step
from tiendas.store.traffic_report import TrafficReport
from tiendas.system import clock, udp

HOUSEKEEPING_S = 0.5
LOOK_S = 0.05
COUNTER_FIRST_S = 0.1  # how long orders wait for the Employee, who may be reading a long file


class ServerInbox:
    """How other threads, and signal handlers, reach the server."""

    def __init__(self) -> None:
        self.waker = udp.Waker()
        self.steps: deque[Step] = deque()
        self.awaited: SimpleQueue[Step | BaseException] = SimpleQueue()  # from the Guardian
        self.stopping = False
        self.failure: BaseException | None = None

    def deliver(self, step: Step) -> None:
        self.steps.append(step)
        self.waker.ring()

    def stop(self, failure: BaseException | None = None) -> None:
        if not self.stopping:
            self.failure, self.stopping = failure, True
        if failure:  # an actor that has died will not answer
            self.awaited.put(failure)
        self.waker.ring()


class Server:
    def __init__(
        self,
        config: Config,
        store: int,
        inbox: ServerInbox,
        messenger: pykka.ActorRef[Messenger],
        log: Log,
    ) -> None:
        self._config = config
        self._store = store
        self._inbox = inbox
        self._log = log
        self._selector = selectors.DefaultSelector()
        self._network = NetworkSocket(config, store, self._selector, messenger, log)
        self._router = self._network.router
        self._side = SideDoor(config, store, self._selector, log)
        self._selector.register(inbox.waker, selectors.EVENT_READ)
        self._jobs = JobsSupervisor(config, self._router, self._selector, self._side.answer, log)
        self._traffic = TrafficReport(config, self._network, self._side, log)
        self._folder = FolderKeeper(config, log)
        self._guardian_at = inf
        self._housekeeping_at = 0.0
        self._copy = CopyState(False, None, 0)

    def is_cut(self) -> bool:
        return self._router.is_cut

    def check(self, stock: CopiedStock) -> None:
        """Carries the check that comes before the store opens. The side door waits meanwhile."""
        network = self._network
        while not stock.checking.is_over and not self._inbox.stopping:
            step = stock.check(self._router.take_work(), clock.now())
            self._router.dispatch(step)
            network.flush(time.monotonic())
            if network.socket and not stock.checking.is_over:
                wait_s = udp.timeout(min(step.deadline, network.deadline), time.monotonic(), LOOK_S)
                with selectors.DefaultSelector() as selector:
                    selector.register(network.socket, selectors.EVENT_READ)
                    selector.select(wait_s)
                network.read(time.monotonic(), lambda: None, readable=True)

    def serve(self, guardian: pykka.ActorRef[Guardian], employee: pykka.ActorRef[Employee]) -> None:
        inbox, attend = self._inbox, partial(self._attend_side_door, employee)
        self._folder.hear(guardian.ask(ReadFolderCards(), block=True))
        deadline = 0.0
        while not inbox.stopping:
            readable = self._wait(min(deadline, self._network.deadline))
            if self._side.socket in readable:
                attend()
            now = time.monotonic()
            self._network.read(now, attend, readable=self._network.socket in readable)
            self._jobs.turn(readable, now)
            if inbox.waker in readable:
                inbox.waker.silence()
            self._take_employees_steps()
            if now >= self._housekeeping_at:
                self._keep_house(guardian, now)
            work = self._router.take_work()
            if self._side.commands:  # one at a time: any of them may be a long read
                work.append(self._side.commands.leave())
            if work or now >= self._guardian_at:
                # Waiting here is the back-pressure: meanwhile the next batch gathers in the socket.
                self._guardian_at = inf
                self._have_done(guardian, work)
            self._side.flush()
            deadline = self._deadline()
            self._network.flush(time.monotonic())  # last, as the Messenger needs the interpreter

    def close(self) -> None:
        self._jobs.close()
        self._side.close()
        self._selector.close()
        if self._network.socket:
            self._network.socket.close()

    def _have_done(self, guardian: pykka.ActorRef[Guardian], work: list[Request]) -> None:
        guardian.tell(Work(work, self._inbox.awaited.put))
        if isinstance(step := self._inbox.awaited.get(), BaseException):
            raise step
        self._dispatch(step)

    def _deadline(self) -> float:
        """Of all but the network socket."""
        if self._side.commands:
            return 0.0
        return min(
            self._side.deadline, self._guardian_at, self._housekeeping_at, self._jobs.deadline
        )

    def _wait(self, deadline: float) -> list[object]:
        events = self._selector.select(udp.timeout(deadline, time.monotonic()))
        return [key.fileobj for key, _ in events]

    def _dispatch(self, step: Step) -> None:
        self._guardian_at = min(self._guardian_at, step.deadline)
        self._router.dispatch(step)
        if step.writes.cards and self._folder.hear(step.writes.cards.cards):
            self._housekeeping_at = 0.0
        self._copy = step.copy or self._copy
        for operator, answer in step.released:
            if isinstance(answer.outcome, StoreStatus):
                traffic = self._traffic.for_status(self._folder.warnings)
                status = replace(answer.outcome, traffic=traffic, copy=step.copy)
                answer = replace(answer, outcome=status)
            if is_operator(operator):  # and not the store itself
                self._side.answer(operator, answer)
        log_step(step, self._log)

    def _take_employees_steps(self) -> None:
        while self._inbox.steps:
            step = self._inbox.steps.popleft()
            for _ in step.answers:
                self._side.customers.leave()
            self._dispatch(step)

    def _attend_side_door(self, employee: pykka.ActorRef[Employee]) -> None:
        """Customers at the counter have their answers before any more orders are looked at."""
        if customers := self._side.read(time.monotonic(), self._obey):
            with suppress(pykka.Timeout):
                employee.ask(Serve(customers), block=True, timeout=COUNTER_FIRST_S)
            self._take_employees_steps()
            self._network.flush(time.monotonic())  # their copy, which the answers wait for
        self._side.flush()

    def _obey(self, operator: Peer, command: Command, now: float) -> None:
        action = command.action
        if isinstance(action, AskJobs):
            self._jobs.ask(operator, command.number, action, now)
        elif isinstance(action, commands.NetworkAction):
            self._side.answer(operator, Answer(command.number, self._work_the_network(action, now)))

    def _work_the_network(self, action: commands.NetworkAction, now: float) -> commands.Outcome:
        if isinstance(action, commands.Probe):
            self._router.announce()
            return commands.Done()
        try:
            return commands.Switched(self._network.switch(action, now))
        except Refused as refusal:
            return commands.Failure.of(refusal)

    def _keep_house(self, guardian: pykka.ActorRef[Guardian], now: float) -> None:
        self._housekeeping_at = now + HOUSEKEEPING_S
        self._log.sum_up()
        self._follow_config(guardian)
        self._traffic.log_changes(now)
        self._traffic.hear_of_copy(self._copy, now)
        self._jobs.copied = self._traffic.copied

    def _follow_config(self, guardian: pykka.ActorRef[Guardian]) -> None:
        config = self._config
        if cards := self._folder.turn():
            self._have_done(guardian, [(self._store, GiveCards(bundle(cards)))])
        try:
            if not config.reload(self._folder.network):
                return
            me = config.network.store(self._store, retired_too=True)
        except BadInput as error:
            self._log.warn("config", f"{error}. The earlier settings stay in force")
            return
        if me.retired:
            self._log.say("config", "this store is retired")
            self._inbox.stop()
            return
        self._router.configure(config.keyring, config.network.addresses)
        self._side.link.configure(config.keyring, {})
        guardian.tell(config.network)
        self._guardian_at = -inf
        self._router.announce()
        self._log.say("config", "took up the changed network file or keys")
        if me.network_address != self._network.address:
            self._log.warn("config", "this store's new address takes a restart")
