"""Flows and schedules, and the checks that nothing happens twice, or after it is cancelled."""

from collections import Counter

from msgspec.msgpack import Decoder

from killer.simulator.checker.checker import Checker
from killer.simulator.office import Office
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.jobs.model import peer_messages
from tiendas.jobs.model.records import JobEvent, JobRun, ScheduleTask, home_of
from tiendas.jobs.model.requests import AddSchedule, Cancel, ChangeSchedule, Submit
from tiendas.jobs.model.specs import (
    FlowLink,
    FlowPlan,
    FlowStep,
    JobCatalogue,
    JobSpec,
    LockSpec,
    RunOptions,
    RunStatus,
    When,
)
from tiendas.jobs.model.worker_messages import Launch
from tiendas.jobs.rules.run_book import run_key
from tiendas.model.packing import unpack
from tiendas.protocol import commands
from tiendas.protocol.codec import encode
from tiendas.protocol.mail import Call
from tiendas.stock import stockroom

SHARE_OF_RUNS = 0.5
SHARE_CANCELLED = 0.3
SHARE_CALLING = 0.15  # of attempts
SETTLE_S = 90.0
TURN_S = 2
JOBS = {"once": JobSpec("once"), "again": JobSpec("again", idempotent=True)}


def _run_of(office: Office, key: str) -> str:
    return unpack(Decoder(tuple[str, bytes]), office.database.get("keys", key) or b"")[0]


