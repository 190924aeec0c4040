"""Starting, following and cancelling runs, through the stores' side doors."""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec.structs import replace

from tiendas.jobs.define.authoring import Job
from tiendas.jobs.define.catalogue import read_catalogue
from tiendas.jobs.define.flow import Flow
from tiendas.jobs.define.flow_files import FLOWS, load_flow, load_flows, project
from tiendas.jobs.define.settings import located
from tiendas.jobs.model import requests
from tiendas.jobs.model.limits import MAX_SHARED_BYTES, as_data
from tiendas.jobs.model.peer_messages import Message
from tiendas.jobs.model.records import JobEvent, JobRun, RunState, StepRecord, WatcherPlace, home_of
from tiendas.jobs.model.requests import MAX_WAIT_S, JobEventPage, JobsReply, RunPage
from tiendas.jobs.model.specs import (
    CALLER_VARIABLE,
    USER_VARIABLE,
    CallingStep,
    FlowPlan,
    JobCatalogue,
    JobFile,
    RunOptions,
    Values,
)
from tiendas.jobs.model.worker_messages import JobsListed
from tiendas.jobs.planning.dry_run import Explained, check_run, explain
from tiendas.jobs.planning.graph import Graph
from tiendas.model.errors import BadInput, NoAnswer, Refused
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.protocol.codec import Parser, encode
from tiendas.protocol.commands import Answer, Failure
from tiendas.protocol.mail import MAX_JOBS_REQUEST_BYTES, AskJobs, JobsAnswer
from tiendas.settings.config import Config

T = TypeVar("T")

CONFIRM_WAITS = 2  # of MAX_WAIT_S each

_replies = Parser[JobsReply](JobsReply)


