"""What passes between the rules and the processes that do the work."""

from typing import Any

from tiendas.jobs.model.peer_messages import AttemptNote, Ending, Message, StartAttempt
from tiendas.jobs.model.records import Filter, JobEvent
from tiendas.jobs.model.specs import FlowPlan, JobCatalogue, JobSpec, Values

# From the rules


class Launch(Message, tag="Launch"):
    start: StartAttempt
    job: JobSpec  # a command's arguments, folder and environment are filled in
    params: Values


class SendEvents(Message, tag="Deliver"):
    watcher: str
    events: list[JobEvent]


class Kill(Message, tag="Kill"):
    key: str


class KeptValue(Message, tag="Remembered"):
    key: str
    number: int
    value: Any


# To the rules


class Installed(Message, tag="Installed"):
    catalogue: JobCatalogue
    stores: list[int]


class Began(Message, tag="Began"):
    key: str


class Told(Message, tag="Told"):
    """Any sign of life."""

    key: str
    notes: list[AttemptNote] = []
    progress: float | None = None
    doing: str = ""


class Look(Message, tag="Look"):
    """Asks for the run's View."""

    key: str
    number: int


class Remember(Message, tag="Remember"):
    """Stores the value unless an earlier attempt stored one. With None, it only asks."""

    key: str
    number: int
    name: str
    value: Any


class Ended(Message, tag="Ended"):
    key: str
    ending: Ending


# Between the pool and a worker


class ListJobs(Message, tag="Describe"):
    """Asks which jobs the store's Python files hold."""


class JobsListed(Message, tag="Described"):
    jobs: list[JobSpec]
    problems: list[str]


class Ready(Message, tag="Ready"):
    group: int  # the worker's


class Spawned(Message, tag="Spawned"):
    group: int  # of the command that is running; 0 once it has ended


class Filed(Message, tag="Filed"):
    """The store's flows folder, by the name of each flow."""

    plans: dict[str, FlowPlan]
    problems: dict[str, str]


class Watching(Message, tag="Watching"):
    """The store's watchers."""

    filters: dict[str, Filter]
    kinds: dict[str, str]  # of their destinations
    problem: str = ""  # why their file cannot be read


class EventsSent(Message, tag="Delivered"):
    watcher: str
    position: int  # of the last event that was sent
    problem: str = ""
    retry_after_s: float = 0.0  # as the destination asked


class Contact(Message, tag="Contact"):
    is_cut: bool = False
    silent: list[int] = []
    copied: bool | None = None  # None while that is not known


class Low(Message, tag="Low"):
    products: dict[str, int]  # with the units available
