"""What operators may ask of a home: the one `submit`, cancelling, and reading runs and events."""

from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import blake2s
from typing import TypeVar
from uuid import UUID

from msgspec.msgpack import Encoder, encode

from tiendas.jobs.model import requests
from tiendas.jobs.model.limits import KEEP_S, MAX_OPEN_RUNS, MAX_SHARED_BYTES, as_data
from tiendas.jobs.model.records import JobRun, StepRecord
from tiendas.jobs.model.requests import JobEventPage, RunPage
from tiendas.jobs.model.specs import FlowPlan, RunOptions, Values
from tiendas.jobs.planning.cron import zone
from tiendas.jobs.planning.dry_run import check_run
from tiendas.jobs.planning.graph import Graph
from tiendas.jobs.planning.params import run_names
from tiendas.jobs.rules.context import LAST, EngineContext, EnginePart, NotYet, RowTable
from tiendas.jobs.rules.flows import Flows
from tiendas.jobs.rules.run_book import run_key
from tiendas.model.errors import Refused

T = TypeVar("T")

PAGE_BYTES = 2**19

_in_fixed_order = Encoder(order="deterministic").encode


class Home(EnginePart):
    def __init__(self, context: EngineContext, flows: Flows) -> None:
        super().__init__(context)
        self.requests = {
            requests.Submit: lambda asked: self.submit(asked.plan, asked.arguments, asked.options),
            requests.Cancel: lambda asked: self.cancel(asked.run, asked.author),
            requests.ReadCatalogue: lambda _: context.catalogue,
            requests.ReadRuns: self._read_runs,
            requests.ReadRun: self._read_run,
            requests.ReadPlan: lambda asked: self.plan(asked.run),
            requests.ReadEvents: self._read_events,
        }
        self.guards: list[
            Callable[[FlowPlan, Values, RunOptions], None]
        ] = []  # they raise to refuse
        self._flows, self._book = flows, flows.book
        self._counters = RowTable(context, "counters", int)
        self._keys: RowTable[tuple[str, bytes]] = RowTable(context, "keys", tuple[str, bytes])

    def submit(self, plan: FlowPlan, arguments: Values, options: RunOptions) -> JobRun:
        """Every run starts here. If this raises, nothing has changed."""
        context = self.context
        arguments = as_data(arguments, "the run's arguments", MAX_SHARED_BYTES)
        digest = digest_of([plan.name, plan.steps, arguments])
        if options.key and (known := self._keys.get(options.key)):
            if known[1] != digest:
                raise Refused(f"the ref {options.key} started something else: run {known[0]}")
            return self.run(known[0])
        graph = self.check(plan, arguments, options)
        if len(self._book.open_runs) >= MAX_OPEN_RUNS:
            raise Refused(f"{MAX_OPEN_RUNS:,} runs are open: wait for some, or cancel them")
        start = datetime.fromtimestamp(context.now.utc, UTC)
        start = start.astimezone(zone(options.timezone) if options.timezone else None)
        number = (self._counters.get("runs") or 0) + 1
        self._counters.put("runs", number)
        name = f"{context.store}-{number}"
        uuid = str(UUID(bytes=blake2s(context.seed + name.encode()).digest()[:16], version=4))
        names = run_names(plan, name, uuid, start)
        run = JobRun(name, uuid, plan.name, context.now.utc, options, arguments, names)
        if options.key:
            self._keys.put(options.key, (name, digest))
            self._keys.expire(options.key, KEEP_S)
        self._flows.begin(run, graph)
        return run

    def check(self, plan: FlowPlan, arguments: Values, options: RunOptions) -> Graph:
        context = self.context
        if context.catalogue.is_broken:
            raise Refused(f"store {context.store} runs no jobs: {context.catalogue.problems[0]}")
        graph = Graph(plan)
        check_run(
            graph, arguments, context.store, context.stores, {context.store: context.catalogue}
        )
        for guard in self.guards:
            guard(plan, arguments, options)
        return graph

    def cancel(self, name: str, author: str) -> JobRun:
        run = self.run(name)
        self._flows.cancel(name, f"cancelled by {author}")
        return run

    def run(self, name: str) -> JobRun:
        if run := self._book.run(name):
            return run
        raise Refused(f"there is no run {name}: `tiendas job list` lists those that are kept")

    def plan(self, name: str) -> FlowPlan:
        plan = self._book.plans.get(self.run(name).id)
        assert plan
        return plan

    def _read_runs(self, asked: requests.ReadRuns) -> list[JobRun]:
        end = run_key(asked.before) if asked.before else LAST
        rows = self._book.runs.scan("", end, asked.limit, backwards=True)
        return one_page([run for _, run in rows])

    def _read_run(self, asked: requests.ReadRun) -> RunPage:
        run = self.run(asked.run)
        if (run.is_open or run.stopping) and asked.wait_s:
            raise NotYet
        if asked.start is None:
            return RunPage(run)
        if open_run := self._book.open_runs.get(run.id):
            records = list(open_run.steps.values())
        else:
            stored = {record.name: record for record in self._book.stored_steps(run.id)}
            names = [step.name for step in self.plan(run.id).steps]
            records = [stored.get(name) or StepRecord(name) for name in names]
        page = one_page(records[asked.start :])
        end = asked.start + len(page)
        return RunPage(run, page, end if end < len(records) else None)

    def _read_events(self, asked: requests.ReadEvents) -> JobEventPage:
        context = self.context
        found = [*context.archive.events(asked.after, asked.run, asked.limit)]
        found += [
            event
            for event in context.writes.events
            if event.position > asked.after and asked.run in (None, event.run)
        ]
        if asked.wait_s and not found:
            raise NotYet
        events = one_page(found[: asked.limit])
        more = len(events) < len(found) or len(events) == asked.limit
        return JobEventPage(events, events[-1].position if more else context.position, more)


def one_page(items: list[T]) -> list[T]:
    room = PAGE_BYTES
    for count, item in enumerate(items, 1):
        room -= len(encode(item))
        if room < 0:
            return items[:count]
    return items


def digest_of(value: object) -> bytes:
    return blake2s(_in_fixed_order(value), digest_size=16).digest()
