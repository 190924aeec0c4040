"""What a store does with a batch of orders: lock and offer what it has, and pass on the rest."""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from tiendas.model.baskets import Baskets
from tiendas.model.values import others, pick
from tiendas.protocol.messages import Offer, OrderBatch
from tiendas.stock.locks import Lock, Locks


def consider(
    order: OrderBatch, store: int, locks: Locks, now: float
) -> tuple[list[Offer], OrderBatch | None]:
    """The offers, and the orders that are left for the next store."""
    order = replace(order, route=order.route[1:], visited=(*order.visited, store))
    if order.partial:
        return _consider_part(order, locks, now)
    offers, rest = _offer_again(order, locks)
    if rest is None:
        return offers, None
    if locks.full:
        return offers, replace(rest, busy=rest.all_slots())
    lock, shortfall = locks.lock(rest.channel, rest.ids, rest.baskets, now)
    if lock:
        lock.visited, lock.skipped = rest.visited, rest.skipped
        taken = others(shortfall.refused, len(rest.ids))
        slots = rest.slots if taken is None else pick(rest.all_slots(), taken)
        offers.append(Offer(rest.lap, slots, lock.token, None, rest.visited))
    if not shortfall.refused:
        return offers, None
    if shortfall.busy:
        rest = replace(rest, busy=sorted({*rest.busy, *pick(rest.all_slots(), shortfall.busy)}))
    return offers, _subset(rest, shortfall.refused) if lock else rest


def set_apart(
    order: OrderBatch, store: int, is_uncounted: Callable[[str], bool]
) -> tuple[OrderBatch | None, list[OrderBatch]]:
    """The orders that the store can answer for, and the others on their way to the next."""
    unsure = [index for index, lines in enumerate(order.baskets) if any(map(is_uncounted, lines))]
    if not unsure:
        return order, []
    sure = others(unsure, len(order.ids))
    onward = replace(
        _subset(order, unsure),
        route=order.route[1:],
        visited=(*order.visited, store),
        unsure=(*order.unsure, store),
    )
    return _subset(order, sure) if sure else None, [onward]


def _subset(order: OrderBatch, indexes: list[int]) -> OrderBatch:
    slots = pick(order.all_slots(), indexes)
    return replace(
        order,
        ids=pick(order.ids, indexes),
        baskets=order.baskets.pick(indexes),
        slots=slots,
        busy=sorted(set(order.busy).intersection(slots)) if order.busy else [],
    )


def _offer_again(order: OrderBatch, locks: Locks) -> tuple[list[Offer], OrderBatch | None]:
    """While its lock lives, the same order gets the same offer."""
    repeats: defaultdict[Lock, dict[int, int]] = defaultdict(dict)
    for index, (lock, place) in locks.held_for(order.channel, order.ids).items():
        if lock.baskets[place] == order.baskets[index]:
            repeats[lock][index] = place
    if not repeats:
        return [], order
    slots = order.all_slots()
    offers = [
        Offer(order.lap, pick(slots, list(places)), lock.token, [*places.values()], order.visited)
        for lock, places in repeats.items()
    ]
    rest = others([index for places in repeats.values() for index in places], len(slots))
    return offers, _subset(order, rest) if rest else None


def _consider_part(
    order: OrderBatch, locks: Locks, now: float
) -> tuple[list[Offer], OrderBatch | None]:
    for stale, place in locks.held_for(order.channel, order.ids).values():
        locks.free(stale, [place])  # from an earlier lap, which may have asked for less
    part, busy = {}, locks.full
    for product, wanted in order.baskets[0].items():
        unpromised = locks.unpromised(product)
        units = min(wanted, unpromised - locks.locked(product))
        busy |= max(units, 0) < min(wanted, unpromised)
        if units > 0 and not locks.full:
            part[product] = units
    lock = locks.lock(order.channel, order.ids, Baskets.of([part]), now)[0] if part else None
    if lock:
        lock.visited, lock.skipped = order.visited, order.skipped
        return [Offer(order.lap, order.slots, lock.token, None, order.visited, part, busy)], None
    return [], replace(order, busy=order.all_slots()) if busy else order
