"""Runs that jobs have called. They stop when their caller is stopped, whichever their home."""

from functools import partial

from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.peer_messages import PULSE_S, Called, CallOff
from tiendas.jobs.model.records import JobEvent, home_of
from tiendas.jobs.model.specs import CallingStep, FlowPlan, RunOptions, RunStatus, Values
from tiendas.jobs.rules.context import LAST, EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.executor import Executor
from tiendas.jobs.rules.flows import Flows
from tiendas.jobs.rules.home import Home
from tiendas.jobs.rules.stops import PendingStop
from tiendas.model.errors import Refused

# A job that fails by itself may well have called for help, and a retry finds its calls again.
_STOPPED = RunStatus.CANCELLED, RunStatus.CANCELLING, RunStatus.TIMEOUT
_ENDS = "attempt_ended", "step_ended", "run_ended"
LATE_CALL_S = 3600.0  # far longer than the request of a killed job can be on its way


class Calls(EnginePart):
    """A called run's home keeps telling its caller's home, which decides."""

    def __init__(self, context: EngineContext, home: Home, flows: Flows, executor: Executor):
        super().__init__(context)
        self.letters = {Called: self._called, CallOff: self._call_off}
        self._flows, self._book = flows, flows.book
        self._calls = RowTable(context, "calls", Called)  # by the runs of this home
        self._killed = RowTable(context, "killed", bool)  # steps that were stopped at this store
        self._unfinished: dict[str, dict[str, CallingStep]] = {}  # by their caller's key
        home.guards.append(self._refuse_if_killed)
        executor.on_stop, executor.on_report = self._stop_calls_of, self._tell_of_calls

    def resume(self) -> None:
        for name in [*self._book.open_runs, *self._flows.stops.runs]:
            self._tell_caller(name)

    def notice(self, event: JobEvent) -> None:
        if event.kind in ("run_started", "run_ended", "attempt_stopped"):
            self._tell_caller(event.run)
        if event.kind in _ENDS and event.status in _STOPPED:
            for _, called in self._calls.scan(f"{event.run}/", f"{event.run}/{LAST}"):
                self._stop_if_unwanted(called)

    # At the called run's home

    def _tell_caller(self, name: str) -> None:
        run, here = self._book.run(name), self.context.store
        caller = run and run.options.caller
        if not (run and caller) or (home := home_of(caller.run)) not in self.context.stores:
            return
        assert home is not None
        working = [here] if run.is_open else run.stopping
        self.context.post(home, Called(caller, name, working))
        self._unfinished.setdefault(caller.key, {})[name] = caller
        if not working:
            del self._unfinished[caller.key][name]
            if not self._unfinished[caller.key]:
                del self._unfinished[caller.key]
        if run.is_open and home != here:
            self.context.after(PULSE_S, ("call", name), partial(self._tell_caller, name))

    def _call_off(self, home: int, order: CallOff) -> None:
        run = self._book.run(order.run)
        if run and run.options.caller == order.caller:
            self._cancel(run.id, order.caller)
            self._tell_caller(run.id)
        else:  # this home has forgotten it
            self.context.post(home, Called(order.caller, order.run, []))

    def _cancel(self, name: str, caller: CallingStep) -> None:
        self._flows.cancel(name, f"its caller, run {caller.run}, was stopped")

    # At the caller's store, which saves a journey if it is that home too

    def _stop_calls_of(self, key: str) -> None:
        self._killed.put(key, True)
        self._killed.expire(key, LATE_CALL_S)
        for name, caller in self._unfinished.get(key, {}).items():
            self._cancel(name, caller)

    def _tell_of_calls(self, key: str) -> None:
        """With each report of its end, so that its home does not take that for the end of all."""
        for name in list(self._unfinished.get(key, ())):
            self._tell_caller(name)

    def _refuse_if_killed(self, _: FlowPlan, __: Values, options: RunOptions) -> None:
        if options.caller and self._killed.get(options.caller.key):
            raise Refused(f"its caller, run {options.caller.run}, was stopped")

    # At the caller's home

    def _called(self, _: int, called: Called) -> None:
        name = f"{called.caller.run}/{called.run}"
        if not called.working:
            self._calls.delete(name)
            self._flows.stops.confirm(name)
            return
        if self._calls.get(name) != called:
            self._calls.put(name, called)
            self._calls.expire(name, KEEP_S)
        self._stop_if_unwanted(called)

    def _stop_if_unwanted(self, called: Called) -> None:
        caller, home = called.caller, home_of(called.run)
        uuid, step, slot = caller.key.split("/")
        run, record = self._book.run(caller.run), self._book.step(caller.run, step)
        if not (run and record and run.uuid == uuid) or home is None:
            return
        stopped = [each.slot for each in record.members if each.status in _STOPPED]
        if run.verdict is RunStatus.CANCELLED or int(slot) in stopped:
            order = CallOff(caller, called.run)
            stop = PendingStop(run.id, step, int(slot), home, order, called.working)
            self._flows.stops.order(f"{run.id}/{called.run}", stop)
