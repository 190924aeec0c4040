"""Inflicts one process's faults, mends them, and times each recovery."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import count
from typing import Literal, NamedTuple

from ecommerce import Client
from ecommerce.model import Order
from killer.drill.clerk import insist
from killer.drill.observations import Observations
from killer.drill.plan import PROBE, Fault, FaultKind, Target
from killer.drill.processes import DrillProcesses
from tiendas.model.errors import TiendasError
from tiendas.model.values import Status
from tiendas.operator.admin.restoring import restore
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import SideDoors
from tiendas.protocol.commands import Cut, Failure, Reconnect
from tiendas.protocol.status import ReadStatus, StoreStatus

PROBE_CHANNEL = "probe"
RECOVERY_S = 60.0  # a process that takes longer is stuck
LATE_S = 20.0  # slow recoveries put faults off, and those still left after this are dropped
POLL_S = 0.01


class Incident(NamedTuple):
    fault: Fault
    phase: Literal["fault", "mended", "recovered"]
    recovery_s: float | None = None  # None for an ecommerce that had no order left to place


class FaultRunner:
    def __init__(
        self,
        stage: DrillProcesses,
        prober: Client,
        told: Observations,
        tell: Callable[[Incident], None],
    ) -> None:
        self._stage = stage
        self._prober = prober
        self._told = told
        self._tell = tell
        self._probes = count()
        self._one_disk = threading.Lock()  # a store's disk and its copy's are not lost together

    def carry_out(self, faults: list[Fault]) -> None:
        stage = self._stage
        with SideDoors(stage.chain.config) as doors:
            for fault in faults:
                stage.closed.wait(stage.began + fault.at_s - time.monotonic())
                if time.monotonic() > stage.began + faults[-1].at_s + LATE_S:
                    return
                if not stage.is_running(fault.target):
                    return  # it has placed its last order
                with self._one_disk if fault.kind is FaultKind.DISK else nullcontext():
                    self._inflict(fault, doors)
                    self._tell(Incident(fault, "fault"))
                    stage.closed.wait(fault.lasts_s)
                    mended_at = time.monotonic()
                    self._mend(fault, doors)
                    self._tell(Incident(fault, "mended"))
                    self._tell(Incident(fault, "recovered", self._time_recovery(fault, mended_at)))

    def _inflict(self, fault: Fault, doors: SideDoors) -> None:
        match fault.kind:
            case FaultKind.CUT:
                _switch(doors, fault.target, Cut())
            case FaultKind.BAD_LINK:
                _switch(doors, fault.target, Reconnect(fault.loss, fault.delay_s))
            case FaultKind.PAUSE:
                self._stage.signal(fault.target, signal.SIGSTOP)
            case FaultKind.KILL:
                self._stage.kill(fault.target)
            case FaultKind.DISK:
                self._kill_while_copied(fault.target, doors)
                self._stage.destroy_disk(fault.target.id)

    def _kill_while_copied(self, store: Target, doors: SideDoors) -> None:
        """Only then can the drill say, as staff would, that the copy is complete."""
        give_up_at = time.monotonic() + RECOVERY_S
        while time.monotonic() < give_up_at and not self._stage.closed.wait(POLL_S):
            with self._stage.tills[store.id]:
                status = insist(doors, store.id, ReadStatus())
                if isinstance(status, StoreStatus) and status.copy and status.copy.copied:
                    return self._stage.kill(store)
        raise TiendasError(f"{store} had no copy for {RECOVERY_S:g} s")

    def _restore(self, store: Target) -> None:
        """Its holder may meet a fault of its own meanwhile, so it takes several tries."""
        give_up_at = time.monotonic() + RECOVERY_S
        with Chain(self._stage.chain.config) as chain:
            while True:
                try:
                    with self._stage.restoring:
                        if not self._stage.closed.is_set():
                            restore(chain, store.id, complete=True)
                    return
                except TiendasError:
                    if time.monotonic() > give_up_at or self._stage.closed.wait(POLL_S):
                        raise

    def _mend(self, fault: Fault, doors: SideDoors) -> None:
        match fault.kind:
            case FaultKind.CUT | FaultKind.BAD_LINK:
                _switch(doors, fault.target, Reconnect())
            case FaultKind.PAUSE:
                self._stage.signal(fault.target, signal.SIGCONT)
            case FaultKind.KILL:
                self._stage.start(fault.target)
            case FaultKind.DISK:
                self._restore(fault.target)
                self._stage.start(fault.target)

    def _time_recovery(self, fault: Fault, mended_at: float) -> float | None:
        stage, target = self._stage, fault.target
        while time.monotonic() < mended_at + RECOVERY_S:
            if target.role == "store":
                if self.takes_an_order(target.id):
                    return time.monotonic() - mended_at
            elif stage.heard_at.get(target, 0.0) > mended_at:
                return time.monotonic() - mended_at
            elif not stage.is_running(target):
                return None
            stage.closed.wait(POLL_S)
        raise TiendasError(f"{target} had not recovered {RECOVERY_S:g} s after its {fault}")

    def takes_an_order(self, store: int) -> bool:
        order = Order(f"{PROBE_CHANNEL}-{next(self._probes)}", {PROBE: 1})
        self._told.expect([order])
        result = self._prober.place(order, pickup="now", stores=[store], timeout=RECOVERY_S)
        self._told.hear([result])
        return result.status is Status.CONFIRMED


def _switch(doors: SideDoors, store: Target, action: Cut | Reconnect) -> None:
    if isinstance(outcome := insist(doors, store.id, action), Failure):
        raise TiendasError(f"{store}: {outcome.message}")
