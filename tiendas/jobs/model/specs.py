"""What can run and what is asked for: jobs as a store has them installed, and a flow's plan."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from tiendas.jobs.model.limits import MAX_RETRIES
from tiendas.model.values import Name, Seconds, StoreId

WORD = r"\A\w[\w.-]{0,63}\Z"
WORD_RULE = "a name of up to 64 letters, digits, dots, dashes and underscores"
Word = Annotated[str, Meta(pattern=WORD)]  # the name of a job, step, flow, state or lock
LockUse = Annotated[str, Meta(pattern=r"\A\w[\w.-]{0,63}(#read)?\Z")]
Values = dict[str, Any]
USER_VARIABLE = "TIENDAS_JOB_USER"  # in a job, so that what it starts has its user's grants
CALLER_VARIABLE = "TIENDAS_JOB_CALLER"  # in a job, so that what it starts is stopped with it

OnFailure = Literal["finish_running", "cancel_all", "finish_possible"]
Overlap = Literal["skip", "concurrent", "pipeline"]
Operation = Literal["list", "add", "edit", "skip", "pause", "resume", "remove"]  # on a schedule
ParamType = Literal["text", "number", "flag", "choice", "datetime", "data"]


class Shape(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Stored and sent by field name, so a field with a default can be added anywhere."""


class RunStatus(StrEnum):
    WAITING = "waiting"  # for its links
    QUEUED = "queued"  # for an earlier run, a lock, a worker, its store or its next attempt
    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    CANCELLING = "cancelling"  # some store has yet to say that it has stopped


OPEN = frozenset({RunStatus.WAITING, RunStatus.QUEUED, RunStatus.RUNNING})
FAILURES = (RunStatus.FAILED, RunStatus.TIMEOUT, RunStatus.UNREACHABLE)
NOT_STATES = frozenset(RunStatus) - OPEN - {RunStatus.OK, RunStatus.CANCELLING}


class Param(Shape):
    type: ParamType = "text"
    required: bool = False
    default: Any = None
    choices: list[str] = []
    whole: bool = False  # a number without a fraction
    help: str = ""


class JobSpec(Shape):
    name: Word
    help: str = ""
    params: dict[str, Param] = {}
    defaults: Values = {}
    idempotent: bool = False
    locks: list[LockUse] = []  # held during each attempt, besides its step's
    module: str = ""  # of a Python job
    argv: list[str] = []  # of a command
    before: list[str] = []
    after: list[str] = []
    workdir: str = ""
    env: dict[str, str] = {}


class LockSpec(Shape):
    count: Annotated[int, Meta(ge=1, le=10_000)] = 1
    store: StoreId | None = None  # its keeper; with none, every store has a lock of its own
    lease_s: Seconds = 60.0


class Access(Shape):
    """What a store requires of a user. Each list names grants and @groups, and any one will do."""

    store: list[str] = []
    jobs: dict[str, list[str]] = {}
    params: dict[str, dict[str, list[str]]] = {}  # by job
    schedules: dict[Operation, list[str]] = {}


class JobCatalogue(Shape):
    """All that one store will run."""

    jobs: dict[str, JobSpec] = {}
    params: Values = {}
    defaults: Values = {}
    locks: dict[str, LockSpec] = {}
    access: Access = field(default_factory=Access)
    workers: int = 16
    problems: list[str] = []  # why some jobs may be missing
    is_broken: bool = False  # its jobs.toml is, so it has no jobs
    flows: dict[str, dict[str, Param]] = {}  # the client adds them, from its flows folder


class Layer(Shape):
    source: str
    values: Values
    literal: bool = False  # its ${...} are text


class FlowLink(Shape):
    step: Word
    label: Word | None = None  # a state or a status; with none, any success

    def __str__(self) -> str:
        return f"{self.step}#{self.label}" if self.label else self.step


class FlowStep(Shape):
    name: Word
    job: Word | None = None  # a step may only take or free a lock
    on: tuple[StoreId, ...] | Literal["home", "*", "matched"] = "home"
    need: int | Literal["all", "any"] = "all"
    after: list[FlowLink] = []
    join: Literal["all", "any"] = "all"
    stop_unneeded: bool = True
    params: Values = {}
    retries: Annotated[int, Meta(ge=0, le=MAX_RETRIES)] = 0
    backoff_s: Seconds = 0.0
    timeout_s: Seconds | None = None
    wait_s: Seconds | None = None
    idle_s: Seconds = 3600.0
    reach_s: Seconds = 600.0
    locks: list[LockUse] = []
    take: LockUse | None = None
    free: Word | None = None


class When(Shape):
    cron: str = ""
    at: str = ""
    timezone: Name | None = None


class FlowWatchers(Shape):
    failure: list[Word] = []
    success: list[Word] = []
    both: list[Word] = []


class FlowPlan(Shape):
    """A flow as it travels: names and data only."""

    name: Word
    steps: Annotated[list[FlowStep], Meta(min_length=1)]
    home: StoreId | Literal["each", "first"] = "first"
    layers: list[Layer] = []  # the folders', then the flow's own
    params: dict[str, Param] = {}  # those of its parameters that it gives a type
    on_failure: OnFailure = "finish_running"
    overlap: Overlap = "skip"
    level: Literal[1, 2, 3] = 1
    locks: list[LockUse] = []
    schedule: When | None = None
    watchers: FlowWatchers | None = None
    alert: Literal["first", "end"] = "end"
    lone: bool = False  # one job, started by its name
    project: str = ""
    version: str = ""


class CallingStep(Shape):
    """A step on a store, whose job starts other runs."""

    run: Name
    key: Annotated[str, Meta(pattern=r"\A[^/]{1,64}/[^/]{1,64}/[0-9]{1,9}\Z")]
    depth: int = 1  # of the runs that it starts; one that nothing called has 0


class RunOptions(Shape):
    """What a run is started with, besides its parameters."""

    author: Name = "operator"
    silent: bool = False
    watchers: list[Word] = []
    key: Name | None = None  # a second submit with this key gets the first one's run
    timezone: Name | None = None  # of run.start; by default the home's
    parent: Name | None = None  # the run whose job started this one
    schedule: Name | None = None  # the schedule whose turn it is
    user: Name | None = None  # whose grants it runs under; with none, the admin key's
    caller: CallingStep | None = None

    @property
    def depth(self) -> int:
        return self.caller.depth if self.caller else 0


class JobFile(Shape):
    """A file that a job has offered for download."""

    name: str  # in its store's work folder
    size: int
    version: int  # when it was written, in ns
