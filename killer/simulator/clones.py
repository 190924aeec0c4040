"""Copies of a journal, new or old, that are used beside the original with no `reconcile`."""

from ecommerce.journal.journal import Journal
from killer.simulator.checker.checker import Checker
from killer.simulator.customers import Customers
from killer.simulator.disasters import Disasters
from killer.simulator.journal_disk import JournalConnection
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.records import Bound
from tiendas.stock.stockroom import Request, Step

LOOK_S = 12.0  # a clone has been accepted or refused by then


class Clones(Plugin):
    def __init__(
        self, topology: Topology, checker: Checker, customers: Customers, disasters: Disasters
    ) -> None:
        super().__init__(topology)
        self._checker = checker
        self._customers = customers
        self._disasters = disasters
        self._running: dict[str, SimulatedShop] = {}  # by the home of its journal
        self._made = 0
        for store in topology.stores:
            store.observers.append(self._observe)

    def storm(self) -> None:
        self.topology.now_and_then(self.world.pick("clones", (0, 0, 1, 2)), self._clone)

    def _clone(self) -> Script[None]:
        random, original = self.world.random, self.world.random.choice(self.topology.channels)
        name, image, file = original.name, original.disk.copy(), original.disk.files
        yield random.choice((0.0, 0.0, 0.0, 0.5, 3.0)) * random.random()
        if not self._disasters.may_lose_journal(original) or file != original.disk.files:
            return
        self._made += 1
        self._checker.lost_journals.add(name)
        copy = Channel(name, f"clone {self._made}")
        copy.disk.replace(image)
        self.world.log(name, "FAULT: has its journal cloned")
        wire, chain = self.topology.wire, self.topology.chain
        clone = SimulatedShop(self.world, wire, copy, f"10.3.0.{self._made}", chain)
        clone.name, self._running[copy.disk.home] = copy.disk.home, clone
        clone.start()
        yield from self._use(clone, original)
        if self.world.chance(0.5):  # or else it is displaced while it runs
            clone.freeze(True)
        yield from self._disasters.put_right(original, take_over=True)
        clone.freeze(True)
        if name in self._checker.contested:
            self.world.counts["disks.taken_back_from_a_clone"] += 1
            self._checker.contested.remove(name)
        del self._running[copy.disk.home]
        self._checker.lost_journals.remove(name)

    def _use(self, clone: SimulatedShop, original: Channel) -> Script[None]:
        health, stores = clone.tracker.health, self.topology.stores
        health.prepare_to_write()
        clone.wake()
        # If the original stays silent, nothing tells the clone from a journal that was moved.
        silent = original.shops if self.world.chance(0.7) else []
        for shop in silent:
            shop.freeze(True)
        yield from self.world.until(lambda: health.ready, LOOK_S, "a clone had looked")
        for shop in silent:
            shop.freeze(False)
        outcome = "refused" if health.bar else "accepted"
        if not health.bar and len(health.tenure.seated) < len(stores):
            outcome = "out_of_reach"  # the window: the original may have the silent stores
        self.world.counts[f"disks.clone_{outcome}"] += 1
        for _ in range(0 if outcome == "out_of_reach" else 3):
            for order, lines, terms in self._customers.some_orders(clone.channel.name):
                self._checker.expect(clone.channel.name, order, lines, terms)
                for shop in (clone, self.world.random.choice(original.shops)):
                    self.world.spawn(shop.place([order], [lines], terms))
            yield 0.5

    def _observe(self, store: SimulatedStore, _: list[Request], step: Step) -> None:
        for entry in step.writes.entries:
            bound = entry.record
            if isinstance(bound, Bound) and (clone := self._running.get(bound.incarnation.home)):
                self._checker.contest(bound.channel)
                self._expect_knows(clone, store)

    def _expect_knows(self, clone: SimulatedShop, store: SimulatedStore) -> None:
        """A store may accept only a journal that has every order which it has kept."""
        journal = Journal(JournalConnection(clone.channel.disk, clone, lambda: None), 0)
        for key, hold in self._checker.stocks[store.id].shelves.holds.items():
            if hold.channel == clone.channel.name and (hold.handed or hold.is_timed):
                state = journal.states([hold.order]).get(hold.order)
                if not state or key not in [(part.token, part.place) for part in state.parts]:
                    what = f"{store.name} accepted a journal that lacks {hold.order}"
                    raise Violation(Promise.ONE_FILL, what, hold.order)
