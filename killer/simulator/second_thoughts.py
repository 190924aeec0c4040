"""Customers who change an open order, while the staff are picking it and handing it over."""

from killer.simulator.checker.checker import Checker
from killer.simulator.checker.model import WAITING, Hold
from killer.simulator.checker.names import stock_of
from killer.simulator.customers import HOLDS_S, TIMEOUTS_S, Customers
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.staff import Staff
from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Script
from tiendas.model.values import Status


class SecondThoughts(Plugin):
    def __init__(
        self, topology: Topology, checker: Checker, customers: Customers, staff: Staff
    ) -> None:
        super().__init__(topology)
        self._checker = checker
        self._customers = customers
        self._staff = staff

    def storm(self) -> None:
        self.topology.now_and_then(self.world.pick("second_thoughts", (0, 3, 8)), self._fuss)

    def _fuss(self) -> Script[None]:
        """A few things happen to one order, close enough together to race."""
        random = self.world.random
        waiting = [
            (store, hold)
            for store in self.topology.stores
            for hold in self._checker.stocks[store.id].shelves.holds.values()
            if hold.status in WAITING
        ]
        if not waiting:
            return
        store, hold = random.choice(waiting)
        channel = next(each for each in self.topology.channels if each.name == hold.channel)
        for _ in range(random.randint(1, 5)):
            if self.world.stormy and channel.name not in self._customers.closed:
                self.world.spawn(self._meddle(channel, store, hold))
            yield random.choice((0.002, 0.03, 0.5)) * random.random()

    def _meddle(self, channel: Channel, store: SimulatedStore, hold: Hold) -> Script[object]:
        random, story = self.world.random, self._checker.stories[channel.name, hold.order]
        shop, timeout_s = random.choice(channel.shops), random.choice(TIMEOUTS_S)
        match random.randrange(10):
            case 0 | 1 | 2:
                return self._staff.serve(store, hold)
            case 3:
                ship = self.world.chance(0.7)
                story.may_be_collected |= not ship
                hold_s = random.choice(HOLDS_S)
                return shop.wish([hold.order], Status.RESERVED, hold_s, timeout_s, ship=ship)
            case 4:
                wish = random.choice((Status.CANCELLED, Status.CONFIRMED))
                return shop.wish([hold.order], wish, 0.0, timeout_s)
        again = [dict(each) for each in (*story.amendments, hold.lines, hold.handed) if each]
        one, other = (self.topology.as_asked(self.topology.basket()) for _ in range(2))
        fresh = one, {**hold.lines, **other}
        lines = random.choice(again if self.world.chance(0.3) else fresh)
        story.amendments.append(lines)
        return self._amend(shop, store, hold.order, lines, timeout_s)

    def _amend(
        self,
        shop: SimulatedShop,
        store: SimulatedStore,
        order: str,
        lines: dict[str, int],
        timeout_s: float,
    ) -> Script[None]:
        """If it is refused, the goods may come after all, and the customer ask for more time."""
        call = yield from shop.amend(order, lines, timeout_s)
        is_refused = any(result.amended is False for result in call.results)
        if is_refused and self.world.stormy and self.world.chance(0.3):
            yield from self._staff.receive(store, dict(stock_of(lines)))
            if self.world.stormy and shop.channel.name not in self._customers.closed:
                yield from shop.wish([order], None, max(HOLDS_S), timeout_s)
