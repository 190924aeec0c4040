"""What a store does with a batch of orders: lock and offer what it has, and pass on the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from tiendas.catalogue.products import Products
from tiendas.model.baskets import Baskets
from tiendas.model.errors import ReasonCode
from tiendas.model.products import Objection
from tiendas.model.values import Draws, others, pick, shelf_for
from tiendas.protocol.messages import Offer, OrderBatch
from tiendas.stock.locks import Lock, Locks


def consider(
    order: OrderBatch, store: int, locks: Locks, products: Products, now: float
) -> tuple[list[Offer], list[OrderBatch]]:
    """The offers, and the orders that are left for the next store."""
    order = replace(order, route=order.route[1:], visited=(*order.visited, store))
    offers, rest = ([], order) if order.partial else _offer_again(order, locks)
    onward = []
    if rest and (objections := products.objections(rest.baskets)):
        onward.append(_objecting(_subset(rest, list(objections)), objections.values()))
        allowed = others(objections, len(rest.ids))
        rest = _subset(rest, allowed) if allowed else None
    if rest:
        draws = products.draws(rest.baskets.products)
        made, rest = (_consider_part if rest.partial else _consider_whole)(rest, locks, draws, now)
        offers += made
    if rest:
        onward.append(rest if rest.route else _naming_the_unknown(rest, products))
    return offers, onward


def _objecting(order: OrderBatch, objections: Iterable[Objection | None]) -> OrderBatch:
    """The next store is asked all the same, as this one may not have heard the latest."""
    by_slot = {slot: it for slot, it in zip(order.all_slots(), objections, strict=True) if it}
    return replace(order, objections=by_slot | order.objections)


def _naming_the_unknown(order: OrderBatch, products: Products) -> OrderBatch:
    """Every store has the whole catalogue, so only the last of a lap looks."""
    if not (unknown := products.unknown(order.baskets.products)):
        return order
    firsts = (next(filter(unknown.__contains__, lines), None) for lines in order.baskets)
    code = ReasonCode.UNKNOWN_PRODUCT
    return _objecting(order, (Objection(code, name) if name else None for name in firsts))


def _consider_whole(
    order: OrderBatch, locks: Locks, draws: Draws, now: float
) -> tuple[list[Offer], OrderBatch | None]:
    offers: list[Offer] = []
    if locks.full:
        return offers, replace(order, busy=order.all_slots())
    lock, shortfall = locks.lock(order.channel, order.ids, order.baskets, draws, now)
    if lock:
        lock.visited, lock.skipped = order.visited, order.skipped
        taken = others(shortfall.refused, len(order.ids))
        slots = order.slots if taken is None else pick(order.all_slots(), taken)
        offers.append(Offer(order.lap, slots, lock.token, None, order.visited, draws=draws))
    if not shortfall.refused:
        return offers, None
    if shortfall.busy:
        order = replace(order, busy=sorted({*order.busy, *pick(order.all_slots(), shortfall.busy)}))
    return offers, _subset(order, shortfall.refused) if lock else order


def set_apart(
    order: OrderBatch, store: int, products: Products, is_uncounted: Callable[[str], bool]
) -> tuple[OrderBatch | None, list[OrderBatch]]:
    """The orders that the store can answer for, and the others on their way to the next."""
    baskets = order.baskets.drawn(products.draws(order.baskets.products))
    unsure = [index for index, lines in enumerate(baskets) if any(map(is_uncounted, lines))]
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
        objections=order.objections
        and {at: it for at in slots if (it := order.objections.get(at))},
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
        Offer(
            order.lap,
            pick(slots, list(places)),
            lock.token,
            [*places.values()],
            order.visited,
            draws=lock.draws,
        )
        for lock, places in repeats.items()
    ]
    rest = others([index for places in repeats.values() for index in places], len(slots))
    return offers, _subset(order, rest) if rest else None


def _consider_part(
    order: OrderBatch, locks: Locks, draws: Draws, now: float
) -> tuple[list[Offer], OrderBatch | None]:
    for stale, place in locks.held_for(order.channel, order.ids).values():
        locks.free(stale, [place])  # from an earlier lap, which may have asked for less
    part, busy, taken = {}, locks.full, Counter[str]()
    for name, wanted in order.baskets[0].items():
        units = wanted
        if shelf := shelf_for(name, draws):
            unpromised = locks.unpromised(shelf) - taken[shelf]
            units = max(0, min(wanted, unpromised - locks.locked(shelf)))
            busy |= units < min(wanted, unpromised)
            taken[shelf] += units
        if units and not locks.full:
            part[name] = units
    lock = locks.lock(order.channel, order.ids, Baskets.of([part]), draws, now)[0] if part else None
    if lock:
        lock.visited, lock.skipped = order.visited, order.skipped
        return [
            Offer(order.lap, order.slots, lock.token, None, order.visited, part, busy, draws)
        ], None
    return [], replace(order, busy=order.all_slots()) if busy else order
