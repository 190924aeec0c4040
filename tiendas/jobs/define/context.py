"""What a running job can know and do."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from tiendas.jobs.model.limits import MAX_FILES, MAX_MEMO_BYTES, as_data, one_line
from tiendas.jobs.model.peer_messages import AttemptNote, Ending, Message, Peer, RunView, stock_ref
from tiendas.jobs.model.records import RunState
from tiendas.jobs.model.specs import JobFile, RunOptions, RunStatus, Values
from tiendas.jobs.model.worker_messages import KeptValue, Launch, Look, Remember, Told
from tiendas.model.errors import BadInput

if TYPE_CHECKING:
    from tiendas.model.records import Stamp
    from tiendas.operator.chain import Chain

T = TypeVar("T")

LOOKS = 5  # a second apart; then the home is taken to be out of reach
PROGRESS_S = 0.05


class WorkerLink(Protocol):
    """What a job reaches through its worker: the jobs process, and other runs."""

    def send(self, message: Message) -> None: ...

    def ask(self, question: Look | Remember, wait_s: float | None) -> Message | None: ...

    def run_job(
        self, chain: "Chain", job: str, step: Values, arguments: Values, options: RunOptions
    ) -> RunState: ...


class Again(BaseException):
    """Ends the attempt, and asks for another."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def inside(work_folder: Path, name: str) -> Path:
    """Neither `..` nor a link may lead out of the folder."""
    path = (work_folder / name).resolve()
    if not path.is_relative_to(work_folder.resolve()):
        raise BadInput(f"{name[:100]!r} is outside the store's work folder")
    return path


def described_file(name: str, status: os.stat_result) -> JobFile:
    return JobFile(name, status.st_size, status.st_mtime_ns)


class Context(ExitStack):
    """What is entered into it is closed when the attempt ends."""

    def __init__(
        self, launch: Launch, folder: Path, store: int, work: Path, worker: WorkerLink
    ) -> None:
        super().__init__()
        self._start = start = launch.start
        self._worker = worker
        self._view = RunView(start.key, 0, dict(start.shared), [])
        self._progress_told = -1, 0.0
        self.config_folder = folder
        self.work_folder = work
        self.store = store
        self.params = launch.params
        self.job, self.step, self.attempt = start.job, start.step, start.attempt
        self.run: str = start.reserved["run.id"]
        self.options = start.options
        self.offered: dict[str, JobFile] = {}

    def log(self, text: object) -> None:
        print(text, flush=True)

    def progress(self, fraction: float, doing: str = "") -> None:
        fraction = max(0.0, min(1.0, float(fraction)))
        percent, at = self._progress_told
        if int(100 * fraction) != percent or time.monotonic() > at + PROGRESS_S:
            self._progress_told = int(100 * fraction), time.monotonic()
            self._worker.send(Told(self._start.key, [], fraction, one_line(doing, 200)))

    def report(self, **data: Any) -> None:
        """Puts data in the run's event log."""
        self._worker.send(
            Told(self._start.key, [AttemptNote("data", data=as_data(data, "the data"))])
        )

    def share(self, **values: Any) -> None:
        """Puts values in the map that the run's jobs share."""
        note = AttemptNote("share", data=as_data(values, "the shared values"))
        self._view.shared |= note.data
        self._worker.send(Told(self._start.key, [note]))

    def shared(self) -> Values:
        """The run's shared map. With the home out of reach, as it was last seen."""
        return dict(self._look().shared)

    def peers(self) -> list[Peer]:
        """The status, state and progress of the run's other jobs."""
        return self._look().peers

    def redo(self) -> NoReturn:
        raise Again(Ending(RunStatus.OK, message="it asked for a redo", redo=True))

    def redirect(self, store: int) -> NoReturn:
        raise Again(
            Ending(RunStatus.OK, message=f"redirected to store {store}", redirect=int(store))
        )

    def once(self, name: str, make: Callable[[], T]) -> T:
        """What `make` returns, stored so that a later attempt on this store gets the same."""
        kept = self._remember(name, None)
        if kept is None:
            kept = self._remember(name, as_data([make()], name, MAX_MEMO_BYTES))
        value: T = kept[0]
        return value

    def ref(self, name: str = "") -> str:
        """For a change of stock: the same in every attempt. Give each change its own name."""
        return stock_ref(self._start.key, name)

    def stamp(self, name: str = "") -> "Stamp":
        from tiendas.model.records import Stamp

        return Stamp(self.options.author, f"{self.job} in run {self.run}", self.ref(name))

    @cached_property
    def chain(self) -> "Chain":
        """The stores' side doors, for the functions of `tiendas.operator`."""
        from tiendas.operator.chain import Chain
        from tiendas.settings.config import Config

        return self.enter_context(Chain(Config(self.config_folder, "admin"), from_files=False))

    def path(self, name: str) -> Path:
        """A place in this store's work folder."""
        return inside(self.work_folder, name)

    def offer(self, file: str | Path) -> None:
        """Lets whoever may read the run download this finished file of the work folder."""
        path = self.path(str(file))
        name = one_line(path.relative_to(self.work_folder.resolve()))
        if not path.is_file():
            raise BadInput(f"there is no file {name} to offer")
        self.offered[name] = described_file(name, path.stat())
        if len(self.offered) > MAX_FILES:
            raise BadInput(f"an attempt may offer {MAX_FILES} files at most")

    def call(
        self, job: str, on: Iterable[int], arguments: Values, key: str = "", **step: Any
    ) -> RunState:
        """Runs a job on other stores, over the network, and waits. One key starts one run."""
        ref = self.ref(f"call {key}") if key else None
        options = RunOptions(self.options.author, silent=True, key=ref)
        step = dict(on=list(on), home=self.store, **step)
        return self._worker.run_job(self.chain, job, step, arguments, options)

    def _look(self) -> RunView:
        for _ in range(LOOKS):
            if isinstance(view := self._worker.ask(Look(self._start.key, 0), 1.0), RunView):
                self._view = view
                break
        return self._view

    def _remember(self, name: str, value: list[Any] | None) -> Any:
        answer = self._worker.ask(Remember(self._start.key, 0, name, value), None)
        assert isinstance(answer, KeptValue)
        return answer.value
