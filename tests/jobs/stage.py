"""The jobs' rules of a few stores on simulated time, with scripted jobs for workers."""

import heapq
from collections import defaultdict
from functools import partial
from itertools import count
from math import inf

import msgspec

from tiendas.jobs import RunOptions
from tiendas.jobs.model import requests
from tiendas.jobs.model.peer_messages import Ending
from tiendas.jobs.model.records import JobRun, home_of
from tiendas.jobs.model.specs import JobCatalogue, JobSpec, Param, RunStatus
from tiendas.jobs.model.worker_messages import (
    Began,
    Ended,
    EventsSent,
    Installed,
    Kill,
    Launch,
    SendEvents,
    Told,
)
from tiendas.jobs.rules.engine import JobsEngine
from tiendas.jobs.runtime.database import JobsDatabase
from tiendas.model.errors import BadInput, Refused
from tiendas.model.values import Now
from tiendas.protocol.codec import Parser, encode
from tiendas.protocol.mail import Call, Posted

FIRST_UTC = 1_800_000_000.0  # 2027-01-15 08:00:00
LATENCY_S = 0.001

# What the scripted job does is set by its parameters. A dict holds one value for each store.
PARAMS = {
    "takes": Param("data", default=0),
    "says": Param("data", default=["ok"]),
    "fails": Param("data", default=0),  # in this many of its first attempts
    "outputs": Param("data", default={}),
    "tells_every": Param("number"),
    "redo": Param("number", default=0),
    "redirect": Param("number"),
    "value": Param("text"),
}
JOBS = {
    "work": JobSpec("work", params=PARAMS),
    "safe": JobSpec("safe", params=PARAMS, idempotent=True),
}

_replies = Parser[requests.JobsReply](requests.JobsReply)


