"""What a drill will do, all from its seed: the stock, the orders and the faults. No I/O."""

from collections.abc import Iterator
from enum import StrEnum
from math import ceil
from random import Random
from typing import NamedTuple

from msgspec import Struct

from ecommerce.model import Order

ROUND_S = 0.25
PRODUCTS = [f"P{number:03}" for number in range(100)]
UNITS_AN_ORDER = 3  # on average, roughly
PROBE = "PROBE"  # a product that never runs out, to time recoveries with
REST_S = 1.5  # for one process, between two of its faults


class OrderScript(StrEnum):
    """How an order's customer behaves."""

    NOW = "now"
    SPLIT = "split"
    PAYS = "pays"  # a checkout that is confirmed
    CANCELS = "cancels"
    COLLECTS = "collects"  # reserved until the counter hands it over, or it expires


_SHARES = {
    OrderScript.NOW: 86,
    OrderScript.SPLIT: 3,
    OrderScript.PAYS: 4,
    OrderScript.CANCELS: 3,
    OrderScript.COLLECTS: 4,
}


class FaultKind(StrEnum):
    CUT = "cut"
    BAD_LINK = "bad link"
    PAUSE = "SIGSTOP"
    KILL = "kill -9"
    DISK = "dead disk"


class Target(NamedTuple):
    role: str  # "store" or "ecommerce"
    id: int

    def __str__(self) -> str:
        return f"{self.role} {self.id}"


class Fault(Struct, frozen=True):
    at_s: float
    target: Target
    kind: FaultKind
    lasts_s: float
    loss: float = 0.0
    delay_s: float = 0.0

    def __str__(self) -> str:
        link = f" ({self.loss:.0%} loss, {self.delay_s * 1000:.0f} ms)" if self.loss else ""
        return f"{self.kind}{link}"


class DrillPlan(Struct, frozen=True):
    seed: int
    lasts_s: float
    stores: int
    ecommerces: int
    orders_a_second: int

    @property
    def targets(self) -> list[Target]:
        sizes = {"store": self.stores, "ecommerce": self.ecommerces}
        return [Target(role, number) for role, size in sizes.items() for number in range(size)]

    @property
    def rounds(self) -> int:
        return ceil(self.lasts_s / ROUND_S)

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(map(channel_of, range(self.ecommerces))))

    def stock(self) -> list[dict[str, int]]:
        """By store. Products run out all through the drill, and many are in few stores."""
        random = Random(f"{self.seed} stock")
        demand = self.orders_a_second * self.lasts_s * UNITS_AN_ORDER / len(PRODUCTS)
        shelves = [{PROBE: 10**9} for _ in range(self.stores)]
        for product in PRODUCTS:
            holders = random.sample(shelves, random.randint(1, self.stores))
            share = demand * random.uniform(0.3, 2.0) / len(holders)
            for shelf in holders:
                shelf[product] = ceil(share * random.uniform(0.5, 1.5))
        return shelves

    def orders(self, channel: str, number: int) -> dict[OrderScript, list[Order]]:
        """One round of a channel. Each of the channel's processes places all of it."""
        random = Random(f"{self.seed} {channel} {number}")
        size = ceil(self.orders_a_second * ROUND_S / len(self.channels))
        orders: dict[OrderScript, list[Order]] = {}
        for index, way in enumerate(random.choices(list(_SHARES), list(_SHARES.values()), k=size)):
            products = random.sample(
                PRODUCTS, 3 if way is OrderScript.SPLIT else random.choice((1, 1, 2))
            )
            lines = {product: random.randint(1, 3) for product in products}
            orders.setdefault(way, []).append(Order(f"{channel}-{number}-{index}", lines))
        return orders

    def faults(self) -> list[Fault]:
        """Every kind comes once before any comes again. Those on different processes overlap."""
        random, at_s = Random(f"{self.seed} faults"), 0.0
        pace_s = min(1.5, self.lasts_s / 10)
        free_at = dict.fromkeys(self.targets, 0.0)
        faults: list[Fault] = []
        for role, kind in _shuffled_for_ever(random):
            if kind is FaultKind.DISK and self.stores == 1:  # nobody would have its copy
                continue
            at_s += pace_s * random.uniform(0.7, 1.3)
            if at_s >= self.lasts_s:
                break
            peers = [target for target in free_at if target.role == role]
            rested = [target for target in peers if free_at[target] <= at_s]
            target = random.choice(rested or [min(peers, key=free_at.__getitem__)])
            begins_s, lasts_s = max(at_s, free_at[target]), pace_s * random.uniform(0.5, 2.5)
            free_at[target] = begins_s + lasts_s + min(REST_S, pace_s)
            link = random.uniform(0.05, 0.4), random.uniform(0, 0.08)
            if begins_s < self.lasts_s:
                quality = link if kind is FaultKind.BAD_LINK else ()
                faults.append(Fault(begins_s, target, kind, lasts_s, *quality))
        return faults


def channel_of(ecommerce: int) -> str:
    """Processes go in pairs, which share a journal and race for the same orders."""
    return f"shop{ecommerce // 2}"


def _shuffled_for_ever(random: Random) -> Iterator[tuple[str, FaultKind]]:
    deck = [("store", kind) for kind in FaultKind] + [
        ("ecommerce", FaultKind.PAUSE),
        ("ecommerce", FaultKind.KILL),
    ]
    while True:
        yield from random.sample(deck, len(deck))