class HeadOffice(Plugin):
    def __init__(self, topology: Topology, _: Checker) -> None:
        super().__init__(topology)
        self._offices: list[Office] = []
        self._started: set[tuple[str, int]] = set()
        self._done: set[tuple[str, int]] = set()  # the attempts that ended well
        self._keys: dict[str, str] = {}  # of a step on a store, by ref
        self._moved: set[tuple[str, int]] = set()  # with the disk that remembers it
        self._ordered: list[tuple[Office, str]] = []
        self._submitting = 0

    def storm(self) -> None:
        random, topology = self.world.random, self.topology
        if not self.world.chance(SHARE_OF_RUNS):
            return
        ids = [store.id for store in topology.stores]
        catalogue = JobCatalogue(JOBS, locks={"van": LockSpec(1, random.choice(ids), 4.0)})
        catalogue.workers = random.choice((1, 16))
        for store in topology.stores:
            self._offices.append(Office(store, catalogue, ids, self._deliver))
            self._offices[-1].start()
            store.observers.append(self._watch_ledger)
        topology.now_and_then(random.choice((1, 2)), self._submit)
        self.world.spawn(self._keep_schedule(random.choice(self._offices)))

    def settle(self) -> Script[None]:
        def is_over() -> bool:
            idle = all(each.is_up and not each.engine.busy for each in self._offices)
            return idle and not self._submitting

        for office in self._offices:
            office.heal()
        yield from self.world.until(is_over, SETTLE_S, "every flow had ended")

    def verify(self) -> None:
        for office in self._offices:
            events = list(office.database.events(0, None, 10**6))
            ordered = sum(home is office for home, _ in self._ordered)
            ordered += self._count_turns(events)
            ordered += len(office.database.scan("keys", "call", "calm", 10**6, backwards=False))
            kinds = Counter(each.kind for each in events)
            if not kinds["run_started"] == kinds["run_ended"] == ordered:
                raise Violation(Promise.ONE_START, f"{ordered} runs were asked for: {dict(kinds)}")
            for it in events:
                if it.kind in ("run_ended", "attempt_ended"):
                    self.world.counts[f"jobs.{it.kind.removesuffix('_ended')}_{it.status}"] += 1
                if it.kind == "run_ended" and office.engine.home.run(it.run).stopping:
                    raise Violation(Promise.SETTLES, f"run {it.run} is still being cancelled")
                if it.kind == "attempt_ended" and it.status is RunStatus.OK:
                    key = f"{office.engine.home.run(it.run).uuid}/{it.step}/{it.store}"
                    if (key, it.attempt) not in self._done:
                        raise Violation(Promise.HONEST, f"{key} is ok, and was not done", it.step)

    def _count_turns(self, events: list[JobEvent]) -> int:
        starts = [it.at for it in events if it.kind == "run_started" and it.flow == "tick"]
        turns = [at // TURN_S for at in starts]
        if turns != sorted(set(turns)):
            raise Violation(Promise.ONE_START, f"a schedule's turn fired twice: {starts}")
        self.world.counts["jobs.turns"] += len(turns)
        return len(turns)

    def _keep_schedule(self, office: Office) -> Script[None]:
        """Until the storm is over. Its home gets extra crashes and clock jumps."""
        world, name = self.world, f"s{office.store.id}-1"
        tick, when = (
            FlowPlan("tick", [FlowStep("tick", take="clock")]),
            When(f"*/{TURN_S} * * * * *", timezone="UTC"),
        )
        self._submitting += 1
        add = AddSchedule([ScheduleTask(tick)], when, RunOptions(key="add"))
        yield from self._insist(office, add, "schedule_keys", "add")
        while world.stormy:
            if world.chance(0.2):
                office.skew_s += world.random.uniform(-2, 2) * TURN_S
                office.wake()
            office.is_doomed |= world.chance(0.1)
            yield world.random.uniform(0, TURN_S)
        remove = ChangeSchedule(name, "remove", RunOptions(key="remove"))
        yield from self._insist(office, remove, "schedule_keys", "remove")
        self._submitting -= 1

    def _submit(self) -> Script[None]:
        office, key = self.world.random.choice(self._offices), f"k{len(self._ordered)}"
        self._ordered.append((office, key))
        submit = Submit(self._plan(), {}, RunOptions(key=key, timezone="UTC"))
        self._submitting += 1
        yield from self._insist(office, submit, "keys", key)
        if self.world.chance(SHARE_CANCELLED):
            yield self.world.random.choice((0.0, 0.1, 0.6))
            office.hand(Call((0, 0), encode(Cancel(_run_of(office, key), "operator"))))
        self._submitting -= 1

    def _call(self, store: SimulatedStore, start: peer_messages.StartAttempt) -> Script[None]:
        """Starts a run at the job's own store, as `context.call` does, and waits for it."""
        office, key = (
            next(each for each in self._offices if each.store is store),
            f"call {start.key}",
        )
        options = RunOptions(key=key, timezone="UTC", caller=start.as_caller)
        errand = FlowPlan("errand", [FlowStep("errand", "again", "*")], overlap="concurrent")
        yield from self._insist(office, Submit(errand, {}, options), "keys", key)
        self.world.counts["jobs.calls"] += 1
        while office.engine.home.run(_run_of(office, key)).is_open:
            yield 0.3

    def _check_wanted(self, start: peer_messages.StartAttempt) -> None:
        """Once a home says `cancelled`, nothing of that run may start, nor of those it called."""
        name = start.options.caller.run if start.options.caller else start.reserved["run.id"]
        home = next(each for each in self._offices if each.store.id == home_of(name))
        if stored := home.database.get("runs", run_key(name)):
            run = unpack(Decoder(JobRun), stored)
            if run.status is RunStatus.CANCELLED and not self._was_given_up(home, name):
                raise Violation(Promise.HONEST, f"{start.key} began after {name} was cancelled")

    def _was_given_up(self, home: Office, run: str) -> bool:
        """The outcome of an unreachable attempt is said to be unknown."""
        return any(it.status is RunStatus.UNREACHABLE for it in home.database.events(0, run, 10**6))

    def _insist(
        self, office: Office, request: peer_messages.Message, table: str, key: str
    ) -> Script[None]:
        """As a client does: the same request, until the home has it."""
        call = Call((0, 0), encode(request))
        while not office.database.get(table, key):
            office.hand(call)
            yield 0.3
        office.hand(call)

    def _plan(self) -> FlowPlan:
        random, chance = self.world.random, self.world.chance
        steps: list[FlowStep] = []
        for name in ("unload", "shelve", "label")[: random.randint(2, 3)]:
            step = FlowStep(name, random.choice(list(JOBS)), retries=random.choice((0, 2, 2)))
            step.on = random.choice(("*", (random.choice(self.topology.stores).id,)))
            labels = (None, None, None, "failed")
            step.after = [
                FlowLink(each.name, random.choice(labels)) for each in steps if chance(0.7)
            ]
            step.join = "any" if chance(0.5) else "all"
            step.reach_s, step.locks = random.choice((2.5, 600.0)), ["van"] * chance(0.2)
            steps.append(step)
        plan = FlowPlan(
            "delivery", steps, overlap=random.choice(("skip", "concurrent", "pipeline"))
        )
        plan.on_failure = random.choice(("finish_running", "cancel_all", "finish_possible"))
        return plan

    def _deliver(self, store: SimulatedStore, launch: Launch) -> Script[peer_messages.Ending]:
        key, attempt, world = launch.start.key, launch.start.attempt, self.world
        if (key, attempt) in self._started:
            raise Violation(Promise.ONE_START, f"attempt {attempt} of {key} started twice")
        self._started.add((key, attempt))
        self._check_wanted(launch.start)
        self._strike()
        if not launch.start.options.caller and world.chance(SHARE_CALLING):
            yield from self._call(store, launch.start)
        ref = self._ref(launch)
        self._keys[ref] = key
        yield from store.ask(commands.Receive({self.topology.products[0]: 1}), ref)
        yield world.random.choice((0.0, 0.05, 0.5))
        if world.chance(0.2):
            return peer_messages.Ending(RunStatus.FAILED)
        self._done.add((key, attempt))
        return peer_messages.Ending(RunStatus.OK, "ok")

    def _ref(self, launch: Launch) -> str:
        return peer_messages.stock_ref(launch.start.key)

    def _strike(self) -> None:
        """While an attempt runs, which the other faults meet only by chance."""
        world, victim = self.world, self.world.random.choice(self._offices)
        if world.stormy and world.chance(0.3):
            world.counts["faults.jobs_process"] += 1
            world.log(victim.name, "FAULT: its jobs process is to die")
            if world.chance(0.5):
                victim.is_doomed = True
            else:
                world.after(world.random.choice((0.0, 0.02, 0.2)), victim.crash)

    def _watch_ledger(
        self, store: SimulatedStore, _: list[stockroom.Request], step: stockroom.Step
    ) -> None:
        for entry in step.writes.entries:
            if key := self._keys.get(entry.stamp.ref):
                if (key, store.disks) in self._moved:
                    raise Violation(Promise.ONE_START, f"{key} moved stock twice")
                self._moved.add((key, store.disks))
