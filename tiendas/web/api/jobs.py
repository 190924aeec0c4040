"""The API for jobs, runs and schedules."""

from pathlib import PurePath
from typing import Annotated, Literal

from litestar import Response, Router
from litestar.openapi.spec import Example
from litestar.params import FromPath, FromQuery, JSONBody, PathParameter, QueryParameter

from tiendas.web.api.routing import TheCaller, api_get, api_post, attachment, in_turn
from tiendas.web.console import TheConsole
from tiendas.web.jobs import bodies
from tiendas.web.jobs.user_jobs import jobs_of
from tiendas.web.jobs.user_schedules import UserSchedules

_SCHEDULE = r"^s[0-9]{1,5}-[0-9]{1,15}$"
ScheduleId = Annotated[str, PathParameter(pattern=_SCHEDULE, examples=[Example(value="s0-1")])]
RunId = Annotated[
    str, PathParameter(pattern=r"^[0-9]{1,5}-[0-9]{1,15}$", examples=[Example(value="0-1")])
]


@api_get("/jobs", sync_to_thread=True)
def list_jobs(caller: TheCaller, console: TheConsole) -> bodies.RunnableList:
    """The jobs and flows that the caller may run, with their parameters."""
    with jobs_of(console, caller.user) as jobs:
        return jobs.offers()


@api_post("/runs", sync_to_thread=True)
def start_run(
    data: JSONBody[bodies.StartBody], caller: TheCaller, console: TheConsole
) -> list[bodies.RunBriefView]:
    """One run for each home."""
    with jobs_of(console, caller.user) as jobs:
        return jobs.start(data, data.ref)


@api_get("/runs", sync_to_thread=True)
def list_runs(caller: TheCaller, console: TheConsole) -> bodies.RunList:
    """The latest that the caller may read, newest first."""
    with jobs_of(console, caller.user) as jobs:
        return jobs.latest()


@api_get("/runs/{run:str}", sync_to_thread=True)
def show_run(run: RunId, caller: TheCaller, console: TheConsole) -> bodies.WholeRunView:
    with jobs_of(console, caller.user) as jobs:
        return jobs.whole(run)


@api_get("/runs/{run:str}/events", sync_to_thread=True)
def read_log(
    run: RunId,
    caller: TheCaller,
    console: TheConsole,
    after: Annotated[int, QueryParameter(ge=0, lt=2**53)] = 0,
) -> bodies.RunEventList:
    with jobs_of(console, caller.user) as jobs:
        return jobs.log_of(run, after)


@api_get("/runs/{run:str}/file", sync_to_thread=True)
def download_file(
    run: RunId, store: FromQuery[int], name: FromQuery[str], caller: TheCaller, console: TheConsole
) -> Response[bytes]:
    """One of the `files` that the run made at that store."""
    with jobs_of(console, caller.user) as jobs:
        return attachment(PurePath(name).name, jobs.file_of(run, store, name))


@api_post("/runs/{run:str}/cancel", sync_to_thread=True)
def cancel_run(run: RunId, caller: TheCaller, console: TheConsole) -> bodies.RunBriefView:
    with jobs_of(console, caller.user) as jobs:
        return jobs.stop(run)


@api_get("/schedules", sync_to_thread=True)
def list_schedules(
    caller: TheCaller,
    console: TheConsole,
    after: Annotated[str | None, QueryParameter(pattern=_SCHEDULE)] = None,
) -> bodies.ScheduleList:
    with jobs_of(console, caller.user) as jobs:
        return UserSchedules(jobs).listed(after)


@api_post("/schedules", sync_to_thread=True)
def add_schedule(
    data: JSONBody[bodies.ScheduleBody], caller: TheCaller, console: TheConsole
) -> list[bodies.ScheduleView]:
    """One schedule for each home. Its turns run with the grants that the caller has then."""
    with jobs_of(console, caller.user) as jobs:
        return UserSchedules(jobs, data.ref).add(data.tasks, data.when)


@api_post("/schedules/{schedule:str}/edit", sync_to_thread=True)
def edit_schedule(
    schedule: ScheduleId, data: JSONBody[bodies.EditBody], caller: TheCaller, console: TheConsole
) -> bodies.ScheduleView:
    """A stale revision gets 409. From now on its turns run as the caller."""
    with jobs_of(console, caller.user) as jobs:
        return UserSchedules(jobs, data.ref).edit(schedule, data)


@api_post("/schedules/{schedule:str}/skip", sync_to_thread=True)
def skip_turns(
    schedule: ScheduleId, data: JSONBody[bodies.SkipBody], caller: TheCaller, console: TheConsole
) -> bodies.ScheduleView:
    with jobs_of(console, caller.user) as jobs:
        return UserSchedules(jobs, data.ref).change(schedule, "skip", data.turns, data.revision)


@api_post("/schedules/{schedule:str}/{change:str}", sync_to_thread=True)
def change_schedule(
    schedule: ScheduleId,
    change: FromPath[Literal["pause", "resume", "remove"]],
    data: JSONBody[bodies.ChangeBody],
    caller: TheCaller,
    console: TheConsole,
) -> bodies.ScheduleView:
    with jobs_of(console, caller.user) as jobs:
        return UserSchedules(jobs, data.ref).change(schedule, change, revision=data.revision)


router = Router(
    "/",
    tags=["jobs"],
    middleware=[in_turn(lambda console: console.job_requests)],
    route_handlers=[
        list_jobs,
        start_run,
        list_runs,
        show_run,
        read_log,
        download_file,
        cancel_run,
        list_schedules,
        add_schedule,
        edit_schedule,
        skip_turns,
        change_schedule,
    ],
)
