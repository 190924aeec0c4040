"""How a run moves along its graph: joins, unneeded steps, failures, pipelines and run locks."""

from collections import deque
from functools import partial

from tiendas.jobs.model.limits import KEEP_S
from tiendas.jobs.model.peer_messages import PULSE_S
from tiendas.jobs.model.records import JobRun, StepRecord
from tiendas.jobs.model.specs import FAILURES, OPEN, FlowPlan, FlowStep, RunStatus
from tiendas.jobs.planning.graph import Graph, lock_name
from tiendas.jobs.rules.attempts import Attempts
from tiendas.jobs.rules.context import LAST, EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.locks import LockClaims
from tiendas.jobs.rules.open_run import OpenRun, holds


def run_key(run: str) -> str:
    """Sorts as the runs were started."""
    return run.rjust(24, "0")


class Flows(EnginePart):
    def __init__(self, desk: EngineContext, claims: LockClaims) -> None:
        super().__init__(desk)
        self.sets = Attempts(desk, self._save, self._end_step)
        self.courses: dict[str, OpenRun] = {}  # the open runs, oldest first
        self.runs = RowTable(desk, "runs", JobRun)
        self.plans = RowTable(desk, "plans", FlowPlan)
        self.steps = RowTable(desk, "steps", StepRecord)
        self._open = RowTable(desk, "open", str)
        self._claims = claims
        self._ended: deque[tuple[OpenRun, StepRecord]] = deque()
        self._unneeded: deque[tuple[OpenRun, FlowStep]] = deque()  # they ended at their joins

    @property
    def busy(self) -> bool:
        return bool(self.courses)

    def stored_steps(self, run: str) -> list[StepRecord]:
        return [record for _, record in self.steps.scan(f"{run}/", f"{run}/{LAST}")]

    def resume(self) -> None:
        for key, name in self._open.scan():
            run, plan = self.runs.get(key), self.plans.get(name)
            assert run and plan
            course = OpenRun(self.desk, self.steps, run, Graph(plan), self.stored_steps(name))
            self.courses[name] = course
            course.is_stopping = (
                run.verdict is not RunStatus.OK and plan.on_failure != "finish_possible"
            )
            is_queued = run.status is RunStatus.QUEUED
            self._claims.claim(
                run.uuid, plan.locks, partial(self._go, course) if is_queued else None
            )
            for step in plan.steps:
                self._resume_step(course, step, course.steps[step.name])

    def _resume_step(self, course: OpenRun, step: FlowStep, record: StepRecord) -> None:
        for link in step.after:
            if course.steps[link.step].status not in OPEN:
                course.count_link(link, step)
            course.needed[link.step] -= record.status is not RunStatus.WAITING and _lets_go(
                course, step
            )
        if record.holds_lock and step.take:
            self._claims.claim(_holder(course, step), [step.take], None)
        if record.status is RunStatus.QUEUED:
            self.desk.chores.append(partial(self._pass_gate, course, step))
        elif record.status is RunStatus.RUNNING:
            self.sets.take_up(course, record)
        elif record.status is RunStatus.WAITING:  # the stores get a moment to tell what they did
            self._time_join(course, step, at_least_s=3 * PULSE_S)

    def begin(self, run: JobRun, graph: Graph) -> None:
        plan = graph.plan
        course = OpenRun(self.desk, self.steps, run, graph, [])
        earlier = self._earlier(course) if plan.overlap == "skip" else []
        self.courses[run.id] = course
        self.plans.put(run.id, plan)
        self._open.put(run_key(run.id), run.id)
        self._save(run)
        course.emit("run_started", text=run.options.author)
        if earlier:
            self.call_off(course, RunStatus.SKIPPED, f"run {earlier[0].run.id} is still going")
        else:
            self._claims.claim(run.uuid, plan.locks, partial(self._go, course))

    def call_off(self, course: OpenRun, verdict: RunStatus, why: str) -> None:
        course.run.verdict, course.run.message = verdict, why
        self._stop(course, verdict, why, kill=True)
        self._follow()

    def _save(self, run: JobRun) -> None:
        self.runs.put(run_key(run.id), run)

    def _go(self, course: OpenRun) -> None:
        course.run.status = RunStatus.RUNNING
        self._save(course.run)
        for step in course.plan.steps:
            if not step.after:
                self._fire(course, step)

    def _fire(self, course: OpenRun, step: FlowStep) -> None:
        record = course.steps[step.name]
        record.status = RunStatus.QUEUED
        course.save(record)
        self._let_go_of_parents(course, step)
        self.desk.chores.append(partial(self._pass_gate, course, step))

    def _pass_gate(self, course: OpenRun, step: FlowStep) -> None:
        if course.steps[step.name].status is not RunStatus.QUEUED:
            return
        plan = course.plan
        earlier = self._earlier(course) if plan.overlap == "pipeline" else []
        if all(each.has_cleared(step.name, plan.level) for each in earlier):
            start = partial(self._start, course, step)
            self._claims.claim(_holder(course, step), [step.take] if step.take else [], start)
        else:
            course.gated.add(step.name)

    def _earlier(self, course: OpenRun) -> list[OpenRun]:
        mine = run_key(course.run.id)
        return [each for each in self._siblings(course) if run_key(each.run.id) < mine]

    def _siblings(self, course: OpenRun) -> list[OpenRun]:
        return [each for each in self.courses.values() if each.run.flow == course.run.flow]

    def _open_gates(self, course: OpenRun, names: list[str] | None) -> None:
        for later in [each for each in self._siblings(course) if each.gated]:
            for name in sorted(later.gated.intersection(later.gated if names is None else names)):
                later.gated.remove(name)
                self.desk.chores.append(partial(self._pass_gate, later, later.graph.steps[name]))

    def _start(self, course: OpenRun, step: FlowStep) -> None:
        record = course.steps[step.name]
        record.status, record.started_at = RunStatus.RUNNING, self.desk.now.utc
        record.holds_lock = step.take is not None
        course.emit("step_started", step=step.name)
        stores = course.graph.stores(step, self.desk.store, self.desk.stores)
        if stores and step.on == "matched":
            stores = course.matched(step)
        if stores:
            self.sets.begin(course, record, stores)
        elif step.job:
            self._end_step(course, record, RunStatus.SKIPPED, "no store matched")
        else:
            self._end_step(course, record, RunStatus.OK, "")

    def _end_step(self, course: OpenRun, record: StepRecord, status: RunStatus, why: str) -> None:
        self._close(course, record, status, why)
        self._follow()

    def _close(self, course: OpenRun, record: StepRecord, status: RunStatus, why: str) -> None:
        """Ends a step. What follows from that is left to `_follow`."""
        step, was_waiting = course.graph.steps[record.name], record.status is RunStatus.WAITING
        self.sets.stop(course, record)
        record.status, record.message, record.ended_at = status, why, self.desk.now.utc
        links = course.graph.links_from[step.name]
        if status in FAILURES and not any(holds(link, record) for link, _ in links):
            record.blamed = True
        course.open_steps -= 1
        course.save(record)
        results = {str(each.store): each.state or str(each.status) for each in record.members}
        states = ",".join(record.states)
        course.emit(
            "step_ended", step=step.name, status=status, state=states, text=why, data=results
        )
        if not record.holds_lock:
            self._claims.release(_holder(course, step))
        self._ended.append((course, record))
        if was_waiting:
            self._unneeded.append((course, step))

    def _follow(self) -> None:
        """A loop and not a recursion, since one ending can run down a chain of any length."""
        while self._ended or self._unneeded:
            if self._unneeded:
                self._let_go_of_parents(*self._unneeded.popleft())
                continue
            course, record = self._ended.popleft()
            self._follow_step(course, course.graph.steps[record.name], record)
            if not course.open_steps:
                self.desk.chores.append(partial(self._finish, course))

    def _follow_step(self, course: OpenRun, step: FlowStep, record: StepRecord) -> None:
        if step.free and record.started_at is not None:
            self._free(course, step.free)
        if record.blamed and course.run.verdict is RunStatus.OK:
            self._fail(course, record)
        links = course.graph.links_from[step.name]
        for link, child in links:
            course.count_link(link, child)
        for _, child in links:
            if course.steps[child.name].status is RunStatus.WAITING:
                self._join(course, child)
        if len(self.courses) > 1:
            self._open_gates(course, [step.name, *course.graph.parents(step)])

    def _join(self, course: OpenRun, step: FlowStep) -> None:
        record, links = course.steps[step.name], len(step.after)
        need = links if step.join == "all" else 1
        if course.holding[step.name] >= need:
            self._fire(course, step)
        elif links - course.broken[step.name] >= need:
            if record.first_arrival_at is None and step.wait_s is not None:
                record.first_arrival_at = self.desk.now.utc
                course.save(record)
                self._time_join(course, step)
        elif step.name in course.doomed:
            record.blamed = True
            self._close(course, record, RunStatus.CANCELLED, "it depends on a step that failed")
        else:
            self._close(course, record, RunStatus.SKIPPED, "")

    def _time_join(self, course: OpenRun, step: FlowStep, at_least_s: float = 0.0) -> None:
        record = course.steps[step.name]
        if record.first_arrival_at is not None and step.wait_s is not None:
            left_s = min(record.first_arrival_at + step.wait_s - self.desk.now.utc, step.wait_s)
            why = f"its links did not hold within {step.wait_s:g} s of the first arrival"
            ring = partial(self._end_step, course, record, RunStatus.TIMEOUT, why)
            self.desk.after(max(left_s, at_least_s), ("join", course.run.id, step.name), ring)

    def _let_go_of_parents(self, course: OpenRun, step: FlowStep) -> None:
        """The step waits at its join no more."""
        self.desk.timers.cancel(("join", course.run.id, step.name))
        for link in step.after if _lets_go(course, step) else ():
            course.needed[link.step] -= 1
            parent = course.steps[link.step]
            if not course.needed[link.step] and parent.status in OPEN:
                self._close(course, parent, RunStatus.CANCELLED, f"{step.name} no longer needs it")

    def _fail(self, course: OpenRun, record: StepRecord) -> None:
        run, policy = course.run, course.plan.on_failure
        run.verdict = RunStatus.FAILED
        run.message = f"{record.name} ended as {record.status}"
        run.message += f": {record.message}" if record.message else ""
        course.emit("run_failing", step=record.name, status=record.status, text=run.message)
        self._save(run)
        if policy != "finish_possible":
            why = f"{record.name} ended as {record.status}"
            self._stop(course, RunStatus.CANCELLED, why, kill=policy == "cancel_all")

    def _stop(self, course: OpenRun, status: RunStatus, why: str, *, kill: bool) -> None:
        course.is_stopping = True
        for record in [each for each in course.steps.values() if each.status in OPEN]:
            if kill or record.status is not RunStatus.RUNNING:
                self._close(course, record, status, why)
            else:
                self.sets.stop(course, record, only_if_queued=True)

    def _free(self, course: OpenRun, lock: str) -> None:
        for step in course.plan.steps:
            record = course.steps[step.name]
            if record.holds_lock and lock_name(step.take or "") == lock:
                record.holds_lock = False
                course.save(record)
                self._claims.release(_holder(course, step))
                return

    def _finish(self, course: OpenRun) -> None:
        run = course.run
        if not self.courses.pop(run.id, None):
            return
        run.status, run.ended_at = run.verdict, self.desk.now.utc
        self._save(run)
        self._open.delete(run_key(run.id))
        self.runs.expire(run_key(run.id), KEEP_S)
        self.plans.expire(run.id, KEEP_S)
        self.steps.expire(f"{run.id}/", KEEP_S, as_prefix=True)
        self._claims.release(run.uuid)
        for step in course.plan.steps:
            if step.take:
                self._claims.release(_holder(course, step))
        course.emit("run_ended", status=run.status, text=run.message)
        self._open_gates(course, None)


def _lets_go(course: OpenRun, step: FlowStep) -> bool:
    """After a failure, `on_failure` decides what becomes of a step's parents."""
    record = course.steps[step.name]
    after_failure = record.status is RunStatus.CANCELLED and (record.blamed or course.is_stopping)
    return step.stop_unneeded and not after_failure


def _holder(course: OpenRun, step: FlowStep) -> str:
    return f"{course.run.uuid}+{step.name}"
