"""Watchers: each has a place in the event log, which moves past an event once that is sent."""

from functools import partial

from tiendas.jobs.model.records import EventKind, Filter, JobEvent, WatcherPlace
from tiendas.jobs.model.requests import ReadWatchers
from tiendas.jobs.model.specs import FlowPlan, RunOptions, Values
from tiendas.jobs.model.worker_messages import EventsSent, SendEvents, Watching
from tiendas.jobs.rules.context import EngineContext, EnginePart, RowTable
from tiendas.jobs.rules.home import Home
from tiendas.model.backoff import backoff_s
from tiendas.model.errors import BadInput

GATHER_S = 0.05  # events that come together are sent together
EVENTS_READ = 500  # at one go
EVENTS_SENT = 100
RETRY_S = (1.0, 60.0)  # the first pause and the longest


class Watchers(EnginePart):
    def __init__(self, context: EngineContext, home: Home) -> None:
        super().__init__(context)
        self.requests = {ReadWatchers: self._read}
        self.signals = {Watching: self._configure, EventsSent: self._move_on}
        self._home = home
        self._rows = RowTable(context, "watchers", WatcherPlace)
        self._places = dict(self._rows.scan())
        self._config = Watching({}, {})
        self._woken: set[str] = set()
        self._sending: set[str] = set()
        self._retries: dict[str, int] = {}
        home.guards.append(self._check_followers)

    @property
    def busy(self) -> bool:
        return bool(self._places)

    @property
    def oldest_place(self) -> int:
        """Events past this position must be kept."""
        return min((each.position for each in self._places.values()), default=self.context.position)

    def notice(self, event: JobEvent) -> None:
        for name, filter in self._config.filters.items():
            place = self._places[name]
            if place.position == event.position - 1 and not wants(name, filter, event):
                self._advance(name, event.position)
            elif name not in self._woken:
                self._wake(name, GATHER_S)
        if event.kind == "run_started" and (named := self._home.plan(event.run).watchers):
            for name in sorted({*named.failure, *named.success, *named.both} - set(self._places)):
                text = f"nobody is alerted through {name}: its home has no such watcher"
                self.context.emit(JobEvent("log", run=event.run, flow=event.flow, text=text))

    def _check_followers(self, _: FlowPlan, __: Values, options: RunOptions) -> None:
        for name in () if options.schedule else options.watchers:
            if name not in self._places:
                store = self.context.store
                raise BadInput(f"store {store} has no watcher {name}: see `tiendas watcher list`")

    def _configure(self, config: Watching) -> None:
        """While the file is broken every place is kept, and nothing is sent."""
        self._config = config
        for name in () if config.problem else self._places.keys() - config.filters.keys():
            del self._places[name]
            self._rows.delete(name)
        for name in config.filters:
            if name not in self._places:
                self._places[name] = WatcherPlace(name, self.context.store)
                self._advance(name, self.context.position)
            self._retries.pop(name, None)
            self._wake(name, 0.0)

    def _wake(self, name: str, in_s: float) -> None:
        self._woken.add(name)
        self.context.after(in_s, ("watcher", name), partial(self._send, name))

    def _send(self, name: str) -> None:
        self._woken.discard(name)
        if name in self._sending or (filter := self._config.filters.get(name)) is None:
            return
        found = list(self.context.archive.events(self._places[name].position, None, EVENTS_READ))
        if wanted := [each for each in found if wants(name, filter, each)]:
            self._sending.add(name)
            self.context.actions.append(SendEvents(name, wanted[:EVENTS_SENT]))
            return
        if found:
            self._advance(name, found[-1].position)
        if self._places[name].position < self.context.position:
            self._wake(name, GATHER_S)

    def _move_on(self, done: EventsSent) -> None:
        name = done.watcher
        self._sending.discard(name)
        if not (place := self._places.get(name)):
            return
        place.problem = done.problem
        self._advance(name, done.position)
        retries = self._retries.pop(name, 0)
        if done.problem:
            self._retries[name] = retries + 1
        pause_s = max(backoff_s(retries, *RETRY_S), done.retry_after_s)
        self._wake(name, pause_s if done.problem else 0.0)

    def _advance(self, name: str, position: int) -> None:
        place = self._places[name]
        place.position = max(place.position, position)
        self._rows.put(name, place)

    def _read(self, _: ReadWatchers) -> list[WatcherPlace]:
        if self._config.problem:
            raise BadInput(self._config.problem)
        for name, place in self._places.items():
            place.to, place.behind = (
                self._config.kinds[name],
                self.context.position - place.position,
            )
        return list(self._places.values())


def wants(name: str, filter: Filter, event: JobEvent) -> bool:
    if name in event.alerts:
        return True
    tests = (
        (filter.flows, [event.flow]),
        (filter.steps, [event.step]),
        (filter.stores, [event.store]),
        (filter.status, [event.status]),
        (filter.states, event.state.split(",")),
        (filter.authors, [event.author]),
    )
    used = [(allowed, values) for allowed, values in tests if allowed]
    of_steps = filter.steps or filter.states
    usual: EventKind = (
        "attempt_ended" if filter.stores else "step_ended" if of_steps else "run_ended"
    )
    if event.silent or event.kind not in (filter.events or [usual] * bool(used)):
        return False
    return all(any(each in allowed for each in values) for allowed, values in used)
