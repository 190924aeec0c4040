"""What a home keeps of a run, and shows to whoever asks."""

from typing import Literal, NamedTuple

from tiendas.jobs.model.peer_messages import Ending
from tiendas.jobs.model.specs import (
    OPEN,
    FlowPlan,
    JobFile,
    RunOptions,
    RunStatus,
    Shape,
    Values,
    When,
)

SILENT = "its store does not answer"  # a member's message while that lasts
UNCONFIRMED = "the cancel has not reached its store, where it may still be running"

EventKind = Literal[
    "run_started",
    "run_failing",  # the first failure that no link handles
    "run_ended",
    "step_started",
    "step_ended",
    "attempt_started",
    "attempt_ended",
    "attempt_stopped",  # a cancel has reached it, or a run that it called
    "late",  # the outcome of an attempt that was given up as unreachable
    "progress",
    "log",
    "data",
    "schedule_skipped",
    "schedule_refused",  # a turn came, and could not start its run
    "stock_low",
    "store_cut",
    "store_restored",
    "store_silent",  # another one, that this store has asked something
    "store_answers",
    "store_uncopied",
    "store_copied",
]


class JobEvent(Shape):
    kind: str  # an EventKind, or one of another part's
    position: int = 0  # in this store's log: a reader's cursor
    at: float = 0.0
    run: str = ""
    flow: str = ""
    step: str = ""
    store: int | None = None
    attempt: int | None = None
    status: RunStatus | None = None
    state: str = ""
    text: str = ""
    data: Values = {}
    author: str = ""
    alerts: list[str] = []  # the watchers that get it, whatever their filters say
    silent: bool = False  # no other watcher does


class Filter(Shape):
    """An event passes if it is in every list that is given."""

    events: list[EventKind] = []
    flows: list[str] = []
    steps: list[str] = []
    stores: list[int] = []
    status: list[RunStatus] = []
    states: list[str] = []
    authors: list[str] = []


class WatcherPlace(Shape):
    """How far a watcher has got in its store's event log."""

    watcher: str
    store: int
    position: int = 0
    problem: str = ""  # why its last sending failed
    to: str = ""  # the kind of destination
    behind: int = 0


class JobRun(Shape):
    id: str  # the home's id, a dash and a number
    uuid: str
    flow: str
    started_at: float
    options: RunOptions
    arguments: Values = {}
    reserved: Values = {}
    shared: Values = {}
    status: RunStatus = RunStatus.QUEUED
    verdict: RunStatus = RunStatus.OK  # what it will end as, unless more goes wrong
    message: str = ""
    ended_at: float | None = None
    stopping: list[int] = []  # the stores that a cancel has yet to reach, in called runs too

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def final_status(self) -> RunStatus:
        is_unsure = self.stopping and self.verdict is RunStatus.CANCELLED
        return RunStatus.CANCELLING if is_unsure else self.verdict


class StepMember(Shape):
    """One store's part in a step."""

    slot: int  # the store that the step named
    store: int  # where it runs, which a redirect changes
    status: RunStatus = RunStatus.QUEUED
    attempt: int = 0
    failures: int = 0
    retry_at: float | None = None
    idempotent: bool = False
    notes: int = 0  # of this attempt, that are in the log
    progress: float | None = None
    state: str = ""
    outputs: Values = {}
    message: str = ""
    silent: bool = False  # its store does not answer just now
    files: list[JobFile] = []

    def take_ending(self, ending: Ending) -> None:
        self.state, self.outputs, self.files = ending.state, ending.outputs, ending.files
        self.silent, self.message = False, ending.message


class StepRecord(Shape):
    name: str
    status: RunStatus = RunStatus.WAITING
    members: list[StepMember] = []
    message: str = ""
    first_arrival_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    blamed: bool = False  # it failed with no link to handle that, or fell with one that did
    holds_lock: bool = False

    @property
    def states(self) -> list[str]:
        return sorted({each.state for each in self.members if each.status is RunStatus.OK})


class RunState(NamedTuple):
    run: JobRun
    steps: dict[str, StepRecord]

    @property
    def status(self) -> RunStatus:
        return self.run.status

    def outputs(self, step: str) -> dict[int, Values]:
        """By store, of those where the step ended well."""
        members = self.steps[step].members
        return {each.store: each.outputs for each in members if each.status is RunStatus.OK}


class ScheduleTask(Shape):
    """One of the things that a schedule starts."""

    plan: FlowPlan
    arguments: Values = {}
    follows_file: bool = False  # each turn runs the home's flow file as it is then


class Schedule(Shape):
    id: str  # an s, the home's id, a dash and a number
    tasks: list[ScheduleTask]
    when: When
    options: RunOptions  # of whoever made it or edited it last
    revision: int = 1
    from_file: bool = False
    paused: bool = False
    skip: int = 0
    next_at: float | None = None
    last_at: float | None = None
    runs: list[str] = []  # of the last turn that was not skipped
    problem: str = ""  # why that turn was refused
    last_status: RunStatus | None = None  # of the last turn that has ended
    failures: int = 0  # the turns in a row that failed or were refused
    failure: str = ""  # why the last of those did
    failed_at: float = 0.0  # when that turn fell
    next_run_at: float | None = None  # in answers: the next turn that is not skipped

    @property
    def name(self) -> str:
        return ",".join(task.plan.name for task in self.tasks)

    @property
    def state(self) -> str:
        return "done" if self.next_at is None else "paused" if self.paused else "active"


def home_of(run: str) -> int | None:
    home, _, number = run.partition("-")
    is_id = run.isascii() and len(run) < 24 and home.isdigit() and number.isdigit()
    return int(home) if is_id else None
