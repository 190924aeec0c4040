"""The jobs' rules as one object: messages and `now` go in, and a `JobsEffects` comes out."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.requests import JobsReply
from tiendas.jobs.model.worker_messages import Installed
from tiendas.jobs.rules.calls import Calls
from tiendas.jobs.rules.context import EngineContext, EnginePart, JobsArchive, JobsWrites, NotYet
from tiendas.jobs.rules.executor import Executor
from tiendas.jobs.rules.flows import Flows
from tiendas.jobs.rules.home import Home
from tiendas.jobs.rules.locks import LockClaims, LockKeeper
from tiendas.jobs.rules.schedules import Schedules
from tiendas.jobs.rules.store_events import StoreEvents
from tiendas.jobs.rules.watchers import Watchers
from tiendas.model.errors import BadInput, TiendasError
from tiendas.model.values import Now
from tiendas.protocol.codec import Parser, encode
from tiendas.protocol.drops import BadDatagram
from tiendas.protocol.mail import Call, Posted

P = TypeVar("P", bound=EnginePart)
Caller = tuple[int, int]

BUNDLE_BYTES = 2**14  # letters to one store travel together, up to about this size
MAX_WAITING_READS = 200


class JobsEffects(NamedTuple):
    """Commit `writes` first. Only then may anything else here leave the engine."""

    writes: JobsWrites
    actions: list[Message]  # for the pool of workers and the watchers' senders, in this order
    sends: list[Posted | Call]  # for the store to carry
    deadline: float


class JobsEngine:
    """Its first input must be `Installed`. Add any further parts before that."""

    def __init__(self, store: int, archive: JobsArchive, seed: bytes, now: Now) -> None:
        self.context = context = EngineContext(store, archive, seed, now)
        self.parts: list[EnginePart] = []
        self._requests: dict[type, Callable[[Any], object]] = {}
        self._letters: dict[type, Callable[[int, Any], None]] = {}
        self._signals: dict[type, Callable[[Any], None]] = {Installed: self._install}
        self._has_resumed = False
        self._waiting: dict[Caller, Any] = {}
        self._sends: list[Posted | Call] = []
        self._outgoing: dict[int, dict[int, Message]] = {}
        self._noticed = 0
        claims = self.add(LockClaims(context))
        self.add(LockKeeper(context))
        flows = self.add(Flows(context, claims))
        self.add(flows.attempts)
        self.add(flows.stops)
        self.executor = self.add(Executor(context, claims))
        self.home = self.add(Home(context, flows))
        self.add(Calls(context, self.home, flows, self.executor))
        self.schedules = self.add(Schedules(context, self.home, flows.book))
        self.watchers = self.add(Watchers(context, self.home))
        self.add(StoreEvents(context))

    def add(self, part: P) -> P:
        self.parts.append(part)
        self._requests |= part.requests
        self._letters |= part.letters
        self._signals |= part.signals
        return part

    @property
    def busy(self) -> bool:
        return any(part.busy for part in self.parts)

    def step(self, inputs: Iterable[Posted | Call | Message], now: Now) -> JobsEffects:
        context = self.context
        context.now, position = now, context.position
        for each in inputs:
            if isinstance(each, Posted):
                self._read_mail(each)
            elif isinstance(each, Call):
                self._take_call(each)
            else:
                self._signals[type(each)](each)
            self._settle()
        while context.timers.ring_next(now.steady):
            self._settle()
        for caller, request in list(self._waiting.items()) if context.position > position else ():
            self._answer(caller, request)
        for store, letters in self._outgoing.items():
            self._sends += [Posted(store, body) for body in _bundles(letters.values())]
        turn = JobsEffects(context.writes, context.actions, self._sends, context.timers.deadline)
        context.writes, context.actions = JobsWrites({}, [], []), []
        self._sends, self._outgoing, self._noticed = [], {}, 0
        return turn

    def _install(self, installed: Installed) -> None:
        self.context.catalogue, self.context.stores = installed.catalogue, installed.stores
        if not self._has_resumed:
            self._has_resumed = True
            self._request_parser = Parser[Any](reduce(or_, self._requests))
            self._mail_parser = Parser[Any](list[reduce(or_, self._letters)])  # type: ignore[misc]
            for part in self.parts:
                part.resume()

    def _settle(self) -> None:
        """Runs until this store has nothing more to tell itself."""
        context = self.context
        while True:
            if context.letters:
                store, letter = context.letters.popleft()
                if store == context.store:
                    self._letters[type(letter)](store, letter)
                else:  # a report is sent once a step, as it stands at the end
                    self._outgoing.setdefault(store, {})[id(letter)] = letter
            elif context.chores:
                context.chores.popleft()()
            elif self._noticed < len(context.writes.events):
                event = context.writes.events[self._noticed]
                self._noticed += 1
                for part in self.parts:
                    part.notice(event)
            else:
                return

    def _read_mail(self, posted: Posted) -> None:
        try:
            letters = self._mail_parser.parse(posted.body)
        except BadDatagram:  # from another version; its sender finds this store unreachable
            return
        for letter in letters:
            self._letters[type(letter)](posted.store, letter)

    def _take_call(self, call: Call) -> None:
        try:
            request = self._request_parser.parse(call.body)
        except BadDatagram as bad:
            error = f"the request is not understood: {bad.__cause__}"
            self._reply(call.caller, JobsReply(error=error, bad_input=True))
        else:
            self._answer(call.caller, request)

    def _answer(self, caller: Caller, request: Any) -> None:
        try:
            value = self._requests[type(request)](request)
        except NotYet:
            if caller not in self._waiting:
                self._waiting[caller] = request
                wait_s = request.wait_s if len(self._waiting) <= MAX_WAITING_READS else 0
                answer_anyway = partial(self._answer, caller, replace(request, wait_s=0))
                self.context.after(wait_s, ("read", caller), answer_anyway)
        except TiendasError as error:
            self._reply(
                caller, JobsReply(None, str(error), isinstance(error, BadInput), error.code)
            )
        else:
            self._settle()  # so that a run which is over at once is answered as over
            self._reply(caller, JobsReply(value))

    def _reply(self, caller: Caller, reply: JobsReply) -> None:
        self._waiting.pop(caller, None)
        self.context.timers.cancel(("read", caller))
        self._sends.append(Call(caller, encode(reply)))


def _bundles(letters: Iterable[Message]) -> Iterable[bytes]:
    bundle: list[Message] = []
    size = 0
    for letter in letters:
        bundle.append(letter)
        size += len(encode(letter))
        if size > BUNDLE_BYTES:
            yield encode(bundle)
            bundle, size = [], 0
    if bundle:
        yield encode(bundle)
