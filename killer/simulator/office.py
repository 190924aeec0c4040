"""A store's jobs process: its own engine and database, with scripts in the place of workers."""

from collections.abc import Callable
from math import inf

from killer.simulator.process import Process
from killer.simulator.store import SimulatedStore
from killer.simulator.world import Script
from tiendas.jobs.model.peer_messages import Ending, Message
from tiendas.jobs.model.specs import JobCatalogue
from tiendas.jobs.model.worker_messages import Began, Ended, Installed, Kill, Launch
from tiendas.jobs.rules.engine import JobsEngine
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.protocol.mail import Call, Posted
from tiendas.protocol.peers import Datagram

Work = Callable[[SimulatedStore, Launch], Script[Ending]]


class Office(Process):
    def __init__(
        self, store: SimulatedStore, catalogue: JobCatalogue, stores: list[int], work: Work
    ) -> None:
        super().__init__(store.world, store.wire, f"jobs {store.id}", (store.address[0], 0))
        self.store = store
        self.database = JobsDatabase(None)
        self._installed = Installed(catalogue, stores)
        self._work = work
        self._inputs: list[Posted | Call | Message] = []
        self._workers: dict[str, Launch] = {}
        store.on_mail = self._fetch_mail

    def boot(self) -> None:
        self.engine = JobsEngine(
            self.store.id, self.database, self.world.random.randbytes(8), self.now
        )
        self._inputs = [self._installed]
        self._parent = self.store.router

    def forget(self) -> None:
        self._workers = {}

    def hand(self, message: Posted | Call | Message) -> None:
        if self.is_up:
            self._inputs.append(message)
            self.wake()

    def step(self, datagrams: list[Datagram]) -> float:
        store = self.store
        if store.router is not self._parent:  # it does not outlive its store
            self.crash()
            return inf
        inputs, self._inputs = self._inputs, []
        turn = self.engine.step(inputs, self.now)
        if any(turn.writes):
            self.crash_if_doomed("before_commit", 0.5)
            self.database.commit(turn.writes)
            for it in turn.writes.events:
                self.world.log(self.name, "commits", it)
            self.crash_if_doomed("after_commit")
        for action in turn.actions:
            if isinstance(action, Launch):
                self._workers[action.start.key] = action
                self.world.spawn(self._worker(action))
            elif isinstance(action, Kill):
                self._workers.pop(action.key, None)
        for posted in turn.sends if store.is_up else ():
            if isinstance(posted, Posted):
                store.router.post(posted.store, posted.body)
                store.wake()
        return turn.deadline

    def _worker(self, launch: Launch) -> Script[None]:
        key, work = launch.start.key, self._work(self.store, launch)
        self.hand(Began(key))
        while self._workers.get(key) is launch:
            try:
                sleep_s = next(work)
            except StopIteration as end:
                self.hand(Ended(key, end.value))
                return
            yield sleep_s

    def _fetch_mail(self) -> None:
        while self.store.router.mail:
            self.wire.talked_at = self.world.now
            sender, letter = self.store.router.mail.popleft()
            self.hand(Posted(sender, letter.body))
