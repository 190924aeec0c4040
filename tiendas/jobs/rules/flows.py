"""How a run moves along its graph: joins, unneeded steps, failures, pipelines and run locks."""

from collections import deque
from functools import partial

from tiendas.jobs.model.peer_messages import PULSE_S
from tiendas.jobs.model.records import JobRun, StepRecord
from tiendas.jobs.model.specs import FAILURES, OPEN, FlowStep, RunStatus
from tiendas.jobs.planning.graph import Graph, lock_name
from tiendas.jobs.rules.attempts import Attempts
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.locks import LockClaims
from tiendas.jobs.rules.open_run import OpenRun, holds
from tiendas.jobs.rules.run_book import RunBook, run_key
from tiendas.jobs.rules.stops import Stops


class Flows(EnginePart):
    def __init__(self, context: EngineContext, claims: LockClaims) -> None:
        super().__init__(context)
        self.book = RunBook(context)
        self.stops = Stops(context, self.book)
        self.attempts = Attempts(context, self.book.save, self.stops, self._end_step)
        self._open = RowTable(context, "open", str)
        self._claims = claims
        self._ended: deque[tuple[OpenRun, StepRecord]] = deque()
        self._unneeded: deque[tuple[OpenRun, FlowStep]] = deque()  # they ended at their joins

    @property
    def busy(self) -> bool:
        return bool(self.book.open_runs)

    def resume(self) -> None:
        for key, name in self._open.scan():
            run, plan = self.book.runs.get(key), self.book.plans.get(name)
            assert run and plan
            open_run = OpenRun(
                self.context, self.book.steps, run, Graph(plan), self.book.stored_steps(name)
            )
            self.book.open_runs[name] = open_run
            open_run.is_stopping = (
                run.verdict is not RunStatus.OK and plan.on_failure != "finish_possible"
            )
            is_queued = run.status is RunStatus.QUEUED
            self._claims.claim(
                run.uuid, plan.locks, partial(self._go, open_run) if is_queued else None
            )
            for step in plan.steps:
                self._resume_step(open_run, step, open_run.steps[step.name])

    def _resume_step(self, open_run: OpenRun, step: FlowStep, record: StepRecord) -> None:
        for link in step.after:
            if open_run.steps[link.step].status not in OPEN:
                open_run.count_link(link, step)
            open_run.needed[link.step] -= record.status is not RunStatus.WAITING and _lets_go(
                open_run, step
            )
        if record.holds_lock and step.take:
            self._claims.claim(_holder(open_run, step), [step.take], None)
        if record.status is RunStatus.QUEUED:
            self.context.chores.append(partial(self._pass_gate, open_run, step))
        elif record.status is RunStatus.RUNNING:
            self.attempts.take_up(open_run, record)
        elif record.status is RunStatus.WAITING:  # the stores get a moment to tell what they did
            self._time_join(open_run, step, at_least_s=3 * PULSE_S)

    def begin(self, run: JobRun, graph: Graph) -> None:
        plan = graph.plan
        open_run = OpenRun(self.context, self.book.steps, run, graph, [])
        earlier = self._earlier(open_run) if plan.overlap == "skip" else []
        self.book.open_runs[run.id] = open_run
        self.book.plans.put(run.id, plan)
        self._open.put(run_key(run.id), run.id)
        self.book.save(run)
        open_run.emit("run_started", text=run.options.author)
        if earlier:
            self._call_off(open_run, RunStatus.SKIPPED, f"run {earlier[0].run.id} is still going")
        else:
            run.message = self._claims.why_queued(plan.locks)
            self._claims.claim(run.uuid, plan.locks, partial(self._go, open_run))

    def cancel(self, name: str, why: str) -> None:
        if (open_run := self.book.open_runs.get(name)) and open_run.open_steps:
            self._call_off(open_run, RunStatus.CANCELLED, why)

    def _call_off(self, open_run: OpenRun, verdict: RunStatus, why: str) -> None:
        open_run.run.verdict, open_run.run.message = verdict, why
        self._stop(open_run, verdict, why, kill=True)
        self._follow()

    def _go(self, open_run: OpenRun) -> None:
        open_run.run.status, open_run.run.message = RunStatus.RUNNING, ""
        self.book.save(open_run.run)
        for step in open_run.plan.steps:
            if not step.after:
                self._fire(open_run, step)

    def _fire(self, open_run: OpenRun, step: FlowStep) -> None:
        record = open_run.steps[step.name]
        record.status = RunStatus.QUEUED
        open_run.save(record)
        self._let_go_of_parents(open_run, step)
        self.context.chores.append(partial(self._pass_gate, open_run, step))

    def _pass_gate(self, open_run: OpenRun, step: FlowStep) -> None:
        record = open_run.steps[step.name]
        if record.status is not RunStatus.QUEUED:
            return
        plan = open_run.plan
        earlier = self._earlier(open_run) if plan.overlap == "pipeline" else []
        if ahead := [each for each in earlier if not each.has_cleared(step.name, plan.level)]:
            record.message = f"it waits for the earlier run {ahead[-1].run.id}"
            open_run.gated.add(step.name)
        else:
            locks = [step.take] if step.take else []
            record.message = self._claims.why_queued(locks)
            self._claims.claim(_holder(open_run, step), locks, partial(self._start, open_run, step))

    def _earlier(self, open_run: OpenRun) -> list[OpenRun]:
        mine = run_key(open_run.run.id)
        return [each for each in self._siblings(open_run) if run_key(each.run.id) < mine]

    def _siblings(self, open_run: OpenRun) -> list[OpenRun]:
        return [each for each in self.book.open_runs.values() if each.run.flow == open_run.run.flow]

    def _open_gates(self, open_run: OpenRun, names: list[str] | None) -> None:
        for later in [each for each in self._siblings(open_run) if each.gated]:
            for name in sorted(later.gated.intersection(later.gated if names is None else names)):
                later.gated.remove(name)
                self.context.chores.append(partial(self._pass_gate, later, later.graph.steps[name]))

    def _start(self, open_run: OpenRun, step: FlowStep) -> None:
        record = open_run.steps[step.name]
        record.status, record.started_at = RunStatus.RUNNING, self.context.now.utc
        record.holds_lock, record.message = step.take is not None, ""
        open_run.emit("step_started", step=step.name)
        stores = open_run.graph.stores(step, self.context.store, self.context.stores)
        if stores and step.on == "matched":
            stores = open_run.matched(step)
        if stores:
            self.attempts.begin(open_run, record, stores)
        elif step.job:
            self._end_step(open_run, record, RunStatus.SKIPPED, "no store matched")
        else:
            self._end_step(open_run, record, RunStatus.OK, "")

    def _end_step(self, open_run: OpenRun, record: StepRecord, status: RunStatus, why: str) -> None:
        self._close(open_run, record, status, why)
        self._follow()

    def _close(self, open_run: OpenRun, record: StepRecord, status: RunStatus, why: str) -> None:
        """Ends a step. What follows from that is left to `_follow`."""
        step, was_waiting = open_run.graph.steps[record.name], record.status is RunStatus.WAITING
        self.attempts.stop(open_run, record)
        record.status, record.message, record.ended_at = status, why, self.context.now.utc
        links = open_run.graph.links_from[step.name]
        if status in FAILURES and not any(holds(link, record) for link, _ in links):
            record.blamed = True
        open_run.open_steps -= 1
        open_run.save(record)
        results = {str(each.store): each.state or str(each.status) for each in record.members}
        states = ",".join(record.states)
        open_run.emit(
            "step_ended", step=step.name, status=status, state=states, text=why, data=results
        )
        if not record.holds_lock:
            self._claims.release(_holder(open_run, step))
        self._ended.append((open_run, record))
        if was_waiting:
            self._unneeded.append((open_run, step))

    def _follow(self) -> None:
        """A loop and not a recursion, since one ending can run down a chain of any length."""
        while self._ended or self._unneeded:
            if self._unneeded:
                self._let_go_of_parents(*self._unneeded.popleft())
                continue
            open_run, record = self._ended.popleft()
            self._follow_step(open_run, open_run.graph.steps[record.name], record)
            if not open_run.open_steps:
                self.context.chores.append(partial(self._finish, open_run))

    def _follow_step(self, open_run: OpenRun, step: FlowStep, record: StepRecord) -> None:
        if step.free and record.started_at is not None:
            self._free(open_run, step.free)
        if record.blamed and open_run.run.verdict is RunStatus.OK:
            self._fail(open_run, record)
        links = open_run.graph.links_from[step.name]
        for link, child in links:
            open_run.count_link(link, child)
        for _, child in links:
            if open_run.steps[child.name].status is RunStatus.WAITING:
                self._join(open_run, child)
        if len(self.book.open_runs) > 1:
            self._open_gates(open_run, [step.name, *open_run.graph.parents(step)])

    def _join(self, open_run: OpenRun, step: FlowStep) -> None:
        record, links = open_run.steps[step.name], len(step.after)
        need = links if step.join == "all" else 1
        if open_run.holding[step.name] >= need:
            self._fire(open_run, step)
        elif links - open_run.broken[step.name] >= need:
            if record.first_arrival_at is None and step.wait_s is not None:
                record.first_arrival_at = self.context.now.utc
                open_run.save(record)
                self._time_join(open_run, step)
        elif step.name in open_run.doomed:
            record.blamed = True
            self._close(open_run, record, RunStatus.CANCELLED, "it depends on a step that failed")
        else:
            self._close(open_run, record, RunStatus.SKIPPED, "")

    def _time_join(self, open_run: OpenRun, step: FlowStep, at_least_s: float = 0.0) -> None:
        record = open_run.steps[step.name]
        if record.first_arrival_at is not None and step.wait_s is not None:
            left_s = min(record.first_arrival_at + step.wait_s - self.context.now.utc, step.wait_s)
            why = f"its links did not hold within {step.wait_s:g} s of the first arrival"
            ring = partial(self._end_step, open_run, record, RunStatus.TIMEOUT, why)
            self.context.after(max(left_s, at_least_s), ("join", open_run.run.id, step.name), ring)

    def _let_go_of_parents(self, open_run: OpenRun, step: FlowStep) -> None:
        """The step waits at its join no more."""
        self.context.timers.cancel(("join", open_run.run.id, step.name))
        for link in step.after if _lets_go(open_run, step) else ():
            open_run.needed[link.step] -= 1
            parent = open_run.steps[link.step]
            if not open_run.needed[link.step] and parent.status in OPEN:
                self._close(
                    open_run, parent, RunStatus.CANCELLED, f"{step.name} no longer needs it"
                )

    def _fail(self, open_run: OpenRun, record: StepRecord) -> None:
        run, policy = open_run.run, open_run.plan.on_failure
        run.verdict = RunStatus.FAILED
        run.message = f"{record.name} ended as {record.status}"
        run.message += f": {record.message}" if record.message else ""
        open_run.emit("run_failing", step=record.name, status=record.status, text=run.message)
        self.book.save(run)
        if policy != "finish_possible":
            why = f"{record.name} ended as {record.status}"
            self._stop(open_run, RunStatus.CANCELLED, why, kill=policy == "cancel_all")

    def _stop(self, open_run: OpenRun, status: RunStatus, why: str, *, kill: bool) -> None:
        open_run.is_stopping = True
        for record in [each for each in open_run.steps.values() if each.status in OPEN]:
            if kill or record.status is not RunStatus.RUNNING:
                self._close(open_run, record, status, why)
            else:
                self.attempts.stop(open_run, record, only_if_queued=True)

    def _free(self, open_run: OpenRun, lock: str) -> None:
        for step in open_run.plan.steps:
            record = open_run.steps[step.name]
            if record.holds_lock and lock_name(step.take or "") == lock:
                record.holds_lock = False
                open_run.save(record)
                self._claims.release(_holder(open_run, step))
                return

    def _finish(self, open_run: OpenRun) -> None:
        run = open_run.run
        if not self.book.open_runs.pop(run.id, None):
            return
        run.status, run.ended_at = run.final_status, self.context.now.utc
        self.book.close(run)
        self._open.delete(run_key(run.id))
        self._claims.release(run.uuid)
        for step in open_run.plan.steps:
            if step.take:
                self._claims.release(_holder(open_run, step))
        open_run.emit("run_ended", status=run.verdict, text=run.message)
        self._open_gates(open_run, None)


def _lets_go(open_run: OpenRun, step: FlowStep) -> bool:
    """After a failure, `on_failure` decides what becomes of a step's parents."""
    record = open_run.steps[step.name]
    after_failure = record.status is RunStatus.CANCELLED and (record.blamed or open_run.is_stopping)
    return step.stop_unneeded and not after_failure


def _holder(open_run: OpenRun, step: FlowStep) -> str:
    return f"{open_run.run.uuid}+{step.name}"
