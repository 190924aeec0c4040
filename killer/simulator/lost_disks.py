"""Faults that copies are for: dead disks, old folders, twins, and holders that retire."""

import pickle
from functools import partial

from killer.simulator.checker.checker import Checker
from killer.simulator.checker.model import WAITING, StoryPart
from killer.simulator.customers import Customers
from killer.simulator.disasters import RECOVERY_S, Disasters
from killer.simulator.process import Crash
from killer.simulator.staff import Staff
from killer.simulator.store import Disk, SimulatedStore
from killer.simulator.topology import Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.copies.places import Place
from tiendas.model.records import CameBack
from tiendas.protocol.commands import Receive, Vouch
from tiendas.stock.stockroom import Request, Step
from tiendas.store.copy_pages import Pages
from tiendas.store.database import COMPLETE, Database

SHARE_OF_RUNS = 0.4


class LostDisks(Disasters):
    """In its share of the runs, one store meets these faults in place of the other disasters."""

    def __init__(
        self, topology: Topology, checker: Checker, customers: Customers, staff: Staff
    ) -> None:
        super().__init__(topology, checker, customers, staff)
        self._is_ours = self.world.chance(self.world.given("copies_share", SHARE_OF_RUNS))
        self._store = self.world.random.choice(topology.stores)
        self._shelves: dict[Place, bytes] = {}  # the checker's, after each commit
        self._folders: list[Disk] = []
        self._whole: set[Place] = set()  # the places that had all counter work, at the last loss
        self._lost_at: Place | None = None  # until the store opens again
        self._was_waiting: list[StoryPart] = []
        self._is_unaware = False  # it has opened on an old folder, and has yet to find that out
        if self._is_ours:
            self._store.observers.append(self._observe)
            self._store.before_opening = self._open_again

    def storm(self) -> None:
        if not self._is_ours:
            super().storm()
            return
        pick, now_and_then = self.world.pick, self.topology.now_and_then
        now_and_then(3, self._copy_the_folder)
        now_and_then(pick("dead_disks", (0, 1, 3)), self._lose_the_disk)
        now_and_then(pick("old_folders", (0, 2, 4)), self._put_back_a_folder)
        now_and_then(pick("twins", (0, 0, 1)), self._start_a_twin)
        if self.world.chance(0.3):
            self.world.spawn(self._retire_its_holder())

    def _observe(self, store: SimulatedStore, _: list[Request], step: Step) -> None:
        if step.writes.entries or step.writes.receipts:
            self._shelves[self._head()] = pickle.dumps(self._checker.stocks[store.id].shelves)
        if any(isinstance(entry.record, CameBack) for entry in step.writes.entries):
            self._is_unaware = store.is_deaf_to_shops = False

    def _head(self) -> Place:
        return Pages(self._store.stock.database).head()

    @property
    def _may_strike(self) -> bool:
        is_sound = self._store.is_open and not self._is_unaware
        return self.world.stormy and is_sound and not self._checker.lost_journals

    def _copy_the_folder(self) -> Script[None]:
        yield 0.0
        if self._may_strike:
            self._folders.append(self._store.snapshot())

    def _lose_the_disk(self) -> Script[None]:
        """Then `tiendas restore`, as complete if that is true."""
        store, blocked = self._store, self.topology.wire.blocked
        if self.world.chance(0.5):  # the copy then lacks more of the web's latest orders
            lines = [(store.address[0], other.address[0]) for other in self.topology.stores]
            blocked.update(lines)
            yield self.world.random.uniform(0, 1)
            blocked.subtract(lines if self.world.stormy else ())
        holders = [*self.topology.stores, *self.topology.spares]
        copies = [Pages(copy) for each in holders if (copy := each.copy_of(store.id))]
        ends = {each.summary.end: each for each in copies if each.summary}
        end = max(ends, key=lambda each: each.rank, default=None)
        if end is None or not end.position or not self._may_strike:
            return
        restored = Database(None, store.id)
        restored.sql.deserialize("main", ends[end].database.sql.serialize("main"))
        is_complete = self._has_all_work(Place.at(end)) and self.world.chance(0.8)
        restored.set_fact("backup", COMPLETE if is_complete else True)
        yield from self._mount(Disk(restored.sql.serialize("main")), "restored_from_its_copy")

    def _put_back_a_folder(self) -> Script[None]:
        """It may be of a branch that the store has since left, as a twin's would be."""
        if self._folders and self._may_strike:
            folder = self.world.random.choice(self._folders)
            self._folders.append(self._store.snapshot())
            yield from self._mount(folder, "rolled_back", can_ask=self.world.chance(0.5))

    def _shares(self) -> list[StoryPart]:
        shares = [
            each for story in self._checker.stories.values() for each in story.shares.values()
        ]
        return [share for share in shares if share.store == self._store.id]

    def _has_all_work(self, place: Place) -> bool:
        pages = Pages(self._store.stock.database)
        return pages.contains(place) and place.receipts == pages.head().receipts

    def _mount(self, disk: Disk, fault: str, *, can_ask: bool = True) -> Script[None]:
        store, stock = self._store, self._checker.stocks[self._store.id]
        self.world.counts[f"disks.{fault}"] += 1
        self.world.log(store.name, "FAULT: is", fault.replace("_", " "))
        self._lost_at = self._head()
        self._whole = {place for place in self._shelves if self._has_all_work(place)}
        self._was_waiting = [share for share in self._shares() if share.is_waiting]
        store.mount(disk, can_ask=can_ask)
        self._checker.lose_store(store.id, stock.shelves)
        self._restoring += 1

        def is_back() -> bool:
            return not (self._lost_at or self._is_unaware) and self._has_heard_all(store)

        yield from self.world.until(is_back, RECOVERY_S, f"{store.name} knew of its loss")
        if self.world.chance(0.5):
            yield from store.ask(Vouch(), f"vouch {self.world.now}")
        self._restoring -= 1

    def _open_again(self) -> None:
        """Steers round the two limits that docs/promises.md states for an old folder."""
        if self._lost_at is None:
            return
        store, head, counts = self._store, self._head(), self.world.counts
        if head not in self._shelves:
            raise Violation(Promise.COPIED, f"{store.name} opens in the middle of a commit")
        shelves = pickle.loads(self._shelves[head])
        comeback = store.stock.checking.verdict(store.room.books, has_forgotten=False)
        self._is_unaware = comeback is None and head != self._lost_at
        is_known = any(self._knows_of_loss(other) for other in self.topology.stores)
        has_pickups = any(hold.status in WAITING for hold in shelves.holds.values())
        if (self._is_unaware and (has_pickups or not is_known)) or (
            comeback and comeback.complete and head not in self._whole
        ):
            counts["disks.loss_that_only_the_staff_knew_of"] += 1
            store.stock.database.set_fact("backup", True)
            self._is_unaware = False
            raise Crash
        store.is_deaf_to_shops = self._is_unaware
        self._lost_at = None
        store.disks += 1  # what the staff began while it was away rests on the lost shelves
        self._checker.lose_store(store.id, shelves)
        if self._is_unaware:
            counts["disks.fork_found_late"] += 1
        elif comeback is None or comeback.complete:
            counts["disks.came_back_complete"] += 1
            for share in self._was_waiting:
                share.is_waiting = True
            for share in self._shares():
                share.awaits_replay = True
        counts["disks.caught_up_with_its_copy"] += store.stock.checking.caught_up_from is not None

    def _knows_of_loss(self, other: SimulatedStore) -> bool:
        copy = other.copy_of(self._store.id)
        summary, books = copy and Pages(copy).summary, self._store.room.books
        if not summary or summary.end.era < books.doubted_era:
            return False
        return not Pages(self._store.stock.database).contains(Place.at(summary.end))

    def _start_a_twin(self) -> Script[None]:
        """Until it notices, which takes side doors, it must get no copy or sighting changed."""
        store = self._store
        if self._folders and self.world.stormy:
            self.world.counts["disks.twin_started"] += 1
            ring = {
                **store.ring,
                store.id: (f"10.0.1.{self.world.counts['disks.twin_started']}", 9000),
            }
            twin = SimulatedStore(self.world, store.wire, store.id, ring, store.opening)
            twin.name = f"twin {store.id}"
            twin.mount(self.world.random.choice(self._folders))
            twin.start()
            yield self.world.random.uniform(0, self.topology.storm_s - self.world.now)
            twin.switch_off()

    def _retire_its_holder(self) -> Script[None]:
        """A new store joins the ring as the next one, holds the copy for a while, and retires."""
        stores, before = self.topology.stores, self._store.ring
        ring = list(before.items())
        ring.insert(self._store.id + 1, (len(stores), ("10.0.2.0", 9000)))
        spare = SimulatedStore(self.world, self._store.wire, len(stores), dict(ring), Receive({}))
        self.topology.spares.append(spare)
        spare.start()
        for store in stores:
            store.set_ring(spare.ring)
        yield self.world.random.uniform(0, self.topology.storm_s)
        self.world.counts["disks.holder_retired"] += 1
        self.world.log(spare.name, "FAULT: retires")
        spare.switch_off()
        for store in stores:
            self.world.after(self.world.random.uniform(0, 0.5), partial(store.set_ring, before))
