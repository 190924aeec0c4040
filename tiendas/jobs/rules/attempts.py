"""A home's running steps: one member a store, each with its attempts, retries and reports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.msgpack import encode
from msgspec.structs import replace

from tiendas.jobs.model.limits import KEEP_S, MAX_PARAMS_BYTES, MAX_REDOS, MAX_SHARED_BYTES
from tiendas.jobs.model.peer_messages import (
    PULSE_S,
    AttemptNote,
    AttemptReport,
    Ending,
    Noted,
    Peek,
    Peer,
    RunView,
    StartAttempt,
    StopAttempt,
)
from tiendas.jobs.model.records import (
    SILENT,
    UNCONFIRMED,
    EventKind,
    JobEvent,
    JobRun,
    StepMember,
    StepRecord,
)
from tiendas.jobs.model.specs import FAILURES, OPEN, FlowStep, RunStatus
from tiendas.jobs.planning.params import step_layers
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.open_run import OpenRun
from tiendas.jobs.rules.stops import PendingStop, Stops

MAX_PEERS_SHOWN = 2_000
MISSED_S = 3.0  # of silence, before a member says so


@dataclass
class _OpenAttempt:
    open_run: OpenRun
    step: FlowStep
    record: StepRecord
    member: StepMember
    heard_at: float = 0.0

    @property
    def key(self) -> str:
        return _key(self.open_run, self.record, self.member)

    @property
    def pulse_s(self) -> float:
        return max(0.05, min(PULSE_S, self.step.reach_s / 5))

    def emit(self, kind: EventKind, **fields: object) -> None:
        store, attempt = self.member.store, self.member.attempt
        self.open_run.emit(kind, step=self.step.name, store=store, attempt=attempt, **fields)


def _key(open_run: OpenRun, record: StepRecord, member: StepMember) -> str:
    return f"{open_run.run.uuid}/{record.name}/{member.slot}"


class Attempts(EnginePart):
    def __init__(
        self,
        context: EngineContext,
        save_run: Callable[[JobRun], None],
        stops: Stops,
        end_step: Callable[[OpenRun, StepRecord, RunStatus, str], None],
    ) -> None:
        super().__init__(context)
        self.letters = {AttemptReport: self._report, Peek: self._peek}
        self._save_run = save_run
        self._stops = stops
        self._end_step = end_step
        self._open: dict[str, _OpenAttempt] = {}
        self._lost = RowTable(
            context, "lost", JobEvent
        )  # given up as unreachable, and yet to report

    def begin(self, open_run: OpenRun, record: StepRecord, stores: list[int]) -> None:
        record.members = [StepMember(store, store) for store in stores]
        for member in record.members:
            self._send(self._track(open_run, record, member))

    def take_up(self, open_run: OpenRun, record: StepRecord) -> None:
        """After a restart. The time that the home was down does not count against `reach`."""
        for member in [each for each in record.members if each.status in OPEN]:
            each = self._track(open_run, record, member)
            if member.retry_at is not None:
                self._wait_to_retry(each)
            elif member.store != self.context.store:
                self._chase(each)

    def stop(self, open_run: OpenRun, record: StepRecord, *, only_if_queued: bool = False) -> None:
        for member in [each for each in record.members if each.status in OPEN]:
            each = self._open[_key(open_run, record, member)]
            if not only_if_queued:
                member.silent, member.message = False, ""
                self._close(each, RunStatus.CANCELLED)
            if member.retry_at is None and not (only_if_queued and member.attempt):
                self._withdraw(each, only_if_queued=only_if_queued)

    def _withdraw(self, each: _OpenAttempt, *, only_if_queued: bool) -> None:
        member, store = each.member, each.member.store
        letter = StopAttempt(each.key, member.attempt, only_if_queued)
        if store == self.context.store:
            self.context.post(store, letter)
        elif not only_if_queued:  # one that is still on its way is left to run with the rest
            member.status, member.message = RunStatus.CANCELLING, UNCONFIRMED
            run, step = each.open_run.run.id, each.step.name
            stop = PendingStop(run, step, member.slot, store, letter, [store])
            self._stops.order(f"{each.key}/{member.attempt}", stop)

    def _track(self, open_run: OpenRun, record: StepRecord, member: StepMember) -> _OpenAttempt:
        each = _OpenAttempt(
            open_run, open_run.graph.steps[record.name], record, member, self.context.now.steady
        )
        self._open[each.key] = each
        return each

    def _send(self, each: _OpenAttempt) -> None:
        each.member.retry_at, each.heard_at = None, self.context.now.steady
        each.open_run.save(each.record)
        self._post_start(each)
        if each.member.store != self.context.store:
            self._watch(each)

    def _post_start(self, each: _OpenAttempt) -> None:
        open_run, step, member, run = each.open_run, each.step, each.member, each.open_run.run
        assert step.job
        layers = step_layers(
            open_run.plan, step, run.arguments, open_run.inherited(step, member.store)
        )
        if layers and len(encode(layers)) > MAX_PARAMS_BYTES:
            message = f"its parameters take more than {MAX_PARAMS_BYTES // 1024} KiB"
            ending = Ending(RunStatus.FAILED, message=message, refused=True)
            report = AttemptReport(each.key, member.attempt, ending=ending)
            self.context.chores.append(partial(self._report, member.store, report))
            return
        start = StartAttempt(
            each.key,
            member.attempt,
            step.job,
            step.name,
            layers,
            run.reserved,
            run.options,
            step.idle_s,
            each.pulse_s,
            step.timeout_s,
            step.locks,
            run.shared,
        )
        self.context.post(member.store, start)

    def _watch(self, each: _OpenAttempt) -> None:
        left_s = each.heard_at + each.step.reach_s - self.context.now.steady
        wait_s = min(1.5 * each.pulse_s, left_s + 1e-6)
        self.context.after(wait_s, ("member", each.key), partial(self._chase, each))

    def _chase(self, each: _OpenAttempt) -> None:
        member, reach_s = each.member, each.step.reach_s
        if self.context.now.steady < each.heard_at + reach_s:
            if self.context.now.steady >= each.heard_at + MISSED_S:
                member.silent, member.message = True, SILENT
            self._post_start(each)  # a store that has it already answers with its report
            self._watch(each)
            return
        run, name = each.open_run.run, f"{each.key}/{member.attempt}"
        late = JobEvent("late", run=run.id, flow=run.flow, step=each.step.name, store=member.store)
        self._lost.put(name, late)
        self._lost.expire(name, KEEP_S)
        if (
            member.status is RunStatus.QUEUED and not member.idempotent
        ):  # it may never have answered
            known = self.context.catalogue.jobs.get(each.step.job or "")
            member.idempotent = bool(known and known.idempotent)
        message = f"no word from store {member.store} for {reach_s:g} s: the outcome is unknown"
        self._conclude(each, Ending(RunStatus.UNREACHABLE, message=message))

    def _report(self, store: int, report: AttemptReport) -> None:
        each = self._find(store, report.key, report.attempt)
        if each is None:
            self._answer_stray(store, report)
            return
        member = each.member
        each.heard_at, member.idempotent = self.context.now.steady, report.idempotent
        if member.silent:
            member.silent, member.message = False, ""
        if store != self.context.store:
            self._watch(each)
        if not report.started:
            member.message = report.waiting
        elif member.status is RunStatus.QUEUED:
            member.status, member.message = RunStatus.RUNNING, ""
            each.open_run.save(each.record)
            each.emit("attempt_started")
        if not (report.started or report.ending or member.attempt) and each.open_run.is_stopping:
            self.context.post(store, StopAttempt(report.key, report.attempt, only_if_queued=True))
        for note in report.notes[max(0, member.notes - report.notes_from) :]:
            self._take_note(each, note)
            each.open_run.save(each.record)
        member.notes = max(member.notes, report.notes_from + len(report.notes))
        if report.progress is not None:
            if member.progress is None or int(100 * member.progress) != int(100 * report.progress):
                each.emit("progress", text=report.doing, data={"progress": report.progress})
            member.progress, member.message = report.progress, report.doing
        if report.notes or report.ending:
            noted = Noted(report.key, report.attempt, member.notes, report.ending is not None)
            self.context.post(store, noted)
        if report.ending:
            self._conclude(each, report.ending)

    def _find(self, store: int, key: str, attempt: int) -> _OpenAttempt | None:
        each = self._open.get(key)
        return (
            each if each and (each.member.store, each.member.attempt) == (store, attempt) else None
        )

    def _answer_stray(self, store: int, report: AttemptReport) -> None:
        name = f"{report.key}/{report.attempt}"
        late = None if store == self.context.store else self._lost.get(name)
        if ending := report.ending:
            self.context.post(store, Noted(report.key, report.attempt, 0, ended=True))
            self._stops.confirm(name, replace(ending))
            if late:
                late.attempt, late.status, late.state = report.attempt, ending.status, ending.state
                late.text, late.data = ending.message, ending.outputs
                self.context.emit(late)
                self._lost.delete(name)
        else:  # one that carried on through a cut may finish, to tell how it went
            self.context.post(
                store, StopAttempt(report.key, report.attempt, only_if_queued=bool(late))
            )

    def _take_note(self, each: _OpenAttempt, note: AttemptNote) -> None:
        run = each.open_run.run
        if note.kind != "share":
            each.emit(note.kind, text=note.text, data=note.data)
        elif len(encode(shared := run.shared | note.data)) <= MAX_SHARED_BYTES:
            run.shared = shared
            self._save_run(run)
        else:
            each.emit("log", text=f"not shared: the map holds {MAX_SHARED_BYTES // 1024} KiB")

    def _peek(self, store: int, peek: Peek) -> None:
        each = self._find(store, peek.key, peek.attempt)
        if each and each.member.notes >= peek.notes:
            peers = [
                Peer(record.name, member.store, member.status, member.state, member.progress)
                for record in each.open_run.steps.values()
                for member in record.members
                if member is not each.member
            ]
            shared = each.open_run.run.shared
            self.context.post(
                store, RunView(peek.key, peek.number, shared, peers[-MAX_PEERS_SHOWN:])
            )

    def _conclude(self, each: _OpenAttempt, ending: Ending) -> None:
        member, step = each.member, each.step
        may_redo = member.attempt - member.failures < MAX_REDOS
        asks_again = ending.redo or ending.redirect is not None
        if asks_again and not may_redo:
            ending = Ending(RunStatus.FAILED, message=f"over {MAX_REDOS} redos", refused=True)
        elif ending.redirect is not None and ending.redirect not in self.context.stores:
            message = f"it asked for store {ending.redirect}, and the chain has no such open store"
            ending = Ending(RunStatus.FAILED, message=message, refused=True)
        each.emit("attempt_ended", status=ending.status, state=ending.state, text=ending.message)
        member.silent, member.message = False, ending.message
        may_retry = member.idempotent or ending.status is not RunStatus.UNREACHABLE
        if ending.redo or ending.redirect is not None:
            member.store = member.store if ending.redirect is None else ending.redirect
            self._again(each, 0)
        elif ending.interrupted and member.idempotent and may_redo:
            self._again(each, 0)
        elif (
            ending.status in FAILURES
            and may_retry
            and not ending.refused
            and (member.failures < step.retries)
        ):
            member.failures += 1
            member.message = f"it waits {step.backoff_s:g} s to try again: {ending.message}"
            self._again(each, step.backoff_s)
        else:
            member.take_ending(ending)
            self._close(each, ending.status)
            if all(other.status not in OPEN for other in each.record.members):
                self._end_step(each.open_run, each.record, *_verdict(step, each.record.members))

    def _again(self, each: _OpenAttempt, wait_s: float) -> None:
        member = each.member
        member.attempt += 1
        member.status, member.notes, member.progress = RunStatus.QUEUED, 0, None
        member.retry_at = self.context.now.utc + wait_s
        each.open_run.save(each.record)
        self._wait_to_retry(each)

    def _wait_to_retry(self, each: _OpenAttempt) -> None:
        left_s = min((each.member.retry_at or 0) - self.context.now.utc, each.step.backoff_s)
        self.context.after(max(0.0, left_s), ("member", each.key), partial(self._send, each))

    def _close(self, each: _OpenAttempt, status: RunStatus) -> None:
        each.member.status = status
        each.open_run.save(each.record)
        self.context.timers.cancel(("member", each.key))
        del self._open[each.key]


def _verdict(step: FlowStep, members: list[StepMember]) -> tuple[RunStatus, str]:
    need = {"all": len(members), "any": 1}[step.need] if isinstance(step.need, str) else step.need
    done = sum(member.status is RunStatus.OK for member in members)
    if done >= need:
        return RunStatus.OK, ""
    for status in (*FAILURES, RunStatus.CANCELLED):
        for member in members:
            if member.status is status:
                return status, member.message and f"store {member.store}: {member.message}"
    return RunStatus.FAILED, f"it needs {need} stores, and only {done} matched"
