"""The shapes of the API for jobs. They list what may be shown: no argv, env or store-wide value."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tiendas.jobs.model.limits import MAX_TASKS, MAX_TURNS_SKIPPED
from tiendas.jobs.model.specs import Operation, ParamType, RunStatus
from tiendas.model import limits
from tiendas.web.models import Id

Kind = Literal["job", "flow"]
StoreId = Annotated[int, Field(ge=0, le=limits.MAX_STORE_ID)]


class Shown(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Param(Shown):
    name: str
    type: ParamType
    required: bool
    default: Any = Field(description="It may be a template: leave the argument out to use it.")
    choices: list[str]
    whole: bool
    help: str
    locked: bool = Field(description="The caller lacks the grant to set it.")


class Offer(Shown):
    kind: Kind
    name: str
    group: str
    help: str
    stores: list[int] = Field(description="Where the caller may run a job, or where a flow runs.")
    params: list[Param]


class Offers(Shown):
    offers: list[Offer]
    problems: list[str] = Field(description="Why some may be missing.")


class Work(Asked):
    kind: Kind = "job"
    name: Id = Field(examples=["stock.check"])
    on: list[StoreId] = Field([], max_length=1000, description="For a job; the first is its home.")
    arguments: dict[str, Any] = {}


class Start(Work):
    ref: Id = Field(description="Your key for this start. Sent again, it starts nothing more.")


class Run(Shown):
    id: str
    name: str
    author: str
    status: RunStatus
    message: str
    started_at: datetime
    ended_at: datetime | None


class Runs(Shown):
    runs: list[Run]
    silent: list[int] = Field(description="Stores whose runs are missing.")


class Link(Shown):
    step: str
    label: str | None


class Member(Shown):
    store: int
    status: RunStatus
    attempt: int
    progress: float | None
    state: str
    outputs: dict[str, Any]
    message: str


class Step(Shown):
    name: str
    job: str | None
    after: list[Link]
    join: Literal["all", "any"]
    status: RunStatus
    members: list[Member]
    started_at: datetime | None
    ended_at: datetime | None


class WholeRun(Run):
    arguments: dict[str, Any]
    steps: list[Step] = Field(description="Parents come first.")


class Event(Shown):
    kind: str
    at: datetime
    step: str
    store: int | None
    attempt: int | None
    status: RunStatus | None
    state: str
    text: str
    data: dict[str, Any]


class Events(Shown):
    events: list[Event]
    cursor: int = Field(description="Pass it as `after` to get what follows.")
    more: bool


class When(Asked):
    """Either `cron` or `at`."""

    cron: str = Field("", max_length=400, examples=["30 2 * * *"])
    at: str = Field("", max_length=60, description="21:30, or an ISO date and time.")
    timezone: Id | None = Field(None, description="By default, that of the home's machine.")


class NewSchedule(Asked):
    ref: Id = Field(description="Your key for this schedule. Sent again, it adds nothing more.")
    tasks: list[Work] = Field(min_length=1, max_length=MAX_TASKS)
    when: When


class Edit(Asked):
    revision: int = Field(ge=0, lt=2**31, description="The one that you saw.")
    when: When | None = None
    arguments: list[dict[str, Any]] | None = Field(None, description="New ones, for each task.")


class Skip(Asked):
    turns: int = Field(1, ge=0, le=MAX_TURNS_SKIPPED, description="0 takes a skip back.")


class Task(Shown):
    kind: Kind
    name: str
    on: list[int]
    arguments: dict[str, Any] = Field(description="Empty if the caller may not run it.")


class Schedule(Shown):
    id: str
    name: str
    author: str
    revision: int
    state: Literal["active", "paused", "done"]
    when: When
    tasks: list[Task]
    from_file: bool
    skip: int
    next_at: datetime | None
    runs: list[str] = Field(description="Of its last turn.")
    problem: str = Field(description="Why that turn started nothing.")
    can: list[Operation] = Field(description="What the caller may do with it now.")


class Schedules(Shown):
    schedules: list[Schedule]
    next: str | None = Field(description="Pass it as `after` to get more.")
    silent: list[int] = Field(description="Stores whose schedules are missing.")
