"""A drill from start to end: load and faults, then time to settle, then the audit."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from random import Random
from typing import TypeVar

from ecommerce import Client
from killer.drill import verdict
from killer.drill.clerk import work_counter
from killer.drill.faults import PROBE_CHANNEL, FaultRunner, Incident
from killer.drill.observations import Observations
from killer.drill.plan import ROUND_S, DrillPlan
from killer.drill.processes import DrillProcesses
from killer.drill.shopper import TIMEOUT_S, open_client
from tiendas.model.errors import TiendasError
from tiendas.model.records import last_states
from tiendas.operator.audit.checks import audit
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import SideDoors

T = TypeVar("T")

SETTLE_S = 120.0  # after the last fault; whatever is open then counts as stuck
POLL_S = 0.1


def in_background(work: Callable[[], T]) -> Future[T]:
    """On a daemon thread, which an interrupted drill need not wait for."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Drill:
    """`run` goes on one thread, while another watches `phase`, `told` and `incidents`."""

    def __init__(self, plan: DrillPlan, folder: Path) -> None:
        self.plan = plan
        self.phase = "starting"
        self.told = Observations()
        self.incidents: SimpleQueue[Incident] = SimpleQueue()
        self.stage = DrillProcesses(folder, plan, self.told)
        self._clients: dict[str, Client] = {}
        self._helpers: list[Future[None]] = []

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.stage.began if self.stage.began else 0.0

    def run(self) -> list[str]:
        """The violations. A process that fails or stays stuck ends the drill, and is one."""
        self._open_stores()
        try:
            with ExitStack() as stack:
                for channel in (*self.plan.channels, PROBE_CHANNEL):
                    client = open_client(self.stage.chain.folder, channel)
                    self._clients[channel] = stack.enter_context(client)
                self._load()
                with Chain(self.stage.chain.config) as stores:
                    self._settle(stores)
                    return list(self._audit(stores))
        except TiendasError as error:
            return [str(error), *self.told.contradictions]

    def _open_stores(self) -> None:
        for store, stock in enumerate(self.plan.stock()):
            self.stage.chain.write_stock(store, stock)
        for target in self.plan.targets[: self.plan.stores]:
            self.stage.start(target)
        self.stage.chain.wait_until_up(range(self.plan.stores))

    def _load(self) -> None:
        plan, stage, closing = self.plan, self.stage, threading.Event()
        fault_runner = FaultRunner(
            stage, self._clients[PROBE_CHANNEL], self.told, self.incidents.put
        )
        fault_runner.takes_an_order(
            0
        )  # so that no recovery includes a new journal's first greetings
        self.phase, stage.began = "under load", time.monotonic()
        faults = plan.faults()
        for target in plan.targets:
            if target.role == "ecommerce":
                stage.start(target)
            own = [fault for fault in faults if fault.target == target]
            self._helpers.append(in_background(partial(fault_runner.carry_out, own)))
        for store in range(plan.stores):
            self._helpers.append(in_background(partial(self._work_counter, store, closing)))
        for number in range(plan.rounds):
            self._pause(number * ROUND_S - self.elapsed_s)
            for channel in plan.channels:
                self.told.expect(chain(*plan.orders(channel, number).values()))
        closing.set()
        self.phase = "settling"
        if not self._until(lambda: all(map(Future.done, self._helpers)) and not stage.is_shopping):
            raise TiendasError(f"calls were still unanswered {SETTLE_S:g} s after the last round")

    def _work_counter(self, store: int, closing: threading.Event) -> None:
        with SideDoors(self.stage.chain.config) as doors:
            random = Random(f"{self.plan.seed} counter {store}")
            work_counter(doors, store, random, self.told, closing, self.stage.tills[store])

    def _settle(self, stores: Chain) -> None:
        """Runs the open orders again, as a shop would. What this leaves open, the audit finds."""

        def is_settled() -> bool:
            unsettled = self.told.unsettled()
            for channel, client in self._clients.items():
                orders = [order for order in unsettled if order.id.startswith(f"{channel}-")]
                self.told.hear(list(client.place_many(orders, pickup="now", timeout=TIMEOUT_S)))
            statuses = stores.statuses().values()
            return not unsettled and not any(s.locked_orders or s.reservations for s in statuses)

        self._until(is_settled)

    def _audit(self, stores: Chain) -> Iterator[str]:
        self.phase = "auditing"
        for channel, client in self._clients.items():
            ids = [order for order in self.told.outcomes if order.startswith(f"{channel}-")]
            for result in client.statuses(ids):
                if result.status is not (told := self.told.outcomes[result.order][0]):
                    yield f"order {result.order} was {told}, and its journal says {result.status}"
        evidence = [
            verdict.Evidence(opening, last_states(stores.ledger(n)), list(stores.stock(n)))
            for n, opening in enumerate(self.plan.stock())
        ]
        yield from verdict.violations(self.told, evidence)
        yield from audit(stores).faults
        self.stage.check()

    def _until(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + SETTLE_S
        while not (met := condition()) and time.monotonic() < deadline:
            self._pause(POLL_S)
        self._pause(0)
        return met

    def _pause(self, seconds: float) -> None:
        """Raises if a process or a helper thread has failed."""
        self.stage.closed.wait(seconds)
        self.stage.check()
        for helper in self._helpers:
            if helper.done():
                helper.result()
