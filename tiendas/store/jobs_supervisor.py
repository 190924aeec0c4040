"""The store's end of its jobs process: starts it, carries its mail, and never waits for it."""

import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from math import inf

from tiendas.model.backoff import backoff_s
from tiendas.protocol.codec import Parser, encode
from tiendas.protocol.commands import Answer, Failure
from tiendas.protocol.mail import AskJobs, Call, InTouch, JobsAnswer, Posted, Said
from tiendas.protocol.peers import Peer
from tiendas.ring.router import Router
from tiendas.settings.config import Config
from tiendas.store.log import Log
from tiendas.store.schedule_probe import ScheduleProbe
from tiendas.system.frames import Frames

RESTART_S = (0.1, 10.0)  # the first pause and the longest
HEALTHY_S = 10.0  # one that lived this long is restarted at once
STOP_S = 0.2
REMEMBERED_CALLERS = 100
LOOK_S = 2.0  # for schedules and watchers; the first look waits too, so that a start stays light
ROLL_CALL_S = (1.0, 0.25)  # the shortest gap, and what each store of a long ring adds to it

_from_jobs = Parser[Posted | Call | Said](Posted | Call | Said)


class JobsSupervisor:
    """Only the server's thread uses this."""

    def __init__(
        self,
        config: Config,
        router: Router,
        selector: selectors.BaseSelector,
        answer: Callable[[Peer, Answer], None],
        log: Log,
    ) -> None:
        self._config = config
        self._router = router
        self._selector = selector
        self._answer = answer
        self._log = log
        self._process: subprocess.Popen[bytes] | None = None
        self._frames: Frames | None = None
        self._trouble = ""
        self._callers: dict[tuple[Peer, int], None] = {}  # the latest that have no answer yet
        self._started_at = self._not_before = -inf
        self._early_ends = 0  # in a row
        self._standing_work = ScheduleProbe(config, router.store)
        self._look_at = time.monotonic() + LOOK_S
        self._roll_call_at = -inf
        self.copied: bool | None = None
        self._told: InTouch | None = None
        self.deadline = -inf  # to look for work that an earlier start left

    def ask(self, operator: Peer, number: int, request: AskJobs, now: float) -> None:
        self._callers[operator, number] = None
        if len(self._callers) > REMEMBERED_CALLERS:
            del self._callers[next(iter(self._callers))]
        if frames := self._reach(now):
            frames.send(encode(Call((operator, number), request.body)))
        elif self._trouble:
            self._turn_callers_away()

    def turn(self, readable: list[object], now: float) -> None:
        mail = self._router.mail
        while mail:
            sender, letter = mail.popleft()
            if frames := self._reach(now):
                frames.send(encode(Posted(sender, letter.body)))
        if self._frames is None and now >= self._look_at:
            self._look_at = now + LOOK_S
            if self._standing_work.exists():
                self._reach(now)
        if self._frames:
            self._call_the_roll(now)
            self._tell_of_contact(self._frames)
            self._frames.flush()
            self.deadline = self._frames.deadline(now)
            if self._frames in readable:
                self._read(self._frames, now)
        elif self.deadline <= now:
            self.deadline = inf
            if self._config.jobs_flag(self._router.store).exists():
                self._reach(now)

    def close(self, wait_s: float = STOP_S) -> None:
        """A closed socket tells it to end. Killing it loses nothing either."""
        if self._process and self._frames:
            self._selector.unregister(self._frames)
            self._frames.close()
            try:
                self._process.wait(wait_s)
            except subprocess.TimeoutExpired:
                self._process.kill()
            self._frames = None

    def _call_the_roll(self, now: float) -> None:
        """A watcher is to hear of any silent store, though no order goes that way."""
        if now >= self._roll_call_at:
            others = self._config.network.addresses.keys() - {self._router.store}
            shortest_s, a_store_s = ROLL_CALL_S
            self._roll_call_at = now + max(shortest_s, a_store_s * len(others))
            if not self._router.is_cut and self._standing_work.has_watchers():
                for store in others:
                    self._router.link.probe(store)

    def _tell_of_contact(self, frames: Frames) -> None:
        contact = InTouch(self._router.is_cut, sorted(self._router.link.suspects), self.copied)
        if contact != self._told:
            self._told = contact
            frames.send(encode(contact))

    def _reach(self, now: float) -> Frames | None:
        """None while a restart is held back. Whoever wrote to it will write again."""
        if self._frames is None and now >= self._not_before:
            self._started_at, self._trouble = now, ""
            try:
                self._start()
            except OSError as error:
                self._trouble = f"the jobs process does not start ({error.strerror})"
                self._plan_restart(now)
        return self._frames

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            start = [sys.executable, "-P", "-m", "tiendas.jobs.runtime.process"]
            self._process = subprocess.Popen(
                [*start, str(self._config.folder), str(self._router.store)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the store, which then ends it
            )
        ours.setblocking(False)
        self._frames, self._told = Frames(ours), None
        self._selector.register(self._frames, selectors.EVENT_READ)
        pid = self._process.pid
        self._log.say("jobs", f"started the jobs process ({pid})", pid=pid)

    def _read(self, frames: Frames, now: float) -> None:
        try:
            payloads = frames.read()
        except EOFError:
            self.close(wait_s=0)
            self._plan_restart(now)
            return
        for message in map(_from_jobs.parse, payloads):
            match message:
                case Posted():
                    self._router.post(message.store, message.body)
                case Call(caller=(operator, number)):
                    self._callers.pop((operator, number), None)
                    self._answer(operator, Answer(number, JobsAnswer(message.body)))
                case Said(fatal=True):
                    self._trouble = message.text
                    self._turn_callers_away()
                case Said():
                    self._log.tell("jobs", message.text, level=("info", "warning")[message.warning])

    def _turn_callers_away(self) -> None:
        for operator, number in self._callers:
            self._answer(operator, Answer(number, Failure(f"jobs cannot run: {self._trouble}")))
        self._callers.clear()

    def _plan_restart(self, now: float) -> None:
        self._log.warn("jobs", self._trouble or "the jobs process ended, and will be restarted")
        was_healthy = now - self._started_at > HEALTHY_S
        self._early_ends = 0 if was_healthy else self._early_ends + 1
        self.deadline = self._not_before = now + backoff_s(self._early_ends, *RESTART_S)
