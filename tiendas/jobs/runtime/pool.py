"""The jobs process's workers: started as they are needed, kept, and killed with all they began."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from msgspec import DecodeError
from msgspec.msgpack import Decoder, encode

from tiendas.jobs.model import worker_messages
from tiendas.jobs.model.peer_messages import Ending, Message, RunView
from tiendas.jobs.model.specs import RunStatus
from tiendas.jobs.model.worker_messages import (
    Ended,
    JobsListed,
    KeptValue,
    Kill,
    Launch,
    Ready,
    Spawned,
    Told,
)
from tiendas.jobs.runtime.command import how_it_ended
from tiendas.jobs.runtime.transcript import Transcript
from tiendas.jobs.runtime.warden import kill_group
from tiendas.settings.config import Config
from tiendas.system import waiting
from tiendas.system.frames import Frames

PATIENCE_S = 0.01  # a short job frees its worker sooner than a new one would start
LINGER_S = 0.005  # about what a commit costs
STARTING_AT_ONCE = 4
DESCRIBE_S = 20.0
ROLL_CALL_S = 0.5
FLOOD_BYTES = 2**18  # past this, an attempt is read only now and then, and so made to wait
FLOOD_PAUSE_S = 0.02
PIPE_BYTES = 2**16
_INHERITED = ("PATH", "PYTHONPATH", "TZ")

_from_worker: Decoder[Message] = Decoder(
    Ready
    | JobsListed
    | Spawned
    | Told
    | Ended
    | worker_messages.Began
    | worker_messages.Look
    | worker_messages.Remember
)


def work_folder(config: Config, store: int) -> Path:
    return config.data / f"work{store}"


class _Worker:
    """Its `process` is its warden."""

    def __init__(self, config: Config, store: int, scratch: Path) -> None:
        work = work_folder(config, store)
        work.mkdir(exist_ok=True)
        scratch.mkdir(exist_ok=True)
        self._scratch = tempfile.mkdtemp(dir=scratch)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"LANG": "C.UTF-8", "HOME": str(work), "TIENDAS_CONFIG": str(config.folder)}
        ours, theirs = socket.socketpair()
        with theirs:
            start = [sys.executable, "-P", "-u", "-m", "tiendas.jobs.runtime.worker"]
            self.process = subprocess.Popen(
                [*start, *map(str, (theirs.fileno(), config.folder, store, self._scratch))],
                stdin=subprocess.PIPE,  # which closes even if this process is killed
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                cwd=work,
                env=environment,
                start_new_session=True,
            )
        assert self.process.stdout
        self.frames, self.output = Frames(ours), self.process.stdout
        ours.setblocking(False)
        os.set_blocking(self.output.fileno(), False)
        self.is_outdated = False
        self.key = ""  # of its attempt
        self.transcript = Transcript("")
        self.group = self.command_group = self.heard_bytes = 0
        self.muted_until = 0.0

    @property
    def is_ready(self) -> bool:
        return bool(self.group)

    def send(self, message: Message) -> None:
        self.frames.send(encode(message))
        self.frames.flush()

    def read(self) -> tuple[list[Message], bytes, bool]:
        """Its messages, what it had printed by then, and whether it is gone."""
        messages, printed, is_gone = [], b"", False
        try:
            payloads = self.frames.read()
            messages = list(map(_from_worker.decode, payloads))
            self.heard_bytes += sum(map(len, payloads))
            if messages and isinstance(ready := messages[0], Ready):
                self.group = ready.group
        except (EOFError, DecodeError):
            is_gone = True
        with suppress(BlockingIOError):
            printed = os.read(self.output.fileno(), PIPE_BYTES)
            self.heard_bytes += len(printed) or FLOOD_BYTES  # a closed pipe is always readable
        # A fork of its job may keep the socket open after it has died.
        return messages, printed, is_gone or (not messages and self.process.poll() is not None)

    def end(self) -> None:
        """The groups stop at once, and the warden finds the rest."""
        assert self.process.stdin
        kill_group(self.group)
        kill_group(self.command_group)
        self.process.stdin.close()
        self.frames.close()
        self.output.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


class Pool:
    """Nothing here waits for a worker, but `describe` and `linger`."""

    def __init__(self, config: Config, store: int) -> None:
        self._config, self._store = config, store
        self._scratch = config.data / f"jobs{store}.tmp"
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._workers: list[_Worker] = []
        self._ended: list[subprocess.Popen[bytes]] = []
        self._queue: dict[str, tuple[Launch, float]] = {}
        self._news: list[Message] = []
        self._roll_call_at = 0.0

    def act(self, action: Message, now: float) -> None:
        if isinstance(action, Launch):
            self._queue[action.start.key] = action, now
            return
        assert isinstance(action, Kill | RunView | KeptValue)
        worker = next((each for each in self._workers if each.key == action.key), None)
        if isinstance(action, Kill):
            self._queue.pop(action.key, None)
            if worker:
                self._end(worker)
        elif worker:
            worker.send(action)

    def hand_out(self, now: float) -> float:
        """Gives the queued attempts to workers. Returns when to look again."""
        self._ended = [each for each in self._ended if each.poll() is None]
        idle = [each for each in self._workers if each.is_ready and not each.key]
        for worker, key in zip(idle, list(self._queue), strict=False):
            launch, _ = self._queue.pop(key)
            worker.key, worker.transcript, worker.heard_bytes = key, Transcript(key), 0
            worker.muted_until = 0.0
            worker.send(launch)
        deadlines = [self._grow(now), now + 0.1 if self._ended else inf]
        for worker in self._workers:
            worker.frames.flush()
            deadlines.append(worker.frames.deadline(now))
            deadlines.append(self._roll_call_at if worker.key else inf)
            deadlines.append(worker.muted_until if worker.muted_until > now else inf)
        return now if self._news else min(deadlines)

    def sources(self, now: float) -> list[Any]:
        heard = [each for each in self._workers if each.muted_until <= now]
        return [source for each in heard for source in (each.frames, each.output)]

    def read(self, readable: list[Any], now: float) -> list[Message]:
        """The signals for the rules."""
        if now >= self._roll_call_at:
            self._roll_call_at = now + ROLL_CALL_S
            readable = readable + [w.frames for w in self._workers if w.process.poll() is not None]
        for worker in [w for w in self._workers if w.frames in readable or w.output in readable]:
            self._read(worker)
            if worker.heard_bytes >= FLOOD_BYTES:
                worker.muted_until = now + FLOOD_PAUSE_S
        news, self._news = self._news, []
        return news

    def linger(self) -> list[Message]:
        """Works through the queue for a moment, so that short attempts' ends share a commit."""
        news, until = [], time.monotonic() + LINGER_S
        while self._queue and (now := time.monotonic()) < until:
            self.hand_out(now)
            readable = waiting.readable(self.sources(now), until - now)
            news += self.read(readable, time.monotonic())
        return news

    def renew(self) -> None:
        """The jobs' code has changed, so today's workers take no more attempts."""
        for worker in list(self._workers):
            worker.is_outdated = True
            if not worker.key:
                self._end(worker)

    def describe(self) -> JobsListed:
        worker = _Worker(self._config, self._store, self._scratch)
        worker.send(worker_messages.ListJobs())
        give_up_at, is_gone = time.monotonic() + DESCRIBE_S, False
        while not is_gone and (left_s := give_up_at - time.monotonic()) > 0:
            sources: list[waiting.HasDescriptor] = [worker.frames, worker.output]
            waiting.readable(sources, left_s)
            messages, _, is_gone = worker.read()
            if messages and isinstance(described := messages[-1], JobsListed):
                self._workers.append(worker)
                return described
        self._end(worker)
        fault = "ends the process" if is_gone else f"takes more than {DESCRIBE_S:g} s"
        return JobsListed([], [f"importing the files of {self._config.folder / 'jobs'} {fault}"])

    def close(self) -> None:
        for worker in list(self._workers):
            self._end(worker)
        for process in self._ended:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)

    def _grow(self, now: float) -> float:
        starting = sum(not each.is_ready for each in self._workers)
        for key, (_, since) in list(self._queue.items())[starting:STARTING_AT_ONCE]:
            if self._workers and now < since + PATIENCE_S:
                return since + PATIENCE_S
            try:
                self._workers.append(_Worker(self._config, self._store, self._scratch))
            except OSError as error:
                self._fail(key, f"no worker could be started: {error}")
        return inf

    def _read(self, worker: _Worker) -> None:
        messages, printed, is_gone = worker.read()
        is_over = is_gone or any(isinstance(each, Ended) for each in messages)
        if worker.key and (printed or is_over):
            self._news.append(worker.transcript.printed(printed, last=is_over))
        for message in messages:
            match message:
                case Spawned():
                    worker.command_group = message.group
                case Told() if message.key == worker.key:
                    message.notes = worker.transcript.within_limits(message.notes)
                    self._news.append(message)
                case _ if worker.key and getattr(message, "key", None) == worker.key:
                    self._news.append(message)
                    if isinstance(message, Ended):
                        worker.key = ""
        if is_gone:
            self._mourn(worker)
        elif worker.is_outdated and not worker.key:
            self._end(worker)

    def _mourn(self, worker: _Worker) -> None:
        self._end(worker)
        # One that never came up costs an attempt, or new ones would be started for ever.
        if key := worker.key if worker.is_ready else next(iter(self._queue), ""):
            self._fail(key, f"its worker died, with {how_it_ended(worker.process.wait())}")

    def _fail(self, key: str, why: str) -> None:
        self._queue.pop(key, None)
        self._news.append(Ended(key, Ending(RunStatus.FAILED, message=why)))

    def _end(self, worker: _Worker) -> None:
        worker.end()
        self._ended.append(worker.process)
        self._workers = [each for each in self._workers if each is not worker]
