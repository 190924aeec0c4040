"""What passes between the rules and the processes that do the work."""

from typing import Any

from tiendas.jobs.letters import Ending, Message, Note, Start
from tiendas.jobs.model import Catalogue, JobSpec, Plan, Values
from tiendas.jobs.records import Event, Filter

# From the rules


class Launch(Message):
    start: Start
    job: JobSpec  # a command's arguments, folder and environment are filled in
    params: Values


class Deliver(Message):
    watcher: str
    events: list[Event]


class Kill(Message):
    key: str


class Remembered(Message):
    key: str
    number: int
    value: Any


# To the rules


class Installed(Message):
    catalogue: Catalogue
    stores: list[int]


class Began(Message):
    key: str


class Told(Message):
    """Any sign of life."""

    key: str
    notes: list[Note] = []
    progress: float | None = None
    doing: str = ""


class Look(Message):
    """Asks for the run's View."""

    key: str
    number: int


class Remember(Message):
    """Stores the value unless an earlier attempt stored one. With None, it only asks."""

    key: str
    number: int
    name: str
    value: Any


class Ended(Message):
    key: str
    ending: Ending


# Between the pool and a worker


class Describe(Message):
    """Asks which jobs the store's Python files hold."""


class Described(Message):
    jobs: list[JobSpec]
    problems: list[str]


class Ready(Message):
    pass


class Spawned(Message):
    group: int  # of the command that is running; 0 once it has ended


class Filed(Message):
    """The store's flows folder, by the name of each flow."""

    plans: dict[str, Plan]
    problems: dict[str, str]


class Watching(Message):
    """The store's watchers."""

    filters: dict[str, Filter]
    kinds: dict[str, str]  # of their destinations
    problem: str = ""  # why their file cannot be read


class Delivered(Message):
    watcher: str
    position: int  # of the last event that was sent
    problem: str = ""


class Contact(Message):
    is_cut: bool = False
    silent: list[int] = []


class Low(Message):
    products: dict[str, int]  # with the units available
