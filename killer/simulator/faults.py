"""Faults that lose no disk: crashes, stalls, cuts, partitions, power cuts and clock jumps."""

from collections.abc import Callable
from functools import partial

from ecommerce.model import Result
from killer.simulator.checker.checker import Checker
from killer.simulator.process import Process
from killer.simulator.shop import ShopCall
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Script
from tiendas.model.values import Status
from tiendas.protocol.messages import Offer
from tiendas.stock.stockroom import Request, Step

LASTING_S = (0.1, 1.0, 3.0, 12.0)  # the last outlives a lock
JUMPS_S = (0.5, 5.0, 7200.0, 365 * 86400.0)

Fault = Callable[[Process], None]


class Faults(Plugin):
    def __init__(self, topology: Topology, checker: Checker) -> None:
        super().__init__(topology)
        self._checker = checker
        random = self.world.random
        every_kind: dict[str, Fault] = {
            "crash": self._crash,
            "doom": self._doom,
            "stall": self._stall,
            "cut": self._cut,
            "partition": self._partition,
            "power_cut": self._cut_power,
            "clock_jump": self._jump_clock,
            "pause": self._pause,
        }
        # A run with only some kinds meets each of them more often, and in odd company.
        some = random.sample(list(every_kind), random.randint(1, len(every_kind)))
        self._kinds = [every_kind[name] for name in self.world.given("fault_kinds", some)]
        self._ambush_share = self.world.pick("ambush_share", (0, 0.05, 0.25))
        for store in topology.stores:
            store.observers.append(self._ambush)
        for shop in topology.shops if self._cut_power in self._kinds else ():
            shop.observers.append(partial(self._ambush_a_sale, shop))

    def storm(self) -> None:
        self.topology.now_and_then(self.world.pick("faults", (0, 2, 5, 9)), self._strike_anyone)

    def _strike_anyone(self) -> Script[None]:
        yield 0.0
        self._strike(self.world.random.choice(self.topology.processes))

    def _ambush(self, store: SimulatedStore, _: list[Request], step: Step) -> None:
        """Strikes while an offer or a commit is on its way, which chance alone seldom does."""
        offered = any(isinstance(message, Offer) for _, message in step.sends)
        if (offered or step.writes.entries) and self.world.chance(self._ambush_share):
            random = self.world.random
            victim = store if self.world.chance(0.5) else random.choice(self.topology.shops)
            self.world.after(random.choice((0.0, 0.002, 0.01)), partial(self._strike, victim))

    def _ambush_a_sale(self, shop: Process, _: ShopCall, result: Result) -> None:
        """The journal has just noted it, and has not synced that."""
        if result.status is Status.CONFIRMED and self.world.chance(self._ambush_share):
            self.world.after(0.0, partial(self._strike, shop, self._cut_power))

    def _strike(self, victim: Process, kind: Fault | None = None) -> None:
        if self.world.stormy and victim.is_up:
            (kind or self.world.random.choice(self._kinds))(victim)

    def _note(self, victim: Process, fault: str, *words: object) -> None:
        self.world.counts[f"faults.{fault}"] += 1
        self.world.log(victim.name, "FAULT:", fault.replace("_", " "), *words)

    def _crash(self, victim: Process) -> None:
        self._note(victim, "crash")
        victim.crash()

    def _doom(self, victim: Process) -> None:
        victim.is_doomed = True

    def _stall(self, victim: Process) -> None:
        for_s = self.world.random.choice(LASTING_S)
        self._note(victim, "stall", "for", for_s)
        victim.stall(for_s)

    def _cut(self, victim: Process) -> None:
        if isinstance(victim, SimulatedStore):
            for_s = self.world.random.choice(LASTING_S)
            self._note(victim, "cut", "for", for_s)
            victim.router.cut()
            self.world.after(for_s, victim.reconnect)

    def _partition(self, victim: Process) -> None:
        random, blocked = self.world.random, self.topology.wire.blocked
        others = [each for each in self.topology.processes if each is not victim]
        others = random.sample(others, random.randint(1, len(others)))
        way, for_s = random.choice(("to", "from", "to and from")), random.choice(LASTING_S)
        outward = [(victim.address[0], other.address[0]) for other in others]
        pairs = outward * ("to" in way) + [(b, a) for a, b in outward] * ("from" in way)
        fault = "partition" if "and" in way else "one_way_partition"
        self._note(victim, fault, way, [other.name for other in others], "for", for_s)
        blocked.update(pairs)
        self.world.after(for_s, partial(blocked.subtract, pairs))

    def _cut_power(self, victim: Process) -> None:
        for channel in self.topology.channels:
            if victim in channel.shops:
                self._note(victim, "power_cut")
                for shop in channel.shops:
                    shop.crash()
                if (since := channel.disk.lose_power()) is not None:
                    self.world.counts["faults.unsynced_commit_lost"] += 1
                    self._checker.lose_journal_tail(channel.name, since)

    def _pause(self, victim: Process) -> None:
        """Not a fault, but as sudden: the store is marked as paused in the network file."""
        if isinstance(victim, SimulatedStore) and not victim.is_paused:
            self._note(victim, "pause")
            self._checker.in_service.discard(victim.id)
            self.topology.pause(victim, True)
            resume = partial(self.topology.pause, victim, False)
            self.world.at(min(self.world.now + 3.0, self.topology.storm_s), resume)

    def _jump_clock(self, victim: Process) -> None:
        by_s = self.world.random.choice(JUMPS_S) * self.world.random.choice((-1, 1))
        self._note(victim, "clock_jump", "by", by_s)
        victim.skew_s += by_s
        if self.world.chance(0.5):
            self.world.after(
                self.world.random.choice(LASTING_S), partial(self._put_right, victim, by_s)
            )

    def _put_right(self, victim: Process, by_s: float) -> None:
        if self.world.stormy:
            self._note(victim, "clock_put_right")
            victim.skew_s -= by_s
            if self.world.chance(0.5):
                victim.crash()
