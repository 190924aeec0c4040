"""Runs a job that is a command, from inside a worker: no shell, and a process group of its own."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import msgspec

from tiendas.jobs.define.authoring import Result
from tiendas.jobs.define.context import Context
from tiendas.jobs.model.limits import MAX_OUTPUT_BYTES, as_data
from tiendas.jobs.model.peer_messages import Message, StartAttempt
from tiendas.jobs.model.specs import CALLER_VARIABLE, USER_VARIABLE, JobSpec, Shape, Values
from tiendas.jobs.model.worker_messages import Spawned
from tiendas.jobs.runtime.warden import kill_group, leaving_no_process
from tiendas.model.errors import TiendasError

MAX_FILE_BYTES = 8 * MAX_OUTPUT_BYTES  # it may be indented


class _Output(Shape):
    state: str | None = None
    outputs: Values | None = None
    redo: bool = False
    redirect: int | None = None
    files: list[str] = []


def inherited_by_runs(start: StartAttempt) -> dict[str, str]:
    """The variables by which a run that a job starts knows whose it is."""
    caller = msgspec.json.encode(start.as_caller).decode()
    return {USER_VARIABLE: start.options.user or "", CALLER_VARIABLE: caller}


def how_it_ended(returncode: int) -> str:
    return f"exit status {returncode}" if returncode >= 0 else f"signal {-returncode}"


class CommandRunner:
    def __init__(self, scratch: Path, tell: Callable[[Message], None]) -> None:
        self._input, self._output = scratch / "input.json", scratch / "output.json"
        self._tell = tell
        self._environment = dict(os.environ)  # before any Python job can change it

    def run(self, job: JobSpec, context: Context, start: StartAttempt) -> Result:
        """`after` runs whenever `before` has passed."""
        about = {"run": context.run, "step": context.step, "store": context.store}
        about |= {"attempt": context.attempt, "ref": context.ref()}
        given = about | {"params": context.params, "shared": start.shared}
        self._input.write_bytes(msgspec.json.encode(given))
        self._output.unlink(missing_ok=True)
        variables = {f"TIENDAS_JOB_{name.upper()}": str(value) for name, value in about.items()}
        variables["TIENDAS_JOB_INPUT"] = str(self._input)
        variables["TIENDAS_JOB_OUTPUT"] = str(self._output)
        environment = self._environment | variables | inherited_by_runs(start) | job.env
        folder = context.path(job.workdir)
        folder.mkdir(parents=True, exist_ok=True)

        def call(argv: list[str]) -> None:
            if argv:
                program = str(context.config_folder / argv[0]) if "/" in argv[0] else argv[0]
                self._call([program, *argv[1:]], folder, environment)

        with leaving_no_process():
            call(job.before)
            try:
                call(job.argv)
            finally:
                call(job.after)
        output = self._read_output()
        for name in output.files:
            context.offer(folder / name)
        if output.redirect is not None:
            context.redirect(output.redirect)
        if output.redo:
            context.redo()
        result = Result(output.state or "ok")
        result.outputs = as_data(output.outputs or {}, "the job's outputs")
        return result

    def _call(self, argv: list[str], folder: Path, environment: dict[str, str]) -> None:
        try:
            process = subprocess.Popen(argv, cwd=folder, env=environment, process_group=0)
        except OSError as error:
            raise TiendasError(f"cannot run {argv[0]}: {error.strerror}") from None
        self._tell(Spawned(process.pid))
        returncode = process.wait()
        kill_group(process.pid)  # whatever it left behind
        self._tell(Spawned(0))
        if returncode:
            raise TiendasError(f"{Path(argv[0]).name} ended with {how_it_ended(returncode)}")

    def _read_output(self) -> _Output:
        try:
            with self._output.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise ValueError(f"more than {MAX_OUTPUT_BYTES // 1024} KiB")
            return msgspec.json.decode(data.decode("utf-8-sig").strip() or "{}", type=_Output)
        except FileNotFoundError:
            return _Output()
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            raise TiendasError(f"its TIENDAS_JOB_OUTPUT file cannot be used: {error}") from None
