"""The web shops' work: orders on all terms, repeats of them, and changes of mind."""

from functools import partial

from ecommerce.model import UNFINISHED, Terms
from ecommerce.recovery.reconcile import unfinished
from ecommerce.rules import procedures
from killer.simulator.checker.checker import Checker
from killer.simulator.shop import Channel, ShopCall, SimulatedShop
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.model.values import LIVE, Handling, Status

HOLDS_S = (0.2, 1.0, 4.0, 3600.0, 3600.0)
TIMEOUTS_S = (0.3, 2.0, 5.0, 30.0)
SWEPT_S = 15.0


class Customers(Plugin):
    def __init__(self, topology: Topology, checker: Checker) -> None:
        super().__init__(topology)
        self._checker = checker
        self._placed: dict[str, dict[str, tuple[dict[str, int], Terms]]] = {
            channel.name: {} for channel in topology.channels
        }
        self._split_share = self.world.pick("split_share", (0, 0.2, 0.8))
        self.closed: set[str] = set()  # channels that take no calls just now

    def storm(self) -> None:
        self.topology.now_and_then(self.world.pick("visits", range(5, 19)), self._visit)
        self.topology.now_and_then(self.world.pick("recalls", (0, 5, 15)), self.recall)

    def recall(self, channel: Channel | None = None) -> Script[None]:
        """A customer comes back about an order of some time ago: first to place it again."""
        random = self.world.random
        channel = channel or random.choice(self.topology.channels)
        if placed := self._placed[channel.name]:
            order = random.choice(list(placed))
            lines, terms = placed[order]
            if self.world.chance(0.5):
                yield from self._place(channel, [order], [lines], terms)
            if self.world.stormy and channel.name not in self.closed:
                yield from self._come_back(channel, [order], [lines], terms)

    def some_orders(self, channel: str) -> list[tuple[str, dict[str, int], Terms]]:
        """A new one, and the latest few."""
        placed = self._placed[channel]
        placed[f"W{len(placed) + 1}"] = self.topology.basket(1), Terms(timeout_s=5.0)
        return [(order, *rest) for order, rest in placed.items()][-4:]

    def settle(self) -> Script[None]:
        for channel in self.topology.channels:
            shop = channel.shops[0]
            what = f"{channel.name} finished its pending orders with no caller waiting"
            yield from self.world.until(partial(self._is_swept, shop), SWEPT_S, what)
            yield from self._rerun(channel)
            yield from shop.run("read the news", procedures.read_news)
            self._checker.verify_events(channel.name, shop.journal.events(0, 10_000))

    def _visit(self) -> Script[None]:
        random = self.world.random
        channel = random.choice(self.topology.channels)
        placed, terms = self._placed[channel.name], self._terms()
        ids = [f"W{len(placed) + each + 1}" for each in range(random.choice((1, 1, 2, 4)))]
        baskets = [self.topology.basket(self.topology.plenty if terms.split else 2) for _ in ids]
        baskets = list(map(self.topology.as_asked, baskets))
        placed.update({order: (lines, terms) for order, lines in zip(ids, baskets, strict=True)})
        if self.world.chance(0.15):  # an id again, perhaps of this very batch or with other lines
            ids.append(random.choice(list(placed)))
            baskets.append(placed[ids[-1]][0] if self.world.chance(0.7) else self.topology.basket())
        for _ in range(random.choice((1, 1, 1, 2))):  # a double click
            self.world.spawn(self._place(channel, ids, baskets, terms))
        for _ in range(random.choice((0, 1, 2, 4))):
            yield random.choice((0.002, 0.03, 0.3, 2.0)) * random.random()
            if self.world.stormy and channel.name not in self.closed:
                self.world.spawn(self._come_back(channel, ids, baskets, terms))

    def _come_back(
        self, channel: Channel, ids: list[str], baskets: list[dict[str, int]], terms: Terms
    ) -> Script[ShopCall | None]:
        random = self.world.random
        shop, timeout_s = random.choice(channel.shops), random.choice(TIMEOUTS_S)
        some = list(dict.fromkeys(random.choices(ids, k=2)))
        match random.randrange(8):
            case 0:
                return self._place(channel, ids, baskets, terms)
            case 1:
                return shop.look_up(some, timeout_s)
            case 2:
                return shop.run("read the news", procedures.read_news)
        wish = random.choice((None, Status.RESERVED, *[Status.CONFIRMED, Status.CANCELLED] * 2))
        hold_s = random.choice(HOLDS_S) if wish in (None, Status.RESERVED) else 0.0
        return shop.wish(some, wish, hold_s, timeout_s)

    def _terms(self) -> Terms:
        random, stores = self.world.random, range(len(self.topology.stores))
        wish = random.choice((Status.CONFIRMED, Status.RESERVED, Status.RESERVED, Status.HELD))
        named = random.sample(stores, random.randint(1, 2)) if self.world.chance(0.2) else ()
        is_near = self.world.chance(0.25)
        return Terms(
            wish=wish,
            hold_s=0.0 if wish is Status.CONFIRMED else random.choice(HOLDS_S),
            stores=tuple(named),
            split=self.world.chance(self._split_share),
            entry=random.choice(named or stores) if self.world.chance(0.2) else None,
            timeout_s=random.choice(TIMEOUTS_S),
            simulated=wish is Status.RESERVED and self.world.chance(0.2),
            handling=Handling(ship=wish is Status.RESERVED and self.world.chance(0.3)),
            nearest=tuple(random.sample(stores, len(stores))) if is_near else (),
        )

    def _place(
        self, channel: Channel, ids: list[str], baskets: list[dict[str, int]], terms: Terms
    ) -> Script[ShopCall | None]:
        for order, lines in zip(ids, baskets, strict=True):
            self._checker.expect(channel.name, order, lines, terms)
        if channel.name in self.closed:
            return None
        return (yield from self.world.random.choice(channel.shops).place(ids, baskets, terms))

    def _is_swept(self, shop: SimulatedShop) -> bool:
        left = unfinished(shop.journal) or shop.tracker.health.tenure.objection
        shop.journal.commit()
        return not left

    def _rerun(self, channel: Channel) -> Script[None]:
        """Places every order again, as a second run of a file would, then closes what is open."""
        shop, placed = channel.shops[0], self._placed[channel.name]
        by_terms: dict[Terms, list[str]] = {}
        for order, (_, terms) in placed.items():
            by_terms.setdefault(Terms(stores=terms.stores, split=terms.split), []).append(order)
        for terms, ids in by_terms.items():
            call = yield from self._place(channel, ids, [placed[each][0] for each in ids], terms)
            assert call
            self._demand_answers(call)
        open_ = [each for each in placed if not self._checker.stories[channel.name, each].final]
        if open_:
            call = yield from shop.wish(open_, Status.CANCELLED, 0.0, 30.0)
            self._demand_answers(call, *LIVE)

    def _demand_answers(self, call: ShopCall, *not_even: Status) -> None:
        if call.has_failed:
            what = f"with no fault left, a call to {call.what} ended with: {call.ending}"
            raise Violation(Promise.SETTLES, what)
        for result in call.results:
            if result.status in (*UNFINISHED, *not_even):
                what = f"with no fault left, {result.order} is {result.status}: {result.reason}"
                raise Violation(Promise.SETTLES, what, result.order)
