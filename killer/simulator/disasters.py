"""Disks that forget, and the people who put things right with `reconcile` and `settle`."""

from copy import deepcopy
from functools import partial
from math import inf

from ecommerce.journal.journal import A_PERSON
from ecommerce.recovery import reconcile
from killer.simulator.checker.checker import Checker
from killer.simulator.customers import Customers
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.staff import Staff
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.values import Status
from tiendas.protocol.commands import Vouch

RETRY_S = 1.0
CALM_TRIES = 3
RECOVERY_S = 120.0
NOTICED_S = 3.0  # for what was pending to turn out unknown


class Disasters(Plugin):
    def __init__(
        self, topology: Topology, checker: Checker, customers: Customers, staff: Staff
    ) -> None:
        super().__init__(topology)
        self._checker = checker
        self._customers = customers
        self._staff = staff
        self._restoring = self._checking = 0

    def storm(self) -> None:
        pick, now_and_then = self.world.pick, self.topology.now_and_then
        now_and_then(pick("lost_stores", (0, 0, 1, 2, 4)), self._lose_a_store)
        now_and_then(pick("lost_journals", (0, 0, 1, 2, 4)), self._lose_a_journal)
        now_and_then(pick("reconciles", (0, 0, 1)), self._reconcile_for_no_reason)

    def settle(self) -> Script[None]:
        def is_over() -> bool:
            return not (self._restoring or self._checking or self._checker.lost_journals)

        yield from self.world.until(is_over, RECOVERY_S, "every channel was reconciled")
        yield from self._staff.finish()  # news of a transfer may yet show a store its loss
        if any(store.disks for store in self.topology.stores):
            yield NOTICED_S
            for store in self.topology.stores:
                yield from store.ask(Vouch(), f"vouch at last {store.id}")
        for channel in self.topology.channels:
            if any(store.disks for store in self.topology.stores):
                yield from self._settle_unknown(channel.shops[0])

    def _lose_a_store(self) -> Script[None]:
        random, store = self.world.random, self.world.random.choice(self.topology.stores)
        stock, backup, shelves = self._checker.stocks[store.id], None, None
        if store.is_up and self.world.chance(0.85):
            self.world.log(store.name, "is backed up")
            backup, shelves = store.back_up(), deepcopy(stock.shelves)
        yield random.uniform(0, self.topology.storm_s - self.world.now)
        reserved = [it for it in stock.shelves.holds.values() if it.status is Status.RESERVED]
        if reserved and self.world.stormy and self.world.chance(0.8):  # too late for the journal
            self.world.spawn(self._staff.serve(store, random.choice(reserved)))
            yield 0.05
        if self._checker.lost_journals or not self.world.stormy:
            return
        self.world.counts["disks.store_restored" if backup else "disks.store_started_empty"] += 1
        self.world.log(
            store.name, "FAULT: loses its disk, and gets", "the backup" if backup else "a new one"
        )
        store.replace_disk(backup)
        self._checker.lose_store(store.id, shelves)
        channel = random.choice(self.topology.channels)
        if backup and self.world.chance(0.4) and self.may_lose_journal(channel, besides=store):
            yield from self._lose_its_journal_too(channel, store)
        yield from self._recover(store)

    def _lose_its_journal_too(self, channel: Channel, store: SimulatedStore) -> Script[None]:
        self.world.counts["disks.store_and_journal_lost"] += 1
        self.world.log(channel.name, "FAULT: loses its journal too")
        for shop in channel.shops:
            shop.crash()
        channel.disk.replace(None)
        self._checker.lose_both(channel.name, store.id)
        self._restoring += 1
        yield from self.put_right(channel, take_over=True)
        self._restoring -= 1
        self._checker.lost_journals.remove(channel.name)

    def _recover(self, store: SimulatedStore) -> Script[None]:
        random = self.world.random
        self._restoring += 1
        if self.world.chance(self.world.given("early_count_share", 0.25)):
            yield from self._count_before_the_replay(store)
        for channel in random.sample(self.topology.channels, len(self.topology.channels)):
            yield random.choice((0.1, 2.0)) * random.random()
            if self.world.chance(0.3):
                yield from store.ask(Vouch(), f"vouch {self.world.now}")
            if self.world.chance(0.5):
                yield from self._settle_unknown(random.choice(channel.shops))
        yield from self.world.until(partial(self._has_heard_all, store), RECOVERY_S, "a replay")
        self._restoring -= 1

    def _count_before_the_replay(self, store: SimulatedStore) -> Script[None]:
        shops = self.topology.shops if self.world.stormy else []
        for shop in shops:
            shop.stall(inf)
        yield from self.world.until(lambda: store.is_open, RECOVERY_S, f"{store.name} opened")
        self.world.counts["disks.counted_before_the_replay"] += 1
        yield from self._staff.count(store)
        for shop in shops:
            shop.stall(0)

    def _has_heard_all(self, store: SimulatedStore) -> bool:
        """Each channel that has ever placed an order has told it what it knows."""
        if not store.is_open:
            return False
        books = store.room.books
        in_use = {each.name for each in self.topology.channels if each.disk.has_decisions()}
        told = books.replayed if books.losses else books.bindings
        return not books.awaiting and told.keys() >= in_use

    def may_lose_journal(self, channel: Channel, besides: SimulatedStore | None = None) -> bool:
        """A new journal finds out from any store that it is not the first, if all have met one."""
        stores = [store for store in self.topology.stores if store is not besides]
        is_known = all(it.is_open and channel.name in it.room.books.bindings for it in stores)
        is_busy = self._restoring or channel.name in self._checker.lost_journals
        return is_known and not is_busy and self.world.stormy and not self._has_unseen_loss(stores)

    def _has_unseen_loss(self, stores: list[SimulatedStore]) -> bool:
        """Until the journal asks about a sale whose note it lost, it alone knows of that sale."""
        is_unaware = any(it.disks and not it.room.books.losses for it in stores)
        return is_unaware and any(it.rests_on_its_store for it in self._checker.stories.values())

    def _lose_a_journal(self) -> Script[None]:
        random, channel = self.world.random, self.world.random.choice(self.topology.channels)
        name, lost = channel.name, self._checker.lost_journals
        old_share = self.world.given("old_journal_share", 0.5)
        old_copy = (
            channel.disk.copy() if self.world.chance(old_share) and name not in lost else None
        )
        file = channel.disk.files
        yield random.uniform(0, self.topology.storm_s - self.world.now)
        is_another = not old_copy or file != channel.disk.files
        if not self.may_lose_journal(channel):
            return
        self.world.counts["disks.journal_restored" if old_copy else "disks.journal_lost"] += 1
        self.world.log(
            name, "FAULT: loses its journal, and gets", "an old copy" if old_copy else "a new one"
        )
        for shop in channel.shops:
            shop.crash()
        channel.disk.replace(old_copy)
        self._checker.lose_journal(name)
        if old_copy:  # only a store can tell it that it is old
            self._customers.closed.add(name)
            yield from self._use_unreconciled(random.choice(channel.shops))
        for _ in range(random.randint(0, 4)):
            yield random.uniform(0, 1)
            if self.world.stormy:
                self.world.spawn(self._customers.recall(channel))
        yield from self.put_right(channel, take_over=is_another)
        self._customers.closed.discard(name)
        lost.remove(name)

    def _use_unreconciled(self, shop: SimulatedShop) -> Script[None]:
        """Only once it has heard every store, which keeps it out of the stated window."""

        def has_looked() -> bool:
            return shop.is_up and shop.tracker.health.has_looked

        yield from self.world.until(has_looked, RECOVERY_S, "an old journal had looked")
        if len(shop.tracker.health.tenure.heard) < len(self.topology.stores):
            return
        for order, lines, terms in self._customers.some_orders(shop.channel.name):
            self._checker.expect(shop.channel.name, order, lines, terms)
            self.world.spawn(shop.place([order], [lines], terms))
        self.world.counts["disks.old_journal_used"] += 1
        yield 1.0

    def _reconcile_for_no_reason(self) -> Script[None]:
        self._checking += 1
        yield from self.world.random.choice(self.topology.shops).run(
            "reconcile", reconcile.reconcile
        )
        self._checking -= 1

    def put_right(self, channel: Channel, *, take_over: bool = False) -> Script[None]:
        """Runs it until it has reached every store."""
        calm_tries = 0
        while calm_tries < CALM_TRIES:
            calm_tries += not self.world.stormy
            shop = self.world.random.choice(channel.shops)
            call = yield from shop.run(
                "reconcile", partial(reconcile.reconcile, take_over=take_over)
            )
            if not call.has_failed and not call.ending.silent:
                self.world.counts["disks.reconciled"] += 1
                self.world.counts["disks.orders_learnt_from_ledgers"] += call.ending.learnt
                return
            yield RETRY_S
        raise Violation(Promise.SETTLES, f"{channel.name} cannot be reconciled: {call.ending}")

    def _settle_unknown(self, shop: SimulatedShop) -> Script[None]:
        for order in shop.journal.waiting_for(A_PERSON, 1000) if shop.is_up else ():
            yield from shop.look_up([order], 2.0)
            for store in self.topology.stores:
                if shop.is_up and (finding := self._find_out(shop, order, store.id)):
                    settle = partial(reconcile.settle, order=order, finding=finding)
                    call = yield from shop.run(f"settle {order} as {finding.status}", settle)
                    how = "partly_collected" if finding.handed else finding.status
                    self.world.counts[f"disks.settled_as_{how}"] += not call.has_failed

    def _find_out(self, shop: SimulatedShop, order: str, store: int) -> reconcile.Settlement | None:
        """What a person who asks at that store's counter would say."""
        story, states = (
            self._checker.stories[shop.channel.name, order],
            shop.journal.states([order]),
        )
        shop.journal.commit()
        for part in states[order].parts if states else ():
            if (part.store, part.status) == (store, Status.UNKNOWN):
                share = story.shares.get((part.token, part.place))
                handed = dict(share.handed) if share else {}
                status = self.world.random.choice((Status.RESERVED, Status.CANCELLED))
                if share and handed == share.lines:
                    status, handed = Status.CONFIRMED, handed if states[order].amending else {}
                return reconcile.Settlement(status, "manager", 3600.0, store, handed)
        return None
