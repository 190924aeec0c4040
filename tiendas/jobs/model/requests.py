"""What operators ask a store's jobs process. Every request is safe to repeat."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from tiendas.jobs.model.limits import MAX_TASKS, MAX_TURNS_SKIPPED
from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.records import JobEvent, JobRun, ScheduleTask, StepRecord
from tiendas.jobs.model.specs import FlowPlan, JobFile, RunOptions, Shape, Values, When
from tiendas.model.errors import ReasonCode
from tiendas.model.values import Name, Number

MAX_WAIT_S = 0.8  # a caller with no answer asks again after a second
Wait = Annotated[float, Meta(ge=0, le=MAX_WAIT_S)]
Limit = Annotated[int, Meta(ge=1, le=1_000)]


class JobsReply(Shape):
    value: Any = None
    error: str = ""
    bad_input: bool = False
    code: ReasonCode | None = None


class Submit(Message, tag="Submit"):
    """Answered with the Run."""

    plan: FlowPlan
    arguments: Values
    options: RunOptions


class Cancel(Message, tag="Cancel"):
    """Answered with the Run."""

    run: Name
    author: Name


class ReadCatalogue(Message, tag="ReadCatalogue"):
    pass


class ReadRuns(Message, tag="ReadRuns"):
    """Answered with runs, newest first."""

    before: Name | None = None
    limit: Limit = 50


class ReadRun(Message, tag="ReadRun"):
    """Answered with a RunPage: at once, or if asked to wait, when the run is over."""

    run: Name
    start: Number | None = 0  # the first step wanted; None for no steps
    wait_s: Wait = 0.0


class RunPage(Shape):
    run: JobRun
    steps: list[StepRecord] = []
    next: int | None = None


class ReadPlan(Message, tag="ReadPlan"):
    run: Name


class ReadFile(Message, tag="ReadFile"):
    """Answered with some bytes, by the store that ran the job."""

    file: JobFile
    start: Number = 0


class ReadEvents(Message, tag="ReadEvents"):
    """Answered with an EventPage: at once, or if asked to wait, when there is news."""

    after: Number = 0
    run: Name | None = None
    limit: Limit = 500
    wait_s: Wait = 0.0


class JobEventPage(Shape):
    events: list[JobEvent]
    cursor: int
    more: bool


class AddSchedule(Message, tag="AddSchedule"):
    """Answered with the Schedule."""

    tasks: Annotated[list[ScheduleTask], Meta(min_length=1, max_length=MAX_TASKS)]
    when: When
    options: RunOptions


class ChangeSchedule(Message, tag="ChangeSchedule"):
    """Answered with the Schedule."""

    schedule: Name
    operation: Literal["edit", "skip", "pause", "resume", "remove"]
    options: RunOptions
    revision: int | None = None  # an edit must have it
    when: When | None = None
    tasks: Annotated[list[ScheduleTask], Meta(max_length=MAX_TASKS)] = []
    turns: Annotated[int, Meta(ge=0, le=MAX_TURNS_SKIPPED)] = 1


class ReadSchedules(Message, tag="ReadSchedules"):
    """Answered with a page of schedules, oldest first."""

    after: str = ""
    only: Name | None = None
    limit: Limit = 1_000


class ReadWatchers(Message, tag="ReadWatchers"):
    """Answered with each watcher's Place."""
