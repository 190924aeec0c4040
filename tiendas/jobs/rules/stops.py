"""Orders to stop, which a home repeats until they are confirmed. Till then it says `cancelling`."""

from collections import defaultdict
from functools import partial

from tiendas.jobs.model.peer_messages import PULSE_S, CallOff, Ending, StopAttempt
from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.specs import RunStatus, Shape
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.run_book import RunBook
from tiendas.model.backoff import backoff_s

LONGEST_PAUSE_S = 60.0


class PendingStop(Shape):
    run: str
    step: str
    slot: int
    store: int  # where the letter goes
    letter: StopAttempt | CallOff
    working: list[int]  # the stores that may be at work meanwhile


class Stops(EnginePart):
    """Each is named by what it stops: an attempt, or a run that an attempt called."""

    def __init__(self, context: EngineContext, book: RunBook) -> None:
        super().__init__(context)
        self._book = book
        self._rows = RowTable(context, "stops", PendingStop)
        self._pending: dict[str, PendingStop] = {}
        self._of_run: defaultdict[str, dict[str, PendingStop]] = defaultdict(dict)

    def resume(self) -> None:
        for name, stop in self._rows.scan():
            self._pending[name] = self._of_run[stop.run][name] = stop
            self.context.chores.append(partial(self._send, name, 0))

    @property
    def busy(self) -> bool:
        return bool(self._pending)

    @property
    def runs(self) -> list[str]:
        return list(self._of_run)

    def order(self, name: str, stop: PendingStop) -> None:
        is_new = name not in self._pending
        self._pending[name] = self._of_run[stop.run][name] = stop
        self._rows.put(name, stop)
        self._show(stop.run)
        if is_new:
            self._send(name, 0)

    def confirm(self, name: str, ending: Ending | None = None) -> None:
        """An attempt's ending tells the truth: it may have finished before the order came."""
        if not (stop := self._pending.pop(name, None)):
            return
        del self._of_run[stop.run][name]
        self._rows.delete(name)
        self.context.timers.cancel(("stop", name))
        self._show(stop.run)
        if not (run := self._book.run(stop.run)):
            return
        event = JobEvent("attempt_stopped", run=run.id, flow=run.flow, step=stop.step)
        event.store, event.author, event.silent = stop.store, run.options.author, run.options.silent
        if isinstance(stop.letter, CallOff):
            event.text = f"run {stop.letter.run}, which it called, is over"
        elif ending and (record := self._book.step(run.id, stop.step)):
            if ending.status is not RunStatus.CANCELLED and not ending.message:
                ending.message = "it ended before the cancel reached it"
            member = next(each for each in record.members if each.slot == stop.slot)
            member.take_ending(ending)
            member.status = event.status = ending.status
            event.attempt, event.state, event.text = member.attempt, ending.state, ending.message
            self._book.save_step(run, record)
        self.context.emit(event)

    def _send(self, name: str, tries: int) -> None:
        if not (stop := self._pending.get(name)):
            return
        if stop.store not in self.context.stores or not self._book.run(stop.run):
            unknown = "its store has left the chain: the outcome is unknown"
            self.confirm(name, Ending(RunStatus.UNREACHABLE, message=unknown))
            return
        self.context.post(stop.store, stop.letter)
        pause_s = backoff_s(tries, PULSE_S / 2, LONGEST_PAUSE_S)
        self.context.after(pause_s, ("stop", name), partial(self._send, name, tries + 1))

    def _show(self, name: str) -> None:
        if run := self._book.run(name):
            run.stopping = sorted({s for each in self._of_run[name].values() for s in each.working})
            if not run.is_open:
                run.status = run.final_status
            self._book.save(run)
        if not self._of_run[name]:
            del self._of_run[name]
