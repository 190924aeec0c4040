"""The stores and ecommerces of one run, laid out from its seed, and the way to add to them."""

from collections.abc import Callable

from ecommerce.rules.requests import ChainSettings
from ecommerce.rules.store_health import Ring
from killer.simulator.checker.names import GIFT_CARD, SORTS
from killer.simulator.process import KEYRING, Process
from killer.simulator.shop import Channel, SimulatedShop
from killer.simulator.store import SimulatedStore
from killer.simulator.wire import Wire
from killer.simulator.world import Script, World
from tiendas.protocol.commands import Describe, Receive


class Topology:
    def __init__(self, world: World) -> None:
        pick = world.pick
        self.world = world
        self.wire = Wire(world)
        self.storm_s = pick("storm_s", (2.0, 5.0, 14.0))
        self.products = list("ABCD"[: pick("products", (1, 2, 3, 4))])
        ring = {store: (f"10.0.0.{store}", 9000) for store in range(pick("stores", (2, 3, 3, 4)))}
        self.chain = ChainSettings(Ring(tuple(ring)), ring, KEYRING)
        self.plenty = pick("plenty", (4, 12, 30))  # the most of a product that a store opens with
        self.stores = [SimulatedStore(world, self.wire, each, ring, self._stock()) for each in ring]
        self.spares: list[SimulatedStore] = []  # that have no stock, and only hold copies
        self.channels = [Channel(name) for name in ("web", "app")[: pick("channels", (1, 1, 2))]]
        self.shops = [
            SimulatedShop(world, self.wire, channel, f"10.1.{number}.{each}", self.chain)
            for number, channel in enumerate(self.channels)
            for each in range(pick("shops", (1, 2, 2)))
        ]
        self.processes: list[Process] = [*self.stores, *self.shops]
        self.alias_share = world.given("alias_share", 0.5 if world.seed % 4 == 3 else 0.0)

    def basket(self, most: int = 3) -> dict[str, int]:
        random = self.world.random
        products = random.sample(
            self.products, min(random.choice((1, 1, 2, 3)), len(self.products))
        )
        return {product: random.randint(1, most) for product in products}

    def as_asked(self, basket: dict[str, int]) -> dict[str, int]:
        """In some runs customers use other names, and may use two for one product."""
        if not (self.alias_share and self.world.chance(self.alias_share)):
            return basket
        choice, asked = self.world.random.choice, {}
        for product, units in basket.items():
            asked[product + choice(SORTS)] = units
            if self.world.chance(0.3):
                asked[choice((GIFT_CARD, product, product + choice(SORTS)))] = 1
        return {GIFT_CARD: 1} if self.world.chance(0.05) else asked

    def pause(self, store: SimulatedStore, paused: bool) -> None:
        store.pause(paused)
        ring = self.chain.ring._replace(paused=frozenset(s.id for s in self.stores if s.is_paused))
        for shop in self.shops:
            shop.configure(self.chain._replace(ring=ring))

    def now_and_then(self, count: int, script: Callable[[], Script[None]]) -> None:
        """Spawns a script this many times, at random moments of the storm."""
        for _ in range(count):
            moment = self.world.random.uniform(0, self.storm_s)
            self.world.at(moment, lambda: self.world.spawn(script()))

    def _stock(self) -> Receive:
        random = self.world.random
        stocked = [product for product in self.products if self.world.chance(0.9)]
        lines = {product: random.randint(0, self.plenty) for product in stocked}
        return Receive(lines, Describe(safety={each: 1 for each in lines if random.random() < 0.1}))


class Plugin:
    """A source of work, faults or checks. Each run makes its own, before any process starts."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.world = topology.world

    def storm(self) -> None:
        """Called once the processes are up, to spawn scripts. They end when the storm does."""

    def settle(self) -> Script[None]:
        """Once the faults have stopped: finishes what was begun, as its users would."""
        yield from ()

    def verify(self) -> None:
        """Called when all is quiet. It raises `Violation`."""
