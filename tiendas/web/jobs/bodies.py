"""What the jobs API reads (`…Body`) and answers.

The jobs' own records hold argv, env and store-wide values, so a view lists what may be shown.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, Struct, convert
from msgspec.structs import asdict

from tiendas.jobs.model.limits import MAX_TASKS, MAX_TURNS_SKIPPED
from tiendas.jobs.model.specs import Operation, ParamType, RunStatus
from tiendas.model.values import Name, StoreId
from tiendas.web.api.bodies import Missing, Names

V = TypeVar("V", bound=Struct)

WorkKind = Literal["job", "flow"]


class JobsBody(Struct, kw_only=True, forbid_unknown_fields=True):
    """What a caller sends."""


class ParamView(Struct):
    name: str
    type: ParamType
    required: bool
    default: Annotated[
        Any, Meta(description="It may be a template: leave the argument out to use it.")
    ]
    choices: list[str]
    whole: bool
    help: str
    locked: Annotated[bool, Meta(description="The caller lacks the grant to set it.")]


class RunnableView(Struct):
    kind: WorkKind
    name: str
    group: str
    help: str
    stores: Annotated[
        list[int], Meta(description="Where the caller may run a job, or where a flow runs.")
    ]
    params: list[ParamView]


class RunnableList(Struct):
    offers: list[RunnableView]
    problems: Annotated[list[str], Meta(description="Why some may be missing.")]


class WorkBody(JobsBody, kw_only=True):
    kind: WorkKind = "job"
    name: Annotated[Name, Meta(examples=["stock.check"])]
    on: Annotated[
        list[StoreId], Meta(max_length=1000, description="For a job; the first is its home.")
    ] = []
    arguments: dict[str, Any] = {}


class StartBody(WorkBody, kw_only=True):
    ref: Annotated[
        Name, Meta(description="Your key for this start. Sent again, it starts nothing more.")
    ]


class RunBriefView(Struct):
    id: str
    name: str
    author: str
    status: RunStatus
    message: str
    started_at: datetime
    ended_at: datetime | None
    stopping: Annotated[list[int], Meta(description="The stores that a cancel has yet to reach.")]


class RunList(Struct):
    runs: list[RunBriefView]
    silent: Annotated[list[int], Meta(description="Stores whose runs are missing.")]
    missing: Missing


class StepLinkView(Struct):
    step: str
    label: str | None


class FileView(Struct):
    name: str
    size: int


class MemberView(Struct):
    store: int
    status: RunStatus
    attempt: int
    progress: float | None
    state: str
    outputs: dict[str, Any]
    files: list[FileView]
    message: str


class StepView(Struct):
    name: str
    job: str | None
    after: list[StepLinkView]
    join: Literal["all", "any"]
    status: RunStatus
    message: str
    members: list[MemberView]
    started_at: datetime | None
    ended_at: datetime | None


class WholeRunView(RunBriefView):
    arguments: dict[str, Any]
    steps: Annotated[list[StepView], Meta(description="Parents come first.")]
    names: Names


class RunEventView(Struct):
    kind: str
    at: datetime
    step: str
    store: int | None
    attempt: int | None
    status: RunStatus | None
    state: str
    text: str
    data: dict[str, Any]


class RunEventList(Struct):
    events: list[RunEventView]
    cursor: Annotated[int, Meta(description="Pass it as `after` to get what follows.")]
    more: bool


class WhenBody(JobsBody):
    """Either `cron` or `at`."""

    cron: Annotated[str, Meta(max_length=400, examples=["30 2 * * *"])] = ""
    at: Annotated[str, Meta(max_length=60, description="21:30, or an ISO date and time.")] = ""
    timezone: Annotated[Name | None, Meta(description="Default: the home machine's.")] = None


class ScheduleBody(JobsBody):
    ref: Annotated[
        Name, Meta(description="Your key for this schedule. Sent again, it adds nothing more.")
    ]
    tasks: Annotated[list[WorkBody], Meta(min_length=1, max_length=MAX_TASKS)]
    when: WhenBody


Revision = Annotated[int, Meta(ge=0, lt=2**31, description="The one that you saw.")]


class ChangeBody(JobsBody, kw_only=True):
    ref: Annotated[Name, Meta(description="Your key. Sent again, it acts once.")] | None = None
    revision: Revision | None = None


class EditBody(ChangeBody, kw_only=True):
    revision: Revision
    when: WhenBody | None = None
    arguments: Annotated[
        list[dict[str, Any]] | None, Meta(description="New ones, for each task.")
    ] = None


class SkipBody(ChangeBody, kw_only=True):
    turns: Annotated[int, Meta(ge=0, le=MAX_TURNS_SKIPPED, description="0 takes a skip back.")] = 1


class TaskView(Struct):
    kind: WorkKind
    name: str
    on: list[int]
    arguments: Annotated[dict[str, Any], Meta(description="Empty if the caller may not run it.")]


class ScheduleView(Struct):
    id: str
    name: str
    author: str
    revision: int
    state: Literal["active", "paused", "done"]
    when: WhenBody
    tasks: list[TaskView]
    from_file: bool
    skip: int
    next_at: datetime | None
    next_run_at: Annotated[datetime | None, Meta(description="The next turn that is not skipped.")]
    failures: Annotated[int, Meta(description="Turns in a row that failed or were refused.")]
    failure: Annotated[str, Meta(description="Why the last of those did.")]
    runs: Annotated[list[str], Meta(description="Of its last turn.")]
    problem: Annotated[str, Meta(description="Why that turn started nothing.")]
    can: Annotated[list[Operation], Meta(description="What the caller may do with it now.")]


class ScheduleList(Struct):
    schedules: list[ScheduleView]
    next: Annotated[str | None, Meta(description="Pass it as `after` to get more.")]
    silent: Annotated[list[int], Meta(description="Stores whose schedules are missing.")]
    missing: Missing


def view_of(record: Struct, view: type[V], **more: object) -> V:
    """The fields that the view names, at every depth. Seconds since 1970 become a datetime."""
    return convert(asdict(record) | more, view, strict=False, from_attributes=True)
