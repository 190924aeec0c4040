"""Schedules as one user may see and change them."""

from contextlib import suppress
from secrets import token_hex
from typing import Literal

from msgspec.structs import asdict, replace

from tiendas.jobs.model.records import Schedule, ScheduleTask
from tiendas.jobs.model.requests import ReadSchedules
from tiendas.jobs.model.specs import JobCatalogue, Operation, When
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.timetable import Timetable, home_of_schedule
from tiendas.model.errors import BadInput, Forbidden, Refused
from tiendas.web.jobs import bodies
from tiendas.web.jobs.bodies import view_of
from tiendas.web.jobs.user_jobs import UserJobs

SCHEDULES_LISTED = 50

Change = Literal["skip", "pause", "resume", "remove"]


class UserSchedules:
    """Changing a schedule also takes the grants to run what it holds."""

    def __init__(self, jobs: UserJobs, ref: str | None = None) -> None:
        self._jobs = jobs
        self._timetable = Timetable(jobs, jobs.options(ref or token_hex(12)))

    def listed(self, after: str | None = None) -> bodies.ScheduleList:
        jobs, found, silent = self._jobs, list[Schedule](), []
        first = _home(after) if after else 0
        if not (homes := [each for each in sorted(jobs.stores) if self._allows("list", each)]):
            raise Forbidden(f"{jobs.rights.user} may not list schedules at any store")
        for home in [each for each in homes if each >= first]:
            last = after if after and home == first else ""
            while home in jobs.installed and len(found) <= SCHEDULES_LISTED:
                asked = ReadSchedules(last, limit=SCHEDULES_LISTED + 1)
                if not (page := jobs.ask(home, asked, list[Schedule])):
                    break
                found, last = found + page, page[-1].id
            silent += [home] * (home not in jobs.installed)
        shown = list(map(self._shown, found[:SCHEDULES_LISTED]))
        more = shown[-1].id if len(found) > len(shown) else None
        return bodies.ScheduleList(
            schedules=shown, next=more, silent=silent, missing=jobs.missing(silent, "schedules")
        )

    def add(self, tasks: list[bodies.WorkBody], when: bodies.WhenBody) -> list[bodies.ScheduleView]:
        work = list(map(self._jobs.permitted, tasks))
        for home in self._jobs.homes(work[0][0].graph().plan):
            self._require("add", home)
        return [self._done("add", each) for each in self._timetable.add(work, When(**asdict(when)))]

    def edit(self, name: str, edit: bodies.EditBody) -> bodies.ScheduleView:
        old, tasks = self._changeable(name, "edit"), None
        if edit.arguments is not None:
            if len(edit.arguments) != len(old.tasks):
                raise BadInput(f"arguments: give {len(old.tasks)}, one for each task")
            tasks = [
                replace(task, arguments=self._jobs.checked(Graph(task.plan), [_home(name)], given))
                for task, given in zip(old.tasks, edit.arguments, strict=True)
            ]
        when = When(**asdict(edit.when)) if edit.when else None
        return self._done("edit", self._timetable.edit(name, edit.revision, when, tasks))

    def change(
        self, name: str, change: Change, turns: int = 1, revision: int | None = None
    ) -> bodies.ScheduleView:
        if change == "remove":
            return self._done(change, self._remove(name, revision))
        self._changeable(name, change)
        if change == "skip":
            return self._done(change, self._timetable.skip(name, turns, revision))
        return self._done(change, getattr(self._timetable, change)(name, revision))

    def _remove(self, name: str, revision: int | None) -> Schedule:
        try:
            self._changeable(name, "remove")
        except Forbidden:
            raise
        except Refused:
            # It is gone. This may be the repeat of its removal, which only its home can tell.
            with suppress(Refused):
                return self._timetable.remove(name, revision)
            raise Refused(f"there is no schedule {name}: it may have been removed") from None
        return self._timetable.remove(name, revision)

    def _changeable(self, name: str, operation: Operation) -> Schedule:
        self._require(operation, _home(name))
        schedule = self._timetable.get(name)
        self._require_tasks(schedule)
        return schedule

    def _require(self, operation: Operation, home: int) -> None:
        catalogue = self._jobs.installed.get(home, JobCatalogue())
        self._jobs.rights.check_schedule(operation, home, catalogue)

    def _require_tasks(self, schedule: Schedule) -> None:
        for task in schedule.tasks:
            self._jobs.check_rights(Graph(task.plan), [_home(schedule.id)], task.arguments)

    def _allows(self, operation: Operation, home: int) -> bool:
        with suppress(Forbidden):
            self._require(operation, home)
            return True
        return False

    def _done(self, operation: Operation, schedule: Schedule) -> bodies.ScheduleView:
        self._jobs.note("schedule_changed", f"did {operation} on schedule {schedule.id}")
        return self._shown(schedule)

    def _shown(self, schedule: Schedule) -> bodies.ScheduleView:
        possible: list[Operation] = []
        if schedule.next_at is not None:
            possible += ["skip", "resume" if schedule.paused else "pause"]
        if not schedule.from_file:
            possible += ["edit", "remove"]
        try:
            self._require_tasks(schedule)
        except Forbidden:
            possible = []
            tasks = [ScheduleTask(each.plan) for each in schedule.tasks]
            schedule = replace(schedule, tasks=tasks, failure="")
        return view_of(
            schedule,
            bodies.ScheduleView,
            name=schedule.name,
            state=schedule.state,
            author=schedule.options.author,
            tasks=list(map(_task, schedule.tasks)),
            can=[each for each in possible if self._allows(each, _home(schedule.id))],
        )


def _task(task: ScheduleTask) -> bodies.TaskView:
    plan = task.plan
    on = plan.steps[0].on if plan.lone else ()
    return bodies.TaskView(
        kind="job" if plan.lone else "flow",
        name=plan.name,
        on=list(on) if isinstance(on, tuple) else [],
        arguments=task.arguments,
    )


def _home(name: str) -> int:
    if (home := home_of_schedule(name)) is None:
        raise BadInput(f"{name[:40]!r} is not a schedule, such as s0-3")
    return home
