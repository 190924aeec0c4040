"""The API for jobs, runs and schedules."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query

from tiendas.web import job_models as models
from tiendas.web.context import TheCaller, TheConsole
from tiendas.web.user_jobs import jobs_of
from tiendas.web.user_schedules import UserSchedules

_SCHEDULE = r"^s[0-9]{1,5}-[0-9]{1,15}$"
ScheduleId = Annotated[str, Path(pattern=_SCHEDULE, examples=["s0-1"])]
RunId = Annotated[str, Path(pattern=r"^[0-9]{1,5}-[0-9]{1,15}$", examples=["0-1"])]


async def _take_turn(_: TheCaller, console: TheConsole) -> AsyncIterator[None]:
    """These may take seconds, so they queue, and leave the threads to the sales."""
    async with console.job_requests:
        yield


router = APIRouter(tags=["jobs"], dependencies=[Depends(_take_turn)])


@router.get("/jobs")
def list_jobs(caller: TheCaller, console: TheConsole) -> models.Offers:
    """The jobs and flows that the caller may run, with their parameters."""
    with jobs_of(console, caller.name) as jobs:
        return jobs.offers()


@router.post("/runs")
def start_run(asked: models.Start, caller: TheCaller, console: TheConsole) -> list[models.Run]:
    """One run for each home."""
    with jobs_of(console, caller.name) as jobs:
        return jobs.start(asked, asked.ref)


@router.get("/runs")
def list_runs(caller: TheCaller, console: TheConsole) -> models.Runs:
    """The latest that the caller may read, newest first."""
    with jobs_of(console, caller.name) as jobs:
        return jobs.latest()


@router.get("/runs/{run}")
def show_run(run: RunId, caller: TheCaller, console: TheConsole) -> models.WholeRun:
    with jobs_of(console, caller.name) as jobs:
        return jobs.whole(run)


@router.get("/runs/{run}/events")
def read_log(
    run: RunId,
    caller: TheCaller,
    console: TheConsole,
    after: Annotated[int, Query(ge=0, lt=2**53)] = 0,
) -> models.Events:
    with jobs_of(console, caller.name) as jobs:
        return jobs.log_of(run, after)


@router.post("/runs/{run}/cancel")
def cancel_run(run: RunId, caller: TheCaller, console: TheConsole) -> models.Run:
    with jobs_of(console, caller.name) as jobs:
        return jobs.stop(run)


@router.get("/schedules")
def list_schedules(
    caller: TheCaller,
    console: TheConsole,
    after: Annotated[str | None, Query(pattern=_SCHEDULE)] = None,
) -> models.Schedules:
    with jobs_of(console, caller.name) as jobs:
        return UserSchedules(jobs).listed(after)


@router.post("/schedules")
def add_schedule(
    asked: models.NewSchedule, caller: TheCaller, console: TheConsole
) -> list[models.Schedule]:
    """One schedule for each home. Its turns run with the grants that the caller has then."""
    with jobs_of(console, caller.name) as jobs:
        return UserSchedules(jobs, asked.ref).add(asked.tasks, asked.when)


@router.post("/schedules/{schedule}/edit")
def edit_schedule(
    schedule: ScheduleId, asked: models.Edit, caller: TheCaller, console: TheConsole
) -> models.Schedule:
    """A stale revision gets 409. From now on its turns run as the caller."""
    with jobs_of(console, caller.name) as jobs:
        return UserSchedules(jobs).edit(schedule, asked)


@router.post("/schedules/{schedule}/skip")
def skip_turns(
    schedule: ScheduleId, asked: models.Skip, caller: TheCaller, console: TheConsole
) -> models.Schedule:
    with jobs_of(console, caller.name) as jobs:
        return UserSchedules(jobs).change(schedule, "skip", asked.turns)


@router.post("/schedules/{schedule}/{change}")
def change_schedule(
    schedule: ScheduleId,
    change: Literal["pause", "resume", "remove"],
    caller: TheCaller,
    console: TheConsole,
) -> models.Schedule:
    with jobs_of(console, caller.name) as jobs:
        return UserSchedules(jobs).change(schedule, change)