class Jobs:
    """For one thread at a time. It needs the admin key."""

    def __init__(self, config: str | os.PathLike[str] | Chain | None = None) -> None:
        self.chain = config if isinstance(config, Chain) else Chain(Config(config, "admin"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.chain.close()

    @property
    def stores(self) -> list[int]:
        return [each.id for each in self.chain.config.network.active]

    def flow(self, file: str | Path) -> Flow:
        """From a file, or by its name in the config's flows folder."""
        return load_flow(file, self.chain.config.folder)

    def submit(
        self,
        what: Flow | Job | str,
        arguments: Values | None = None,
        options: RunOptions | None = None,
        *,
        ask_first: bool = True,
    ) -> list[JobRun]:
        """Starts a flow or a lone job: one run for each home.

        With `ask_first`, what any store that answers would refuse is refused before anything runs.
        """
        flow = what if isinstance(what, Flow) else Flow.of_job(what)
        arguments = as_data(arguments or {}, "the run's arguments", MAX_SHARED_BYTES)
        options = completed(options or RunOptions(stamp().author))
        if caller := os.environ.get(CALLER_VARIABLE):  # this is a job
            options.caller = msgspec.json.decode(caller, type=CallingStep)
            options.parent = options.caller.run
        graph, homes, _ = self.check(flow, arguments, ask=ask_first)
        runs = self.ask_each(homes, requests.Submit(graph.plan, arguments, options), JobRun)
        if silent := [home for home in homes if home not in runs]:
            again = f"no run may have started there (--ref {options.key} starts none twice)"
            started = "".join(f"; run {run.id} has started" for run in runs.values())
            raise self.chain.no_answer(silent, again + started)
        return list(runs.values())

    def check(
        self, flow: Flow, arguments: Values, *, ask: bool = True
    ) -> tuple[Graph, list[int], dict[int, JobCatalogue]]:
        """The flow's graph, its homes, and the catalogues that it has passed."""
        everyone = self.stores
        with located(flow.file):
            graph = flow.graph()
            plan = graph.plan
            homes = self.homes(plan)
            used = graph.stores_used(homes, everyone)
        asked = [each for each in everyone if each in used or each in homes] if ask else []
        catalogues = self.ask_each(asked, requests.ReadCatalogue(), JobCatalogue, if_able=True)
        if plan.lone and plan.home == "first" and homes[0] not in catalogues:
            homes = list(catalogues or self.chain.statuses())[:1] or homes
        with located(flow.file):
            for home in homes:
                check_run(graph, arguments, home, everyone, catalogues)
        if not plan.project:
            plan.project, plan.version = project(self.chain.config.folder / FLOWS)
        return graph, homes, catalogues

    def explain(self, flow: Flow, arguments: Values) -> tuple[list[Explained], bool]:
        """Also whether any store answered. For the silent, this folder's `jobs.toml` stands in."""
        graph, homes, answered = self.check(flow, arguments)
        folder, stores = self.chain.config.folder, self.stores
        catalogues = {
            store: answered.get(store)
            or read_catalogue(folder, store, stores, lambda: JobsListed([], []))
            for store in stores
        }
        with located(flow.file):
            return explain(graph, arguments, homes[0], catalogues), bool(answered)

    def wait(self, run: str) -> RunState:
        """Until the run has ended, however long its home is down meanwhile."""
        question = requests.ReadRun(run, wait_s=MAX_WAIT_S, start=None)
        while _patiently(lambda: self.ask(self._home(run), question, RunPage)).run.is_open:
            pass
        return _patiently(lambda: self.show(run))

    def follow(
        self, run: str, if_silent: Callable[[], None] | None = None
    ) -> Iterator[list[JobEvent]]:
        """The run's events from its start to its end, as they come."""
        home, question = self._home(run), requests.ReadEvents(run=run, wait_s=MAX_WAIT_S)
        while True:
            page = _patiently(lambda: self.ask(home, question, JobEventPage), if_silent)
            question.after = page.cursor
            yield page.events
            if any(each.kind == "run_ended" for each in page.events):
                return
            if not page.events:  # raises if the home has lost the run
                _patiently(lambda: self.ask(home, requests.ReadRun(run, None), RunPage))

    def show(self, run: str) -> RunState:
        steps: dict[str, StepRecord] = {}
        start: int | None = 0
        while start is not None:
            page = self.ask(self._home(run), requests.ReadRun(run, start), RunPage)
            steps |= {each.name: each for each in page.steps}
            start = page.next
        return RunState(page.run, steps)

    def plan(self, run: str) -> FlowPlan:
        return self.ask(self._home(run), requests.ReadPlan(run), FlowPlan)

    def cancel(self, run: str, author: str | None = None) -> JobRun:
        """Also the runs that it called. It is `cancelling` while some store has yet to confirm."""
        home = self._home(run)
        found = self.ask(home, requests.Cancel(run, stamp(author).author), JobRun)
        for _ in range(CONFIRM_WAITS):
            if found.stopping:
                found = self.ask(home, requests.ReadRun(run, None, MAX_WAIT_S), RunPage).run
        return found

    def read_file(self, store: int, file: JobFile) -> Iterator[bytes]:
        """One of a member's `files`, in pieces. It is refused if it has been written since."""
        start = 0
        while start < file.size:
            piece = self.ask(store, requests.ReadFile(file, start), bytes)
            start += len(piece)
            yield piece

    def runs(self, stores: Iterable[int], limit: int = 20) -> dict[int, list[JobRun]]:
        """The newest of each home that answers."""
        return self.ask_each(stores, requests.ReadRuns(limit=limit), list[JobRun])

    def events(self, store: int, after: int = 0, run: str | None = None) -> Iterator[JobEvent]:
        """A home's event log, from past a position to its end."""
        while True:
            page = self.ask(store, requests.ReadEvents(after, run), JobEventPage)
            yield from page.events
            if not page.more:
                return
            after = page.cursor

    def catalogues(self, stores: Iterable[int]) -> dict[int, JobCatalogue]:
        """What each store that answers has installed, and the flows of this config folder."""
        loaded, faults = load_flows(self.chain.config.folder)
        flows, problems = {name: each.form() for name, each in loaded.items()}, [*faults.values()]
        found = self.ask_each(stores, requests.ReadCatalogue(), JobCatalogue)
        return {
            s: replace(c, flows=flows, problems=c.problems + problems) for s, c in found.items()
        }

    def watchers(self, stores: Iterable[int]) -> dict[int, list[WatcherPlace]]:
        return self.ask_each(stores, requests.ReadWatchers(), list[WatcherPlace])

    def homes(self, plan: FlowPlan) -> list[int]:
        if isinstance(plan.home, int):
            if plan.home not in self.stores:
                raise BadInput(f"home: the chain has no open store {plan.home}")
            return [plan.home]
        named = plan.steps[0].on if plan.lone else ()
        first = [each for each in named if isinstance(each, int) and each in self.stores]
        return self.stores if plan.home == "each" else (first or self.stores)[:1]

    def _home(self, run: str) -> int:
        if (home := home_of(run)) is None:
            raise BadInput(f"{run[:40]!r} is not a run, such as 0-12: see `tiendas job list`")
        return home

    def ask(self, store: int, request: Message, kind: type[T]) -> T:
        return self._opened(store, self.chain.doors.ask(store, _sealed(request)), kind)

    def ask_each(
        self, stores: Iterable[int], request: Message, kind: type[T], *, if_able: bool = False
    ) -> dict[int, T]:
        """The silent are left out. So, with `if_able`, is a store whose jobs cannot run."""
        asks = dict.fromkeys(stores, _sealed(request))
        answers = self.chain.doors.ask_each(asks)
        return {
            store: self._opened(store, answer, kind)
            for store, answer in answers.items()
            if not if_able or isinstance(answer.outcome, JobsAnswer)
        }

    def _opened(self, store: int, answer: Answer, kind: type[T]) -> T:
        if isinstance(answer.outcome, Failure):
            raise self.chain.refusal(store, answer.outcome)
        assert isinstance(answer.outcome, JobsAnswer)
        reply = _replies.parse(answer.outcome.body)
        if reply.error:
            raise (BadInput if reply.bad_input else Refused)(reply.error, reply.code)
        return msgspec.convert(reply.value, kind)


def completed(options: RunOptions) -> RunOptions:
    """With a key, so that it is safe to resend, and inside a user's job, with that user."""
    user = os.environ.get(USER_VARIABLE) or options.user
    return replace(options, key=options.key or secrets.token_hex(8), user=user)


def _sealed(request: Message) -> AskJobs:
    body = encode(request)
    if len(body) > MAX_JOBS_REQUEST_BYTES:
        raise BadInput(f"a flow with its parameters may take {MAX_JOBS_REQUEST_BYTES >> 20} MiB")
    return AskJobs(body)


def _patiently(ask: Callable[[], T], if_silent: Callable[[], Any] | None = None) -> T:
    while True:
        with suppress(NoAnswer):
            return ask()
        if if_silent:
            if_silent()
        time.sleep(0.1)
