"""A worker process: it runs one attempt at a time, and does not outlive the jobs process."""

import io
import os
import socket
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from msgspec.msgpack import Decoder, encode

from tiendas.jobs.define import python_files
from tiendas.jobs.define.context import Again, Context
from tiendas.jobs.model.limits import one_line
from tiendas.jobs.model.peer_messages import Ending, Message, RunView
from tiendas.jobs.model.records import RunState
from tiendas.jobs.model.specs import RunOptions, RunStatus, Values
from tiendas.jobs.model.worker_messages import (
    Began,
    Ended,
    KeptValue,
    Launch,
    ListJobs,
    Look,
    Ready,
    Remember,
)
from tiendas.jobs.runtime.command import CommandRunner, inherited_by_runs
from tiendas.jobs.runtime.warden import fork_worker, kill_group
from tiendas.model.errors import TiendasError
from tiendas.system.frames import Frames

if TYPE_CHECKING:
    from tiendas.operator.chain import Chain

NICENESS = 5  # selling comes first

_PACKAGE = Path(__file__).parents[1]
_from_pool: Decoder[Message] = Decoder(Launch | ListJobs | RunView | KeptValue)


class Worker:
    def __init__(self, sock: socket.socket, folder: Path, store: int, scratch: Path) -> None:
        self._frames = Frames(sock)
        self._folder = folder
        self._store = store
        self._work_folder = Path.cwd()
        self._commands = CommandRunner(scratch, self.send)
        self._orders: SimpleQueue[Message] = SimpleQueue()
        self._answers: SimpleQueue[RunView | KeptValue] = SimpleQueue()
        self._sending, self._asking = threading.Lock(), threading.Lock()  # a job may have threads
        self._last_question = 0
        self._pid, self._log = os.getpid(), os.dup(1)

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(Ready(self._pid))
        while True:
            order = self._orders.get()
            if isinstance(order, Launch):
                ending = self._attempt(order)
                self._mend_output()
                if os.getpid() != self._pid:  # a fork of the job's, which must not answer for it
                    os._exit(ending.status is not RunStatus.OK)
                self.send(Ended(order.start.key, ending))
            else:
                self.send(python_files.describe(self._folder))

    def send(self, message: Message) -> None:
        with self._sending:
            self._frames.send(encode(message))
            self._frames.flush()

    def ask(self, question: Look | Remember, wait_s: float | None) -> Message | None:
        with self._asking:
            self._last_question = question.number = self._last_question + 1
            self.send(question)
            with suppress(Empty):
                while (answer := self._answers.get(timeout=wait_s)).number != question.number:
                    pass
                return answer
            return None

    def run_job(
        self, chain: "Chain", job: str, step: Values, arguments: Values, options: RunOptions
    ) -> RunState:
        # Few jobs call others, so a worker starts without the client.
        from tiendas.jobs.client import Jobs
        from tiendas.jobs.define.flow import Flow

        jobs = Jobs(chain)
        (run,) = jobs.submit(Flow.of_job(job, **step), arguments, options, ask_first=False)
        return jobs.wait(run.id)

    def _listen(self) -> None:
        try:
            while True:
                for message in map(_from_pool.decode, self._frames.read()):
                    if isinstance(message, RunView | KeptValue):
                        self._answers.put(message)
                    else:
                        self._orders.put(message)
        finally:
            kill_group(self._pid)

    def _mend_output(self) -> None:
        """The job may have closed or replaced it, and the next one needs it."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(ValueError, OSError, AttributeError):
                stream.flush()
        for descriptor in (1, 2):
            os.dup2(self._log, descriptor)
        raw = io.FileIO(1, "w", closefd=False)
        sys.stdout = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
        sys.stderr = sys.stdout

    def _attempt(self, launch: Launch) -> Ending:
        job = launch.job
        os.environ.update(inherited_by_runs(launch.start))
        try:
            self._work_folder.mkdir(exist_ok=True)
            os.chdir(self._work_folder)
            function = python_files.jobs_in(job.module)[job.name] if job.module else None
            self.send(Began(launch.start.key))
            with Context(launch, self._folder, self._store, self._work_folder, self) as context:
                if function:
                    result = function.run(context)
                else:
                    result = self._commands.run(job, context, launch.start)
            files = list(context.offered.values())
            return Ending(RunStatus.OK, result.state, result.outputs, files=files)
        except Again as again:
            return again.ending
        except BaseException as error:
            if isinstance(error, SystemExit) and os.getpid() != self._pid:
                self._mend_output()
                os._exit(error.code if isinstance(error.code, int) else bool(error.code))
            if not isinstance(error, TiendasError):  # for the job's log, from the job's own frames
                stack = traceback.extract_tb(error.__traceback__)
                own = [each for each in stack if not Path(each.filename).is_relative_to(_PACKAGE)]
                print(*traceback.format_list(own), sep="", end="")
            return Ending(RunStatus.FAILED, message=one_line(python_files.in_words(error)))


def main(descriptor: str, folder: str, store: str, scratch: str) -> None:
    fork_worker(int(descriptor))
    os.nice(NICENESS)
    sys.dont_write_bytecode = True  # a cached file would hide an edit made in the same second
    python_files.make_importable(Path(folder))
    sock = socket.socket(fileno=int(descriptor))
    sock.set_inheritable(False)
    Worker(sock, Path(folder), int(store), Path(scratch)).serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
