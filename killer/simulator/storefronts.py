"""Storefronts that mirror the live stock. Their shops have views, and the other shops have none."""

from ecommerce.model import LevelPage
from ecommerce.rules.requests import AwaitEvents, ReadView
from killer.simulator.checker.checker import Checker
from killer.simulator.checker.names import VARIANT
from killer.simulator.shop import SimulatedShop
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation

CATCH_UP_S = 15.0

Levels = dict[tuple[int, str], int]


class SimulatedStorefront:
    def __init__(self, shop: SimulatedShop) -> None:
        self.shop = shop
        self.levels: Levels = {}
        self._cursor = 0

    def read(self, limit: int, wait_s: float) -> Script[LevelPage | None]:
        call = yield from self.shop.ask("read the stock", ReadView(self._cursor, limit, wait_s))
        if not isinstance(page := call.ending, LevelPage):
            return None
        if page.from_start:
            self.levels.clear()
        for level in page.levels:
            for product in (level.product, *level.former_ids):
                self.levels[level.store, product] = level.available
        self._cursor = page.cursor
        return page


class Storefronts(Plugin):
    def __init__(self, topology: Topology, _: Checker) -> None:
        super().__init__(topology)
        share = self.world.given("views_share", 0.3)
        self._fronts = [
            SimulatedStorefront(shop) for shop in topology.shops if self.world.chance(share)
        ]
        self._misled = [front for front in self._fronts if self.world.chance(0.4)]
        self._reading = 0

    def storm(self) -> None:
        for front in self._fronts:
            self.world.spawn(self._mirror(front))

    def settle(self) -> Script[None]:
        yield from self.world.until(lambda: not self._reading, CATCH_UP_S, "the feeds answered")
        for front in self._misled:
            live = front.shop.tracker.live
            live.following.begin([*live.following.followers])  # anew, for the true levels
        for front in self._fronts:
            give_up_at = self.world.now + CATCH_UP_S
            while wrong := self._wrong(front, (yield from front.read(100, 0.2))):
                if self.world.now > give_up_at:
                    raise Violation(Promise.HONEST, f"the live stock of {front.shop.name} {wrong}")
            self.world.counts["views.ended_equal"] += 1
            front.shop.tracker.stop_following()  # heartbeats would double the cost of a seed

    def _mirror(self, front: SimulatedStorefront) -> Script[None]:
        random = self.world.random
        self._reading += 1
        while self.world.stormy:
            if page := (yield from front.read(random.choice((1, 3, 100)), 0.5)):
                self.world.counts["views.levels_read"] += len(page.levels)
                self.world.counts["views.told_of_silence"] += bool(page.silent)
            if front in self._misled and front.shop.is_up:
                self._mislead(front.shop)
            if self.world.chance(0.3):
                yield from front.shop.ask("wait for events", AwaitEvents(0, 100, 0.3))
            yield random.choice((0.05, 0.3, 1.0))
        self._reading -= 1

    def _mislead(self, shop: SimulatedShop) -> None:
        """Fills the view with nonsense, which must change the truth of no answer."""
        live, products = shop.tracker.live, self.topology.products
        self.world.counts["views.misled"] += 1
        for store in live.following.followers:
            live.view.take(store, products, self.world.random.choices((0, 99), k=len(products)))

    def _wrong(self, front: SimulatedStorefront, page: LevelPage | None) -> str:
        if page is None or page.more or page.silent:
            return f"still says {page}"
        products, ring = self.topology.products, front.shop.tracker.health.ring.stores
        products = products + [each + VARIANT for each in products if self.topology.alias_share]
        for store in self.topology.stores:
            offered = store.room.channels.for_web(products) if store.id in ring else []
            for product, units in zip(products, offered or [0] * len(products), strict=True):
                if (shown := front.levels.get((store.id, product), 0)) != units:
                    return f"has {shown} of {product} at store {store.id}, which offers {units}"
        return ""
