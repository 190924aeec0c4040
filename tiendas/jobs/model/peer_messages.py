"""What the jobs of two stores tell each other. Each letter is repeated until it is answered."""

from hashlib import blake2s
from typing import Any, Literal

from tiendas.jobs.model.specs import (
    CallingStep,
    JobFile,
    Layer,
    RunOptions,
    RunStatus,
    Shape,
    Values,
)

PULSE_S = 1.0


def stock_ref(key: str, name: str = "") -> str:
    """The ref of one change of stock. It leaves the attempt out, so that a retry repeats it."""
    return "job-" + blake2s(f"{key} {name}".encode(), digest_size=12).hexdigest()


class Message(Shape):
    """A shape that travels under its `tag`, as one choice among several."""


class StartAttempt(Message, tag="Start"):
    key: str  # of a step on a store: the same for all its attempts
    attempt: int
    job: str
    step: str
    layers: list[Layer]  # from the folders' up
    reserved: Values
    options: RunOptions
    idle_s: float
    pulse_s: float
    timeout_s: float | None = None
    locks: list[str] = []
    shared: Values = {}

    @property
    def as_caller(self) -> CallingStep:
        return CallingStep(self.reserved["run.id"], self.key, self.options.depth + 1)


class StopAttempt(Message, tag="Stop"):
    key: str
    attempt: int
    only_if_queued: bool = False


class Called(Message, tag="Called"):
    """To the home of a run's caller."""

    caller: CallingStep
    run: str
    working: list[int]  # the stores that may be at work on it; none once it is over


class CallOff(Message, tag="CallOff"):
    caller: CallingStep
    run: str


class AttemptNote(Shape):
    kind: Literal["log", "data", "share"]
    text: str = ""
    data: Values = {}


class Ending(Shape):
    status: RunStatus
    state: str = ""
    outputs: Values = {}
    message: str = ""
    redo: bool = False
    redirect: int | None = None
    refused: bool = False  # it never started, and another try would fare no better
    interrupted: bool = False  # by a restart
    files: list[JobFile] = []


class AttemptReport(Message, tag="Report"):
    """All that the home may not know yet of an attempt."""

    key: str
    attempt: int
    started: bool = False
    idempotent: bool = False
    progress: float | None = None
    doing: str = ""
    notes_from: int = 0
    notes: list[AttemptNote] = []
    ending: Ending | None = None
    waiting: str = ""  # why it has not started


class Noted(Message, tag="Noted"):
    key: str
    attempt: int
    notes: int
    ended: bool


class Peek(Message, tag="Peek"):
    key: str
    attempt: int
    number: int
    notes: int  # the home must have this many first, so that a job reads what it has shared


class Peer(Shape):
    """Another job of the same run."""

    step: str
    store: int
    status: RunStatus
    state: str = ""
    progress: float | None = None


class RunView(Message, tag="View"):
    key: str
    number: int
    shared: dict[str, Any]
    peers: list[Peer]


class Take(Message, tag="Take"):
    """Asks for a lock, and renews its lease."""

    lock: str
    holder: str
    shared: bool


class Granted(Message, tag="Granted"):
    lock: str
    holder: str
    lease_s: float


class Free(Message, tag="Free"):
    lock: str
    holder: str
