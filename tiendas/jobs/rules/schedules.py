"""Schedules. A turn's runs and the next turn's time are stored together, so none fires twice."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from math import inf
from typing import Literal

from msgspec.structs import replace

from tiendas.jobs.model.limits import KEEP_S, MAX_OPEN_RUNS, MAX_SCHEDULES, one_line
from tiendas.jobs.model.records import JobEvent, Schedule, ScheduleTask
from tiendas.jobs.model.requests import AddSchedule, ChangeSchedule, ReadSchedules
from tiendas.jobs.model.specs import FlowPlan, RunOptions, RunStatus
from tiendas.jobs.model.worker_messages import Filed
from tiendas.jobs.planning.cron import next_turn, turn_after_skips, zone
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable, Timers
from tiendas.jobs.rules.home import Home, digest_of, one_page
from tiendas.jobs.rules.run_book import RunBook, run_key
from tiendas.model.errors import BadInput, ReasonCode, Refused, TiendasError

Operation = Literal["add", "edit", "skip", "pause", "resume", "remove"]

LOOK_S = 10.0  # timers keep steady time, and the wall clock may jump meanwhile
JUST_PAST_S = 60.0  # a time may pass while its request travels
TURNS_A_STEP = 50
BREATH_S = 0.05


class Schedules(EnginePart):
    def __init__(self, context: EngineContext, home: Home, book: RunBook) -> None:
        super().__init__(context)
        self.requests = {
            AddSchedule: partial(self._once, self._add),
            ChangeSchedule: partial(self._once, self._change),
            ReadSchedules: self._read,
        }
        self.signals = {Filed: self._follow_files}
        self.guards: list[Callable[[Operation, Schedule, RunOptions], None]] = []  # they raise
        self._home, self._book = home, book
        self._rows = RowTable(context, "schedules", Schedule)
        self._counters = RowTable(context, "counters", int)
        self._answers: RowTable[tuple[bytes, Schedule]] = RowTable(
            context, "schedule_keys", tuple[bytes, Schedule]
        )
        self._turns = Timers()  # by the wall clock
        self._unfinished: set[str] = set()
        self._of_files: dict[str, str] = {}  # ids, by flow
        self._filed = Filed({}, {})

    @property
    def busy(self) -> bool:
        return self._turns.deadline < inf

    def resume(self) -> None:
        for _, schedule in self._rows.scan():
            self._track(schedule)

    def notice(self, event: JobEvent) -> None:
        run = self._book.run(event.run) if event.kind == "run_ended" else None
        name = run and run.options.schedule
        if not (run and name and (schedule := self._rows.get(run_key(name)))):
            return
        if run.verdict is RunStatus.FAILED:
            _count_failure(schedule, run.started_at, f"run {run.id}: {run.message}")
        elif run.started_at > schedule.failed_at:
            others = self._book.open_runs.keys() & set(schedule.runs)
            if others and run.id in schedule.runs:  # the turn's last run tells
                return
            schedule.last_status = run.verdict
            if run.verdict is RunStatus.OK:
                schedule.failures, schedule.failure = 0, ""
        self._save(schedule)

    def _once(self, do: Callable[..., Schedule], asked: AddSchedule | ChangeSchedule) -> Schedule:
        key = asked.options.key
        # A time is left out, since `--in 1h` gives another each time that it is typed.
        digest = digest_of(replace(asked, when=asked.when and replace(asked.when, at="")))
        if key and (known := self._answers.get(key)):
            if known[0] != digest:
                raise Refused(f"the ref {key} did something else, to schedule {known[1].id}")
            return _shown(known[1])
        schedule = do(asked)
        if key:
            self._answers.put(key, (digest, replace(schedule)))
            self._answers.expire(key, KEEP_S)
        return _shown(schedule)

    def _add(self, asked: AddSchedule) -> Schedule:
        schedule = Schedule(self._next_id(), asked.tasks, asked.when, asked.options)
        self._guard("add", schedule, asked.options)
        self._check_tasks(schedule)
        self._set_time(schedule)
        self._take_id()
        return self._save(schedule)

    def _change(self, asked: ChangeSchedule) -> Schedule:
        old, operation = self._get(asked.schedule), asked.operation
        self._guard(operation, old, asked.options)
        if asked.revision != old.revision and (operation == "edit" or asked.revision is not None):
            changed = f"schedule {old.id} has been changed meanwhile: look at it, and try again"
            raise Refused(changed, ReasonCode.STALE)
        if old.from_file and operation in ("edit", "remove"):
            raise Refused(f"schedule {old.id} comes from the flow file {old.name}: change it there")
        if old.next_at is None and operation in ("skip", "pause", "resume"):
            raise Refused(f"schedule {old.id} has had its turn: edit it to give it another time")
        new = replace(old, revision=old.revision + 1)
        if operation == "remove":
            self._remove(old)
            return new
        if operation == "edit":
            new.tasks, new.when = asked.tasks or old.tasks, asked.when or old.when
            new.options = replace(asked.options, silent=old.options.silent)
            new.options.watchers = asked.options.watchers or old.options.watchers
            new.problem = ""
            self._guard("edit", new, asked.options)
            self._check_tasks(new)
            if new.when != old.when:
                self._set_time(new)
        elif operation == "skip":
            new.skip = asked.turns
        else:
            new.paused = operation == "pause"
            if old.paused and not new.paused and new.when.cron:
                new.next_at = self._coming(new)
        return self._save(new)

    def _read(self, asked: ReadSchedules) -> list[Schedule]:
        if asked.only:
            return [_shown(self._get(asked.only))]
        rows = self._rows.scan(run_key(asked.after) + "\0", limit=asked.limit)
        return one_page([_shown(schedule) for _, schedule in rows])

    def _follow_files(self, filed: Filed) -> None:
        """A file that is broken keeps its schedule, whose turns are then refused aloud."""
        self._filed, context = filed, self.context
        here = {context.store, "each", *["first"] * (context.stores[:1] == [context.store])}
        mine = {name: it for name, it in filed.plans.items() if it.schedule and it.home in here}
        for name in sorted(self._of_files.keys() - mine.keys() - filed.problems.keys()):
            self._remove(self._get(self._of_files[name]))
        for name, plan in mine.items():
            assert plan.schedule
            tasks = [ScheduleTask(plan, follows_file=True)]
            if name in self._of_files:
                old = self._get(self._of_files[name])
                new = replace(old, tasks=tasks, when=plan.schedule)
                if new.when == old.when:
                    self._save(new)
                    continue
                new.revision += 1
            else:
                options = RunOptions("schedule")
                new = Schedule(self._next_id(), tasks, plan.schedule, options, from_file=True)
                self._take_id()
            turn = self._coming(new)
            new.next_at = turn if turn > context.now.utc else None
            self._save(new)

    def _guard(self, operation: Operation, schedule: Schedule, by: RunOptions) -> None:
        for guard in self.guards:
            guard(operation, schedule, by)

    def _check_tasks(self, schedule: Schedule) -> None:
        if len(self._unfinished) >= MAX_SCHEDULES and schedule.id not in self._unfinished:
            raise Refused(f"a home keeps {MAX_SCHEDULES:,} schedules at most: remove some")
        schedule.options = replace(schedule.options, key=None)
        for task in schedule.tasks:
            if filed := self._filed.plans.get(task.plan.name):
                task.follows_file |= replace(filed, home=task.plan.home) == task.plan
            self._home.check(self._plan(task), task.arguments, schedule.options)

    def _set_time(self, schedule: Schedule) -> None:
        when, schedule.next_at = schedule.when, self._coming(schedule)
        if when.at:
            moment = datetime.fromtimestamp(schedule.next_at, zone(when.timezone))
            schedule.when = replace(when, at=moment.isoformat())
            if schedule.next_at <= max(self.context.now.utc - JUST_PAST_S, schedule.last_at or 0):
                raise BadInput(f"{moment:%Y-%m-%d %H:%M %Z} has passed: give a later time")

    def _coming(self, schedule: Schedule) -> float:
        """Never a turn that it has had, even if the clock was set back."""
        return next_turn(schedule.when, max(self.context.now.utc, schedule.last_at or 0))

    def _get(self, name: str) -> Schedule:
        if schedule := self._rows.get(run_key(name)):
            return schedule
        raise Refused(f"there is no schedule {name}: see `tiendas schedule list`")

    def _next_id(self) -> str:
        return f"s{self.context.store}-{(self._counters.get('schedules') or 0) + 1}"

    def _take_id(self) -> None:
        self._counters.put("schedules", (self._counters.get("schedules") or 0) + 1)

    def _save(self, schedule: Schedule) -> Schedule:
        self._rows.put(run_key(schedule.id), schedule)
        if schedule.next_at is None and not schedule.from_file:
            self._rows.expire(run_key(schedule.id), KEEP_S)
        self._track(schedule)
        return schedule

    def _remove(self, schedule: Schedule) -> None:
        self._rows.delete(run_key(schedule.id))
        self._track(replace(schedule, next_at=None))
        if schedule.from_file:
            del self._of_files[schedule.name]

    def _track(self, schedule: Schedule) -> None:
        name = schedule.id
        if schedule.from_file:
            self._of_files[schedule.name] = name
        self._turns.cancel(name)
        self._unfinished.discard(name)
        if schedule.next_at is not None:
            self._unfinished.add(name)
            if not schedule.paused:
                self._turns.set(name, schedule.next_at, partial(self._fire, name))
        self._wind()

    def _wind(self, at_least_s: float = 0.0) -> None:
        if self.busy:
            wait_s = min(self._turns.deadline - self.context.now.utc, LOOK_S)
            self.context.after(max(wait_s, at_least_s), "schedules", self._look)

    def _look(self) -> None:
        """A crowd of turns waits for room, and leaves some for runs that people start."""
        for _ in range(TURNS_A_STEP):
            has_room = len(self._book.open_runs) < MAX_OPEN_RUNS // 2
            if not (has_room and self._turns.ring_next(self.context.now.utc)):
                break
        self._wind(BREATH_S)

    def _fire(self, name: str) -> None:
        schedule = self._get(name)
        schedule.last_at, schedule.next_at = self.context.now.utc, None
        try:
            schedule.next_at = self._coming(schedule) if schedule.when.cron else None
        except BadInput as error:  # this machine has lost its time zone
            self._refuse(schedule, schedule.tasks[0], error)
        else:
            if schedule.skip:
                schedule.skip -= 1
                self.context.emit(
                    JobEvent("schedule_skipped", flow=schedule.name, data={"id": name})
                )
            else:
                self._start(schedule)
        self._save(schedule)

    def _start(self, schedule: Schedule) -> None:
        schedule.runs, schedule.problem = [], ""
        options = replace(schedule.options, schedule=schedule.id)
        options.timezone = schedule.when.timezone or options.timezone
        for task in schedule.tasks:
            try:
                run = self._home.submit(self._plan(task), task.arguments, options)
            except TiendasError as error:
                self._refuse(schedule, task, error)
            else:
                schedule.runs.append(run.id)

    def _plan(self, task: ScheduleTask) -> FlowPlan:
        if not task.follows_file:
            return task.plan
        name = task.plan.name
        if plan := self._filed.plans.get(name):
            return plan
        raise Refused(self._filed.problems.get(name, f"the flow file {name} is gone"))

    def _refuse(self, schedule: Schedule, task: ScheduleTask, error: TiendasError) -> None:
        schedule.problem = one_line(error)
        _count_failure(schedule, self.context.now.utc, schedule.problem)
        event = JobEvent("schedule_refused", flow=task.plan.name, text=schedule.problem)
        event.data, event.author = {"id": schedule.id}, schedule.options.author
        named = task.plan.watchers
        event.alerts = schedule.options.watchers + (named.failure + named.both if named else [])
        self.context.emit(event)


def _count_failure(schedule: Schedule, turn_at: float, why: str) -> None:
    """A turn counts once, however many of its runs fail."""
    schedule.failures += turn_at != schedule.failed_at
    schedule.failed_at, schedule.failure = turn_at, one_line(why)
    schedule.last_status = RunStatus.FAILED


def _shown(it: Schedule) -> Schedule:
    if it.next_at is None or it.paused:
        return it
    return replace(it, next_run_at=turn_after_skips(it.when, it.next_at, it.skip))
