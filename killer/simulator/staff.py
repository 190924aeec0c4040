"""The work in the stores: sales, pickups, returns, deliveries, counts and transfers."""

from collections import Counter

from killer.simulator.checker.checker import Checker
from killer.simulator.checker.counter import Counting
from killer.simulator.checker.model import OPEN, Hold
from killer.simulator.store import ASK_AGAIN_S, SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Script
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
        self.topology.now_and_then(self.world.random.choice((3, 12, 30)), self._work)

    def settle(self) -> Script[None]:
        yield from self.world.until(lambda: not self._at_work, 30, "every command was answered")
        for target, transfer in self._sent:
            yield from target.ask(commands.ReceiveTransfer(transfer, {}, close=True), self._ref())
        for store in self.topology.stores:  # a crash may have swallowed the slip
            for sent in list(store.room.books.transfers.values()):
                closing = commands.ReceiveTransfer(sent.id, {}, close=True)
                yield from self.topology.stores[sent.target].ask(closing, self._ref())

    def _work(self) -> Script[None]:
        tasks = (
            *[self._sell, self._serve_pickup, self._serve_pickup] * 2,
            *(self._take_back, self._restock, self._count, self._transfer),
        )
        self._at_work += 1
        yield from self.world.random.choice(tasks)(self.world.random.choice(self.topology.stores))
        self._at_work -= 1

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
        yield from self._do(store, commands.Sell(self.topology.basket(2), self.world.chance(0.15)))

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

    def _count(self, store: SimulatedStore) -> Script[None]:
        """Counts a shelf, from which units may have vanished, and enters the figure later."""
        random, stock = self.world.random, self._checker.stocks[store.id]
        counted = {
            product: max(0, stock.shelves.on_hand[product] + random.choice((0, 1, -1, -2, -9)))
            for product in self.topology.basket()
        }
        ref, disks, at = self._ref(), store.disks, self.world.now
        stock.counter.countings[ref] = Counting(at, Counter(stock.shelves.moved))
        yield random.uniform(0, 2)
        for _ in range(3):
            if disks == store.disks and store.is_awake and ref not in stock.shelves.outcomes:
                store.submit(commands.Count(counted, self.world.now - at), ref)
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
        while on_the_van and self.world.chance(0.8):
            yield random.uniform(0, 1)
            came = Counter({key: random.randint(1, units) for key, units in on_the_van.items()})
            damaged = Counter({random.choice(list(came)): 1} if self.world.chance(0.3) else {})
            on_the_van -= came
            action = commands.ReceiveTransfer(transfer, dict(came - damaged), dict(damaged))
            yield from self._do(target, action)
