"""The executor: starts each attempt at most once, watches its clocks, and reports to its home."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.peer_messages import (
    AttemptReport,
    Ending,
    Noted,
    Peek,
    RunView,
    StartAttempt,
    StopAttempt,
)
from tiendas.jobs.model.specs import JobSpec, RunStatus, Shape, Values
from tiendas.jobs.model.worker_messages import (
    Began,
    Ended,
    KeptValue,
    Kill,
    Launch,
    Look,
    Remember,
    Told,
)
from tiendas.jobs.planning.params import installed, prepare, scope_of
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.locks import LockClaims
from tiendas.model.errors import TiendasError

WORKER_START_S = 120.0
NO_WORKER = "it waits for a free worker"
_CLOCKS = ("idle", "timeout")


class AcceptedAttempt(Shape):
    """An attempt, from when it is accepted until its home has noted its end."""

    home: int
    report: AttemptReport
    pulse_s: float
    start: StartAttempt | None = None  # needed only until it starts


class Executor(EnginePart):
    def __init__(self, context: EngineContext, claims: LockClaims) -> None:
        super().__init__(context)
        self.letters = {
            StartAttempt: self._start,
            StopAttempt: self._stop,
            Noted: self._noted,
            RunView: self._view,
        }
        self.signals = {
            Began: self._began,
            Told: self._told,
            Look: self._look,
            Remember: self._remember,
            Ended: self._ended,
        }
        self.guards: list[
            Callable[[StartAttempt, JobSpec, Values], None]
        ] = []  # they raise to refuse
        self.on_stop: Callable[[str], None] = lambda key: None  # its home has stopped that step
        self.on_report: Callable[[str], None] = lambda key: None
        self._claims = claims
        self._tasks = RowTable(context, "tasks", AcceptedAttempt)
        self._seen = RowTable(
            context, "seen", int
        )  # the last attempt of each key, from other homes
        self._memos: RowTable[list[Any]] = RowTable(context, "memos", list)
        self._live: dict[str, AcceptedAttempt] = {}
        self._launches: dict[str, Launch] = {}  # of those that have not ended
        # Each depth of calls has workers of its own, so a job never waits for its caller's.
        self._ready: defaultdict[int, dict[str, None]] = defaultdict(dict)  # they have their locks
        self._busy_workers: Counter[int] = Counter()
        self._running: set[str] = set()

    def resume(self) -> None:
        for key, task in self._tasks.scan():
            self._live[key] = task
            if task.start:
                self._admit(task, task.start)
            elif not task.report.ending:
                message = f"interrupted: the jobs of store {self.context.store} were restarted"
                self._end(task, Ending(RunStatus.FAILED, message=message, interrupted=True))
            self._report(task)

    @property
    def busy(self) -> bool:
        return bool(self._live)

    def _start(self, home: int, start: StartAttempt) -> None:
        if self._is_new(home, start.key, start.attempt):
            task = self._accept(
                AcceptedAttempt(home, AttemptReport(start.key, start.attempt), start.pulse_s, start)
            )
            self._admit(task, start)
        if known := self._live.get(start.key):
            self._report(known)

    def _stop(self, home: int, stop: StopAttempt) -> None:
        if home != self.context.store and self._is_new(home, stop.key, stop.attempt):
            self._accept(
                AcceptedAttempt(home, AttemptReport(stop.key, stop.attempt), 1.0)
            )  # it overtook its Start
        task = self._task(stop.key, stop.attempt)
        if task and not (stop.only_if_queued and task.report.started):
            if task.report.started or stop.attempt:
                self.on_stop(stop.key)
            self._end(task, Ending(RunStatus.CANCELLED), kill=True)

    def _is_new(self, home: int, key: str, attempt: int) -> bool:
        if task := self._live.get(key):
            return attempt > task.report.attempt
        last = None if home == self.context.store else self._seen.get(key)
        return last is None or attempt > last

    def _accept(self, task: AcceptedAttempt) -> AcceptedAttempt:
        key = task.report.key
        if earlier := self._live.get(key):  # its home has given it up
            self._end(
                earlier, Ending(RunStatus.CANCELLED, message="a retry replaced it"), kill=True
            )
            self._report(earlier)
        if task.home != self.context.store:  # a letter from this store is never repeated
            self._seen.put(key, task.report.attempt)
            self._seen.expire(key, KEEP_S)
        self._live[key] = task
        self._tasks.put(key, task)
        return task

    def _admit(self, task: AcceptedAttempt, start: StartAttempt) -> None:
        catalogue = self.context.catalogue
        try:
            job = installed(catalogue, start.job, self.context.store)
            scope = scope_of(catalogue, job, start.layers, start.reserved, start.attempt)
            job, params = prepare(job, scope)
            for guard in self.guards:
                guard(start, job, params)
        except TiendasError as error:
            self._end(task, Ending(RunStatus.FAILED, message=str(error), refused=True))
            return
        task.report.idempotent = job.idempotent
        self._launches[start.key] = Launch(start, job, params)
        locks = start.locks + job.locks
        task.report.waiting = self._claims.why_queued(locks)
        self._claims.claim(_holder(task), locks, partial(self._queue, task, start.options.depth))

    def _queue(self, task: AcceptedAttempt, depth: int) -> None:
        had_locks, task.report.waiting = task.report.waiting, NO_WORKER
        self._ready[depth][task.report.key] = None
        # Not at once: the rest of this step may yet stop it.
        self.context.chores.append(partial(self._launch, depth))
        if had_locks:
            self._report(task)

    def _launch(self, depth: int) -> None:
        ready = self._ready[depth]
        while ready and self._busy_workers[depth] < self.context.catalogue.workers:
            key = next(iter(ready))
            del ready[key]
            self._busy_workers[depth] += 1
            self._running.add(key)
            task = self._live[key]
            task.start, task.report.started, task.report.waiting = None, True, ""
            self._tasks.put(key, task)
            self.context.actions.append(self._launches[key])
            self._set_clock(task, "idle", WORKER_START_S, "no worker took it up in")
            self._report(task)

    def _began(self, began: Began) -> None:
        if began.key in self._running:
            self._stir(began.key)
            if timeout_s := self._launches[began.key].start.timeout_s:
                self._set_clock(self._live[began.key], "timeout", timeout_s, "it ran for more than")

    def _stir(self, key: str) -> None:
        idle_s = self._launches[key].start.idle_s
        self._set_clock(self._live[key], "idle", idle_s, "it was silent for")

    def _set_clock(self, task: AcceptedAttempt, clock: str, seconds: float, words: str) -> None:
        ending = Ending(RunStatus.TIMEOUT, message=f"{words} {seconds:g} s")
        ring = partial(self._end, task, ending, kill=True)
        self.context.after(seconds, (clock, task.report.key), ring)

    def _told(self, told: Told) -> None:
        if told.key in self._running:
            self._stir(told.key)
            task = self._live[told.key]
            report = task.report
            is_caught_up = not report.notes  # if not, the answer to the last report sends the next
            report.notes += told.notes
            if told.progress is not None:
                report.progress, report.doing = told.progress, told.doing
            if is_caught_up and (told.notes or told.progress is not None):
                self._report(task)

    def _look(self, look: Look) -> None:
        if look.key in self._running:
            task = self._live[look.key]
            notes = task.report.notes_from + len(task.report.notes)
            self._report(task)
            self.context.post(task.home, Peek(look.key, task.report.attempt, look.number, notes))

    def _view(self, _: int, view: RunView) -> None:
        if view.key in self._running:
            self.context.actions.append(view)

    def _remember(self, asked: Remember) -> None:
        name = f"{asked.key} {asked.name}"
        kept = self._memos.get(name)
        if kept is None and asked.value is not None:
            self._memos.put(name, kept := asked.value)
            self._memos.expire(name, KEEP_S)
        self.context.actions.append(KeptValue(asked.key, asked.number, kept))

    def _ended(self, ended: Ended) -> None:
        if ended.key in self._running:
            self._end(self._live[ended.key], ended.ending)

    def _end(self, task: AcceptedAttempt, ending: Ending, *, kill: bool = False) -> None:
        key = task.report.key
        if task.report.ending:
            return
        if kill and key in self._running:
            self.context.actions.append(Kill(key))
        task.start, task.report.ending = None, ending
        self._tasks.put(key, task)
        launch = self._launches.pop(key, None)
        depth = launch.start.options.depth if launch else 0
        self._busy_workers[depth] -= key in self._running
        self._running.discard(key)
        self._ready[depth].pop(key, None)
        for clock in _CLOCKS:
            self.context.timers.cancel((clock, key))
        self._claims.release(_holder(task))
        self._report(task)
        self.context.chores.append(partial(self._launch, depth))

    def _report(self, task: AcceptedAttempt) -> None:
        if task.report.ending:
            self.on_report(task.report.key)
        self.context.post(task.home, task.report)
        if task.home != self.context.store:
            self.context.after(
                task.pulse_s, ("report", task.report.key), partial(self._report, task)
            )

    def _noted(self, _: int, noted: Noted) -> None:
        if not (task := self._task(noted.key, noted.attempt)):
            return
        report = task.report
        if noted.ended and report.ending:
            del self._live[noted.key]
            self._tasks.delete(noted.key)
            self.context.timers.cancel(("report", noted.key))
        elif noted.notes > report.notes_from:
            report.notes = report.notes[noted.notes - report.notes_from :]
            report.notes_from = noted.notes
            if report.notes:
                self._report(task)

    def _task(self, key: str, attempt: int) -> AcceptedAttempt | None:
        task = self._live.get(key)
        return task if task and task.report.attempt == attempt else None


def _holder(task: AcceptedAttempt) -> str:
    return f"{task.report.key}/{task.report.attempt}"
