"""Making, reading and changing schedules, through the stores' side doors."""

from collections.abc import Iterable
from typing import Any

from tiendas.jobs.client import Jobs, completed
from tiendas.jobs.define.flow import Flow
from tiendas.jobs.model.limits import MAX_SHARED_BYTES, MAX_TASKS, MAX_TURNS_SKIPPED, as_data
from tiendas.jobs.model.records import Schedule, ScheduleTask, home_of
from tiendas.jobs.model.requests import AddSchedule, ChangeSchedule, ReadSchedules
from tiendas.jobs.model.specs import RunOptions, Values, When
from tiendas.model.errors import BadInput
from tiendas.operator.side_doors import stamp

Work = Iterable[tuple[Flow, Values]]  # flows or lone jobs, each with its arguments


class Timetable:
    """`by` is who asks. Turns run as whoever made the schedule, or edited it last."""

    def __init__(self, jobs: Jobs, by: RunOptions | None = None) -> None:
        self._jobs = jobs
        self._by = by or RunOptions(stamp().author)

    def add(self, work: Work, when: When) -> list[Schedule]:
        """One schedule for each home of the first flow."""
        tasks, homes = self._checked(work)
        request = AddSchedule(tasks, when, self._keyed())
        return [self._jobs.ask(home, request, Schedule) for home in homes]

    def get(self, name: str) -> Schedule:
        return self._jobs.ask(_home(name), ReadSchedules(only=name), list[Schedule])[0]

    def of(self, stores: Iterable[int]) -> dict[int, list[Schedule]]:
        """Those of each home that answers, oldest first."""
        found = self._jobs.ask_each(stores, ReadSchedules(), list[Schedule])
        for store, all_its in found.items():
            page = all_its
            while page:
                page = self._jobs.ask(store, ReadSchedules(page[-1].id), list[Schedule])
                all_its += page
        return found

    def edit(
        self,
        name: str,
        revision: int,
        when: When | None = None,
        tasks: list[ScheduleTask] | None = None,
    ) -> Schedule:
        """It is refused unless the schedule is still at that revision."""
        return self._change(name, "edit", revision=revision, when=when, tasks=tasks or [])

    def skip(self, name: str, turns: int = 1, revision: int | None = None) -> Schedule:
        """Its next turns start nothing. 0 takes that back."""
        if not 0 <= turns <= MAX_TURNS_SKIPPED:
            raise BadInput(f"the turns to skip must be between 0 and {MAX_TURNS_SKIPPED:,}")
        return self._change(name, "skip", turns=turns, revision=revision)

    def pause(self, name: str, revision: int | None = None) -> Schedule:
        return self._change(name, "pause", revision=revision)

    def resume(self, name: str, revision: int | None = None) -> Schedule:
        return self._change(name, "resume", revision=revision)

    def remove(self, name: str, revision: int | None = None) -> Schedule:
        return self._change(name, "remove", revision=revision)

    def _change(self, name: str, operation: Any, **more: Any) -> Schedule:
        request = ChangeSchedule(name, operation, self._keyed(), **more)
        return self._jobs.ask(_home(name), request, Schedule)

    def _keyed(self) -> RunOptions:
        return completed(self._by)

    def _checked(self, work: Work) -> tuple[list[ScheduleTask], list[int]]:
        work, tasks, first_homes = list(work), [], list[int]()
        if not 1 <= len(work) <= MAX_TASKS:
            raise BadInput(f"a schedule holds between 1 and {MAX_TASKS} jobs or flows")
        for flow, arguments in work:
            arguments = as_data(arguments, "the run's arguments", MAX_SHARED_BYTES)
            graph, homes, _ = self._jobs.check(flow, arguments)
            tasks.append(ScheduleTask(graph.plan, arguments))
            first_homes = first_homes or homes
        return tasks, first_homes


def home_of_schedule(name: str) -> int | None:
    return home_of(name[1:]) if name.startswith("s") else None


def _home(name: str) -> int:
    if (home := home_of_schedule(name)) is None:
        raise BadInput(f"{name[:40]!r} is not a schedule such as s0-3: see `tiendas schedule list`")
    return home
