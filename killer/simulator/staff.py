"""The work in the stores: sales, pickups, returns, deliveries, counts and transfers."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from killer.simulator.checker.checker import Checker
from killer.simulator.checker.counter import Counting
from killer.simulator.checker.model import OPEN, Hold
from killer.simulator.store import ASK_AGAIN_S, SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.records import Shipped, transfer_subject
from tiendas.model.values import total
from tiendas.protocol import commands
from tiendas.protocol.commands import Action, Outcome


class Staff(Plugin):
    def __init__(self, topology: Topology, checker: Checker) -> None:
        super().__init__(topology)
        self._checker = checker
        self._last_ref = 0
        self._at_work = 0
        self._sent: list[tuple[SimulatedStore, str]] = []

    def storm(self) -> None:
        self.topology.now_and_then(self.world.pick("tasks", (3, 12, 30)), self._work)

    def finish(self) -> Script[None]:
        """Call it once every store has its disk for good."""
        yield from self.world.until(lambda: not self._at_work, 30, "every command was answered")
        for target, transfer in self._sent:
            yield from target.ask(commands.ReceiveTransfer(transfer, {}, close=True), self._ref())
        for store in self.topology.stores:  # a crash may have swallowed the slip
            for sent in list(store.room.books.transfers.values()):
                closing = commands.ReceiveTransfer(sent.id, {}, close=True)
                yield from self.topology.stores[sent.target].ask(closing, self._ref())

    def verify(self) -> None:
        for target, transfer in self._sent:
            theirs = target.room.reader.transfer(transfer)
            if not theirs or target.disks or (source := self.topology.stores[theirs.source]).disks:
                continue
            shipped = [
                each.record
                for each in source.durable_stock.database.about(transfer_subject(transfer))
            ]
            gone = Counter[str]()
            for record in shipped:
                gone.subtract(record.changes if isinstance(record, Shipped) else {})
            self.world.counts["counter.transfer_cancelled"] += theirs.cancelled
            if gone != Counter(total(theirs.received, theirs.damaged, theirs.lost)):
                what = f"{dict(gone)} left {source.name} in {transfer}, which is not what arrived"
                raise Violation(Promise.ONE_OWNER, what, transfer)

    def count(self, store: SimulatedStore) -> Script[None]:
        yield from self._on_duty(self._count(store))

    def receive(self, store: SimulatedStore, lines: dict[str, int]) -> Script[None]:
        yield from self._on_duty(self._do(store, commands.Receive(lines)))

    def _on_duty(self, task: Script[object]) -> Script[None]:
        self._at_work += 1
        yield from task
        self._at_work -= 1

    def _work(self) -> Script[None]:
        tasks = (
            *[self._sell, self._serve_pickup, self._serve_pickup] * 2,
            *(self._take_back, self._restock, self._count, self._transfer),
            self.world.random.choice((self._write_off, self._take_back_unreceipted)),
            self._enter_delivery_late,
        )
        choice = self.world.random.choice
        yield from self._on_duty(choice(tasks)(choice(self.topology.stores)))

    def _ref(self) -> str:
        self._last_ref += 1
        return f"r{self._last_ref}"

    def _do(self, store: SimulatedStore, action: Action) -> Script[Outcome | None]:
        ref, disks = self._ref(), store.disks
        if self.world.chance(0.1):
            store.submit(action, ref)
        outcome = yield from store.ask(action, ref)
        if self.world.chance(0.2):  # a till that missed the answer
            yield self.world.random.uniform(0, 2)
            if disks == store.disks:
                store.submit(action, ref)
        return outcome

    def _sell(self, store: SimulatedStore) -> Script[None]:
        lines, override = self.topology.basket(2), self.world.chance(0.15)
        lines = lines if override else self.topology.as_asked(lines)
        yield from self._do(store, commands.Sell(lines, override))

    def _serve_pickup(self, store: SimulatedStore) -> Script[None]:
        random = self.world.random
        holds = list(self._checker.stocks[store.id].shelves.holds.values())
        waiting = [hold for hold in holds if hold.status in OPEN]
        if not holds:
            return
        hold = random.choice(waiting if waiting and self.world.chance(0.8) else holds)
        yield from self.serve(store, hold)

    def serve(self, store: SimulatedStore, hold: Hold) -> Script[None]:
        """Hands over some or all of an order, now and then in the wrong way."""
        random = self.world.random
        self._at_work += 1
        if self.world.chance(0.4):
            yield from self._do(store, commands.MarkReady(hold.order, hold.channel))
        only = {random.choice(list(hold.lines)): 1} if self.world.chance(0.4) else None
        action = commands.Pickup(hold.order, hold.channel, only)
        if hold.ship != self.world.chance(0.1):
            action = commands.Ship(hold.order, hold.channel, only, f"T{random.randrange(1000)}")
        yield from self._do(store, action)
        if self.world.chance(0.1):
            yield from self._do(store, commands.MarkPutBack())
        self._at_work -= 1

    def _take_back(self, store: SimulatedStore) -> Script[None]:
        random, shelves = self.world.random, self._checker.stocks[store.id].shelves
        if sales := [*shelves.sales, *[key for key, hold in shelves.holds.items() if hold.handed]]:
            sale = random.choice(sales)
            for _ in range(random.randint(1, 2)):
                lines = self.topology.basket(1) if self.world.chance(0.4) else None
                where = random.choice(self.topology.stores).id
                action = commands.Return(sale, lines, self.world.chance(0.2), where)  # type: ignore[arg-type]
                yield from self._do(store, action)

    def _restock(self, store: SimulatedStore) -> Script[None]:
        if self.world.chance(0.3):
            safety = {
                self.world.random.choice(self.topology.products): self.world.random.randint(0, 3)
            }
            yield from self._do(store, commands.Describe(safety=safety))
        else:
            yield from self._do(store, commands.Receive(self.topology.basket(5)))

    def _write_off(self, store: SimulatedStore) -> Script[None]:
        action = commands.WriteOff(self.topology.basket(2), self.world.chance(0.2))
        yield from self._do(store, action)

    def _take_back_unreceipted(self, store: SimulatedStore) -> Script[None]:
        action = commands.ReturnUnreceipted(self.topology.basket(1), self.world.chance(0.2))
        yield from self._do(store, action)

    def _enter_delivery_late(self, store: SimulatedStore) -> Script[None]:
        lines, at, ref, disks = self.topology.basket(5), self.world.now, self._ref(), store.disks
        self._checker.stocks[store.id].counter.arrivals[ref] = at
        if self.world.chance(0.3):
            self.world.spawn(self._count(store))
        yield self.world.random.uniform(0, 3)
        yield from self._enter(
            store, disks, ref, lambda: commands.Receive(lines, age_s=self.world.now - at)
        )

    def _count(self, store: SimulatedStore) -> Script[None]:
        """Counts shelves one by one, from which units may have vanished, and enters them later."""
        random, stock = self.world.random, self._checker.stocks[store.id]
        ref, disks, counted, times = self._ref(), store.disks, {}, {}
        for product in self.topology.basket():
            yield random.uniform(0, 0.3)
            shelves = stock.shelves
            counted[product] = max(0, shelves.on_hand[product] + random.choice((0, 1, -1, -2, -9)))
            times[product] = Counting(self.world.now, shelves.moved[product], len(shelves.dated))
        if self.world.chance(0.5):
            self.world.spawn(self._sell(store))
        at = self.world.now
        earlier_s = {product: at - when.at for product, when in times.items()}
        yield random.uniform(0, 2)

        def count(lines: dict[str, int]) -> commands.Count:
            return commands.Count(lines, self.world.now - at, earlier_s=earlier_s)

        if self.world.chance(0.7):
            stock.counter.countings[ref] = times
            yield from self._enter(store, disks, ref, lambda: count(counted))
            return

        def stage(product: str) -> commands.Stage:
            return commands.Stage(ref, count({product: counted[product]}))

        for product in counted:  # as a long file goes, with one line for a part
            stock.counter.countings[f"{ref} {product}"] = times
            yield from self._enter(store, disks, f"{ref} {product}", partial(stage, product))
        yield from self._enter(store, disks, ref, lambda: commands.Book(ref, len(counted), b""))

    def _enter(
        self, store: SimulatedStore, disks: int, ref: str, action: Callable[[], Action]
    ) -> Script[None]:
        """An age is only right at the moment at which it is sent, so the store acts at once."""
        for _ in range(3):
            if disks != store.disks or ref in self._checker.stocks[store.id].shelves.outcomes:
                return
            if store.is_awake:
                store.submit(action(), ref)
                store.turn()
            yield ASK_AGAIN_S

    def _transfer(self, source: SimulatedStore) -> Script[None]:
        random = self.world.random
        target = random.choice([store for store in self.topology.stores if store is not source])
        on_the_van = Counter(self.topology.basket())
        sent = yield from self._do(source, commands.SendTransfer(target.id, dict(on_the_van)))
        if not isinstance(sent, commands.TransferList):
            return
        transfer = sent.transfers[0].id
        self._sent.append((target, transfer))
        if self.world.chance(0.3):
            self.world.spawn(self._call_back(source, transfer))
        while on_the_van and self.world.chance(0.8):
            yield random.uniform(0, 1)
            came = Counter({key: random.randint(1, units) for key, units in on_the_van.items()})
            damaged = Counter({random.choice(list(came)): 1} if self.world.chance(0.3) else {})
            on_the_van -= came
            action = commands.ReceiveTransfer(transfer, dict(came - damaged), dict(damaged))
            yield from self._do(target, action)

    def _call_back(self, source: SimulatedStore, transfer: str) -> Script[None]:
        """It races with the van."""
        self._at_work += 1
        yield self.world.random.uniform(0, 1)
        yield from self._do(source, commands.CallBack(transfer))
        self._at_work -= 1