class Stage:
    def __init__(self, stores=3, **catalogue):
        self.now = 0.0
        self.first_utc = FIRST_UTC  # changing it makes the clock jump
        self.config = []  # further signals that store 0 gets at each start
        self.sent = defaultdict(list)  # (time, Event), by watcher
        self.dead = set()  # watchers whose destination is
        self.catalogue = JobCatalogue(**{"jobs": JOBS} | catalogue)
        self.cut = set()
        self.launches = []  # (time, store, Launch)
        self.kills = []  # (time, step)
        self.databases = [JobsDatabase(None) for _ in range(stores)]
        self._engines, self._deadlines = {}, {}
        self._workers = defaultdict(dict)
        self._agenda, self._numbers = [], count()
        for store in range(stores):
            self.start(store)

    def start(self, store):
        seed = next(self._numbers).to_bytes(8)
        self._engines[store] = JobsEngine(store, self.databases[store], seed, self._clocks())
        installed = Installed(self.catalogue, list(range(len(self.databases))))
        self._step(store, installed, *self.config * (store == 0))

    def configure(self, *signals):
        self.config = list(signals)
        self._step(0, *signals)

    @property
    def engine(self):
        return self._engines[0]

    def crash(self, store):
        del self._engines[store], self._deadlines[store]
        self._workers[store].clear()

    def ask(self, store, request, kind):
        (call,) = self._step(store, Call((0, 0), encode(request)))
        reply = _replies.parse(call.body)
        if reply.error:
            raise (BadInput if reply.bad_input else Refused)(reply.error, reply.code)
        return msgspec.convert(reply.value, kind)

    def submit(self, flow, home=0, key=None, **arguments):
        options = RunOptions(key=key, timezone="UTC")
        return self.ask(home, requests.Submit(flow.graph().plan, arguments, options), JobRun).id

    def call(self, flow, home, launch):
        """As the job of that launch would."""
        options = RunOptions(timezone="UTC", caller=launch.start.as_caller)
        return self.ask(home, requests.Submit(flow.graph().plan, {}, options), JobRun).id

    def page(self, run):
        return self.ask(home_of(run), requests.ReadRun(run), requests.RunPage)

    def run(self, flow, **arguments):
        """The run's status and its steps', once nothing more happens."""
        run = self.submit(flow, **arguments)
        self.pass_time()
        return self.result(run)

    def result(self, run):
        page = self.page(run)
        return page.run.status, {step.name: step.status for step in page.steps}

    def pass_time(self, until=inf):
        while True:
            store = min(self._deadlines, key=self._deadlines.get, default=None)
            next_at = min(
                self._deadlines.get(store, inf), self._agenda[0][0] if self._agenda else inf
            )
            if next_at > until or next_at == inf:
                self.now = self.now if until == inf else until
                return
            assert next_at < 20_000 or until < inf, "it never comes to rest"
            self.now = max(self.now, next_at)
            if self._agenda and self._agenda[0][0] == next_at:
                heapq.heappop(self._agenda)[2]()
            else:
                self._step(store)

    def events(self, kind, step=None, home=0):
        found = self.databases[home].events(0, None, 10**6)
        return [each for each in found if each.kind == kind and step in (None, each.step)]

    def times(self, kind, step=None):
        return [round(each.at - FIRST_UTC, 1) for each in self.events(kind, step)]

    def started(self, step):
        return [round(at, 1) for at, _, launch in self.launches if launch.start.step == step]

    def stores(self, step):
        return sorted(store for _, store, launch in self.launches if launch.start.step == step)

    def values(self):
        return {launch.start.step: launch.params["value"] for _, _, launch in self.launches}

    def _clocks(self):
        return Now(self.now, self.first_utc + self.now)

    def _after(self, delay_s, action):
        heapq.heappush(self._agenda, (self.now + delay_s, next(self._numbers), action))

    def _step(self, store, *inputs):
        if store not in self._engines:
            return []
        turn = self._engines[store].step(inputs, self._clocks())
        self.databases[store].commit(turn.writes)
        self._deadlines[store] = turn.deadline
        for action in turn.actions:
            if isinstance(action, Launch):
                self._launch(store, action)
            elif isinstance(action, Kill):
                self.kills.append((round(self.now, 1), self._workers[store].pop(action.key).step))
            elif isinstance(action, SendEvents):
                self._after(LATENCY_S, partial(self._deliver, store, action))
        for sent in turn.sends:
            if isinstance(sent, Posted) and not self.cut & {store, sent.store}:
                self._after(LATENCY_S, partial(self._step, sent.store, Posted(store, sent.body)))
        return [sent for sent in turn.sends if isinstance(sent, Call)]

    def _deliver(self, store, order):
        if order.watcher in self.dead:
            self._step(store, EventsSent(order.watcher, 0, "dead"))
        else:
            self.sent[order.watcher] += [(round(self.now), each) for each in order.events]
            self._step(store, EventsSent(order.watcher, order.events[-1].position))

    def _launch(self, store, launch):
        start, params = launch.start, launch.params
        self.launches.append((self.now, store, launch))
        self._workers[store][start.key] = start

        def mine(name):
            return params[name][str(store)] if isinstance(params[name], dict) else params[name]

        def signal(delay_s, message):
            def send():
                if self._workers[store].get(start.key) is start:
                    self._step(store, message)

            self._after(delay_s, send)

        ending = Ending(RunStatus.OK, mine("says")[0], params["outputs"])
        if start.attempt < mine("fails"):
            ending = Ending(RunStatus.FAILED, message="as planned")
        elif start.attempt < params["redo"]:
            ending = Ending(RunStatus.OK, redo=True)
        elif params["redirect"] not in (None, store):
            ending = Ending(RunStatus.OK, redirect=params["redirect"])
        signal(0, Began(start.key))
        for at in range(0, mine("takes"), params["tells_every"]) if params["tells_every"] else ():
            signal(at, Told(start.key, progress=at / mine("takes")))
        signal(mine("takes"), Ended(start.key, ending))


def does(takes=0, says="ok", **params):
    """The settings of a step of the scripted job."""
    return {"job": "work", "params": {"takes": takes, "says": [says], **params}}
